"""Run folders of every released format still open. A new format adds its own to stored/."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import catcore
from catcore import _core


@pytest.fixture(
    params=sorted(Path(__file__).with_name("stored").glob("*.zip")), ids=lambda p: p.stem
)
def stored(request, tmp_path):
    """An alignment, and the folder of `run` on it with a cap of 6 sweeps and 20 replicates."""
    shutil.unpack_archive(request.param, tmp_path)
    return tmp_path / "alignment.fasta", tmp_path / "run"


def test_a_finished_run_opens_without_redoing_its_work(stored, monkeypatch):
    alignment, folder = stored
    before = {name: (folder / name).read_text() for name in ("chain2.trace", "tree.nwk")}
    restored, real = [], _core.Inference

    class Watched:
        def __init__(self, *arguments):
            self.inference = real(*arguments)

        def __getattr__(self, name):
            restored.extend([name] if name == "restore" else [])
            return getattr(self.inference, name)

    monkeypatch.setattr(_core, "Inference", Watched)
    catcore.run(alignment, max_sweeps=6, bootstrap=20, out=folder)
    assert len(restored) >= 2
    assert {name: (folder / name).read_text() for name in before} == before


def test_its_chains_continue(stored):
    alignment, folder = stored
    before = np.loadtxt(folder / "chain1.trace", skiprows=1)
    assert catcore.run(alignment, max_sweeps=9, bootstrap=20, out=folder).sampling.sweeps == 9
    assert (np.loadtxt(folder / "chain1.trace", skiprows=1)[:6] == before).all()


def test_its_profiles_and_draws_are_read(stored):
    alignment, folder = stored
    assert catcore.read_draws(folder)[1][0].site_profiles().shape == (40, 20)
    result = catcore.infer_tree(alignment, profiles=folder, topology=folder / "tree.nwk")
    expected = np.array((folder / "tree.sitelh").read_text().split()[3:], dtype=float).sum()
    assert result.log_likelihood == pytest.approx(expected, abs=0.01)
