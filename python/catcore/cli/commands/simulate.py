"""Simulate proteins along a tree, and keep the true profiles and rates."""

from argparse import SUPPRESS, ArgumentParser, Namespace

from catcore.cli import options, status
from catcore.cli.progress import showing_progress

_FOLDER = "simulation"


def add_arguments(parser: ArgumentParser) -> None:
    def flag(name: str, text: str) -> None:
        parser.add_argument(name, action="store_true", default=SUPPRESS, help=text)

    options.add(parser, "--tree", metavar="TREE", help="a file or Newick, with branch lengths")
    for name, place in {"--felsenstein": "apart", "--farris": "as sisters"}.items():
        text = f"a quartet with two long branches P {place}, and the other three Q"
        options.add(parser, name, type=float, nargs=2, metavar=("P", "Q"), help=text)
    text = "default: as many as --gaps, --rates or --profiles has"
    options.add(parser, "--sites", type=int, metavar="N", help=text)
    options.add_model(parser, "the paper's design, Poisson+CC256+G4{0.78}")
    options.add(
        parser,
        "--profiles",
        metavar="NAME|PATH",
        help="a mixture (CC256, C60, UDM0256LCLR, a file), or site profiles (a file, a run folder)",
    )
    flag("--pool", "draw from the site profiles even if there is one for each site")
    text = "a rate for each site, or a table with the column `rate`"
    options.add(parser, "--rates", metavar="FILE", help=text)
    flag("--unnormalised", "CAT's own form, in which narrow profiles evolve more slowly")
    options.add(parser, "--gaps", metavar="ALIGNMENT", help="copy this alignment's gaps")
    options.add(
        parser,
        "--shift",
        dest="shift_branches",
        action="append",
        metavar="TAXA",
        help="some sites switch profile on the branch above these taxa, with commas between, or "
        "above this node label; repeat for several",
    )
    text = "the share of the sites that switch (default: 0.2)"
    options.add(parser, "--shift-share", type=float, metavar="X", help=text)
    text = "what they switch to (default: the sites' own mixture or pool, or else CC256)"
    options.add(parser, "--shift-profiles", metavar="NAME|PATH", help=text)
    flag("--convergent", "a site switches to the same profile on every branch")
    text = "independent alignments, each in a subfolder (default: 1)"
    options.add(parser, "--replicates", type=int, metavar="N", help=text)
    options.add(parser, "--format", metavar="NAME", help="fasta (default) or phylip")
    options.add_session(parser, _FOLDER)


def execute(given: Namespace) -> int:
    from catcore.cli.drawing import printable
    from catcore.simulation import simulate

    keywords = {"out": _FOLDER, **options.keywords(given, "simulate")}
    with showing_progress() as progress:
        result = simulate(**keywords, progress=progress)
    summary, design = result.summary(), result.design
    copies = f"{result.count:,} replicates of " if result.count > 1 else ""
    print(f"\nSimulated {copies}{result.tree.tips:,} taxa and {design.sites:,} sites.")
    form = "" if design.process.normalise else ", unnormalised"
    print(f"Model: {printable(result.model.name)}{form}. Seed: {result.seed}.")
    if summary["components"] is None:
        print("The profiles were used site by site.")
    elif summary["components"] > 1:
        print(f"Each site's profile was drawn from {summary['components']:,}.")
    print(f"The results are in {printable(keywords['out'])}")
    return status.DONE
