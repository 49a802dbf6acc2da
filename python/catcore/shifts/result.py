"""What the protocol found, and its files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from catcore.composition.correlations import Ranked, correlations
from catcore.composition.verdict import stated_p
from catcore.data.alignment import Alignment
from catcore.data.clades import Clades
from catcore.data.names import file_names, listed
from catcore.data.tables import Table, frame, records, stacked, table
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.io.writers import convergence_note, format_fasta, format_table, format_trees
from catcore.shifts.comparison import Comparison
from catcore.shifts.measures import Affiliations
from catcore.shifts.profiles import ProfileSet
from catcore.shifts.recoding import Recoding
from catcore.shifts.removal import Removal
from catcore.shifts.sites import reasons_left_out
from catcore.storage import Session

if TYPE_CHECKING:
    import polars as pl

_TABLES = (
    *("fdp", "sites", "affiliations", "common-profiles", "composition", "excess", "associations"),
    *("tests", "thresholds", "checks", "convergence", "recoded-groups"),
)
OUTPUTS = (
    *(f"{name}.tsv" for name in _TABLES),
    *("recoded.fasta", "recoded.nwk", "recoded-null.nwk", "all-taxa.nwk", "clade-trees/*.nwk"),
    *(f"removal/*.{ending}" for ending in ("tsv", "fasta", "nwk")),
)


@dataclass(frozen=True, eq=False, repr=False)
class HeteropecillyResult:
    alignment: Alignment
    #: Those that were compared, and what is doubtful about them.
    clades: Clades
    notes: Sequence[str]
    trees: Mapping[str, Tree]
    whole_tree: Tree
    #: Each clade's stable profiles. There are none if the common profiles were given.
    stable: Mapping[str, ProfileSet]
    affiliations: Affiliations
    comparison: Comparison
    recoding: Recoding | None
    #: The same comparison under other profiles or with fewer taxa.
    checks: Mapping[str, Comparison]
    removal: Removal | None
    #: One for each run of chains.
    verdicts: Sequence[Mapping[str, Any]]

    @property
    def converged(self) -> bool:
        return all(verdict["converged"] for verdict in self.verdicts)

    @property
    def capped(self) -> bool:
        """Whether some chains reached the cap on sweeps without converging."""
        return any(verdict["capped"] for verdict in self.verdicts)

    @property
    def fdp(self) -> "pl.DataFrame":
        return self.table("fdp")

    @property
    def sites(self) -> "pl.DataFrame":
        return self.table("sites")

    @property
    def tests(self) -> "pl.DataFrame":
        return self.table("tests")

    def table(self, name: str) -> "pl.DataFrame":
        """Any table, by its file's name without `.tsv`."""
        if name not in self.tables:
            raise InputError(f"there is no table {name!r}, only {listed(self.tables, 20)}")
        return frame(self.tables[name])

    @cached_property
    def tables(self) -> dict[str, Table]:
        own = self.comparison
        names = [name for name in self.verdicts[0] if name != "capped"]
        tables = {
            "fdp": table(**own.fdp_columns(), converged=self.converged),
            "sites": self._site_columns(),
            "affiliations": own.affiliation_columns(),
            "common-profiles": own.profile_columns(),
            "composition": own.composition_columns(),
            "excess": own.excess_columns(),
            "associations": own.association_columns(),
            "tests": own.test_columns(),
            "thresholds": own.threshold_columns(),
            "convergence": table(
                **{name: [each[name] for each in self.verdicts] for name in names}
            ),
        }
        if self.checks:
            checks = {"main analysis": own, **self.checks}
            tables["checks"] = stacked([self._check_row(*each) for each in checks.items()])
        if self.recoding and self.recoding.tree and self.recoding.tree.splits():
            taxa = dict(self.clades.taxa)
            tables["recoded-groups"] = self.recoding.split_columns(self.whole_tree, taxa)
        if self.removal:
            tables["removal/support"] = self.removal.support_columns()
            tables["removal/shared"] = self.removal.shared
            tables["removal/sites"] = self.removal.site_columns()
        return tables

    def summary(self) -> dict[str, Any]:
        return {
            "converged": self.converged,
            "verdict": convergence_note(self.converged) or "converged",
            "capped": self.capped,
            "clades": {name: len(taxa) for name, taxa in self.clades.taxa.items()},
            "notes": list(self.notes),
            "stable_profiles": {name: len(own) for name, own in self.stable.items()},
            **self.comparison.summary(),
            "chains": records(self.tables["convergence"]),
        }

    def sentences(self) -> list[str]:
        """The verdict, then the figures behind it."""
        own = self.comparison.summary()
        verdict = "There is no clear sign that profiles change between clades."
        if own["significant"]:
            verdict = "Profiles differ between clades more than under the null."
        fdp = "Too few sites are stably affiliated in two clades to compare FDP with the null."
        if np.isfinite(own["fdp"] + own["fdp_null"]):
            fdp = f"FDP is {own['fdp']:.1%} over all pairs, and {own['fdp_null']:.1%} in the null."
        return [
            verdict,
            fdp,
            f"The mean of -ln PIP is {own['mean_neg_log_pip']:.2f}, and "
            f"{own['mean_neg_log_pip_null']:.2f} in the null (Kolmogorov-Smirnov p "
            f"{stated_p(own['ks_p'])}).",
            f"Of {own['tested_sites']:,} tested sites, {own['share_p_below_5_percent']:.1%} have "
            f"p < 0.05, and {own['sites_at_5_percent_fdr']:,} pass a false-discovery rate of 5%.",
        ]

    def write(self, session: Session) -> None:
        note = convergence_note(self.converged)
        for name, columns in self.tables.items():
            session.write(f"{name}.tsv", format_table(columns))
        session.write("all-taxa.nwk", format_trees([self.whole_tree]))
        for stem, tree in zip(file_names(self.trees), self.trees.values(), strict=True):
            session.write(f"clade-trees/{stem}.nwk", format_trees([tree]))
        if recoding := self.recoding:
            sequences = recoding.alignment.sequences().items()
            lines = (f">{name}\n{letters.replace('-', '?')}\n" for name, letters in sequences)
            session.write("recoded.fasta", lines)
            if recoding.tree:
                session.write("recoded.nwk", format_trees([recoding.tree], note))
            if recoding.null_trees:
                session.write("recoded-null.nwk", format_trees(recoding.null_trees, note))
        for step in self.removal.steps if self.removal else ():
            if step.order:
                reduced = step.alignment(self.alignment)
                session.write(f"removal/{step.name}.fasta", format_fasta(reduced))
            homogeneous, final = step.trees.values()
            session.write(f"removal/{step.name}-homogeneous.nwk", format_trees([homogeneous]))
            own_note = convergence_note(step.converged)
            session.write(f"removal/{step.name}.nwk", format_trees([final], own_note))

    def __repr__(self) -> str:
        own = self.comparison.summary()
        return f"HeteropecillyResult(FDP {own['fdp']:.1%}, null {own['fdp_null']:.1%})"

    def _site_columns(self) -> Table:
        """Every site has a row. Those that were not tested are empty but for the reason."""
        count, tested = self.alignment.sites, self.comparison.observed.sites

        def spread(values: NDArray[Any]) -> NDArray[np.object_]:
            column = np.full(count, None, dtype=object)
            column[tested[~np.isnan(values)]] = values[~np.isnan(values)].tolist()
            return column

        columns = {name: spread(own) for name, own in self.comparison.site_columns().items()}
        reasons = reasons_left_out(self.alignment, self.clades)
        reasons[tested] = None
        return table(**columns | {"site": np.arange(1, count + 1)}, left_out=reasons)

    def _check_row(self, name: str, other: Comparison) -> Table:
        main, own = self.comparison.observed, other.observed
        _, here, there = np.intersect1d(main.sites, own.sites, return_indices=True)
        found = correlations(Ranked(main.neg_log_pip[here]), Ranked(own.neg_log_pip[there]))
        return table(check=name, **other.summary(), pip_correlation=found["correlation"][1])
