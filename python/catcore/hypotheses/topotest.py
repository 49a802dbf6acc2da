"""Which trees the data reject."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from catcore.arguments import (
    AlignmentLike,
    ModelLike,
    OutgroupLike,
    ProfilesLike,
    TreeLike,
    as_outgroup,
    as_tree,
    resolve_model,
)
from catcore.data.alignment import Alignment
from catcore.data.provenance import Input
from catcore.data.tables import Table, frame, records, table
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.hypotheses.fitting import Contender, Fits, check_fits, fit_hypotheses, with_guide
from catcore.hypotheses.pvalues import LEVEL, check_replicates, topology_tests
from catcore.hypotheses.stating import (
    HypothesesLike,
    SiteLikelihoodsLike,
    as_hypotheses,
    as_site_likelihoods,
)
from catcore.io.text import FilePath
from catcore.io.writers import format_table
from catcore.storage import ProgressCallback, Session, open_session

if TYPE_CHECKING:
    import polars as pl

OUTPUTS = ("tests.tsv", "trees/*.nwk", "trees/trees.sitelh", "trees/*.sitefreq")


@dataclass(frozen=True, eq=False, repr=False)
class TopologyTests:
    fits: Fits
    columns: Table

    @property
    def tests(self) -> "pl.DataFrame":
        """A row for each hypothesis, in the order given."""
        return frame(self.columns)

    @property
    def trees(self) -> Mapping[str, Tree]:
        return self.fits.trees

    @property
    def best(self) -> str:
        return self.fits.names[self.columns["behind"].argmin()]

    @property
    def rejected(self) -> list[str]:
        """The hypotheses that AU rejects at 5%."""
        return list(self.columns["tree"][self.columns["au"] < LEVEL])

    def summary(self) -> dict[str, Any]:
        return {
            "model": self.fits.model,
            **({} if self.fits.converged is None else {"converged": self.fits.converged}),
            "best": self.best,
            "rejected": self.rejected,
            "tests": records(self.columns),
        }

    def write(self, session: Session, outgroup: Sequence[str] = ()) -> None:
        session.write("tests.tsv", format_table(self.columns))
        self.fits.write(session, "trees", outgroup)

    def __repr__(self) -> str:
        return f"TopologyTests({self.fits.model}, best {self.best!r}, rejected {self.rejected})"


def test_topologies(
    alignment: AlignmentLike | None = None,
    trees: HypothesesLike | None = None,
    model: ModelLike | None = None,
    *,
    profiles: ProfilesLike | None = None,
    guide: TreeLike | None = None,
    sitelh: SiteLikelihoodsLike | None = None,
    replicates: int | None = None,
    outgroup: OutgroupLike | None = None,
    out: FilePath | None = None,
    threads: int | None = None,
    seed: int | None = None,
    walltime: float | None = None,
    progress: ProgressCallback | None = None,
) -> TopologyTests:
    """Fits each hypothesis, and tests them all by resampling sites.

    `trees` is a list of hypotheses or a mapping from their names: each a tree, a constraint, a
    list of taxa that form a clade, or a file of those. `model` and `profiles` are as in
    `infer_tree`, and a +PMSF model gets one set of profiles for all, on `guide` or else on the
    LG+F+G4 tree. `sitelh` gives ready site log-likelihoods in place of all of these.
    `replicates` is by default 10,000, or 50,000 if that leaves an AU p-value imprecise.
    """
    inputs: dict[str, Input | None]
    if sitelh is not None:
        if any(given is not None for given in (alignment, trees, model, profiles, guide, outgroup)):
            raise InputError(
                "ready site log-likelihoods are tested as they are, so leave out the alignment, "
                "--trees, -m, --profiles, --guide and --outgroup"
            )
        parts = as_site_likelihoods(sitelh)
        fits = Fits.from_rows(parts)
        names, model_name, outgroup = fits.names, fits.model, ()
        inputs = {f"sitelh {index}": part for index, part in enumerate(parts, 1)}
    elif alignment is None or trees is None:
        raise InputError("give an alignment and --trees, or ready site log-likelihoods (--sitelh)")
    else:
        alignment, hypotheses = as_hypotheses(alignment, trees)
        resolved = resolve_model(alignment, model, profiles)
        (resolved,), guide = with_guide(alignment, [resolved], as_tree(guide), None)
        check_fits(alignment, resolved, threads, hypotheses)
        names, model_name = tuple(each.name for each in hypotheses), resolved.model.name
        outgroup = as_outgroup(outgroup, alignment.names)
        inputs = {"alignment": alignment, "model": resolved.model, "profiles": resolved.profiles}
        inputs["guide"] = guide
        inputs |= {f"hypothesis {index}": each for index, each in enumerate(hypotheses, 1)}
    check_replicates(replicates, len(names))
    with open_session(
        "topotest",
        inputs=inputs,
        settings={"model": model_name},
        adjustable={"hypotheses": names, "replicates": replicates, "outgroup": outgroup},
        outputs=OUTPUTS,
        out=out,
        threads=threads,
        seed=seed,
        walltime=walltime,
        progress=progress,
    ) as session:
        if isinstance(alignment, Alignment):
            fits = fit_hypotheses(alignment, hypotheses, Contender(resolved), session)
        tests = topology_tests(names, fits.site_log_likelihoods, replicates, session)
        result = TopologyTests(fits, table(**tests, model=fits.model, converged=fits.converged))
        session.remove(OUTPUTS)
        result.write(session, outgroup)
        session.finish(result.summary())
    return result


# Keeps pytest from collecting this from users' tests that import it.
test_topologies.__test__ = False  # type: ignore[attr-defined]
