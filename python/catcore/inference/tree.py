"""The public functions: a tree with its support, and classical PMSF profiles."""

from dataclasses import replace

from catcore.arguments import (
    AlignmentLike,
    ModelLike,
    OutgroupLike,
    ProfilesLike,
    TreeLike,
    as_alignment,
    as_outgroup,
    as_tree,
    resolve_model,
)
from catcore.errors import InputError
from catcore.inference.checks import check_guide_profiles, check_search
from catcore.inference.result import OUTPUTS, GuideProfiles, TreeResult
from catcore.inference.search import guide_profiles, search_tree
from catcore.inference.support import with_support
from catcore.io.text import FilePath
from catcore.storage import ProgressCallback, Scheduler, open_session

DEFAULT_REPLICATES = 1000


def infer_tree(
    alignment: AlignmentLike,
    model: ModelLike | None = None,
    *,
    profiles: ProfilesLike | None = None,
    topology: TreeLike | None = None,
    constraint: TreeLike | None = None,
    guide: TreeLike | None = None,
    bootstrap: int | None = None,
    alrt: int = 0,
    standard_bootstrap: int = 0,
    outgroup: OutgroupLike | None = None,
    threads: int | None = None,
    seed: int | None = None,
    out: FilePath | None = None,
    walltime: float | None = None,
    progress: ProgressCallback | None = None,
    scheduler: Scheduler | None = None,
) -> TreeResult:
    """Searches for the maximum-likelihood tree, under LG+F+G4 unless told otherwise.

    `profiles` gives each site its own frequencies; a sampler's result or folder also brings its
    exchangeabilities and its guide. `topology` fixes the tree, and only its lengths and the model
    are fitted. `constraint` is a tree on some or all taxa, whose splits the result will have.
    `guide` is one more tree to start from, and the one on which a +PMSF model gets its profiles.
    `bootstrap` counts the ultrafast bootstrap's replicates: by default 1,000 in a search with
    profiles, and otherwise none. `alrt` and `standard_bootstrap` count those of other supports.
    """
    topology, constraint, guide = as_tree(topology), as_tree(constraint), as_tree(guide)
    alignment = as_alignment(alignment, topology, constraint, guide)
    topology = topology and topology.for_taxa(alignment.names).unrooted()
    model, site_profiles, sampled_guide, converged = resolve_model(alignment, model, profiles)
    if guide is not None:
        if topology is not None and not model.makes_profiles:
            raise InputError("a fixed topology leaves no search, so it cannot take a guide")
        guide = guide.for_taxa(alignment.names).unrooted()
    elif topology is None:
        guide = sampled_guide
    if bootstrap is None:
        bootstrap = DEFAULT_REPLICATES if model.mixture and topology is None else 0
    outgroup = as_outgroup(outgroup, alignment.names)
    trees = {"topology": topology, "constraint": constraint, "guide": guide}
    supports = {"alrt": alrt, "standard_bootstrap": standard_bootstrap}
    check_search(
        alignment,
        model,
        with_profiles=site_profiles is not None,
        bootstrap=bootstrap,
        threads=threads,
        topology=topology,
        constraint=constraint,
        **supports,
    )
    with open_session(
        "tree",
        inputs={"alignment": alignment, "model": model, "profiles": site_profiles, **trees},
        settings={"model": model.name, "bootstrap": int(bootstrap)},
        adjustable={"outgroup": outgroup, **supports},
        outputs=OUTPUTS,
        out=out,
        threads=threads,
        seed=seed,
        walltime=walltime,
        progress=progress,
        scheduler=scheduler,
    ) as session:
        result = search_tree(
            alignment, model, session, profiles=site_profiles, bootstrap=bootstrap, **trees
        )
        result = with_support(result, alignment, session, constraint=constraint, **supports)
        result = replace(result, converged=converged)
        session.remove(OUTPUTS)
        result.write(session, outgroup)
        session.finish(result.summary())
    return result.rooted_on(outgroup)


def pmsf_profiles(
    alignment: AlignmentLike,
    model: ModelLike = "LG+C60+G4",
    guide: TreeLike | None = None,
    *,
    out: FilePath | None = None,
    threads: int | None = None,
    seed: int | None = None,
    walltime: float | None = None,
    progress: ProgressCallback | None = None,
) -> GuideProfiles:
    """Each site's posterior mean profile under a finite mixture, which is fitted on the guide.

    The guide is by default the best tree under LG+F+G4.
    """
    guide = as_tree(guide)
    alignment = as_alignment(alignment, guide)
    guide = guide and guide.for_taxa(alignment.names).unrooted()
    model = resolve_model(alignment, model, None).model
    if model.components is None:
        raise InputError(f"{model.name} has no mixture to take profiles from, as LG+C60+G4 has")
    model = replace(model, mixture="PMSF")
    check_guide_profiles(alignment, model, threads)
    with open_session(
        "pmsf",
        inputs={"alignment": alignment, "model": model, "guide": guide},
        settings={"model": model.name},
        outputs=OUTPUTS,
        out=out,
        threads=threads,
        seed=seed,
        walltime=walltime,
        progress=progress,
    ) as session:
        result = guide_profiles(alignment, model, guide, session)
        result.write(session)
        session.finish(result.fit.summary())
    return result
