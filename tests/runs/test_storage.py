import errno
import json
import os
import signal

import numpy as np
import pytest

from catcore.data.alignment import Alignment
from catcore.errors import InputError, Stopped
from catcore.storage import (
    Checkpoint,
    estimate,
    open_session,
    repeated,
    require_memory,
    resolve_threads,
    resources,
)

ALIGNMENT = Alignment.from_sequences({"a": "ML", "b": "MK", "c": "ME"})
STATE = Checkpoint({"x": np.arange(5.0)}, {"step": 0.1 + 0.2})


def session(out, command="tree", alignment=ALIGNMENT, model="LG", **options):
    inputs, settings = {"alignment": alignment}, {"model": model}
    return open_session(
        command, inputs=inputs, settings=settings, outputs=["*.nwk"], out=out, **options
    )


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def started(tmp_path):
    with session(tmp_path, seed=7) as first:
        first.save("state", STATE)
    return tmp_path


def test_the_same_analysis_resumes_with_its_seed(started):
    with session(started) as again:
        arrays, values = again.load("state")
        assert (again.seed, values, arrays["x"].tolist()) == (7, STATE.values, [0, 1, 2, 3, 4])
        assert again.stage("tree", basis="other profiles").load("state") is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 8}, "seed was 7, and is now 8"),
        ({"model": "WAG"}, "model was LG, and is now WAG"),
        ({"command": "run"}, "made by `catcore tree`"),
        ({"alignment": Alignment(("a", "b", "z"), ALIGNMENT.codes)}, "alignment is not the same"),
    ],
)
def test_another_analysis_is_refused_untouched(started, change, message):
    before = contents(started)
    with pytest.raises(InputError, match=message), session(started, **change):
        pass
    assert contents(started) == before


@pytest.mark.parametrize("name", ["mine.nwk", "summary.json", "run.json"])
def test_the_users_files_are_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=name), session(tmp_path):
        pass
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


def test_a_refused_job_leaves_no_folder(tmp_path):
    with pytest.raises(InputError, match=r"needs about 1e\+06 GB"), session(tmp_path / "new"):
        require_memory(1e15, "the job")
    assert contents(tmp_path) == {}


def test_one_run_at_a_time(started):
    with session(started), pytest.raises(InputError, match="in use"), session(started):
        pass


def test_a_damaged_checkpoint_is_never_trusted(started):
    (path,) = started.glob("checkpoints/*.npz")
    whole = path.read_bytes()
    with session(started) as again:
        for place in range(len(whole)):
            flipped = whole[:place] + bytes([whole[place] ^ 0x11]) + whole[place + 1 :]
            for damaged in (whole[:place], flipped):
                path.write_bytes(damaged)
                if loaded := again.load("state"):
                    assert loaded.values == STATE.values
                    assert np.array_equal(loaded.arrays["x"], STATE.arrays["x"])


def test_a_later_format_is_refused(started):
    record = json.loads((started / "run.json").read_text())
    (started / "run.json").write_text(json.dumps({**record, "format": 2}))
    with pytest.raises(InputError, match="later version"), session(started):
        pass


def test_a_full_disk_keeps_the_last_checkpoint(started, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = contents(started)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"state\.npz"), session(started) as again:
        again.save("state", Checkpoint({}, {}))
    assert contents(started) == before


@pytest.mark.parametrize(
    ("number", "raised"), [(signal.SIGTERM, Stopped), (signal.SIGINT, KeyboardInterrupt)]
)
def test_a_signal_waits_for_the_checkpoint(tmp_path, number, raised):
    handler = signal.getsignal(number)
    with pytest.raises(raised), session(tmp_path) as first:
        signal.raise_signal(number)
        first.tick("state", lambda: STATE)
    assert signal.getsignal(number) == handler
    with session(tmp_path) as again:
        assert again.load("state").values == STATE.values


def test_limits_of_slurm_and_of_a_parent_cgroup(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert (resolve_threads(None), resolve_threads(3)) == (1, 3)
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (tmp_path / "job/memory.max").write_text("5000000\n")
    (tmp_path / "own").write_text("0::/job/step\n")
    monkeypatch.setattr(resources, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(resources, "_OWN_CGROUPS", tmp_path / "own")
    assert resources.memory_limit() == 5_000_000
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "2")
    assert resources.memory_limit() == 2 * 2**20


def test_an_estimate_has_as_many_jobs_side_by_side_as_fit(monkeypatch):
    def analysis(memory):
        with repeated(10, at_once=8):
            require_memory(memory, "a job", seconds=2)
        with session(None):
            pytest.fail("it started")

    monkeypatch.setattr(resources, "memory_limit", lambda: 1000)
    assert estimate(analysis, 100).steps == (("a job", 800, 20),)
    assert estimate(analysis, 300).steps == (("a job", 900, 20),)
    with pytest.raises(InputError, match="a job needs"):
        estimate(analysis, 1001)
