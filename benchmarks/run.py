"""Runs catcore and its peers side by side, and prints the tables of docs/performance.md."""

import argparse
import os
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import analyses
import checks
import converging
import growth
import loading
import mixtures
import sampler
import scaling
import shifts
import simulator
import threads
import trees
from bench import Bench
from peers import Peers

SECTIONS = {
    "sampler": sampler.compare_fixed,
    "gtr": sampler.compare_gtr,
    "converging": converging.compare,
    "fits": trees.compare_fits,
    "searches": trees.compare_searches,
    "pmsf": mixtures.pmsf,
    "models": mixtures.models,
    "threads": threads.speed_ups,
    "serial": threads.serial_shares,
    "large": scaling.large,
    "ladders": scaling.ladders,
    "small": scaling.small,
    "files": loading.files,
    "commands": growth.commands,
    "functions": growth.functions,
    "au": analyses.au_test,
    "cca": analyses.cca_tables,
    "compare": checks.compare,
    "adequacy": checks.adequacy,
    "crossval": checks.crossval,
    "heteropecilly": shifts.heteropecilly,
    "simulate": simulator.simulations,
    "mixture": simulator.mixtures,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="+", choices=SECTIONS)
    parser.add_argument("--data", type=Path, required=True, help="the reference data")
    parser.add_argument("--store", type=Path, required=True, help="keeps the slow jobs' results")
    parser.add_argument("--phylobayes", type=Path, help="the path of pb_mpi")
    parser.add_argument("--alisim", type=Path, help="iqtree3, or a Python that has piqtree")
    parser.add_argument(
        "--repeats", type=int, default=3, help="runs of each short job, and seeds of long chains"
    )
    given = parser.parse_args()
    data, store = given.data.resolve(), given.store.resolve()
    store.mkdir(parents=True, exist_ok=True)
    alisim = given.alisim and given.alisim.absolute()  # A virtual environment's Python is a link.
    peers = Peers(data, store, given.phylobayes and given.phylobayes.resolve(), alisim)
    for section in given.sections:
        SECTIONS[section](Bench(data, store, peers, given.repeats))


if __name__ == "__main__":
    main()
