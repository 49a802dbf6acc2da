"""Run folders, checkpoints and the session that a long analysis runs in."""

from catcore.storage.budget import Estimate, estimate, repeated, require_memory
from catcore.storage.checkpoint import Checkpoint
from catcore.storage.resources import resolve_threads
from catcore.storage.session import Progress, ProgressCallback, Session, open_session

__all__ = [
    "Checkpoint",
    "Estimate",
    "Progress",
    "ProgressCallback",
    "Session",
    "estimate",
    "open_session",
    "repeated",
    "require_memory",
    "resolve_threads",
]
