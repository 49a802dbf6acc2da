"""Simulated inputs of any size. `python benchmarks/simulated.py TAXA SITES COMPONENTS FOLDER`."""

import sys
from pathlib import Path

import numpy as np

from catcore import _core
from catcore.data.alignment import Alignment
from catcore.data.profiles import Profiles
from catcore.data.tree import Tree
from catcore.io.models import parse_model
from catcore.io.writers import format_fasta, format_sitefreq, format_trees
from catcore.simulation import evolve


def random_tree(taxa: int, rng: np.random.Generator) -> Tree:
    """Random joins. Tip branches average 0.1 and inner ones 0.04."""
    parents = np.full(2 * taxa - 3, 2 * taxa - 3)
    loose = list(range(taxa))
    for node in range(taxa, 2 * taxa - 3):
        for _ in range(2):
            parents[loose.pop(rng.integers(len(loose)))] = node
        loose.append(node)
    lengths = rng.exponential(np.where(np.arange(len(parents)) < taxa, 0.1, 0.04))
    return Tree(tuple(f"t{tip + 1}" for tip in range(taxa)), parents, lengths)


def ladder_newick(tips: int, length: float) -> str:
    rungs = "".join(f",t{tip}:{length}):{length}" for tip in range(1, tips))
    return "(" * (tips - 1) + f"t0:{length}{rungs};"


def write_simulation(folder: Path, taxa: int, sites: int, components: int) -> Path:
    """LG with gamma rates and a fifth of the cells missing, in runs of 200 sites.

    One component means LG's own frequencies. More are drawn from a Dirichlet law.
    """
    if (folder / "true.nwk").exists():
        return folder
    rng = np.random.default_rng([taxa, sites, components])
    model, tree = parse_model("LG"), random_tree(taxa, rng)
    pool = rng.dirichlet(7 * model.frequencies, components) if components > 1 else None
    profiles = Profiles(
        np.tile(model.frequencies, (sites, 1)) if pool is None else rng.choice(pool, sites), "paml"
    )
    assert model.exchangeabilities is not None
    rates = rng.choice(_core.gamma_rates(0.8, 4), sites)
    codes = evolve(tree, model.exchangeabilities, profiles.values, rates, seed=1).alignment.codes
    missing = rng.random((taxa, -(-sites // 200))) < 0.2
    missing[missing.all(axis=1)] = False
    codes[missing.repeat(200, axis=1)[:, :sites]] = 23
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in {
        "alignment.fasta": format_fasta(Alignment(tree.names, codes)),
        "profiles.sitefreq": format_sitefreq(profiles),
        "true.nwk": format_trees([tree]),
    }.items():
        with (folder / name).open("w") as file:
            file.writelines(text)
    return folder


if __name__ == "__main__":
    write_simulation(Path(sys.argv[4]), *map(int, sys.argv[1:4]))
