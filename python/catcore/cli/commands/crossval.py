"""Rank models by how well they predict sites that they were not fitted to."""

from argparse import ArgumentParser, Namespace

from catcore.cli import options, status
from catcore.cli.progress import showing_progress


def add_arguments(parser: ArgumentParser) -> None:
    options.add_alignment(parser, "or the folder of a finished run", required=True)
    options.add_models(parser, "none may have site profiles (PMSF)")
    options.add_fixed_topology(parser, "the run's tree")
    options.add(parser, "--folds", type=int, metavar="N", help="parts of the sites (default: 10)")
    text = "how many of the folds are held out, each in turn (default: all)"
    options.add(parser, "--replicates", type=int, metavar="N", help=text)
    options.add_sampler(parser)
    options.add_formats(parser)
    options.add_scheduler(parser)
    options.add_session(parser)


def execute(given: Namespace) -> int:
    from catcore.cli.checks import show_crossval
    from catcore.pipeline.crossval import cross_validate

    keywords = options.keywords(given, "crossval")
    with showing_progress() as progress:
        result = cross_validate(**keywords, progress=progress)
    show_crossval(result, keywords["out"])
    return status.NOT_CONVERGED if result.capped else status.DONE
