"""The simulator beside IQ-TREE 3's AliSim, and the commands that are built on it."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from bench import Bench, print_header, print_row
from measure import measure
from simulated import random_tree

import catcore
from catcore.io.writers import format_sitefreq

TAXA, SITES, MODEL = 100, 2_000_000, "LG+C60+G4{0.78}"

#: AliSim as piqtree has it. The public function would add the cost of parsing the alignment.
_PIQTREE = """
import sys, pathlib, _piqtree
tree, model, sites = pathlib.Path(sys.argv[1]).read_text(), sys.argv[2], int(sys.argv[3])
law = "POW{1.7/100}"
_piqtree.iq_simulate_alignment(tree, model, 1, "", "", sites, 0.0, 0.0, "", 1, law, law, -1)
"""


def simulations(bench: Bench) -> None:
    """Whole commands. catcore also writes the true profiles, which are most of its bytes."""
    print_header(f"{TAXA} taxa", "Sites", "CPU s", "ns per cell", "MB")
    with tempfile.TemporaryDirectory(dir=bench.store) as scratch:
        tree, own = Path(scratch, "tree.nwk"), Path(scratch, "own.sitefreq")
        usual, longer = random_tree(TAXA, np.random.default_rng(1)), Path(scratch, "longer.nwk")
        tree.write_text(usual.newick())
        longer.write_text(replace(usual, lengths=5 * usual.lengths).newick())
        if program := bench.peers.alisim:
            usage = measure(_alisim(program, tree, Path(scratch)), Path(scratch, "log"))
            if usage.status:
                raise RuntimeError(Path(scratch, "log").read_text()[-2000:])
            _row("AliSim, LG+C60+G4", SITES, usage.cpu_seconds, usage.peak_megabytes)
        profiles = np.random.default_rng(1).dirichlet(np.full(20, 0.4), SITES)
        with own.open("w") as file:
            file.writelines(format_sitefreq(catcore.Profiles(profiles, "paml")))
        for label, path, sites, options in [
            ("catcore, LG+C60+G4", tree, SITES, ["-m", MODEL]),
            ("The same", tree, SITES // 10, ["-m", MODEL]),
            ("The same, with branches five times as long", longer, SITES, ["-m", MODEL]),
            (
                "A profile for each site, from a file",
                tree,
                SITES,
                ["-m", "LG+G4", "--profiles", own],
            ),
        ]:
            usage = bench.timed("simulate", "--tree", path, "--sites", sites, *options).usage
            _row(label, sites, usage.cpu_seconds, usage.peak_megabytes)


def mixtures(bench: Bench) -> None:
    print_header("Microsporidia's 24,294 profiles, four starts", "CPU s", "MB")
    for components in (64, 256, 4096):
        usage = bench.timed("mixture", bench.profiles("microsporidia"), "-k", components).usage
        label = f"{components:,} components"
        print_row(label, f"{usage.cpu_seconds:.1f}", f"{usage.peak_megabytes:.0f}")


def _alisim(program: Path, tree: Path, scratch: Path) -> list[object]:
    if program.name.startswith("python"):
        return ["env", "-C", scratch, program, "-c", _PIQTREE, tree, MODEL, SITES]
    job = ["--alisim", scratch / "alisim", "-t", tree, "-m", MODEL, "--length", SITES]
    return [program, *job, "-af", "fasta", "-nt", 1, "-seed", 1]


def _row(label: str, sites: int, seconds: float, megabytes: float) -> None:
    per_cell = 1e9 * seconds / (TAXA * sites)
    print_row(label, f"{sites:,}", f"{seconds:.2f}", f"{per_cell:.1f}", f"{megabytes:.0f}")
