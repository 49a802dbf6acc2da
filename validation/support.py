"""How far branch supports can be trusted.

`python validation/support.py calibration` counts how often supported clades are true on hard
simulated data. `python validation/support.py published DATA STORE` sets the supports on Nematoda
beside the CAT-PMSF paper's. Its profiles are sampled if STORE lacks them.
"""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np

import catcore
from catcore.simulation import evolve

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "benchmarks"))
from bench import Bench, print_header, print_row
from peers import Peers
from simulated import random_tree

#: Taxa, sites and alignments.
DESIGNS = ((8, 100, 200), (20, 100, 80), (40, 120, 20))
EDGES = (0, 50, 70, 80, 90, 95, 101)


def judged_clades(taxa: int, sites: int, index: int) -> list[tuple[bool, float, float]]:
    """For each inferred clade: whether it is true, its ultrafast support and its SH-aLRT."""
    random = np.random.default_rng([taxa, sites, index])
    truth, model = random_tree(taxa, random), catcore.parse_model("LG+G4{0.8}")
    assert model.exchangeabilities is not None
    rates = random.choice(model.rate_classes()[1], sites)
    profiles = np.tile(model.frequencies, (sites, 1))
    seed = (taxa, sites, index)
    alignment = evolve(truth, model.exchangeabilities, profiles, rates, seed=seed).alignment
    found = catcore.infer_tree(alignment, "LG+G4", bootstrap=1000, alrt=1000, seed=index, threads=1)
    true = truth.splits()
    return [(split in true, value, found.alrt[split]) for split, value in found.support.items()]


def calibration() -> None:
    bands = [f"{low} to {min(high, 100)}" for low, high in pairwise(EDGES)]
    print_header("Taxa x sites", "Clades", "False", *bands, "SH-aLRT >= 80", "And ultrafast >= 95")
    for taxa, sites, count in DESIGNS:
        clades = [clade for index in range(count) for clade in judged_clades(taxa, sites, index)]
        is_true, ultrafast, alrt = np.array(clades).T
        groups = [(low <= ultrafast) & (ultrafast < high) for low, high in pairwise(EDGES)]
        groups += [alrt >= 80, (alrt >= 80) & (ultrafast >= 95)]
        cells = (f"{is_true[group].mean():.1%} of {group.sum()}" for group in groups)
        print_row(f"{taxa} x {sites}", len(clades), f"{1 - is_true.mean():.0%}", *cells)


def published(data: Path, store: Path) -> None:
    bench = Bench(data, store, Peers(data, store), repeats=1)
    # Support for a weak clade follows the guide, so both sets of profiles are from the paper's.
    alignment = bench.alignment("nematode")
    inputs = [alignment, "--guide", bench.guide("nematode"), "--sweeps", 1536]
    profiles = {
        "lg": bench.chains("nematode", "LG"),
        "gtr": bench.kept("profiles-nematode-GTR", "profiles", *inputs),
    }
    for matrix, chains in profiles.items():
        options = ["--profiles", chains, "--bootstrap", 5000]
        folder = bench.kept(f"tree-nematode-{matrix}", "tree", alignment, *options)
        theirs = catcore.read_tree(data / f"nematode/catpmsf-{matrix}.nwk")
        replicates = catcore.read_trees(folder / "ultrafast-bootstrap.nwk")
        splits = [tree.for_taxa(theirs.names).splits() for tree in replicates]
        print_header(f"Clade ({matrix.upper()})", "Published", "catcore")
        gaps = []
        for split, node in theirs.splits().items():
            given, own = float(theirs.labels[node]), 100 * np.mean([split in it for it in splits])
            gaps.append(abs(own - given))
            if min(given, own) < 99:
                print_row(" ".join(theirs.smaller_side(split)), f"{given:.0f}", f"{own:.0f}")
        print(f"\nOver all {len(gaps)} clades the mean gap is {np.mean(gaps):.1f}.")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["calibration"]:
            calibration()
        case ["published", data, store]:
            published(Path(data).resolve(), Path(store).resolve())
        case _:
            raise SystemExit(__doc__)
