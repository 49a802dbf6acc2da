"""Test hypotheses under the CAT mixture, and see whether the winner follows the guide."""

from argparse import ArgumentParser, Namespace

from catcore.cli import options, status
from catcore.cli.progress import showing_progress


def add_arguments(parser: ArgumentParser) -> None:
    options.add_alignment(parser, "or the folder of a finished run", required=True)
    options.add_hypotheses(parser)
    options.add_model(parser, "GTR+G4, or the model of the run")
    options.add_runs(parser)
    options.add_replicates(parser, "10000")
    options.add_partitions(parser)
    options.add_outgroup(parser)
    options.add_sampler(parser)
    options.add_formats(parser)
    options.add_scheduler(parser)
    options.add_session(parser)


def execute(given: Namespace) -> int:
    from catcore.cli.checks import show_comparison
    from catcore.pipeline.compare import compare_hypotheses

    keywords = options.keywords(given, "compare")
    with showing_progress() as progress:
        result = compare_hypotheses(**keywords, progress=progress)
    show_comparison(result, keywords["out"])
    return status.NOT_CONVERGED if result.capped else status.DONE
