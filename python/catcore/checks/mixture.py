"""The mixture test: hypotheses compared by their leave-one-out site scores under CAT.

On a long alignment two chains' scores differ by tens of log units by chance, since each has its
own components. So each draw scores its own tree and the other with the same components, and the
noise cancels in the ratio. A draw may favour the tree that it was sampled on, so the difference
is the mean of that from one tree's chains and that from the other's.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from catcore.checks.differences import against_the_best
from catcore.checks.posterior import Posterior
from catcore.checks.scores import Scores, log_means, spaced
from catcore.composition.verdict import stated_p
from catcore.data.alignment import Alignment
from catcore.data.provenance import digest
from catcore.data.tables import Table, frame, records, table
from catcore.hypotheses.pvalues import LEVEL
from catcore.io.writers import format_sitelh, format_table
from catcore.sampling import Draw
from catcore.sampling.scoring import DrawScorer
from catcore.storage import Session

if TYPE_CHECKING:
    import polars as pl

OUTPUTS = ("tests.tsv", "scores.sitelh")

_Values = NDArray[np.float64]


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
    distinct = list(dict.fromkeys(posteriors.values()))
    rows = [distinct.index(each) for each in posteriors.values()]
    stage = session.stage("scores", digest([each.digest() for each in distinct]))
    scorers = [DrawScorer(alignment, each.guide, session.threads) for each in distinct]
    found = [
        _from_chains(distinct, scorers, at, stage.part(str(at + 1), [*posteriors][rows.index(at)]))
        for at in range(len(distinct))
    ]
    # What the tree of each column gains on that of each row, in the row's chains.
    gains = np.array([[each.sites.sum() for each in own] for _, own in found])
    best = int((gains - gains.T).max(axis=1).argmin())
    scores = [
        _paired(found[best][0], found[best][1][at], own[best]) for at, (_, own) in enumerate(found)
    ]
    model = distinct[0].model.name
    columns = table(
        tree=list(posteriors),
        **against_the_best([scores[at] for at in rows]),
        delta_own_chains=0 - gains[rows, best],
        delta_best_chains=gains[best, rows],
        draws=[sum(len(spaced(chain)) for chain in each.chains()) for each in posteriors.values()],
        model=model,
        converged=[each.converged for each in posteriors.values()],
    )
    return MixtureTest(model, columns, np.array([scores[at].sites for at in rows]))


def _from_chains(
    posteriors: Sequence[Posterior], scorers: Sequence[DrawScorer], at: int, session: Session
) -> tuple[_Values, list[Scores]]:
    """One tree's leave-one-out scores, and what each tree gains on them in its chains."""
    own = posteriors[at]
    moves = [
        (scorer, _mover(own, each))
        for scorer, each in zip(scorers, posteriors, strict=True)
        if each is not own
    ]

    def logs(draw: Draw) -> _Values:
        others = [(scorer, move(draw.lengths)) for scorer, move in moves]
        values = scorers[at].mixture(draw, session.seed, left_out=True, others=others)
        # Weighting a draw by 1/L takes the site out of the posterior.
        return np.concatenate([-values[:1], values[1:] - values[0]])

    reciprocal, *gains = log_means(logs, [spaced(chain) for chain in own.chains()], session)
    gains.insert(at, Scores(np.zeros_like(reciprocal.sites)))
    return -reciprocal.sites, gains


def _mover(source: Posterior, target: Posterior) -> Callable[[_Values], _Values]:
    """Takes a draw's lengths to the other tree, each as far from its mean as it was."""
    before, after = (
        np.mean([draw.lengths / draw.lengths.sum() for draw in each.draws], axis=0)
        for each in (source, target)
    )
    old, new = source.guide.shared_branches(target.guide)
    # The two chains' units differ, and most branches keep their length.
    after /= np.exp(np.median(np.log(after[new] / before[old])))

    def moved(lengths: _Values) -> _Values:
        result: _Values = after * lengths.sum()
        result[new] = lengths[old] * after[new] / before[old]
        return result

    return moved


def _paired(base: _Values, there: Scores, back: Scores) -> Scores:
    return Scores(
        base + (there.sites - back.sites) / 2,
        (there.total_variance + back.total_variance) / 4,
        (there.site_variance + back.site_variance) / 4,
    )
