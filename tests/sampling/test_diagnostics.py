import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from catcore.sampling.convergence import next_check
from catcore.sampling.diagnostics import effective_size, relative_difference, split_rhat


def autoregressive(correlation, chains, length, seed=1):
    noise = np.random.default_rng(seed).normal(size=(chains, length))
    return lfilter([1], [1, -correlation], noise)


@pytest.mark.parametrize("correlation", [-0.3, 0, 0.5, 0.95])
def test_the_effective_size_is_that_of_theory(correlation):
    draws = autoregressive(correlation, 4, 50_000)
    expected = draws.size * (1 - correlation) / (1 + correlation)
    assert effective_size(draws) == pytest.approx(expected, rel=0.1)
    assert split_rhat(draws) < 1.01


@given(st.floats(0, 0.9), st.integers(1, 4), st.integers(200, 600), st.floats(0, 2), st.integers(0))
def test_the_figures_match_a_direct_sum(correlation, chains, length, offset, seed):
    draws = autoregressive(correlation, chains, length, seed) + offset * np.arange(chains)[:, None]
    n = length // 2
    halves = np.concatenate([draws[:, :n], draws[:, -n:]])
    centred = halves - halves.mean(axis=1, keepdims=True)
    within = halves.var(axis=1, ddof=1).mean()
    pooled = (n - 1) / n * within + halves.mean(axis=1).var(ddof=1)

    def rho(lag):
        covariance = (centred[:, lag:] * centred[:, : n - lag]).sum(axis=1).mean() / n
        return 1 - (within - covariance) / pooled if lag else 1

    time, previous = -1, np.inf
    for lag in range(0, n - 1, 2):
        previous = min(previous, rho(lag) + rho(lag + 1))
        if previous < 0:
            break
        time += 2 * previous
    assert effective_size(draws) == pytest.approx(halves.size / time)
    assert split_rhat(draws) == pytest.approx(np.sqrt(pooled / within))


def test_chains_that_disagree_or_drift_together_fail():
    noise = autoregressive(0, 2, 2000)
    for draws in (noise + np.array([[0], [1]]), noise + np.linspace(0, 2, 2000)):
        assert effective_size(draws) < 100
        assert split_rhat(draws) > 1.05


def test_constant_and_short_traces():
    assert (effective_size(np.ones((2, 60))), split_rhat(np.ones((2, 60)))) == (120, 1)
    assert split_rhat(np.array([[1.0] * 20, [2.0] * 20])) == np.inf
    assert np.isnan(effective_size(np.ones((2, 5))))


def test_rel_diff_is_the_gap_over_the_mean_spread():
    assert relative_difference(np.array([[-1.0, 1.0], [-2.0, 4.0]])) == 1 / 2


@given(st.integers(0, 10**7))
def test_checks_do_not_depend_on_where_a_run_stopped(sweeps):
    due = next_check(sweeps)
    assert sweeps < due <= max(sweeps + 64, 1.07 * sweeps)
    assert next_check(due - 1) == due
