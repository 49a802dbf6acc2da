"""Find the sites whose amino-acid profile differs between clades."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from catcore.cli import options, status
from catcore.cli.progress import showing_progress

if TYPE_CHECKING:
    from catcore.shifts import HeteropecillyResult

_MAX_PAIRS_LISTED = 28
_OPTIONS: list[tuple[str, str, Any, str]] = [
    ("--tree", "TREE", str, "cut each clade's topology from this tree (default: infer them)"),
    ("--profiles", "NAME|FILE", str, "common profiles, such as C20 (default: from CAT per clade)"),
    ("--clusters", "N", int, "make at most N common profiles (default: 25)"),
    ("--stable-distance", "D", float, "between two draws of a stable profile (default: 0.035)"),
    ("--stable-sites", "N", int, "the least sites of a stable profile (default: 4)"),
    ("--stable-share", "P", float, "a stable profile is in more of the draws (default: 0.5)"),
    ("--threshold", "P", float, "a stable affiliation is likelier than this (default: 0.75)"),
    ("--replicates", "N", int, "alignments simulated for the null (default: 10)"),
    ("--null-model", "MODEL", str, "of the CAT run that simulates them (default: GTR+G4)"),
    ("--sample", "N", int, "learn CAT's mixtures from at most N sites; 0 is all (default: 4000)"),
    ("--removal-steps", "N", int, "each removes a tenth of the tested sites (default: 5)"),
    ("--removal-model", "MODEL", str, "of CAT-PMSF after each removal (default: Poisson+G4)"),
]
_REPEATED: list[tuple[str, str, Any, str]] = [
    (
        "--follow",
        "[NAME=]GROUP",
        str,
        "remove sites, and follow these clades or taxa (with commas)",
    ),
    ("--check-profiles", "NAME|FILE", str, "repeat the comparison with these common profiles"),
    ("--check-taxa", "N", int, "repeat the comparison with N random taxa of each clade"),
]


def add_arguments(parser: ArgumentParser) -> None:
    options.add_alignment(parser)
    text = "a table of taxa and their clades, or a tree with named nodes"
    options.add(parser, "--clades", metavar="FILE", required=True, help=text)
    options.add_model(parser, "WAG+G4; it infers the topologies")
    for flag, metavar, kind, text in _OPTIONS:
        options.add(parser, flag, metavar=metavar, type=kind, help=text)
    for flag, metavar, kind, text in _REPEATED:
        text += "; may be repeated"
        options.add(parser, flag, metavar=metavar, type=kind, help=text, action="append")
    options.add_sampler(parser, "100000 for CAT on a sample, else 30000")
    options.add_formats(parser, "svg")
    options.add_scheduler(parser)
    options.add_session(parser)


def execute(given: Namespace) -> int:
    from catcore.pipeline.heteropecilly import heteropecilly

    keywords = options.keywords(given, "heteropecilly")
    with showing_progress() as progress:
        result = heteropecilly(**keywords, progress=progress)
    _show(result, keywords["out"])
    return status.NOT_CONVERGED if result.capped else status.DONE


def _show(result: HeteropecillyResult, out: str) -> None:
    from catcore.cli.drawing import printable, say, show_report
    from catcore.data.tables import records
    from catcore.shifts.removal import ORDERS

    if len(pairs := records(result.tables["fdp"])) <= _MAX_PAIRS_LISTED:
        names = [f"{printable(row['clade_a'])}, {printable(row['clade_b'])}" for row in pairs]
        width = max(6, *map(len, names))
        print(f"\n{'Clades':{width}} {'Sites':>7} {'FDP':>7} {'Null':>7}")
        for name, row in zip(names, pairs, strict=True):
            shares = f"{row['fdp']:7.1%} {row['fdp_null']:7.1%}".replace("nan%", "   -")
            print(f"{name:{width}} {row['identical'] + row['different']:7,} {shares}")
    for paragraph in (" ".join(result.sentences()), *result.notes):
        say(paragraph)
    if removal := result.removal:
        model, percents = removal.models[1], [step.percent for step in removal.series("pip")]
        for group in removal.groups:
            print(f"\nSupport for {printable(group)} under {printable(model)}")
            print(f"  {'Removed':13}", *(f"{percent:3}%" for percent in percents))
            for order, label in ORDERS.items():
                support = (step.support[model][group] for step in removal.series(order))
                print(f"  {label:13}", *(f"{value:4.0f}" for value in support))
    if result.converged:
        print("\nAll chains converged.")
    else:
        print("\nNOT CONVERGED: convergence.tsv says which chains fell short.")
    show_report(result.capped, out)
