"""Bowker's matched-pairs test of symmetry, for every pair of sequences."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from catcore import _core
from catcore.data.alignment import Alignment
from catcore.data.tables import Table, frame, table
from catcore.errors import InputError
from catcore.hypotheses.corrections import corrected
from catcore.hypotheses.pvalues import LEVEL
from catcore.io.writers import format_table
from catcore.storage import Session, require_memory

if TYPE_CHECKING:
    import polars as pl

MAX_TAXA = 5000
OUTPUTS = ("pairs.tsv", "taxa.tsv")
CORRECTIONS = {
    "p": "uncorrected",
    "p_benjamini_yekutieli": "Benjamini-Yekutieli",
    "p_holm": "Holm",
    "p_bonferroni": "Bonferroni",
}


@dataclass(frozen=True, eq=False, repr=False)
class SymmetryResult:
    names: tuple[str, ...]
    #: A row for each pair, in the order of `numpy.triu_indices`.
    columns: Table

    @property
    def pairs(self) -> "pl.DataFrame":
        return frame(self.columns)

    @property
    def taxa(self) -> "pl.DataFrame":
        """How many of each taxon's pairs fail after Holm's correction."""
        return frame(self.taxon_columns())

    @property
    def rejected(self) -> dict[str, int]:
        """The pairs below 5%, for each column of p-values."""
        return {name: int((self.columns[name] < LEVEL).sum()) for name in CORRECTIONS}

    def matrix(self, column: str = "p") -> NDArray[np.float64]:
        """A column as a symmetric matrix, with NaN on the diagonal."""
        values = np.full((len(self.names),) * 2, np.nan)
        first, second = np.triu_indices(len(self.names), 1)
        values[first, second] = values[second, first] = self.columns[column]
        return values

    def taxon_columns(self) -> Table:
        return table(taxon=self.names, rejected_pairs=(self.matrix("p_holm") < LEVEL).sum(axis=1))

    def summary(self) -> dict[str, Any]:
        p = self.columns["p"]
        return {"pairs": len(p), "least_p": p.min(), "level": LEVEL, "rejected": self.rejected}

    def sentences(self) -> list[str]:
        p, failed = self.columns["p"], self.rejected["p_holm"]
        least = f"is {p.min():.5g}" if p.min() > 1e-300 else "is below 1e-300"
        found = (
            f"After Holm's correction, {failed:,} of {len(p):,} pairs of sequences "
            f"{'fails' if failed == 1 else 'fail'} the test of symmetry at 5%. The least "
            f"uncorrected p-value {least}."
        )
        if not failed:
            return [found, "There is no evidence that composition differs between lineages."]
        return [found, "Composition differs between lineages, which no model here allows for."]

    def write(self, session: Session, prefix: str = "") -> None:
        session.write(f"{prefix}pairs.tsv", format_table(self.columns))
        session.write(f"{prefix}taxa.tsv", format_table(self.taxon_columns()))

    def __repr__(self) -> str:
        return f"SymmetryResult({self.rejected['p_holm']} of {len(self.columns['p'])} pairs fail)"


def check_symmetry(alignment: Alignment) -> None:
    if alignment.taxa > MAX_TAXA:
        raise InputError(
            f"{alignment.taxa:,} taxa are past the limit of {MAX_TAXA:,} for a test of every pair"
        )
    seconds = alignment.taxa**2 * (5e-6 + 5e-10 * alignment.sites)
    require_memory(100 * alignment.taxa**2, "the test of symmetry", seconds=seconds)


def matched_pairs(alignment: Alignment, session: Session) -> SymmetryResult:
    """`test_symmetry` on a checked alignment. It writes nothing."""
    taxa, rows = alignment.taxa, []
    for taxon in range(taxa - 1):
        session.report("testing pairs of sequences", 1 - (1 - taxon / taxa) ** 2)
        rows.append(_core.bowker_tests(alignment.codes, taxon, session.threads))
        session.obey_signals()
    sites, differences, statistic, degrees, p = np.concatenate(rows).reshape(-1, 5).T
    first, second = np.array(alignment.names, dtype=object)[np.array(np.triu_indices(taxa, 1))]
    columns = table(
        a=first,
        b=second,
        statistic=statistic,
        df=degrees.astype(np.int64),
        p=p,
        **corrected(p),
        sites=sites.astype(np.int64),
        differences=differences.astype(np.int64),
        distance=np.sqrt(statistic / np.maximum(degrees * sites, 1)),
    )
    return SymmetryResult(alignment.names, columns)
