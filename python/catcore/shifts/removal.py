"""Progressive removal of the sites of lowest PIP, beside its controls."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from catcore.arguments import ModelLike, as_model
from catcore.data.alignment import Alignment
from catcore.data.counts import require_count
from catcore.data.model import HOMOGENEOUS, Model
from catcore.data.provenance import digest
from catcore.data.tables import Table, stacked, table
from catcore.data.tree import Tree
from catcore.inference import DEFAULT_REPLICATES, TreeResult, check_search, search_tree
from catcore.io.models import parse_model
from catcore.sampling import SamplerSettings, run_chains
from catcore.shifts import jobs
from catcore.shifts.inputs import GroupsLike, as_groups
from catcore.shifts.steps import Steps
from catcore.storage import Checkpoint, Session, repeated

DEFAULT_STEPS = 5
#: Each step removes this percentage of the tested sites.
STEP_PERCENT = 10
#: The orders in which sites are removed.
ORDERS = {
    "pip": "lowest PIP",
    "fastest": "fastest",
    "random": "random",
    "matched": "rate-matched",
}

_RATE_CLASSES = 20
#: The two trees of each step: the guide, then the one under its CAT-PMSF profiles.
_KINDS = ("homogeneous", "pmsf")


@dataclass(frozen=True, eq=False)
class Reduced:
    """One step. The first has the order "" and removes nothing."""

    order: str
    percent: int
    #: Indices from 0, in the whole alignment.
    removed: NDArray[np.intp]
    #: Under each model's name: the tree, and each followed group's support in percent.
    trees: dict[str, Tree] = field(default_factory=dict)
    support: dict[str, dict[str, float]] = field(default_factory=dict)
    converged: bool = False

    @property
    def name(self) -> str:
        return f"{self.order}-{self.percent}" if self.order else "all"

    def alignment(self, whole: Alignment) -> Alignment:
        return whole.subset(None, np.delete(np.arange(whole.sites), self.removed))


@dataclass(frozen=True, eq=False)
class Removal:
    groups: Mapping[str, tuple[str, ...]]
    #: The names of the site-homogeneous model and of the CAT-PMSF one.
    models: tuple[str, str]
    steps: tuple[Reduced, ...]
    #: For each step and pair of clades, the sites left that are stable in both.
    shared: Table

    def series(self, order: str) -> list[Reduced]:
        return [step for step in self.steps if step.order in ("", order)]

    def support_columns(self) -> Table:
        return stacked(
            [
                table(
                    order=order,
                    percent_removed=step.percent,
                    removed=len(step.removed),
                    model=model,
                    group=list(self.groups),
                    support=list(step.support[model].values()),
                    in_tree=[step.trees[model].separates(taxa) for taxa in self.groups.values()],
                    converged=step.converged,
                )
                for order in ORDERS
                for step in self.series(order)
                for model in reversed(self.models)
            ]
        )

    def site_columns(self) -> Table:
        """Each site that some order removes, and the percentage at which each order does."""
        sites = np.unique(np.concatenate([step.removed for step in self.steps]))
        columns = {order: np.full(len(sites), None, dtype=object) for order in ORDERS}
        for step in reversed(self.steps[1:]):
            columns[step.order][sites.searchsorted(step.removed)] = step.percent
        return table(site=sites + 1, **columns)


def check_removal(steps: Steps, count: int, model: Model) -> None:
    require_count(count, 1, 100 // STEP_PERCENT - 1, "steps of removal")
    alignment, threads = steps.alignment, steps.session.threads
    search = partial(check_search, alignment, bootstrap=DEFAULT_REPLICATES, threads=threads)
    with repeated(1 + count * len(ORDERS), at_once=threads):
        search(parse_model(HOMOGENEOUS), with_profiles=False)
        steps.settings.sampler.check(alignment, model, threads)
        search(model, with_profiles=True)


def removal_orders(
    neg_log_pip: NDArray[np.float64], rates: NDArray[np.float64], random: np.random.Generator
) -> dict[str, NDArray[np.intp]]:
    """The indices of the sites, in the order in which each of `ORDERS` removes them.

    The rate-matched order puts, in the place of each site of PIP's order, a random one of its
    class of rate.
    """
    shuffled = random.permutation(len(rates))
    by_pip, by_rate = (
        shuffled[np.argsort(-v[shuffled], kind="stable")] for v in (neg_log_pip, rates)
    )
    stand_ins = np.empty(len(rates), dtype=np.intp)
    for members in np.array_split(by_rate, _RATE_CLASSES):
        stand_ins[members] = random.permutation(members)
    return {"pip": by_pip, "fastest": by_rate, "random": shuffled, "matched": stand_ins[by_pip]}


def remove_progressively(
    steps: Steps, follow: GroupsLike, count: int = DEFAULT_STEPS, model: ModelLike = jobs.CAT
) -> Removal:
    """Runs CAT-PMSF afresh after each of `count` removals in each order.

    `follow` names the groups whose support is wanted, each as clades or taxa.
    """
    groups = as_groups(follow, steps.given_clades, steps.alignment)
    model, own = as_model(model).for_sampling(), steps.measures
    check_removal(steps, count, model)
    orders = removal_orders(own.neg_log_pip, own.site_substitutions, steps.random("removal"))
    planned = [Reduced("", 0, own.sites[:0])] + [
        Reduced(order, percent, own.sites[ranked[: round(percent * len(ranked) / 100)]])
        for order, ranked in orders.items()
        for percent in range(STEP_PERCENT, (count + 1) * STEP_PERCENT, STEP_PERCENT)
    ]
    work = {
        step.name: partial(_infer, steps.alignment, step, model, steps.settings.sampler)
        for step in planned
    }
    memory = steps.settings.sampler.memory(steps.alignment, steps.session.threads)
    done = steps.run("removal", work, "trees", digest(model.digest(), *orders.values()), memory)
    models = (parse_model(HOMOGENEOUS).name, replace(model, mixture="CAT-PMSF").name)
    finished = (
        _finished(step, done[step.name], steps.alignment, models, groups) for step in planned
    )
    return Removal(groups, models, tuple(finished), stacked(list(_shared(steps, planned))))


def _infer(
    whole: Alignment, step: Reduced, model: Model, settings: SamplerSettings, session: Session
) -> Checkpoint:
    alignment = step.alignment(whole)
    search = partial(search_tree, alignment, bootstrap=DEFAULT_REPLICATES)
    first = search(parse_model(HOMOGENEOUS), session.stage("guide"))
    sampled = run_chains(alignment, first.tree, model, settings, session.stage("profiles"))
    final = search(
        model.with_exchangeabilities(sampled.exchangeabilities).for_likelihood(True),
        session.stage("tree", digest(sampled.profiles.values)),
        profiles=sampled.profiles,
        guide=first.tree,
    )
    results = dict(zip(_KINDS, (first, final), strict=True))
    arrays = {
        f"{kind}.{name}": values
        for kind, result in results.items()
        for name, values in _packed(result).items()
    }
    labels = {kind: result.tree.labels for kind, result in results.items()}
    return Checkpoint(arrays, {**jobs.verdict(sampled), **labels})


def _packed(result: TreeResult) -> dict[str, NDArray[Any]]:
    """The bootstrap's trees are kept, so that following another group needs no new search."""
    counts = Counter(result.replicates)
    return {
        "parents": result.tree.parents,
        "lengths": result.tree.lengths,
        "replicates": np.array([tree.parents for tree in counts], dtype=np.int32),
        "counts": np.array(list(counts.values())),
    }


def _finished(
    step: Reduced,
    done: Checkpoint,
    alignment: Alignment,
    models: tuple[str, str],
    groups: Mapping[str, tuple[str, ...]],
) -> Reduced:
    trees: dict[str, Tree] = {}
    support: dict[str, dict[str, float]] = {}
    for kind, model in zip(_KINDS, models, strict=True):
        parents, lengths, replicates, counts = (
            done.arrays[f"{kind}.{name}"] for name in ("parents", "lengths", "replicates", "counts")
        )
        trees[model] = tree = Tree(alignment.names, parents, lengths, done.values[kind])
        splits = [set(Tree(tree.names, own, np.zeros(len(own))).clades()) for own in replicates]
        support[model] = {}
        for name, taxa in groups.items():
            sides = {tree.mask(taxa), tree.mask(taxa) ^ tree.mask(tree.names)}
            has_it = [not sides.isdisjoint(own) for own in splits]
            support[model][name] = float(100 * counts[has_it].sum() / counts.sum())
    converged = done.values["verdict"]["converged"]
    return replace(step, trees=trees, support=support, converged=converged)


def _shared(steps: Steps, planned: list[Reduced]) -> Iterator[Table]:
    own, classes = steps.measures, steps.common.classes
    first, second = zip(*combinations(steps.clades.names, 2), strict=True)
    for order in ORDERS:
        for step in (step for step in planned if step.order in ("", order)):
            kept = ~np.isin(own.sites, step.removed)
            counts = own.differences(classes, steps.settings.threshold, 0, kept)
            yield table(
                order=order,
                percent_removed=step.percent,
                clade_a=first,
                clade_b=second,
                shared=counts.identical,
                unshared=counts.different,
            )
