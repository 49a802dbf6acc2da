"""Runs the chains until they converge."""

import time
from collections.abc import Sequence
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from catcore import _core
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
from catcore.data.alignment import Alignment
from catcore.data.model import Model
from catcore.data.profiles import Profiles
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.io.models import parse_model
from catcore.io.text import FilePath
from catcore.sampling.convergence import MIN_ESS, Verdict, judge, next_check
from catcore.sampling.draws import Draw
from catcore.sampling.record import Record
from catcore.sampling.remote import RemoteChains
from catcore.sampling.result import OUTPUTS, ProfilesResult
from catcore.sampling.settings import SamplerSettings
from catcore.storage import ProgressCallback, Scheduler, Session, open_session, resolve_threads

_CHECKPOINT = "chains"
#: How long the core may run before signals and the wall time are looked at.
_STEP_SECONDS = 0.3
#: The same on a cluster, where each step sends the chains there and back.
_REMOTE_STEP_SECONDS = 20.0
_BRIEF_SECONDS = 2.0


def sample_profiles(
    alignment: AlignmentLike,
    guide: TreeLike,
    model: ModelLike = "GTR+G4",
    *,
    chains: int = 2,
    sweeps: int | None = None,
    burnin: int | None = None,
    max_sweeps: int | None = None,
    outgroup: OutgroupLike | None = None,
    out: FilePath | None = None,
    threads: int | None = None,
    seed: int | None = None,
    walltime: float | None = None,
    progress: ProgressCallback | None = None,
    scheduler: Scheduler | None = None,
) -> ProfilesResult:
    """Samples the CAT mixture on the guide's topology, and gives each site's mean profile.

    The chains find their own burn-in and run until they converge or reach `max_sweeps`, unless
    `sweeps` and `burnin` fix those. With `out`, results and checkpoints go to that folder, and
    the same call resumes. With a `scheduler`, each chain runs on one of its workers.
    """
    settings = SamplerSettings(chains, sweeps, burnin, max_sweeps)
    model = as_model(model).for_sampling()
    guide = as_tree(guide)
    alignment = as_alignment(alignment, guide)
    guide = guide.for_taxa(alignment.names).unrooted()
    outgroup = as_outgroup(outgroup, alignment.names)
    settings.check(alignment, model, resolve_threads(threads))
    with open_session(
        "profiles",
        inputs={"alignment": alignment, "guide": guide, "model": model},
        settings={"model": model.name, **settings.identity()},
        adjustable={"outgroup": outgroup, **settings.adjustable()},
        outputs=OUTPUTS,
        out=out,
        threads=threads,
        seed=seed,
        walltime=walltime,
        progress=progress,
        scheduler=scheduler,
    ) as session:
        result = run_chains(alignment, guide, model, settings, session)
        result.write(session, outgroup)
        session.finish(result.summary())
    return result


def run_chains(
    alignment: Alignment,
    guide: Tree,
    model: Model,
    settings: SamplerSettings,
    session: Session,
    *,
    start: Sequence[Draw] = (),
    fixed_profiles: NDArray[np.float64] | None = None,
) -> ProfilesResult:
    """`guide` is unrooted, with its tips in the alignment's order.

    The chains take their first states from `start` in turn, if it is given. Those draws must be of
    the same model, sites and tree. `fixed_profiles`, in PAML order, replace the Dirichlet process
    with a finite mixture whose weights are sampled.
    """
    warms_up = model.exchangeabilities is None and not start and fixed_profiles is None
    record = Record(settings, alignment.sites, settings.warm_up if warms_up else 0)
    starts = [draw.as_start(model.is_poisson, fixed_profiles is not None) for draw in start]
    states: Sequence[dict[str, Any] | None] = [None] * settings.chains
    if starts:
        states = list(islice(cycle(starts), settings.chains))
    if checkpoint := session.load(_CHECKPOINT):
        states = list(record.restore(checkpoint))
        del checkpoint
    if record.sweeps > settings.limit:
        raise InputError(f"the chains already have {record.sweeps} sweeps, more than the cap")
    make = partial(
        native_chains,
        alignment,
        guide,
        model,
        fixed_profiles=fixed_profiles,
        warm_up=record.warm_up,
    )
    chains = RemoteChains(make, states, session) if session.cluster else make(states, session)
    first, started = record.sweeps, time.monotonic()
    verdict, pace = None, None

    def save() -> None:
        if record.sweeps > first and session.folder is not None:
            session.save(_CHECKPOINT, record.checkpoint(chains))

    while record.sweeps < settings.limit:
        now = record.sweeps
        # With a fixed length the verdict only feeds the progress line, which a brief run can spare.
        is_wanted = settings.sweeps is None or time.monotonic() - started > _BRIEF_SECONDS
        if is_wanted and now > (settings.burnin or 0) and now == next_check(now - 1):
            verdict = judge(record, model)
            if verdict.converged and settings.sweeps is None:
                break
        if now > first:
            pace = (time.monotonic() - started) / (now - first)
            session.tick(_CHECKPOINT, lambda: record.checkpoint(chains))
        _report(session, settings, now, verdict, pace)
        seconds = _REMOTE_STEP_SECONDS if session.cluster else _STEP_SECONDS
        step = max(1, int(seconds / pace)) if pace else 1
        step = min(step, next_check(now) - now, settings.limit - now)
        if isinstance(chains, RemoteChains):
            chains.advance(record, step, save)
        else:
            record.advance(chains, step)
    verdict = judge(record, model)
    # Chains that stopped at their cap can go on under a higher one.
    if settings.sweeps is not None or record.sweeps < settings.limit:
        record.settle(verdict.burnin)
    save()
    return _result(record, verdict, guide, model)


def native_chains(
    alignment: Alignment,
    guide: Tree,
    model: Model,
    states: Sequence[dict[str, Any] | None],
    session: Session,
    fixed_profiles: NDArray[np.float64] | None = None,
    first_chain: int = 0,
    warm_up: int = 0,
) -> _core.Chains:
    """The core's chains, one from each state, or from a new start where that is None."""
    is_free = model.exchangeabilities is None
    # From equal exchangeabilities the profiles turn too narrow, and take hundreds of sweeps back.
    matrix = (parse_model("LG") if is_free else model).exchangeabilities
    assert matrix is not None
    return _core.Chains(
        alignment.codes,
        (guide.parents, np.nan_to_num(guide.lengths, nan=0.1)),
        exchangeabilities=matrix,
        exchange="free" if is_free else "poisson" if model.is_poisson else "fixed",
        shape=model.shape,
        seed=session.seed,
        states=states,
        threads=session.threads,
        fixed_profiles=fixed_profiles,
        first_chain=first_chain,
        warm_up=warm_up,
    )


def _report(
    session: Session,
    settings: SamplerSettings,
    sweeps: int,
    verdict: Verdict | None,
    pace: float | None,
) -> None:
    message = f"sweep {sweeps}"
    length: float | None = settings.sweeps
    if verdict is not None:
        message += (
            f", ESS {verdict.ess.min():.0f} of {MIN_ESS}, R-hat {verdict.rhat.max():.2f},"
            f" Keff rms {verdict.keff_rms:.2f}"
        )
        length = length or min(settings.limit, max(verdict.sweeps_needed(), next_check(sweeps)))
    if length and pace:
        session.report(message, sweeps / length, (length - sweeps) * pace)
    else:
        session.report(message)


def _result(record: Record, verdict: Verdict, guide: Tree, model: Model) -> ProfilesResult:
    profiles, rates, exchangeabilities = (
        record.means(field, verdict.burnin).mean(axis=0).clip(min=0)
        for field in record.sums._fields
    )
    fixed = model.exchangeabilities
    return ProfilesResult(
        model=model,
        guide=guide,
        profiles=Profiles(profiles, "paml"),
        exchangeabilities=exchangeabilities if fixed is None else fixed,
        rates=rates,
        verdict=verdict,
        capped=record.settings.sweeps is None and not verdict.converged,
        draws=tuple(record.final_draws(verdict.burnin)),
        _traces=record.traces,
    )
