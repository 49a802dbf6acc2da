"""`compare_hypotheses`: checks the plan, samples each hypothesis, and reports on them."""

from collections.abc import Sequence

import numpy as np

from catcore import figures
from catcore.arguments import (
    AlignmentLike,
    ModelLike,
    OutgroupLike,
    ResolvedModel,
    as_model,
    as_outgroup,
    is_run_folder,
)
from catcore.checks import Comparison, comparison
from catcore.checks.posterior import Posterior, RunLike
from catcore.checks.scores import check_scoring
from catcore.composition.inputs import GenesLike, as_genes
from catcore.data.alignment import Alignment
from catcore.data.alphabet import STATES
from catcore.data.hypothesis import Hypothesis
from catcore.data.model import Model
from catcore.data.names import listed
from catcore.errors import InputError
from catcore.hypotheses import (
    DEFAULT_REPLICATES,
    HypothesesLike,
    as_hypotheses,
    check_fits,
    check_replicates,
)
from catcore.io.text import FilePath
from catcore.pipeline import checking, reporting
from catcore.pipeline.cca import MAX_HYPOTHESES
from catcore.pipeline.folders import alignment_of, as_list, trees_of
from catcore.report import checks, methods
from catcore.sampling import SamplerSettings
from catcore.storage import ProgressCallback, Scheduler, open_session, repeated, resolve_threads

OUTPUTS = (
    *comparison.OUTPUTS,
    reporting.REPORT,
    *figures.patterns("guides", "cca", "cca-*-vs-*", "genes", "genes-*-vs-*"),
)


def compare_hypotheses(
    alignment: AlignmentLike,
    trees: HypothesesLike | None = None,
    model: ModelLike | None = None,
    *,
    profiles: RunLike | Sequence[RunLike] | None = None,
    chains: int = 2,
    sweeps: int | None = None,
    burnin: int | None = None,
    max_sweeps: int | None = None,
    replicates: int = DEFAULT_REPLICATES,
    partitions: GenesLike | None = None,
    outgroup: OutgroupLike | None = None,
    formats: str | Sequence[str] = figures.FORMATS,
    out: FilePath | None = None,
    threads: int | None = None,
    seed: int | None = None,
    walltime: float | None = None,
    scheduler: Scheduler | None = None,
    progress: ProgressCallback | None = None,
) -> Comparison:
    """Does the winner depend on the guide, and which hypothesis does the CAT mixture back?

    `trees` are hypotheses, as in `cca`. Each gets its own chains under `model`, by default
    GTR+G4. All are fitted under CAT-PMSF from each one's profiles, with `replicates` for AU, and
    are compared by the mixture test, which does not use the data twice.

    `profiles` are finished runs, whose model is taken. Their chains serve the hypotheses that have
    their topology, and start the others. The folder of a finished `run` can take the alignment's
    place, and then brings its chains and, by default, its two trees.
    """
    settings, sources = SamplerSettings(chains, sweeps, burnin, max_sweeps), as_list(profiles)
    if is_run_folder(alignment):
        sources, alignment = sources or [alignment], alignment_of(alignment)
    alignment, hypotheses = as_hypotheses(alignment, trees or trees_of(sources))
    if len(hypotheses) > MAX_HYPOTHESES:
        raise InputError(
            f"{len(hypotheses):,} hypotheses are past the limit of {MAX_HYPOTHESES}, since each "
            "needs its own chains; `catcore topotest` can narrow them down"
        )
    runs = [Posterior.reused(source, alignment) for source in sources]
    model, outgroup = _one_model(model, runs), as_outgroup(outgroup, alignment.names)
    genes = as_genes(partitions or alignment.genes, alignment.sites)
    formats, threads = figures.as_formats(formats, alignment.taxa), resolve_threads(threads)
    check_replicates(replicates, len(hypotheses))
    _check_work(alignment, hypotheses, model, settings, runs, threads)
    with open_session(
        "compare",
        inputs={
            "alignment": alignment,
            "model": model,
            **checking.numbered("hypothesis", hypotheses),
            **checking.numbered("run", runs),
        },
        settings={"model": model.name, **settings.identity()},
        adjustable={
            "hypotheses": [each.name for each in hypotheses],
            "replicates": replicates,
            "partitions": genes and genes.provenance(),
            "outgroup": outgroup,
            **settings.adjustable(),
        },
        outputs=OUTPUTS,
        out=out,
        threads=threads,
        seed=seed,
        walltime=walltime,
        scheduler=scheduler,
        progress=progress,
    ) as session:
        result = comparison.compare(
            alignment,
            hypotheses,
            model,
            settings,
            session,
            runs=runs,
            genes=genes,
            replicates=replicates,
        )
        if session.folder is not None:
            session.remove(OUTPUTS)
            result.write(session, outgroup)
            drawn = {"guides": figures.guides_figure(result), **figures.cca_figures(result.cca)}
            parts = [
                *checks.comparison(result, drawn),
                methods.methods([methods.comparison(result, alignment, session.seed)]),
            ]
            title = "Comparison of hypotheses"
            reporting.write_report(session, title, alignment, parts, drawn, formats)
            session.finish(result.summary())
    return result


def _one_model(given: ModelLike | None, runs: Sequence[Posterior]) -> Model:
    models = [run.model for run in runs]
    if given is not None or not runs:
        models.append(as_model(given or "GTR+G4").for_sampling())
    if len(names := dict.fromkeys(model.name for model in models)) > 1:
        raise InputError(f"all hypotheses must be sampled under one model, not {listed(names)}")
    return models[0]


def _check_work(
    alignment: Alignment,
    hypotheses: Sequence[Hypothesis],
    model: Model,
    settings: SamplerSettings,
    runs: Sequence[Posterior],
    threads: int,
) -> None:
    reused = sum(
        each.is_complete and any(run.is_on(each.tree) for run in runs) for each in hypotheses
    )
    with repeated(len(hypotheses) - reused):
        settings.check(alignment, model, threads)
    check_scoring(alignment, model, settings, len(hypotheses))
    with repeated(len(hypotheses)):
        pmsf = model.with_exchangeabilities(np.ones((STATES, STATES))).for_likelihood(True)
        check_fits(alignment, ResolvedModel(pmsf), threads, hypotheses)
