from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

import catcore
from catcore import _core
from catcore.checks.differences import against_the_best
from catcore.checks.scores import Scores, log_means
from catcore.checks.statistics import measured
from catcore.sampling import DrawScorer
from catcore.storage import Session


@pytest.fixture(scope="module", params=["Poisson+G4", "GTR+G4"])
def draws(request, narrow, trees):
    return catcore.sample_profiles(narrow, trees["true"], request.param, sweeps=40, seed=1).draws


@pytest.fixture(scope="module")
def scorer(narrow, trees):
    return DrawScorer(narrow, trees["true"], 2)


def estimate(scorer, draw, counts, allocation, pruned, seed=1):
    own = None if allocation is None else allocation.astype(np.uint32)
    return scorer.native.mixture_log_likelihoods(draw.parameters(), [], counts, own, pruned, seed)


def test_without_screening_it_is_the_sum_over_components(scorer, draws):
    draw = replace(draws[-1], profiles=np.random.default_rng(1).dirichlet(np.ones(20), 21))
    allocation = np.arange(400) % 17
    allocation[5] = 17
    counts = np.concatenate([np.bincount(allocation), [0.5] * 3])
    values = scorer.all_profiles(draw)
    expected = logsumexp(values, b=counts / counts.sum(), axis=1)
    np.testing.assert_allclose(estimate(scorer, draw, counts, None, 99), expected, atol=1e-5)
    others = counts - np.eye(21)[allocation]
    others[5, [17, 20]] = 0.5, 0  # A lone site's profile is one of the fresh ones.
    expected = logsumexp(values, b=others / (counts.sum() - 1), axis=1)
    np.testing.assert_allclose(estimate(scorer, draw, counts, allocation, 99), expected, atol=1e-5)


def test_screening_leaves_the_likelihood_or_its_reciprocal_unbiased(scorer, draws):
    random = np.random.default_rng(2)
    draw = replace(draws[-1], profiles=random.dirichlet(np.full(20, 0.5), 40))
    # So many sites in each that one fewer makes no difference, and none in the fresh profile.
    counts = np.append(np.full(39, 1e5), 1e-20)
    values = scorer.all_profiles(draw) + np.log(counts / counts.sum())
    exact, chances = logsumexp(values, axis=1), softmax(values, axis=1).cumsum(axis=1)
    new, left_out = [], []
    for seed in range(150):
        own = (random.random((400, 1)) > chances).sum(axis=1)
        new.append(estimate(scorer, draw, counts, None, 2, seed) - exact)
        left_out.append(estimate(scorer, draw, counts, own, 2, seed) - exact)
    assert np.exp(new).mean() == pytest.approx(1, abs=0.01)
    assert np.exp(np.negative(left_out)).mean() == pytest.approx(1, abs=0.005)
    assert np.exp(np.negative(new)).mean() > 1.015


def test_any_threads_and_instruction_set_agree(narrow, trees, scorer, draws):
    expected = scorer.mixture(draws[-1], 1, left_out=True)
    alone = DrawScorer(narrow, trees["true"], 1).mixture(draws[-1], 1, left_out=True)
    assert (alone == expected).all()
    for level in reversed(_core.simd_levels()):
        _core.set_simd_level(level)
        assert np.median(abs(scorer.mixture(draws[-1], 1, left_out=True) - expected)) < 1e-4


def test_another_tree_is_scored_under_the_same_components(narrow, trees, scorer, draws):
    moved = draws[-1].on_tree(trees["true"], trees["wrong"])
    other = DrawScorer(narrow, trees["wrong"], 1)
    others = [(scorer, draws[-1].lengths), (other, moved.lengths)]
    own, same, _ = scorer.mixture(draws[-1], 1, left_out=True, others=others, pruned=2)
    assert (own == same).all()
    exact = scorer.mixture(draws[-1], 1, left_out=True, others=others, pruned=999)[2]
    np.testing.assert_allclose(exact, other.mixture(moved, 1, left_out=True, pruned=999)[0], 1e-6)


def test_means_over_draws_have_a_jackknife_error(scorer, draws):
    def logs(draw):
        return scorer.mixture(draw, 7, left_out=False)

    (scores,) = log_means(logs, [draws[:8], draws[-8:]], Session(1, 7))
    each = np.concatenate([logs(draw) for draw in draws[:8] + draws[-8:]])
    np.testing.assert_allclose(scores.sites, logsumexp(each, b=1 / 16, axis=0))
    totals = [logsumexp(np.delete(each, [at, at + 1], 0), axis=0).sum() for at in range(0, 16, 2)]
    assert scores.total_variance == pytest.approx(7 * np.var(totals))


def test_a_site_without_data_scores_zero_and_keeps_the_prior_of_its_rate(trees, draws):
    codes = np.full((7, 400), 23)
    codes[:, :100] = np.arange(7)[:, None]
    scorer = DrawScorer(catcore.Alignment(trees["true"].names, codes), trees["true"], 1)
    draw = replace(draws[-1], alpha=0.5)
    assert np.median(abs(scorer.mixture(draw, 1, left_out=True)[0, 100:])) < 1e-3
    rates = scorer.rates(draw, 1)
    assert rates[100:].mean() == pytest.approx(1, abs=0.2) and rates[:100].mean() > 2.5


def test_the_standard_error_counts_noise_that_sites_share():
    random, rejected = np.random.default_rng(3), 0
    for _ in range(1000):
        # Each site has its own noise, with a variance of 1 in all, and 9 more is common to them.
        pair = [Scores(random.normal(random.normal(0, 0.03), 0.1, 100), 10, 1) for _ in range(2)]
        columns = against_the_best(pair)
        rejected += columns["p"].min() < 0.05
    assert 30 < rejected < 70
    assert columns["p"].max() == 1 and columns["se_monte_carlo"].max() == pytest.approx(20**0.5)


@given(st.lists(st.sampled_from([0, 1, 2, 19, 20, 23]), min_size=9, max_size=9), st.booleans())
def test_statistics_match_their_definitions(column, is_binary):
    text = "((a,b),(c,(d,e)),((f,g),(h,i)));" if is_binary else "((a,b,c),(d,e,(f,g),h),i);"
    tree = catcore.parse_tree(text)
    codes = np.array([column, [3] * 9, [23] * 9]).T
    costs = np.zeros((tree.root + 1, 20))
    for node, parent in enumerate(tree.parents):
        if node < 9 and column[node] < 20:
            costs[node] = 99 * (np.arange(20) != column[node])
        costs[parent] += np.minimum(costs[node], costs[node].min() + 1)
    distinct = len({code for code in column if code < 20})
    sites = 1 + (distinct > 0)
    shares = np.array([np.eye(20)[row[row < 20]].mean(axis=0) for row in codes])
    deviations = ((shares - shares.mean(axis=0)) ** 2).sum(axis=1)
    homoplasy = costs[-1].min() - max(distinct - 1, 0)
    expected = [(distinct + 1) / sites, homoplasy / sites, deviations.max(), *deviations]
    found = measured(catcore.Alignment(tree.names, codes), tree, 1)
    np.testing.assert_allclose(found, expected, atol=1e-12)
