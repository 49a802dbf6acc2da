"""Find or fit a maximum-likelihood tree, with or without site profiles."""

from argparse import ArgumentParser, Namespace

from catcore.cli import options, status
from catcore.cli.progress import showing_progress


def add_arguments(parser: ArgumentParser) -> None:
    options.add_alignment(parser)
    options.add_model_and_profiles(parser)
    text = "also start the search from this tree; a +PMSF model gets its profiles on it"
    options.add(parser, "--guide", metavar="TREE", help=text)
    options.add_search(parser, "1000 in a search with profiles, otherwise 0")
    options.add_outgroup(parser)
    options.add_scheduler(parser)
    options.add_session(parser)


def execute(given: Namespace) -> int:
    from catcore.cli import results
    from catcore.inference import infer_tree

    keywords = options.keywords(given, "tree")
    with showing_progress() as progress:
        result = infer_tree(**keywords, progress=progress)
    results.show_tree(result, keywords["out"], keywords.get("outgroup"))
    return status.DONE
