from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

import catcore
from catcore.sampling import DrawScorer, SamplerSettings, run_chains
from catcore.storage import Session

EXAMPLE = Path(catcore.__file__).with_name("example")


@pytest.fixture(scope="module")
def inputs():
    whole = catcore.read_alignment(EXAMPLE / "alignment.fasta")
    tree = catcore.read_tree(EXAMPLE / "true.nwk").for_taxa(whole.names).unrooted()
    return catcore.Alignment(whole.names, whole.codes[:, :120]), tree


def sample(inputs, model, sweeps, **options):
    model = catcore.parse_model(model).for_sampling()
    return run_chains(*inputs, model, SamplerSettings(sweeps=sweeps), Session(1, 3), **options)


def normalised_log_likelihoods(inputs, draw, profile):
    """From the double-precision engine, which normalises the matrix."""
    alignment, tree = inputs
    model = catcore.parse_model("GTR+G4").with_exchangeabilities(draw.exchangeabilities)
    own = catcore.Profiles(np.tile(profile, (alignment.sites, 1)), "paml")
    scaled = replace(tree, lengths=draw.lengths * (profile @ draw.exchangeabilities @ profile))
    return catcore.site_log_likelihoods(alignment, scaled, replace(model, shape=draw.alpha), own)


@pytest.mark.parametrize("model", ["Poisson+G4", "GTR+G4"])
def test_scores_match_the_likelihood_engine(inputs, model):
    profiles = np.random.default_rng(1).dirichlet(np.ones(20), 3)
    draw = replace(sample(inputs, model, 8).draws[-1], profiles=profiles)
    scorer = DrawScorer(*inputs, threads=2)
    exact = np.stack([normalised_log_likelihoods(inputs, draw, row) for row in profiles], axis=1)
    np.testing.assert_allclose(scorer.all_profiles(draw), exact, atol=2e-3)
    sites, rows = [7, 0, 7, 99], [2, 1, 0, 2]
    np.testing.assert_allclose(scorer.pairs(draw, sites, rows), exact[sites, rows], atol=2e-3)
    with pytest.raises(catcore.InputError):
        scorer.pairs(draw, [0], [3])


@pytest.mark.parametrize("model", ["Poisson+G4", "LG+G4"])
def test_fixed_profiles_stay_and_sites_visit_them_by_their_posterior(inputs, model):
    profiles = np.random.default_rng(2).dirichlet(np.full(20, 0.5), 6)
    result = sample(inputs, model, 1000, fixed_profiles=profiles)
    scorer = DrawScorer(*inputs, threads=1)
    for draw in result.last_draws():
        np.testing.assert_allclose(draw.profiles, profiles, rtol=1e-6)
    chances = [softmax(scorer.all_profiles(d) + np.log(d.weights), axis=1) for d in result.draws]
    expected = np.mean(chances, axis=0) @ profiles
    assert abs(result.profiles.values - expected).mean() < 2e-3


def test_substitutions_are_as_many_as_the_model_expects():
    sites, random = 20_000, np.random.default_rng(3)
    tree = catcore.parse_tree("(a:0.3,b:0.5,c:1.2);")
    profile = random.dirichlet(np.ones(20))
    codes = np.full((3, sites), 23, dtype=np.uint8)
    # One taxon's residue says nothing about the rest, so its branch keeps the prior's count.
    codes[2] = random.choice(20, sites, p=profile)
    alignment = catcore.Alignment("abc", codes)
    draw = sample((alignment, tree), "Poisson+G4", 1).draws[0]
    draw = replace(draw, lengths=tree.lengths, profiles=profile[None], allocation=np.zeros(sites))
    counts = DrawScorer(alignment, tree, 1).substitutions(draw, seed=1)
    assert counts.mean() == pytest.approx(1.2 * (1 - profile @ profile), rel=0.04)


def test_chains_start_from_draws_on_another_tree(inputs):
    alignment, tree = inputs
    first = sample(inputs, "Poisson+G4", 100)
    names = list(tree.names)
    names[0], names[-1] = names[-1], names[0]
    other = replace(tree, names=tuple(names)).for_taxa(tree.names).unrooted()
    start = [draw.on_tree(tree, other) for draw in first.last_draws()]
    second = sample((alignment, other), "Poisson+G4", 2, start=start)
    assert (start[1].lengths > 0).all()
    np.testing.assert_array_equal(
        start[1].lengths[: tree.tips], first.draws[-1].lengths[: tree.tips]
    )
    assert second.traces[1]["alpha"][0] == first.draws[-1].alpha
