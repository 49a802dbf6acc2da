"""Whatever befalls a command, it reports nothing wrong, and then ends as if nothing had."""

import random
import shutil
import time
from typing import NamedTuple

import pytest
from harness import COMMANDS, arguments, start, write_inputs

import catcore
from catcore.cli import commands
from catcore.storage import resources


class Job(NamedTuple):
    words: list
    folder: object
    outputs: dict
    seconds: float


def finish(process):
    process.join(120)
    process.kill()
    return process.exitcode


def checkpoints(folder):
    return sorted(folder.glob("checkpoints/**/*.npz"))


@pytest.fixture(scope="module")
def inputs(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    finish(start(["--version"], folder / "log"))  # So that no job's time includes the server's.
    return write_inputs(catcore.read_alignment(small), folder)


@pytest.fixture(scope="module", params=COMMANDS)
def job(request, inputs, outputs, tmp_path_factory):
    """A command, and what it gives when nothing happens to it."""
    words, folder = arguments(request.param, inputs), tmp_path_factory.mktemp("unbroken")
    began = time.monotonic()
    status = finish(start([*words, "--threads", 1, "-o", folder / "out"], folder / "log"))
    assert status == 0, (folder / "log").read_text()
    return Job(words, folder / "out", outputs(folder / "out"), time.monotonic() - began)


def test_every_command_is_in_the_table():
    assert {text.split()[0] for text in COMMANDS.values()} == commands.COMMANDS.keys() - {"example"}


def test_kill_9_at_random_moments(job, cli, outputs, tmp_path):
    out, moments, saved = tmp_path / "out", random.Random(1), []
    for _ in range(6):
        process = start([*job.words, "-o", out], tmp_path / "log")
        process.join(job.seconds * moments.uniform(0.05, 0.5))
        process.kill()
        assert finish(process) in (0, -9), (tmp_path / "log").read_text()
        if (out / "summary.json").exists():
            assert outputs(out) == job.outputs
        assert checkpoints(out) or not saved or (out / "summary.json").exists()
        saved = checkpoints(out)
    assert cli(*job.words, "--threads", 3, "-o", out).returncode == 0
    assert outputs(out) == job.outputs


def test_a_full_disk(job, cli, outputs, tmp_path):
    out, log = tmp_path / "out", tmp_path / "log"
    largest = max(path.stat().st_size for path in job.folder.rglob("*") if path.is_file())
    for limit in (0, largest // 8, largest - 100):
        assert finish(start([*job.words, "-o", out], log, max(0, limit))) == 1, log.read_text()
        last = log.read_text().splitlines()[-1]
        assert last.startswith(f"catcore: error: {out}") and "File too large" in last
        assert not (out / "summary.json").exists() and not list(out.rglob("*.partial"))
    assert cli(*job.words, "-o", out).returncode == 0
    assert outputs(out) == job.outputs


def test_damaged_checkpoints(job, cli, outputs, tmp_path):
    shutil.copytree(job.folder, tmp_path, dirs_exist_ok=True)
    for index, path in enumerate(checkpoints(tmp_path)):
        whole = path.read_bytes()
        half = len(whole) // 2
        path.write_bytes(
            [whole[:half] + bytes(64) + whole[half + 64 :], whole[:half], b""][index % 3]
        )
    assert cli(*job.words, "-o", tmp_path).returncode == 0
    assert outputs(tmp_path) == job.outputs


def test_two_runs_on_one_folder(job, outputs, tmp_path):
    logs = [tmp_path / "first", tmp_path / "second"]
    processes = [start([*job.words, "-o", tmp_path / "out"], log) for log in logs]
    statuses = list(map(finish, processes))
    assert 0 in statuses
    for status, log in zip(statuses, logs, strict=True):
        assert status == 0 or (status == 2 and "in use" in log.read_text()), log.read_text()
    assert outputs(tmp_path / "out") == job.outputs


def test_one_short_wall_time_after_another(job, cli, outputs, tmp_path):
    for _ in range(500):
        done = cli(*job.words, "--walltime", f"{job.seconds / 12:.6f}", "-o", tmp_path)
        if done.returncode != 75:
            break
        assert not (tmp_path / "summary.json").exists()
    assert done.returncode == 0, done.stderr
    assert outputs(tmp_path) == job.outputs


def test_a_dry_run_writes_nothing(job, cli, tmp_path):
    done = cli(*job.words, "--dry-run", "-o", tmp_path / "out")
    assert done.returncode == 0 and "Memory: about" in done.stdout and "Time: " in done.stdout
    assert not list(tmp_path.iterdir())
    refused = cli(*job.words[:-1], 4, "--dry-run", "-o", job.folder)
    assert refused.returncode == 2 and "seed was 3" in refused.stderr


def test_a_job_that_cannot_fit_is_refused_at_once(job, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "memory_limit", lambda: 1000)
    done = cli(*job.words, "-o", tmp_path / "out")
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "memory" in done.stderr
    assert not list(tmp_path.iterdir())
