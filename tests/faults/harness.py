"""The table of commands that the fault tests go through, and processes to run them in."""

import io
import multiprocessing
import resource
import sys
import traceback

from catcore.cli import main
from catcore.storage import session

#: A quick call of each command. {tree} and {other} are two trees, and {clades} a table of clades.
COMMANDS = {
    "run": "run {alignment} --guide {other} --sweeps 16 --bootstrap 100 --iterate --mixture-test",
    "profiles": "profiles {alignment} --guide {tree} --sweeps 40",
    "tree": "tree {alignment} --bootstrap 100",
    "tree, rich models": "tree {alignment} -m LG+C10+PMSF+R2 --guide {tree} --bootstrap 0 "
    "--alrt 100 --standard-bootstrap 2",
    "cca": "cca {alignment} --trees {tree} {other} --keff {keff} --replicates 1000 --formats svg",
    "topotest": "topotest {alignment} --trees {tree} {other} --replicates 1000",
    "symtest": "symtest {alignment} --formats svg",
    "compare": "compare {alignment} --trees {tree} {other} --sweeps 24 --formats svg",
    "adequacy": "adequacy {alignment} -m LG LG+CAT+G4 --sweeps 24 --replicates 20 --formats svg",
    "crossval": "crossval {alignment} -m LG LG+CAT+G4 --sweeps 24 --folds 2 --formats svg",
    "heteropecilly": "heteropecilly {alignment} --clades {clades} --sweeps 12 --replicates 2",
    "simulate": "simulate --felsenstein 1 0.1 --sites 10000 --replicates 3",
    "mixture": "mixture {profiles} -k 8",
    "study": "study --p 1 --sites 200 --replicates 1 --sweeps 16 --formats svg",
}

# Forked from a server that has done the imports, which would cost more than the commands.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["pytest", "catcore.cli.results", "catcore.pipeline.compare"])


def write_inputs(alignment, folder):
    """Gives the values for the table's fields."""
    a, b, c, d, *rest = alignment.names
    tail = "".join(f",{name})" for name in rest)
    half = alignment.taxa // 2
    files = {
        "alignment": "".join(f">{name}\n{row}\n" for name, row in alignment.sequences().items()),
        "tree": "(" * len(rest) + f"((({a},{b}),{c}),{d})" + tail,
        "other": "(" * len(rest) + f"((({a},{d}),{c}),{b})" + tail,
        "keff": "".join(f"{1 + site % 19}\n" for site in range(alignment.sites)),
        "profiles": "".join(
            f"{site} {site / 50} {1 - site / 50}{' 0' * 18}\n" for site in range(1, 50)
        ),
        "clades": "".join(f"{name}\tc{row < half}\n" for row, name in enumerate(alignment.names)),
    }
    for name, text in files.items():
        (folder / f"{name}.txt").write_text(text)
    return {name: folder / f"{name}.txt" for name in files}


def arguments(row, inputs):
    return [word.format(**inputs) for word in COMMANDS[row].split()] + ["--seed", "3"]


def start(words, log, file_limit=None):
    """Starts a command that saves at every chance, with its messages in `log`."""
    process = _PROCESSES.Process(target=_run, args=(list(map(str, words)), log, file_limit))
    process.start()
    return process


def _run(words, log, file_limit):
    session.CHECKPOINT_SECONDS = 0
    # In memory, since the limit would cut a log file short too.
    sys.stdout, sys.stderr = io.StringIO(), io.StringIO()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    if file_limit is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, limits[1]))
    try:
        sys.exit(main(words))
    except Exception:
        traceback.print_exc()
        raise
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        log.write_text(sys.stderr.getvalue())
