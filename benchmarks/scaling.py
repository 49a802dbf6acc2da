"""More threads, the largest inputs and the smallest. Only `large` can share the machine."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from bench import Bench, print_header, print_row
from measure import measure
from sampler import resumed_chain, time_sweeps
from simulated import write_simulation

import catcore

LARGE_SWEEPS = 10


def threads(bench: Bench) -> None:
    print_header("Microsporidia", "One thread: ms", "Two threads: ms", "Speed-up", "Serial share")
    for work in _WORK:
        one, two = (min(_seconds(bench, work, n) for _ in range(bench.repeats)) for n in (1, 2))
        share = _serial_share(bench, work)
        print_row(
            work, f"{1000 * one:.1f}", f"{1000 * two:.1f}", f"{one / two:.2f}", f"{share:.1%}"
        )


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
        "The same, later calls", f"{_mean_wall(lambda: likelihood.log_likelihood(parsed)):.4f}"
    )


_WORK = ("GTR sweep, one chain", "gradient, LG+F+G4", "gradient with profiles")


def _seconds(bench: Bench, work: str, threads: int) -> float:
    alignment = bench.alignment("microsporidia")
    if "sweep" in work:
        chain = resumed_chain(alignment, bench.chains("microsporidia", "GTR"), "GTR", threads)
        return time_sweeps(chain, 15)[1]
    profiles = bench.profiles("microsporidia") if "profiles" in work else None
    model = "LG+G4{0.8}" if profiles else "LG+F+G4{0.8}"
    likelihood = catcore.Likelihood(alignment, model, profiles, threads=threads)
    tree = catcore.read_tree(bench.guide("microsporidia"))
    likelihood.gradient(tree)
    return _mean_wall(lambda: likelihood.gradient(tree))


def _mean_wall(call: Callable[[], object], calls: int = 8) -> float:
    started = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - started) / calls


def _serial_share(bench: Bench, work: str) -> float:
    """The share of the pool thread's `perf` samples that lie in no parallel loop."""
    program = (
        "import scaling; from bench import *; from pathlib import PosixPath; "
        f"scaling._seconds({bench!r}, {work!r}, 1)"
    )
    with tempfile.TemporaryDirectory() as folder:
        samples = Path(folder, "samples")
        record = ["perf", "record", "-q", "--call-graph", "dwarf,60000", "-F", "3000"]
        command = [*record, "-o", str(samples), sys.executable, "-c", program]
        subprocess.run(command, check=True, cwd=Path(__file__).parent)
        script = ["perf", "script", "--no-inline", "-F", "ip,sym", "-i", str(samples)]
        stacks = subprocess.run(script, check=True, capture_output=True, text=True).stdout
    pool = [stack for stack in stacks.split("\n\n") if "rayon_core" in stack]
    return float(np.mean(["join_context" not in stack for stack in pool]))
