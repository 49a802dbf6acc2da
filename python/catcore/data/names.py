"""Taxon names: opaque text, matched between files and listed in messages."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence


def listed(names: Iterable[str], limit: int = 8) -> str:
    """Names for a message of one line."""
    quoted = [repr(name) for name in names]
    more = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + more or "none"


def duplicates(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def find_names(wanted: Iterable[str], names: Sequence[str]) -> list[int | None]:
    """The index in `names` of each wanted name.

    Where no name is the same, one may differ in spaces against underscores, which Newick and
    NEXUS hold equal, and in how its accents are composed.
    """
    exact = {name: index for index, name in enumerate(names)}
    loose: dict[str, int | None] = {}
    for index, key in enumerate(map(loose_name, names)):
        loose[key] = None if key in loose else index
    return [exact[name] if name in exact else loose.get(loose_name(name)) for name in wanted]


def file_names(names: Iterable[str]) -> list[str]:
    """Stems that are safe in any shell, and distinct even where case is ignored."""
    stems: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"[^\w+.-]+", "_", name, flags=re.ASCII)[:80].strip("_+.-") or "unnamed"
        while stem.lower() in stems:
            stem += f"_{len(stems) + 1}"
        stems[stem.lower()] = stem
    return list(stems.values())


def loose_name(name: str) -> str:
    """What all spellings of one name share."""
    return unicodedata.normalize("NFC", name).replace(" ", "_")
