"""Leave-one-out site scores on 1,000 real sites: screened, exact, and PhyloBayes's.

PhyloBayes's chain is short. So its distance from a long run of catcore is set beside the distances
of equally short chains of catcore, which differ from it by Monte Carlo error alone.
"""

import argparse
import os
import time
from collections.abc import Sequence
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from numpy.typing import NDArray

import catcore
from catcore.checks.posterior import Posterior
from catcore.checks.scores import Scores, log_means
from catcore.sampling import Draw
from catcore.sampling.scoring import PRUNED, DrawScorer
from catcore.storage import Session

EVERY_COMPONENT = 10**6


def described(errors: NDArray[np.float64]) -> str:
    return (
        f"total {errors.sum():+.2f}, per site rms {np.sqrt(np.mean(errors**2)):.4f}, "
        f"median {np.median(abs(errors)):.4f}, largest {abs(errors).max():.3f}"
    )


def left_out(scorer: DrawScorer, chains: Sequence[Sequence[Draw]], pruned: int = PRUNED) -> Scores:
    (reciprocal,) = log_means(
        lambda draw: -scorer.mixture(draw, 1, left_out=True, pruned=pruned), chains, Session(1, 1)
    )
    return reciprocal._replace(sites=-reciprocal.sites)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the reference data")
    parser.add_argument("--phylobayes", type=Path, help="a .sitelogl file of -cat -poisson")
    parser.add_argument("--draws", type=int, default=28, help="behind that file")
    parser.add_argument("--spacing", type=int, default=16, help="sweeps as far apart as its draws")
    given = parser.parse_args()
    folder = given.data / "microsporidia"
    alignment = catcore.read_alignment(folder / "sample1000.phy")

    def sampled(model: str, sweeps: int, burnin: int, seed: int, chains: int = 1) -> Posterior:
        options = {"sweeps": sweeps, "burnin": burnin, "chains": chains, "seed": seed, "threads": 1}
        return Posterior.of(
            catcore.sample_profiles(alignment, folder / "guide.nwk", model, **options)
        )

    long = sampled("Poisson+G4", 4000, 500, 1, chains=2)
    scorer, scores = DrawScorer(alignment, long.guide, 1), {}
    for posterior in (long, sampled("GTR+G4", 1000, 300, 1)):
        name = posterior.model.name
        for pruned in (PRUNED, EVERY_COMPONENT):
            started = time.process_time()
            found = left_out(scorer, posterior.chains(), pruned)
            scores[name, pruned] = found.sites
            print(
                f"{name}, at most {pruned} components: {found.sites.sum():.2f}"
                f" ± {found.total_variance**0.5:.2f}, "
                f"{time.process_time() - started:.1f} s"
            )
        print("  screened - exact:", described(scores[name, PRUNED] - found.sites))
    if given.phylobayes is None:
        return
    ours = scores[long.model.name, PRUNED]
    theirs = np.loadtxt(given.phylobayes, skiprows=1, usecols=3)
    print(f"PhyloBayes: {theirs.sum():.2f}, r = {np.corrcoef(ours, theirs)[0, 1]:.5f}")
    print("  minus the long run:", described(theirs - ours))
    for seed in range(2, 12):
        short = sampled("Poisson+G4", 250 + given.draws * given.spacing, 250, seed).draws
        chain = [short[round(at)] for at in np.linspace(0, len(short) - 1, given.draws)]
        found = left_out(scorer, [chain])
        print(f"  as short a chain of catcore, seed {seed}:", described(found.sites - ours), end="")
        print(f"; its own Monte Carlo error {found.total_variance**0.5:.1f}")


if __name__ == "__main__":
    main()
