"""The heteropecilly protocol, on real data and on an alignment of its paper's shape."""

import json
from pathlib import Path

import numpy as np
from bench import Bench, print_header, print_row, summary_of
from simulated import random_tree

import catcore
from catcore.io.writers import format_fasta

#: Roure and Philippe's mitochondrial alignment.
TAXA, SITES, CLADES = 336, 1851, 15


def heteropecilly(bench: Bench) -> None:
    """Default runs, from the alignment and the clades alone. Each is made once."""
    print_header("Heteropecilly", "CPU s", "MB", "Most sweeps", "Converged")
    for name, (alignment, clades) in {
        "nematode": (bench.alignment("nematode"), bench.data / "nematode/clades.tsv"),
        "mitochondrial-shape": write_clades(bench.store / "clades"),
    }.items():
        folder = bench.kept(f"heteropecilly-{name}", "heteropecilly", alignment, "--clades", clades)
        usage, summary = json.loads(folder.with_suffix(".json").read_text()), summary_of(folder)
        figures = (usage["cpu_seconds"], usage["peak_megabytes"])
        longest = max(run["sweeps"] for run in summary["chains"])
        print_row(name, *(f"{value:,.0f}" for value in (*figures, longest)), summary["converged"])


def write_clades(folder: Path) -> tuple[Path, Path]:
    """Random clades on a random backbone. Three of them shift at a fifth of the sites."""
    random = np.random.default_rng(1)
    backbone, homes = random_tree(CLADES, random).newick(), {}
    for clade, rows in enumerate(np.array_split(range(TAXA), CLADES), 1):
        own = random_tree(len(rows), random)
        names = tuple(f"s{row + 1}" for row in rows)
        newick = catcore.Tree(names, own.parents, own.lengths).newick().rstrip(";")
        backbone = backbone.replace(f"t{clade}:", f"{newick}:")
        homes[f"clade{clade}"] = names
    options = {"profiles": "CC256", "shift_branches": list(homes.values())[:3], "seed": 1}
    alignment = catcore.simulate(backbone, SITES, **options).alignment
    folder.mkdir(parents=True, exist_ok=True)
    files = folder / "alignment.fasta", folder / "clades.tsv"
    files[0].write_text("".join(format_fasta(alignment)))
    files[1].write_text("".join(f"{t}\t{clade}\n" for clade, taxa in homes.items() for t in taxa))
    return files
