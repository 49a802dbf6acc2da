"""What the constraint analysis returns, and its files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from catcore.composition.verdict import Verdict
from catcore.data.names import file_names
from catcore.data.tables import Table, frame
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.hypotheses import Fits
from catcore.io.writers import format_table
from catcore.storage import Session

if TYPE_CHECKING:
    import polars as pl

TABLES = ("bins", "sites", "verdicts", "correlations", "tests", "genes")
OUTPUTS = (*(f"{name}.tsv" for name in TABLES), "trees/*/*.nwk", "trees/*/*.site*")


@dataclass(frozen=True, eq=False, repr=False)
class CcaResult:
    """Every `delta` is lnL(B) - lnL(A), where A was given before B."""

    fits: tuple[Fits, ...]
    keff: NDArray[np.float64]
    #: One for each pair of hypotheses and model.
    verdicts: tuple[Verdict, ...]
    #: The frames below as plain columns.
    tables: dict[str, Table]
    #: The verdict on the chains behind the profiles, where it is known.
    converged: bool | None = None

    @property
    def bins(self) -> "pl.DataFrame":
        return frame(self.tables["bins"])

    @property
    def sites(self) -> "pl.DataFrame":
        return frame(self.tables["sites"])

    @property
    def correlations(self) -> "pl.DataFrame":
        return frame(self.tables["correlations"])

    @property
    def tests(self) -> "pl.DataFrame":
        """The topology tests among all the hypotheses, under each model."""
        return frame(self.tables["tests"])

    @property
    def genes(self) -> "pl.DataFrame | None":
        return frame(self.tables["genes"]) if "genes" in self.tables else None

    @property
    def trees(self) -> dict[str, dict[str, Tree]]:
        """The best tree by model and hypothesis."""
        return {fits.model: dict(fits.trees) for fits in self.fits}

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return list(dict.fromkeys((each.hypothesis_a, each.hypothesis_b) for each in self.verdicts))

    def rows(self, name: str, pair: tuple[str, str], model: str) -> Table:
        """The part of a table that is about one pair under one model."""
        if pair not in self.pairs:
            raise InputError(f"{pair} is not one of the pairs {self.pairs}")
        columns = self.tables[name]
        wanted = (columns["hypothesis_a"] == pair[0]) & (columns["hypothesis_b"] == pair[1])
        wanted &= columns["model"] == model
        return {key: column[wanted] for key, column in columns.items()}

    def summary(self) -> dict[str, Any]:
        return {
            "models": [fits.model for fits in self.fits],
            "hypotheses": self.fits[0].names,
            **({} if self.converged is None else {"converged": self.converged}),
            "verdicts": [{**each.summary(), "verdict": str(each)} for each in self.verdicts],
        }

    def write(self, session: Session, outgroup: Sequence[str] = (), prefix: str = "") -> None:
        for name, columns in self.tables.items():
            session.write(f"{prefix}{name}.tsv", format_table(columns))
        folders = file_names(fits.model for fits in self.fits)
        for fits, folder in zip(self.fits, folders, strict=True):
            fits.write(session, f"{prefix}trees/{folder}", outgroup)

    def __repr__(self) -> str:
        return f"CcaResult({len(self.fits)} models, {len(self.fits[0].names)} hypotheses)"
