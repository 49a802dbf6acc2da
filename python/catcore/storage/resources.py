"""The cores and the memory that this process may use."""

import os
import re
import resource
from collections.abc import Iterator
from pathlib import Path

from catcore import _core
from catcore.errors import InputError

MAX_THREADS = 1024
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_OWN_STATUS = Path("/proc/self/status")
_OWN_CGROUPS = Path("/proc/self/cgroup")


def resolve_threads(threads: int | None) -> int:
    """By default, the cores that the affinity mask, the cgroup and Slurm all allow."""
    if threads is None:
        cores = _core.available_threads()
        slurm = _number("SLURM_CPUS_PER_TASK") or _number("SLURM_CPUS_ON_NODE")
        return min(cores, slurm or cores)
    if not 1 <= threads <= MAX_THREADS:
        raise InputError(f"the number of threads must be from 1 to {MAX_THREADS}, not {threads}")
    return threads


def jobs_at_once(threads: int, memory: float) -> int:
    """How many jobs of so many bytes run side by side here."""
    return max(1, min(threads, int(memory_limit() / max(memory, 1))))


def peak_memory() -> int:
    """The most bytes that this process has held."""
    # On Linux `getrusage` would count what the parent held when it started this process.
    if _OWN_STATUS.exists() and (found := re.search(r"VmHWM:\s*(\d+)", _OWN_STATUS.read_text())):
        return 1024 * int(found[1])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # macOS counts bytes.


def memory_limit() -> int:
    """Bytes: the least of the machine's memory and the cgroup, Slurm and `ulimit -v` limits."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_cgroup_limits()]
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    limits.append(_number("SLURM_MEM_PER_NODE") * 2**20)
    limits.append(_number("SLURM_MEM_PER_CPU") * _number("SLURM_CPUS_ON_NODE") * 2**20)
    return min(limit for limit in limits if limit > 0)


def _cgroup_limits() -> Iterator[int]:
    if not _OWN_CGROUPS.exists():
        return
    for line in _OWN_CGROUPS.read_text().splitlines():
        _, controller, group = line.split(":", 2)
        name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller)
        if name is None:
            continue
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            try:
                yield int((_CGROUP_ROOT / controller / folder / name).read_text())
            except (OSError, ValueError):
                continue  # This level sets no limit.


def _number(variable: str) -> int:
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else 0
