"""Find out when a method fails: simulate quartets over a grid, and analyse each one."""

import re
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from catcore.cli import options, status
from catcore.cli.progress import showing_progress

if TYPE_CHECKING:
    from catcore.study import StudyResult

_FOLDER = "study"
_AXES: dict[str, tuple[type, str]] = {
    "trees": (str, "felsenstein, farris or both (default)"),
    "p": (float, "long branches (default: 0.2 0.5 0.8 1.2 1.6 2)"),
    "q": (float, "short and internal branches (default: 0.1)"),
    "sites": (int, "default: 10000"),
    "methods": (
        str,
        "Poisson, LG, GTR, C10, C60, X+CAT-PMSF, any other model, `true` for the true profiles, "
        "or `paper` for its nine (default: LG Poisson+CAT-PMSF true)",
    ),
    "guides": (str, "true, wrong or inferred (default), for the methods that take a guide tree"),
}


def add_arguments(parser: ArgumentParser) -> None:
    for name, (kind, text) in _AXES.items():
        metavar = {str: "NAME", int: "N", float: "X"}[kind]
        details = {"action": "extend", "nargs": "+", "type": _listing(kind)}
        options.add(parser, f"--{name}", metavar=metavar, help=text, **details)
    options.add(parser, "--replicates", type=int, metavar="N", help="at each point (default: 10)")
    text = "to simulate under (default: the paper's design, Poisson+CC256+G4{0.78})"
    options.add(parser, "-m", "--model", metavar="MODEL", help=text)
    text = "the mixture, or the pool of site profiles, to simulate from"
    options.add(parser, "--profiles", metavar="NAME|PATH", help=text)
    text = "simulate in CAT's own form"
    parser.add_argument("--unnormalised", action="store_true", default=SUPPRESS, help=text)
    options.add_sampler(parser)
    options.add_formats(parser)
    options.add_scheduler(parser)
    options.add_session(parser, _FOLDER)


def execute(given: Namespace) -> int:
    from catcore.cli.drawing import printable
    from catcore.pipeline.study import felsenstein_study

    keywords = {"out": _FOLDER, **options.keywords(given, "study")}
    for name in _AXES.keys() & keywords.keys():
        keywords[name] = [value for values in keywords[name] for value in values]
    with showing_progress() as progress:
        result = felsenstein_study(**keywords, progress=progress)
    _show_recovery(result)
    counts = result.summary()
    if counts["not_converged"]:
        print(f"\nNOT CONVERGED: the chains of {counts['not_converged']:,} cells.")
    if counts["failed"]:
        first = printable(result.table["error"].drop_nulls()[0])
        print(f"\nFAILED: {counts['failed']:,} cells, which the same command tries again. {first}")
    print(f"\nThe results are in {printable(keywords['out'])}")
    if counts["failed"]:
        return status.FAILED
    return status.NOT_CONVERGED if counts["capped"] else status.DONE


def _listing(kind: type) -> Callable[[str], list[Any]]:
    """Values may also have commas between them, outside a model's braces."""

    def values(text: str) -> list[Any]:
        words = [word for word in re.split(r",(?![^{]*\})", text) if word.strip()]
        # 0,5 and 10,000 are single numbers to many, and as lists they would hold a zero.
        if kind is not str and len(words) > 1 and any(re.fullmatch(r"0\d*", w) for w in words):
            raise ValueError
        return list(map(kind, words))

    values.__name__ = kind.__name__
    return values


def _show_recovery(result: "StudyResult") -> None:
    from catcore.cli.drawing import printable
    from catcore.study.result import CURVE, PANEL

    for (tree, q, sites), panel in result.recovery.partition_by(PANEL, as_dict=True).items():
        print(f"\nThe true tree was found ({tree} type, q = {q}, {sites:,} sites):")
        lines = {"p": [f"{p:g}" for p in panel["p"].unique(maintain_order=True)]}
        for (method, guide), rows in panel.partition_by(CURVE, as_dict=True).items():
            name = printable(f"{method}, {guide} guide" if guide else str(method))
            lines[name] = [f"{k}/{n}" for k, n in rows.select("recovered", "replicates").rows()]
        width = max(len(cell) for cells in lines.values() for cell in cells) + 2
        for name, cells in lines.items():
            print(
                f"  {name:{max(map(len, lines))}}", *(cell.rjust(width) for cell in cells), sep=""
            )
