"""A run folder holds one analysis, and one process writes to it at a time."""

import errno
import fcntl
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from catcore import _core
from catcore.errors import InputError
from catcore.io.writers import format_json
from catcore.storage.atomic import replacing

FORMAT = 1
RECORD = "run.json"
SUMMARY = "summary.json"
CHECKPOINTS = "checkpoints"
_LOCK = "lock"


class RunFolder:
    """`outputs` are glob patterns for all the files that the analysis may write."""

    def __init__(self, path: Path, outputs: Sequence[str]) -> None:
        self.path = path
        self.checkpoints = path / CHECKPOINTS
        self._outputs = outputs

    def check(self, identity: Mapping[str, Any], seed: int | None) -> None:
        """Refuses a folder that holds other work, and touches nothing."""
        self._own_record(_wanted(identity, seed))

    @contextmanager
    def claimed(self, identity: Mapping[str, Any], seed: int, seed_given: bool) -> Iterator[int]:
        """Locks the folder for this analysis and gives its seed, the recorded one on resuming."""
        wanted = _wanted(identity, seed if seed_given else None)
        # The first look leaves a refused folder untouched. The second is safe from a race.
        self._own_record(wanted)
        existed = self.path.exists()
        try:
            self.checkpoints.mkdir(parents=True, exist_ok=True)
            lock = (self.checkpoints / _LOCK).open("a")
        except OSError as error:
            raise InputError(f"cannot write to {self.path}: {error.strerror}") from None
        with lock:
            self._lock(lock.fileno())
            record = self._own_record(wanted)
            if record is None:
                record = {"format": FORMAT, "version": _core.__version__, **identity, "seed": seed}
                with replacing(self.path / RECORD) as file:
                    file.write(format_json(record).encode())
            try:
                yield record["seed"]
            except InputError:
                if not self._work():
                    self._leave(existed)
                raise

    def writing(self, name: str) -> AbstractContextManager[BinaryIO]:
        """Replaces an output. The summary goes first, since it vouches for all the others."""
        (self.path / SUMMARY).unlink(missing_ok=True)
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        return replacing(self.path / name)

    def write(self, name: str, text: bytes | str | Iterable[str]) -> None:
        with self.writing(name) as file:
            if isinstance(text, bytes):
                file.write(text)
                return
            for piece in [text] if isinstance(text, str) else text:
                file.write(piece.encode(errors="backslashreplace"))  # A path may not be UTF-8.

    def remove(self, patterns: Sequence[str]) -> None:
        for path in self._matching([SUMMARY, *patterns]):
            path.unlink()

    def _matching(self, patterns: Sequence[str]) -> list[Path]:
        return sorted({path for pattern in patterns for path in self.path.glob(pattern)})

    def _work(self) -> list[Path]:
        return self._matching([SUMMARY, f"{CHECKPOINTS}/**/*.npz", *self._outputs])

    def _own_record(self, wanted: Mapping[str, Any]) -> dict[str, Any] | None:
        """This analysis's record, or None if the folder is free. Anything else is refused."""
        if not (self.path / RECORD).exists():
            if work := self._work():
                raise InputError(
                    f"{work[0]} is not from a run in this folder and would be overwritten; "
                    "choose another output folder"
                )
            return None
        record = read_record(self.path)
        if difference := _difference(record, wanted):
            if not self._work():
                return None
            raise InputError(
                f"{self.path} holds another analysis ({difference}); choose another output folder"
            )
        return record

    def _lock(self, descriptor: int) -> None:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{self.path} is in use by another run of catcore") from None
        except OSError as error:
            # Some cluster file systems are mounted without locks.
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise

    def _leave(self, existed: bool) -> None:
        (self.path / RECORD).unlink()
        (self.checkpoints / _LOCK).unlink()
        with suppress(OSError):
            self.checkpoints.rmdir()
            if not existed:
                self.path.rmdir()


def read_record(folder: Path) -> dict[str, Any]:
    """The identity of the analysis that a folder holds."""
    path = folder / RECORD
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        if record["format"] > FORMAT:
            raise InputError(f"{folder} was written by a later version of catcore")
        kinds = {"command": str, "inputs": dict, "settings": dict, "seed": int}
        if all(isinstance(record[key], kind) for key, kind in kinds.items()):
            return record
    except (OSError, json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
        pass
    raise InputError(f"{path} is missing, damaged or not catcore's")


def _wanted(identity: Mapping[str, Any], seed: int | None) -> Any:
    """The record as it would read back."""
    return json.loads(format_json({**identity, **({} if seed is None else {"seed": seed})}))


def _difference(record: Mapping[str, Any], wanted: Mapping[str, Any]) -> str | None:
    if record["command"] != wanted["command"]:
        return f"made by `catcore {record['command']}`"
    old, new = ({**side["settings"], "seed": side.get("seed")} for side in (record, wanted))
    if "seed" not in wanted:
        new["seed"] = old["seed"]
    for key in sorted(old | new):
        if old.get(key) != new.get(key):
            was, now = ("not set" if side.get(key) is None else side[key] for side in (old, new))
            return f"{key} was {was}, and is now {now}"
    for key in sorted(record["inputs"] | wanted["inputs"]):
        if record["inputs"].get(key) != wanted["inputs"].get(key):
            return f"the {key} is not the same"
    return None
