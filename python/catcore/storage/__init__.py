"""Run folders, checkpoints and the session that a long analysis runs in."""

from catcore.storage.checkpoint import Checkpoint
from catcore.storage.resources import require_memory, resolve_threads
from catcore.storage.session import Progress, ProgressCallback, Session, open_session

__all__ = [
    "Checkpoint",
    "Progress",
    "ProgressCallback",
    "Session",
    "open_session",
    "require_memory",
    "resolve_threads",
]
