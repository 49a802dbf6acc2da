import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import catcore
from catcore import sample_profiles
from catcore.sampling import convergence, settings
from catcore.sampling.sampler import run_chains
from catcore.sampling.settings import WARM_UP, SamplerSettings
from catcore.storage import Session, checkpoint

GUIDE = "((a,b),c,(d,e));"


@pytest.fixture(scope="module")
def alignment(tmp_path_factory):
    """Constant G beside quickly changing I and V, which invites trials."""
    rows = np.random.default_rng(1).choice(["I", "V"], (5, 1500))
    path = tmp_path_factory.mktemp("warm_up") / "alignment.fasta"
    lines = [
        f">{name}\n{'G' * 1500}{''.join(row)}\n" for name, row in zip("abcde", rows, strict=True)
    ]
    path.write_text("".join(lines))
    return catcore.read_alignment(path)


def trace(result):
    return result.traces[0]["loglik"].to_list()


def without_warm_up(monkeypatch, run):
    with monkeypatch.context() as patch:
        patch.setattr(settings, "WARM_UP", 0)
        return run()


@given(sweeps=st.integers(1, 5000), share=st.floats(0, 0.99))
def test_it_fits_in_any_burnin_that_the_user_fixes(sweeps, share):
    burnin = int(share * sweeps)
    assert SamplerSettings(sweeps=sweeps, burnin=burnin).warm_up <= burnin
    found = SamplerSettings(sweeps=sweeps).warm_up
    assert found <= sweeps / 2
    assert found.bit_count() <= 1


def test_the_burnin_covers_it_though_a_shorter_one_looks_better(alignment, monkeypatch):
    monkeypatch.setattr(convergence, "effective_size", lambda draws: draws.size / 100)

    def run():
        return sample_profiles(alignment, GUIDE, max_sweeps=260, seed=1)

    assert without_warm_up(monkeypatch, run).burnin < WARM_UP
    result = run()
    assert result.burnin == min(draw.sweep for draw in result.draws) == WARM_UP


def test_a_run_resumes_within_it_to_the_same_bytes(alignment, tmp_path):
    early = sample_profiles(alignment, GUIDE, max_sweeps=36, seed=1, threads=1, out=tmp_path)
    assert early.burnin == 16
    resumed = sample_profiles(alignment, GUIDE, max_sweeps=70, seed=1, threads=3, out=tmp_path)
    assert trace(resumed) == trace(sample_profiles(alignment, GUIDE, max_sweeps=70, seed=1))


@pytest.mark.parametrize(
    ("model", "is_new", "has_trials"),
    [("GTR+G4", True, True), ("GTR+G4", False, False), ("LG+G4", True, False)],
)
def test_only_new_gtr_chains_have_one(alignment, model, is_new, has_trials, monkeypatch):
    first = sample_profiles(alignment, GUIDE, model, sweeps=2, seed=1)
    inputs = (alignment, first.guide, first.model, SamplerSettings(max_sweeps=40))

    def run():
        return trace(run_chains(*inputs, Session(1, 2), start=() if is_new else first.last_draws()))

    assert (run() != without_warm_up(monkeypatch, run)) == has_trials


def test_chains_that_were_stored_without_one_go_on_as_they_were(alignment, tmp_path, monkeypatch):
    def run(sweeps, out=None):
        return sample_profiles(alignment, GUIDE, max_sweeps=sweeps, seed=1, out=out)

    without_warm_up(monkeypatch, lambda: run(20, tmp_path))
    path = next(tmp_path.glob("checkpoints/*chains.npz"))
    with zipfile.ZipFile(path) as archive:
        basis = json.loads(archive.read("header.json"))["basis"]
    stored = checkpoint.read_checkpoint(path, basis)
    del stored.values["warm_up"]
    checkpoint.write_checkpoint(path, stored, basis)
    assert trace(run(50, tmp_path)) == trace(without_warm_up(monkeypatch, lambda: run(50)))
