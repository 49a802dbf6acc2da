"""Checks the whole plan, then runs the three steps and the diagnosis in one session."""

from collections.abc import Sequence
from dataclasses import replace

from catcore import figures, inference, sampling
from catcore.arguments import (
    AlignmentLike,
    ModelLike,
    OutgroupLike,
    TreeLike,
    as_alignment,
    as_model,
    as_outgroup,
    as_tree,
)
from catcore.composition.inputs import GenesLike, as_genes
from catcore.data.model import HOMOGENEOUS, parse_model
from catcore.data.provenance import digest
from catcore.io.text import FilePath
from catcore.io.writers import format_trees
from catcore.pipeline import diagnosis
from catcore.pipeline.result import RunResult
from catcore.storage import ProgressCallback, Scheduler, open_session, resolve_threads


def run(
    alignment: AlignmentLike,
    model: ModelLike = "GTR+G4",
    *,
    guide: TreeLike | None = None,
    chains: int = 2,
    sweeps: int | None = None,
    burnin: int | None = None,
    max_sweeps: int | None = None,
    topology: TreeLike | None = None,
    constraint: TreeLike | None = None,
    bootstrap: int | None = None,
    alrt: int = 0,
    standard_bootstrap: int = 0,
    partitions: GenesLike | None = None,
    formats: str | Sequence[str] = "svg",
    outgroup: OutgroupLike | None = None,
    out: FilePath | None = None,
    threads: int | None = None,
    seed: int | None = None,
    walltime: float | None = None,
    progress: ProgressCallback | None = None,
    scheduler: Scheduler | None = None,
) -> RunResult:
    """Infers a CAT-PMSF tree.

    Step 1 searches for a guide tree under LG+F+G4, unless `guide` gives one. Step 2 is
    `sample_profiles` on that guide, with `model` and the options of the chains. Step 3 is
    `infer_tree` with those profiles, and with `topology`, `constraint` and the supports.
    If the two trees differ it runs the constraint analysis between them, by gene too if
    `partitions` gives genes. With `out`, results, the report, figures in `formats` and checkpoints
    go to that folder, and the same call resumes.
    """
    settings = sampling.SamplerSettings(chains, sweeps, burnin, max_sweeps)
    model, guide_model = as_model(model).for_sampling(), parse_model(HOMOGENEOUS)
    guide, topology, constraint = as_tree(guide), as_tree(topology), as_tree(constraint)
    alignment = as_alignment(alignment, guide, topology, constraint)
    guide = guide and guide.for_taxa(alignment.names).unrooted()
    topology = topology and topology.for_taxa(alignment.names).unrooted()
    outgroup = as_outgroup(outgroup, alignment.names)
    genes, formats = (
        as_genes(partitions or alignment.genes, alignment.sites),
        figures.as_formats(formats),
    )
    if bootstrap is None:
        bootstrap = inference.DEFAULT_REPLICATES if topology is None else 0
    threads = resolve_threads(threads)
    search = {"topology": topology, "constraint": constraint}
    supports = {"alrt": alrt, "standard_bootstrap": standard_bootstrap}
    settings.check(alignment, model, threads)
    # Step 1 needs less memory than step 3, so this covers both.
    inference.check_search(
        alignment,
        replace(model, exchangeabilities=guide_model.exchangeabilities),
        with_profiles=True,
        bootstrap=bootstrap,
        threads=threads,
        topology=topology,
        constraint=constraint,
        **supports,
    )
    with open_session(
        "run",
        inputs={"alignment": alignment, "model": model, "guide": guide, **search},
        settings={"model": model.name, **settings.identity(), "bootstrap": bootstrap},
        adjustable={
            "outgroup": outgroup,
            "partitions": genes and genes.provenance(),
            **settings.adjustable(),
            **supports,
        },
        outputs=(*sampling.OUTPUTS, *inference.OUTPUTS, *diagnosis.OUTPUTS),
        out=out,
        threads=threads,
        seed=seed,
        walltime=walltime,
        progress=progress,
        scheduler=scheduler,
    ) as session:
        guide_search = None
        if guide is None:
            guide_search = inference.search_tree(alignment, guide_model, session.stage("guide"))
            guide = guide_search.tree
            # It can be read while the chains run. Earlier results stay whole until they end.
            if session.folder and not (session.folder.path / "guide.nwk").exists():
                session.write("guide.nwk", format_trees([guide.rooted_on(outgroup)]))

        stage = session.stage("profiles", basis=guide.digest())
        sampled = sampling.run_chains(alignment, guide, model, settings, stage)
        # A tree from shorter chains must not lie beside the new profiles.
        session.remove((*inference.OUTPUTS, *diagnosis.OUTPUTS))
        sampled.write(session, outgroup)

        basis = digest(sampled.profiles.values, sampled.exchangeabilities)
        stage = session.stage("tree", basis)
        final = inference.search_tree(
            alignment,
            model.with_exchangeabilities(sampled.exchangeabilities).for_likelihood(True),
            stage,
            profiles=sampled.profiles,
            guide=guide if topology is None else None,
            bootstrap=bootstrap,
            **search,
        )
        final = inference.with_support(final, alignment, stage, constraint=constraint, **supports)
        final = replace(final, converged=sampled.converged)
        final.write(session, outgroup)
        result = RunResult(guide_search, sampled, final.rooted_on(outgroup), outgroup)
        stage = session.stage("diagnosis", digest(basis, final.tree.digest()))
        result = diagnosis.diagnosed(result, alignment, genes, stage)
        if session.folder is not None:
            plan = diagnosis.Plan(chains, topology is not None, constraint is not None, formats)
            diagnosis.write_report(result, alignment, plan, session)
        session.finish(result.summary())
    return result
