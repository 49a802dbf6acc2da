import csv

import numpy as np
import pytest

import catcore
from catcore import _core
from catcore.simulation import evolve


@pytest.fixture(scope="session")
def trees():
    texts = {
        "true": "((a:.5,b:.3):.4,(c:.5,d:.4):.4,(e:.3,(f:.6,g:.3):.3):.4);",
        "wrong": "((a,c),(b,d),(e,(f,g)));",
    }
    return {
        name: catcore.parse_tree(text).for_taxa(list("abcdefg")).unrooted()
        for name, text in texts.items()
    }


@pytest.fixture(scope="session")
def narrow(trees):
    """400 sites under Poisson+CAT with eight narrow profiles, and with gaps."""
    random = np.random.default_rng(1)
    codes = evolve(
        trees["true"],
        1 - np.eye(20),
        random.dirichlet(np.full(20, 0.15), 8),
        random.choice(_core.gamma_rates(2.0, 4), 400),
        allocation=random.integers(8, size=400),
        normalise=False,
        seed=1,
    ).alignment.codes
    codes[random.random(codes.shape) < 0.1] = 23
    return catcore.Alignment(trees["true"].names, codes)


@pytest.fixture(scope="session")
def finished(narrow, trees, tmp_path_factory):
    """A run from the wrong guide, and its folder."""
    folder = tmp_path_factory.mktemp("finished")
    text = "".join(f">{name}\n{row}\n" for name, row in narrow.sequences().items())
    (folder / "narrow.fasta").write_text(text)
    options = {"guide": trees["wrong"], "sweeps": 200, "bootstrap": 100, "seed": 1}
    result = catcore.run(
        folder / "narrow.fasta", "Poisson+G4", **options, mixture_test=True, out=folder / "run"
    )
    return result, folder / "run"


@pytest.fixture(scope="session")
def read_table():
    def read(path):
        with path.open() as file:
            return list(csv.DictReader(file, delimiter="\t"))

    return read
