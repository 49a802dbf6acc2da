"""`felsenstein_study`: checks the whole grid, runs its cells as jobs, and draws the result."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial

from catcore import figures
from catcore.arguments import ModelLike
from catcore.io.text import FilePath
from catcore.sampling import SamplerSettings
from catcore.simulation import quartet
from catcore.simulation.design import Design
from catcore.simulation.inputs import SourceLike, as_design
from catcore.simulation.quartets import TREE_TYPES
from catcore.storage import (
    ProgressCallback,
    Scheduler,
    open_session,
    require_memory,
    resolve_threads,
    run_jobs,
)
from catcore.study import Cell, StudyResult, as_grid, declare_cell, result, run_cell, study_result

_POLARS_BYTES = 100e6
_FIGURES = figures.patterns("recovery", *(f"cca-{kind}*" for kind in TREE_TYPES))


def felsenstein_study(
    p: float | Iterable[float] = (0.2, 0.5, 0.8, 1.2, 1.6, 2.0),
    q: float | Iterable[float] = 0.1,
    sites: int | Iterable[int] = 10_000,
    *,
    trees: str | Iterable[str] = TREE_TYPES,
    replicates: int = 10,
    methods: ModelLike | Iterable[ModelLike] = ("LG", "Poisson+CAT-PMSF", "true"),
    guides: str | Iterable[str] = "inferred",
    model: ModelLike | None = None,
    profiles: SourceLike | None = None,
    unnormalised: bool = False,
    chains: int = 2,
    sweeps: int | None = None,
    burnin: int | None = None,
    max_sweeps: int | None = None,
    formats: str | Sequence[str] = figures.FORMATS,
    out: FilePath | None = None,
    threads: int | None = None,
    seed: int | None = None,
    walltime: float | None = None,
    progress: ProgressCallback | None = None,
    scheduler: Scheduler | None = None,
) -> StudyResult:
    """Simulates quartets with long branches `p` and short ones `q`, and tries `methods` on each.

    A method is a model's name, "true" for the true profiles, or "paper" for the paper's nine. Those
    that take a guide tree run with each of `guides`: "true", "wrong" or "inferred". `model`,
    `profiles` and `unnormalised` are those of `simulate`. With `out`, finished cells are kept, so
    the same call resumes and a larger grid extends the study.
    """
    settings = SamplerSettings(chains, sweeps, burnin, max_sweeps)
    design = as_design(
        quartet("farris", 1, 1),
        1,
        model,
        profiles=profiles,
        pool=profiles is not None,
        unnormalised=unnormalised,
    )
    cells = as_grid(
        trees=trees,
        p=p,
        q=q,
        sites=sites,
        replicates=replicates,
        methods=methods,
        guides=guides,
        truth=design.model,
    )
    formats = figures.as_formats(formats)
    memory = _declare(cells, design, settings, resolve_threads(threads))
    with open_session(
        "study",
        inputs={"model": design.model, "profiles": design.profiles},
        settings={
            "model": design.model.name,
            "normalised": design.process.normalise,
            **settings.identity(),
            **settings.adjustable(),
        },
        adjustable=_axes(cells),
        outputs=(*result.OUTPUTS, *_FIGURES),
        out=out,
        threads=threads,
        seed=seed,
        walltime=walltime,
        progress=progress,
        scheduler=scheduler,
    ) as session:
        jobs = (
            (cell.key, partial(run_cell, cell, design, settings, cell.data_seed(session.seed)))
            for cell in cells
        )
        failures: dict[str, Exception] = {}
        done = run_jobs(session, jobs, "cells", count=len(cells), memory=memory, failures=failures)
        found = study_result(cells, session.seed, done, failures)
        if session.folder is not None:
            found.write(session)
            session.remove(_FIGURES)
            figures.write_figures(session, figures.study_figures(found), formats)
            session.finish(found.summary())
    return found


def _declare(cells: list[Cell], design: Design, settings: SamplerSettings, threads: int) -> float:
    """Cells cost alike if they have the same sites and method. It returns the most bytes of any."""
    kinds = [(cell.sites, cell.method.name) for cell in cells]
    examples, counts = dict(zip(kinds, cells, strict=True)), Counter(kinds)
    require_memory(_POLARS_BYTES + 3000 * len(cells), "the tables", seconds=0.5)
    return max(
        declare_cell(cell, counts[kind], design, settings, threads)
        for kind, cell in examples.items()
    )


def _axes(cells: list[Cell]) -> dict[str, object]:
    trees, p, q, sites, replicates, methods, guides = zip(*cells, strict=True)
    axes = {
        "trees": trees,
        "p": p,
        "q": q,
        "sites": sites,
        "methods": [method.name for method in methods],
        "guides": [guide for guide in guides if guide],
    }
    return {name: [*dict.fromkeys(values)] for name, values in axes.items()} | {
        "replicates": max(replicates)
    }
