import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp

import catcore
from catcore.checks import posterior
from catcore.checks.change import Change
from catcore.checks.iteration import Iteration, Round
from catcore.sampling import DrawScorer

QUICK = {"sweeps": 120, "replicates": 1000, "seed": 1}


@pytest.fixture(scope="module")
def compared(narrow, trees):
    hypotheses = {**trees, "<b>same</b>": ["a", "b"]}
    return catcore.compare_hypotheses(narrow, hypotheses, "Poisson+G4", **QUICK)


@pytest.fixture
def sampled_on(monkeypatch):
    """The trees that chains are run on, and whether each started from other chains."""
    seen, real = [], posterior.run_chains

    def watched(alignment, tree, *others, start):
        seen.append((tree.splits().keys(), bool(start)))
        return real(alignment, tree, *others, start=start)

    monkeypatch.setattr(posterior, "run_chains", watched)
    return seen


def test_the_wrong_tree_is_rejected_and_one_tree_ties_with_itself(compared):
    true, wrong, same = compared.tests.to_dicts()
    assert (compared.best, compared.rejected) == ("true", ["wrong"])
    assert wrong["delta"] == pytest.approx(wrong["score"] - true["score"])
    assert 0 < wrong["se_monte_carlo"] < wrong["se"] < -wrong["delta"] / 3
    assert (same["delta"], same["se"], same["p"]) == (0, 0, 1)
    assert compared.mixture.site_scores.sum(axis=1) == pytest.approx(compared.tests["score"])
    assert compared.cca.verdicts[0].total.delta == pytest.approx(wrong["delta"])


def test_each_row_of_the_table_is_a_test_under_that_guides_profiles(compared, narrow, trees):
    assert set(compared.winners.values()) == {"true"} and not compared.follows_guide
    sampled = compared.posteriors["wrong"].sampled
    expected = catcore.test_topologies(narrow, trees, profiles=sampled, replicates=100).tests
    row = compared.guides.filter(guide="wrong")[:2]
    assert list(row["log_likelihood"]) == pytest.approx(expected["log_likelihood"], abs=0.01)
    assert list(row["delta"]) == pytest.approx(-expected["behind"], abs=0.01)


def test_it_says_when_the_winner_follows_the_guide(compared):
    fits = compared.fits["wrong"]
    swapped = replace(fits, site_log_likelihoods=fits.site_log_likelihoods[[1, 0, 2]])
    result = replace(compared, fits={**compared.fits, "wrong": swapped})
    assert result.follows_guide and result.guide_verdict()[0] == "The winner follows the guide."


def test_a_runs_chains_are_reused(finished, trees, cli, sampled_on, read_table, tmp_path):
    done = cli("compare", finished[1], "--sweeps", 120, "--formats", "svg", "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    assert sampled_on == [(trees["true"].splits().keys(), True)]
    assert "the mixture test rejects “guide”" in " ".join(done.stdout.split())
    tests = read_table(tmp_path / "tests.tsv")
    assert list(tests[0])[:5] == ["tree", "score", "delta", "se", "p"]
    assert len(read_table(tmp_path / "guides.tsv")) == 4
    assert [path.name for path in (tmp_path / "chains").iterdir()] == ["final"]
    assert "Sensitivity to the guide" in (tmp_path / "report.html").read_text()


def test_the_paired_difference_is_that_of_each_trees_own_scores(narrow, trees):
    result = catcore.compare_hypotheses(narrow, trees, "Poisson+G4", **QUICK | {"sweeps": 1000})
    own = []
    for each in result.posteriors.values():
        scorer = DrawScorer(narrow, each.guide, 1)
        logs = np.concatenate([scorer.mixture(draw, 1, left_out=True) for draw in each.draws])
        own.append(-logsumexp(-logs, b=1 / len(logs), axis=0))
    true, wrong = result.tests.to_dicts()
    assert true["score"] == pytest.approx(own[0].sum(), abs=10)
    assert wrong["delta"] == pytest.approx((own[1] - own[0]).sum(), abs=wrong["se"] / 2)
    assert wrong["delta_best_chains"] + wrong["delta_own_chains"] == pytest.approx(
        2 * wrong["delta"]
    )
    assert np.corrcoef(np.diff(result.mixture.site_scores, axis=0), own[1] - own[0])[0, 1] > 0.85


def test_bad_plans_are_refused(finished, narrow, trees):
    folder = finished[1]
    for options, message in [
        ({"model": "LG+G4", "profiles": folder}, "one model"),
        ({"profiles": folder / "profiles.sitefreq"}, "needs chains"),
        ({"model": "LG+C20+G4"}, "leave out"),
    ]:
        with pytest.raises(catcore.InputError, match=message):
            catcore.compare_hypotheses(narrow, trees, **options)
    with pytest.raises(catcore.InputError, match="another alignment"):
        catcore.compare_hypotheses(narrow.subset(sites=np.arange(50)), trees, profiles=folder)
    with pytest.raises(catcore.InputError, match="nothing to iterate"):
        catcore.run(narrow, topology=trees["true"], iterate=True)


def test_a_run_can_rest_its_conclusion_on_the_mixture_test(finished, read_table):
    result, folder = finished
    summary = json.loads((folder / "summary.json").read_text())
    assert result.change.verdict == summary["mixture_test"]["verdict"] == "supported"
    assert [row["tree"] for row in read_table(folder / "compare/tests.tsv")] == ["guide", "final"]
    findings = (folder / "report.html").read_text().partition("</nav>")[0]
    assert result.change.headline in findings and "AU rejects" not in findings
    test = result.change.test
    for columns, verdict in [
        ({"p": np.array([0.2, 1])}, "unresolved"),
        ({"p": np.array([1, 0.01]), "score": np.array([0, -9])}, "contradicted"),
    ]:
        assert Change(replace(test, columns=test.columns | columns)).verdict == verdict


def test_a_finished_run_can_be_iterated(finished, trees, cli, read_table, tmp_path):
    before, folder = finished[1], shutil.copytree(finished[1], tmp_path / "run")
    words = ["run", before.with_name("narrow.fasta"), "-m", "Poisson+G4", "-o", folder]
    words += ["--guide", trees["wrong"].newick(), "--sweeps", 200, "--bootstrap", 100]
    done = cli(*words, "--iterate", "--mixture-test")
    assert "The topology repeated in round 2." in done.stdout, done.stderr
    assert [row["new_splits"] for row in read_table(folder / "iterations.tsv")] == ["2", "0"]
    assert not catcore.read_draws(folder)[0].splits_not_in(trees["true"])
    assert (folder / "guide.nwk").read_text() == (before / "guide.nwk").read_text()
    # The second round starts where the first ended.
    first, second = (read_table(each / "chain1.trace") for each in (before, folder))
    assert second[0]["alpha"] in [row["alpha"] for row in first[-4:]]
    assert "`catcore compare`" in cli(*words).stdout
    assert not (folder / "iterations.tsv").exists() and not (folder / "compare/tests.tsv").exists()
    assert (folder / "tree.nwk").read_text() == (before / "tree.nwk").read_text()


def test_an_iteration_ends_on_a_cycle(trees):
    there, back = (Round(*pair, 0, 1, True) for pair in (trees.values(), [*trees.values()][::-1]))
    assert not Iteration((there,)).is_over
    assert Iteration((there, back)).is_over and Iteration((there, back)).outcome == "cycle"
