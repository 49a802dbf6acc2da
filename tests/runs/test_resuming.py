"""However a run is cut short, the same command ends with the bytes of an unbroken run."""

import json
import shutil
import signal
import subprocess
import sys

import pytest

import catcore
from catcore.io.writers import format_fasta
from catcore.storage import Session

OPTIONS = {"sweeps": 60, "bootstrap": 100, "seed": 5}
FLAGS = [word for key, value in OPTIONS.items() for word in (f"--{key}", str(value))]
SIGNALS = [(signal.SIGINT, 130), (signal.SIGTERM, 75), (signal.SIGKILL, -9)]

# The command line, saving at every chance, and sending itself a signal at a chosen moment:
# at the nth progress report of a stage, or with the nth file written but not yet in its place.
SIGNALLED = """
import os, sys
from catcore.cli import main
from catcore.io.writers import format_fasta
from catcore.storage import Session, session

number, moment, count, *arguments = sys.argv[1:]
session.CHECKPOINT_SECONDS = 0
seen = []

def note(name):
    seen.append(name)
    if name == moment and seen.count(name) == int(count):
        os.kill(os.getpid(), int(number))

Session.report = lambda self, *_, **__: note(self.name)
os.fsync = lambda _: note("write")
sys.exit(main(arguments))
"""


@pytest.fixture(scope="module")
def unbroken(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    catcore.run(small, out=folder, threads=1, **OPTIONS)
    return folder


def signalled(number, moment, count, *arguments):
    command = [sys.executable, "-c", SIGNALLED, int(number), moment, count, *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True)


@pytest.mark.parametrize("threads", [2, 5])
def test_any_thread_count_gives_the_same_bytes(small, unbroken, outputs, tmp_path, threads):
    catcore.run(small, out=tmp_path, threads=threads, **OPTIONS)
    assert outputs(tmp_path) == outputs(unbroken)


def test_stopping_at_every_step_by_walltime(small, unbroken, outputs, cli, tmp_path):
    for attempt in range(1000):
        limits = ["--walltime", "0.000001", "--threads", 1 + attempt % 2]
        done = cli("run", small, "-o", tmp_path, *FLAGS, *limits)
        if done.returncode != 75:
            break
        assert "run the same command to resume" in done.stderr
        assert not (tmp_path / "summary.json").exists()
    assert done.returncode == 0 and attempt > 50
    assert outputs(tmp_path) == outputs(unbroken)


@pytest.mark.parametrize(
    ("stage", "count"), [("guide", 1), *(("profiles", count) for count in (1, 18, 50)), ("tree", 1)]
)
@pytest.mark.parametrize(("number", "status"), SIGNALS)
def test_resuming_after_a_signal(
    small, unbroken, outputs, cli, tmp_path, number, status, stage, count
):
    command = ["run", small, "-o", tmp_path]
    stopped = signalled(number, stage, count, *command, *FLAGS, "--threads", 1)
    # So small a search can end within its first step, and then there is nothing left to stop.
    finished = stage == "tree" and stopped.returncode == 0
    assert stopped.returncode == status or finished, stopped.stderr
    assert "Traceback" not in stopped.stderr
    without_seed = FLAGS[: FLAGS.index("--seed")]
    assert cli(*command, *without_seed, "--threads", 2).returncode == 0
    assert outputs(tmp_path) == outputs(unbroken)


def test_a_long_search_survives_one_signal_after_another(shared_data, outputs, cli, tmp_path):
    whole = catcore.read_alignment(shared_data / "microsporidia/sample1000.phy")
    path = tmp_path / "part.fasta"
    path.write_text("".join(format_fasta(catcore.Alignment(whole.names[::4], whole.codes[::4]))))
    command = ["tree", path, "--bootstrap", 100, "--seed", 5]
    assert cli(*command, "-o", tmp_path / "unbroken").returncode == 0
    for attempt in range(200):
        number, status = SIGNALS[attempt % 3]
        flags = ["-o", tmp_path / "broken", "--threads", 1 + attempt % 2]
        done = signalled(number, "tree", 2 + attempt // 3, *command, *flags)
        if done.returncode != status:
            break
    assert done.returncode == 0 and attempt > 0, done.stderr
    assert outputs(tmp_path / "broken") == outputs(tmp_path / "unbroken")


def test_being_killed_in_the_middle_of_writes(small, unbroken, outputs, tmp_path):
    # Each attempt gets a little further, and dies with another file half written.
    for count in range(1, 100):
        done = signalled(signal.SIGKILL, "write", count, "run", small, "-o", tmp_path, *FLAGS)
        if done.returncode != -9:
            break
    assert done.returncode == 0, done.stderr
    assert outputs(tmp_path) == outputs(unbroken)


def test_damaged_checkpoints_are_computed_again(small, unbroken, outputs, tmp_path, caplog):
    shutil.copytree(unbroken, tmp_path, dirs_exist_ok=True)
    for path in sorted(tmp_path.glob("checkpoints/*.npz")):
        path.write_bytes(path.read_bytes()[:-40])
        catcore.run(small, out=tmp_path, **OPTIONS)
        assert outputs(tmp_path) == outputs(unbroken)
    assert "is damaged" in caplog.text


def test_a_higher_cap_continues_the_chains_and_redoes_the_tree(small, outputs, cli, tmp_path):
    def run(name, cap):
        flags = ["--max-sweeps", cap, "--bootstrap", 100, "--seed", 5]
        assert cli("run", small, "-o", tmp_path / name, *flags).returncode == 3
        return outputs(tmp_path / name)

    def timed_trace():
        return (tmp_path / "continued/chain1.trace").read_text()

    short, start = run("continued", 37), timed_trace()
    longer = run("continued", 90)
    assert timed_trace().startswith(start)
    assert longer == run("direct", 90)
    assert longer["tree.nwk"] != short["tree.nwk"]


def test_finished_results_stay_whole_while_the_chains_continue(small, outputs, cli, tmp_path):
    command = ["run", small, "--bootstrap", 0, "-o", tmp_path, "--max-sweeps"]
    assert cli(*command, 20).returncode == 3
    before = outputs(tmp_path)
    assert cli(*command, 50, "--walltime", "0.000001").returncode == 75
    assert outputs(tmp_path) == before


def test_a_new_outgroup_only_rewrites_the_outputs(
    small, unbroken, outputs, cli, tmp_path, monkeypatch
):
    shutil.copytree(unbroken, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(Session, "tick", lambda *_: pytest.fail("it computed"))
    assert cli("run", small, "-o", tmp_path, *FLAGS, "--outgroup", "g").returncode == 0
    for path in tmp_path.glob("*.nwk"):
        before = catcore.read_trees(unbroken / path.name)
        for tree, old in zip(catcore.read_trees(path), before, strict=True):
            assert tree.parents[tree.names.index("g")] == tree.root
            assert len(tree.children()[tree.root]) == 2
            assert tree.for_taxa(old.names).splits().keys() == old.splits().keys()
    assert json.loads((tmp_path / "summary.json").read_text())["settings"]["outgroup"] == ["g"]
    assert cli("run", small, "-o", tmp_path, *FLAGS).returncode == 0
    assert outputs(tmp_path) == outputs(unbroken)
