"""Every command and public function on one input, on ten times its sites and on ten times its taxa.

`ONLY=tree,cca` in the environment chooses among the commands.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from bench import Bench, print_header, print_row
from measure import Usage, measure
from simulated import write_simulation

import catcore
from catcore import figures

SIZES = [(12, 2500), (12, 25_000), (120, 2500)]
_TITLES = [f"{taxa} x {sites:,}" for taxa, sites in SIZES]
_CHAINS = "--sweeps 60"
#: The files are those of `_inputs`. Chains have a fixed length, so that sizes compare.
COMMANDS = {
    "run": f"run alignment.fasta -m Poisson+G4 --guide other.nwk {_CHAINS} --bootstrap 0",
    "profiles": f"profiles alignment.fasta --guide true.nwk {_CHAINS}",
    "tree": "tree alignment.fasta --bootstrap 1000 --alrt 1000",
    "tree with profiles": "tree alignment.fasta --topology true.nwk -m LG+G4 "
    "--profiles profiles.sitefreq",
    "tree GTR+R4": "tree alignment.fasta --topology true.nwk -m GTR+R4",
    "tree C20+PMSF": "tree alignment.fasta --topology true.nwk -m LG+C20+PMSF+G4",
    "cca": "cca alignment.fasta --trees true.nwk other.nwk --keff profiles.sitefreq",
    "topotest": "topotest alignment.fasta --trees true.nwk other.nwk",
    "symtest": "symtest alignment.fasta",
    "simulate": "simulate --tree true.nwk --gaps alignment.fasta",
    "mixture": "mixture profiles.sitefreq",
    "study": f"study --p 1 --trees farris --sites {{sites}} --replicates 1 {_CHAINS}",
    "heteropecilly": "heteropecilly alignment.fasta --clades clades.tsv --tree true.nwk "
    f"--replicates 2 {_CHAINS}",
    "compare": f"compare alignment.fasta --trees true.nwk other.nwk -m Poisson+G4 {_CHAINS}",
    "adequacy": f"adequacy alignment.fasta --tree true.nwk -m LG+G4 Poisson+CAT+G4 {_CHAINS}",
    "crossval": "crossval alignment.fasta --tree true.nwk -m LG+G4 Poisson+CAT+G4 --replicates 2 "
    f"{_CHAINS}",
}
_UNITS = {"MB": 1, "GB": 1000, "second": 1, "minute": 60, "hour": 3600, "day": 86_400}


def commands(bench: Bench) -> None:
    """Each cell is CPU seconds and peak MB, each with what `--dry-run` had said in brackets."""
    print_header("Command", *(f"{title}: {unit}" for unit in ("s", "MB") for title in _TITLES))
    only = os.environ.get("ONLY")
    for title in only.split(",") if only else COMMANDS:
        seconds, megabytes = [], []
        for taxa, sites in SIZES:
            words = COMMANDS[title].format(sites=sites).split()
            usage, memory, duration = _measured(words, _inputs(bench, taxa, sites))
            seconds.append(f"{usage.cpu_seconds:.1f} ({duration:.0f})")
            megabytes.append(f"{usage.peak_megabytes * 1.048576:.0f} ({memory:.0f})")
        print_row(title, *seconds, *megabytes)


def functions(bench: Bench) -> None:
    """Those that no command is a thin layer over."""
    columns = []
    for size in SIZES:
        calls, column = _calls(_inputs(bench, *size)), {}
        for title, call in calls.items():
            started = time.process_time()
            call()
            column[title] = f"{1000 * (time.process_time() - started):.0f}"
        columns.append(column)
    print_header("Function", *(f"{title}: ms" for title in _TITLES))
    for title in columns[0]:
        print_row(title, *(column[title] for column in columns))


def _calls(folder: Path) -> dict[str, Callable[[], object]]:
    alignment = catcore.read_alignment(folder / "alignment.fasta")
    tree, other = (catcore.read_tree(folder / name) for name in ("true.nwk", "other.nwk"))
    profiles = catcore.read_profiles(folder / "profiles.sitefreq")
    likelihood = catcore.Likelihood(alignment, "LG+G4{1}", profiles, threads=1)
    letters = np.array([list(row) for row in alignment.sequences().values()])
    both = figures.comparison_figure(tree, other, ("A", "B"), ())
    both.encoded("pdf")  # Loads the converter.

    def scores(model: str) -> Callable[[], object]:
        return lambda: catcore.site_log_likelihoods(alignment, tree, model, threads=1)

    return {
        "`site_log_likelihoods`, LG+G4": scores("LG+G4{1}"),
        "The same, LG+C60+G4": scores("LG+C60+G4{1}"),
        "`Likelihood` with profiles": lambda: catcore.Likelihood(
            alignment, "LG+G4", profiles, threads=1
        ),
        "Its `gradient`": lambda: likelihood.gradient(tree),
        "`keff`": lambda: catcore.keff(profiles),
        "`estimate`, on an array of letters": lambda: catcore.estimate(catcore.run, letters),
        "Rooting, comparing and writing trees": lambda: (
            tree.rooted_on("t1").newick(),
            tree.splits_not_in(other),
        ),
        "Tree, Keff and logo figures": lambda: (
            figures.tree_figure(tree),
            figures.keff_figure(catcore.keff(profiles)),
            figures.logo_figure(profiles),
        ),
        "Two trees as PDF": lambda: both.encoded("pdf"),
        "The same as PNG": lambda: both.encoded("png"),
    }


def _inputs(bench: Bench, taxa: int, sites: int) -> Path:
    folder = write_simulation(bench.store / f"simulated-{taxa}x{sites}x200", taxa, sites, 200)
    tree = catcore.read_tree(folder / "true.nwk")
    swapped = (tree.names[-1], *tree.names[1:-1], tree.names[0])
    (folder / "other.nwk").write_text(catcore.Tree(swapped, tree.parents, tree.lengths).newick())
    rows = (f"{name}\tclade{3 * tip // taxa}\n" for tip, name in enumerate(tree.names))
    (folder / "clades.tsv").write_text("".join(rows))
    return folder


def _measured(words: list[str], inputs: Path) -> tuple[Usage, float, float]:
    """What a command took, and the MB and seconds of its dry run."""
    with tempfile.TemporaryDirectory() as scratch:
        words = [str(inputs / word) if (inputs / word).is_file() else word for word in words]
        options = ["--seed", "1", "--threads", "1", "-o", f"{scratch}/out"]
        command, log = [sys.executable, "-m", "catcore", *words, *options], Path(scratch, "log")
        if (usage := measure(command, log)).status:
            raise RuntimeError(log.read_text()[-2000:])
        said = subprocess.run([*command, "--dry-run"], capture_output=True, text=True).stdout
    memory, duration = (
        float(number.replace(",", "").replace("a", "1")) * _UNITS[unit]
        for number, unit in re.findall(r"(?:about|roughly) (\S+) (\w+?)s?\b", said)
    )
    return usage, memory, duration
