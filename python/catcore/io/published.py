"""Other people's data, which is not ours to ship: it is downloaded by name, once, and checked."""

import os
import re
from pathlib import Path

from catcore.errors import InputError
from catcore.io.text import expanded

UDM_SIZES = (4, 8, 16, 32, 64, 128, 192, 256, 512, 1024, 2048, 4096)

_HOST = "https://raw.githubusercontent.com"
_UDM_FOLDER = "dschrempf/EDCluster/b2557e620fa8215697feda85e402863e05e325f2/Distributions"
_PAPER_FOLDER = "drenal/cat-pmsf-paper/a0b7cba30705d8883692fafdd7a55de5cf6d552f/datasets"
_ALIGNMENTS = {"microsporidia": "microsporidia", "nematoda": "nematode", "nematode": "nematode"}
_UDM = re.compile(r"UDM[-_]?(\d{1,9})[-_]?(NONE|CLR|LCLR)?(?:[-_](HOGENOM|HSSP|BOTH))?")
_CHECKSUMS = Path(__file__).parents[1] / "data" / "published.sha256"


def udm_name(text: str) -> str | None:
    """The usual spelling of a UDM model's name, or None if this is no such name."""
    if not (found := _UDM.fullmatch(text.strip().upper())):
        return None
    if int(found[1]) not in UDM_SIZES or not found[2]:
        raise InputError(
            f"{text} is not published: a UDM model has {', '.join(map(str, UDM_SIZES))} "
            "components and ends in NONE, CLR or LCLR, as in UDM0064LCLR"
        )
    database = "" if found[3] in (None, "HOGENOM") else f"-{found[3]}"
    return f"UDM{int(found[1]):04}{found[2]}{database}"


def is_published_alignment(text: object) -> bool:
    """A file or a folder of that name comes first, unless it is a run's own output folder."""
    if not isinstance(text, str) or text.lower() not in _ALIGNMENTS:
        return False
    return not os.path.lexists(text) or Path(text, "run.json").exists()


def published_file(name: str) -> Path:
    """The file of a UDM model, "microsporidia" or "nematoda", downloaded if the cache lacks it.

    The cache is the folder `CATCORE_CACHE`, by default the user's own. `CATCORE_MIRROR` replaces
    the host.
    """
    if name.lower() in _ALIGNMENTS:
        return _fetched(name, _PAPER_FOLDER, f"{_ALIGNMENTS[name.lower()]}.phy")
    if (model := udm_name(name)) is None:
        raise InputError(f"{name!r} is neither a UDM model nor 'microsporidia' or 'nematoda'")
    transform, _, database = model[7:].lower().partition("-")
    database = database or "hogenom"
    file = f"udm_{database}_{model[3:7]}_{transform}_pb.txt"
    return _fetched(model, f"{_UDM_FOLDER}/{database}", file)


def _fetched(name: str, folder: str, file: str) -> Path:
    checksums = dict(line.split()[::-1] for line in _CHECKSUMS.read_text().splitlines())
    if file not in checksums:
        raise InputError(f"{name} is not among the published files")
    import pooch

    cache = expanded(os.environ.get("CATCORE_CACHE") or pooch.os_cache("catcore"))
    url = f"{(os.environ.get('CATCORE_MIRROR') or _HOST).rstrip('/')}/{folder}/{file}"
    try:
        return Path(pooch.retrieve(url, checksums[file], file, cache))
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if "SHA256" in str(error) else type(error).__name__
        held = "is not the published file" if (cache / file).exists() else "is missing"
        raise InputError(
            f"{name}: {cache / file} {held}, and the download failed ({cause}); "
            f"save {url} there by hand"
        ) from None
