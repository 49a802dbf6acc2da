"""The protocol's independent jobs, each of which returns what is stored of it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from catcore.data.alignment import Alignment
from catcore.data.alphabet import STATES, UNKNOWN
from catcore.data.clades import Clades
from catcore.data.model import Model
from catcore.data.tree import Tree
from catcore.inference import search_tree
from catcore.io.models import parse_model
from catcore.sampling import Draw, ProfilesResult, SamplerSettings, run_chains
from catcore.sampling.draws import evenly_spread, pack_draws
from catcore.sampling.scoring import DrawScorer
from catcore.shifts.measures import Affiliations, Measures, log_sum_exp
from catcore.shifts.profiles import ProfileSet, Stability, stable_profiles
from catcore.shifts.sites import compositions, residue_counts, spanned_shares, tested_sites
from catcore.simulation import simulate_draw
from catcore.storage import Checkpoint, Session

CAT = "Poisson+CAT+G4"
#: Data and null replicates average this many exact posteriors, and this many histories.
SCORED_DRAWS, HISTORIES = 16, 32
#: A null replicate's chain discards this many autocorrelation times, and keeps as many.
NULL_TIMES = 3

_SITES_AT_ONCE = 500


class Fitted(NamedTuple):
    """A clade's chains under the common profiles, from which those of null replicates start."""

    tree: Tree
    profiles: NDArray[np.float64]
    draw: Draw
    #: Sweeps per effective sample, for the slowest statistic.
    autocorrelation: float


@dataclass(frozen=True, eq=False)
class Columns:
    """An alignment's tested sites, split by clade."""

    alignment: Alignment
    clades: Clades
    sites: NDArray[np.intp]
    residues: NDArray[np.int32]

    @classmethod
    def of(cls, alignment: Alignment, clades: Clades) -> "Columns":
        sites = tested_sites(alignment, clades)
        return cls(alignment, clades, sites, residue_counts(alignment, clades)[:, sites])

    def with_data(self, clade: str) -> NDArray[np.intp]:
        return self.sites.compress(self.residues[self.clades.names.index(clade)] > 0)

    def clade(self, name: str, sites: NDArray[np.intp] | None = None) -> Alignment:
        """By default, all the tested sites at which the clade has data."""
        rows = self.clades.rows(self.alignment, name)
        return self.alignment.subset(rows, self.with_data(name) if sites is None else sites)

    def affiliations(
        self, profiles: ProfileSet, found: Mapping[str, Mapping[str, NDArray[Any]]]
    ) -> Affiliations:
        """Joins what `averaged` gave for each clade."""
        shape = self.residues.shape
        logs = np.full((*shape, len(profiles)), -math.log(len(profiles)), dtype=np.float32)
        joined: dict[str, NDArray[Any]] = {"log_probabilities": logs}
        joined |= {"substitutions": np.zeros(shape), "spans": np.zeros(shape)}
        for row, clade in enumerate(self.clades.names):
            for name, values in joined.items() if clade in found else ():
                values[row, self.residues[row] > 0] = found[clade][name]
        composition = compositions(self.alignment, self.clades, self.sites)
        return Affiliations(
            profiles, self.sites, residues=self.residues, composition=composition, **joined
        )


def search(alignment: Alignment, model: Model, bootstrap: int, session: Session) -> Checkpoint:
    tree = search_tree(alignment, model, session, bootstrap=bootstrap).tree
    return Checkpoint({"parents": tree.parents, "lengths": tree.lengths}, {"labels": tree.labels})


def found_tree(names: Sequence[str], done: Checkpoint) -> Tree:
    arrays = done.arrays
    return Tree(tuple(names), arrays["parents"], arrays["lengths"], done.values["labels"])


def find_stable(
    alignment: Alignment,
    tree: Tree,
    stability: Stability,
    settings: SamplerSettings,
    session: Session,
) -> Checkpoint:
    result = run_chains(alignment, tree, parse_model(CAT), settings, session)
    stable = stable_profiles(result.draws, stability)
    return Checkpoint({"values": stable.values, "sizes": stable.sizes}, verdict(result))


def sample_null(
    alignment: Alignment,
    tree: Tree,
    model: Model,
    replicates: int,
    settings: SamplerSettings,
    session: Session,
) -> Checkpoint:
    result = run_chains(alignment, tree, model, settings, session)
    picks = ((np.arange(replicates) + 0.5) * len(result.draws) / replicates).astype(int)
    return Checkpoint(pack_draws([result.draws[pick] for pick in picks]), verdict(result))


def simulate_null(alignment: Alignment, tree: Tree, draw: Draw, session: Session) -> Checkpoint:
    """Each site keeps its gaps, and a profile and a rate from its own posterior."""
    if len(draw.allocation) < alignment.sites:
        draw = _reallocated(draw, alignment, tree, session)
    rates = DrawScorer(alignment, tree, session.threads).rates(draw, session.seed)
    replicate = simulate_draw(tree, draw, rates=rates, seed=session.seed, threads=session.threads)
    # The sampler takes B, Z and J for gaps too.
    codes = np.where(alignment.codes < STATES, replicate.alignment.codes, np.uint8(UNKNOWN))
    return Checkpoint({"codes": codes}, {})


def affiliate(
    alignment: Alignment,
    tree: Tree,
    profiles: NDArray[np.float64],
    settings: SamplerSettings,
    session: Session,
) -> Checkpoint:
    model = parse_model(CAT)
    result = run_chains(alignment, tree, model, settings, session, fixed_profiles=profiles)
    arrays = averaged(alignment, tree, result.draws, session)
    return Checkpoint({**arrays, **pack_draws(result.draws[-1:])}, verdict(result))


def measure_null(
    alignment: Alignment,
    clades: Clades,
    profiles: ProfileSet,
    fits: Mapping[str, Fitted],
    session: Session,
) -> Checkpoint:
    """Treats a replicate as the data were treated, from the choice of sites on.

    Only the chains differ: one for each clade, which starts from the fit to the data and so needs
    no search for the posterior.
    """
    columns, found = Columns.of(alignment, clades), {}
    for at, (name, (tree, fixed, draw, autocorrelation)) in enumerate(fits.items()):
        if not len(columns.with_data(name)):
            continue
        session.report(name)
        own = columns.clade(name)
        part = replace(session.part(str(at)), seed=session.seed + at, progress=None)
        half = max(HISTORIES, math.ceil(NULL_TIMES * autocorrelation))
        result = run_chains(
            own,
            tree,
            parse_model(CAT),
            SamplerSettings(chains=1, sweeps=2 * half, burnin=half),
            part,
            start=[_reallocated(draw, own, tree, part)],
            fixed_profiles=fixed,
        )
        found[name] = averaged(own, tree, result.draws, part)
    measures = columns.affiliations(profiles, found).measures()
    return Checkpoint({each.name: getattr(measures, each.name) for each in fields(Measures)}, {})


def verdict(result: ProfilesResult) -> dict[str, Any]:
    """Chains that reached the cap are provisional, so that a higher cap continues them."""
    summary = result.summary()
    figures = {name: float(summary[name]) for name in ("min_ess", "max_rhat", "keff_rms")}
    own = {"sweeps": result.sweeps, "burnin": result.burnin, "converged": result.converged}
    return {"verdict": {**own, **figures}, "provisional": result.capped}


def log_posteriors(scorer: DrawScorer, draw: Draw) -> NDArray[np.float32]:
    """Site by profile: the exact posterior given the draw's lengths, shape and weights."""
    joint = scorer.all_profiles(draw) + np.log(draw.weights.clip(min=1e-300))
    joint = (joint - joint.max(axis=1, keepdims=True)).astype(np.float32)
    return np.asarray(joint - log_sum_exp(joint)[:, None])


def averaged(
    alignment: Alignment, tree: Tree, draws: Sequence[Draw], session: Session
) -> dict[str, NDArray[Any]]:
    """One clade's share of `Affiliations`. Probabilities are averaged without leaving log space."""
    scorer = DrawScorer(alignment, tree, session.threads)
    scored, mapped = evenly_spread(draws, SCORED_DRAWS), evenly_spread(draws, HISTORIES)
    total = log_posteriors(scorer, scored[0])
    for draw in scored[1:]:
        # NumPy's own logaddexp is not vectorised.
        logs = log_posteriors(scorer, draw)
        total = np.maximum(total, logs) + np.log1p(np.exp(-abs(total - logs)))
        session.obey_signals()
    counts = sum(scorer.substitutions(draw, session.seed).astype(np.int64) for draw in mapped)
    lengths = np.mean([draw.lengths for draw in draws], axis=0)
    return {
        "log_probabilities": total - math.log(len(scored)),
        "substitutions": np.asarray(counts / len(mapped)),
        "spans": spanned_shares(alignment, Tree(tree.names, tree.parents, lengths)),
    }


def _reallocated(draw: Draw, alignment: Alignment, tree: Tree, session: Session) -> Draw:
    """The draw for other sites, each of which takes a profile from its exact posterior."""
    random, labels = np.random.default_rng([session.seed, 1]), []
    for first in range(0, alignment.sites, _SITES_AT_ONCE):
        part = Alignment(alignment.names, alignment.codes[:, first : first + _SITES_AT_ONCE])
        logs = log_posteriors(DrawScorer(part, tree, session.threads), draw)
        sums = np.exp(logs).cumsum(axis=1, dtype=np.float64)
        labels.append((sums < random.random((part.sites, 1)) * sums[:, -1:]).sum(axis=1))
        session.obey_signals()
    return replace(draw, allocation=np.concatenate(labels).astype(np.uint32))
