"""The stopping rule, and the choice of burn-in."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from catcore.data.model import Model
from catcore.data.profiles import keff
from catcore.sampling.diagnostics import effective_size, relative_difference, split_rhat
from catcore.sampling.record import COLUMNS, Record

MIN_ESS = 100
MAX_RHAT = 1.05
MAX_KEFF_RMS = 0.7


@dataclass(frozen=True, eq=False)
class Verdict:
    """The arrays have an entry for each of `statistics`. What too few sweeps cannot tell is NaN."""

    sweeps: int
    burnin: int
    statistics: tuple[str, ...]
    mean: NDArray[np.float64]
    sd: NDArray[np.float64]
    ess: NDArray[np.float64]
    rhat: NDArray[np.float64]
    rel_diff: NDArray[np.float64]
    #: The largest root mean square difference in per-site Keff between two chains.
    keff_rms: float

    @property
    def converged(self) -> bool:
        return bool(
            self.ess.min() >= MIN_ESS
            and self.rhat.max() <= MAX_RHAT
            and self.keff_rms <= MAX_KEFF_RMS
        )

    def sweeps_needed(self) -> float:
        """A forecast of the whole length, from how each figure shrinks with more draws."""
        shortfalls = [
            1.0,
            MIN_ESS / self.ess.min(),
            (self.rhat.max() - 1) / (MAX_RHAT - 1),
            (self.keff_rms / MAX_KEFF_RMS) ** 2,
        ]
        return float(self.burnin + (self.sweeps - self.burnin) * np.nanmax(shortfalls))

    def columns(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in ("mean", "sd", "ess", "rhat", "rel_diff")}
        rows = len(self.statistics)
        return {
            "statistic": self.statistics,
            **figures,
            "keff_rms": np.full(rows, self.keff_rms),
            "converged": [self.converged] * rows,
        }


def traced(model: Model) -> tuple[str, ...]:
    """The columns of the trace. Exchangeabilities have theirs only when they are free."""
    return COLUMNS if model.exchangeabilities is None else COLUMNS[:-2]


def next_check(sweeps: int) -> int:
    """The first time after `sweeps` at which the rule is tried: at most 6% later, in a long run."""
    step = max(64, (1 << sweeps.bit_length()) // 32)
    return (sweeps // step + 1) * step


def judge(record: Record, model: Model) -> Verdict:
    """The verdict under the burn-in that leaves the slowest statistic the most effective draws."""
    fixed = ("time",) if model.shape is None else ("time", "alpha")
    statistics = tuple(name for name in traced(model) if name not in fixed)
    traces = [record.traces[:, :, COLUMNS.index(name)] for name in statistics]
    sizes = {
        burnin: np.array([effective_size(trace[:, burnin:]) for trace in traces])
        for burnin in record.burnins()
    }
    burnin = max(sizes, key=lambda burnin: (np.nan_to_num(sizes[burnin].min()), burnin))
    kept = [trace[:, burnin:] for trace in traces]
    return Verdict(
        sweeps=record.sweeps,
        burnin=burnin,
        statistics=statistics,
        mean=np.array([draws.mean() for draws in kept]),
        sd=np.array([draws.std() for draws in kept]),
        ess=sizes[burnin],
        rhat=np.array([split_rhat(draws) for draws in kept]),
        rel_diff=np.array([relative_difference(draws) for draws in kept]),
        keff_rms=_keff_disagreement(record, burnin),
    )


def _keff_disagreement(record: Record, burnin: int) -> float:
    if record.settings.chains > 1:
        parts = list(record.means("profiles", burnin))
    elif later := [mark for mark in record.marks if mark > burnin]:
        middle = min(later, key=lambda mark: abs(2 * mark - burnin - record.sweeps))
        parts = [*record.means("profiles", burnin, middle), *record.means("profiles", middle)]
    else:
        return np.nan
    pairs = combinations([keff(part.clip(min=0)) for part in parts], 2)
    return max(float(np.sqrt(np.mean((first - second) ** 2))) for first, second in pairs)
