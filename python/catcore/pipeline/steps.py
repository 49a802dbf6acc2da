"""Checks the whole plan, then runs the three steps and the diagnosis in one session."""

from collections.abc import Sequence
from dataclasses import replace

from catcore import costs, figures, inference, sampling
from catcore.arguments import (
    AlignmentLike,
    ModelLike,
    OutgroupLike,
    TreeLike,
    as_alignment,
    as_model,
    as_outgroup,
    as_tree,
)
from catcore.checks.change import follow_up
from catcore.checks.scores import check_scoring
from catcore.composition.inputs import GenesLike, as_genes
from catcore.data.model import HOMOGENEOUS
from catcore.data.provenance import digest
from catcore.errors import InputError
from catcore.io.models import parse_model
from catcore.io.text import FilePath
from catcore.io.writers import format_trees
from catcore.pipeline import diagnosis
from catcore.pipeline.result import RunResult
from catcore.pipeline.rounds import Rounds, basis_of
from catcore.sampling import SamplerSettings
from catcore.storage import (
    ProgressCallback,
    Scheduler,
    open_session,
    repeated,
    resolve_threads,
)


def run(
    alignment: AlignmentLike,
    model: ModelLike = "GTR+G4",
    *,
    guide: TreeLike | None = None,
    chains: int = 2,
    sweeps: int | None = None,
    burnin: int | None = None,
    max_sweeps: int | None = None,
    topology: TreeLike | None = None,
    constraint: TreeLike | None = None,
    bootstrap: int | None = None,
    alrt: int = 0,
    standard_bootstrap: int = 0,
    iterate: bool = False,
    mixture_test: bool = False,
    partitions: GenesLike | None = None,
    formats: str | Sequence[str] = "svg",
    outgroup: OutgroupLike | None = None,
    out: FilePath | None = None,
    threads: int | None = None,
    seed: int | None = None,
    walltime: float | None = None,
    progress: ProgressCallback | None = None,
    scheduler: Scheduler | None = None,
) -> RunResult:
    """Infers a CAT-PMSF tree.

    Step 1 searches for a guide tree under LG+F+G4, unless `guide` gives one. Step 2 is
    `sample_profiles` on that guide, with `model` and the options of the chains. Step 3 is
    `infer_tree` with those profiles, and with `topology`, `constraint` and the supports.
    With `iterate`, steps 2 and 3 are done again on each new tree until the topology repeats.

    If the guide and the final tree contradict each other, they are weighed by the constraint
    analysis, by gene too if `partitions` gives genes, and on request by the `mixture_test`. With
    `out`, results, the report, figures in `formats` and checkpoints go to that folder, and the same
    call resumes.
    """
    settings = SamplerSettings(chains, sweeps, burnin, max_sweeps)
    model, guide_model = as_model(model).for_sampling(), parse_model(HOMOGENEOUS)
    guide, topology, constraint = as_tree(guide), as_tree(topology), as_tree(constraint)
    alignment = as_alignment(alignment, guide, topology, constraint)
    guide = guide and guide.for_taxa(alignment.names).unrooted()
    topology = topology and topology.for_taxa(alignment.names).unrooted()
    outgroup = as_outgroup(outgroup, alignment.names)
    genes = as_genes(partitions or alignment.genes, alignment.sites)
    formats = figures.as_formats(formats, alignment.taxa)
    if bootstrap is None:
        bootstrap = inference.DEFAULT_REPLICATES if topology is None else 0
    threads = resolve_threads(threads)
    search = {"topology": topology, "constraint": constraint}
    supports = {"alrt": alrt, "standard_bootstrap": standard_bootstrap}
    if iterate and topology is not None:
        raise InputError("a fixed topology leaves nothing to iterate; give it as the guide instead")
    if guide is None:
        inference.check_search(
            alignment, guide_model, with_profiles=False, bootstrap=0, threads=threads
        )
    with repeated(2 if iterate else 1):
        settings.check(alignment, model, threads)
        inference.check_search(
            alignment,
            replace(model, exchangeabilities=guide_model.exchangeabilities),
            with_profiles=True,
            bootstrap=bootstrap,
            threads=threads,
            topology=topology,
            constraint=constraint,
            **supports,
        )
    if mixture_test:
        short = follow_up(chains, sweeps or min(settings.limit, costs.USUAL_SWEEPS))
        short.check(alignment, model, threads)
        check_scoring(alignment, model, short, 2)
    with open_session(
        "run",
        inputs={"alignment": alignment, "model": model, "guide": guide, **search},
        settings={"model": model.name, **settings.identity(), "bootstrap": bootstrap},
        adjustable={
            "iterate": iterate,
            "mixture_test": mixture_test,
            "outgroup": outgroup,
            "partitions": genes and genes.provenance(),
            **settings.adjustable(),
            **supports,
        },
        outputs=(*sampling.OUTPUTS, *inference.OUTPUTS, *diagnosis.OUTPUTS),
        out=out,
        threads=threads,
        seed=seed,
        walltime=walltime,
        progress=progress,
        scheduler=scheduler,
    ) as session:
        guide_search = None
        if guide is None:
            guide_search = inference.search_tree(alignment, guide_model, session.stage("guide"))
            guide = guide_search.tree
            # It can be read while the chains run. Earlier results stay whole until they end.
            if session.folder and not (session.folder.path / "guide.nwk").exists():
                session.write("guide.nwk", format_trees([guide.rooted_on(outgroup)]))

        rounds = Rounds(alignment, model, settings, topology, constraint, bootstrap, outgroup)
        first, sampled, final, iteration = rounds.run(guide, iterate, supports, session)
        result = RunResult(guide_search, sampled, final.rooted_on(outgroup), outgroup)
        result = replace(result, iteration=iteration if iterate else None)
        stage = session.stage("diagnosis", digest(basis_of(sampled), final.tree.digest()))
        known = list(dict.fromkeys([first, sampled])) if mixture_test else []
        result = diagnosis.diagnosed(result, alignment, genes, known, stage)
        if session.folder is not None:
            plan = diagnosis.Plan(chains, topology is not None, constraint is not None, formats)
            diagnosis.write_report(result, alignment, plan, session)
        session.finish(result.summary())
    return result
