"""A tree of the clades from their profiles alone, which shows whether shifts are inherited."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from catcore.data.alignment import MIN_TAXA, Alignment
from catcore.data.alphabet import STATES
from catcore.data.provenance import digest
from catcore.data.tables import Table, table
from catcore.data.tree import Tree
from catcore.inference import DEFAULT_REPLICATES
from catcore.io.models import parse_model
from catcore.shifts import jobs
from catcore.shifts.steps import MIN_SITES, Steps

MODEL = "GTR+G4"


@dataclass(frozen=True, eq=False)
class Recoding:
    #: A sequence for each clade, and a column for each tested site.
    alignment: Alignment
    #: With bootstrap support. None if too few sites have a letter in two clades.
    tree: Tree | None
    null_trees: tuple[Tree, ...]

    def split_columns(self, whole: Tree, taxa: dict[str, tuple[str, ...]]) -> Table:
        """The recoded tree's groups, and whether the tree of all taxa and the nulls have them."""
        splits = {} if self.tree is None else self.tree.splits()
        sides = [self.tree.smaller_side(split) for split in splits if self.tree]
        whole = whole.restricted_to([taxon for own in taxa.values() for taxon in own])
        return table(
            group=np.array([" + ".join(side) for side in sides], dtype=object),
            support=[float(self.tree.labels[node]) for node in splits.values() if self.tree],
            in_whole_tree=[
                whole.separates([taxon for clade in side for taxon in taxa[clade]])
                for side in sides
            ],
            null_trees=[sum(null.separates(side) for null in self.null_trees) for side in sides],
        )


def recode(steps: Steps) -> Recoding | None:
    """Recodes the data and each null replicate. Two clades have no tree."""
    names, comparison = steps.clades.names, steps.comparison
    if len(names) < MIN_TAXA:
        return None
    model, work, letters = parse_model(MODEL).for_likelihood(False), {}, []
    replicates = {f"replicate {at}": null for at, null in enumerate(comparison.nulls, 1)}
    for key, measures in {"data": comparison.observed, **replicates}.items():
        codes = measures.recoded_codes(comparison.threshold)
        letters.append(codes[:, (codes < STATES).sum(axis=0) > 1])
        if letters[-1].shape[1] >= MIN_SITES:
            bootstrap = DEFAULT_REPLICATES if key == "data" and len(names) > MIN_TAXA else 0
            work[key] = partial(jobs.search, Alignment(names, letters[-1]), model, bootstrap)
    done = steps.run("recoding", work, "trees", digest(*letters))
    trees = {key: jobs.found_tree(names, each) for key, each in done.items()}
    recoded = comparison.observed.recoded(names, comparison.threshold)
    return Recoding(recoded, trees.pop("data", None), tuple(trees.values()))
