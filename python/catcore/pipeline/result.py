"""What the pipeline returns."""

from dataclasses import dataclass
from typing import Any

from catcore.checks.change import Change
from catcore.checks.iteration import Iteration
from catcore.composition import CcaResult, SymmetryResult
from catcore.data.tree import Tree
from catcore.inference import TreeResult
from catcore.sampling import ProfilesResult


@dataclass(frozen=True)
class RunResult:
    #: Step 1, or None if the guide was given.
    guide_search: TreeResult | None
    #: Step 2.
    sampling: ProfilesResult
    #: Step 3.
    final: TreeResult
    outgroup: tuple[str, ...] = ()
    #: The guide against the final tree, if they contradict each other.
    cca: CcaResult | None = None
    #: Up to 1,000 taxa.
    symmetry: SymmetryResult | None = None
    #: The mixture test of the guide against the final tree, if they contradict each other.
    change: Change | None = None
    #: With `iterate`, its rounds. `sampling` and `final` are then those of the last.
    iteration: Iteration | None = None

    @property
    def guide(self) -> Tree:
        """The first guide."""
        guide = self.iteration.rounds[0].guide if self.iteration else self.sampling.guide
        return guide.rooted_on(self.outgroup)

    @property
    def tree(self) -> Tree:
        return self.final.tree

    @property
    def converged(self) -> bool:
        return self.sampling.converged

    @property
    def gained_splits(self) -> list[tuple[str, ...]]:
        """The final tree's splits that the guide lacks, each as its smaller side."""
        return self.tree.splits_not_in(self.guide)

    @property
    def lost_splits(self) -> list[tuple[str, ...]]:
        """The guide's splits that the final tree lacks."""
        return self.guide.splits_not_in(self.tree)

    def summary(self) -> dict[str, Any]:
        return {
            **self.sampling.summary(),
            **self.final.summary(),
            "guide_search": self.guide_search and self.guide_search.summary(),
            "gained_splits": self.gained_splits,
            "lost_splits": self.lost_splits,
            "cca": self.cca and self.cca.summary(),
            "mixture_test": self.change
            and {"verdict": self.change.verdict, **self.change.test.summary()},
            "iteration": self.iteration and self.iteration.summary(),
            "symmetry": self.symmetry and self.symmetry.summary(),
        }
