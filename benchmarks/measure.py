"""The time and peak memory of a command, as the kernel counts them, and the time of a call."""

import os
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float
    status: int


def measure(command: Sequence[object], log: Path, cpu_cap: int | None = None) -> Usage:
    """Run `command` with its output in `log`, killing it after `cpu_cap` CPU seconds."""
    # Started through GNU time, because a direct child inherits this process's peak memory.
    report = log.with_suffix(".usage")
    cap = ["prlimit", f"--cpu={cpu_cap}"] if cpu_cap else []
    words = ["time", "-q", "-f", "%M", "-o", report, *cap, *command]
    started = time.perf_counter()
    with log.open("w") as output:
        child = subprocess.Popen([str(word) for word in words], stdout=output, stderr=output)
        _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    return Usage(
        cpu_seconds=usage.ru_utime + usage.ru_stime,
        wall_seconds=time.perf_counter() - started,
        peak_megabytes=int(report.read_text()) / 1024,
        status=child.returncode,
    )


def mean_wall(call: Callable[[], object], calls: int = 8) -> float:
    started = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - started) / calls
