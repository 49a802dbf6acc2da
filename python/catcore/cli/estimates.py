"""What `--dry-run` prints."""

from catcore.storage import Estimate


def show_estimate(estimate: Estimate) -> None:
    rows = [("Step", "Memory", "CPU time")]
    for job, memory, seconds in estimate.steps:
        rows.append((job, _size(estimate.base_memory + memory), _duration(seconds)))
    width = max(len(job) for job, _, _ in rows)
    print("The inputs and options are in order. Nothing was computed or written.\n")
    for job, size, duration in rows:
        print(f"{job:{width}} {size:>12} {duration:>14}")
    print(f"\nMemory: about {_size(estimate.memory)} at the peak.")
    time = f"Time: roughly {_duration(estimate.cpu_seconds)} on one core"
    if estimate.threads > 1:
        shared = _duration(estimate.cpu_seconds / estimate.threads)
        time += f", and at best {shared} on {estimate.threads} threads"
    print(f"{time}.")


def _size(size: float) -> str:
    return f"{size / 1e6:.0f} MB" if size < 1e9 else f"{size / 1e9:,.2f} GB"


def _duration(seconds: float) -> str:
    for unit, length in {"days": 86_400, "hours": 3600, "minutes": 60}.items():
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds" if seconds >= 1.5 else "a second"
