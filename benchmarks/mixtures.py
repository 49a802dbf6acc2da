"""Classical PMSF profiles beside IQ-TREE's `-ft`, and the fits of the richer models."""

import psutil
from bench import Bench, print_header, print_row
from trees import TITLES, print_comparison

import catcore
from catcore.io.writers import format_fasta

#: IQ-TREE holds every partial of every class, so it gets the columns that fill most of the memory.
PEER_BYTES_PER_COLUMN = 1.6e6
MEMORY_SHARE = 0.9
PEER_CAP_PER_COLUMN = 0.06


def pmsf(bench: Bench) -> None:
    """Whole commands, which make the profiles on the guide and then fit the guide with them."""
    print_header("LG+C60+PMSF+G4", *TITLES)
    whole = catcore.read_alignment(bench.alignment("microsporidia"))
    guide = bench.guide("microsporidia")
    room = MEMORY_SHARE * psutil.virtual_memory().total / PEER_BYTES_PER_COLUMN
    columns = min(whole.sites, int(room) // 1000 * 1000)
    alignment = bench.store / f"microsporidia-{columns}.fasta"
    alignment.write_text("".join(format_fasta(whole.subset(sites=range(columns)))))
    arguments = ["-s", alignment, "-m", "LG+C60+G4", "-ft", guide, "-te", guide]
    peer = bench.peers.iqtree(f"pmsf-{columns}", arguments, round(PEER_CAP_PER_COLUMN * columns))
    options = ["-m", "LG+C60+PMSF+G4", "--guide", guide, "--topology", guide]
    print_comparison(f"{columns:,} columns", peer, bench.timed("tree", alignment, *options))


def models(bench: Bench) -> None:
    print_header("Microsporidia, on the guide", "CPU s", "MB", "lnL")
    alignment, guide = bench.alignment("microsporidia"), bench.guide("microsporidia")
    for model in ("LG+F+I+G4", "LG+F+R8", "GTR+F+G4", "LG+C60+PMSF+G4"):
        options = ["--guide", guide] if "PMSF" in model else []
        job = bench.timed("tree", alignment, "--topology", guide, "-m", model, *options)
        usage, score = job.usage, job.summary["log_likelihood"]
        print_row(model, f"{usage.cpu_seconds:.1f}", f"{usage.peak_megabytes:.0f}", f"{score:,.2f}")
