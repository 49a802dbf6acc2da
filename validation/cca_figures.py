"""Redraws the CAT-PMSF paper's constraint analyses of Microsporidia and Nematoda.

`python validation/cca_figures.py DATA STORE [FIGURES]`. The chains are those of the benchmarks, and
are run if STORE lacks them. The analyses stay in STORE, and each figure is copied to FIGURES.
"""

import shutil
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
#: Where the long branch is in the paper's guide tree, and where in its final tree.
PLACES = {
    "microsporidia": ("basal", "Fungi"),
    "nematode": ("basal", "Ecdysozoa"),
}


def placements(bench: Bench, name: str) -> dict[str, list[str]]:
    """The two places of the long branch as clades, which leave the rest of the tree free."""
    if name == "microsporidia":
        attracted = ["Encephalit", *ARCHAEA.split()]
    else:
        clades = pl.read_csv(bench.data / name / "clades.tsv", separator="\t")
        attracted = clades.filter(pl.col("clade").is_in(["Nematoda", "Fungi"]))["taxon"].to_list()
    return dict(zip(PLACES[name], (attracted, accepted_clade(bench, name)), strict=True))


def compare_models(bench: Bench, name: str, figures: Path | None) -> None:
    """The paper's two trees under its models, binned by the Keff of the GTR chains."""
    trees = bench.guide(name), bench.data / name / "catpmsf-gtr.nwk"
    result = catcore.cca(
        bench.alignment(name),
        dict(zip(PLACES[name], trees, strict=True)),
        "paper",
        profiles=[bench.chains(name, "GTR"), bench.chains(name, "LG")],
        guide=bench.guide(name),
        seed=1,
        out=(out := bench.store / f"cca-{name}"),
    )
    print_header(name, "Δ", "Below the median", "Above it", "Conflict", "Loser", "Its AU p")
    for verdict in result.verdicts:
        print_row(
            verdict.model,
            *(
                f"{part.delta:+.0f} ({part.low:+.0f} to {part.high:+.0f})"
                for part in (verdict.total, verdict.below, verdict.above)
            ),
            "yes" if verdict.conflict else "no",
            verdict.loser,
            stated_p(verdict.au).removeprefix("= "),
        )
    if figures:
        shutil.copy(out / "cca.svg", figures / f"cca-{name}.svg")


def test_placements(bench: Bench, name: str) -> None:
    result = catcore.test_topologies(
        bench.alignment(name),
        placements(bench, name),
        profiles=bench.chains(name, "GTR"),
        seed=1,
        out=bench.store / f"placements-{name}",
    )
    print_header(f"{name}, {result.fits.model}", "Behind", "AU p")
    for row in result.tests.iter_rows(named=True):
        print_row(row["tree"], f"{row['behind']:.1f}", stated_p(row["au"]).removeprefix("= "))


def main(data: Path, store: Path, figures: Path | None = None) -> None:
    bench = Bench(data, store, Peers(data, store), repeats=1)
    for name in ALIGNMENTS:
        compare_models(bench, name, figures)
        test_placements(bench, name)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        raise SystemExit(__doc__)
    main(*(Path(word).resolve() for word in sys.argv[1:]))
