"""Run folders, checkpoints and the session that a long analysis runs in."""

from catcore.storage.budget import Estimate, estimate, repeated, require_memory
from catcore.storage.checkpoint import Checkpoint
from catcore.storage.cluster import Scheduler
from catcore.storage.jobs import Job, run_jobs
from catcore.storage.resources import resolve_threads
from catcore.storage.session import Progress, ProgressCallback, Session, open_session

__all__ = [
    "Checkpoint",
    "Estimate",
    "Job",
    "Progress",
    "ProgressCallback",
    "Scheduler",
    "Session",
    "estimate",
    "open_session",
    "repeated",
    "require_memory",
    "resolve_threads",
    "run_jobs",
]
