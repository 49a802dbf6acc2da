"""Every command ends with a result, or with a refusal in one line, however poor the data."""

import json
import re

import numpy as np
import pytest
from harness import COMMANDS, arguments, write_inputs
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import catcore

READERS = [row for row, text in COMMANDS.items() if "{alignment}" in text]
GAP = 23


def with_gaps(codes):
    codes[1] = codes[:, ::3] = GAP
    return codes


HARD = {
    "identical sequences": lambda codes: codes[[0, 0, 0, 1, 1, 2, 2]],
    "all-gap taxa and columns": with_gaps,
    "only constant sites": lambda codes: codes[[0] * 7],
    "no shared sites": lambda codes: np.where(np.arange(60) % 7 == np.c_[:7], codes, GAP),
    "one site": lambda codes: codes[:, 1:2],
}
#: The analyses that need something to vary, and so may refuse.
MAY_REFUSE = ("heteropecilly", "crossval")


def check(done, out, may_refuse):
    if done.returncode == 2 and may_refuse:
        assert done.stderr.splitlines()[-1].startswith("catcore: error: ")
        return
    assert done.returncode == 0, done.stderr
    assert json.loads((out / "summary.json").read_text())["seed"] == 3
    for path in [*out.rglob("*.nwk"), *out.rglob("*.sitelh"), *out.rglob("*.svg")]:
        assert not re.search(r"\b(nan|inf)\b", path.read_text()), path
    assert not re.search(r"\b(nan|inf)\b", done.stdout), done.stdout


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", HARD)
@pytest.mark.parametrize("row", READERS)
def test_hard_alignments(small, cli, tmp_path, row, kind):
    whole = catcore.read_alignment(small)
    alignment = catcore.Alignment(whole.names, HARD[kind](whole.codes[:, :60].copy()))
    done = cli(*arguments(row, write_inputs(alignment, tmp_path)), "-o", tmp_path / "out")
    check(done, tmp_path / "out", row in MAY_REFUSE)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("length", ["0", "1e-300", "1e300"])
@pytest.mark.parametrize("row", [row for row in READERS if "{tree}" in COMMANDS[row]])
def test_zero_and_huge_branch_lengths(small, cli, tmp_path, row, length):
    whole = catcore.read_alignment(small)
    inputs = write_inputs(catcore.Alignment(whole.names, whole.codes[:, :60]), tmp_path)
    for path in (inputs["tree"], inputs["other"]):
        path.write_text(re.sub(r"(?=[,)])", f":{length}", path.read_text()))
    check(cli(*arguments(row, inputs), "-o", tmp_path / "out"), tmp_path / "out", False)


@pytest.mark.parametrize("model", ["LG+G4", "Poisson+G4"])
def test_profiles_with_zeros_where_residues_are_seen(small, model):
    profiles = catcore.Profiles(np.eye(20)[np.arange(300) % 20], "paml")
    assert np.isfinite(catcore.infer_tree(small, model, profiles=profiles).log_likelihood)


def test_a_resampled_column_carries_its_profile(small):
    whole = catcore.read_alignment(small)
    codes = np.hstack([np.full((4, 30), GAP), whole.codes[[0, 1, 3, 5], :40]])
    values = np.random.default_rng(2).dirichlet(np.full(20, 0.3), 70)
    quartet = catcore.Alignment("abcd", codes), "LG+G4{1}"
    options = {"profiles": catcore.Profiles(values, "paml"), "seed": 1}
    found = catcore.infer_tree(*quartet, bootstrap=4000, **options)
    tests = catcore.test_topologies(
        quartet[0],
        [found.tree, *(f"(a,{b},({c},{d}));" for b, c, d in ("bcd", "cbd", "dbc"))],
        quartet[1],
        **options,
    )
    ties = tests.tests.filter(tests.tests["behind"] < 0.01)
    assert not found.site_log_likelihoods[:30].round(9).any()
    assert next(iter(found.support.values())) / 100 == pytest.approx(ties["rell"].sum(), abs=0.04)


def test_unseen_residues_stay_in_the_model():
    sequences = {"a": "LKLKE", "b": "LKKKE", "c": "LELKE", "d": "KELKL"}
    result = catcore.run(sequences, sweeps=20, bootstrap=0, seed=1)
    assert result.sampling.profiles.values.min() > 0
    assert np.count_nonzero(result.sampling.exchangeabilities) == 380
    unseen = dict.fromkeys(sequences, "WWWWW")
    scores = catcore.site_log_likelihoods(unseen, result.tree, profiles=result.sampling, alpha=1)
    assert np.isfinite(scores).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("row", COMMANDS)
def test_absurd_options_are_refused_or_estimated(small, cli, tmp_path, row):
    whole = catcore.read_alignment(small)
    words = arguments(row, write_inputs(whole.subset(None, np.arange(60)), tmp_path))
    with pytest.raises(SystemExit):
        cli(words[0], "--help")
    flags = set(re.findall(r"^  (?:-\w \S+, )?(--[\w-]+)", cli().stdout, re.MULTILINE))
    for flag in sorted(flags - {"--out", "--scheduler"}):
        for value in ("", "0", "-1", "nan", "9" * 30):
            at = words.index(flag) if flag in words else len(words)
            done = cli(*words[:at], flag, value, *words[at + 2 :], "--dry-run")
            assert (done.returncode, done.stderr.count("\n")) in ((0, 0), (2, 1)), (flag, value)
    assert {"--seed", "--threads"} <= flags


def test_a_ladder_of_5000_tips_goes_through_a_run(cli, tmp_path):
    codes = np.random.default_rng(1).integers(20, size=(50, 8)).repeat(100, axis=0)
    inputs = write_inputs(catcore.Alignment([f"t{tip}" for tip in range(5000)], codes), tmp_path)
    out, trees = tmp_path / "out", ["--guide", inputs["tree"], "--topology", inputs["tree"]]
    flags = ["-m", "Poisson+G4{1}", "--sweeps", 4, "--outgroup", "t2500", "--seed", 3]
    check(cli("run", inputs["alignment"], *trees, *flags, "-o", out), out, False)
    assert catcore.read_tree(out / "tree.nwk").tips == 5000


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data(), st.sampled_from(READERS), st.integers(4, 8), st.integers(1, 12))
def test_any_small_alignment(cli, tmp_path_factory, data, row, taxa, sites):
    letters = data.draw(st.sampled_from(["L-", "LK", "LKWEB--"]))
    sequence = st.text(letters, min_size=sites, max_size=sites)
    sequences = {f"t{tip}": "L" * (tip < 1) + data.draw(sequence)[tip < 1 :] for tip in range(taxa)}
    folder = tmp_path_factory.mktemp("any")
    inputs = write_inputs(catcore.Alignment.from_sequences(sequences), folder)
    check(cli(*arguments(row, inputs), "-o", folder / "out"), folder / "out", row in MAY_REFUSE)
