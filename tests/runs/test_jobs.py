"""The seam that independent jobs go through."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import catcore
from catcore.storage import Checkpoint, open_session, run_jobs


def session_in(out, **options):
    return open_session("test", inputs={}, settings={}, out=out, **{"seed": 1, **options})


def square(calls, number, session):
    calls.append(number)
    if number < 0:
        raise ArithmeticError("negative")
    return Checkpoint({"square": np.array([number**2])}, {"seed": session.seed})


def squares(calls, numbers):
    return {f"a/b {number}": partial(square, calls, number) for number in numbers}


def test_finished_jobs_are_kept_and_seeds_follow_keys(tmp_path):
    calls = []
    with session_in(tmp_path, threads=2) as session:
        first = run_jobs(session, squares(calls, [3, 1, 2]))
    with session_in(tmp_path, threads=1) as session:
        second = run_jobs(session, iter(squares(calls, [4, 1, 3]).items()))
    with ThreadPoolExecutor(2) as pool, session_in(None, scheduler=pool) as session:
        elsewhere = run_jobs(session, squares([], [1]))
    assert sorted(calls) == [1, 2, 3, 4]
    assert [done.arrays["square"][0] for done in second.values()] == [16, 1, 9]
    assert len({done.values["seed"] for done in first.values()}) == 3
    assert first["a/b 1"].values == second["a/b 1"].values == elsewhere["a/b 1"].values


def test_jobs_on_another_basis_are_done_again(tmp_path):
    calls = []
    with session_in(tmp_path) as session:
        for basis in "aab":
            run_jobs(session.stage("stage", basis), squares(calls, [1]))
    assert calls == [1, 1]


def test_a_failure_is_raised_or_collected_and_is_tried_again(tmp_path):
    calls, failures = [], {}
    with session_in(tmp_path, threads=1) as session:
        with pytest.raises(ArithmeticError):
            run_jobs(session, squares(calls, [1, -1, 2]))
        done = run_jobs(session, squares(calls, [1, -1, 2]), failures=failures)
    assert (calls, list(done), list(failures)) == ([1, -1, -1, 2], ["a/b 1", "a/b 2"], ["a/b -1"])


@pytest.mark.parametrize(("memory", "most"), [(0, 3), (1e18, 1)])
def test_no_more_jobs_run_than_threads_and_memory_allow(memory, most):
    together, running, counts = threading.Barrier(most), set(), []

    def inner(key, _):
        running.add(key)
        together.wait(20)
        counts.append(len(running))
        together.wait(20)
        running.remove(key)
        return Checkpoint({}, {})

    def outer(key, session):
        return run_jobs(session, {own: partial(inner, key + own) for own in "xy"})["x"]

    with session_in(None, threads=3) as session:
        run_jobs(session, {key: partial(outer, key) for key in "abcdef"}, memory=memory)
    assert max(counts) == most


def test_a_signal_saves_running_jobs_which_then_resume(tmp_path):
    starts, together = [], threading.Barrier(2)

    def count(session):
        saved = session.load("count")
        starts.append(saved and saved.values["at"])
        if not saved and len(starts) <= 2:
            if together.wait(20) == 0:
                os.kill(os.getpid(), signal.SIGTERM)
            while True:
                time.sleep(0.01)
                session.tick("count", lambda: Checkpoint({}, {"at": 5}))
        return Checkpoint({}, {})

    jobs = dict.fromkeys("abc", count)
    with (
        pytest.raises(catcore.Stopped, match="SIGTERM"),
        session_in(tmp_path, threads=2) as session,
    ):
        run_jobs(session, jobs)
    with pytest.raises(catcore.InputError, match="another analysis"), session_in(tmp_path, seed=2):
        pass
    with session_in(tmp_path, threads=1) as session:
        assert len(run_jobs(session, jobs)) == 3
    assert starts == [None, None, 5, 5, None]
    assert not [path for path in (tmp_path / "checkpoints").iterdir() if path.is_dir()]


def test_the_shortest_wall_time_still_finishes_a_job(tmp_path):
    calls = []
    for done in (1, 2):
        with (
            pytest.raises(catcore.Stopped, match="wall time"),
            session_in(tmp_path, threads=1, walltime=1e-9) as session,
        ):
            run_jobs(session, squares(calls, [1, 2, 3]))
        assert len(calls) == done


@pytest.mark.parametrize("scheduler", [3, " ", "nonsense://127.0.0.1:1"])
def test_a_bad_scheduler_is_refused_before_a_folder_is_made(tmp_path, scheduler):
    with pytest.raises(catcore.InputError), session_in(tmp_path / "out", scheduler=scheduler):
        pass
    assert not (tmp_path / "out").exists()
