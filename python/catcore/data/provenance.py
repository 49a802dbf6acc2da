"""Where an input came from, and a hash of what it holds."""

import hashlib
import json
from typing import Any, NamedTuple, Protocol

import numpy as np


class Source(NamedTuple):
    """The file that an object was read from."""

    file: str
    sha256: str


class Input(Protocol):
    """What a run folder records about each input."""

    @property
    def source(self) -> Source | None: ...

    def digest(self) -> str:
        """A hash of the content, the same however the file was laid out."""
        ...


def digest(*parts: Any) -> str:
    """The SHA-256 of arrays and JSON values. Run folders store it, so it must never change."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(str(part.shape).encode())
            hashed.update(np.ascontiguousarray(part).data)
        else:
            hashed.update(json.dumps(part).encode())
    return hashed.hexdigest()


def located(source: Source | None, message: str) -> str:
    """An error message that starts with the file's name, if there is a file."""
    return f"{source.file}: {message}" if source else message
