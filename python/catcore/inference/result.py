"""A fitted tree, and the files that it is written to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from catcore.data.model import Model
from catcore.data.tree import Tree
from catcore.io.writers import convergence_note, format_sitelh, format_trees
from catcore.storage import Session

TREE, SITE_LIKELIHOODS, REPLICATES = "tree.nwk", "tree.sitelh", "ultrafast-bootstrap.nwk"
OUTPUTS = (TREE, SITE_LIKELIHOODS, REPLICATES)
SUPPORT_METHOD = "ultrafast bootstrap (RELL)"


@dataclass(frozen=True, eq=False, repr=False)
class TreeResult:
    #: With a bootstrap, each inner branch's label is its support in whole percent, rounded down.
    tree: Tree
    model: Model
    #: The gamma shape, and None without +G.
    alpha: float | None
    site_log_likelihoods: NDArray[np.float64]
    #: Each bootstrap replicate's unrooted topology.
    replicates: tuple[Tree, ...]
    #: The percentage of the replicates that have each of `tree.splits()`.
    support: dict[int, float]
    #: The verdict on the chains that gave the profiles, where it is known.
    converged: bool | None = None

    @property
    def log_likelihood(self) -> float:
        return float(self.site_log_likelihoods.sum())

    def rooted_on(self, outgroup: Sequence[str]) -> "TreeResult":
        return replace(self, tree=self.tree.rooted_on(outgroup)) if outgroup else self

    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {
            "model": self.model.name,
            "log_likelihood": self.log_likelihood,
            "alpha": self.alpha,
            "tree_length": float(self.tree.lengths.sum()),
        }
        if self.replicates:
            summary["support"] = {"method": SUPPORT_METHOD, "replicates": len(self.replicates)}
        if self.converged is not None:
            summary["converged"] = self.converged
        return summary

    def write(
        self, session: Session, outgroup: Sequence[str] = (), converged: bool | None = None
    ) -> None:
        note = convergence_note(self.converged if converged is None else converged)
        session.write(TREE, format_trees([self.rooted_on(outgroup).tree], note))
        session.write(SITE_LIKELIHOODS, format_sitelh(self.site_log_likelihoods))

        @cache
        def line(tree: Tree) -> str:
            return "".join(format_trees([tree.rooted_on(outgroup) if outgroup else tree], note))

        if self.replicates:
            session.write(REPLICATES, map(line, self.replicates))

    def __repr__(self) -> str:
        return f"TreeResult({self.model.name}, log-likelihood {self.log_likelihood:.2f})"
