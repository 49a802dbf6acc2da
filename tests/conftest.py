import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import catcore
from catcore.cli import main
from catcore.io.writers import format_fasta

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public reference data, beside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data is not in ../shared/data")
    return folder


@pytest.fixture
def iqtree(tmp_path):
    """Runs IQ-TREE on one thread and gives the prefix of its output files."""
    program = shutil.which("iqtree2") or shutil.which("iqtree3")
    if program is None:
        pytest.skip("IQ-TREE is not installed")

    def run(*arguments):
        prefix = tmp_path / "iqtree"
        command = [program, *arguments, "-pre", prefix, "-nt", 1, "-keep-ident", "-redo"]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr
        return prefix

    return run


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """An alignment file of 7 taxa and 300 sites, with gaps, that needs no other data."""
    random = np.random.default_rng(3)
    allowed = random.integers(20, size=(300, 4))

    def evolved(row, share):
        changed = allowed[np.arange(300), random.integers(4, size=300)]
        return np.where(random.random(300) < share, changed, row)

    rows = [allowed[:, 0]]
    for parent in (0, 0, 1, 1, 2, 4):
        rows.append(evolved(rows[parent], 0.25))
    codes = np.array([evolved(row, 0.2) for row in rows])
    codes[random.random(codes.shape) < 0.05] = 23
    path = tmp_path_factory.mktemp("data") / "small.fasta"
    path.write_text("".join(format_fasta(catcore.Alignment(list("abcdefg"), codes))))
    return path


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process, and gives its status, output and errors."""

    def run(*arguments):
        status = main(list(map(str, arguments)))
        return subprocess.CompletedProcess(arguments, status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def outputs():
    """Gives a run folder's outputs as `{name: content}`, timings aside."""

    def read(folder):
        paths = [path for path in folder.rglob("*") if path.is_file()]
        paths = [path for path in paths if "checkpoints" not in path.relative_to(folder).parts]
        files = {str(path.relative_to(folder)): path.read_bytes() for path in paths}
        summary = json.loads(files["summary.json"])
        del summary["timing"]
        for name in [name for name in files if name.endswith(".trace")]:
            rows = [line.split("\t") for line in files[name].decode().splitlines()]
            time = rows[0].index("time")
            files[name] = [row[:time] + row[time + 1 :] for row in rows]
        return {**files, "summary.json": summary}

    return read
