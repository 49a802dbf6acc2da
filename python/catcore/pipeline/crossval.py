"""`cross_validate`: checks the plan, fits and scores each model, and reports on them."""

from collections.abc import Sequence

from catcore import figures
from catcore.arguments import (
    AlignmentLike,
    ModelLike,
    TreeLike,
    as_alignment,
    as_tree,
    is_run_folder,
)
from catcore.checks import CrossValidation, crossval
from catcore.checks.crossval import DEFAULT_FOLDS, MAX_FOLDS
from catcore.data.alignment import Alignment
from catcore.data.counts import is_count
from catcore.data.model import Model
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.io.text import FilePath, expanded
from catcore.io.writers import format_trees
from catcore.pipeline import checking, reporting
from catcore.pipeline.folders import alignment_of, as_list
from catcore.report import checks, methods
from catcore.sampling import SamplerSettings
from catcore.storage import ProgressCallback, Scheduler, open_session, repeated, resolve_threads

OUTPUTS = (*crossval.OUTPUTS, "topology.nwk", reporting.REPORT, *figures.patterns("crossval"))


def cross_validate(
    alignment: AlignmentLike,
    model: ModelLike | Sequence[ModelLike] | None = None,
    *,
    topology: TreeLike | None = None,
    folds: int = DEFAULT_FOLDS,
    replicates: int | None = None,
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
) -> CrossValidation:
    """Which model best predicts sites that it was not fitted to?

    The sites are dealt at random into `folds`. Each of the first `replicates` of those, by default
    all, is held out in turn: every model is fitted to the rest on one `topology`, and scores it.
    The topology is by default the best under LG+F+G4. The folder of a finished `run` can take the
    alignment's place, and then brings its tree. Its chains have seen every site, and are not used.
    """
    settings = SamplerSettings(chains, sweeps, burnin, max_sweeps)
    if is_run_folder(alignment):
        trees = (expanded(alignment) / name for name in ("tree.nwk", "guide.nwk"))
        topology = topology or next((path for path in trees if path.exists()), None)
        alignment = alignment_of(alignment)
    tree = as_tree(topology)
    alignment = as_alignment(alignment, tree)
    tree = tree and tree.for_taxa(alignment.names).unrooted()
    models = checking.as_models(as_list(model))
    replicates = folds if replicates is None else replicates
    formats, threads = figures.as_formats(formats), resolve_threads(threads)
    _check_folds(alignment, folds, replicates)
    _check_fits(alignment, models, tree, settings, replicates, threads)
    with open_session(
        "crossval",
        inputs={"alignment": alignment, "topology": tree, **checking.numbered("model", models)},
        settings={"models": [each.name for each in models], "folds": folds, **settings.identity()},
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
        result = crossval.validate_models(
            alignment, tree, models, settings, session, folds=folds, replicates=replicates
        )
        if session.folder is not None:
            session.remove(OUTPUTS)
            result.write(session)
            session.write("topology.nwk", format_trees([tree]))
            drawn = {"crossval": figures.crossval_figure(result)}
            text = methods.crossval(result, folds, replicates, alignment, session.seed)
            parts = [checks.crossval(result, drawn), methods.methods([text])]
            reporting.write_report(session, "Cross-validation", alignment, parts, drawn, formats)
            session.finish(result.summary())
    return result


def _check_folds(alignment: Alignment, folds: int, replicates: int) -> None:
    most = min(MAX_FOLDS, alignment.sites // 2)
    if most < 2:
        raise InputError("cross-validation needs at least four sites")
    if not is_count(folds, 2, most):
        raise InputError(f"{alignment.sites:,} sites can make 2 to {most} folds, not {folds}")
    if not is_count(replicates, 1, folds):
        raise InputError(
            f"each replicate holds out one of the {folds} folds, so there can be 1 to {folds}, "
            f"not {replicates}; --folds sets their number"
        )


def _check_fits(
    alignment: Alignment,
    models: Sequence[Model],
    tree: Tree | None,
    settings: SamplerSettings,
    replicates: int,
    threads: int,
) -> None:
    checking.check_topology(alignment, tree, threads)
    for model in models:
        if model.mixture in ("PMSF", "CAT-PMSF"):
            raise InputError(
                f"{model.name} has a profile for each site that it was fitted to, and none for a "
                "held-out site; name the mixture that the profiles come from, as in GTR+CAT+G4 "
                "or LG+C60+G4"
            )
        with repeated(replicates, at_once=threads):
            if model.mixture == "CAT":
                settings.check(alignment, model, threads)
            else:
                checking.check_fit(alignment, model, tree, threads)
    if not any(model.mixture == "CAT" for model in models):
        checking.refuse_idle_options(settings)
