"""Options that several commands share. Each is passed on as the API's keyword of that name."""

import re
from argparse import SUPPRESS, Action, ArgumentError, ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)"


class _Once(Action):
    """Refuses a repeated option, where argparse would silently drop the first value."""

    def __call__(self, _: ArgumentParser, given: Namespace, value: Any, __: Any = None) -> None:
        if hasattr(given, self.dest):
            raise ArgumentError(self, "given more than once")
        setattr(given, self.dest, value)


def add(
    parser: ArgumentParser, *flags: str, metavar: str | tuple[str, ...], help: str, **details: Any
) -> None:
    """Adds an option that is absent unless given, so that the API's default holds."""
    details.setdefault("action", _Once)
    parser.add_argument(*flags, metavar=metavar, help=help, default=SUPPRESS, **details)


def add_alignment(parser: ArgumentParser, alternative: str = "", required: bool = False) -> None:
    text = "proteins as FASTA, PHYLIP, NEXUS, Clustal or Stockholm, or a folder of genes"
    if alternative and required:
        parser.add_argument("alignment", help=f"{text}, {alternative}")
    elif alternative:
        parser.add_argument("alignment", nargs="?", default=SUPPRESS, help=f"{text}, {alternative}")
    else:
        parser.add_argument("alignment", help=text)


def add_model(parser: ArgumentParser, default: str) -> None:
    add(
        parser,
        "-m",
        "--model",
        metavar="MODEL",
        help=f"a matrix's name or file, then terms such as +G4 (default: {default})",
    )


def add_model_and_profiles(parser: ArgumentParser) -> None:
    add_model(parser, "LG+F+G4, or the model of the --profiles folder")
    add(
        parser,
        "--profiles",
        metavar="PATH",
        help="the folder of `catcore profiles` or `catcore run`, or a profile file (needs -m)",
    )


def add_sampler(parser: ArgumentParser, cap: str = "30000") -> None:
    for flag, text in {
        "--chains": "independent chains (default: 2)",
        "--sweeps": "run exactly N sweeps per chain, burn-in included (default: until converged)",
        "--burnin": "sweeps to discard (default: found from the traces)",
        "--max-sweeps": f"stop here if not converged (default: {cap}); a higher N continues",
    }.items():
        add(parser, flag, type=int, metavar="N", help=text)


def add_search(parser: ArgumentParser, bootstrap_default: str) -> None:
    add(parser, "--topology", metavar="TREE", help="keep this topology and fit the rest")
    add(parser, "--constraint", metavar="TREE", help="search among trees that have these splits")
    add(
        parser,
        "--bootstrap",
        type=int,
        metavar="N",
        help=f"ultrafast bootstrap replicates, or 0 for none (default: {bootstrap_default})",
    )
    add(parser, "--alrt", type=int, metavar="N", help="SH-aLRT replicates, usually 1000")
    text = "bootstrap replicates that each get a whole search, usually 100"
    add(parser, "--standard-bootstrap", type=int, metavar="N", help=text)


def add_pmsf_guide(parser: ArgumentParser, default: str = "the best tree under LG+F+G4") -> None:
    text = f"the tree on which a +PMSF model gets its profiles (default: {default})"
    add(parser, "--guide", metavar="TREE", help=text)


def add_hypotheses(parser: ArgumentParser) -> None:
    add(
        parser,
        "--trees",
        action="extend",
        nargs="+",
        metavar="[NAME=]TREE",
        help="trees, constraints or clades: as files, Newick, or taxa with commas between",
    )


def add_models(parser: ArgumentParser, note: str) -> None:
    text = f"one or more, such as LG+F+G4 LG+C20+G4 GTR+CAT+G4; {note}"
    add(parser, "-m", "--model", action="extend", nargs="+", metavar="MODEL", help=text)


def add_fixed_topology(parser: ArgumentParser, of_run: str) -> None:
    text = f"on which every model is fitted (default: {of_run}, or the best under LG+F+G4)"
    add(parser, "--topology", "--tree", "--guide", metavar="TREE", help=text)


def add_runs(parser: ArgumentParser) -> None:
    text = "the folder of `catcore run` or `catcore profiles`, to reuse its chains; may repeat"
    add(parser, "--profiles", action="append", metavar="DIR", help=text)


def add_replicates(parser: ArgumentParser, default: str) -> None:
    add(parser, "--replicates", type=int, metavar="N", help=f"of the AU test (default: {default})")


def add_partitions(parser: ArgumentParser) -> None:
    text = "genes (NEXUS or RAxML), to see which back each tree; the model stays unpartitioned"
    add(parser, "--partitions", metavar="FILE", help=text)


def add_formats(parser: ArgumentParser, default: str = "svg,pdf,png") -> None:
    text = f"of the figures: any of svg, pdf and png, with commas between (default: {default})"
    add(parser, "--formats", metavar="LIST", help=text)


def add_outgroup(parser: ArgumentParser) -> None:
    add(
        parser,
        "--outgroup",
        metavar="TAXA",
        help="root the trees on these taxa, with commas between; changing it recomputes nothing",
    )


def add_scheduler(parser: ArgumentParser) -> None:
    text = "run the independent jobs on this Dask scheduler (default: on the cores here)"
    add(parser, "--scheduler", metavar="ADDRESS", help=text)


def add_session(parser: ArgumentParser, folder: str = "NAME-COMMAND for NAME.fasta") -> None:
    add(parser, "-o", "--out", metavar="DIR", help=f"the run folder (default: {folder})")
    add(parser, "--threads", type=int, metavar="N", help="default: the cores allowed to catcore")
    add(parser, "--seed", type=int, metavar="N", help="default: drawn, and recorded")
    add(
        parser,
        "--walltime",
        type=seconds,
        metavar="TIME",
        help="save and stop after this long: seconds, 90m, 1h30m or [D-]HH:MM:SS",
    )
    text = "check the inputs and options, estimate memory and time, and stop"
    parser.add_argument("--dry-run", action="store_true", default=SUPPRESS, help=text)


def keywords(options: Namespace, command: str) -> dict[str, Any]:
    """The options as keywords of the API."""
    given = {key: value for key, value in vars(options).items() if key != "execute"}
    first = given.get("alignment") or given.get("sitelh")
    while isinstance(first, list):
        first = first[0]
    if first:
        name = Path(Path(first).absolute().name.removesuffix(".gz")).stem
        given.setdefault("out", f"{name}-{command}")
    return given


def seconds(text: str) -> float:
    text = text.strip().lower()
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if re.fullmatch(rf"(?:{_NUMBER}[dhms])+", text):
        return sum(float(n) * _SECONDS[unit] for n, unit in re.findall(r"([\d.]+)(.)", text))
    if clock := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d+):(\d+)", text):
        return sum(
            float(n or 0) * s for n, s in zip(clock.groups(), _SECONDS.values(), strict=True)
        )
    raise ArgumentTypeError(f"{text!r} is not a time such as 3600, 90m, 1h30m or 1-12:00:00")
