"""Does the model that made the data pass the adequacy checks, and win the cross-validation?"""

import argparse
import os
from collections import Counter

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

import catcore
from catcore.data.mixture import Mixture

TREE = "(((a:.3,b:.5):.2,(c:.4,d:.2):.2):.1,((e:.6,f:.3):.2,g:.5):.2,(h:.4,(i:.3,j:.7):.2):.3);"
SITES = 1200
MODELS = ("LG+G4", "WAG+G4", "LG+C20+G4", "Poisson+CAT+G4", "LG+CAT+G4")
CHAIN = {"chains": 1, "sweeps": 400, "burnin": 200}


def simulated(model: str, seed: int) -> catcore.Alignment:
    """Under CAT the profiles come from a Dirichlet process, with κ = 5 and each δ 0.3."""
    profiles = None
    if "CAT" in model:
        random = np.random.default_rng(seed)
        sticks = random.beta(1, 5, 100)
        weights = sticks * np.cumprod(np.append(1, 1 - sticks[:-1]))
        profiles = Mixture("drawn", random.dirichlet(np.full(20, 0.3), 100), weights)
    return catcore.simulate(TREE, SITES, model + "{0.8}", profiles=profiles, seed=seed).alignment


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alignments", type=int, default=4, help="under each model")
    seeds = range(1, parser.parse_args().alignments + 1)
    print("| Simulated under | Passes | Largest z | Wins of the cross-validation |")
    for model in MODELS:
        passes, largest, winners = 0, 0.0, Counter[str]()
        for seed in seeds:
            data, common = simulated(model, seed), {"topology": TREE, "seed": seed, "threads": 1}
            checked = catcore.check_adequacy(
                data, model, **common, **(CHAIN if "CAT" in model else {})
            )
            passes += not checked.failures[model]
            largest = max(largest, abs(checked.tables["adequacy"]["z"]).max())
            validated = catcore.cross_validate(
                data, MODELS, folds=3, replicates=1, **common, **CHAIN
            )
            winners[validated.best] += 1
        print(
            f"| {model} | {passes} of {len(seeds)} | {largest:.1f} | {dict(winners)} |", flush=True
        )


if __name__ == "__main__":
    main()
