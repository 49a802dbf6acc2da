"""What a follow-up analysis takes from the folder of a finished run."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from catcore.errors import InputError
from catcore.hypotheses import HypothesesLike
from catcore.io.text import FilePath, expanded, reading
from catcore.storage.folder import SUMMARY


def alignment_of(run: FilePath) -> Path:
    """The file that a run read, which it recorded as it was typed."""
    folder = expanded(run)
    if not (folder / SUMMARY).exists():
        raise InputError(f"{folder} is not a finished `catcore run`")
    with reading(folder / SUMMARY) as (text, _):
        try:
            recorded = Path(json.loads(text)["inputs"]["alignment"]["file"])
        except (ValueError, KeyError, TypeError):
            recorded = Path(SUMMARY, "none")
    places = (start / recorded for start in (*folder.resolve().parents, Path()))
    if path := next((place for place in places if place.exists()), None):
        return path
    raise InputError(f"the alignment of {folder} is not found: give it, with --profiles {folder}")


def trees_of(sources: Sequence[object]) -> HypothesesLike:
    if sources and isinstance(folder := sources[0], str | os.PathLike):
        trees = {"guide": expanded(folder) / "guide.nwk", "final": expanded(folder) / "tree.nwk"}
        if all(path.exists() for path in trees.values()):
            return trees
    raise InputError("give the hypotheses (--trees), or the folder of a finished `catcore run`")


def as_list(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple) else [given]
