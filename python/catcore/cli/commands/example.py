"""Run the pipeline on a small simulated alignment, and compare its trees with the true one."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from catcore.cli import options, status
from catcore.cli.progress import showing_progress

_DATA = Path(__file__).parents[2] / "example"
_FOLDER = "catcore-example"


def add_arguments(parser: ArgumentParser) -> None:
    options.add_session(parser, _FOLDER)


def execute(given: Namespace) -> int:
    from catcore.cli import results
    from catcore.io.newick import read_tree
    from catcore.pipeline import run

    keywords = {"out": _FOLDER, "seed": 1, **options.keywords(given, "example")}
    with showing_progress() as progress:
        result = run(_DATA / "alignment.fasta", **keywords, progress=progress)
    results.show_run(result, keywords["out"])
    results.show_truth(result, read_tree(_DATA / "true.nwk"))
    return status.NOT_CONVERGED if result.sampling.capped else status.DONE
