"""SH-aLRT and the standard bootstrap, for a tree that has been found."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from catcore.data.alignment import Alignment
from catcore.data.model import Model
from catcore.data.profiles import Profiles
from catcore.data.tree import Tree
from catcore.inference.checks import search_memory
from catcore.inference.result import TreeResult
from catcore.inference.search import arrays, kept, search_tree
from catcore.likelihood.engine import native_likelihood
from catcore.storage import Checkpoint, Session, run_jobs


def with_support(
    result: TreeResult,
    alignment: Alignment,
    session: Session,
    *,
    alrt: int = 0,
    standard_bootstrap: int = 0,
    constraint: Tree | None = None,
) -> TreeResult:
    """Adds so many replicates of each to what `search_tree` gave."""
    if alrt:
        shares = kept(
            session, f"alrt{alrt}", result.tree, partial(_alrt, result, alignment, alrt, session)
        )
        percentages = (100 * shares).round(9).tolist()
        values = {split: percentages[node] for split, node in result.tree.splits().items()}
        result = replace(result, alrt=values, alrt_replicates=alrt)
    if standard_bootstrap:
        model = result.model if result.profiles is None else result.model.after_mixture()
        job = partial(_replicate, alignment, model, result.profiles, constraint)
        jobs = {f"replicate {index + 1}": job for index in range(standard_bootstrap)}
        memory = search_memory(alignment, model, result.profiles is not None, session.threads)
        done = run_jobs(session, jobs, "bootstrap replicates", memory=memory)
        unknown = np.full(result.tree.root, np.nan)
        trees = [Tree(alignment.names, each.arrays["parents"], unknown) for each in done.values()]
        votes = Counter(split for tree in trees for split in tree.splits())
        values = {split: 100 * votes[split] / len(trees) for split in result.tree.splits()}
        result = replace(result, standard=values, standard_replicates=tuple(trees))
    return result.labelled()


def _alrt(
    result: TreeResult, alignment: Alignment, replicates: int, session: Session
) -> NDArray[np.float64]:
    session.report("SH-aLRT")
    likelihood = native_likelihood(alignment, result.fitted, result.profiles, session.threads)
    tree, shape = arrays(result.tree), result.alpha or 1.0
    return likelihood.alrt(tree, shape, replicates, session.seed, session.obey_signals)


def _replicate(
    alignment: Alignment,
    model: Model,
    profiles: Profiles | None,
    constraint: Tree | None,
    session: Session,
) -> Checkpoint:
    """A whole search that knows nothing of the best tree. Each site takes its profile along."""
    sites = np.random.default_rng(session.seed).integers(alignment.sites, size=alignment.sites)
    own = None if profiles is None else Profiles(profiles.values[sites], "paml")
    found = search_tree(
        alignment.subset(sites=sites), model, session, profiles=own, constraint=constraint
    )
    return Checkpoint({"parents": found.tree.parents}, {})
