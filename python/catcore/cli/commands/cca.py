"""Ask whether a clade is real, or pulled together by constrained sites."""

from argparse import SUPPRESS, ArgumentParser, Namespace

from catcore.cli import options, status
from catcore.cli.progress import showing_progress


def add_arguments(parser: ArgumentParser) -> None:
    options.add_alignment(parser, "or the folder of a finished `catcore run`")
    options.add_hypotheses(parser)
    options.add(
        parser,
        "-m",
        "--model",
        action="append",
        metavar="MODEL",
        help="repeat for several; only +CAT-PMSF models use the profiles (default: LG+F+G4 and "
        "the model of each --profiles folder; `paper` adds Poisson, GTR and PMSF from C10, "
        "C20 and C60)",
    )
    options.add(
        parser,
        "--profiles",
        action="append",
        metavar="PATH",
        help="a run folder, or a profile file (needs -m); repeat for runs under other matrices",
    )
    options.add_pmsf_guide(parser, "the run's guide, or the best tree under LG+F+G4")
    options.add(parser, "--keff", metavar="PATH", help="bin by these values or profiles instead")
    options.add(
        parser,
        "--keff-definition",
        choices=("simpson", "entropy"),
        metavar="NAME",
        help="simpson, the inverse sum of squares (default), or entropy, its exponential",
    )
    options.add(
        parser,
        "--sitelh",
        action="append",
        nargs="+",
        metavar="FILE",
        help="ready site log-likelihoods, with no fitting; repeat with a -m label for each model",
    )
    options.add_partitions(parser)
    options.add(parser, "--bins", type=int, metavar="N", help="bins of Keff (default: 20)")
    parser.add_argument(
        "--quantiles", action="store_true", default=SUPPRESS, help="bins of equally many sites"
    )
    options.add_replicates(parser, "10000")
    options.add_formats(parser)
    options.add_outgroup(parser)
    options.add_session(parser)


def execute(given: Namespace) -> int:
    from catcore.cli import results
    from catcore.pipeline.cca import cca

    keywords = options.keywords(given, "cca")
    if "sitelh" in keywords and len(keywords.get("model", ())) < 2:
        keywords["sitelh"] = [path for paths in keywords["sitelh"] for path in paths]
    with showing_progress() as progress:
        result = cca(**keywords, progress=progress)
    results.show_cca(result, keywords["out"])
    return status.DONE
