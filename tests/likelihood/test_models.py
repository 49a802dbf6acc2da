"""Fits of exchangeabilities, rates and weights, and classical PMSF."""

import json
from dataclasses import replace

import numpy as np
import oracle
import pytest
from scipy import special

import catcore
from catcore import Alignment, Mixture, infer_tree, parse_model
from catcore.inference import search
from catcore.inference.parameters import _Surface, first_guess
from catcore.io.writers import format_fasta, format_trees
from catcore.storage import Session

LG = parse_model("LG")


@pytest.fixture
def data(rng):
    tree = oracle.random_tree(rng, 7, 0.25).unrooted()
    codes = oracle.evolve(rng, tree, LG, 250, 0.5).codes.copy()
    codes[rng.random(codes.shape) < 0.05] = 23
    codes[0, :3] = [20, 21, 22]
    return Alignment(tree.names, codes), tree


def surface_of(alignment, tree, name, profiles):
    model = parse_model(name).for_likelihood(profiles is not None)
    start = first_guess(alignment, model, 0.7), tree
    return _Surface(alignment, model, profiles, start, Session(1, 1))


@pytest.mark.parametrize(
    ("name", "with_profiles"),
    [("GTR+I+G4", False), ("GTR+R3", True), ("GTR+C10+F+I+R2", False), ("C10+MWOPT", False)],
)
def test_slopes_in_the_parameters_match_differences(simd_level, rng, data, name, with_profiles):
    alignment, tree = data[0].subset(sites=np.arange(40)), data[1]
    profiles = oracle.random_profiles(rng, 40) if with_profiles else None
    surface = surface_of(alignment, tree, name, profiles)
    point = surface.start[surface.is_free]

    def sites(logs):
        model, factor = surface.model_at(point * np.exp(logs))
        scaled = replace(tree, lengths=tree.lengths * factor)
        return catcore.site_log_likelihoods(alignment, scaled, model, profiles)

    chosen = [*range(min(8, len(point))), *rng.integers(len(point), size=12), len(point) - 1]
    steps = 1e-5 * np.eye(len(point))[chosen]
    expected = np.array([(sites(step) - sites(-step)) / 2e-5 for step in steps])
    score = surface.score(point)
    np.testing.assert_allclose(score.slopes[chosen], expected.sum(axis=1), 2e-3, 1e-3)
    products = score.square[np.ix_(chosen, chosen)]
    np.testing.assert_allclose(products, expected @ expected.T, 5e-3, 2e-3)


@pytest.mark.parametrize(
    ("name", "with_profiles"),
    [
        ("LG+I+G4", False),
        ("LG+R3", True),
        ("LG+I{0.1}+R2", False),
        ("GTR+G4", True),
        ("C10+F", False),
    ],
)
def test_a_fit_is_an_optimum_that_its_fixed_model_repeats(rng, data, name, with_profiles):
    alignment, tree = data
    profiles = oracle.random_profiles(rng, 250, 3.0) if with_profiles else None
    fit = infer_tree(alignment, name, profiles=profiles, topology=tree)
    assert fit.fitted.is_fixed
    again = oracle.site_log_likelihoods(alignment, fit.tree, fit.fitted, profiles)
    np.testing.assert_allclose(again, fit.site_log_likelihoods, atol=1e-7)

    surface = _Surface(alignment, fit.model, profiles, (fit.fitted, fit.tree), Session(1, 1))
    point = surface.start[surface.is_free]
    score = surface.score(point)
    for size in (0.01, 0.1):
        step = size * np.clip(score.slopes / (score.square.diagonal() + 1e-3), -1, 1)
        moved = (point * np.exp(step)).clip(surface.limits.least, surface.limits.most)
        assert surface.score(moved).log_likelihood < score.log_likelihood + 0.02


def test_held_out_sites_keep_the_frequencies_of_the_fit(data):
    alignment, tree = data
    fit = infer_tree(alignment, "LG+F+I+R2", topology=tree)
    for model in (fit.fitted, fit.fitted.name):
        some = catcore.site_log_likelihoods(alignment.subset(sites=range(30)), fit.tree, model)
        np.testing.assert_allclose(some, fit.site_log_likelihoods[:30], atol=1e-8)


def test_gtr_recovers_the_matrix_of_a_simulation(rng):
    truth, tree = parse_model("mtREV"), oracle.random_tree(rng, 12, 0.3)
    fit = infer_tree(oracle.evolve(rng, tree, truth, 4000), "GTR+G4", topology=tree)
    flows = [
        oracle.rate_matrices(each.exchangeabilities, truth.frequencies[None])[0] * (1 - np.eye(20))
        for each in (truth, fit.fitted, LG)
    ]
    errors = [(abs(flow - flows[0]).T * truth.frequencies).sum() for flow in flows[1:]]
    assert errors[0] < 0.15 < 0.4 < errors[1]


@pytest.mark.parametrize("seed", range(2))
def test_a_search_with_everything_free_survives_sparse_data(seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(4 + seed, size=(3 + 2 * seed, 30)).astype(np.uint8)
    codes[rng.random(codes.shape) < 0.5] = 23
    alignment = Alignment(oracle.names(len(codes)), codes)
    rich = infer_tree(alignment, "GTR+I+R3", bootstrap=10, alrt=10, seed=seed)
    assert rich.log_likelihood > infer_tree(alignment, "LG+F", seed=seed).log_likelihood - 0.1


def test_the_weights_of_a_very_large_mixture_are_fitted(rng, data):
    alignment, tree = data[0].subset(rows=range(4), sites=range(16)), "((t0,t1),t2,t3);"
    mixture = Mixture("many", rng.dirichlet(np.ones(20), 530), np.ones(530))
    model = replace(parse_model("Poisson"), components=mixture)
    plain = infer_tree(alignment, model, topology=tree)
    fitted = infer_tree(alignment, replace(model, free_weights=True), topology=tree)
    assert fitted.log_likelihood > plain.log_likelihood + 10


@pytest.mark.parametrize("name", ["LG+C20+G4", "C10+I+G2"])
def test_pmsf_profiles_are_posterior_means(simd_level, data, name):
    alignment, tree = data[0].subset(sites=range(50)), data[1]
    profiles, fit = catcore.pmsf_profiles(alignment, name, tree)
    posterior = special.softmax(oracle.by_component(alignment, fit.tree, fit.fitted), axis=0)
    np.testing.assert_allclose(
        profiles.values, posterior.T @ fit.fitted.components.profiles, 1e-6, 1e-8
    )


def test_pmsf_is_one_model_in_every_command(cli, data, tmp_path):
    alignment, tree = data
    fasta, guide, other = (tmp_path / name for name in ("a.fasta", "guide.nwk", "other.nwk"))
    fasta.write_text("".join(format_fasta(alignment)))
    guide.write_text("".join(format_trees([tree])))
    other.write_text("".join(format_trees([replace(tree, names=tree.names[::-1])])))
    common = [fasta, "-m", "lg+c10+pmsf", "--guide", guide, "-o"]
    assert cli("tree", "--topology", other, *common, tmp_path / "t").returncode == 0
    expected = json.loads((tmp_path / "t/summary.json").read_text())
    assert expected["model"] == "LG+C10+PMSF+G4"
    profiles = tmp_path / "t/pmsf.sitefreq"
    by_hand = infer_tree(fasta, "LG+G4", profiles=profiles, topology=other)
    assert by_hand.log_likelihood == pytest.approx(expected["log_likelihood"], abs=0.01)
    for command, more in [("topotest", []), ("cca", ["--keff", profiles, "--formats", "svg"])]:
        options = ["--trees", guide, other, "--replicates", 100, *more]
        assert cli(command, *common, tmp_path / command, *options).returncode == 0
        rows = [
            row.split("\t") for row in (tmp_path / command / "tests.tsv").read_text().split("\n")
        ]
        found = float(rows[2][rows[0].index("log_likelihood")])
        assert found == pytest.approx(expected["log_likelihood"], abs=0.01)
    assert (
        "takes a guide" in cli("topotest", fasta, "--trees", guide, other, "--guide", guide).stderr
    )


def test_every_run_advances_however_short_its_wall_time(data, outputs, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_GRACE_SECONDS", 0)
    monkeypatch.setattr(search, "_SLICE_SECONDS", 0)
    alignment = data[0].subset(rows=range(4), sites=range(60))
    options = {"bootstrap": 20, "alrt": 20, "standard_bootstrap": 2, "seed": 1}
    infer_tree(alignment, "LG+C10+PMSF+I+G2", **options, threads=1, out=tmp_path / "whole")
    for runs in range(300):
        try:
            options |= {"threads": 1 + runs % 2, "walltime": 1e-9, "out": tmp_path / "cut"}
            infer_tree(alignment, "LG+C10+PMSF+I+G2", **options)
            break
        except catcore.Stopped:
            pass
    assert runs > 15
    assert outputs(tmp_path / "cut") == outputs(tmp_path / "whole")


def test_a_wall_time_lets_a_long_first_step_end(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_GRACE_SECONDS", 0)
    alignment = oracle.evolve(rng, oracle.random_tree(rng, 150), LG, 600)
    states = []
    for _ in range(2):
        with pytest.raises(catcore.Stopped):
            infer_tree(alignment, walltime=1e-9, threads=1, out=tmp_path)
        states.append(np.load(tmp_path / "checkpoints/tree-search.npz")["state"].tobytes())
    assert states[0] != states[1]
