"""Site log-likelihoods under the CAT mixture, with each site's profile integrated out."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from catcore import costs
from catcore.data.alignment import Alignment
from catcore.data.model import Model
from catcore.sampling import Draw, SamplerSettings
from catcore.sampling.scoring import PRUNED, DrawScorer
from catcore.storage import Checkpoint, Session, require_memory

#: Scoring a draw costs a few sweeps, and closer draws than this add little.
SWEEPS_PER_DRAW = 8
MAX_DRAWS_PER_CHAIN = 100

#: The draws are cut into about this many stretches, for the jackknife.
_BLOCKS = 8
_CHECKPOINT = "scores"

_Values = NDArray[np.float64]


class Scores(NamedTuple):
    """Each site's log predictive probability, and how much of it is the chains' noise."""

    sites: _Values
    #: The Monte Carlo variance of the total, and the sum of the sites' own. NaN from one draw.
    total_variance: float
    site_variance: float
    draws: int = 0
    #: How many sites' scores rest on less than a tenth of the draws, in effect.
    unstable_sites: int = 0


def site_scores(
    scorer: DrawScorer,
    chains: Sequence[Sequence[Draw]],
    session: Session,
    *,
    left_out: bool,
    pruned: int = PRUNED,
) -> Scores:
    """A harmonic mean over the draws for sites that are left out, and a plain one for new sites."""
    sign = -1 if left_out else 1
    per_chain = min(max(1, _BLOCKS // len(chains)), *map(len, chains))
    work = [
        (draw, number * per_chain + at * per_chain // len(chain))
        for number, chain in enumerate(chains)
        for at, draw in enumerate(chain)
    ]
    counts = np.bincount([block for _, block in work])
    # The logarithms of each block's sum, and last that of the sum of squares.
    sums, done = np.full((len(counts) + 1, scorer.sites), -np.inf), 0
    if saved := session.load(_CHECKPOINT):
        sums, done = np.array(saved.arrays["sums"]), saved.values["done"]

    def snapshot() -> Checkpoint:
        return Checkpoint({"sums": sums}, {"done": done})

    for draw, block in work[done:]:
        session.report(f"scoring draw {done + 1} of {len(work)}", done / len(work))
        terms = sign * scorer.mixture(draw, session.seed, left_out=left_out, pruned=pruned)
        np.logaddexp(sums[block], terms, out=sums[block])
        np.logaddexp(sums[-1], 2 * terms, out=sums[-1])
        done += 1
        if done == len(work):
            session.save(_CHECKPOINT, snapshot())
        else:
            session.tick(_CHECKPOINT, snapshot)
    total = np.logaddexp.reduce(sums[:-1])
    unstable = int((np.exp(2 * total - sums[-1]) < len(work) / 10).sum())
    scores = sign * (total - math.log(len(work)))
    return Scores(scores, *_jackknife(sums[:-1], counts), len(work), unstable)


def spaced(chain: Sequence[Draw], most: int = MAX_DRAWS_PER_CHAIN) -> list[Draw]:
    """The draws of a chain that are worth scoring, evenly from its last to its first."""
    count = min(len(chain), most, (chain[-1].sweep - chain[0].sweep) // SWEEPS_PER_DRAW + 1)
    return [chain[round(at)] for at in np.linspace(len(chain) - 1, 0, count)[::-1]]


def check_scoring(alignment: Alignment, model: Model, settings: SamplerSettings) -> None:
    chains = settings.chains
    draws = chains * min(MAX_DRAWS_PER_CHAIN, settings.limit // SWEEPS_PER_DRAW + 1)
    sweep = costs.sweep_seconds(alignment.taxa, alignment.sites, model.is_poisson)
    memory = alignment.sites * (50 * PRUNED + 24 * max(chains, _BLOCKS) + 2 * alignment.taxa)
    require_memory(memory, "the site scores", seconds=3 * draws * sweep)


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
