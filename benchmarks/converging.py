"""Both samplers from their own start to convergence, on an alignment small enough for that."""

import io
from pathlib import Path

import numpy as np
from bench import Bench, print_header, print_row
from numpy.typing import NDArray

import catcore
from catcore.sampling.convergence import MAX_RHAT, MIN_ESS
from catcore.sampling.diagnostics import effective_size, split_rhat

TAXA, SITES = 8, 200
PEER_CYCLES = 1500


def compare(bench: Bench) -> None:
    alignment, guide = _write_inputs(bench)
    job = bench.timed("profiles", alignment, "--guide", guide, "-m", "Poisson+G4")
    chains = [
        bench.peers.phylobayes(f"small-chain{chain}", alignment, guide, "Poisson", PEER_CYCLES)
        for chain in (1, 2)
    ]
    traces = np.stack(
        [np.loadtxt(io.StringIO(chain.trace), skiprows=1)[:PEER_CYCLES, 3:] for chain in chains]
    )
    lengths = range(64, PEER_CYCLES + 1, 32)
    cycles = next((length for length in lengths if _has_converged(traces[:, :length])), None)
    seconds = (cycles or PEER_CYCLES) * sum(chain.cpu_seconds for chain in chains)
    over = "" if cycles else "> "
    print_header("To convergence", "PhyloBayes: cycles", "s", "catcore: sweeps", "s", "Ratio")
    print_row(
        f"{TAXA} x {SITES}, Poisson",
        f"{over}{cycles or PEER_CYCLES}",
        f"{over}{seconds:.0f}",
        job.summary["sweeps"],
        f"{job.usage.cpu_seconds:.2f}",
        f"{over}{seconds / job.usage.cpu_seconds:.0f}x",
    )
    own = catcore.sample_profiles(alignment, guide, "Poisson+G4", seed=1).verdict
    theirs = traces[:, PEER_CYCLES // 8 :].mean(axis=(0, 1))
    print(f"\nThe trace means differ by at most {(abs(own.mean - theirs) / own.sd).max():.2f} sd.")


def _has_converged(traces: NDArray[np.float64]) -> bool:
    """catcore's rule without its test of Keff, under any of its burn-ins."""
    kept = (traces[:, traces.shape[1] // share :].transpose(2, 0, 1) for share in (16, 8, 4, 2))
    return any(
        all(effective_size(draws) >= MIN_ESS and split_rhat(draws) <= MAX_RHAT for draws in columns)
        for columns in kept
    )


def _write_inputs(bench: Bench) -> tuple[Path, Path]:
    whole = catcore.read_alignment(bench.alignment("sample1000"))
    part = whole.subset(range(0, whole.taxa, whole.taxa // TAXA), range(SITES))
    alignment, guide = bench.store / "small.phy", bench.store / "small.nwk"
    rows = "".join(f"{name}  {sequence}\n" for name, sequence in part.sequences().items())
    alignment.write_text(f"{TAXA} {SITES}\n{rows}")
    tree = catcore.read_tree(bench.guide("sample1000")).restricted_to(part.names)
    guide.write_text(tree.unrooted().newick() + "\n")
    return alignment, guide
