"""Compares catcore with the CAT-PMSF paper's chains and trees.

`python validation/published.py DATA STORE`. The long runs are those of the benchmarks, and are
made in STORE if they are not there.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import catcore

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "benchmarks"))
from bench import ALIGNMENTS, Bench, print_header, print_row, summary_of
from peers import Peers

PUBLISHED_BURNIN = 1000
FUNGI = "Candida_al Saccharomy Neurospora Schizosacc Cryptococc Ustilago_m Glomus_int Chytridiom"
STATISTICS = ("loglik", "length", "alpha", "Nmode", "statent", "statalpha", "rrent")


def accepted_clade(bench: Bench, name: str) -> list[str]:
    if name == "microsporidia":
        return ["Encephalit", *FUNGI.split()]
    clades = pl.read_csv(bench.data / name / "clades.tsv", separator="\t")
    return clades.filter(pl.col("clade").is_in(["Nematoda", "Arthropoda"]))["taxon"].to_list()


def compare_chains(bench: Bench, name: str, model: str) -> None:
    folder = bench.chains(name, model)
    own = pl.read_csv(folder / "convergence.tsv", separator="\t")
    files = sorted((bench.data / name).glob(f"{model.lower()}-chain?.trace.gz"))
    traces = np.concatenate([np.loadtxt(file, skiprows=1 + PUBLISHED_BURNIN) for file in files])
    gaps = (own["mean"].to_numpy() - traces[:, 3:].mean(axis=0)) / traces[:, 3:].std(axis=0)
    files = sorted((bench.data / name).glob(f"{model.lower()}-chain?.keff.gz"))
    theirs = np.mean([np.loadtxt(file, skiprows=1, delimiter=",")[:, 1] for file in files], axis=0)
    keff = pl.read_csv(folder / "sites.tsv", separator="\t")["keff"].to_numpy()
    cells = [f"{mean:.6g} ({gap:+.1f})" for mean, gap in zip(own["mean"], gaps, strict=True)]
    print_row(
        f"{name}, {model}",
        *[*cells, ""][: len(STATISTICS)],
        f"{np.corrcoef(keff, theirs)[0, 1]:.4f}",
        f"{np.sqrt(np.mean((keff - theirs) ** 2)):.2f}",
    )


def compare_trees(bench: Bench, name: str) -> None:
    folder, clade = bench.default_run(name), accepted_clade(bench, name)
    guide, final = (catcore.read_tree(folder / file) for file in ("guide.nwk", "tree.nwk"))
    published = catcore.read_tree(bench.data / name / "catpmsf-gtr.nwk")
    others = len(final.splits_not_in(published))
    verdict = summary_of(folder)["verdict"]
    print_row(name, verdict, guide.separates(clade), final.separates(clade), others)


def compare_quartet(bench: Bench, length: str) -> None:
    alignment, true = bench.data / f"quartets/p{length}.fasta", bench.data / "quartets/true.nwk"
    result = catcore.run(alignment, "Poisson+G4", sweeps=2000, seed=1)
    scores = [
        catcore.infer_tree(alignment, profiles=result.sampling, topology=tree).log_likelihood
        for tree in (true, bench.data / "quartets/lba.nwk")
    ]
    right = [
        not tree.splits_not_in(catcore.read_tree(true)) for tree in (result.guide, result.tree)
    ]
    print_row(length, *right, f"{scores[0] - scores[1]:+.1f}")


def main(data: Path, store: Path) -> None:
    bench = Bench(data, store, Peers(data, store), repeats=1)
    print_header("Mean (gap in published sd)", *STATISTICS, "Keff: r", "rms")
    for name in ALIGNMENTS:
        for model in ("LG", "GTR"):
            compare_chains(bench, name, model)
    print_header("Default run", "Chains", "Clade in guide", "In final tree", "Splits not published")
    for name in ALIGNMENTS:
        compare_trees(bench, name)
    print_header("Quartet p", "Guide right", "Final tree right", "lnL(true) - lnL(attracted)")
    for length in ("0.8", "1.2", "2.0"):
        compare_quartet(bench, length)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:3]))
