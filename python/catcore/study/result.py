"""The table of a study, and its recovery rates."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from catcore.io.writers import format_json, format_table
from catcore.storage import Checkpoint, Session
from catcore.study.grid import Cell

if TYPE_CHECKING:
    import polars as pl

OUTPUTS = ("study.parquet", "recovery.tsv")
#: The columns that one curve of recovery against p shares, and those that one panel does.
PANEL, CURVE = ("tree", "q", "sites"), ("method", "guide")

_Z = 1.959963984540054
_COLUMNS: dict[str, Any] = {
    "tree": str,
    "p": float,
    "q": float,
    "sites": int,
    "replicate": int,
    "seed": int,
    "method": str,
    "guide": str,
    "guide_is_true": bool,
    "chosen": str,
    "recovered": bool,
    **dict.fromkeys(["log_likelihood", "delta", "delta_other"], float),
    **dict.fromkeys(["au_true", "au_wrong", "au_other"], float),
    "conflict": bool,
    **{name + end: float for name in ("pearson", "spearman", "kendall") for end in ("", "_p")},
    "bin_keff_low": list[float],
    "bin_keff_high": list[float],
    "bin_sites": list[int],
    "bin_delta": list[float],
    **dict.fromkeys(["converged", "capped"], bool),
    **dict.fromkeys(["sweeps", "burnin"], int),
    **dict.fromkeys(["min_ess", "max_rhat", "keff_rms"], float),
    "error": str,
}


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult:
    #: A row for each cell. One that failed has its `error`, and no results.
    table: "pl.DataFrame"

    @cached_property
    def recovery(self) -> "pl.DataFrame":
        """How often each method found the true tree, with Wilson's 95% interval.

        `replicates` leaves out those that `failed`.
        """
        import polars as pl

        counts = self.table.group_by(*PANEL, *CURVE, "p", maintain_order=True).agg(
            replicates=pl.col("recovered").count(),
            failed=pl.col("error").count(),
            recovered=pl.col("recovered").sum(),
            wrong_rejected=(pl.col("au_wrong") < 0.05).sum(),
            true_rejected=(pl.col("au_true") < 0.05).sum(),
            not_converged=pl.col("converged").not_().sum(),
            mean_delta=pl.col("delta").mean(),
        )
        total, hits = pl.col("replicates").replace(0, None), pl.col("recovered")
        middle = (hits + _Z**2 / 2) / (total + _Z**2)
        half = _Z * (hits * (total - hits) / total + _Z**2 / 4).sqrt() / (total + _Z**2)
        return counts.with_columns(
            rate=hits / total,
            rate_low=(middle - half).round(12).abs(),
            rate_high=(middle + half).round(12),
        )

    def summary(self) -> dict[str, Any]:
        return {
            "cells": self.table.height,
            "failed": self.table["error"].count(),
            "not_converged": self.table["converged"].not_().sum(),
            "capped": self.table["capped"].sum(),
        }

    def write(self, session: Session) -> None:
        with io.BytesIO() as parquet:
            self.table.write_parquet(parquet)
            session.write("study.parquet", parquet.getvalue())
        session.write("recovery.tsv", format_table(self.recovery.to_dict(as_series=False)))

    def __repr__(self) -> str:
        return f"StudyResult({self.table.height} cells)"


def study_result(
    cells: Sequence[Cell],
    seed: int,
    done: Mapping[str, Checkpoint],
    failures: Mapping[str, Exception],
) -> StudyResult:
    import polars as pl

    def row(cell: Cell) -> dict[str, Any]:
        about = cell._asdict() | {"method": cell.method.name, "seed": cell.data_seed(seed)}
        if (error := failures.get(key := cell.key)) is not None:
            return about | {"error": f"{type(error).__name__}: {error}"}
        # As JSON, a new row equals a stored one, and what is not finite is null.
        return about | dict(json.loads(format_json(done[key].values)))

    return StudyResult(pl.DataFrame(list(map(row, cells)), schema=_COLUMNS))
