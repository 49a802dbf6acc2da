"""The Felsenstein-zone study, here and on a Dask cluster on loopback."""

import os
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy import stats

import catcore
from catcore.pipeline import study
from catcore.study import StudyResult

SMALL = {"sites": 200, "replicates": 1, "sweeps": 10, "seed": 1, "formats": "svg"}
small_study = partial(catcore.felsenstein_study, **SMALL)


@pytest.fixture
def runs(monkeypatch):
    """The cells that were run, of which those with p = 9 fail."""
    cells, run_cell = [], study.run_cell

    def noted(cell, *arguments):
        cells.append(cell)
        if cell.p == 9:
            raise catcore.NumericalError("the likelihood is not finite")
        return run_cell(cell, *arguments)

    monkeypatch.setattr(study, "run_cell", noted)
    return cells


@pytest.mark.parametrize("kind", ["felsenstein", "farris"])
def test_a_row_is_what_the_other_commands_give_from_its_seed(kind):
    found = small_study(1.5, sites=1500, trees=kind, methods=["lg", "true"])
    apart, joined = "((long1,short1),long2,short2);", "((long1,long2),short1,short2);"
    true, wrong = (apart, joined) if kind == "felsenstein" else (joined, apart)
    data = catcore.simulate(sites=1500, seed=found.table["seed"][0], **{kind: (1.5, 0.1)})
    models = [{"model": "LG+F+G4"}, {"model": "Poisson+G4", "profiles": data.profiles}]
    for row, model in zip(found.table.to_dicts(), models, strict=True):
        first, second = (
            catcore.infer_tree(data.alignment, topology=tree, **model).site_log_likelihoods
            for tree in (true, wrong)
        )
        delta = first - second
        assert row["delta"] == pytest.approx(delta.sum(), abs=0.01)
        assert row["recovered"] == (min(row["delta"], row["delta_other"]) > 0)
        bins = np.histogram(data.keff, 20, (1, 20), weights=delta)[0]
        assert row["bin_delta"] == pytest.approx(bins, abs=0.05)
        assert row["pearson"] == pytest.approx(stats.pearsonr(data.keff, delta)[0], abs=0.01)
        assert (row["au_true"] > row["au_wrong"]) == (row["delta"] > 0)


def test_only_methods_that_take_a_guide_are_run_with_each():
    methods, guides = ["Poisson", "C10", "GTR+CAT-PMSF"], ["true", "wrong", "inferred"]
    table = small_study(0.1, 0.3, trees="farris", methods=methods, guides=guides).table
    assert table["guide"].to_list() == [None, *guides, *guides]
    assert table["guide_is_true"].to_list() == [None, *[True, False, True] * 2]
    assert table["converged"].to_list() == [None] * 4 + [False] * 3
    assert table["recovered"].all()
    assert table["seed"].n_unique() == 1


def test_a_study_resumes_and_extends_to_the_table_of_one_run(tmp_path, runs, outputs):
    call = partial(small_study, trees="farris", threads=1, out=tmp_path / "grown")
    with pytest.raises(catcore.Stopped):
        call(0.3, methods=["LG", "true"], walltime=1e-9)
    call(0.3, methods=["LG", "true"])
    del runs[:]
    grown = call([0.1 + 0.2, 1], replicates=2)
    assert len(runs) == grown.table.height - 2 == 10
    assert grown.table["seed"].n_unique() == 4
    call([0.3, 1], replicates=2, threads=3, out=tmp_path / "whole")
    assert outputs(tmp_path / "grown") == outputs(tmp_path / "whole")
    assert pl.read_parquet(tmp_path / "whole/study.parquet").equals(grown.table)
    assert {"recovery.svg", "cca-farris.svg", "recovery.tsv"} < outputs(tmp_path / "whole").keys()


def test_a_failed_cell_stays_as_a_row_and_is_tried_again(tmp_path, cli, runs):
    words = "study --p 0.2,9 --trees farris --sites 100 --replicates 1 --methods LG --formats svg"
    for _ in range(2):
        done = cli(*words.split(), "-o", tmp_path)
    assert [cell.p for cell in runs].count(9) == len(runs) - 1 == 2
    assert done.returncode == 1
    assert "FAILED: 1 cells" in done.stdout
    table = pl.read_parquet(tmp_path / "study.parquet")
    assert table["error"].to_list() == [None, "NumericalError: the likelihood is not finite"]
    assert table["chosen"].is_null().to_list() == [False, True]


def test_recovery_has_wilsons_intervals():
    row = small_study(0.1, trees="farris", methods="Poisson").table
    for hits in (0, 3, 10):
        table = pl.concat([row] * 10).with_columns(recovered=pl.int_range(10) < hits)
        found = StudyResult(table).recovery.select("rate", "rate_low", "rate_high").row(0)
        expected = stats.binomtest(hits, 10).proportion_ci(method="wilson")
        assert found == pytest.approx((hits / 10, *expected), abs=1e-9)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--p -1", "from 0 to"),
        ("--p 0,5", "invalid float"),
        ("--sites 10,000", "invalid int"),
        ("--trees star", "felsenstein or farris"),
        ("--guides best", "true or wrong or inferred"),
        ("--methods LG nothing", "neither a file"),
        ("--methods LG+CAT-PMSF+G8", "four gamma rates"),
        ("--replicates 0", "at least one"),
        ("--replicates 999999999999999999999", "past the limit"),
    ],
)
def test_the_whole_grid_is_checked_first(tmp_path, cli, words, message):
    done = cli("study", *words.split(), "-o", tmp_path / "out")
    assert done.returncode == 2
    assert message in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.fixture
def cluster(tmp_path):
    """A client of a real scheduler, and its two worker processes, which nothing restarts."""
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=0, scheduler_kwargs={"dashboard": False}, **loopback
        ) as own,
        distributed.Client(own, set_as_default=False) as client,
    ):
        start = [sys.executable, "-m", "distributed.cli.dask_worker", own.scheduler_address]
        options = "--nthreads 1 --no-nanny --no-dashboard --host 127.0.0.1"
        options = [*options.split(), "--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen([*start, *options], cwd=tmp_path) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)
            yield client, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_dask_gives_the_local_bytes_even_if_a_worker_is_killed(tmp_path, cluster, outputs, small):
    client, workers = cluster
    call = partial(small_study, [0.3, 1.5], replicates=2)
    local = call(out=tmp_path / "local")
    call(out=tmp_path / "dask", scheduler=client.scheduler.address)
    assert outputs(tmp_path / "dask") == outputs(tmp_path / "local")

    chains = partial(catcore.sample_profiles, small, "(a,b,(c,d),(e,(f,g)));", sweeps=20, seed=1)
    chains(out=tmp_path / "chains")
    chains(out=tmp_path / "dask-chains", scheduler=client)
    assert outputs(tmp_path / "dask-chains") == outputs(tmp_path / "chains")

    pids, killed = client.run(os.getpid), []

    def kill_a_busy_worker(update):
        busy = [address for address, tasks in client.processing().items() if tasks]
        if update.fraction > 0 and busy and not killed:
            os.kill(pids[busy[0]], signal.SIGKILL)
            killed.append(update.fraction)

    found = call(out=tmp_path / "killed", scheduler=client, progress=kill_a_busy_worker)
    assert 0 < killed[0] < 1
    assert {worker.poll() for worker in workers} == {None, -signal.SIGKILL}
    assert found.table.equals(local.table)
    assert outputs(tmp_path / "killed") == outputs(tmp_path / "local")
