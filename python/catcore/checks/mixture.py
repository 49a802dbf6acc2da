"""The mixture test: hypotheses compared by leave-one-out site scores, each from its own chains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from catcore.checks.differences import against_the_best
from catcore.checks.posterior import Posterior, sample_on
from catcore.checks.scores import SWEEPS_PER_DRAW, site_scores, spaced
from catcore.composition.verdict import stated_p
from catcore.data.alignment import Alignment
from catcore.data.provenance import digest
from catcore.data.tables import Table, frame, records, table
from catcore.hypotheses.pvalues import LEVEL
from catcore.io.writers import format_sitelh, format_table
from catcore.sampling import Draw, SamplerSettings
from catcore.sampling.scoring import DrawScorer
from catcore.storage import Session

if TYPE_CHECKING:
    import polars as pl

OUTPUTS = ("tests.tsv", "scores.sitelh")

#: Long chains keep few draws of any short stretch. With fewer than this they are continued.
_ENOUGH_DRAWS = 16

_Chains = list[list[Draw]]


@dataclass(frozen=True, eq=False, repr=False)
class MixtureTest:
    model: str
    columns: Table
    #: A row for each hypothesis.
    site_scores: NDArray[np.float64]

    @property
    def tests(self) -> "pl.DataFrame":
        """A row for each hypothesis, in the order given."""
        return frame(self.columns)

    @property
    def best(self) -> str:
        return str(self.columns["tree"][self.columns["score"].argmax()])

    @property
    def rejected(self) -> list[str]:
        """The hypotheses that the test rejects at 5%."""
        return list(self.columns["tree"][self.columns["p"] < LEVEL])

    def sentences(self) -> list[str]:
        """One for each hypothesis but the best."""
        said = []
        for row in records(self.columns):
            if row["tree"] == self.best:
                continue
            if not row["se"]:
                said.append(f"“{self.best}” and “{row['tree']}” are the same tree.")
                continue
            test = "rejects" if row["p"] < LEVEL else "does not reject"
            said.append(
                f"“{self.best}” scores {-row['delta']:,.1f} log units above “{row['tree']}”, with "
                f"a standard error of {row['se']:,.1f}, so the mixture test {test} "
                f"“{row['tree']}” (p {stated_p(row['p'])})."
            )
        return said

    def summary(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "best": self.best,
            "rejected": self.rejected,
            "tests": records(self.columns),
        }

    def write(self, session: Session, prefix: str = "") -> None:
        session.write(f"{prefix}tests.tsv", format_table(self.columns))
        session.write(f"{prefix}scores.sitelh", format_sitelh(self.site_scores))

    def __repr__(self) -> str:
        return f"MixtureTest({self.model}, best {self.best!r}, rejected {self.rejected})"


def mixture_test(
    alignment: Alignment, posteriors: Mapping[str, Posterior], session: Session
) -> MixtureTest:
    """Hypotheses with one topology share one `Posterior`, and tie."""
    names = {each: name for name, each in reversed([*posteriors.items()])}
    distinct = list(dict.fromkeys(posteriors.values()))
    basis = digest([each.digest() for each in distinct])

    def part(stage: str, posterior: Posterior) -> Session:
        return session.stage(stage, basis).part(
            str(distinct.index(posterior) + 1), names[posterior]
        )

    span = _span([each.chains() for each in distinct])
    dense = [_dense(alignment, each, span, part("continuation", each)) for each in distinct]
    scores = {}
    for each, chains in zip(distinct, _matched(dense), strict=True):
        scorer = DrawScorer(alignment, each.guide, session.threads)
        scores[each] = site_scores(scorer, chains, part("scores", each), left_out=True)
    rows = [scores[each] for each in posteriors.values()]
    model = distinct[0].model.name
    columns = table(
        tree=list(posteriors),
        **against_the_best(rows),
        draws=[row.draws for row in rows],
        unstable_sites=[row.unstable_sites for row in rows],
        model=model,
        converged=[each.converged for each in posteriors.values()],
    )
    return MixtureTest(model, columns, np.array([row.sites for row in rows]))


def _matched(all_chains: Sequence[_Chains]) -> list[_Chains]:
    """For each hypothesis as many chains and draws, over as many sweeps.

    A harmonic mean is too high by an amount that shrinks with the effective number of draws. On a
    long alignment that can exceed the difference between two trees, so it must be the same in each.
    """
    number = min(map(len, all_chains))
    # The second cut is to the stretch that the sparsest draws really cover.
    for _ in range(2):
        span = _span(all_chains)
        all_chains = [[_last(chain, span) for chain in own[:number]] for own in all_chains]
    count = min(len(spaced(own[0])) for own in all_chains)
    return [[spaced(chain, count) for chain in own] for own in all_chains]


def _dense(alignment: Alignment, posterior: Posterior, span: int, session: Session) -> _Chains:
    """Chains with close draws over their last `span` sweeps, continued if they lack those."""
    chains = posterior.chains()
    if len(_last(chains[0], span)) >= min(span // SWEEPS_PER_DRAW, _ENOUGH_DRAWS):
        return chains
    settings = SamplerSettings(len(chains), sweeps=span + 1, burnin=0)
    return sample_on(
        alignment, posterior.guide, posterior.model, settings, session, posterior
    ).chains()


def _span(all_chains: Sequence[_Chains]) -> int:
    return min(own[0][-1].sweep - own[0][0].sweep for own in all_chains)


def _last(chain: Sequence[Draw], span: int) -> list[Draw]:
    return [draw for draw in chain if draw.sweep >= chain[-1].sweep - span]
