"""The maximum-likelihood tree: a search or a fit, then the ultrafast bootstrap."""

import math
import time
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from catcore import _core
from catcore.arguments import (
    AlignmentLike,
    ModelLike,
    OutgroupLike,
    ProfilesLike,
    TreeLike,
    as_alignment,
    as_outgroup,
    as_tree,
    resolve_model,
)
from catcore.data.alignment import Alignment
from catcore.data.model import Model
from catcore.data.names import find_names, listed
from catcore.data.profiles import Profiles
from catcore.data.provenance import located
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.inference.result import OUTPUTS, TreeResult
from catcore.io.text import FilePath
from catcore.likelihood.engine import memory_needed, native_likelihood
from catcore.storage import (
    Checkpoint,
    ProgressCallback,
    Session,
    open_session,
    require_memory,
    resolve_threads,
)

DEFAULT_REPLICATES = 1000
MAX_REPLICATES = 100_000

_CHECKPOINT = "search"
#: No step is given up this early, so that even a tiny wall time advances the work.
_GRACE_SECONDS = 2.0
_SLICE_SECONDS = 0.2
_STAGES = {
    "fit": "fitting branch lengths",
    "search": "searching, climb {}",
    "bootstrap": "ultrafast bootstrap, round {}",
    "done": "done",
}

_TreeArrays = tuple[NDArray[np.int64], NDArray[np.float64]]


def infer_tree(
    alignment: AlignmentLike,
    model: ModelLike | None = None,
    *,
    profiles: ProfilesLike | None = None,
    topology: TreeLike | None = None,
    constraint: TreeLike | None = None,
    guide: TreeLike | None = None,
    bootstrap: int | None = None,
    outgroup: OutgroupLike | None = None,
    threads: int | None = None,
    seed: int | None = None,
    out: FilePath | None = None,
    walltime: float | None = None,
    progress: ProgressCallback | None = None,
) -> TreeResult:
    """Searches for the maximum-likelihood tree, under LG+F+G4 unless told otherwise.

    `profiles` gives each site its own frequencies; a sampler's result or folder also brings its
    exchangeabilities and its guide. `topology` fixes the tree, and only its lengths and the gamma
    shape are fitted. `constraint` is a tree on some or all taxa, whose splits the result will have.
    `guide` is one more tree to start from. `bootstrap` counts the ultrafast bootstrap's replicates:
    by default 1,000 in a search with profiles, and otherwise none.
    """
    topology, constraint, guide = as_tree(topology), as_tree(constraint), as_tree(guide)
    alignment = as_alignment(alignment, topology, constraint, guide)
    if topology is not None:
        if guide is not None:
            raise InputError("a fixed topology leaves no search, so it cannot take a guide")
        topology = topology.for_taxa(alignment.names).unrooted()
    model, site_profiles, sampled_guide, converged = resolve_model(alignment, model, profiles)
    if guide is not None:
        guide = guide.for_taxa(alignment.names).unrooted()
    elif topology is None:
        guide = sampled_guide
    if bootstrap is None:
        bootstrap = DEFAULT_REPLICATES if profiles is not None and topology is None else 0
    outgroup = as_outgroup(outgroup, alignment.names)
    trees = {"topology": topology, "constraint": constraint, "guide": guide}
    check_search(
        alignment,
        model,
        with_profiles=site_profiles is not None,
        bootstrap=bootstrap,
        threads=threads,
        topology=topology,
        constraint=constraint,
    )
    with open_session(
        "tree",
        inputs={"alignment": alignment, "model": model, "profiles": site_profiles, **trees},
        settings={"model": model.name, "bootstrap": int(bootstrap)},
        adjustable={"outgroup": outgroup},
        outputs=OUTPUTS,
        out=out,
        threads=threads,
        seed=seed,
        walltime=walltime,
        progress=progress,
    ) as session:
        result = search_tree(
            alignment, model, session, profiles=site_profiles, bootstrap=bootstrap, **trees
        )
        result = replace(result, converged=converged)
        result.write(session, outgroup)
        session.finish(result.summary())
    return result.rooted_on(outgroup)


def check_search(
    alignment: Alignment,
    model: Model,
    *,
    with_profiles: bool,
    bootstrap: int,
    threads: int | None,
    topology: Tree | None = None,
    constraint: Tree | None = None,
) -> None:
    """Refuses a search that cannot be done, without computing anything."""
    if not isinstance(bootstrap, int | np.integer) or not 0 <= bootstrap <= MAX_REPLICATES:
        raise InputError(f"the bootstrap takes 0 to {MAX_REPLICATES:,} replicates, not {bootstrap}")
    if topology is not None:
        topology.for_taxa(alignment.names)
        if constraint is not None or bootstrap:
            other = "a bootstrap" if constraint is None else "a constraint"
            raise InputError(f"a fixed topology leaves no search, so it cannot take {other}")
    if constraint is not None:
        _constraint_rows(constraint, alignment)
    needed = memory_needed(alignment, model, with_profiles, resolve_threads(threads))
    needed += alignment.taxa * (150_000 + 150 * bootstrap) + alignment.sites * 400 * (bootstrap > 0)
    require_memory(needed, "the tree search")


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
    """`infer_tree` on resolved arguments. It keeps a checkpoint, and writes no output."""
    session.report("preparing the likelihood")
    likelihood = native_likelihood(alignment, model, profiles, session.threads)
    inference = _core.Inference(
        likelihood,
        model.shape,
        None if topology is None else _arrays(topology.for_taxa(alignment.names)),
        None if guide is None else _arrays(guide.for_taxa(alignment.names)),
        None if constraint is None else _constraint_arrays(constraint, alignment),
        bootstrap,
        session.seed,
    )
    _complete(inference, session)
    found = inference.outcome()
    parents, lengths, shape = found["parents"], found["lengths"], found["shape"]
    tree, support = Tree(alignment.names, parents, lengths), {}
    if bootstrap:
        percentages = (100 * found["support"]).round(9).tolist()
        support = {split: percentages[node] for split, node in tree.splits().items()}
        inner = (str(math.floor(value)) for value in percentages[tree.tips :])
        tree = replace(tree, labels=("",) * tree.tips + (*inner, ""))
    unknown = np.full(tree.root, np.nan)
    distinct = [Tree(alignment.names, own, unknown) for own in found["replicate_parents"]]
    return TreeResult(
        tree=tree.unrooted(),
        model=model,
        alpha=shape if model.rate_categories > 1 else None,
        site_log_likelihoods=likelihood.site_log_likelihoods(parents, lengths, shape),
        replicates=tuple(distinct[index] for index in found["replicates"]),
        support=support,
    )


def _complete(inference: _core.Inference, session: Session) -> None:
    def snapshot() -> Checkpoint:
        return Checkpoint({"state": np.frombuffer(inference.save(), dtype=np.uint8)}, {})

    if saved := session.load(_CHECKPOINT):
        inference.restore(saved.arrays["state"].tobytes())
    grace = time.monotonic() + _GRACE_SECONDS

    def give_up() -> bool:
        return session.must_stop() and time.monotonic() > grace

    while not inference.advance(give_up, _SLICE_SECONDS):
        stage, count, best, fraction = inference.progress()
        message = _STAGES[stage].format(count)
        session.report(message if best is None else f"{message}, lnL {best:,.2f}", fraction)
        session.tick(_CHECKPOINT, snapshot)
    session.save(_CHECKPOINT, snapshot())


def _arrays(tree: Tree) -> _TreeArrays:
    return tree.parents, np.nan_to_num(tree.lengths)


def _constraint_arrays(constraint: Tree, alignment: Alignment) -> tuple[_TreeArrays, list[int]]:
    return _arrays(constraint.unrooted()), _constraint_rows(constraint, alignment)


def _constraint_rows(constraint: Tree, alignment: Alignment) -> list[int]:
    found = find_names(constraint.names, alignment.names)
    if unknown := [name for name, row in zip(constraint.names, found, strict=True) if row is None]:
        message = (
            f"the constraint names {listed(unknown)}, but the alignment has "
            f"{listed(alignment.names)}"
        )
        raise InputError(located(constraint.source, message))
    if not constraint.splits():
        message = (
            "the constraint has no inner branch, so it would constrain nothing: a clade needs two "
            "taxa inside it and two outside, as in ((A,B),C,D);"
        )
        raise InputError(located(constraint.source, message))
    return [row for row in found if row is not None]
