"""Test whether composition differs between taxa, by Bowker's test on every pair."""

from argparse import ArgumentParser, Namespace

from catcore.cli import options, status
from catcore.cli.progress import showing_progress


def add_arguments(parser: ArgumentParser) -> None:
    options.add_alignment(parser)
    options.add_formats(parser)
    options.add_session(parser)


def execute(given: Namespace) -> int:
    from catcore.cli import results
    from catcore.pipeline.symtest import test_symmetry

    keywords = options.keywords(given, "symtest")
    with showing_progress() as progress:
        result = test_symmetry(**keywords, progress=progress)
    results.show_symmetry(result, keywords["out"])
    return status.DONE
