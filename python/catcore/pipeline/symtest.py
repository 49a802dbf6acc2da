"""`test_symmetry`: Bowker's test for every pair, and its heat map."""

from collections.abc import Sequence

from catcore import figures
from catcore.arguments import AlignmentLike, as_alignment
from catcore.composition import SymmetryResult, check_symmetry, matched_pairs, symmetry
from catcore.io.text import FilePath
from catcore.storage import ProgressCallback, open_session


def test_symmetry(
    alignment: AlignmentLike,
    *,
    formats: str | Sequence[str] = figures.FORMATS,
    out: FilePath | None = None,
    threads: int | None = None,
    seed: int | None = None,
    walltime: float | None = None,
    progress: ProgressCallback | None = None,
) -> SymmetryResult:
    """Tests each pair of sequences for having evolved under the same composition.

    Nothing in it is random or saved part-way, so `seed` is only recorded, and it always finishes.
    """
    alignment = as_alignment(alignment)
    formats = figures.as_formats(formats, alignment.taxa)
    check_symmetry(alignment)
    with open_session(
        "symtest",
        inputs={"alignment": alignment},
        settings={},
        outputs=(*symmetry.OUTPUTS, *figures.patterns("symmetry")),
        out=out,
        threads=threads,
        seed=seed,
        walltime=walltime,
        progress=progress,
    ) as session:
        result = matched_pairs(alignment, session)
        if session.folder is not None:
            result.write(session)
            figures.write_figures(session, {"symmetry": figures.symmetry_figure(result)}, formats)
            session.finish(result.summary())
    return result


# Keeps pytest from collecting this from users' tests that import it.
test_symmetry.__test__ = False  # type: ignore[attr-defined]
