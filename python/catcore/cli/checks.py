"""What the checks of a tree print."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from catcore.cli.drawing import printable, say, show_report

if TYPE_CHECKING:
    from catcore.checks import Adequacy, Comparison, CrossValidation


def show_comparison(result: Comparison, out: str) -> None:
    from catcore.composition.verdict import stated_p

    columns, names = result.guide_columns, list(result.fits)
    pairs = zip(columns["delta"], columns["au"], strict=True)
    cells = [f"{delta:z,.1f} (AU {stated_p(au)})" for delta, au in pairs]
    print(f"\n{printable(columns['model'][0])}: Δ lnL from the best, with profiles from each guide")
    _table([("Guide", names), *((name, cells[at :: len(names)]) for at, name in enumerate(names))])
    say(*result.guide_verdict())
    print(f"\n{printable(result.mixture.model)}: the mixture test, on leave-one-out site scores")
    _formatted(result.mixture.columns, tree="", score=",.1f", delta=",.1f", se=",.1f", p=".3f")
    for sentence in result.mixture.sentences():
        say(sentence)
    _close(result.converged, result.capped, out)


def show_adequacy(result: Adequacy, out: str) -> None:
    values = dict.fromkeys(("observed", "mean"), "#.4g") | {"sd": "#.2g", "z": "z.1f", "p": ".3f"}
    _formatted(result.tables["adequacy"], model="", statistic="", **values)
    print("", *map(printable, result.sentences()), sep="\n")
    _close(result.converged, result.capped, out)


def show_crossval(result: CrossValidation, out: str) -> None:
    values = dict.fromkeys(("score", "delta", "se"), ",.1f") | {"p": ".3f", "wins": "d"}
    _formatted(result.tables["crossval"], model="", **values)
    for sentence in result.sentences():
        say(sentence)
    _close(result.converged, result.capped, out)


def _formatted(columns: Mapping[str, Iterable[Any]], **formats: str) -> None:
    shown = [(name, [format(cell, own) for cell in columns[name]]) for name, own in formats.items()]
    _table(shown, text_columns=list(formats.values()).count(""))


def _table(columns: list[tuple[str, list[str]]], text_columns: int = 1) -> None:
    padded = []
    for at, (name, cells) in enumerate(columns):
        cells = [printable(cell) for cell in (name, *cells)]
        pad, width = str.ljust if at < text_columns else str.rjust, max(map(len, cells))
        padded.append([pad(cell, width) for cell in cells])
    print("", *("  " + "  ".join(row) for row in zip(*padded, strict=True)), sep="\n")


def _close(converged: bool, capped: bool, out: str) -> None:
    if not converged:
        print("\nNOT CONVERGED: some of the chains that this rests on had not converged.")
    show_report(capped, out)
