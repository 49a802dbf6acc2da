"""The checks of a tree on the whole real alignments: what each finds, and each stage's time."""

import shutil
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from bench import ALIGNMENTS, Bench, print_header, print_row

import catcore


def compare(bench: Bench) -> None:
    """The run's chains serve its guide. Those on the paper's tree have a fixed length."""
    for name, (sweeps, burnin) in {"microsporidia": (480, 160), "nematode": (320, 96)}.items():
        run = bench.default_run(name)
        trees = {"guide": run / "guide.nwk", "accepted": bench.data / name / "catpmsf-gtr.nwk"}
        result = _staged(
            bench, name, catcore.compare_hypotheses, trees, sweeps=sweeps, burnin=burnin
        )
        print(result.guides.write_csv(), result.tests.write_csv(), *result.cca.verdicts, sep="\n")


def adequacy(bench: Bench) -> None:
    for name in ALIGNMENTS:
        print(_staged(bench, name, catcore.check_adequacy).checks.write_csv())


def crossval(bench: Bench) -> None:
    """Two of the ten folds, each with one chain of a fixed length."""
    models, chain = ["LG+F+G4", "LG+CAT+G4"], {"chains": 1, "sweeps": 256, "burnin": 128}
    result = _staged(bench, "nematode", catcore.cross_validate, models, replicates=2, **chain)
    print(result.scores.write_csv(), result.replicates.write_csv(), sep="\n")


def _staged(
    bench: Bench, name: str, analysis: Callable[..., Any], *given: Any, **options: Any
) -> Any:
    """Runs an analysis of a finished run, with its files, and prints where the time went."""
    run, out = bench.default_run(name), bench.store / f"{analysis.__name__}-{name}"
    shutil.rmtree(out, ignore_errors=True)
    seconds: Counter[str] = Counter()
    stage, since = "reading", time.process_time()

    def note(progress: catcore.Progress) -> None:
        nonlocal stage, since
        now = time.process_time()
        seconds[stage] += now - since
        # A job's messages come under the stage that started it.
        stage, since = "scores" if "scoring draw" in progress.message else progress.stage, now

    result = analysis(run, *given, **options, out=out, seed=1, threads=1, progress=note)
    note(catcore.Progress("done", ""))
    print_header(out.name, "CPU s")
    for step, spent in [*seconds.items(), ("In all", sum(seconds.values()))]:
        print_row(step, f"{spent:.1f}")
    return result
