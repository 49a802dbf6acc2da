"""`check_adequacy`: checks the plan, simulates under each model, and reports on them."""

from collections.abc import Sequence
from dataclasses import replace

from catcore import costs, figures
from catcore.arguments import (
    AlignmentLike,
    ModelLike,
    TreeLike,
    as_alignment,
    as_tree,
    is_run_folder,
)
from catcore.checks import Adequacy, adequacy
from catcore.checks.adequacy import DEFAULT_REPLICATES, REPLICATES_RANGE, needs_chains
from catcore.checks.posterior import Posterior, RunLike
from catcore.data.alignment import Alignment
from catcore.data.alphabet import STATES
from catcore.data.counts import is_count
from catcore.data.model import HOMOGENEOUS, Model
from catcore.data.names import listed
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.io.text import FilePath
from catcore.io.writers import format_trees
from catcore.pipeline import checking, reporting
from catcore.pipeline.folders import alignment_of, as_list
from catcore.report import checks, methods
from catcore.sampling import SamplerSettings
from catcore.storage import (
    ProgressCallback,
    Scheduler,
    open_session,
    require_memory,
    resolve_threads,
)

OUTPUTS = (*adequacy.OUTPUTS, "topology.nwk", reporting.REPORT, *figures.patterns("adequacy"))


def check_adequacy(
    alignment: AlignmentLike,
    model: ModelLike | Sequence[ModelLike] | None = None,
    *,
    topology: TreeLike | None = None,
    profiles: RunLike | Sequence[RunLike] | None = None,
    replicates: int = DEFAULT_REPLICATES,
    chains: int = 2,
    sweeps: int | None = None,
    burnin: int | None = None,
    max_sweeps: int | None = None,
    formats: str | Sequence[str] = figures.FORMATS,
    out: FilePath | None = None,
    threads: int | None = None,
    seed: int | None = None,
    walltime: float | None = None,
    scheduler: Scheduler | None = None,
    progress: ProgressCallback | None = None,
) -> Adequacy:
    """Could each model have made this alignment?

    Each is fitted on one `topology`, and `replicates` alignments with the real gaps are simulated
    under it: from the posterior for +CAT, and from the best fit otherwise. Their diversity,
    homoplasy and composition are set beside the real ones.

    `profiles` are finished runs, whose chains are reused. They bring the default topology, which
    is otherwise the best under LG+F+G4, and the default models: LG+F+G4, and their own as CAT and
    as CAT-PMSF. A run's folder can take the alignment's place.
    """
    settings, sources = SamplerSettings(chains, sweeps, burnin, max_sweeps), as_list(profiles)
    if is_run_folder(alignment):
        sources, alignment = sources or [alignment], alignment_of(alignment)
    topology = as_tree(topology)
    alignment = as_alignment(alignment, topology)
    runs = [Posterior.reused(source, alignment) for source in sources]
    tree = topology.for_taxa(alignment.names).unrooted() if topology else None
    tree = tree or next((run.guide for run in runs), None)
    own = {each.name: each for run in runs for each in (run.model, _as_pmsf(run.model))}
    models = checking.as_models(as_list(model) or ([HOMOGENEOUS, *own.values()] if runs else []))
    if profiles and topology and not any(model.name in own for model in models):
        raise InputError(f"the models are none of {listed(own)}, so leave out --profiles")
    formats, threads = figures.as_formats(formats), resolve_threads(threads)
    _check_replicates(alignment, len(models), replicates)
    _check_fits(alignment, models, tree, settings, runs, threads)
    with open_session(
        "adequacy",
        inputs={
            "alignment": alignment,
            "topology": tree,
            **checking.numbered("model", models),
            **checking.numbered("run", runs),
        },
        settings={"models": [each.name for each in models], **settings.identity()},
        adjustable={"replicates": replicates, **settings.adjustable()},
        outputs=OUTPUTS,
        out=out,
        threads=threads,
        seed=seed,
        walltime=walltime,
        scheduler=scheduler,
        progress=progress,
    ) as session:
        tree = checking.fixed_topology(alignment, tree, session)
        result = adequacy.check_models(
            alignment, tree, models, settings, session, runs=runs, replicates=replicates
        )
        if session.folder is not None:
            session.remove(OUTPUTS)
            result.write(session)
            session.write("topology.nwk", format_trees([tree]))
            drawn = {"adequacy": figures.adequacy_figure(result)}
            parts = [
                checks.adequacy(result, drawn),
                methods.methods([methods.adequacy(result, replicates, alignment, session.seed)]),
            ]
            reporting.write_report(session, "Adequacy of models", alignment, parts, drawn, formats)
            session.finish(result.summary())
    return result


def _as_pmsf(model: Model) -> Model:
    return replace(model, mixture="CAT-PMSF")


def _check_replicates(alignment: Alignment, models: int, replicates: int) -> None:
    least, most = REPLICATES_RANGE
    if not is_count(replicates, least, most):
        raise InputError(f"the checks take {least} to {most:,} replicates, not {replicates}")
    if alignment.codes.min() >= STATES:
        raise InputError("the alignment has no residue to check")
    seconds = models * replicates * costs.pass_seconds(alignment.taxa, alignment.sites)
    memory = alignment.sites * (400 + 16 * alignment.taxa) + 24 * replicates * alignment.taxa
    require_memory(memory, "the simulations", seconds=seconds)


def _check_fits(
    alignment: Alignment,
    models: Sequence[Model],
    tree: Tree | None,
    settings: SamplerSettings,
    runs: Sequence[Posterior],
    threads: int,
) -> None:
    checking.check_topology(alignment, tree, threads)
    sampled = {each.for_sampling().name: each for each in models if needs_chains(each)}
    reused = {run.model.name for run in runs if tree and run.is_on(tree)}
    if sampled.keys() <= reused:
        checking.refuse_idle_options(settings)
    for name, model in sampled.items():
        if name not in reused:
            settings.check(alignment, model, threads)
    for model in models:
        if model.mixture != "CAT":
            checking.check_fit(alignment, model, tree, threads)
