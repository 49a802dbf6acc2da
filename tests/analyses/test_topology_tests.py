import json

import numpy as np
import pytest
from scipy import optimize, stats

import catcore
from catcore import _core
from catcore.hypotheses.au import SCALES, fit_au
from catcore.hypotheses.pvalues import TESTS, topology_tests, topology_tests_by_model
from catcore.hypotheses.resampling import resampled_sums
from catcore.storage import Session


def sums(values, replicates, threads=1, **options):
    batches = resampled_sums(values, range(replicates), Session(threads, 5), **options)
    return np.concatenate(list(batches))


def close_trees(trees, sites=400, seed=0):
    random = np.random.default_rng(seed)
    return -10 + random.normal(size=(trees, sites)) * random.uniform(0.05, 0.3, (trees, 1))


@pytest.mark.parametrize("sites", [1, 7, 40])
def test_replicates_are_multinomial(sites):
    counts = sums(np.eye(sites), 4000, parts=[sites, 3])[:, :, 0]
    assert (counts.sum(axis=2) == [sites, 3]).all()
    covariance = np.eye(sites) - 1 / sites
    np.testing.assert_allclose(counts[:, 0].mean(axis=0), 1, atol=0.07)
    np.testing.assert_allclose(np.cov(counts[:, 0].T), covariance, atol=0.13)


def test_groups_and_blocks_share_one_sample():
    sites = 30_000
    values = np.stack([np.ones(sites), np.linspace(-1, 1, sites) ** 3])
    groups = np.where(np.arange(sites) % 10 == 0, 0, 2)
    found = sums(values, 1500, groups=groups)[:, 0]
    assert (found[:, :, 0].sum(axis=1) == sites).all() and not found[:, 1].any()
    assert stats.kstest(found[:, 0, 0], stats.norm(3000, np.sqrt(2700)).cdf).pvalue > 0.001
    law = stats.norm(0, np.sqrt(sites) * values[1].std())
    assert stats.kstest(found[:, :, 1].sum(axis=1), law.cdf).pvalue > 0.001


def test_sums_do_not_depend_on_threads_other_rows_or_instructions():
    values = close_trees(20, 9001)
    expected = sums(values, 100)
    assert np.array_equal(sums(values, 100, threads=3), expected)
    try:
        for level in _core.simd_levels():
            _core.set_simd_level(level)
            for rows in (1, 3, 20):
                assert np.array_equal(sums(values[-rows:], 100), expected[..., -rows:])
    finally:
        _core.set_simd_level(_core.simd_levels()[0])


@pytest.mark.parametrize("replicates", [500, None])
def test_models_that_share_their_draws_get_their_own_results(replicates):
    clear, tied = close_trees(3, seed=1) - [[0], [1], [2]], close_trees(1).repeat(3, axis=0)
    models, session = [clear, tied, close_trees(3), close_trees(3, seed=2)], Session(1, 5)
    together = topology_tests_by_model("abc", models, replicates, session)
    for found, sites in zip(together, models, strict=True):
        np.testing.assert_equal(found, topology_tests("abc", sites, replicates, session))
    assert len({int(found["replicates"][0]) for found in together}) == (2 if replicates else 3)


def test_the_au_fit_is_the_binomial_optimum():
    def shares(d, c):
        return stats.norm.sf(d * np.sqrt(SCALES) + c / np.sqrt(SCALES))

    wins = np.random.default_rng(1).binomial(2000, shares(2.6, 0.3))
    best = optimize.minimize(
        lambda at: -stats.binom.logpmf(wins, 2000, shares(*at)).sum(),
        [2, 0],
        method="Nelder-Mead",
        options={"xatol": 1e-7},
    )
    assert fit_au(wins, 2000, SCALES).z == pytest.approx(best.x[0] - best.x[1], abs=1e-4)
    assert fit_au(np.zeros(10), 2000, SCALES) is None


def test_each_test_matches_a_plain_bootstrap():
    sites = close_trees(4)
    counts = np.random.default_rng(1).multinomial(400, np.full(400, 1 / 400), 20_000)
    scores, totals = counts @ sites.T, sites.sum(axis=1)
    found = catcore.test_topologies(sitelh=sites, replicates=20_000, seed=1).columns
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    for tree in range(4):
        others = [other for other in range(4) if other != tree]
        leads = totals[others] - totals[tree]
        chance = scores[:, others] - scores[:, [tree]] - leads
        expected = {
            "rell": np.mean(scores.argmax(axis=1) == tree),
            "elw": np.mean(weights[:, tree] / weights.sum(axis=1)),
        }
        for prefix, scale in [("", 1), ("w", (sites[others] - sites[tree]).std(axis=1))]:
            rival, lead = (leads / scale).argmax(), (leads / scale).max()
            expected[f"{prefix}kh"] = np.mean((chance / scale)[:, rival] >= lead)
            expected[f"{prefix}sh"] = np.mean((chance / scale).max(axis=1) >= lead)
        assert {name: found[name][tree] for name in expected} == pytest.approx(expected, abs=0.02)


def test_p_values_are_consels(shared_data, cli, tmp_path):
    folder = shared_data / "consel"
    done = cli("topotest", "--sitelh", folder / "mam15.sitelh.gz", "-o", tmp_path, "--seed", 1)
    assert done.returncode == 0 and "The best is Tree1" in done.stdout
    ours = np.genfromtxt(tmp_path / "tests.tsv", names=True, delimiter="\t")
    theirs = np.genfromtxt(folder / "mam15.expected.tsv", names=True)
    for name in theirs.dtype.names[1:]:
        np.testing.assert_allclose(ours[name.replace("bp", "rell")], theirs[name], atol=0.03)


def test_copies_and_refits_of_a_tree_tie():
    first, second = close_trees(2)
    # As when one fit stops just short of the other: never better, and by a trifle.
    sites = [first, second, first, first - 1e-5]
    found = catcore.test_topologies(sitelh=sites, replicates=2000, seed=1).columns
    alone = catcore.test_topologies(sitelh=sites[:2], replicates=2000, seed=1).columns
    for name in TESTS:
        share = 3 if name in ("rell", "elw") else 1
        assert found[name][[0, 2, 3]].tolist() == [alone[name][0] / share] * 3
        assert found[name][1] == alone[name][1]
    assert catcore.test_topologies(sitelh=[first, first]).tests["au"].to_list() == [1, 1]


def test_one_topology_written_in_two_ways_ties(small):
    trees = [
        "((a,b),(c,d),(e,(f,g)));",
        "(((g:9,f):2,e),((d,c),(b,a)));",
        "((a,g),(c,d),(e,(f,b)));",
    ]
    found = catcore.test_topologies(small, trees, replicates=1000).tests.drop("tree")
    assert found.row(0) == found.row(1) != found.row(2)


def test_a_hopeless_tree_is_rejected_and_the_other_is_not():
    sites = close_trees(2) - [[0], [0.5]]
    result = catcore.test_topologies(sitelh=sites)
    assert result.columns["au"].tolist() == [1, 0] and result.rejected == ["tree2"]


def test_the_command_saves_the_trees_in_order(small, cli, outputs, tmp_path):
    arguments = ["topotest", small, "--trees", "x=a,b", "y=a,g", "-m", "LG+G4", "--seed", 3]
    for threads in (1, 2):
        assert cli(*arguments, "--threads", threads, "-o", tmp_path / str(threads)).returncode == 0
    assert outputs(tmp_path / "1") == outputs(tmp_path / "2")
    assert catcore.read_tree(tmp_path / "1/trees/y.nwk").separates(["a", "g"])
    tests = json.loads((tmp_path / "1/summary.json").read_text())["tests"]
    again = catcore.test_topologies(sitelh=tmp_path / "1/trees/trees.sitelh", seed=3).columns
    assert [row["tree"] for row in tests] == ["x", "y"]
    assert [row["au"] for row in tests] == pytest.approx(again["au"].tolist(), abs=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give an alignment"),
        ({"sitelh": [[-1.0, -2]]}, "at least two"),
        ({"sitelh": [[-1.0, -2], [-1.0]]}, "1 sites here"),
        ({"sitelh": [[-1.0, np.nan], [-1.0, -2]]}, "site 2 is not finite"),
        ({"sitelh": [[1.0, 2], [1.0, 3]]}, "sign reversed"),
        ({"sitelh": close_trees(2), "model": "LG"}, "leave out"),
        ({"sitelh": close_trees(2), "replicates": 0}, "replicates"),
        ({"sitelh": close_trees(1001, 2)}, "limit"),
    ],
)
def test_what_cannot_be_tested_is_refused(options, message):
    with pytest.raises(catcore.InputError, match=message):
        catcore.test_topologies(**options)
