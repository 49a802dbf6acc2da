"""Redraws the CAT-PMSF paper's constraint analyses of Microsporidia and Nematoda.

`python validation/cca_figures.py DATA STORE [FIGURES]`. The runs are those of the benchmarks, and
are made in STORE if they are not there. The analyses go to FIGURES, by default STORE as well.
"""

import sys
from pathlib import Path

import polars as pl
from published import accepted_clade

import catcore
from catcore.composition.verdict import stated_p

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "benchmarks"))
from bench import ALIGNMENTS, Bench, print_header, print_row
from peers import Peers

ARCHAEA = "Aeropyrum0 Archaeoglo Methanococ Pyrococcus Pyrobaculu Sulfolobus"


def hypotheses(bench: Bench, name: str) -> dict[str, list[str]]:
    """The long branch next to the outgroup, as in the guide, and in its accepted place."""
    accepted = accepted_clade(bench, name)
    if name == "microsporidia":
        return {"with Archaea": ["Encephalit", *ARCHAEA.split()], "with Fungi": accepted}
    clades = pl.read_csv(bench.data / name / "clades.tsv", separator="\t")
    attracted = clades.filter(pl.col("clade").is_in(["Nematoda", "Fungi"]))["taxon"].to_list()
    return {"with Fungi": attracted, "with Arthropoda": accepted}


def main(data: Path, store: Path, figures: Path | None = None) -> None:
    bench = Bench(data, store, Peers(data, store), repeats=1)
    print_header("Data", "Model", "Δ", "Below the median", "Above it", "Conflict", "Loser", "AU p")
    for name in ALIGNMENTS:
        result = catcore.cca(
            bench.alignment(name),
            hypotheses(bench, name),
            profiles=bench.default_run(name),
            seed=1,
            out=(figures or store) / f"cca-{name}",
        )
        for verdict in result.verdicts:
            print_row(
                name,
                verdict.model,
                *(
                    f"{part.delta:+.0f} ({part.low:+.0f} to {part.high:+.0f})"
                    for part in (verdict.total, verdict.below, verdict.above)
                ),
                "yes" if verdict.conflict else "no",
                verdict.loser,
                stated_p(verdict.au).removeprefix("= "),
            )


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        raise SystemExit(__doc__)
    main(*(Path(word).resolve() for word in sys.argv[1:]))
