import pickle

import numpy as np
import pytest

import catcore
from catcore.checks import adequacy

MODELS = ["LG+F+G4", "Poisson+CAT+G4"]


@pytest.fixture(scope="module")
def homogeneous(trees):
    return catcore.simulate(trees["true"], 600, "WAG+G4{0.7}", seed=1).alignment


def test_the_generating_model_passes_and_a_homogeneous_one_fails(narrow, trees, monkeypatch):
    seen, real = [], adequacy.measured
    monkeypatch.setattr(
        adequacy, "measured", lambda own, *rest: seen.append(own) or real(own, *rest)
    )
    result = catcore.check_adequacy(narrow, MODELS, topology=trees["true"], sweeps=200, seed=1)
    assert "diversity" in result.failures[MODELS[0]] and not result.failures[MODELS[1]]
    assert len(seen) == 201
    assert all(((each.codes == 23) == (narrow.codes == 23)).all() for each in seen)
    row = result.checks.row(0, named=True)
    values = result.replicates.filter(model=MODELS[0])["diversity"]
    assert row["z"] == pytest.approx((values.mean() - row["observed"]) / values.std())
    assert row["z"] > 3 and row["p"] == pytest.approx(2 / 101)
    assert pickle.loads(pickle.dumps(result)).failures == result.failures


def test_a_deviant_taxon_is_found(homogeneous, trees):
    options = {"topology": trees["true"], "seed": 1}
    assert catcore.check_adequacy(homogeneous, "WAG+G4", **options).failures == {"WAG+G4": []}
    codes = homogeneous.codes.copy()
    codes[2, ::8] = 11
    result = catcore.check_adequacy(
        catcore.Alignment(homogeneous.names, codes), "WAG+G4", **options
    )
    assert "composition" in result.failures["WAG+G4"]
    assert result.taxa.sort("z")["taxon"][-1] == "c"


def test_a_run_folder_brings_its_models_and_chains(finished, cli, read_table, tmp_path):
    done = cli("adequacy", finished[1], "--replicates", 20, "--formats", "svg", "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    rows = read_table(tmp_path / "adequacy.tsv")
    assert list(rows[0])[:7] == ["model", "statistic", "observed", "mean", "sd", "z", "p"]
    assert [row["model"] for row in rows[::3]] == [*MODELS, "Poisson+CAT-PMSF+G4"]
    assert not list(tmp_path.glob("checkpoints/*chains*"))
    assert "no chains are to be run" in cli("adequacy", finished[1], "--sweeps", 9).stderr


@pytest.mark.parametrize(
    ("true", "fitted"), [("LG+C10+G4{0.8}", "LG+C10+G4"), ("LG+I{0.3}+R2{1,1,1,4}", "LG+I+R2")]
)
def test_other_kinds_of_model_pass_on_their_own_data(trees, true, fitted):
    data = catcore.simulate(trees["true"], 1500, true, seed=2).alignment
    result = catcore.check_adequacy(
        data, [fitted, "Poisson"], topology=trees["true"], replicates=30, seed=1
    )
    assert result.failures[fitted] == [] and result.failures["Poisson"]


def test_pmsf_is_simulated_from_its_site_profiles(narrow, trees, monkeypatch):
    seen, real = [], adequacy.simulate
    monkeypatch.setattr(adequacy, "simulate", lambda *a, **k: seen.append(k) or real(*a, **k))
    catcore.check_adequacy(narrow, "LG+C10+PMSF+G4", topology=trees["true"], replicates=20)
    expected = catcore.pmsf_profiles(narrow, "LG+C10+PMSF+G4", guide=trees["true"]).profiles
    np.testing.assert_allclose(seen[0]["profiles"].values, expected.values, atol=1e-3)


def test_cross_validation_picks_the_generating_model(narrow, homogeneous, trees):
    options = {"topology": trees["true"], "folds": 3, "sweeps": 100, "chains": 1, "seed": 1}
    models = ["WAG+G4", "Poisson+G4", "Poisson+CAT+G4"]
    assert catcore.cross_validate(homogeneous, models, **options).best == "WAG+G4"
    result = catcore.cross_validate(narrow, models, **options)
    assert result.best == "Poisson+CAT+G4" and list(result.scores["wins"]) == [0, 0, 3]
    assert sorted(result.sites.filter(model="WAG+G4")["site"]) == list(range(1, 401))


def test_held_out_sites_are_scored_by_a_fit_to_the_others(narrow, trees):
    codes = narrow.codes.copy()
    codes[0, ::3] = 20
    given = catcore.Alignment(narrow.names, codes)
    result = catcore.cross_validate(given, "LG+F+G4", topology=trees["true"], replicates=1, seed=1)
    codes = np.where(codes == 20, 23, codes)  # B counts as missing.
    held_out = result.sites["site"].to_numpy() - 1
    training = catcore.Alignment(narrow.names, np.delete(codes, held_out, axis=1))
    fit = catcore.infer_tree(training, "LG+F+G4", topology=trees["true"])
    test = catcore.Alignment(narrow.names, codes[:, held_out])
    expected = catcore.site_log_likelihoods(test, fit.tree, fit.fitted)
    assert len(held_out) == 40
    np.testing.assert_allclose(result.sites["score"], expected, atol=1e-3)


def test_capped_chains_say_so_and_continue(finished, cli, read_table, tmp_path):
    words = ["crossval", finished[1], "-m", *MODELS, "--folds", 2, "--formats", "svg", "--seed", 1]
    done = cli(*words, "--max-sweeps", 10, "-o", tmp_path / "twice")
    assert done.returncode == 3 and "NOT CONVERGED" in done.stdout
    for name in ("twice", "once"):
        assert cli(*words, "--max-sweeps", 20, "-o", tmp_path / name).returncode == 3
    twice, once = (read_table(tmp_path / name / "crossval.tsv") for name in ("twice", "once"))
    assert twice == once and [row["converged"] for row in once] == ["", "false"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("crossval -m LG+CAT-PMSF+G4 LG", "none for a held-out site"),
        ("crossval -m LG+C10+PMSF+G4 LG", "none for a held-out site"),
        ("crossval -m LG WAG --replicates 11", "1 to 10"),
        ("crossval -m LG WAG --folds 1", "2 to 100 folds"),
        ("crossval -m LG WAG --sweeps 5", "no chains"),
        ("adequacy", "name the models"),
        ("adequacy -m LG -m lg", "twice"),
        ("adequacy -m LG --replicates 5", "20 to"),
        ("adequacy -m LG+CAT", "+G4"),
    ],
)
def test_bad_plans_are_refused_before_any_work(small, cli, tmp_path, words, message):
    command, *options = words.split()
    done = cli(command, small, *options, "-o", tmp_path / "out")
    assert done.returncode == 2 and message in done.stderr and not (tmp_path / "out").exists()
