"""The whole protocol, on small simulations."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import linalg, stats

import catcore
from catcore import _core, shifts
from catcore.arguments import as_mixture
from catcore.io.writers import format_fasta
from catcore.sampling import SamplerSettings, run_chains
from catcore.shifts import jobs
from catcore.simulation import evolve
from catcore.storage import Session

SITES, SHIFTED = 240, 40
CLADES = {name: [f"{name[0]}{at}" for at in range(6)] for name in ("A<b>", "B", "C c", "D")}
QUICK = ["--sweeps", 64, "--replicates", 2, "--seed", 1]
PEAKED = np.full((5, 20), 0.002) + np.kron(np.eye(5), np.full(4, 0.24))


def subtree(taxa):
    return "((({}:.4,{}:.4):.1,{}:.4):.1,(({}:.4,{}:.4):.1,{}:.4):.1):.5".format(*taxa)


TREE = catcore.parse_tree("(({},{}):.3,{},({},free:.3):.1);".format(*map(subtree, CLADES.values())))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The first sites change their profile in clade B. Clade D has no data at the last."""
    random, folder = np.random.default_rng(1), tmp_path_factory.mktemp("shifts")
    before = random.integers(5, size=SITES)
    after = np.where(np.arange(SITES) < SHIFTED, (before + 1) % 5, before)
    shift = {TREE.clades().index(TREE.mask(CLADES["B"])): after}
    rates = np.where(np.arange(SITES) == 100, 0, random.uniform(1, 2, SITES))
    options = {"allocation": before, "shifts": shift, "seed": 1}
    alignment = evolve(TREE, 1 - np.eye(20), PEAKED, rates, **options).alignment
    alignment.codes[18:24, -40:] = 23
    (folder / "a.fasta").write_text("".join(format_fasta(alignment)))
    rows = (f"{taxon};{clade}\n" for clade, taxa in CLADES.items() for taxon in taxa)
    (folder / "clades.csv").write_text("".join(rows))
    (folder / "tree.nwk").write_text(TREE.newick())
    return [folder / "a.fasta", "--clades", folder / "clades.csv", "--tree", folder / "tree.nwk"]


@pytest.fixture(scope="module")
def few(files):
    """Ten taxa and half of the sites, for the tests that search for trees."""
    whole = catcore.read_alignment(files[0])
    alignment = whole.subset([0, 1, 3, 4, 6, 7, 9, 12, 13, 15], range(0, SITES, 2))
    (path := files[0].with_name("few.fasta")).write_text("".join(format_fasta(alignment)))
    rows = (f"{taxon}\t{taxon[0]}\n" for taxon in alignment.names)
    (clades := path.with_suffix(".tsv")).write_text("".join(rows))
    return [path, "--clades", clades]


@pytest.fixture(scope="module")
def finished(files, tmp_path_factory):
    out = tmp_path_factory.mktemp("run") / "out"
    options = {"tree": TREE, "sweeps": 64, "replicates": 2, "seed": 1, "threads": 1}
    return catcore.heteropecilly(files[0], files[2], **options, out=out), out


def contents(folder):
    paths = (path for path in folder.rglob("*.*") if "checkpoints" not in path.parts)
    return {
        str(path.relative_to(folder)): path.read_bytes() for path in paths if path.suffix != ".json"
    }


def test_affiliations_match_the_exact_posterior():
    random = np.random.default_rng(2)
    tree = catcore.parse_tree("(a:1,b:1,(c:1,d:1):1);")
    alignment = catcore.Alignment(tree.names, random.choice([0, 1, 9, 10, 23], (4, 30)))
    profiles, model = random.dirichlet(np.ones(20), 4), catcore.parse_model(jobs.CAT)
    session, settings = Session(1, 1), SamplerSettings(sweeps=4)
    draw = run_chains(alignment, tree, model, settings, session, fixed_profiles=profiles).draws[0]
    draws = [
        replace(
            draw, lengths=random.uniform(0.1, 1, 5), alpha=alpha, weights=random.dirichlet([1] * 4)
        )
        for alpha in (0.4, 2.0)
    ]

    def exact(draw):
        tips = np.vstack([np.eye(20), np.ones((4, 20))])[alignment.codes]
        joint = np.zeros((30, 4))
        for k, profile in enumerate(profiles):
            for rate in _core.gamma_rates(draw.alpha, 4):
                steps = [linalg.expm((profile - np.eye(20)) * rate * t) for t in draw.lengths]
                a, b, c, d = (tip @ step.T for tip, step in zip(tips, steps, strict=False))
                joint[:, k] += draw.weights[k] * (a * b * ((c * d) @ steps[4].T)) @ profile
        return joint / joint.sum(axis=1, keepdims=True)

    for some in (draws[:1], draws):
        found = jobs.averaged(alignment, tree, some, session)["log_probabilities"]
        assert found == pytest.approx(np.log(np.mean(list(map(exact, some)), axis=0)), abs=1e-4)


def test_shifted_sites_rank_first_and_missing_data_is_no_shift(finished):
    result, _ = finished
    sites = result.sites.drop_nulls("neg_log_pip")
    scores, is_shifted = sites["neg_log_pip"].to_numpy(), sites["site"].to_numpy() <= SHIFTED
    ordered = stats.mannwhitneyu(scores[is_shifted], scores[~is_shifted]).statistic
    assert ordered / is_shifted.sum() / (~is_shifted).sum() > 0.95
    gapped = sites.filter(pl.col("site") > SITES - 40)
    assert set(gapped["clades_with_data"]) == {3} and (gapped["p_value"] < 0.05).mean() < 0.15
    has_b = (result.fdp["clade_a"] == "B") | (result.fdp["clade_b"] == "B")
    assert result.fdp.filter(has_b)["fdp"].min() > result.fdp.filter(~has_b)["fdp"].max()
    assert (result.fdp["fdp"] > result.fdp["fdp_null"]).to_list() == has_b.to_list()
    for pooled in ("fdp", "fdp_null"):
        assert result.fdp[pooled].min() < result.summary()[pooled] < result.fdp[pooled].max()
    assert pickle.loads(pickle.dumps(result)).sites.equals(result.sites)


def test_the_files(finished):
    result, out = finished
    lines = (out / "sites.tsv").read_text().splitlines()
    assert lines[0].startswith("site\tneg_log_pip\tsubstitutions\tp_value\tfdr\t")
    assert len(lines) == SITES + 1 and lines[101] == "101" + "\t" * 9 + "constant"
    assert (out / "fdp.tsv").read_text().startswith("clade_a\tclade_b\tfdp\tfdp_null\t")
    assert catcore.read_tree(out / "recoded.nwk").for_taxa(list(CLADES)).splits()
    assert not catcore.read_tree(out / "clade-trees/C_c.nwk").splits_not_in(result.trees["C c"])
    report, summary = (
        (out / "report.html").read_text(),
        json.loads((out / "summary.json").read_text()),
    )
    assert "A&lt;b&gt;" in report and "<b>" not in report and report.count("<svg") == 6
    assert summary["converged"] is False and "Not converged." in report
    assert len(summary["chains"]) == 9 and "'free'" in summary["notes"][-1]


def test_threads_stops_and_executors_change_no_byte(finished, files, cli, tmp_path):
    command = ["heteropecilly", *files, *QUICK, "-o", tmp_path / "a", "--threads", 3]
    for _ in range(3):
        assert cli(*command, "--walltime", "0.000001").returncode == 75
    done = cli(*command)
    assert done.returncode == 0 and "NOT CONVERGED" in done.stdout
    assert contents(tmp_path / "a") == contents(finished[1])
    with ThreadPoolExecutor(2) as pool:
        options = {"tree": TREE, "sweeps": 64, "replicates": 2, "seed": 1, "scheduler": pool}
        assert catcore.heteropecilly(files[0], CLADES, **options).sites.equals(finished[0].sites)


def test_each_step_alone_gives_what_the_whole_run_does(finished, files):
    settings = shifts.Settings(replicates=2, sampler=SamplerSettings(sweeps=64))
    steps = shifts.Steps(files[0], CLADES, tree=TREE, settings=settings, seed=1)
    assert np.array_equal(steps.measures.neg_log_pip, finished[0].comparison.observed.neg_log_pip)
    assert {verdict["step"] for verdict in steps.verdicts} == {"mixtures", "affiliations"}


def test_a_null_from_a_sample_of_columns_keeps_each_sites_gaps_profile_and_rate(files):
    settings = shifts.Settings(replicates=1, sample=100, sampler=SamplerSettings(sweeps=64))
    steps = shifts.Steps(files[0], CLADES, tree=TREE, settings=settings, seed=1)
    data, null = steps.alignment.codes, steps.null_alignments[0].codes
    assert np.array_equal(data == 23, null == 23) and (data != null).mean() > 0.5
    assert (data // 4 == null // 4)[:, SHIFTED:].mean() > 0.8


def test_removal_and_checks_are_added_to_a_finished_folder(few, cli, tmp_path):
    command = ["heteropecilly", *few, *QUICK, "-o", tmp_path]
    assert cli(*command).returncode == 0
    before = (tmp_path / "sites.tsv").read_bytes()
    whole = catcore.read_tree(tmp_path / "all-taxa.nwk")
    best = max(whole.splits().items(), key=lambda split: whole.lengths[split[1]])[0]
    group = whole.smaller_side(best)
    more = ["--follow", f"Own={','.join(group)}", "--follow", "B,C0", "--removal-steps", 1]
    done = cli(*command, *more, "--check-profiles", "C10", "--check-taxa", 3)
    assert done.returncode == 0 and "Support for Own" in done.stdout
    assert (tmp_path / "sites.tsv").read_bytes() == before
    support, sites, removed, checks = (
        pl.read_csv(tmp_path / f"{name}.tsv", separator="\t")
        for name in ("removal/support", "sites", "removal/sites", "checks")
    )
    assert len(support) == 4 * 2 * 2 * 2
    row = support.filter(group="Own", order="random", percent_removed=10, model="LG+F+G4")
    tree = catcore.read_tree(tmp_path / "removal/random-10-homogeneous.nwk").for_taxa(whole.names)
    assert row["in_tree"].item()
    assert int(row["support"].item()) == int(tree.labels[tree.splits()[best]])
    sites = sites.drop_nulls("neg_log_pip")
    worst = sites.top_k(round(len(sites) / 10), by="neg_log_pip")["site"].to_numpy()
    kept = np.delete(catcore.read_alignment(few[0]).codes, worst - 1, axis=1)
    assert np.array_equal(catcore.read_alignment(tmp_path / "removal/pip-10.fasta").codes, kept)
    assert set(removed.filter(pip=10)["site"]) == set(worst)
    assert checks["check"].to_list() == ["main analysis", "profiles C10", "3 taxa"]
    assert checks["profiles"][1] == 10 and 0.3 < checks["pip_correlation"][2] < 1


def test_a_higher_cap_continues_the_chains(few, cli, tmp_path):
    command = ["heteropecilly", *few, "--profiles", "C10", "--replicates", 1, "--seed", 1]
    assert cli(*command, "--max-sweeps", 16, "-o", tmp_path / "a").returncode == 3
    assert list((tmp_path / "a/checkpoints").rglob("*chains.npz"))
    for name in "ab":
        assert cli(*command, "--max-sweeps", 32, "-o", tmp_path / name).returncode == 3
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_two_clades_one_of_them_broken_and_no_stable_profile(files, tmp_path):
    clades = {"x": [*CLADES["B"][:3], "free"], "y": CLADES["C c"]}
    options = {"stable_sites": 999, "sweeps": 1, "replicates": 1, "out": tmp_path}
    result = catcore.heteropecilly(files[0], clades, tree=TREE, **options)
    assert "Not a clade of the given tree: 'x'." in result.notes and "C20" in result.notes[-1]
    assert np.array_equal(result.comparison.profiles.values, as_mixture("C20").profiles)
    assert result.recoding is None and len(result.fdp) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-m", "LG+G4"], "leave out the model"),
        (["--profiles", "C20", "--clusters", 5], "leave out --clusters"),
        (["--profiles", "C21"], "C21"),
        (["--removal-steps", 2], "--follow"),
        (["--follow", "B,E"], "cannot follow 'E'"),
        (["--follow", "B,D", "--removal-steps", 10], "1 to 9"),
        (["--follow", "B,D", "--removal-model", "LG"], "+G4"),
        (["--check-taxa", 2], "taxa in each clade"),
        (["--check-taxa", 4, "--check-taxa", 4], "'4' has several"),
        (["--threshold", 0.3], "threshold"),
        (["--stable-share", 1], "stable profile"),
        (["--replicates", 0], "null replicates"),
        (["--sample", -1], "sampled sites"),
    ],
)
def test_a_bad_plan_is_refused_before_any_work(files, cli, tmp_path, options, message):
    done = cli("heteropecilly", *files, *options, "-o", tmp_path / "out")
    assert done.returncode == 2 and message in done.stderr and not (tmp_path / "out").exists()
