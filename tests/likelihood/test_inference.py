import itertools
import json
from dataclasses import replace

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

from catcore import _core
from catcore.data.alignment import Alignment
from catcore.data.profiles import Profiles
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.inference import infer_tree
from catcore.io.models import parse_model
from catcore.io.newick import parse_tree, read_tree
from catcore.likelihood import Likelihood
from catcore.likelihood.engine import native_likelihood

LG = parse_model("LG")
KINDS = [("LG+F+G4", False), ("LG", False), ("WAG+G4", True), ("Poisson+G4", True)]


def simulated(rng, taxa, sites, mean_length=0.15, shortest=0.0):
    tree = oracle.random_tree(rng, taxa, mean_length)
    tree = replace(tree, lengths=tree.lengths + shortest)
    return oracle.evolve(rng, tree, LG, sites), tree


def assert_is_stationary(alignment, result, profiles=None):
    """No length or shape can gain by a small step that stays within its bounds."""
    likelihood = Likelihood(alignment, result.model, profiles)
    tree, alpha = result.tree, result.alpha
    gradient = likelihood.gradient(tree, alpha=alpha)
    assert gradient.log_likelihood == pytest.approx(result.log_likelihood, abs=1e-6)
    for size in (1e-5, 1e-3, 1e-2):
        for branch, slope in enumerate(gradient.lengths):
            lengths = tree.lengths.copy()
            lengths[branch] = np.clip(lengths[branch] + np.sign(slope) * size, 1e-6, 10)
            moved = likelihood.log_likelihood(tree, lengths=lengths, alpha=alpha)
            assert moved < result.log_likelihood + 0.01
    if alpha is not None and 0.03 < alpha < 100:
        assert abs(gradient.alpha * alpha) < 0.5


@pytest.mark.parametrize(("name", "with_profiles"), KINDS)
def test_a_fit_is_an_optimum_from_any_lengths(simd_level, rng, name, with_profiles):
    alignment, tree = simulated(rng, 8, 150)
    profiles = oracle.random_profiles(rng, 150, 3.0) if with_profiles else None
    fits = [
        infer_tree(alignment, name, profiles=profiles, topology=replace(tree, lengths=lengths))
        for lengths in np.outer([1, 0, np.nan, 1e4], tree.lengths)
    ]
    assert np.ptp([fit.log_likelihood for fit in fits]) < 0.02
    assert fits[0].tree.splits().keys() == tree.splits().keys()
    assert_is_stationary(alignment, fits[-1], profiles)


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(3, 9), st.integers(1, 40), st.sampled_from(KINDS))
def test_awkward_data_end_in_an_optimum(seed, taxa, sites, kind):
    rng = np.random.default_rng(seed)
    codes = oracle.random_alignment(rng, taxa, sites).codes.copy()
    codes[rng.integers(taxa)] = codes[0]
    codes[rng.integers(taxa)] = 23
    codes[0, 0] = 0
    alignment = Alignment(oracle.names(taxa), codes)
    values = rng.dirichlet(np.full(20, 10 ** rng.uniform(-2, 1)), sites)
    profiles = Profiles(values, "paml") if kind[1] else None
    result = infer_tree(alignment, kind[0], profiles=profiles, bootstrap=10, seed=seed)
    assert len(result.tree.splits()) == taxa - 3
    assert_is_stationary(alignment, result, profiles)


def test_a_fit_leaves_the_wrong_scale(rng):
    # With this many taxa the likelihood has a peak for each shift of the sites' rate categories.
    alignment, tree = simulated(rng, 120, 100, 0.2)
    found = [
        infer_tree(alignment, "LG+G4", topology=replace(tree, lengths=tree.lengths * factor))
        for factor in (0.4, 1, 2.5)
    ]
    assert np.ptp([fit.log_likelihood for fit in found]) < 0.05


def test_a_fixed_topology_keeps_its_multifurcations_and_a_fixed_shape_stays(rng):
    alignment, _ = simulated(rng, 7, 100)
    topology = parse_tree("((t0,t1,t2),t3,t4,(t5,t6));")
    result = infer_tree(alignment, "LG+G4{0.3}", topology=topology)
    assert result.tree.splits().keys() == topology.splits().keys()
    assert result.alpha == 0.3
    assert_is_stationary(alignment, replace(result, alpha=None))


def test_a_long_ladder_is_fitted(rng):
    tree = oracle.ladder(2000, 0.05)
    alignment = oracle.evolve(rng, tree, LG, 16)
    result = infer_tree(alignment, "Poisson", topology=tree)
    assert result.log_likelihood > Likelihood(alignment, "Poisson").log_likelihood(tree)


@pytest.mark.parametrize("seed", range(3))
def test_another_optimiser_gains_nothing_with_many_taxa_and_few_sites(seed):
    rng = np.random.default_rng(seed)
    tree = oracle.ladder(400, 0.05)
    alignment = oracle.evolve(rng, tree, LG, 24)
    result = infer_tree(alignment, "Poisson", topology=tree)
    likelihood = Likelihood(alignment, "Poisson", threads=1)

    def loss(roots):
        gradient = likelihood.gradient(result.tree, lengths=roots**2)
        return -gradient.log_likelihood, -2 * roots * gradient.lengths

    start, options = np.sqrt(result.tree.lengths), {"maxiter": 100, "ftol": 0}
    polished = optimize.minimize(
        loss, start, jac=True, bounds=optimize.Bounds(1e-3, 3), options=options
    )
    assert -polished.fun - result.log_likelihood < 0.01


def all_topologies(names):
    texts = [f"({names[0]},{names[1]})"]
    for name in names[2:-1]:
        texts = [
            f"{text[:start]}({text[start:end]},{name}){text[end:]}"
            for text in texts
            for start, end in subtrees(text)
        ]
    return [parse_tree(f"({text},{names[-1]});").for_taxa(names) for text in texts]


def subtrees(text):
    opened = []
    for at, letter in enumerate(text):
        if letter == "(":
            opened.append(at)
        elif letter == ")":
            yield opened.pop(), at + 1
        elif letter == "t":
            yield at, at + 2


@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_the_best_of_all_trees(seed):
    alignment, _ = simulated(np.random.default_rng(seed), 6, 40, 0.5)
    trees = all_topologies(alignment.names)
    assert len({frozenset(tree.splits()) for tree in trees}) == 105
    scores = [infer_tree(alignment, "LG", topology=tree).log_likelihood for tree in trees]
    assert infer_tree(alignment, "LG", seed=seed).log_likelihood > max(scores) - 0.05

    constraint = parse_tree("((t0,t3),(t1,t4));")
    allowed = [honours(tree, constraint) for tree in trees]
    constrained = infer_tree(alignment, "LG", constraint=constraint, seed=seed)
    best = max(itertools.compress(scores, allowed))
    assert constrained.log_likelihood == pytest.approx(best, abs=0.05)


def test_the_search_finds_the_best_tree_under_a_mixture(rng):
    alignment, _ = simulated(rng, 5, 40, 0.5)
    model = "LG+C10+I{0.1}+G2{0.7}"
    fits = [infer_tree(alignment, model, topology=tree) for tree in all_topologies(alignment.names)]
    best = max(fit.log_likelihood for fit in fits)
    assert infer_tree(alignment, model, seed=1).log_likelihood == pytest.approx(best, abs=0.05)


def test_the_search_recovers_a_clear_tree(simd_level, rng):
    alignment, tree = simulated(rng, 20, 400, 0.05, shortest=0.05)
    result = infer_tree(alignment, "LG+G4", guide=oracle.ladder(20, 0.1), bootstrap=100, seed=1)
    assert result.tree.splits().keys() == tree.splits().keys()
    assert min(result.support.values()) > 80


def honours(tree, constraint):
    held = tree.mask(constraint.names)
    sides = {side & held for split in tree.splits() for side in (split, ~split)}
    return all(tree.mask(constraint.smaller_side(split)) in sides for split in constraint.splits())


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.integers(5, 14))
def test_the_tree_and_its_replicates_honour_a_constraint(seed, held):
    rng = np.random.default_rng(seed)
    alignment, tree = simulated(rng, 14, 50)
    shape = oracle.random_tree(rng, held, children=(2, 2, 3))
    constraint = Tree(
        tuple(rng.permutation(tree.names)[:held].tolist()), shape.parents, shape.lengths
    )
    if constraint.splits():
        result = infer_tree(
            alignment, "LG", constraint=constraint, guide=tree, bootstrap=30, seed=1
        )
        assert all(honours(found, constraint) for found in {result.tree, *result.replicates})


def test_support_counts_the_replicates(rng, tmp_path):
    alignment, _ = simulated(rng, 10, 60)
    result = infer_tree(alignment, bootstrap=200, seed=3, outgroup="t4", out=tmp_path)
    lines = (tmp_path / "ultrafast-bootstrap.nwk").read_text().splitlines()
    replicates = [parse_tree(line).for_taxa(alignment.names).splits() for line in lines]
    written = read_tree(tmp_path / "tree.nwk").for_taxa(alignment.names)
    assert len(replicates) == 200
    assert min(result.support.values()) < 90
    for split, node in written.splits().items():
        count = sum(split in replicate for replicate in replicates)
        assert result.support[split] == count / 2
        assert written.labels[node] == str(count // 2)
    summary = json.loads((tmp_path / "summary.json").read_text())
    sites = np.array((tmp_path / "tree.sitelh").read_text().split()[3:], dtype=float)
    assert sites.sum() == pytest.approx(summary["log_likelihood"], abs=1e-6)
    assert "ultrafast" in summary["support"]["method"]


def test_a_quartet_has_the_support_of_plain_resampling(rng):
    tree = parse_tree("((t0:0.4,t1:0.4):0.03,t2:0.4,t3:0.4);")
    alignment = oracle.evolve(rng, tree, LG, 300)
    fits = [infer_tree(alignment, "LG", topology=each) for each in all_topologies(tree.names)]
    sites = np.array([fit.site_log_likelihoods for fit in fits])
    counts = rng.multinomial(300, np.full(300, 1 / 300), 4000)
    expected = np.mean(
        np.einsum("rs,ts->rt", counts, sites).argmax(axis=1) == sites.sum(1).argmax()
    )
    (found,) = infer_tree(alignment, "LG", bootstrap=4000, seed=1).support.values()
    assert 0.4 < expected < 0.97
    assert found / 100 == pytest.approx(expected, abs=0.04)


def test_identical_sequences_get_no_false_support(rng):
    codes = simulated(rng, 7, 200)[0].codes.copy()
    codes[1] = codes[2] = codes[0]
    result = infer_tree(Alignment(oracle.names(7), codes), bootstrap=300, seed=1)
    within = [value for split, value in result.support.items() if split in (6, 122, 124)]
    assert len(within) == 1
    assert within[0] < 60


@pytest.mark.parametrize(("name", "with_profiles"), KINDS)
def test_threads_and_interruptions_change_no_byte(rng, name, with_profiles):
    alignment, _ = simulated(rng, 9, 200, 0.4)
    profiles = oracle.random_profiles(rng, 200, 3.0) if with_profiles else None

    def start(threads):
        likelihood = native_likelihood(alignment, parse_model(name), profiles, threads)
        return _core.Inference(likelihood, None, None, None, None, 50, 5)

    unbroken = start(1)
    while not unbroken.advance(lambda: False, 10.0):
        pass
    saved, steps = start(1).save(), 0
    while saved != unbroken.save():
        resumed, steps = start(2 + steps % 2), steps + 1
        resumed.restore(saved)
        is_over = resumed.advance(lambda: False, 0.0)
        saved = resumed.save()
        assert is_over == (saved == unbroken.save())
    assert steps > 5


def test_a_step_that_is_given_up_leaves_no_trace(rng):
    alignment, _ = simulated(rng, 400, 2000)
    likelihood = native_likelihood(alignment, parse_model("LG+G4"), None, 1)
    inference = _core.Inference(likelihood, None, None, None, None, 0, 5)
    before = inference.save()
    assert not inference.advance(lambda: True, 0.0)
    assert inference.save() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"topology": "((t0,t1),t2,t3);", "bootstrap": 10}, "cannot take a bootstrap"),
        ({"topology": "((t0,t1),t2,t3);", "guide": "((t0,t1),t2,t3);"}, "cannot take a guide"),
        ({"topology": "((t0,t1),t2,x);"}, "Only in the tree"),
        ({"constraint": "((t0,t1),t2,x);"}, "the constraint names"),
        ({"constraint": "((t0,t1),t2);"}, "constrain nothing"),
        ({"bootstrap": -1}, "replicates"),
    ],
)
def test_bad_options_are_refused(rng, options, cause):
    with pytest.raises(InputError, match=cause):
        infer_tree(simulated(rng, 4, 10)[0], **options)


def test_a_fit_with_far_more_branches_than_sites_reaches_the_optimum():
    random, model = np.random.default_rng(1), parse_model("LG")
    ladder = oracle.ladder(400, 0.05)
    alignment = oracle.evolve(random, ladder, model, 32)
    options = {"model": "LG+G4", "threads": 1}
    near = infer_tree(alignment, topology=ladder, **options)
    far = infer_tree(alignment, topology=oracle.ladder(400, np.nan), **options)
    assert far.log_likelihood == pytest.approx(near.log_likelihood, abs=1)
