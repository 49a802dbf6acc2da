"""A checkpoint is a NumPy .npz file: a zip of arrays, each with a checksum."""

import json
import logging
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from catcore.errors import InputError
from catcore.storage.atomic import replacing

FORMAT = 1
_HEADER = "header.json"


class Checkpoint(NamedTuple):
    arrays: Mapping[str, NDArray[Any]]
    #: Whatever JSON holds. Floats come back exactly.
    values: Mapping[str, Any]


def write_checkpoint(path: Path, checkpoint: Checkpoint, basis: str) -> None:
    """`basis` identifies the earlier results that this one was computed from."""
    header = {
        "format": FORMAT,
        "basis": basis,
        "arrays": list(checkpoint.arrays),
        "values": dict(checkpoint.values),
    }
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        text = json.dumps(header, default=lambda array: array.tolist())
        archive.writestr(zipfile.ZipInfo(_HEADER), text)
        for name, array in checkpoint.arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read_checkpoint(path: Path, basis: str) -> Checkpoint | None:
    """None if the file is missing, damaged or rests on other results, so its work is redone."""
    if not path.exists():
        return None
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                header = json.loads(archive.read(_HEADER))
                if header["format"] > FORMAT:
                    raise InputError(f"{path} was written by a later version of catcore")
                if header["basis"] != basis:
                    return None
                if archive.testzip() is None:
                    arrays = {name: _array(archive, name) for name in header["arrays"]}
                    return Checkpoint(arrays, header["values"])
        except (InputError, MemoryError):
            raise
        except Exception:  # zipfile has many ways to fail on a damaged directory.
            pass
    logging.getLogger("catcore").warning("%s is damaged, so its work is done again", path)
    return None


def _array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(f"{name}.npy") as member:
        return np.asarray(np.lib.format.read_array(member, allow_pickle=False))
