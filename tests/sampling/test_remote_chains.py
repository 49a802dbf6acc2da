"""Chains that run as jobs on another executor."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import catcore

GUIDE = "(a,b,(c,d),(e,(f,g)));"


class Failing(ThreadPoolExecutor):
    """Loses its workers after some jobs."""

    def submit(self, task):
        self.left -= 1
        if self.left < 0:
            raise ConnectionError
        return super().submit(task)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("Poisson+G4", {"sweeps": 300}),
        ("GTR+G4", {"sweeps": 70, "burnin": 13, "chains": 3}),
        ("LG+G4", {"max_sweeps": 100, "chains": 1}),
    ],
)
def test_they_give_the_local_bytes_even_after_a_break(tmp_path, small, outputs, model, options):
    def sample(name, scheduler=None):
        catcore.sample_profiles(
            small, GUIDE, model, seed=1, out=tmp_path / name, scheduler=scheduler, **options
        )
        return outputs(tmp_path / name)

    local = sample("local")
    with ThreadPoolExecutor(2) as pool:
        assert sample("remote", pool) == local
    with Failing(2) as pool, pytest.raises(ConnectionError):
        pool.left = 2 * options.get("chains", 2)
        sample("broken", pool)
    assert list((tmp_path / "broken/checkpoints").glob("*.npz"))
    assert sample("broken") == local
