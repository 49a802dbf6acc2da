"""What a run concludes when its final tree contradicts its guide."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from catcore.checks.comparison import sample_each
from catcore.checks.mixture import MixtureTest, mixture_test
from catcore.checks.posterior import Posterior
from catcore.data.alignment import Alignment
from catcore.data.tree import Tree
from catcore.sampling import ProfilesResult, SamplerSettings
from catcore.storage import Session

_LEAST_SWEEPS = 512


class Change(NamedTuple):
    """The mixture test of the hypotheses "guide" and "final"."""

    test: MixtureTest

    @property
    def verdict(self) -> Literal["supported", "contradicted", "unresolved"]:
        if not self.test.rejected:
            return "unresolved"
        return "supported" if self.test.best == "final" else "contradicted"

    @property
    def headline(self) -> str:
        return {
            "supported": "The data back the change from the guide.",
            "contradicted": "The data back the guide, and not the final tree.",
            "unresolved": "The mixture test does not settle the change from the guide.",
        }[self.verdict]

    @property
    def detail(self) -> str:
        return (
            f"{self.test.sentences()[0]} Unlike AU and the bootstrap, this test does not take "
            "the site profiles as known."
        )


def follow_up(chains: int, sweeps: int) -> SamplerSettings:
    """Chains that start where others ended need only forget the old tree's branch lengths.

    They are not run to the stopping rule: their noise enters the test's standard error.
    """
    length = min(sweeps, max(_LEAST_SWEEPS, sweeps // 8))
    return SamplerSettings(chains, length, length // 4)


def weigh_change(
    alignment: Alignment,
    trees: Mapping[str, Tree],
    sampled: Sequence[ProfilesResult],
    session: Session,
) -> Change:
    """`sampled` are the chains that the run already has."""
    known, last = [Posterior.of(each) for each in sampled], sampled[-1]
    settings = follow_up(len(last.last_draws()), last.sweeps)
    posteriors = sample_each(alignment, trees, last.model, settings, session, known)
    return Change(mixture_test(alignment, posteriors, session))
