"""Simulates data of the shipped example's design. `python validation/make_example.py FOLDER`.

`Fast` evolves quickly inside the B clade. One composition for all sites pulls it to the outgroup.
"""

import sys
from pathlib import Path

import numpy as np

from catcore import _core
from catcore.data.alignment import Alignment
from catcore.data.profiles import Profiles
from catcore.io.newick import parse_tree
from catcore.io.writers import format_fasta, format_trees
from catcore.simulation import evolve

TREE = parse_tree(
    "(((Out1:0.4,Out2:0.4):0.2,Out3:0.5):2.0,"
    "((A1:0.3,A2:0.3):0.15,(A3:0.3,A4:0.3):0.15):0.12,"
    "((((B1:0.25,B2:0.25):0.15,B3:0.35):0.12,Fast:2.0):0.12,(C1:0.3,C2:0.3):0.15):0.12);"
)
SITES = 2000
COMPONENTS = 20


def simulate_example(seed: int = 3) -> Alignment:
    """Equal exchangeabilities, gamma rates, and profiles that allow about three residues."""
    rng = np.random.default_rng(seed)
    pool = rng.dirichlet(np.full(20, 0.12), COMPONENTS)
    profiles = Profiles(rng.choice(pool, SITES), "paml").values
    rates = rng.choice(_core.gamma_rates(1.0, 4), SITES)
    return evolve(TREE, 1 - np.eye(20), profiles, rates, seed=seed).alignment


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    (folder / "alignment.fasta").write_text("".join(format_fasta(simulate_example())))
    (folder / "true.nwk").write_text("".join(format_trees([TREE])))
