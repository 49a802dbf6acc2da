"""Sample each site's amino-acid profile under CAT, on a fixed guide tree."""

from argparse import ArgumentParser, Namespace

from catcore.cli import options, status
from catcore.cli.progress import showing_progress


def add_arguments(parser: ArgumentParser) -> None:
    options.add_alignment(parser)
    options.add_model(parser, "GTR+G4")
    options.add(parser, "--guide", metavar="TREE", required=True, help="the topology to hold fixed")
    options.add_sampler(parser)
    options.add_outgroup(parser)
    options.add_scheduler(parser)
    options.add_session(parser)


def execute(given: Namespace) -> int:
    from catcore.cli import results
    from catcore.sampling import sample_profiles

    keywords = options.keywords(given, "profiles")
    with showing_progress() as progress:
        result = sample_profiles(**keywords, progress=progress)
    results.show_profiles(result, keywords["out"])
    return status.NOT_CONVERGED if result.capped else status.DONE
