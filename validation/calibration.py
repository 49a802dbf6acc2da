"""How often the mixture test and AU reject on simulated quartets, and what iterating gains.

Each replicate's outcome is kept in STORE, so the script can be stopped and run again.
"""

import argparse
import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

import catcore
from catcore import _core
from catcore.arguments import as_mixture
from catcore.data.mixture import Mixture
from catcore.simulation import evolve, quartet

SITES, LONG, SHORT, SHAPE = 2000, 1.0, 0.1, 0.78
MODEL = "Poisson+G4"
CHAINS = {"chains": 2, "sweeps": 600, "burnin": 300, "threads": 1}
TREES = {"apart": quartet("felsenstein", 1, 1), "together": quartet("farris", 1, 1)}
#: The tree type, the internal branch, and whether each site's matrix is normalised.
DESIGNS = {
    "star": ("felsenstein", 0.0, False),
    "star-normalised": ("felsenstein", 0.0, True),
    "felsenstein": ("felsenstein", SHORT, False),
    "farris": ("farris", SHORT, False),
}

Outcome = dict[str, Any]


def simulated(design: str, replicate: int, pool: Mixture) -> catcore.Alignment:
    kind, internal, normalise = DESIGNS[design]
    key = [list(DESIGNS).index(design), replicate]
    random = np.random.default_rng(key)
    return evolve(
        quartet(kind, LONG, SHORT, internal),
        1 - np.eye(20),
        pool.profiles,
        random.choice(_core.gamma_rates(SHAPE, 4), SITES),
        allocation=random.choice(pool.components, SITES, p=pool.weights),
        normalise=normalise,
        seed=key,
    ).alignment


def compared(alignment: catcore.Alignment, seed: int) -> Outcome:
    """The hypothesis that each test rejects at 5%, if any."""
    result = catcore.compare_hypotheses(alignment, TREES, MODEL, seed=seed, **CHAINS)
    guides, test = result.guide_columns, result.mixture.columns
    outcome: Outcome = {"mixture": result.rejected, "follows_guide": result.follows_guide}
    for guide in TREES:
        outcome[guide] = guides["tree"][(guides["guide"] == guide) & (guides["au"] < 0.05)].tolist()
    return outcome | {
        "lead": test["score"][0] - test["score"][1],
        "gap": (test["delta_own_chains"] - test["delta_best_chains"]).sum(),
        "se": test["se"].max(),
        "se_monte_carlo": test["se_monte_carlo"].max(),
    }


def iterated(alignment: catcore.Alignment, seed: int) -> Outcome:
    """Where each stage of an iterated run puts the long branches."""
    result = catcore.run(alignment, MODEL, iterate=True, mixture_test=True, seed=seed, **CHAINS)
    assert result.iteration is not None
    rounds = result.iteration.rounds

    def named(tree: catcore.Tree) -> str:
        return next((name for name, own in TREES.items() if not tree.splits_not_in(own)), "third")

    return {
        "guide": named(rounds[0].guide),
        "one pass": named(rounds[0].tree),
        "iterated": named(rounds[-1].tree),
        "outcome": result.iteration.outcome,
        "support": [int(max(each.tree.labels)) for each in (rounds[0], rounds[-1])],
        "change": result.change and result.change.verdict,
    }


def outcomes(
    analysis: Callable[[catcore.Alignment, int], Outcome],
    design: str,
    count: int,
    given: argparse.Namespace,
) -> list[Outcome]:
    path = given.store / f"{analysis.__name__}-{design}.json"
    done: list[Outcome] = json.loads(path.read_text()) if path.exists() else []
    pool = as_mixture(given.data / "udm/udm_hogenom_4096_lclr_pb.txt.gz")
    for replicate in range(len(done) + 1, min(count, given.most) + 1):
        started = time.process_time()
        outcome = analysis(simulated(design, replicate, pool), replicate)
        done.append(outcome | {"seconds": time.process_time() - started})
        path.write_text(json.dumps(done))
    return done


def calibration(given: argparse.Namespace) -> None:
    print("Rejections of 'apart' + of 'together'")
    for design in DESIGNS:
        done = outcomes(compared, design, 100 if design == "star" else 30, given)
        print(f"{design}, {len(done)} replicates")
        for test in ("mixture", *TREES):
            counts = (str(sum(tree in each[test] for each in done)) for tree in TREES)
            print(f"  {test if test == 'mixture' else 'AU, guide ' + test}: {' + '.join(counts)}")
        print(f"  the mixture puts 'apart' first: {sum(each['lead'] > 0 for each in done)}")
        print(f"  the winner follows the guide: {sum(each['follows_guide'] for each in done)}")
        for name in ("lead", "gap", "se", "se_monte_carlo", "seconds"):
            values = np.array([each[name] for each in done])
            print(f"  {name}: mean {values.mean():.2f}, sd {values.std():.2f}")


def iteration(given: argparse.Namespace) -> None:
    for design, truth in {"felsenstein": "apart", "farris": "together", "star": None}.items():
        done = outcomes(iterated, design, 30, given)
        print(f"{design}, {len(done)} replicates")
        for stage in ("guide", "one pass", "iterated"):
            print(f"  {stage} right: {sum(each[stage] == truth for each in done)}")
        for at, stage in enumerate(("one pass", "iterated")):
            high = [each[stage] == truth for each in done if each["support"][at] >= 95]
            print(f"  {stage}, support of 95 or more: {sum(high)} right, {high.count(False)} wrong")
        for name in ("outcome", "change"):
            values = [str(each[name]) for each in done]
            print(f"  {name}:", {value: values.count(value) for value in sorted(set(values))})


def main() -> None:
    studies = {"calibration": calibration, "iteration": iteration}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", choices=studies)
    parser.add_argument("--data", type=Path, required=True, help="the reference data")
    parser.add_argument("--store", type=Path, required=True)
    parser.add_argument("--most", type=int, default=100, help="replicates of any design")
    given = parser.parse_args()
    given.store.mkdir(parents=True, exist_ok=True)
    for study in given.studies:
        studies[study](given)


if __name__ == "__main__":
    main()
