"""Classical PMSF profiles beside IQ-TREE's `-ft`, and the fits of the richer models."""

from bench import Bench, print_header, print_row
from trees import TITLES, print_comparison

PEER_CAP = 180


def pmsf(bench: Bench) -> None:
    """Whole commands, which make the profiles on the guide and then fit the guide with them."""
    print_header("LG+C60+PMSF+G4", *TITLES)
    # IQ-TREE holds every partial of every class, so it gets only a sample of the columns.
    alignment, guide = bench.alignment("sample1000"), bench.guide("sample1000")
    arguments = ["-s", alignment, "-m", "LG+C60+G4", "-ft", guide, "-te", guide]
    peer = bench.peers.iqtree("pmsf-sample1000", arguments, PEER_CAP)
    options = ["-m", "LG+C60+PMSF+G4", "--guide", guide, "--topology", guide]
    print_comparison("sample1000", peer, bench.timed("tree", alignment, *options))


def models(bench: Bench) -> None:
    print_header("Microsporidia, on the guide", "CPU s", "MB", "lnL")
    alignment, guide = bench.alignment("microsporidia"), bench.guide("microsporidia")
    for model in ("LG+F+I+G4", "LG+F+R8", "GTR+F+G4", "LG+C60+PMSF+G4"):
        options = ["--guide", guide] if "PMSF" in model else []
        job = bench.timed("tree", alignment, "--topology", guide, "-m", model, *options)
        usage, score = job.usage, job.summary["log_likelihood"]
        print_row(model, f"{usage.cpu_seconds:.1f}", f"{usage.peak_megabytes:.0f}", f"{score:,.2f}")
