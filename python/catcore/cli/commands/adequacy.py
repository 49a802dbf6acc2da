"""Check whether each model could have made the alignment, by simulating under it."""

from argparse import ArgumentParser, Namespace

from catcore.cli import options, status
from catcore.cli.progress import showing_progress


def add_arguments(parser: ArgumentParser) -> None:
    options.add_alignment(parser, "or the folder of a finished run", required=True)
    options.add_models(parser, "with a run, the default is LG+F+G4 and its CAT and CAT-PMSF")
    options.add_fixed_topology(parser, "that of the run's chains")
    options.add_runs(parser)
    text = "alignments simulated under each model (default: 100)"
    options.add(parser, "--replicates", type=int, metavar="N", help=text)
    options.add_sampler(parser)
    options.add_formats(parser)
    options.add_scheduler(parser)
    options.add_session(parser)


def execute(given: Namespace) -> int:
    from catcore.cli.checks import show_adequacy
    from catcore.pipeline.adequacy import check_adequacy

    keywords = options.keywords(given, "adequacy")
    with showing_progress() as progress:
        result = check_adequacy(**keywords, progress=progress)
    show_adequacy(result, keywords["out"])
    return status.NOT_CONVERGED if result.capped else status.DONE
