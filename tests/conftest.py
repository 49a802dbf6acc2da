import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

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
