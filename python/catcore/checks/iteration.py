"""The rounds of a run that samples its profiles again on each new tree."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from catcore.checks.posterior import same_topology
from catcore.data.tables import Table, frame, records, table
from catcore.data.tree import Tree
from catcore.io.writers import format_table, format_trees
from catcore.storage import Session

if TYPE_CHECKING:
    import polars as pl

OUTPUTS = ("iterations.tsv", "iterations.nwk")
MAX_ROUNDS = 10


class Round(NamedTuple):
    #: The topology that the profiles were sampled on, and the tree that they gave.
    guide: Tree
    tree: Tree
    log_likelihood: float
    sweeps: int
    converged: bool


@dataclass(frozen=True)
class Iteration:
    rounds: tuple[Round, ...]

    @property
    def outcome(self) -> Literal["stable", "cycle", "unsettled"]:
        """Whether the last tree is its own guide, an earlier one, or new."""
        repeats = [same_topology(each.guide, self.rounds[-1].tree) for each in self.rounds]
        return "stable" if repeats[-1] else "cycle" if any(repeats) else "unsettled"

    @property
    def is_over(self) -> bool:
        return self.outcome != "unsettled" or len(self.rounds) >= MAX_ROUNDS

    @property
    def table(self) -> "pl.DataFrame":
        return frame(self.columns())

    def columns(self) -> Table:
        return table(
            round=np.arange(1, len(self.rounds) + 1),
            new_splits=[len(each.tree.splits_not_in(each.guide)) for each in self.rounds],
            log_likelihood=[each.log_likelihood for each in self.rounds],
            sweeps=[each.sweeps for each in self.rounds],
            converged=[each.converged for each in self.rounds],
        )

    def sentences(self) -> tuple[str, str]:
        """A headline, and what it means."""
        count = len(self.rounds)
        if self.outcome == "stable":
            return f"The topology repeated in round {count}.", (
                "That is no evidence for it: profiles favour the tree that they were sampled on."
            )
        advice = "The tree given is only the last; `catcore compare` can test those of the rounds."
        if self.outcome == "cycle":
            return f"The topology went round in a cycle, which closed in round {count}.", advice
        return f"The topology had not repeated after {count} rounds.", advice

    def summary(self) -> dict[str, Any]:
        return {"outcome": self.outcome, "rounds": records(self.columns())}

    def write(self, session: Session, outgroup: tuple[str, ...]) -> None:
        session.write("iterations.tsv", format_table(self.columns()))
        trees = [each.tree.rooted_on(outgroup) for each in self.rounds]
        session.write("iterations.nwk", format_trees(trees))
