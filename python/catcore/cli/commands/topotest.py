"""Test trees or clades against each other: AU, KH, SH and others."""

from argparse import ArgumentParser, Namespace

from catcore.cli import options, status
from catcore.cli.progress import showing_progress


def add_arguments(parser: ArgumentParser) -> None:
    options.add_alignment(parser, "or nothing, with --sitelh")
    options.add_hypotheses(parser)
    options.add_model_and_profiles(parser)
    options.add_pmsf_guide(parser)
    options.add(
        parser,
        "--sitelh",
        action="extend",
        nargs="+",
        metavar="FILE",
        help="test these site log-likelihoods, with no alignment and no fitting",
    )
    options.add_replicates(parser, "10000, or 50000 if a p-value needs them")
    options.add_outgroup(parser)
    options.add_session(parser)


def execute(given: Namespace) -> int:
    from catcore.cli import results
    from catcore.hypotheses import test_topologies

    keywords = options.keywords(given, "topotest")
    with showing_progress() as progress:
        result = test_topologies(**keywords, progress=progress)
    results.show_topology_tests(result, keywords["out"])
    return status.DONE
