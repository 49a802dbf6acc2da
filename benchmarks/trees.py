"""Fits and searches beside IQ-TREE, as whole commands on one thread."""

from pathlib import Path

from bench import ALIGNMENTS, Bench, Job, print_header, print_row
from peers import PeerResult
from simulated import write_simulation

#: IQ-TREE's slowest searches take hours. Stopped at a cap, they give a lower bound on the ratio.
DEFAULT_SEARCH_CAP = 500
PROFILE_SEARCH_CAP = {"microsporidia": None, "nematode": 300}

TITLES = ("IQ-TREE: s", "catcore: s", "Ratio", "lnL gain", "IQ-TREE: MB", "catcore: MB")


def compare_fits(bench: Bench) -> None:
    print_header("Fit", *TITLES)
    for name in ALIGNMENTS:
        alignment, guide = bench.alignment(name), bench.guide(name)
        for model, profiles in _models(bench, name, "LG+G4", "Poisson+G4"):
            label, theirs, ours = _options(name, model, profiles)
            peer = bench.peers.iqtree(f"fit-{label}", ["-s", alignment, "-te", guide, *theirs])
            print_comparison(
                label, peer, bench.timed("tree", alignment, "--topology", guide, *ours)
            )


def compare_searches(bench: Bench) -> None:
    print_header("Search", *TITLES)
    for name in ALIGNMENTS:
        for model, profiles in _models(bench, name, "LG+G4"):
            peers = {"fast": PROFILE_SEARCH_CAP[name] if profiles else None}
            peers |= {} if profiles else {"default": DEFAULT_SEARCH_CAP}
            _search(bench, bench.alignment(name), _options(name, model, profiles), peers)
    options = _options("sample1000", "LG+G4", bench.profiles("sample1000"))
    _search(bench, bench.alignment("sample1000"), options, {"default": None})
    for taxa, sites in ((336, 2000), (1000, 1000)):
        name = f"simulated-{taxa}x{sites}x1"
        alignment = write_simulation(bench.store / name, taxa, sites, 1) / "alignment.fasta"
        _search(bench, alignment, _options(name, "LG+G4", None), {"fast": None})


_Options = tuple[str, list[object], list[object]]


def _search(bench: Bench, alignment: Path, options: _Options, caps: dict[str, int | None]) -> None:
    label, theirs, ours = options
    job = bench.timed("tree", alignment, *ours, "--bootstrap", 0)
    for mode, cap in caps.items():
        arguments = ["-s", alignment, *theirs, *(["-fast"] if mode == "fast" else [])]
        print_comparison(
            f"{label}, {mode}", bench.peers.iqtree(f"{mode}-{label}", arguments, cap), job
        )


def _models(bench: Bench, name: str, *with_profiles: str) -> list[tuple[str, Path | None]]:
    return [("LG+F+G4", None), *((model, bench.profiles(name)) for model in with_profiles)]


def _options(name: str, model: str, profiles: Path | None) -> _Options:
    """A label, IQ-TREE's options and catcore's."""
    if profiles is None:
        return f"{name}-{model}", ["-m", model], ["-m", model]
    label = f"{name}-{model}-profiles"
    return label, ["-m", model, "-fs", profiles], ["-m", model, "--profiles", profiles]


def print_comparison(label: str, peer: PeerResult, job: Job) -> None:
    over = "> " if peer.capped else ""
    gain = peer.log_likelihood and f"{job.summary['log_likelihood'] - peer.log_likelihood:+.2f}"
    print_row(
        label,
        f"{over}{peer.cpu_seconds:.0f}",
        f"{job.usage.cpu_seconds:.2f}",
        f"{over}{peer.cpu_seconds / job.usage.cpu_seconds:.0f}x",
        f"{gain or ''} ({job.summary['log_likelihood']:,.2f})",
        f"{peer.peak_megabytes:.0f}",
        f"{job.usage.peak_megabytes:.0f}",
    )
