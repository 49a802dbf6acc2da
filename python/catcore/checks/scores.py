"""Site log-likelihoods under the CAT mixture, with each site's profile integrated out."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from catcore import costs
from catcore.data.alignment import Alignment
from catcore.data.model import Model
from catcore.sampling import Draw, SamplerSettings
from catcore.sampling.draws import evenly_spread
from catcore.sampling.scoring import PRUNED
from catcore.storage import Checkpoint, Session, require_memory

#: Scoring a draw costs a few sweeps, and closer draws than this add little.
_SWEEPS_PER_DRAW = 16
_MAX_DRAWS_PER_CHAIN = 32

#: The draws are cut into about this many stretches, for the jackknife.
_BLOCKS = 8
_CHECKPOINT = "scores"

_Values = NDArray[np.float64]


class Scores(NamedTuple):
    """A log probability or a log ratio for each site, and how much of it is the chains' noise."""

    sites: _Values
    #: The Monte Carlo variance of the total, and the sum of the sites' own. NaN from one draw.
    total_variance: float = 0.0
    site_variance: float = 0.0


def log_means(
    logs: Callable[[Draw], _Values], chains: Sequence[Sequence[Draw]], session: Session
) -> list[Scores]:
    """The logarithm of the mean over the draws, for each row of what `logs` gives for a draw."""
    per_chain = min(max(1, _BLOCKS // len(chains)), *map(len, chains))
    work = [
        (draw, number * per_chain + at * per_chain // len(chain))
        for number, chain in enumerate(chains)
        for at, draw in enumerate(chain)
    ]
    counts = np.bincount([block for _, block in work])
    # The logarithm of each block's sum.
    sums: list[_Values] = []
    done = 0
    if saved := session.load(_CHECKPOINT):
        sums, done = list(saved.arrays["sums"]), saved.values["done"]

    def snapshot() -> Checkpoint:
        return Checkpoint({"sums": np.array(sums)}, {"done": done})

    for draw, block in work[done:]:
        session.report(f"scoring draw {done + 1} of {len(work)}", done / len(work))
        if block < len(sums):
            sums[block] = np.logaddexp(sums[block], logs(draw))
        else:
            sums.append(logs(draw))
        done += 1
        if done == len(work):
            session.save(_CHECKPOINT, snapshot())
        else:
            session.tick(_CHECKPOINT, snapshot)
    return [
        Scores(np.logaddexp.reduce(row) - math.log(len(work)), *_jackknife(row, counts))
        for row in np.swapaxes(sums, 0, 1)
    ]


def spaced(chain: Sequence[Draw]) -> list[Draw]:
    """The draws of a chain that are worth scoring, evenly from its first to its last."""
    return evenly_spread(chain[::-1], _worth(chain[-1].sweep - chain[0].sweep))[::-1]


def check_scoring(
    alignment: Alignment, model: Model, settings: SamplerSettings, trees: int
) -> None:
    """Declares the scoring of each tree's chains on every tree."""
    passes = settings.chains * _worth(settings.limit) * trees**2
    sweep = costs.sweep_seconds(alignment.taxa, alignment.sites, model.is_poisson)
    per_tree = 24 * max(settings.chains, _BLOCKS) + 8 * trees + alignment.taxa
    memory = alignment.sites * (50 * PRUNED + trees * per_tree)
    require_memory(memory, "the site scores", seconds=2.5 * passes * sweep)


def _worth(sweeps: int) -> int:
    return min(_MAX_DRAWS_PER_CHAIN, sweeps // _SWEEPS_PER_DRAW + 1)


def _jackknife(sums: _Values, counts: NDArray[np.intp]) -> tuple[float, float]:
    blocks = len(counts)
    if blocks < 2:
        return math.nan, math.nan
    without = np.array(
        [
            np.logaddexp.reduce(np.delete(sums, block, axis=0)) - math.log(counts.sum() - count)
            for block, count in enumerate(counts)
        ]
    )
    of_total, of_sites = without.sum(axis=1).var(), without.var(axis=0).sum()
    return float((blocks - 1) * of_total), float((blocks - 1) * of_sites)
