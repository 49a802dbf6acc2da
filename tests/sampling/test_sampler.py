from pathlib import Path

import numpy as np
import pytest

import catcore
from catcore import InputError, sample_profiles
from catcore.sampling import convergence, sampler

EXAMPLE = Path(catcore.__file__).with_name("example")
QUARTET = "((a,b),c,d);"


@pytest.fixture(scope="module")
def small():
    whole = catcore.read_alignment(EXAMPLE / "alignment.fasta")
    return catcore.Alignment(whole.names, whole.codes[:, :150]), EXAMPLE / "true.nwk"


def numbers(result):
    traces = [trace.drop("time").to_numpy() for trace in result.traces]
    draws = [draw.site_profiles() for draw in result.draws]
    parts = [result.profiles.values, result.exchangeabilities, result.rates, *traces, *draws]
    return [part.tobytes() for part in parts]


@pytest.mark.parametrize("model", ["Poisson+G4", "LG+G4", "GTR+G4"])
def test_neither_threads_nor_batching_change_a_byte(small, model, monkeypatch):
    whole = catcore.read_alignment(EXAMPLE / "alignment.fasta")
    options = {"model": model, "sweeps": 12, "seed": 4}
    first = numbers(sample_profiles(whole, small[1], **options, threads=1))
    monkeypatch.setattr(sampler, "_STEP_SECONDS", 0)
    assert numbers(sample_profiles(whole, small[1], **options, threads=5)) == first
    assert numbers(sample_profiles(whole, small[1], **options | {"seed": 5})) != first


@pytest.mark.parametrize("chains", [1, 2])
@pytest.mark.parametrize("burnin", [None, 5])
def test_a_fixed_length_gives_what_a_cap_of_that_length_does(small, chains, burnin, monkeypatch):
    monkeypatch.setattr(convergence, "MIN_ESS", np.inf)
    options = {"model": "Poisson+G4", "chains": chains, "burnin": burnin, "seed": 2}
    fixed = sample_profiles(*small, sweeps=600, **options)
    capped = sample_profiles(*small, max_sweeps=600, **options)
    assert numbers(fixed) == numbers(capped)
    assert (fixed.burnin, fixed.verdict.keff_rms) == (capped.burnin, capped.verdict.keff_rms)


def test_free_exchangeabilities_wait_for_the_profiles_to_settle(small):
    entropies = sample_profiles(*small, sweeps=20, seed=1).traces[0]["rrent"]
    assert entropies[:17].n_unique() == 1
    assert entropies[16:].n_unique() == 4


def test_the_means_are_those_of_the_draws_after_the_burnin(small):
    result = sample_profiles(*small, sweeps=107, burnin=7, seed=1)
    assert [draw.sweep for draw in result.draws] == 2 * list(range(7, 107))
    profiles = np.mean([draw.site_profiles() for draw in result.draws], axis=0, dtype=float)
    np.testing.assert_allclose(result.profiles.values, profiles, atol=1e-6)
    scaled = [draw.exchangeabilities * 380 / draw.exchangeabilities.sum() for draw in result.draws]
    np.testing.assert_allclose(result.exchangeabilities, np.mean(scaled, axis=0))


@pytest.mark.parametrize("model", ["Poisson+G4", "GTR+G4"])
def test_a_row_of_the_trace_describes_its_draw(small, model):
    result = sample_profiles(*small, model, sweeps=20, seed=2)
    draw = result.draws[-1]
    row = result.traces[draw.chain - 1].row(draw.sweep, named=True)
    profiles = draw.profiles.astype(float)
    sizes = np.bincount(draw.allocation)
    speeds = np.einsum("ka,ab,kb->k", profiles, draw.exchangeabilities, profiles)
    entropies = -(profiles * np.log(profiles.clip(min=1e-40))).sum(axis=1)
    assert row["length"] == pytest.approx(draw.lengths.sum() * np.average(speeds, 0, sizes + 1))
    assert row["statent"] == pytest.approx(np.average(entropies, 0, sizes))
    assert (row["Nmode"], row["alpha"]) == (len(sizes), draw.alpha)
    assert row["statalpha"] == pytest.approx(draw.base.sum())

    # The likelihood engine normalises each matrix, so each component's lengths are scaled.
    alignment, total = small[0], 0
    fixed = catcore.parse_model("GTR+G4").with_exchangeabilities(draw.exchangeabilities)
    for component, speed in enumerate(speeds):
        sites = catcore.Alignment(alignment.names, alignment.codes[:, draw.allocation == component])
        own = catcore.Profiles(np.tile(profiles[component], (sites.sites, 1)), "paml")
        likelihood = catcore.Likelihood(sites, fixed, own)
        lengths = draw.lengths * speed
        total += likelihood.log_likelihood(result.guide, lengths=lengths, alpha=draw.alpha)
    assert row["loglik"] == pytest.approx(total, abs=0.01)


@pytest.mark.parametrize("chains", [1, 3])
def test_it_stops_when_the_rule_holds_and_keeps_its_draws(small, chains, tmp_path):
    result = sample_profiles(*small, "Poisson+G4", chains=chains, seed=1, out=tmp_path)
    table = result.convergence
    assert result.converged and not result.capped
    assert table["ess"].min() >= 100 and table["rhat"].max() <= 1.05
    assert table["keff_rms"].max() <= 0.7
    assert result.sweeps / 16 <= result.burnin <= result.sweeps / 2
    guide, draws = catcore.read_draws(tmp_path)
    assert 60 * chains <= len(draws) <= 100 * chains
    assert min(draw.sweep for draw in draws) >= result.burnin
    assert guide.splits() == result.guide.splits()
    assert (draws[-1].site_profiles() == result.draws[-1].site_profiles()).all()


@pytest.mark.parametrize("chains", [1, 2])
@pytest.mark.parametrize("length", [{}, {"sweeps": 500}, {"sweeps": 500, "burnin": 0}])
def test_finished_chains_keep_only_what_gives_the_result_again(small, chains, length, tmp_path):
    options = {"model": "Poisson+G4", "chains": chains, "seed": 3, "out": tmp_path, **length}
    first = sample_profiles(*small, **options)
    with np.load(next(tmp_path.glob("checkpoints/*chains.npz"))) as stored:
        assert len(stored["draws.sweep"]) == len(first.draws)
        assert chains == 1 or sum(name.startswith("mark") for name in stored) <= 3
    again = sample_profiles(*small, **options)
    assert numbers(again) == numbers(first)
    np.testing.assert_equal(again.verdict.columns(), first.verdict.columns())


def test_only_the_cap_counts_as_capped(small, tmp_path):
    fixed = sample_profiles(*small, sweeps=20, seed=1)
    capped = sample_profiles(*small, max_sweeps=20, seed=1, out=tmp_path)
    assert (fixed.converged, fixed.capped) == (False, False)
    assert (capped.converged, capped.capped) == (False, True)
    with pytest.raises(InputError, match="already have 20 sweeps"):
        sample_profiles(*small, max_sweeps=10, out=tmp_path)


def test_a_fixed_shape_stays_and_is_not_judged(small):
    result = sample_profiles(*small, "LG+G4{0.6}", sweeps=20, seed=1)
    assert set(result.traces[0]["alpha"]) == {0.6}
    assert "alpha" not in result.convergence["statistic"].to_list()


@pytest.mark.parametrize("model", ["Poisson+G4", "GTR+G4"])
@pytest.mark.parametrize(
    ("rows", "guide"),
    [
        (["LLLLWWWW"] * 4, QUARTET),
        (["L", "E", "W", "F"], QUARTET),
        (["LEF-WQ", "LEF-WZ", "IEF-YB", "------"], QUARTET),
        (["LEFIPQ", "IQWEFL", "EPLFQI", "WFPQLE"], "((a:0,b:0):0,c:0,d:0);"),
        (["LEFIPQ", "IQWEFL", "EPLFQI", "WFPQLE"], "((a:1e9,b:1e-9):500,(c:3,d:70):1);"),
        (["LEFIPQ", "LEFIPE", "LEYIPQ", "IEFIPQ"], "(a,b,c,d);"),
    ],
)
def test_hard_data_gives_finite_results(rows, guide, model):
    alignment = dict(zip("abcd", rows, strict=True))
    result = sample_profiles(alignment, guide, model, sweeps=300, seed=1, threads=1)
    assert np.isfinite(result.profiles.values).all() and np.isfinite(result.rates).all()
    assert all(np.isfinite(trace.to_numpy()).all() for trace in result.traces)


def test_a_matrix_with_zeros_still_joins_every_pair(small):
    neighbours = np.eye(20, k=1) + np.eye(20, k=-1)
    model = catcore.parse_model("GTR+G4").with_exchangeabilities(neighbours)
    result = sample_profiles(*small, model, sweeps=4, seed=1)
    assert np.isfinite(result.traces[0]["loglik"].to_numpy()).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "LG"}, "four gamma rates"),
        ({"chains": 0}, "1 to 64 chains"),
        ({"sweeps": 0}, "sweeps, not 0"),
        ({"sweeps": 10, "burnin": 10}, "burn-in"),
        ({"sweeps": 10, "max_sweeps": 20}, "fixes the length"),
    ],
)
def test_bad_options_are_refused(small, options, cause):
    with pytest.raises(InputError, match=cause):
        sample_profiles(*small, **options)


def test_poisson_profiles_agree_with_phylobayes(shared_data):
    folder = shared_data / "microsporidia"
    inputs = (folder / "sample1000.phy", folder / "guide.nwk", "Poisson+G4")
    result = sample_profiles(*inputs, sweeps=1500, seed=1)
    theirs = catcore.read_profiles(folder / "sample1000-poisson.siteprofiles.gz")
    assert np.sqrt(np.mean((catcore.keff(result.profiles) - catcore.keff(theirs)) ** 2)) < 0.3
    assert abs(result.profiles.values - theirs.values).mean() < 0.004
    trace = np.loadtxt(folder / "sample1000-poisson.trace.gz", skiprows=301)[:, 3:]
    assert (abs(result.verdict.mean - trace.mean(axis=0)) < 0.7 * trace.std(axis=0)).all()
