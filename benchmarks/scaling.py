"""The largest inputs and the smallest. Only `large` can share the machine."""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from bench import Bench, print_header, print_row
from measure import mean_wall, measure
from simulated import ladder_newick, write_simulation

import catcore

LARGE_SWEEPS = 10


def large(bench: Bench) -> None:
    print_header("90 taxa", "Components", "Sweep: µs per site", "MB", "Fit: µs per site", "MB")
    for sites in (40_000, 400_000):
        folder = write_simulation(bench.store / f"simulated-90x{sites}x3000", 90, sites, 3000)
        alignment, tree = folder / "alignment.fasta", folder / "true.nwk"
        options = ["--guide", tree, "--sweeps", LARGE_SWEEPS]
        sampled = bench.timed("profiles", alignment, *options)
        options = ["--topology", tree, "-m", "LG+G4", "--profiles", folder / "profiles.sitefreq"]
        fitted = bench.timed("tree", alignment, *options)
        print_row(
            f"{sites:,} sites",
            f"{sampled.summary['components']:.0f}",
            f"{1e6 * sampled.usage.cpu_seconds / (2 * LARGE_SWEEPS * sites):.1f}",
            f"{sampled.usage.peak_megabytes:.0f}",
            f"{1e6 * fitted.usage.cpu_seconds / sites:.0f}",
            f"{fitted.usage.peak_megabytes:.0f}",
        )


def ladders(_: Bench) -> None:
    """Far more branches than sites, and no lengths to start from."""
    print_header("A fit of a ladder, LG+G4", "CPU s", "lnL")
    for tips, sites in ((500, 100), (5000, 100), (2000, 50)):
        tree = catcore.parse_tree(ladder_newick(tips, 0.05))
        alignment = catcore.simulate(tree, sites, "LG+G4{0.8}", seed=1).alignment
        bare = replace(tree, lengths=np.full_like(tree.lengths, np.nan))
        started = time.process_time()
        fit = catcore.infer_tree(alignment, "LG+G4", topology=bare, threads=1)
        seconds = time.process_time() - started
        print_row(f"{tips:,} x {sites}", f"{seconds:.1f}", f"{fit.log_likelihood:.3f}")


def small(bench: Bench) -> None:
    print_header("Small job, two threads", "Wall time: s")
    with tempfile.TemporaryDirectory() as folder:
        usage = measure([sys.executable, "-m", "catcore", "--help"], Path(folder, "log"))
    print_row("`catcore --help`", f"{usage.wall_seconds:.2f}")
    quartet = bench.data / "quartets/p1.2.fasta"
    for label, length in (("500 sweeps", ["--sweeps", 500]), ("to convergence", [])):
        job = bench.timed("run", quartet, "-m", "Poisson+G4", *length, threads=2)
        sweeps = "" if length else f" ({job.summary['sweeps']} sweeps)"
        print_row(f"`catcore run`, quartet, {label}{sweeps}", f"{job.usage.wall_seconds:.2f}")
    started = time.perf_counter()
    catcore.run(quartet, "Poisson+G4", sweeps=500, threads=2, seed=1)
    print_row("`catcore.run`, quartet, 500 sweeps", f"{time.perf_counter() - started:.2f}")
    profiles, tree = (bench.data / f"quartets/p1.2-lg.{end}" for end in ("sitefreq.gz", "nwk"))
    started = time.perf_counter()
    likelihood = catcore.Likelihood(quartet, "LG+G4{0.8}", profiles, threads=2)
    likelihood.log_likelihood(parsed := catcore.read_tree(tree))
    print_row("`Likelihood` with profiles, first call", f"{time.perf_counter() - started:.3f}")
    print_row(
        "The same, later calls", f"{mean_wall(lambda: likelihood.log_likelihood(parsed)):.4f}"
    )
