"""`simulate`: checks the design, then writes its replicates or keeps the first in memory."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from catcore.arguments import AlignmentLike, ModelLike, TreeLike, as_alignment, as_tree
from catcore.data.counts import require_count
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.io.text import FilePath, expanded
from catcore.io.writers import format_trees
from catcore.simulation import files
from catcore.simulation.design import Design
from catcore.simulation.inputs import BranchLike, RatesLike, SourceLike, as_design
from catcore.simulation.quartets import quartet
from catcore.simulation.result import Simulation
from catcore.storage import ProgressCallback, Session, open_session, require_memory

MAX_REPLICATES = 100_000


def simulate(
    tree: TreeLike | None = None,
    sites: int | None = None,
    model: ModelLike | None = None,
    *,
    felsenstein: Sequence[float] | None = None,
    farris: Sequence[float] | None = None,
    profiles: SourceLike | None = None,
    pool: bool = False,
    rates: RatesLike | None = None,
    unnormalised: bool = False,
    gaps: AlignmentLike | None = None,
    shift_branches: BranchLike | Sequence[BranchLike] = (),
    shift_share: float | None = None,
    shift_profiles: SourceLike | None = None,
    convergent: bool = False,
    replicates: int = 1,
    format: str = "fasta",
    out: FilePath | None = None,
    threads: int | None = None,
    seed: int | None = None,
    walltime: float | None = None,
    progress: ProgressCallback | None = None,
) -> Simulation:
    """Simulates proteins along a `tree`, or a `felsenstein` or `farris` quartet of lengths (p, q).

    Without a `model` it is the CAT-PMSF paper's design: Poisson, four gamma rates of shape 0.78 and
    a profile drawn for each site. `profiles` are a mixture to draw from, or rows. Rows are used
    site by site if there is one for each site, and otherwise, or with `pool`, are drawn from.
    `unnormalised` is CAT's form, in which narrow profiles are slower. `gaps` is an alignment whose
    gaps are copied. On each of `shift_branches`, a `shift_share` of the sites takes another of
    `shift_profiles`, the same on every branch if `convergent`.

    With `out` the replicates are streamed to that folder, and the same call resumes.
    """
    tree = _tree(tree, felsenstein, farris)
    design = as_design(
        tree,
        sites,
        model,
        profiles=profiles,
        pool=pool,
        rates=rates,
        unnormalised=unnormalised,
        gaps=None if gaps is None else as_alignment(gaps, tree),
        shift_branches=shift_branches,
        shift_share=shift_share,
        shift_profiles=shift_profiles,
        convergent=convergent,
    )
    require_count(replicates, 1, MAX_REPLICATES, "replicates")
    if (format := format.lower()) not in files.ALIGNMENT_FILES:
        raise InputError(f"the format is fasta or phylip, not {format!r}")
    if out is not None:
        files.check_files(design, replicates, expanded(out))
    declare_simulation(design, replicates if out is not None else None)
    with open_session(
        "simulate",
        inputs=design.inputs(),
        settings={**design.settings(), "replicates": int(replicates), "format": format},
        outputs=files.OUTPUTS,
        out=out,
        threads=threads,
        seed=seed,
        walltime=walltime,
        progress=progress,
    ) as session:
        result = Simulation(design, session.seed, session.threads, count=replicates)
        if session.folder is None:
            _ = result.alignment
        else:
            _write(design, replicates, format, session)
            session.write("tree.nwk", format_trees([tree]))
            session.finish(result.summary())
    return result


def declare_simulation(design: Design, written: int | None = None) -> None:
    """The cost of writing some replicates, or of holding one."""
    tree = design.process.tree
    memory = min(design.piece_size, design.sites) * (4 * tree.tips + 1000)
    memory += 0 if written else design.sites * (tree.tips + 80)
    seconds = 1e-9 * design.sites * (300 + 3 * tree.tips + 10 * tree.lengths.sum())
    require_memory(memory, "the simulation", seconds=seconds * (written or 1))


def _tree(
    tree: TreeLike | None, felsenstein: Sequence[float] | None, farris: Sequence[float] | None
) -> Tree:
    if sum(given is not None for given in (tree, felsenstein, farris)) != 1:
        raise InputError("give one of --tree, --felsenstein P Q and --farris P Q")
    if tree is not None:
        return as_tree(tree)
    kind, lengths = ("felsenstein", felsenstein) if farris is None else ("farris", farris)
    if lengths is None or np.shape(lengths) != (2,):
        raise InputError(f"a {kind} quartet takes two lengths: the long p and the short q")
    return quartet(kind, *lengths)


def _write(design: Design, replicates: int, format: str, session: Session) -> None:
    """A replicate's files appear only when whole, so those that are there are done."""
    assert session.folder is not None

    def after_piece(replicate: int, sites: int) -> None:
        fraction = (replicate - 1 + sites / design.sites) / replicates
        which = f"replicate {replicate:,}, " if replicates > 1 else ""
        session.report(f"{which}{sites:,} of {design.sites:,} sites", fraction)
        session.obey_signals()

    has_advanced = False
    for replicate in range(1, replicates + 1):
        prefix = f"replicate{replicate:0{len(str(replicates))}}/" if replicates > 1 else ""
        names = files.file_names(design, format, prefix)
        if all((session.folder.path / name).exists() for name in names):
            continue
        if has_advanced and session.must_stop():
            session.stop()
        report = partial(after_piece, replicate)
        files.write_replicate(design, replicate, format, prefix, session, report)
        has_advanced = True
