"""The manual's examples run, on small stand-ins for the files that they name."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import catcore
from catcore.data.alphabet import PAML_ORDER
from catcore.io import published
from catcore.io.writers import format_fasta, format_sitelh
from catcore.sampling import settings

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
#: Larger counts are cut to these.
MOST = {"--sites": 200, "--sweeps": 12, "--burnin": 4, "--standard-bootstrap": 2, "-k": 4}
SWEEPS = 12

TREE = "(((Fly,Worm),(Caenorhabditis,Brugia)),(Human,Taxon1),(Yeast,Taxon2)Fungi);"
OTHER = "(((Fly,Human),(Caenorhabditis,Brugia)),(Worm,Taxon1),(Yeast,Taxon2));"
MICROSPORIDIA = (
    "(((Aeropyrum0,Archaeoglo),(Methanococ,Pyrobaculu)),(Pyrococcus,Sulfolobus),"
    "(((Encephalit,Monosiga_b),Hydrozoa00),(Drosophila,(Mammalians,Tunicates0))));"
)


def text_of(page):
    return PAGES[page].read_text()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text_of(page), re.DOTALL)


def command_lines(page):
    """Those in blocks, and those that fill a table's last cell."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    lines += re.findall(r"\| `(catcore \w+ [^`]*)` \|$", text_of(page), re.MULTILINE)
    return [line for line in lines if line.startswith("catcore ") and "--scheduler" not in line]


def python_code(page):
    return [code for code in blocks(page, "python") if "SLURMCluster" not in code]


def shrunk(line):
    words = shlex.split(line, comments=True)[1:]
    most = MOST | {"--replicates": 2 if words[0] != "adequacy" else 20}
    for at, word in enumerate(words):
        if word in most:
            words[at + 1] = str(min(int(words[at + 1]), most[word]))
    if words[0] == "study":
        words += [*["--sites", 60] * ("--sites" not in words), "--replicates", 1]
    return words


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    tree, other, real = (re.sub(r"(?=[,)])", ":0.2", each) for each in (TREE, OTHER, MICROSPORIDIA))
    data = catcore.simulate(tree, 150, seed=1)
    fasta = "".join(format_fasta(data.alignment))
    rows = "".join(
        f"{at} {' '.join(map(str, row))}\n" for at, row in enumerate(data.profiles.values, 1)
    )
    pairs = [(a, b) for at, a in enumerate(PAML_ORDER) for b in PAML_ORDER[:at]]
    scores = [catcore.site_log_likelihoods(data.alignment, each, "LG") for each in (tree, other)]
    files = {
        "alignment.fasta train.fasta test.fasta": fasta,
        "microsporidia": "".join(format_fasta(catcore.simulate(real, 60, seed=1).alignment)),
        "tree.nwk guide.nwk A.nwk new.nwk": tree,
        "B.nwk old.nwk": other,
        "trees.nwk": tree + other,
        "constraint.nwk": "((Fly,Worm),Human,Yeast);",
        "other.sitefreq lg.sitefreq": rows,
        "other.siteprofiles chain1.siteprofiles": f"{' '.join(PAML_ORDER)}\n\n{rows}",
        "chain1.meanrr": "".join(f"{a} {b} 1\n" for a, b in pairs),
        "A.sitelh": "".join(format_sitelh(scores[0])),
        "B.sitelh": "".join(format_sitelh(scores[1])),
        "trees.sitelh": "".join(format_sitelh(scores)),
        "clades.tsv": "".join(
            f"{name}\t{'AB'[tip // 4]}\n" for tip, name in enumerate(data.alignment.names)
        ),
    }
    for names, text in files.items():
        for name in names.split():
            (folder / name).write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        catcore.run(
            "alignment.fasta", guide=other, sweeps=SWEEPS, bootstrap=0, seed=1, out="analysis"
        )
    for name in ("analysis1", "analysis2", "microsporidia-run", "nematoda-run"):
        shutil.copytree(folder / "analysis", folder / name)
    return folder


@pytest.fixture
def here(stand_ins, tmp_path, monkeypatch):
    shutil.copytree(stand_ins, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(settings, "DEFAULT_MAX_SWEEPS", SWEEPS)
    monkeypatch.setattr(published, "_fetched", lambda name, *_: pytest.fail(f"it fetched {name}"))
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if command_lines(page)])
def test_the_commands_run(here, cli, page):
    for line in command_lines(page):
        words = shrunk(line)
        if "-o" not in words:
            words += ["-o", "default"]
        shutil.rmtree(words[words.index("-o") + 1], ignore_errors=True)
        done = cli(*words)
        assert done.returncode in (0, 3), f"{line}\n{done.stderr[-500:]}"


@pytest.mark.parametrize("page", [page for page in PAGES if python_code(page)])
def test_the_python_runs(here, page):
    names = {"catcore": catcore}
    for code in python_code(page):
        exec(re.sub(r"\b10_000\b", "200", code), names)
    assert len(names) > 2


def test_the_slurm_script_requeues_until_the_run_has_finished(here):
    (script,) = [code for code in blocks("clusters.md", "bash") if "#SBATCH" in code]
    script = script.replace("-o analysis", "-o job --sweeps 2 --guide tree.nwk --topology tree.nwk")
    (here / "scontrol").write_text('#!/bin/sh\necho "$@" >>queue\n')
    (here / "scontrol").chmod(0o755)
    path = os.pathsep.join([str(here), str(Path(sys.executable).parent), os.environ["PATH"]])

    def submit(text):
        (here / "queue").write_text("")
        environment = {**os.environ, "PATH": path, "SLURM_JOB_ID": "7"}
        done = subprocess.run(["bash", "-c", text], env=environment, capture_output=True)
        return done.returncode, (here / "queue").read_text()

    assert submit(script.replace("3h50m", "0.000001")) == (0, "requeue 7\n")
    assert submit(script) == (0, "") and (here / "job/tree.nwk").exists()
    assert submit(script.replace("alignment.fasta", "missing.fasta")) == (2, "")


@pytest.mark.parametrize("page", PAGES)
def test_links_and_pictures_lead_somewhere(page):
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', text_of(page)):
        name, _, anchor = link.partition("#")
        target = PAGES[page].parent / name if name else PAGES[page]
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], link


def test_the_readme_lists_every_page():
    assert {*re.findall(r"\(docs/([\w-]+\.md)\)", text_of("README.md")), "README.md"} == set(PAGES)


def test_the_tests_that_the_manual_names_exist():
    code = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    named = re.findall(r"`(test_\w+)`", text_of("validation.md"))
    assert named and not [name for name in named if f"def {name}(" not in code]
