"""From a protein alignment to a CAT-PMSF tree: guide tree, site profiles, final tree."""

from argparse import SUPPRESS, ArgumentParser, Namespace

from catcore.cli import options, status
from catcore.cli.progress import showing_progress


def add_arguments(parser: ArgumentParser) -> None:
    options.add_alignment(parser)
    options.add_model(parser, "GTR+G4")
    options.add(parser, "--guide", metavar="TREE", help="default: the best tree under LG+F+G4")
    options.add_sampler(parser)
    options.add_search(parser, "1000")
    text = "sample the profiles again on each new tree, until the topology repeats"
    parser.add_argument("--iterate", action="store_true", default=SUPPRESS, help=text)
    text = "test the final tree against a guide that it contradicts, with the profiles summed out"
    parser.add_argument("--mixture-test", action="store_true", default=SUPPRESS, help=text)
    options.add_partitions(parser)
    options.add_formats(parser, "svg")
    options.add_outgroup(parser)
    options.add_scheduler(parser)
    options.add_session(parser)


def execute(given: Namespace) -> int:
    from catcore.cli import results
    from catcore.pipeline import run

    keywords = options.keywords(given, "run")
    with showing_progress() as progress:
        result = run(**keywords, progress=progress)
    results.show_run(result, keywords["out"])
    return status.NOT_CONVERGED if result.sampling.capped else status.DONE
