import json
import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import catcore
from catcore.composition.correlations import Ranked, correlations
from catcore.io.writers import format_sitelh
from catcore.storage import Session

RANDOM = np.random.default_rng(2)
KEFF = RANDOM.uniform(1, 15, 1000)
NOISE = RANDOM.normal(0, 0.2, 1000)
BASE = np.full(1000, -10.0)
TREES = ["x=((a,b),(c,d),(e,(f,g)));", "y=a,g"]


def analysed(delta, keff=KEFF, **options):
    sitelh = {"A": BASE, "B": BASE + delta}
    return catcore.cca(sitelh=sitelh, keff=keff, seed=1, replicates=500, **options)


@pytest.fixture(scope="module")
def run_folder(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    guide = "((a,g),(b,c),(d,(e,f)));"
    catcore.run(small, "Poisson+G4", guide=guide, sweeps=20, bootstrap=0, seed=1, out=folder)
    return folder


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 40)), min_size=3, max_size=60))
def test_correlations_are_scipys(pairs):
    x, y = np.array(pairs, dtype=float).T
    found = correlations(Ranked(x), Ranked(y))
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        assert np.isnan(found["correlation"]).all()
        return
    theirs = [
        stats.pearsonr(x, y),
        stats.spearmanr(x, y),
        stats.kendalltau(x, y, method="asymptotic"),
    ]
    np.testing.assert_allclose(found["correlation"], [it.statistic for it in theirs], atol=1e-12)
    np.testing.assert_allclose(found["p"], [it.pvalue for it in theirs], atol=1e-7)


@pytest.mark.parametrize("quantiles", [False, True])
def test_bins_hold_each_site_once(quantiles):
    bins = analysed(NOISE, bins=8, quantiles=quantiles).bins
    edges = [*bins["keff_low"], bins["keff_high"][-1]]
    assert bins["sites"].to_list() == np.histogram(KEFF, edges)[0].tolist()
    assert (set(bins["sites"]) == {125}) is quantiles
    np.testing.assert_allclose(bins["delta"], np.histogram(KEFF, edges, weights=NOISE)[0])
    assert bins["cumulative"][-1] == pytest.approx(NOISE.sum())
    spread = np.sqrt(np.histogram(KEFF, edges, weights=NOISE**2)[0])
    np.testing.assert_allclose(bins["delta_high"] - bins["delta_low"], 3.92 * spread, rtol=0.15)


@pytest.mark.parametrize(
    ("low", "high", "winner", "conflict"),
    [(-0.3, 0.1, "A", True), (0.1, 0.1, "B", False), (0.2, -0.001, "B", False)],
)
def test_conflict_needs_two_clear_opposite_halves(low, high, winner, conflict):
    is_low = np.median(KEFF) >= KEFF
    noise = NOISE - np.where(is_low, NOISE[is_low].mean(), NOISE[~is_low].mean())
    (verdict,) = analysed(noise + np.where(is_low, low, high)).verdicts
    assert (verdict.winner, verdict.conflict) == (winner, conflict)
    assert (verdict.below.delta, verdict.above.delta) == pytest.approx((500 * low, 500 * high))
    assert ("Conflict:" in str(verdict)) is conflict


@pytest.mark.parametrize("keff", [np.full(1000, 4.0), np.where(KEFF < 3, 2.0, 9.0)])
def test_equal_trees_and_tied_keff_still_give_tables_and_figures(keff, tmp_path):
    result = analysed(0 * NOISE, keff, quantiles=True, out=tmp_path, formats="svg")
    assert result.verdicts[0].winner is None and result.bins["sites"].sum() == 1000
    assert "nan" not in (tmp_path / "cca.svg").read_text()


def test_one_gene_can_be_seen_to_drive_the_result():
    delta = np.where(np.arange(1000) < 100, 1.0, -0.05)
    result = analysed(delta, partitions={"odd": range(1, 101), "usual": range(101, 901)})
    assert result.genes["gene"].to_list() == ["odd", "usual", "(no gene)"]
    assert result.genes["delta"].to_list() == pytest.approx([100, -40, -5])
    assert result.verdicts[0].genes_to_reverse == 1
    assert result.sites["gene"][99:101].to_list() == ["odd", "usual"]


def test_three_hypotheses_go_pair_by_pair_under_each_model(cli, tmp_path):
    rows = np.array([BASE, BASE + NOISE, BASE + 0.1])
    for name, factor in [("one", 1), ("two", 2)]:
        (tmp_path / name).write_text("".join(format_sitelh(factor * rows)))
    np.savetxt(tmp_path / "keff", KEFF)
    files = ["--sitelh", tmp_path / "one", "-m", "M1", "--sitelh", tmp_path / "two", "-m", "M2"]
    options = ["--keff", tmp_path / "keff", "--formats", "svg", "--replicates", 200]
    assert cli("cca", *files, *options, "-o", tmp_path / "out").returncode == 0
    verdicts = pl.read_csv(tmp_path / "out/verdicts.tsv", separator="\t")
    deltas = np.outer([NOISE.sum(), 100, 100 - NOISE.sum()], [1, 2]).ravel()
    np.testing.assert_allclose(verdicts["delta"], deltas)
    assert len(list(tmp_path.glob("out/cca-Tree?-vs-Tree?.svg"))) == 3


def test_the_quartet_shows_the_artefact_and_its_cure(shared_data):
    folder = shared_data / "quartets"
    result = catcore.cca(
        folder / "p1.2.fasta",
        [folder / "lba.nwk", folder / "true.nwk"],
        ["LG+G4", "Poisson+CAT-PMSF+G4"],
        profiles=folder / "p1.2-poisson.sitefreq.gz",
        keff=folder / "true.keff.gz",
        seed=1,
    )
    lg = result.bins.filter(model="LG+G4")["delta"]
    assert (lg[:6] < 0).all() and (lg[6:12] > 0).all()
    assert [verdict.winner for verdict in result.verdicts] == ["lba", "true"]
    assert result.tests["log_likelihood"][3] == pytest.approx(-52_864.80, abs=0.1)


def test_a_run_folder_is_enough_and_repeats_the_runs_analysis(run_folder, cli, tmp_path):
    done = cli("cca", run_folder, "-m", "paper", "--formats", "svg", "-o", tmp_path)
    assert done.returncode == 0 and "NOT CONVERGED" in done.stdout
    ours, unasked = (
        pl.read_csv(folder / "verdicts.tsv", separator="\t")
        for folder in (tmp_path, run_folder / "cca")
    )
    pmsf = [f"LG+C{size}+PMSF+G4" for size in (10, 20, 60)]
    models = ["Poisson+G4", "LG+F+G4", "GTR+F+G4", *pmsf, "Poisson+CAT-PMSF+G4"]
    assert ours["model"].to_list() == models
    np.testing.assert_allclose(ours["delta"][[1, 6]], unasked["delta"], atol=0.02)
    assert not ours["converged"].any()
    assert "not converged" in (tmp_path / "cca.svg").read_text()


def test_only_cat_pmsf_models_use_the_profiles(small, run_folder):
    profiles = run_folder / "profiles.sitefreq"
    result = catcore.cca(small, TREES, ["LG+G4", "LG+CAT-PMSF+G4"], profiles=profiles, seed=1)
    for fits, used in zip(result.fits, [None, profiles], strict=True):
        alone = catcore.infer_tree(small, "LG+G4", profiles=used, topology=TREES[0][2:])
        assert fits.site_log_likelihoods[0].sum() == pytest.approx(alone.log_likelihood, abs=1e-3)
    assert pickle.loads(pickle.dumps(result)).bins.equals(result.bins)


def test_stops_and_threads_change_no_byte(small, run_folder, cli, outputs, tmp_path):
    arguments = ["cca", small, "--trees", *TREES, "--profiles", run_folder, "--seed", 1]
    assert cli(*arguments, "--threads", 1, "-o", tmp_path / "whole").returncode == 0
    broken = [*arguments, "--threads", 2, "--walltime", 0.0001, "-o", tmp_path / "broken"]
    stops = next(count for count in range(200) if cli(*broken).returncode != 75)
    assert stops >= 4
    assert outputs(tmp_path / "broken") == outputs(tmp_path / "whole")


def test_other_bins_reuse_the_fits(small, run_folder, tmp_path, monkeypatch):
    options = {"profiles": run_folder, "formats": "svg", "out": tmp_path}
    catcore.cca(small, TREES, partitions={"gene": [1, 2]}, **options)
    found, load = [], Session.load
    monkeypatch.setattr(Session, "load", lambda *given: found.append(load(*given)) or found[-1])
    assert len(catcore.cca(small, TREES, bins=3, **options).bins) == 6
    assert len(found) == 4 and all(found)
    assert not list(tmp_path.glob("genes*"))
    assert json.loads((tmp_path / "summary.json").read_text())["settings"]["bins"] == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"profiles": None}, "--profiles or --keff"),
        ({"model": None}, "name the model"),
        ({"model": ["LG", "lg"]}, "fitted twice"),
        ({"model": ["LG", "nonsense"]}, "nonsense"),
        ({"guide": TREES[0][2:]}, "takes a guide"),
        ({"keff": np.ones(5)}, "Keff for 5 sites"),
        ({"keff": np.zeros(300)}, "from 1 to 20"),
        ({"keff": np.ones(300), "keff_definition": "entropy"}, "own definition"),
        ({"bins": 0}, "bins"),
        ({"formats": "jpg"}, "svg, pdf or png"),
        ({"trees": None}, "--trees"),
        ({"trees": ["a,b"] * 13}, "limit"),
        ({"partitions": {"gene": [301]}}, "outside"),
    ],
)
def test_a_bad_plan_is_refused_before_any_work(small, run_folder, tmp_path, options, message):
    plan = {"trees": TREES, "model": "LG", "profiles": run_folder / "profiles.sitefreq"}
    with pytest.raises(catcore.InputError, match=message):
        catcore.cca(small, **plan | options, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
