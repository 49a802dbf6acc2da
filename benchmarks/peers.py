"""Run IQ-TREE and PhyloBayes-MPI, and keep the results of their slow jobs.

A kept job carries the time of a short calibration job that ran just before it. The calibration
runs again beside catcore, and the kept time is scaled by the change.
"""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path

import psutil
from measure import measure


@dataclass(frozen=True)
class PeerResult:
    cpu_seconds: float
    peak_megabytes: float
    log_likelihood: float | None = None
    capped: bool = False
    trace: str = ""


def run_iqtree(arguments: Sequence[object], cpu_cap: int | None = None) -> PeerResult:
    """One thread of IQ-TREE. At the cap, the likelihood is the best found so far."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "output")
        fixed = ["-nt", 1, "-seed", 1, "-keep-ident", "-pre", Path(folder, "job")]
        usage = measure(["iqtree2", *arguments, *fixed], log, cpu_cap)
        text = log.read_text()
    # The kernel enforces the cap on a coarser clock than the one that it reports.
    capped = bool(usage.status and cpu_cap and usage.cpu_seconds > 0.8 * cpu_cap)
    if usage.status and not capped:
        raise RuntimeError(f"IQ-TREE failed:\n{text[-2000:]}")
    scores = re.findall(
        r"(?:BEST SCORE FOUND |Optimal log-likelihood|Current best \w+ ?\w*|"
        r"BETTER TREE FOUND at iteration \d+): (-[\d.]+)",
        text,
    )
    best = max(map(float, scores), default=None)
    return PeerResult(usage.cpu_seconds, usage.peak_megabytes, best, capped)


def run_phylobayes(
    program: Path, alignment: Path, guide: Path, model: str, cycles: int
) -> PeerResult:
    """The CPU time per cycle and the peak memory of the one worker, without its start-up."""
    # On one core, whichever of master and worker is waiting yields to the other.
    core = max(os.sched_getaffinity(0))
    # Its master overflows the default stack on Nematoda.
    limits = f"prlimit --stack=unlimited taskset -c {core}"
    mpi = f"{limits} mpirun --allow-run-as-root --oversubscribe --bind-to none -np 2"
    local = "--mca mpi_yield_when_idle 1 --mca btl self,vader --mca oob_tcp_if_include lo"
    job = [program, "-cat", f"-{model.lower()}", "-d", alignment, "-T", guide, "-S", "chain"]
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "chain.trace")
        command = [*mpi.split(), *local.split(), *map(str, job)]
        launcher = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        try:
            _wait_for_cycle(trace, 0, launcher)
            worker = next(
                rank
                for rank in launcher.children()
                if rank.environ()["OMPI_COMM_WORLD_RANK"] == "1"
            )
            start = sum(worker.cpu_times()[:2])
            _wait_for_cycle(trace, cycles, launcher)
            seconds = sum(worker.cpu_times()[:2]) - start
            status = Path(f"/proc/{worker.pid}/status").read_text()
            peak_kilobytes = int(re.findall(r"VmHWM:\s+(\d+)", status)[0])
            return PeerResult(seconds / cycles, peak_kilobytes / 1024, trace=trace.read_text())
        finally:
            if launcher.poll() is None:
                launcher.terminate()
                launcher.wait()


def _wait_for_cycle(trace: Path, cycle: int, launcher: psutil.Popen) -> None:
    while not trace.exists() or trace.read_text().count("\n") < cycle + 2:
        if launcher.poll() is not None:
            raise RuntimeError("PhyloBayes stopped early")
        time.sleep(0.02 if cycle < 10 else 0.5)


@dataclass(frozen=True)
class Peers:
    """The peers' slow jobs, each run once and kept in `store` under its name."""

    data: Path
    store: Path
    phylobayes_program: Path | None = field(default=None)
    #: `iqtree3`, or a Python that has piqtree.
    alisim: Path | None = None

    def iqtree(
        self, name: str, arguments: Sequence[object], cpu_cap: int | None = None
    ) -> PeerResult:
        return self._kept(name, "iqtree", lambda: run_iqtree(arguments, cpu_cap))

    def phylobayes(
        self, name: str, alignment: Path, guide: Path, model: str, cycles: int
    ) -> PeerResult:
        job = (self._program(), alignment, guide, model, cycles)
        return self._kept(name, "phylobayes", lambda: run_phylobayes(*job))

    def _program(self) -> Path:
        if self.phylobayes_program is None:
            raise SystemExit("This comparison needs --phylobayes, the path of pb_mpi.")
        return self.phylobayes_program

    def _kept(self, name: str, peer: str, job: Callable[[], PeerResult]) -> PeerResult:
        path = self.store / f"{name}.json"
        calibration = _calibration_seconds(self, peer)
        if not path.exists():
            self.store.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps({"calibration": calibration, "result": asdict(job())}))
        kept = json.loads(path.read_text())
        result = PeerResult(**kept["result"])
        return replace(result, cpu_seconds=result.cpu_seconds * calibration / kept["calibration"])


@cache
def _calibration_seconds(peers: Peers, peer: str) -> float:
    sample = peers.data / "microsporidia/sample1000.phy"
    guide = peers.data / "microsporidia/guide.nwk"
    if peer == "iqtree":
        arguments = ["-s", sample, "-te", guide, "-m", "LG+F+G4"]
        return min(run_iqtree(arguments).cpu_seconds for _ in range(3))
    return run_phylobayes(peers._program(), sample, guide, "Poisson", 5).cpu_seconds
