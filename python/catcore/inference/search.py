"""The maximum-likelihood tree under any model, on arguments that have been checked."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from catcore import _core
from catcore.data.alignment import Alignment
from catcore.data.model import HOMOGENEOUS, Model
from catcore.data.profiles import Profiles
from catcore.data.provenance import digest
from catcore.data.tree import Tree
from catcore.inference.checks import constraint_rows
from catcore.inference.parameters import first_guess, fit_parameters, simplified
from catcore.inference.result import GuideProfiles, TreeResult
from catcore.io.models import parse_model
from catcore.likelihood.engine import native_likelihood, with_frequencies_of
from catcore.storage import Checkpoint, Session

_CHECKPOINT = "search"
#: No step is given up this early, since it may be about to end.
_GRACE_SECONDS = 2.0
_SLICE_SECONDS = 0.2
_STAGES = {
    "fit": "fitting branch lengths",
    "search": "searching, climb {}",
    "bootstrap": "ultrafast bootstrap, round {}",
    "done": "done",
}


class _Trees(NamedTuple):
    topology: Tree | None = None
    constraint: Tree | None = None
    guide: Tree | None = None


def search_tree(
    alignment: Alignment,
    model: Model,
    session: Session,
    *,
    profiles: Profiles | None = None,
    topology: Tree | None = None,
    constraint: Tree | None = None,
    guide: Tree | None = None,
    bootstrap: int = 0,
) -> TreeResult:
    """`infer_tree` on resolved arguments. It keeps checkpoints, and writes no output.

    A +PMSF model gets its profiles on the guide, unless they are given.
    """
    pmsf = None
    if model.makes_profiles and profiles is None:
        pmsf = guide_profiles(alignment, model, guide, session.part("pmsf"))
        profiles, guide = pmsf.profiles, pmsf.fit.tree
    trees = _Trees(topology, constraint, guide if topology is None else None)
    own = model if profiles is None else model.after_mixture()
    search = _search_with_parameters if own.unknowns else _search
    found = search(alignment, own, profiles, trees, session, bootstrap)
    return replace(found, model=model, pmsf=pmsf).labelled()


def guide_profiles(
    alignment: Alignment, model: Model, guide: Tree | None, session: Session
) -> GuideProfiles:
    """Fits the model's mixture on the guide, and gives each site's posterior mean profile."""
    guide = guide or default_guide(alignment, session)
    fit = search_tree(alignment, replace(model, mixture=None), session, topology=guide)

    def posterior_means() -> NDArray[np.float64]:
        session.report("posterior mean profiles")
        likelihood = native_likelihood(alignment, fit.fitted, None, session.threads)
        shape = fit.alpha or 1.0
        return likelihood.posterior_profiles(arrays(fit.tree), shape, session.obey_signals)

    return GuideProfiles(
        Profiles(kept(session, "profiles", fit.tree, posterior_means), "paml"), fit
    )


def default_guide(alignment: Alignment, session: Session) -> Tree:
    return search_tree(alignment, parse_model(HOMOGENEOUS), session.part("guide", "guide")).tree


def kept(
    session: Session, name: str, tree: Tree, compute: Callable[[], NDArray[np.float64]]
) -> NDArray[np.float64]:
    """Values on a fitted tree that are too slow to compute again on each resumption."""
    basis = digest(tree.parents, tree.lengths)
    if (saved := session.load(name)) and saved.values["tree"] == basis:
        return saved.arrays["values"]
    values = compute()
    session.save(name, Checkpoint({"values": values}, {"tree": basis}))
    return values


def arrays(tree: Tree) -> "_core._TreeArrays":
    return tree.parents, np.nan_to_num(tree.lengths)


def _search_with_parameters(
    alignment: Alignment,
    model: Model,
    profiles: Profiles | None,
    trees: _Trees,
    session: Session,
    bootstrap: int,
) -> TreeResult:
    """The parameters stay as they are during a search, so they are fitted before and after."""
    is_searched = trees.topology is None
    simple = simplified(model)
    rough = _search(alignment, simple, profiles, trees, session.part("start"), 0, is_searched)
    start = first_guess(alignment, model, rough.alpha or 1.0), rough.tree
    fixed, tree = fit_parameters(alignment, model, profiles, start, session.part("first"))
    trees = trees._replace(guide=tree) if is_searched else _Trees(tree)
    found = _search(alignment, fixed, profiles, trees, session, bootstrap)
    if found.tree.splits().keys() == tree.splits().keys():
        return found
    last = session.part("last")
    fixed, tree = fit_parameters(alignment, model, profiles, (fixed, found.tree), last)
    refitted = _search(alignment, fixed, profiles, _Trees(tree), last, 0)
    return replace(refitted, replicates=found.replicates, support=found.support)


def _search(
    alignment: Alignment,
    model: Model,
    profiles: Profiles | None,
    trees: _Trees,
    session: Session,
    bootstrap: int,
    is_rough: bool = False,
) -> TreeResult:
    """For a model in which only the gamma shape may be open."""
    session.report("preparing the likelihood")
    fitted, names = with_frequencies_of(alignment, model), alignment.names
    likelihood = native_likelihood(alignment, fitted, profiles, session.threads)
    topology, constraint, guide = trees
    inference = _core.Inference(
        likelihood,
        model.shape,
        None if topology is None else arrays(topology.for_taxa(names)),
        None if guide is None else arrays(guide.for_taxa(names)),
        None
        if constraint is None
        else (arrays(constraint.unrooted()), constraint_rows(constraint, alignment)),
        bootstrap,
        session.seed,
        is_rough,
    )
    _complete(inference, session)
    found = inference.outcome()
    tree, shape = Tree(names, found["parents"], found["lengths"]), found["shape"]
    percentages = (100 * found["support"]).round(9).tolist()
    unknown = np.full(tree.root, np.nan)
    distinct = [Tree(names, own, unknown) for own in found["replicate_parents"]]

    def sites() -> NDArray[np.float64]:
        return inference.site_log_likelihoods(session.obey_signals)

    return TreeResult(
        tree=tree.unrooted(),
        model=model,
        alpha=shape if model.has_gamma else None,
        site_log_likelihoods=kept(session, "sites", tree, sites) if model.components else sites(),
        replicates=tuple(distinct[index] for index in found["replicates"]),
        support={split: percentages[at] for split, at in tree.splits().items() if bootstrap},
        fitted=replace(fitted, shape=shape) if model.has_gamma else fitted,
        profiles=profiles,
    )


def _complete(inference: _core.Inference, session: Session) -> None:
    def snapshot() -> Checkpoint:
        return Checkpoint({"state": np.frombuffer(inference.save(), dtype=np.uint8)}, {})

    if saved := session.load(_CHECKPOINT):
        inference.restore(saved.arrays["state"].tobytes())
    grace, has_advanced = time.monotonic() + _GRACE_SECONDS, False

    def give_up() -> bool:
        # A wall time lets the first step end, however long it is, so that every run advances.
        must_stop = session.must_stop() if has_advanced else session.signalled
        return must_stop and time.monotonic() > grace

    while not inference.advance(give_up, _SLICE_SECONDS):
        has_advanced = True
        stage, count, best, fraction = inference.progress()
        message = _STAGES[stage].format(count)
        session.report(message if best is None else f"{message}, lnL {best:,.2f}", fraction)
        session.tick(_CHECKPOINT, snapshot)
    session.save(_CHECKPOINT, snapshot())
