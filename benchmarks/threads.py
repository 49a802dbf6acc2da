"""What more threads give on Microsporidia. Nothing else may run on the machine."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from bench import Bench, print_header, print_row
from measure import mean_wall
from sampler import time_sweeps

import catcore
from catcore.storage import resolve_threads

NAME = "microsporidia"
#: By then the components, and so the cost of a sweep, have settled.
SETTLED_SWEEPS = 300


def sweep(bench: Bench, threads: int, chains: int) -> float:
    inputs = [bench.alignment(NAME), "--guide", bench.guide(NAME), "--sweeps", SETTLED_SWEEPS]
    folder = bench.kept(f"settled-{NAME}", "profiles", *inputs)
    return time_sweeps(bench.alignment(NAME), folder, "GTR", 15 * threads, threads, chains)[1]


def gradient(bench: Bench, threads: int, with_profiles: bool) -> float:
    model = "LG+G4{0.8}" if with_profiles else "LG+F+G4{0.8}"
    profiles = bench.profiles(NAME) if with_profiles else None
    likelihood = catcore.Likelihood(bench.alignment(NAME), model, profiles, threads=threads)
    tree = catcore.read_tree(bench.guide(NAME))
    likelihood.gradient(tree)
    return mean_wall(lambda: likelihood.gradient(tree), 4 * threads)


def search(bench: Bench, threads: int, with_profiles: bool) -> float:
    model = ["LG+G4", "--profiles", bench.profiles(NAME)] if with_profiles else ["LG+F+G4"]
    arguments = [bench.alignment(NAME), "-m", *model, "--bootstrap", 0]
    return bench.timed("tree", *arguments, threads=threads).usage.wall_seconds


KERNELS: dict[str, Callable[[Bench, int], float]] = {
    "A GTR sweep of one chain": partial(sweep, chains=1),
    "A GTR sweep of two chains": partial(sweep, chains=2),
    "A gradient, LG+F+G4": partial(gradient, with_profiles=False),
    "A gradient with profiles": partial(gradient, with_profiles=True),
}
COMMANDS = {
    "A search, LG+F+G4": partial(search, with_profiles=False),
    "A search with profiles": partial(search, with_profiles=True),
}


def speed_ups(bench: Bench) -> None:
    counts = [1 << power for power in range(resolve_threads(None).bit_length())]
    print_header("Speed-up", "One thread: ms", *(f"{count} threads" for count in counts[1:]))
    for name, work in (KERNELS | COMMANDS).items():
        repeats = bench.repeats if name in KERNELS else 1  # A command repeats itself.
        one, *more = (min(work(bench, count) for _ in range(repeats)) for count in counts)
        print_row(name, f"{1000 * one:,.0f}", *(f"{one / seconds:.2f}" for seconds in more))


def serial_shares(bench: Bench) -> None:
    print_header("On one thread", "Serial share")
    for name, work in KERNELS.items():
        if "two chains" not in name:
            work(bench, 1)  # Makes its inputs, which must not be sampled.
            print_row(name, f"{_serial_share(bench, name):.1%}")


def _serial_share(bench: Bench, kernel: str) -> float:
    """The share of the pool thread's `perf` samples that lie in no parallel loop."""
    program = (
        "import threads; from bench import *; from pathlib import PosixPath; "
        f"threads.KERNELS[{kernel!r}]({bench!r}, 1)"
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
