"""`cca`: checks the whole plan, fits every hypothesis under every model, and draws the result."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from catcore import composition, figures
from catcore.arguments import (
    AlignmentLike,
    ModelLike,
    OutgroupLike,
    ProfilesLike,
    ResolvedModel,
    TreeLike,
    as_outgroup,
    as_tree,
    is_run_folder,
)
from catcore.composition import Binning, CcaResult, analyse_constraint
from catcore.composition.constraint import DEFAULT_BINS, INTERVAL_REPLICATES
from catcore.composition.inputs import (
    GenesLike,
    KeffDefinition,
    KeffLike,
    as_genes,
    as_keff,
    resolve_models,
)
from catcore.data.alignment import Alignment
from catcore.data.hypothesis import Hypothesis
from catcore.data.provenance import Input, located
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.hypotheses import (
    DEFAULT_REPLICATES,
    Contender,
    Fits,
    HypothesesLike,
    SiteLikelihoodsLike,
    as_hypotheses,
    as_site_likelihoods,
    check_fits,
    check_replicates,
    fit_hypotheses,
    with_guide,
)
from catcore.hypotheses.fitting import GIVEN
from catcore.inference import default_guide
from catcore.io.text import FilePath
from catcore.pipeline.folders import alignment_of, as_list, trees_of
from catcore.storage import ProgressCallback, Session, open_session, require_memory

MAX_HYPOTHESES = 12
OUTPUTS = (
    *composition.result.OUTPUTS,
    *figures.patterns("cca", "cca-*-vs-*", "genes", "genes-*-vs-*", "keff"),
)


@dataclass(frozen=True)
class _ToFit:
    alignment: Alignment
    hypotheses: Sequence[Hypothesis]
    models: Sequence[ResolvedModel]
    #: That of the +PMSF models, unless it has yet to be found.
    guide: Tree | None

    @property
    def sites(self) -> int:
        return self.alignment.sites

    def names(self) -> tuple[list[str], list[str]]:
        """Those of the models, and of the hypotheses."""
        return [each.model.name for each in self.models], [each.name for each in self.hypotheses]

    def inputs(self) -> dict[str, Input | None]:
        inputs: dict[str, Input | None] = {"alignment": self.alignment, "guide": self.guide}
        for index, each in enumerate(self.models, 1):
            inputs |= {f"model {index}": each.model, f"profiles {index}": each.profiles}
        return inputs | {f"hypothesis {at}": each for at, each in enumerate(self.hypotheses, 1)}

    def fits(self, session: Session) -> list[Fits]:
        models = self.models
        if self.guide is None and any(each.model.makes_profiles for each in models):
            guide = default_guide(self.alignment, session)
            models, _ = with_guide(self.alignment, models, None, guide)
        return [
            fit_hypotheses(
                self.alignment,
                self.hypotheses,
                Contender(each),
                session.part(f"model{index}"),
            )
            for index, each in enumerate(models, 1)
        ]


class _Ready:
    """Site log-likelihoods that need no fitting."""

    def __init__(self, by_model: Mapping[str, SiteLikelihoodsLike]) -> None:
        self._parts = {model: as_site_likelihoods(given) for model, given in by_model.items()}
        self._fits = [Fits.from_rows(parts, model) for model, parts in self._parts.items()]
        first = self._fits[0]
        self.sites = first.site_log_likelihoods.shape[1]
        for fits in self._fits:
            if fits.site_log_likelihoods.shape != first.site_log_likelihoods.shape:
                raise InputError(f"{fits.model} and {first.model} differ in their trees or sites")

    def names(self) -> tuple[list[str], list[str]]:
        return list(self._parts), list(self._fits[0].names)

    def inputs(self) -> dict[str, Input | None]:
        parts = [part for own in self._parts.values() for part in own]
        return {f"sitelh {index}": part for index, part in enumerate(parts, 1)}

    def fits(self, _: Session) -> list[Fits]:
        names = self._fits[0].names
        return [Fits(each.model, names, each.site_log_likelihoods, {}) for each in self._fits]


def cca(
    alignment: AlignmentLike | None = None,
    trees: HypothesesLike | None = None,
    model: ModelLike | Sequence[ModelLike] | None = None,
    *,
    profiles: ProfilesLike | Sequence[ProfilesLike] | None = None,
    guide: TreeLike | None = None,
    keff: KeffLike | None = None,
    keff_definition: KeffDefinition = "simpson",
    sitelh: SiteLikelihoodsLike | Sequence[SiteLikelihoodsLike] | None = None,
    partitions: GenesLike | None = None,
    bins: int = DEFAULT_BINS,
    quantiles: bool = False,
    replicates: int = DEFAULT_REPLICATES,
    formats: str | Sequence[str] = figures.FORMATS,
    outgroup: OutgroupLike | None = None,
    out: FilePath | None = None,
    threads: int | None = None,
    seed: int | None = None,
    walltime: float | None = None,
    progress: ProgressCallback | None = None,
) -> CcaResult:
    """Compositional constraint analysis: do the constrained sites and the others agree?

    `trees` are hypotheses, as in `test_topologies`. `model` is one model, several, or "paper".
    Only those that say +CAT-PMSF use `profiles`, which also give Keff unless `keff` does. The
    folder of a finished `run` can take the alignment's place, and then brings the profiles and, by
    default, its two trees. +PMSF models get their profiles on `guide`: by default the first run's,
    or else the LG+F+G4 tree.

    `sitelh` gives ready site log-likelihoods in place of the alignment and the trees. With several
    models, which are then only labels, it is a list with an entry for each.
    """
    models, sources = as_list(model), as_list(profiles)
    if is_run_folder(alignment):
        sources, alignment = sources or [alignment], alignment_of(alignment)
    keff = keff if keff is not None else next(iter(sources), None)
    if keff is None:
        raise InputError("the bins need each site's Keff: give --profiles or --keff")
    plan: _ToFit | _Ready
    converged = None
    if sitelh is not None:
        if any(given is not None for given in (alignment, trees, guide, outgroup)):
            raise InputError(
                "ready site log-likelihoods are used as they are, so leave out the alignment, "
                "--trees, --guide and --outgroup"
            )
        plan, outgroup = _Ready(_by_model(sitelh, models)), ()
        site_keff = as_keff(keff, keff_definition, None)
    else:
        if alignment is None:
            raise InputError("give an alignment, a run folder, or site log-likelihoods (--sitelh)")
        alignment, hypotheses = as_hypotheses(alignment, trees or trees_of(sources))
        resolved, runs = resolve_models(alignment, models, sources)
        usual = runs[0].guide if runs else None
        resolved, guide = with_guide(alignment, resolved, as_tree(guide), usual)
        for each in resolved:
            check_fits(alignment, each, threads, hypotheses)
        plan = _ToFit(alignment, hypotheses, resolved, guide)
        partitions = partitions or alignment.genes
        converged = all(run.converged for run in runs) if runs else None
        outgroup = as_outgroup(outgroup, alignment.names)
        site_keff = as_keff(keff, keff_definition, alignment)
    if (sites := site_keff.values.shape[1]) != plan.sites:
        message = f"there is Keff for {sites:,} sites, but there are {plan.sites:,}"
        raise InputError(located(site_keff.source, message))
    binning, genes = Binning(bins, bool(quantiles)), as_genes(partitions, sites)
    formats = figures.as_formats(formats)
    model_names, names = plan.names()
    _check_size(len(model_names), len(names), sites, 2 * bins + len(genes.names if genes else ()))
    check_replicates(replicates, len(names), len(model_names))
    with open_session(
        "cca",
        inputs={**plan.inputs(), "Keff": site_keff},
        settings={"models": model_names, "keff_definition": keff_definition},
        adjustable={
            "bins": bins,
            "quantiles": binning.quantiles,
            "partitions": genes and genes.provenance(),
            "replicates": replicates,
            "outgroup": outgroup,
        },
        outputs=OUTPUTS,
        out=out,
        threads=threads,
        seed=seed,
        walltime=walltime,
        progress=progress,
    ) as session:
        result = analyse_constraint(
            plan.fits(session),
            site_keff.values[0],
            session,
            binning=binning,
            genes=genes,
            replicates=replicates,
            converged=converged,
        )
        if session.folder is not None:
            session.remove(OUTPUTS)
            result.write(session, outgroup)
            drawn = {**figures.cca_figures(result), "keff": figures.keff_figure(result.keff)}
            figures.write_figures(session, drawn, formats)
            session.finish(result.summary())
    return result


def _by_model(sitelh: Any, labels: Sequence[object]) -> dict[str, SiteLikelihoodsLike]:
    if len(labels) < 2:
        return {str(labels[0]) if labels else GIVEN: sitelh}
    if not len(as_list(sitelh)) == len(labels) == len(set(labels)):
        raise InputError("each --sitelh needs its own -m, as a label")
    return dict(zip(map(str, labels), sitelh, strict=True))


def _check_size(models: int, hypotheses: int, sites: int, groups: int) -> None:
    if hypotheses > MAX_HYPOTHESES:
        raise InputError(
            f"{hypotheses:,} hypotheses are past the limit of {MAX_HYPOTHESES} for an analysis of "
            "every pair; `catcore topotest` can narrow them down"
        )
    comparisons = models * math.comb(hypotheses, 2)
    require_memory(comparisons * (80 * sites + 32 * groups * INTERVAL_REPLICATES), "the analysis")
