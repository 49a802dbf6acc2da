"""Repeats the CAT-PMSF paper's simulation, with ten independent replicates at each point.

`python validation/felsenstein_zone.py PROFILES OUT`, where PROFILES is `UDM4096LCLR` or its file.
The figures are in OUT, and the tables of docs/study.md are printed.
"""

import sys

import polars as pl

import catcore

#: On a quartet a chain takes about 800 sweeps to forget its start, so one long chain is a better
#: use of the time than two short ones.
CHAINS = {"chains": 1, "sweeps": 2000, "burnin": 800}


def main(profiles: str, out: str) -> None:
    found = catcore.felsenstein_study(
        p=(0.3, 0.6, 0.8, 1.2, 1.6, 2.0),
        methods=("LG", "Poisson+CAT-PMSF", "true"),
        guides="inferred",
        replicates=10,
        profiles=profiles,
        seed=1,
        out=out,
        **CHAINS,
    )
    cell = pl.format("{} ({})", "recovered", pl.col("mean_delta").round(1))
    shown = found.recovery.with_columns(cell=cell)
    with pl.Config(tbl_formatting="MARKDOWN", tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200):
        for column in ("cell", "wrong_rejected", "true_rejected"):
            print(column, shown.pivot("p", index=["tree", "method"], values=column), sep="\n")
        print(found.table.group_by("tree", "method", "chosen").len().sort(pl.all()))
    print(found.summary())


if __name__ == "__main__":
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    main(*sys.argv[1:])
