from dataclasses import replace

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catcore.data.alignment import Alignment
from catcore.data.profiles import Profiles
from catcore.data.tree import Tree
from catcore.errors import InputError, NumericalError
from catcore.io.models import parse_model
from catcore.likelihood import Likelihood, site_log_likelihoods

#: A model of each kind of crossing, and whether it takes site profiles.
KINDS = [
    ("LG+F+G4{0.7}", False),
    ("Poisson+F+G4{0.7}", False),
    ("LG+G4{0.7}", True),
    ("Poisson+G4{0.7}", True),
]
OTHERS = [("WAG", False), ("mtArt+G8{0.05}", False), ("Poisson", False), ("mtREV", True)]
MIXED = [
    ("LG+C20+G2{0.6}+I{0.2}", False),
    ("C10+R2{1,1,2,5}", False),
    ("LG+I{0.3}+G4{0.7}", True),
    ("Poisson+I{0.3}", True),
    ("WAG+R3{1,1,2,5,1,9}", True),
]
each_kind = pytest.mark.parametrize(("name", "with_profiles"), KINDS)


def assert_matches_oracle(alignment, tree, name, profiles):
    found = site_log_likelihoods(alignment, tree, name, profiles)
    expected = oracle.site_log_likelihoods(alignment, tree, parse_model(name), profiles)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize(("name", "with_profiles"), KINDS + OTHERS + MIXED)
def test_sites_match_the_oracle(simd_level, rng, name, with_profiles):
    alignment, tree = oracle.random_alignment(rng, 9, 37), oracle.random_tree(rng, 9)
    profiles = oracle.random_profiles(rng, 37) if with_profiles else None
    assert_matches_oracle(alignment, tree, name, profiles)


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.integers(3, 12), st.integers(1, 20), st.sampled_from(KINDS))
def test_any_tree_matches_the_oracle(seed, taxa, sites, kind):
    rng = np.random.default_rng(seed)
    tree = oracle.random_tree(rng, taxa, 10 ** rng.uniform(-4, 0.5), children=(1, 2, 3, 6))
    profiles = oracle.random_profiles(rng, sites) if kind[1] else None
    assert_matches_oracle(oracle.random_alignment(rng, taxa, sites), tree, kind[0], profiles)


@each_kind
def test_extreme_lengths_and_gaps(simd_level, rng, name, with_profiles):
    codes = oracle.random_alignment(rng, 8, 20).codes.copy()
    codes[1], codes[2], codes[:, 3], codes[:, 5] = codes[0], 23, 23, codes[:, 4]
    tree = oracle.random_tree(rng, 8)
    tree.lengths[[0, 3, 4, 5, 8, 9, 10]] = [0, 1e-12, 50, 1e4, 0, 1e-9, 300]
    profiles = oracle.random_profiles(rng, 20) if with_profiles else None
    assert_matches_oracle(Alignment(tree.names, codes), tree, name, profiles)


@pytest.mark.parametrize("name", ["LG+G4{0.5}", "Poisson+G4{0.5}", "mtArt+G4{0.5}"])
@pytest.mark.parametrize("mean_length", [1e-5, 0.2])
def test_profiles_at_the_floor(simd_level, rng, name, mean_length):
    values = rng.dirichlet(np.full(20, 0.02), 40)
    values[:10] = np.eye(20)[:10]
    alignment, tree = oracle.random_alignment(rng, 6, 40), oracle.random_tree(rng, 6, mean_length)
    assert_matches_oracle(alignment, tree, name, Profiles(values, "paml"))


@each_kind
def test_endless_branches_give_independent_tips(rng, name, with_profiles):
    alignment, tree = oracle.random_alignment(rng, 5, 9), oracle.ladder(5, 1e300)
    profiles = oracle.random_profiles(rng, 9) if with_profiles else None
    frequencies = oracle.frequencies_of(alignment, parse_model(name), profiles)
    expected = np.log((oracle.ALLOWED[alignment.codes] * frequencies).sum(axis=2)).sum(axis=0)
    found = site_log_likelihoods(alignment, tree, name, profiles)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize(("name", "with_profiles"), [("LG+G2{0.5}", False), ("LG", True)])
def test_a_long_ladder_does_not_underflow(rng, name, with_profiles):
    profiles = oracle.random_profiles(rng, 2, 2.0) if with_profiles else None
    alignment = oracle.random_alignment(rng, 5000, 2)
    assert_matches_oracle(alignment, oracle.ladder(5000, 0.3), name, profiles)


def test_invariant_sites_do_not_hide_a_tiny_likelihood(rng):
    codes = oracle.random_alignment(rng, 600, 3).codes.copy()
    codes[:, 0] = 4
    tree = oracle.ladder(600, 2.0)
    assert_matches_oracle(Alignment(tree.names, codes), tree, "LG+I{0.2}", None)


def test_a_large_star_does_not_underflow():
    codes = np.repeat(np.array([[0], [1]], dtype=np.uint8), [400, 600], axis=0)
    star = Tree(oracle.names(1000), np.full(1000, 1000), np.full(1000, 0.05))
    assert_matches_oracle(Alignment(star.names, codes), star, "LG", None)


@pytest.mark.parametrize(("name", "with_profiles"), [*KINDS, ("LG+C10+I{0.2}+G2{0.7}", False)])
def test_the_gradient_matches_differences(simd_level, rng, name, with_profiles):
    alignment, tree = (
        oracle.random_alignment(rng, 7, 30),
        oracle.random_tree(rng, 7, 0.3, (1, 2, 4)),
    )
    tree = replace(tree, names=tree.names[::-1], lengths=tree.lengths + 0.01)
    profiles = oracle.random_profiles(rng, 30) if with_profiles else None
    likelihood = Likelihood(alignment, name, profiles)
    gradient = likelihood.gradient(tree)
    assert gradient.log_likelihood == pytest.approx(likelihood.log_likelihood(tree), abs=1e-9)

    def slope(step):
        up, down = (
            likelihood.log_likelihood(
                tree, lengths=tree.lengths + sign * step[1:], alpha=0.7 + sign * step[0]
            )
            for sign in (1, -1)
        )
        return (up - down) / 2e-6

    expected = [slope(step) for step in 1e-6 * np.eye(tree.root + 1)]
    np.testing.assert_allclose([gradient.alpha, *gradient.lengths], expected, 1e-5, 1e-5)


@pytest.mark.parametrize(("name", "with_profiles"), KINDS + MIXED[:1])
def test_the_root_and_the_threads_change_nothing(rng, name, with_profiles):
    alignment, tree = oracle.random_alignment(rng, 10, 700), oracle.random_tree(rng, 10)
    profiles = oracle.random_profiles(rng, 700) if with_profiles else None
    one, three = (Likelihood(alignment, name, profiles, threads=count) for count in (1, 3))
    np.testing.assert_equal(tuple(one.gradient(tree)), tuple(three.gradient(tree)))
    rerooted = one.site_log_likelihoods(tree.rooted_on("t4"))
    np.testing.assert_allclose(rerooted, one.site_log_likelihoods(tree), rtol=0, atol=1e-9)


@pytest.mark.parametrize(("taxa", "sites"), [(60, 600), (420, 150)])
def test_blocks_that_share_large_tables_match_sites_on_their_own(rng, taxa, sites):
    alignment, tree = oracle.random_alignment(rng, taxa, sites), oracle.random_tree(rng, taxa)
    alignment.codes[:, ::7] = alignment.codes[0, ::7]
    model = parse_model("LG+I{0.2}+G4{0.7}")
    profiles = Profiles(np.tile(model.frequencies, (sites, 1)), "paml")
    shared, own = (Likelihood(alignment, model, each).gradient(tree) for each in (None, profiles))
    np.testing.assert_allclose(np.hstack(shared), np.hstack(own), 1e-7, 1e-7)


@pytest.mark.parametrize("is_ladder", [False, True])
def test_a_tree_too_large_to_keep_its_partials_has_the_right_gradient(rng, is_ladder):
    tree = oracle.ladder(700, 0.1) if is_ladder else oracle.random_tree(rng, 700)
    likelihood = Likelihood(oracle.random_alignment(rng, 700, 3), "LG+G4{0.7}")
    gradient = likelihood.gradient(tree).lengths
    for step in 1e-6 * tree.lengths * rng.normal(size=(3, tree.root)):
        up, down = (
            likelihood.log_likelihood(tree, lengths=tree.lengths + s) for s in (step, -step)
        )
        assert gradient @ step == pytest.approx((up - down) / 2, abs=1e-9)


@each_kind
def test_an_impossible_site_is_an_error(rng, name, with_profiles):
    alignment = Alignment.from_sequences({"a": "AR", "b": "AN", "c": "AR"})
    profiles = oracle.random_profiles(rng, 2) if with_profiles else None
    with pytest.raises(NumericalError, match="not finite"):
        site_log_likelihoods(alignment, "(a:0,b:0,c:1);", name, profiles)


@pytest.mark.parametrize(
    ("tree", "model", "cause"),
    [
        ("(a:1,b:1,c:1);", "LG+G4", "needs a gamma shape"),
        ("(a:1,b:1,c:1);", "GTR+I", "exchangeabilities and share of invariant sites open"),
        ("(a:1,b:1,c:1);", "LG+C10+PMSF+G4{1}", "site profiles open"),
        ("(a:1,b:1,c);", "LG", "every branch length"),
        ("(a:1,b:1,d:1);", "LG", "Only in the tree"),
    ],
)
def test_what_is_missing_is_named(tree, model, cause):
    with pytest.raises(InputError, match=cause):
        site_log_likelihoods({"a": "AR", "b": "AN", "c": "AR"}, tree, model)
