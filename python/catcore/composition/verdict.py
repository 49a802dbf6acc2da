"""What the constraint analysis concludes about two hypotheses under one model."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from catcore.hypotheses.pvalues import LEVEL


class Sum(NamedTuple):
    """A sum of lnL(B) - lnL(A) over some sites, and its 95% interval."""

    delta: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """0 if the interval holds zero."""
        return (min(self) > 0) - (max(self) < 0)

    def __str__(self) -> str:
        return f"{self.delta:+,.1f}, 95% interval {self.low:+,.1f} to {self.high:+,.1f}"


@dataclass(frozen=True)
class Verdict:
    model: str
    hypothesis_a: str
    hypothesis_b: str
    total: Sum
    #: The sites up to the median Keff, and the rest.
    below: Sum
    above: Sum
    median_keff: float
    #: The AU p-value of the loser, in a test of these two alone.
    au: float
    is_tie: bool
    genes: int = 0
    #: The fewest genes without which the loser would win. None without genes, or if no set does.
    genes_to_reverse: int | None = None

    @property
    def winner(self) -> str | None:
        return None if self.is_tie else self._backed(self.total)

    @property
    def loser(self) -> str | None:
        if self.is_tie:
            return None
        return self.hypothesis_a if self.total.delta > 0 else self.hypothesis_b

    @property
    def conflict(self) -> bool:
        return not self.is_tie and self.below.sign * self.above.sign < 0

    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {
            "model": self.model,
            "hypothesis_a": self.hypothesis_a,
            "hypothesis_b": self.hypothesis_b,
            "winner": self.winner,
            "conflict": self.conflict,
            "au": self.au,
            "median_keff": self.median_keff,
        }
        for name, part in {"delta": self.total, "below": self.below, "above": self.above}.items():
            summary |= {name: part.delta, f"{name}_low": part.low, f"{name}_high": part.high}
        return {**summary, "genes_to_reverse": self.genes_to_reverse}

    def sentences(self) -> list[str]:
        if self.is_tie:
            return [f"“{self.hypothesis_a}” and “{self.hypothesis_b}” tie: they fit as one tree."]
        test = "rejects" if self.au < LEVEL else "does not reject"
        said = [
            f"“{self.winner}” wins by {abs(self.total.delta):,.1f} log units, and AU {test} "
            f"“{self.loser}” (p {stated_p(self.au)}).",
            f"{'Conflict' if self.conflict else 'No conflict'}: the sites below the median Keff "
            f"({self.median_keff:.1f}) {self._leaning(self.below)}, and those above it "
            f"{self._leaning(self.above)}.",
        ]
        if count := self.genes_to_reverse:
            said.append(f"“{self.loser}” would win without {count:,} of the {self.genes:,} genes.")
        return said

    def __str__(self) -> str:
        return f"{self.model}: {' '.join(self.sentences())}"

    def _backed(self, part: Sum) -> str:
        return self.hypothesis_b if part.delta > 0 else self.hypothesis_a

    def _leaning(self, part: Sum) -> str:
        backed = f"“{self._backed(part)}”" if part.sign else "neither clearly"
        return f"back {backed} (Δ {part})"


def stated_p(p: float) -> str:
    """A p-value from resampling, to the digits that it can bear."""
    return "< 0.001" if p < 0.001 else f"= {p:.3f}"
