"""A fitted tree, and the files that it is written to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from catcore.data.model import Model
from catcore.data.profiles import Profiles
from catcore.data.tables import Table, frame, table
from catcore.data.tree import Tree
from catcore.io.writers import (
    convergence_note,
    format_paml,
    format_sitefreq,
    format_sitelh,
    format_table,
    format_trees,
)
from catcore.storage import Session

if TYPE_CHECKING:
    import polars as pl

TREE, SITE_LIKELIHOODS, REPLICATES = "tree.nwk", "tree.sitelh", "ultrafast-bootstrap.nwk"
SUPPORT, STANDARD_REPLICATES = "support.tsv", "standard-bootstrap.nwk"
MATRIX, PMSF_PROFILES, PMSF_GUIDE = "fitted.paml", "pmsf.sitefreq", "pmsf-guide.nwk"
OUTPUTS = (
    *(TREE, SITE_LIKELIHOODS, REPLICATES, SUPPORT, STANDARD_REPLICATES),
    *(MATRIX, PMSF_PROFILES, PMSF_GUIDE),
)
SUPPORT_METHOD = "ultrafast bootstrap (RELL)"


class GuideProfiles(NamedTuple):
    """Classical PMSF profiles, and the fit of the mixture on the guide that gave them."""

    profiles: Profiles
    fit: "TreeResult"

    def write(self, session: Session, outgroup: Sequence[str] = (), folder: str = "") -> None:
        session.write(folder + PMSF_PROFILES, format_sitefreq(self.profiles))
        session.write(folder + PMSF_GUIDE, format_trees([self.fit.tree.rooted_on(outgroup)]))


class Measure(NamedTuple):
    """One kind of support."""

    column: str
    name: str
    replicates: int
    #: The percentage for each of `tree.splits()`.
    values: dict[int, float]


@dataclass(frozen=True, eq=False, repr=False)
class TreeResult:
    #: Each inner branch's label has its `measures` in whole percent, rounded down, as in 87/95.
    tree: Tree
    model: Model
    #: The gamma shape, and None without +G.
    alpha: float | None
    site_log_likelihoods: NDArray[np.float64]
    #: Each ultrafast bootstrap replicate's unrooted topology.
    replicates: tuple[Tree, ...]
    #: The percentage of those that have each of `tree.splits()`.
    support: dict[int, float]
    #: The verdict on the chains that gave the profiles, where it is known.
    converged: bool | None = None
    #: The model with every parameter fixed at its estimate, +F too, and the profiles that it needs.
    fitted: Model = field(kw_only=True)
    profiles: Profiles | None = None
    #: Where the profiles came from, if this search made them.
    pmsf: GuideProfiles | None = None
    #: SH-aLRT and the standard bootstrap, laid out like `support` and `replicates`.
    alrt: dict[int, float] = field(default_factory=dict)
    alrt_replicates: int = 0
    standard: dict[int, float] = field(default_factory=dict)
    standard_replicates: tuple[Tree, ...] = ()

    @property
    def log_likelihood(self) -> float:
        return float(self.site_log_likelihoods.sum())

    @property
    def measures(self) -> list[Measure]:
        """The kinds of support that were computed, in the order of the labels."""
        every = [
            Measure("sh_alrt", "SH-aLRT", self.alrt_replicates, self.alrt),
            Measure("ultrafast", "ultrafast bootstrap", len(self.replicates), self.support),
            Measure("standard", "standard bootstrap", len(self.standard_replicates), self.standard),
        ]
        return [measure for measure in every if measure.replicates]

    @property
    def branches(self) -> "pl.DataFrame":
        """A row for each inner branch: its smaller side, its length and its support."""
        return frame(self._branch_columns(None))

    def label_key(self) -> str:
        """What the tree's labels are, as a phrase."""
        names = " / ".join(measure.name for measure in self.measures)
        counts = " / ".join(f"{measure.replicates:,}" for measure in self.measures)
        return f"{names} support (%) from {counts} replicates"

    def labelled(self) -> "TreeResult":
        labels, measures = [""] * (self.tree.root + 1), self.measures
        for split, node in self.tree.splits().items() if measures else ():
            labels[node] = "/".join(str(math.floor(each.values[split])) for each in measures)
        return replace(self, tree=replace(self.tree, labels=tuple(labels)))

    def rooted_on(self, outgroup: Sequence[str]) -> "TreeResult":
        return replace(self, tree=self.tree.rooted_on(outgroup)) if outgroup else self

    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {
            "model": self.model.name,
            "log_likelihood": self.log_likelihood,
            "alpha": self.alpha,
            "tree_length": float(self.tree.lengths.sum()),
        }
        fitted = self.fitted
        if fitted.invariant:
            summary["invariant"] = fitted.invariant
        if fitted.categories:
            summary["rate_weights"], summary["rates"] = zip(*fitted.categories, strict=True)
        if fitted.components:
            summary["mixture_weights"] = fitted.components.weights
        if self.pmsf:
            summary["guide_fit"] = self.pmsf.fit.summary()
        if self.replicates:
            summary["support"] = {"method": SUPPORT_METHOD, "replicates": len(self.replicates)}
        if self.measures:
            summary["labels"] = {measure.column: measure.replicates for measure in self.measures}
        if self.converged is not None:
            summary["converged"] = self.converged
        return summary

    def write(
        self, session: Session, outgroup: Sequence[str] = (), converged: bool | None = None
    ) -> None:
        converged = self.converged if converged is None else converged
        note = convergence_note(converged)
        session.write(TREE, format_trees([self.rooted_on(outgroup).tree], note))
        session.write(SITE_LIKELIHOODS, format_sitelh(self.site_log_likelihoods))

        @cache
        def line(tree: Tree) -> str:
            return "".join(format_trees([tree.rooted_on(outgroup)], note))

        if self.replicates:
            session.write(REPLICATES, map(line, self.replicates))
        if self.standard_replicates:
            session.write(STANDARD_REPLICATES, map(line, self.standard_replicates))
        if self.measures and session.folder:
            session.write(SUPPORT, format_table(self._branch_columns(converged)))
        if self.model.exchangeabilities is None and self.fitted.exchangeabilities is not None:
            matrix = format_paml(self.fitted.exchangeabilities, self.fitted.frequencies, note)
            session.write(MATRIX, matrix)
        if self.pmsf:
            self.pmsf.write(session, outgroup)

    def __repr__(self) -> str:
        return f"TreeResult({self.model.name}, log-likelihood {self.log_likelihood:.2f})"

    def _branch_columns(self, converged: bool | None) -> Table:
        tree = self.tree.unrooted()
        splits = tree.splits()
        sides = [tree.smaller_side(split) for split in splits]
        return table(
            clade=np.array([",".join(side) for side in sides], dtype=object),
            taxa=np.array([len(side) for side in sides], dtype=int),
            length=tree.lengths[list(splits.values())],
            **{each.column: [each.values[split] for split in splits] for each in self.measures},
            converged=converged,
        )
