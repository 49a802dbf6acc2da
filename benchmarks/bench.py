"""What every comparison needs: the inputs, the peers, catcore's own command and a table."""

import gzip
import json
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from measure import Usage, measure
from peers import Peers

ALIGNMENTS = ("microsporidia", "nematode")


@dataclass(frozen=True)
class Job:
    usage: Usage
    summary: dict[str, Any]


@dataclass(frozen=True)
class Bench:
    data: Path
    store: Path
    peers: Peers
    repeats: int

    def alignment(self, name: str) -> Path:
        if name == "sample1000":
            return self.data / "microsporidia/sample1000.phy"
        return self.data / name / "alignment.phy"

    def guide(self, name: str) -> Path:
        return self.data / ("microsporidia" if name == "sample1000" else name) / "guide.nwk"

    def timed(self, *arguments: object, threads: int = 1) -> Job:
        """The median of some runs of a whole command, from its start to its last file."""
        jobs = []
        for _ in range(self.repeats):
            with tempfile.TemporaryDirectory() as folder:
                jobs.append(_run([*arguments, "--threads", threads], Path(folder, "out")))
        return sorted(jobs, key=lambda job: job.usage.cpu_seconds)[(len(jobs) - 1) // 2]

    def kept(self, name: str, *arguments: object, seed: int = 1) -> Path:
        """The folder of a long run, which is made once. Its usage lies beside it."""
        folder = self.store / (name if seed == 1 else f"{name}-{seed}")
        if not (folder / "summary.json").exists():
            usage = _run(arguments, folder, seed).usage
            folder.with_suffix(".json").write_text(json.dumps(asdict(usage)))
        return folder

    def default_run(self, name: str, seed: int = 1) -> Path:
        return self.kept(f"run-{name}", "run", self.alignment(name), seed=seed)

    def chains(self, name: str, model: str, seed: int = 1) -> Path:
        """Chains of at least 30 autocorrelation times."""
        if model == "GTR":
            return self.default_run(name, seed)
        inputs = [self.alignment(name), "--guide", self.guide(name), "-m", f"{model}+G4"]
        command = ["profiles", *inputs, "--sweeps", 5120]
        return self.kept(f"profiles-{name}-{model}", *command, seed=seed)

    def profiles(self, name: str) -> Path:
        """Site profiles in a plain file that IQ-TREE reads too."""
        from catcore import read_profiles
        from catcore.io.writers import format_sitefreq

        if name == "nematode":
            return self.chains(name, "LG") / "profiles.sitefreq"
        path, folder = self.store / f"{name}.sitefreq", self.data / "microsporidia"
        if name == "microsporidia":
            path.write_bytes(gzip.decompress((folder / "lg.sitefreq.gz").read_bytes()))
        else:
            profiles = read_profiles(folder / "sample1000-poisson.siteprofiles.gz")
            path.write_text("".join(format_sitefreq(profiles)))
        return path


def summary_of(folder: Path) -> dict[str, Any]:
    summary: dict[str, Any] = json.loads((folder / "summary.json").read_text())
    return summary


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def _run(arguments: Sequence[object], folder: Path, seed: int = 1) -> Job:
    log = folder.with_suffix(".log")
    folder.parent.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "catcore", *arguments, "--seed", seed, "-o", folder]
    usage = measure(command, log)
    if usage.status:
        raise RuntimeError(f"catcore exited with {usage.status}:\n{log.read_text()[-2000:]}")
    return Job(usage, summary_of(folder))
