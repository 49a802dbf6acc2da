"""The AU test beside IQ-TREE's, and the constraint analysis of a very long alignment."""

import time
from pathlib import Path

import numpy as np
from bench import Bench, print_header, print_row
from simulated import write_simulation

import catcore
from catcore.data.tree import Tree
from catcore.io.writers import format_sitelh, format_table, format_trees

REPLICATES = 10_000


def au_test(bench: Bench) -> None:
    """Whole commands, which fit each tree first, and the test alone, which is what it adds."""
    print_header("AU, 10,000 replicates", "IQ-TREE: s", "catcore: s", "Ratio")
    name = "simulated-10x10000x1"
    folder = write_simulation(bench.store / name, 10, 10_000, 1)
    alignment, trees = folder / "alignment.fasta", _rivals(folder, 10)
    fits = ["-s", alignment, "-m", "LG+G4", "-te", folder / "true.nwk", "-z", trees]
    whole = bench.peers.iqtree(f"au-{name}", [*fits, "-zb", REPLICATES, "-zw", "-au"]).cpu_seconds
    alone = whole - bench.peers.iqtree(f"au-fits-{name}", fits).cpu_seconds
    options = ["--trees", trees, "-m", "LG+G4", "--replicates", REPLICATES]
    ours = bench.timed("topotest", alignment, *options).usage.cpu_seconds
    print_row("10 trees, 10,000 sites: fits and tests", *_ratio(whole, ours))
    sites = catcore.test_topologies(alignment, trees, "LG+G4", replicates=100).fits
    started = time.process_time()
    catcore.test_topologies(sitelh=sites.site_log_likelihoods, replicates=REPLICATES, threads=1)
    print_row("The tests alone", *_ratio(alone, time.process_time() - started))


def cca_tables(bench: Bench) -> None:
    """The time depends on the number of sites and not on their values, so those are random."""
    print_header("CCA, 400,000 sites", "CPU s")
    random = np.random.default_rng(1)
    keff = 1 + 19 * random.beta(2, 5, 400_000)
    sites = random.normal(-30, 0.1, (2, len(keff)))
    for label, replicates in [
        ("Tables, with the least AU test", 100),
        ("Tables and AU", REPLICATES),
    ]:
        started = time.process_time()
        catcore.cca(sitelh=sites, keff=keff, replicates=replicates, threads=1)
        print_row(label, f"{time.process_time() - started:.2f}")
    files = bench.store / "random.sitelh", bench.store / "random.keff"
    files[0].write_text("".join(format_sitelh(sites)))
    files[1].write_text("".join(format_table({"keff": keff})))
    job = bench.timed("cca", "--sitelh", files[0], "--keff", files[1])
    print_row("The command, with its files and figures", f"{job.usage.cpu_seconds:.2f}")


def _rivals(folder: Path, count: int) -> Path:
    """The true tree, and copies in which the first taxon has changed places with another."""
    tree, trees = catcore.read_tree(folder / "true.nwk"), []
    for other in range(count):
        names = list(tree.names)
        names[0], names[other] = names[other], names[0]
        trees.append(Tree(tuple(names), tree.parents, tree.lengths))
    path = folder / "rivals.nwk"
    path.write_text("".join(format_trees(trees)))
    return path


def _ratio(theirs: float, ours: float) -> tuple[str, str, str]:
    return f"{theirs:.2f}", f"{ours:.2f}", f"{theirs / ours:.1f}"
