"""The simulator against exact probabilities, worked out with matrix exponentials."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats

import catcore
from catcore import _core
from catcore.simulation import evolve, quartet, simulate_draw
from catcore.simulation.evolution import Process

LG = catcore.parse_model("LG").exchangeabilities
POISSON = 1 - np.eye(20)


def generator(matrix, profile, normalise):
    flows = matrix * profile
    exits = flows.sum(axis=1)
    return (flows - np.diag(exits)) / (exits @ profile if normalise else 1)


def pattern_probabilities(tree, matrix, profile, rate, normalise=True, below=None):
    """An axis for each tip. `below` gives the profile on each branch, where it is another."""
    operands = [profile, [tree.root]]
    for node, parent in enumerate(tree.parents.tolist()):
        rates = generator(matrix, (below or {}).get(node, profile), normalise)
        operands += [linalg.expm(rates * rate * tree.lengths[node]), [parent, node]]
    return np.einsum(*operands, list(range(tree.tips)), optimize=True)


def chi_square_p(codes, probabilities):
    counts = np.bincount(
        np.ravel_multi_index(codes, probabilities.shape), minlength=probabilities.size
    )
    expected = probabilities.ravel() * counts.sum()
    rare = expected < 10
    seen = np.append(counts[~rare], counts[rare].sum())
    wanted = np.append(expected[~rare], max(expected[rare].sum(), 1e-9))
    return stats.chi2.sf(((seen - wanted) ** 2 / wanted).sum(), len(seen) - 1)


@pytest.mark.parametrize("normalise", [True, False])
@pytest.mark.parametrize("matrix", [LG, POISSON], ids=["LG", "Poisson"])
def test_patterns_have_their_exact_probabilities(matrix, normalise):
    random, tree, sites = np.random.default_rng(1), quartet("felsenstein", 0.9, 0.1), 400_000
    profiles, rates = random.dirichlet(np.full(20, 0.3), 3), np.array([0.2, 1.8])
    codes = evolve(
        tree,
        matrix,
        profiles,
        random.choice(rates, sites),
        allocation=random.integers(3, size=sites),
        normalise=normalise,
        seed=2,
    ).alignment.codes

    def exact(scale):
        cases = [(own, scale * rate) for own in profiles for rate in rates]
        return np.mean([pattern_probabilities(tree, matrix, *c, normalise) for c in cases], axis=0)

    assert chi_square_p(codes, exact(1)) > 0.001
    assert chi_square_p(codes, exact(1.1)) < 1e-6


def test_a_shift_holds_from_the_top_of_its_branch_until_the_next():
    tree, sites = catcore.parse_tree("((a:0.3,b:0.5):0.4,c:0.2,d:0);"), 300_000
    profiles = np.random.default_rng(2).dirichlet(np.full(20, 0.2), 3)
    inner, row = int(tree.parents[0]), np.zeros(sites, int)
    options = {"allocation": row, "shifts": {1: row + 2, inner: row + 1}, "seed": 3}
    codes = evolve(tree, LG, profiles, np.ones(sites), **options).alignment.codes
    below = {inner: profiles[1], 0: profiles[1], 1: profiles[2]}
    assert chi_square_p(codes, pattern_probabilities(tree, LG, profiles[0], 1, True, below)) > 0.001


def test_substitutions_match_the_length_and_zeros_are_respected():
    tree, sites = catcore.parse_tree("(a:0.1,b:0.4,c:30);"), 20_000
    profile = [[0.6, 0.3, 0.1] + [0] * 17]
    rates = np.arange(sites) % 2 * 2.0
    found = evolve(tree, LG, profile, rates, allocation=np.zeros(sites, int), seed=1)
    assert found.alignment.codes.max() == 2
    assert not found.substitutions[::2].any()
    assert found.substitutions.mean() == pytest.approx(30.5, rel=0.01)


@given(st.integers(1, 1500), st.integers(0, 5), st.integers(1, 3))
def test_neither_threads_nor_cuts_change_a_site(sites, cut, threads):
    random = np.random.default_rng(sites)
    profiles, rates = random.dirichlet(np.ones(20), 5), random.random(sites)
    allocation = random.integers(5, size=(1, sites), dtype=np.uint32)
    process = Process(quartet("farris", 1, 0.2), LG)
    first = min(cut, (sites - 1) // _core.SIMULATION_BLOCK) * _core.SIMULATION_BLOCK
    whole, _ = process.run(profiles, allocation, rates, [7], 1)
    end, _ = process.run(profiles, allocation[:, first:], rates[first:], [7], threads, first)
    assert np.array_equal(whole[:, first:], end)


def test_a_predictive_replicate_copies_gaps_by_name(small):
    real = catcore.read_alignment(small)
    sampled = catcore.sample_profiles(real, "(a,b,(c,d),(e,(f,g)));", "LG+G4", sweeps=8, seed=1)
    reordered = catcore.Alignment(real.names[::-1], real.codes[::-1])
    first, again, other = (
        simulate_draw(sampled.guide, sampled.draws[-1], gaps=reordered, seed=seed).alignment
        for seed in [(1, 1), (1, 1), (1, 2)]
    )
    assert np.array_equal(first.codes == 23, real.codes == 23)
    assert first.digest() == again.digest() != other.digest()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rates": [1, -1]}, "rates must be"),
        ({"rates": [1, np.nan]}, "rates must be"),
        ({"rates": [1]}, "a profile and a rate"),
        ({"allocation": [0, 2]}, "not among the profiles"),
        ({"shifts": {6: [0, 1]}}, "has a branch"),
        ({"tree": catcore.parse_tree("(a,b,c);")}, "a length on every branch"),
    ],
)
def test_bad_arguments_are_refused(change, message):
    fine = {"tree": quartet("farris", 1, 1), "profiles": np.full((2, 20), 0.05), "rates": [1, 1]}
    with pytest.raises(catcore.InputError, match=message):
        evolve(**fine | change, exchangeabilities=LG, seed=1)


@given(st.lists(st.floats(0, 1e7), min_size=2, max_size=2), st.integers(0, 10**9))
def test_rows_of_numbers_read_back(row, first):
    site, fraction, whole = _core.format_rows(first, np.array([row]), 1, "\t").split(b"\t")
    assert (site, whole) == (b"%d" % first, b"%d\n" % row[1])
    assert fraction == b"%d.%08d" % divmod(int(np.rint(row[0] * 1e8)), 10**8)
