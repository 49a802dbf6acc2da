import hashlib
import json
import os
import pty
import subprocess
import sys

import numpy as np
import pytest

import catcore
from catcore.cli.drawing import draw_tree
from catcore.cli.options import seconds
from catcore.io.writers import format_fasta

QUICK = ["--sweeps", 40, "--bootstrap", 100, "--seed", 1]
GUIDE = "((a,g),(b,c),(d,(e,f)));"


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def site_log_likelihoods(folder):
    return np.array((folder / "tree.sitelh").read_text().split()[3:], dtype=float)


@pytest.fixture(scope="module")
def finished(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    return folder, catcore.run(small, guide=GUIDE, sweeps=40, bootstrap=100, seed=1, out=folder)


def test_the_example_corrects_its_guide(cli, tmp_path):
    done = cli("example", "-o", tmp_path, "--seed", 1)
    assert done.returncode == 0
    assert "The guide tree is wrong" in done.stdout and "The final tree is right" in done.stdout
    assert summary(tmp_path)["converged"] is True
    assert all(f"] {stage}: " in done.stderr for stage in ("guide", "profiles", "tree"))
    assert not any(b"not converged" in path.read_bytes() for path in tmp_path.glob("*.*"))


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "catcore", "run", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--max-sweeps" in done.stdout
    assert not any(name in done.stderr for name in ("numpy", "polars", "rich"))


def test_every_export_exists():
    assert all(getattr(catcore, name).__name__ == name for name in catcore.__all__)


def test_the_summary_records_the_model_and_the_inputs(finished, small):
    folder, result = finished
    recorded = summary(folder)
    assert recorded["version"] == catcore.__version__ and recorded["seed"] == 1
    assert recorded["settings"]["model"] == "GTR+CAT+G4"
    assert recorded["model"] == "GTR+CAT-PMSF+G4"
    sha256 = hashlib.sha256(small.read_bytes()).hexdigest()
    assert recorded["inputs"]["alignment"]["sha256"] == sha256
    assert recorded["log_likelihood"] == result.final.log_likelihood
    assert site_log_likelihoods(folder).sum() == pytest.approx(recorded["log_likelihood"], abs=1e-6)


def test_differences_from_the_guide_are_listed(finished):
    folder, result = finished
    final, guide = result.tree.splits().keys(), result.guide.splits().keys()
    assert final != guide
    for side in result.gained_splits:
        assert result.tree.separates(side) and not result.guide.separates(side)
    assert len(result.gained_splits) == len(final - guide) == len(result.lost_splits)
    assert summary(folder)["lost_splits"] == list(map(list, result.lost_splits))


def test_native_tables_have_headers(finished):
    folder, _ = finished
    assert (folder / "sites.tsv").read_text().startswith("site\tkeff\trate")
    assert (folder / "chain2.trace").read_text().startswith("iter\ttime\t")


@pytest.mark.parametrize("command", ["run", "profiles"])
@pytest.mark.parametrize(("length", "status"), [("--max-sweeps", 3), ("--sweeps", 0)])
def test_short_chains_are_called_not_converged(small, cli, tmp_path, command, length, status):
    done = cli(command, small, "--guide", GUIDE, length, 30, "-o", tmp_path)
    assert done.returncode == status
    assert "not converged" in done.stdout.lower()
    assert summary(tmp_path)["converged"] is False
    for name in ["exchangeabilities.paml", *["tree.nwk"] * (command == "run")]:
        assert "not converged" in (tmp_path / name).read_text()


def test_iqtree_reads_our_files_and_gives_our_likelihood(finished, small, iqtree):
    folder, result = finished
    assert "not converged" in (folder / "tree.nwk").read_text()
    model = f"{folder / 'exchangeabilities.paml'}+G4{{{result.final.alpha}}}"
    files = ["-fs", folder / "profiles.sitefreq", "-te", folder / "tree.nwk"]
    prefix = iqtree("-s", small, "-m", model, *files, "-blfix", "-wsl")
    theirs = np.array(prefix.with_suffix(".sitelh").read_text().split()[3:], dtype=float)
    np.testing.assert_allclose(site_log_likelihoods(folder), theirs, atol=1e-3)


def test_tree_inherits_from_a_run_folder(finished, small, cli, tmp_path):
    folder, result = finished
    done = cli("tree", small, "--profiles", folder, "--bootstrap", 0, "-o", tmp_path)
    assert done.returncode == 0 and "not converged" in done.stdout.lower()
    recorded = summary(tmp_path)
    assert (recorded["model"], recorded["converged"]) == ("GTR+CAT-PMSF+G4", False)
    assert recorded["log_likelihood"] == pytest.approx(result.final.log_likelihood, abs=0.01)
    assert "guide" in recorded["inputs"]


def test_profiles_of_another_alignment_are_refused(finished, small):
    alignment = catcore.read_alignment(small)
    reversed_sites = catcore.Alignment(alignment.names, alignment.codes[:, ::-1])
    with pytest.raises(catcore.InputError, match="another alignment"):
        catcore.infer_tree(reversed_sites, profiles=finished[0])


@pytest.mark.parametrize("model", ["POISSON+G4", "poisson", "lg+g4", "mtZoa+G2"])
@pytest.mark.parametrize("option", ["--topology", "--constraint", "--guide"])
def test_profiles_are_used_with_every_model_and_option(
    finished, small, cli, tmp_path, model, option
):
    profiles = finished[0] / "profiles.sitefreq"
    flags = ["--profiles", profiles, "-m", model, option, GUIDE, "--bootstrap", 0]
    assert cli("tree", small, *flags, "-o", tmp_path).returncode == 0
    fitted = model + (f"{{{summary(tmp_path)['alpha']}}}" if "+" in model else "")
    expected = catcore.site_log_likelihoods(small, tmp_path / "tree.nwk", fitted, profiles)
    np.testing.assert_allclose(site_log_likelihoods(tmp_path), expected, atol=1e-6)


@pytest.mark.parametrize("option", ["topology", "constraint"])
def test_run_passes_on_the_options_of_the_search(small, option):
    result = catcore.run(small, "LG+G4", sweeps=20, bootstrap=0, **{option: GUIDE})
    assert result.tree.separates(["a", "g"]) and result.tree.separates(["e", "f"])


@pytest.mark.parametrize("guide", ["(((a,g),(b,c)),(d,(e,f)));", "(a,b,c,d,e,f,g);"])
def test_guides_may_be_rooted_or_multifurcating(small, guide):
    result = catcore.run(small, "Poisson+G4", guide=guide, sweeps=20, bootstrap=0)
    assert len(result.tree.splits()) == 4


def test_awkward_names_and_data_stay_through_every_step(small, cli, tmp_path):
    names = ["007", "12", "Homo sapiens", "O'Brien (x), [y]:;", "Élan", "=1+1", "<script>", "a_b"]
    codes = catcore.read_alignment(small).codes[[0, 0, 1, 2, 3, 4, 5, 6]]
    codes[-1] = codes[:, 10:20] = 23
    path = tmp_path / "awkward.nex"
    rows = catcore.Alignment(names, codes).sequences().items()
    matrix = "".join(f"""'{name.replace("'", "''")}' {row}\n""" for name, row in rows)
    path.write_text(f"#NEXUS begin data; dimensions nchar=300; matrix\n{matrix};end;")
    out = tmp_path / "out"
    done = cli("run", path, *QUICK, "--outgroup", names[3], "-o", out)
    assert done.returncode == 0, done.stderr
    assert all(name in done.stdout for name in names)
    for file in out.glob("*.nwk"):
        assert all(sorted(tree.names) == sorted(names) for tree in catcore.read_trees(file))
    tables = "".join(file.read_text() for file in out.glob("*.tsv"))
    assert "\t=" not in tables and "\n=" not in tables
    assert np.flatnonzero(abs(site_log_likelihoods(out)) < 1e-9).tolist() == list(range(10, 20))
    assert catcore.read_profiles(out / "profiles.sitefreq").values.min() > 0


@pytest.mark.parametrize("rows", [["LLLL"] * 4, ["MKLE", "MKIE", "MRLE"], ["L", "K", "L", "-"]])
def test_the_least_data_still_gives_a_tree(cli, tmp_path, rows):
    alignment = catcore.Alignment.from_sequences(dict(zip("abcd", rows, strict=False)))
    (tmp_path / "a.fa").write_text("".join(format_fasta(alignment)))
    done = cli("run", tmp_path / "a.fa", *QUICK, "-o", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert np.isfinite(summary(tmp_path / "out")["log_likelihood"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run -m LG+G4+Q", "+Q is neither"),
        ("run -m LG+F+G4", "leave out +F"),
        ("run -m LG -m WAG", "more than once"),
        ("run --outgroup nobody", "'nobody'"),
        ("run --guide (a,b,x);", "Only in the tree: 'x'"),
        ("run --guide missing.nwk", "missing.nwk: No such file"),
        ("run --guide ~missing.nwk", "~missing.nwk: No such file"),
        ("run --constraint (a,b,(c,x));", "'x'"),
        ("run --topology (a,b,c);", "Only in the alignment"),
        (f"run --topology {GUIDE} --constraint {GUIDE}", "constraint"),
        ("run --bootstrap -1", "bootstrap"),
        ("run --bootstrap 99999999999999999999", "bootstrap"),
        ("run --chains 0", "chain"),
        ("run --chains 99999999999999999999", "chain"),
        ("run --sweeps 0", "sweeps"),
        ("run --sweeps 99999999999999999999", "sweeps"),
        ("run --sweeps 10 --burnin 10", "burn"),
        ("run --sweeps 100 --max-sweeps 50", "sweeps"),
        ("run --threads 0", "threads"),
        ("run --seed -1", "seed"),
        ("run --walltime soon", "not a time"),
        ("run --profiles x", "unrecognized"),
        ("profiles", "--guide"),
        ("run -m GTR+R4", "four gamma rates"),
        ("tree --profiles x.sitefreq", "(-m)"),
    ],
)
def test_a_bad_plan_is_refused_in_one_line_before_any_work(
    small, cli, tmp_path, arguments, message
):
    command, *flags = arguments.split()
    done = cli(command, small, *flags, "-o", tmp_path / "out")
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1 and message in done.stderr
    assert not (tmp_path / "out").exists()


def test_another_analysis_and_the_users_files_are_safe(finished, small, cli, outputs, tmp_path):
    folder, _ = finished
    before = outputs(folder)
    done = cli("run", small, "--guide", GUIDE, "-m", "LG+G4", *QUICK, "-o", folder)
    assert done.returncode == 2 and "another analysis" in done.stderr
    assert outputs(folder) == before
    for name in [name for name in before if "/" not in name]:
        (tmp_path / name).write_text("mine")
        assert cli("run", small, *QUICK, "-o", tmp_path).returncode == 2
        assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
        (tmp_path / name).unlink()


def test_the_default_folder_and_progress_on_a_terminal(small, tmp_path):
    reader, terminal = pty.openpty()
    command = list(map(str, [sys.executable, "-m", "catcore", "run", small, *QUICK]))
    done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=terminal)
    assert done.returncode == 0 and b"profiles: " in os.read(reader, 1 << 16)
    assert (tmp_path / "small-run/tree.nwk").exists()


def test_times():
    texts = ["90", "1.5m", "1h30m", "02:00:00", "1-00:00:01"]
    assert list(map(seconds, texts)) == [90, 90, 5400, 7200, 86_401]


def test_drawing():
    tree = catcore.parse_tree("(a:2,b:36,(c:1,d:3)95:4);")
    assert draw_tree(tree).splitlines() == [
        "┬── a",
        "├" + "─" * 36 + " b",
        "└─95─┬─ c",
        "     └─── d",
    ]
