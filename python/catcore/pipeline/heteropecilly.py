"""`heteropecilly`: checks the whole plan, runs the protocol, and writes its report."""

import logging
from collections.abc import Sequence

from catcore import figures, shifts
from catcore.arguments import AlignmentLike, MixtureLike, ModelLike, TreeLike, as_model
from catcore.data.alignment import MAX_TAXA, MIN_TAXA
from catcore.data.counts import require_count
from catcore.data.names import duplicates, listed
from catcore.errors import InputError
from catcore.figures import shifts as shift_figures
from catcore.io.text import FilePath
from catcore.pipeline.folders import as_list
from catcore.pipeline.reporting import REPORT, write_report
from catcore.report.shifts import shift_sections
from catcore.sampling import SamplerSettings
from catcore.shifts import HeteropecillyResult, Settings, Stability, Steps, removal
from catcore.shifts.inputs import CladesLike, GroupsLike, as_groups
from catcore.shifts.jobs import CAT
from catcore.shifts.settings import DEFAULT_NULL_MODEL
from catcore.shifts.steps import as_common_profiles
from catcore.storage import ProgressCallback, Scheduler, open_session

OUTPUTS = (
    REPORT,
    *shifts.OUTPUTS,
    *(f"figures/{name}" for name in figures.patterns(*shift_figures.NAMES)),
)


def heteropecilly(
    alignment: AlignmentLike,
    clades: CladesLike,
    model: ModelLike | None = None,
    *,
    tree: TreeLike | None = None,
    profiles: MixtureLike | None = None,
    clusters: int | None = None,
    stable_distance: float | None = None,
    stable_sites: int | None = None,
    stable_share: float | None = None,
    threshold: float = Settings.threshold,
    replicates: int = Settings.replicates,
    null_model: ModelLike = DEFAULT_NULL_MODEL,
    sample: int = Settings.sample,
    check_profiles: MixtureLike | Sequence[MixtureLike] | None = None,
    check_taxa: int | Sequence[int] | None = None,
    follow: GroupsLike | None = None,
    removal_steps: int | None = None,
    removal_model: ModelLike | None = None,
    chains: int = 2,
    sweeps: int | None = None,
    burnin: int | None = None,
    max_sweeps: int | None = None,
    formats: str | Sequence[str] = "svg",
    out: FilePath | None = None,
    threads: int | None = None,
    seed: int | None = None,
    walltime: float | None = None,
    progress: ProgressCallback | None = None,
    scheduler: Scheduler | None = None,
) -> HeteropecillyResult:
    """Finds the sites whose amino-acid profile differs between clades.

    `clades` is a table or a labelled tree, `{clade: taxa}` or `{taxon: clade}`. Topologies are cut
    from `tree`, or else inferred under `model` (WAG+G4). `profiles`, such as "C20", replaces the
    `clusters` (25) common profiles that CAT would find. The CAT mixtures are learnt from at most
    `sample` sites (0 for all), and every informative site is then tested.

    `check_profiles` and `check_taxa` repeat the comparison with other profiles, and with so many
    taxa in each clade. `follow` asks for progressive removal, and names the groups to follow.
    """
    rule = {"distance": stable_distance, "sites": stable_sites, "share": stable_share}
    stability = {name: value for name, value in rule.items() if value is not None}
    if profiles is not None and (stability or clusters is not None):
        raise InputError("given profiles are used as they are: leave out --clusters and --stable-*")
    if not follow and (removal_steps is not None or removal_model is not None):
        raise InputError("progressive removal needs a group to follow (--follow)")
    settings = Settings(
        clusters=Settings.clusters if clusters is None else clusters,
        stability=Stability(**stability),  # type: ignore[arg-type]
        threshold=threshold,
        replicates=replicates,
        sample=sample,
        sampler=SamplerSettings(chains, sweeps, burnin, max_sweeps),
    )
    given = {"tree": tree, "model": model, "profiles": profiles, "null_model": null_model}
    steps = Steps(alignment, clades, **given, settings=settings, threads=threads)  # type: ignore[arg-type]
    other_sets, sizes = list(map(as_common_profiles, as_list(check_profiles))), as_list(check_taxa)
    for size in sizes:
        require_count(size, MIN_TAXA, MAX_TAXA, "taxa in each clade of a check")
    if twice := duplicates([*(each.name for each in other_sets), *map(str, sizes)]):
        raise InputError(f"each check needs its own name, but {listed(twice)} has several")
    groups = as_groups(follow or (), steps.given_clades, steps.alignment)
    count = removal.DEFAULT_STEPS if removal_steps is None else removal_steps
    pmsf = as_model(removal_model or CAT).for_sampling()
    formats = figures.as_formats(formats, steps.alignment.taxa)
    steps.check(len(other_sets) + len(sizes))
    if groups:
        removal.check_removal(steps, count, pmsf)
    topologies = steps.model if steps.given_tree is None else None
    with open_session(
        "heteropecilly",
        inputs={
            "alignment": steps.alignment,
            "set of clades": steps.given_clades,
            "tree": steps.given_tree,
            "model": topologies,
            "set of profiles": steps.given_profiles,
            "null model": steps.null_model,
        },
        settings={
            "model": topologies and topologies.name,
            "null_model": steps.null_model.name,
            **settings.identity(),
        },
        adjustable={
            **settings.adjustable(),
            "profiles": steps.given_profiles and steps.given_profiles.name,
            "check_profiles": [each.name for each in other_sets],
            "check_taxa": sizes,
            "removal": {"follow": groups, "steps": count, "model": pmsf.name} if groups else None,
        },
        outputs=OUTPUTS,
        out=out,
        threads=threads,
        seed=seed,
        walltime=walltime,
        progress=progress,
        scheduler=scheduler,
    ) as session:
        steps.session = session
        # They are in the results too, but a mistake in the clades is best seen before the work.
        for note in steps.notes:
            logging.getLogger("catcore").warning("%s", note)
        comparison = steps.comparison
        variants = [*map(steps.with_profiles, other_sets), *map(steps.with_taxa, sizes)]
        result = HeteropecillyResult(
            alignment=steps.alignment,
            clades=steps.clades,
            notes=steps.notes,
            trees=steps.trees,
            whole_tree=steps.whole_tree,
            stable=steps.stable if steps.given_profiles is None else {},
            affiliations=steps.affiliations,
            comparison=comparison,
            recoding=shifts.recode(steps),
            checks={each.variant: each.comparison for each in variants},
            removal=shifts.remove_progressively(steps, groups, count, pmsf) if groups else None,
            verdicts=steps.verdicts,
        )
        if session.folder is not None:
            _write(result, steps, formats)
    return result


def _write(result: HeteropecillyResult, steps: Steps, formats: Sequence[str]) -> None:
    session = steps.session
    session.remove(OUTPUTS)
    result.write(session)
    drawn = shift_figures.shift_figures(result)
    sections = shift_sections(result, steps, drawn)
    write_report(
        session, "Heteropecilly test", result.alignment, sections, drawn, formats, "figures/"
    )
    session.finish(result.summary())
