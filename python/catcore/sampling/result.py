"""What the sampler found, and its files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from catcore.data.model import Model
from catcore.data.profiles import Profiles, keff
from catcore.data.tables import frame
from catcore.data.tree import Tree
from catcore.io.writers import (
    convergence_note,
    format_paml,
    format_sitefreq,
    format_table,
    format_trees,
)
from catcore.sampling.convergence import Verdict, traced
from catcore.sampling.draws import DRAWS_FILE, Draw, write_draws
from catcore.storage import Session

if TYPE_CHECKING:
    import polars as pl

OUTPUTS = (
    "guide.nwk",
    "profiles.sitefreq",
    "exchangeabilities.paml",
    "sites.tsv",
    "chain*.trace",
    "convergence.tsv",
    DRAWS_FILE,
)


@dataclass(frozen=True, eq=False, repr=False)
class ProfilesResult:
    """Posterior means, pooled over the chains after their burn-in."""

    model: Model
    guide: Tree
    profiles: Profiles
    #: Estimated under GTR, with a mean of one. Otherwise the model's own.
    exchangeabilities: NDArray[np.float64]
    #: Each site's gamma rate. Its profile's own speed is not included.
    rates: NDArray[np.float64]
    verdict: Verdict
    #: Whether the chains reached the cap on sweeps without converging.
    capped: bool
    #: About 100 full states from each chain.
    draws: tuple[Draw, ...]
    _traces: NDArray[np.float64]

    @property
    def converged(self) -> bool:
        return self.verdict.converged

    @property
    def burnin(self) -> int:
        return self.verdict.burnin

    @property
    def sweeps(self) -> int:
        """Per chain, burn-in included."""
        return self.verdict.sweeps

    @property
    def sites(self) -> "pl.DataFrame":
        return frame(self._site_columns())

    @property
    def convergence(self) -> "pl.DataFrame":
        return frame(self.verdict.columns())

    @property
    def traces(self) -> list["pl.DataFrame"]:
        """One for each chain, burn-in included."""
        return [frame(columns) for columns in self.trace_columns()]

    def last_draws(self) -> list[Draw]:
        """The latest of each chain."""
        return list({draw.chain: draw for draw in self.draws}.values())

    def trace_columns(self) -> list[dict[str, NDArray[Any]]]:
        """The traces as plain arrays."""
        return [self._trace_columns(rows) for rows in self._traces]

    def summary(self) -> dict[str, Any]:
        return {
            "model": self.model.name,
            "converged": self.converged,
            "verdict": convergence_note(self.converged) or "converged",
            "capped": self.capped,
            "sweeps": self.sweeps,
            "burnin": self.burnin,
            "components": self.verdict.mean[self.verdict.statistics.index("Nmode")],
            "min_ess": self.verdict.ess.min(),
            "max_rhat": self.verdict.rhat.max(),
            "max_rel_diff": self.verdict.rel_diff.max(),
            "keff_rms": self.verdict.keff_rms,
        }

    def write(self, session: Session, outgroup: Sequence[str] = (), prefix: str = "") -> None:
        if session.folder is None:
            return
        note = convergence_note(self.converged)
        session.write(f"{prefix}guide.nwk", format_trees([self.guide.rooted_on(outgroup)]))
        session.write(f"{prefix}profiles.sitefreq", format_sitefreq(self.profiles))
        session.write(
            f"{prefix}exchangeabilities.paml", format_paml(self.exchangeabilities, note=note)
        )
        session.write(f"{prefix}sites.tsv", format_table(self._site_columns()))
        session.write(f"{prefix}convergence.tsv", format_table(self.verdict.columns()))
        for chain, columns in enumerate(self.trace_columns(), 1):
            session.write(f"{prefix}chain{chain}.trace", format_table(columns))
        write_draws(session.folder.path / prefix, self.guide, self.draws)

    def __repr__(self) -> str:
        verdict = self.summary()["verdict"]
        return f"ProfilesResult({self.model.name}, {self.sweeps} sweeps, {verdict})"

    def _site_columns(self) -> dict[str, Any]:
        return {
            "site": np.arange(1, self.profiles.sites + 1),
            "keff": keff(self.profiles),
            "rate": self.rates,
            "converged": [self.converged] * self.profiles.sites,
        }

    def _trace_columns(self, rows: NDArray[np.float64]) -> dict[str, Any]:
        columns = dict(zip(traced(self.model), rows.T, strict=False))
        # tracecomp skips three columns, of which `topo` is the time spent on the topology.
        return {
            "iter": np.arange(len(rows)),
            "time": columns.pop("time").round(6),
            "topo": np.zeros(len(rows), dtype=np.int64),
            **columns,
            "Nmode": columns["Nmode"].astype(np.int64),
        }
