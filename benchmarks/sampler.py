"""The sampler beside PhyloBayes-MPI, in CPU time per effective sample."""

import io
import json
import time
from pathlib import Path

import numpy as np
from bench import Bench, print_header, print_row, summary_of
from numpy.typing import NDArray
from peers import PeerResult

import catcore
from catcore.io.models import parse_model
from catcore.sampling import read_draws
from catcore.sampling.diagnostics import effective_size
from catcore.sampling.sampler import native_chains
from catcore.storage import Session

PUBLISHED_BURNIN = 1000
POISSON_CYCLES, POISSON_BURNIN = 850, 100
KEFF_RMS = 0.3
#: The cycles that PhyloBayes needs to reach that, from its published chains on Microsporidia.
PEER_KEFF_CYCLES = 2500


def slowest_time(traces: list[Path | io.StringIO], burnin: int) -> tuple[float, float]:
    """The longest autocorrelation time, and how many of those the chains span together."""
    tables = [np.loadtxt(trace, skiprows=1)[burnin:, 3:] for trace in traces]
    rows: NDArray[np.float64] = np.stack([table[: min(map(len, tables))] for table in tables])
    size = min(effective_size(rows[:, :, column]) for column in range(rows.shape[2]))
    return rows[:, :, 0].size / size, size


def time_sweeps(
    alignment: Path, folder: Path, model_name: str, sweeps: int, threads: int = 1, chains: int = 1
) -> tuple[float, float]:
    """CPU and wall seconds per sweep, from the last draw of a finished run: on its plateau."""
    guide, draws = read_draws(folder)
    model, data = parse_model(model_name), catcore.read_alignment(alignment)
    state = draws[-1].as_start(model.is_poisson) | {"sweeps": draws[-1].sweep}
    resumed = native_chains(data, guide, model, [state] * chains, Session(threads, 1))
    sums = [np.zeros((chains, *shape)) for shape in ((data.sites, 20), (data.sites,), (20, 20))]
    resumed.run(1, *sums)
    cpu, wall = time.process_time(), time.perf_counter()
    resumed.run(sweeps, *sums)
    return (time.process_time() - cpu) / sweeps, (time.perf_counter() - wall) / sweeps


def peer_chains(bench: Bench, name: str, model: str) -> tuple[PeerResult, tuple[float, float]]:
    """PhyloBayes's cycle, and the `slowest_time` of its chains."""
    inputs = (bench.alignment(name), bench.guide(name), model)
    if model == "Poisson":
        both = [
            bench.peers.phylobayes(f"chain{chain}-{name}-{model}", *inputs, POISSON_CYCLES)
            for chain in (1, 2)
        ]
        traces = [io.StringIO(chain.trace) for chain in both]
        fastest = min(both, key=lambda chain: chain.cpu_seconds)
        return fastest, slowest_time([*traces], POISSON_BURNIN)
    published = sorted((bench.data / name).glob(f"{model.lower()}-chain?.trace.gz"))
    peer = bench.peers.phylobayes(f"cycle-{name}-{model}", *inputs, 2)
    return peer, slowest_time([*published], PUBLISHED_BURNIN)


def compare_case(bench: Bench, name: str, model: str, seed: int) -> list[str]:
    """Prints a row of the table, and returns any notes for below it."""
    peer, (peer_time, peer_size) = peer_chains(bench, name, model)
    folder = bench.chains(name, model, seed)
    summary = summary_of(folder)
    own_time, own_size = slowest_time([*sorted(folder.glob("*.trace"))], summary["burnin"])
    timed_sweeps = 1000 if model == "Poisson" else 30
    seconds, _ = time_sweeps(bench.alignment(name), folder, model, timed_sweeps)
    print_row(
        f"{name}, {model}, seed {seed}",
        f"{peer.cpu_seconds:.3g}",
        f"{peer_time:.0f} ({peer_size:.0f})",
        f"{1000 * seconds:.3g}",
        f"{own_time:.0f} ({own_size:.0f})",
        f"{peer.cpu_seconds * peer_time / (seconds * own_time):,.0f}x",
    )
    if (name, model) == ("microsporidia", "LG"):
        kept = summary["sweeps"] - summary["burnin"]
        sweeps = summary["burnin"] + kept * (summary["keff_rms"] / KEFF_RMS) ** 2
        return [
            f"Keff, seed {seed}: {summary['keff_rms']:.3f} rms after {summary['sweeps']} "
            f"sweeps, so {KEFF_RMS} after {sweeps:.0f}: "
            f"{PEER_KEFF_CYCLES * peer.cpu_seconds / (sweeps * seconds):,.0f}x."
        ]
    if model == "GTR" and folder.with_suffix(".json").exists():
        usage = json.loads(folder.with_suffix(".json").read_text())
        return [
            f"Default run on {name}, seed {seed}: {summary['sweeps']} sweeps, "
            f"{usage['cpu_seconds'] / 60:.1f} CPU minutes, {usage['peak_megabytes']:.0f} MB; "
            f"one PhyloBayes chain takes {peer.peak_megabytes:.0f} MB."
        ]
    return []


def compare_fixed(bench: Bench) -> None:
    _compare(bench, [*_whole_alignments(bench, "LG"), ("sample1000", "Poisson", 1)])


def compare_gtr(bench: Bench) -> None:
    _compare(bench, _whole_alignments(bench, "GTR"))


def _whole_alignments(bench: Bench, model: str) -> list[tuple[str, str, int]]:
    """Several seeds on Microsporidia, since its figures depend on the modes that chains find."""
    seeds = range(1, bench.repeats + 1)
    return [*(("microsporidia", model, seed) for seed in seeds), ("nematode", model, 1)]


def _compare(bench: Bench, cases: list[tuple[str, str, int]]) -> None:
    print_header(
        "Alignment, model",
        "PhyloBayes: s per cycle",
        "τ (ESS)",
        "catcore: ms per sweep",
        "τ (ESS)",
        "Ratio",
    )
    notes = [note for case in cases for note in compare_case(bench, *case)]
    print("", *notes, sep="\n")
