"""Cluster site profiles into a mixture, for catcore, IQ-TREE or PhyloBayes."""

from argparse import ArgumentParser, Namespace

from catcore.cli import options, status
from catcore.cli.progress import showing_progress

_FOLDER = "mixture"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("profiles", nargs="+", help="run folders, or files of site profiles")
    options.add(parser, "-k", "--components", type=int, metavar="N", help="default: 64")
    text = "the coordinates: none, clr (centred log ratios) or lclr (their log; the default)"
    options.add(parser, "--transform", metavar="NAME", help=text)
    text = "of the mixture in IQ-TREE's file (default: like EDM0064LCLR)"
    options.add(parser, "--name", metavar="NAME", help=text)
    text = "random starts of k-means, of which the best is kept (default: 4)"
    options.add(parser, "--starts", type=int, metavar="N", help=text)
    options.add_session(parser, _FOLDER)


def execute(given: Namespace) -> int:
    from catcore.cli.drawing import printable
    from catcore.clustering import cluster_profiles

    keywords = {"out": _FOLDER, **options.keywords(given, "mixture")}
    with showing_progress() as progress:
        found = cluster_profiles(**keywords, progress=progress).summary()
    print(
        f"\n{found['name']}: {found['components']:,} components from {found['sites']:,} sites. "
        f"They hold {found['explained']:.0%} of the variance, with a mean Keff of "
        f"{found['mean_keff']:.2f}.\nThe results are in {printable(keywords['out'])}"
    )
    return status.DONE
