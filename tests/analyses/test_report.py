import csv
import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

import catcore
from catcore import figures
from catcore.data.tree import Tree

NAMES = ["<script>alert(1)</script>", "=1+1", "a&b \"c\" 'd'", "$x_1$", "Éa\x1b", "f", "g"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text.append(data)


def texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]


@pytest.fixture(scope="module")
def odd(small, tmp_path_factory):
    """A run whose taxa and genes look like code, and whose guide is wrong."""
    folder = tmp_path_factory.mktemp("odd")
    alignment = catcore.Alignment(NAMES, catcore.read_alignment(small).codes)
    guide = catcore.parse_tree("((a,g),(b,c),(d,(e,f)));").for_taxa(list("abcdefg"))
    result = catcore.run(
        alignment,
        guide=Tree(NAMES, guide.parents, guide.lengths),
        partitions={NAMES[0]: range(1, 100), NAMES[1]: range(100, 301)},
        sweeps=20,
        bootstrap=100,
        seed=1,
        out=folder,
    )
    return folder, result


def test_the_report_stands_alone_and_keeps_names_as_text(odd):
    page = Page(odd[0] / "report.html")
    assert not {"script", "link", "img", "iframe"} & set(page.tags)
    links = [value for name, value in page.attributes if name in ("href", "src")]
    assert links and all(("id", link.removeprefix("#")) in page.attributes for link in links)
    assert set(NAMES[:4]) <= set(page.text)
    assert page.tags.count("svg") == 8


def test_the_report_says_what_was_found_and_done(odd):
    folder, result = odd
    text = " ".join(Page(folder / "report.html").text)
    assert text.index("Not converged.") < text.index("The final tree differs")
    assert result.cca.verdicts[-1].sentences()[0] in text
    assert "The guide tree was supplied" in text and "The run did not converge" in text
    for author, year in re.findall(r"[(; ]([A-Z][\w-]+)(?: et al\.| and \w+)? (\d{4})\)", text):
        assert re.search(rf"{author} [A-Z][^.]*\. {year}\.", text)


def test_names_stay_text_in_figures_and_tables(odd):
    folder, _ = odd
    for name in ("tree", "guide-vs-final", "symmetry", "genes"):
        shown = texts((folder / f"figures/{name}.svg").read_text())
        assert "=1+1" in shown and any(text.startswith("<script>") for text in shown)
    for name in ("symtest/pairs", "symtest/taxa", "cca/genes", "cca/sites"):
        with (folder / f"{name}.tsv").open() as file:
            cells = {cell for row in csv.reader(file, delimiter="\t") for cell in row}
        assert {NAMES[0], "'=1+1"} <= cells and "=1+1" not in cells


def test_differing_branches_are_marked(odd):
    folder, result = odd
    svg = (folder / "figures/guide-vs-final.svg").read_text()
    assert svg.count("<circle") == len(result.gained_splits) + len(result.lost_splits) + 2
    assert "<circle" not in figures.comparison_figure(result.tree, result.tree).svg


def test_each_branch_shows_its_support_once():
    svg = figures.tree_figure(catcore.parse_tree("((a:1,b:1)71:9,(c:1,d:1)100:1,e:1);")).svg
    assert texts(svg).count("71") == 1 and "100" not in texts(svg)
    assert svg.count("<circle") == 2 and "100% support" in texts(svg)


@pytest.mark.parametrize(("format", "start"), [("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_each_format_has_the_same_bytes_every_time(odd, tmp_path, format, start):
    figure = figures.comparison_figure(odd[1].guide, odd[1].tree)
    figure.save(tmp_path / f"trees.{format}")
    saved = (tmp_path / f"trees.{format}").read_bytes()
    assert saved.startswith(start) and all(figure.encoded(format) == saved for _ in range(4))


def test_a_run_that_keeps_its_guide_needs_no_analysis_and_no_heavy_library(small, tmp_path):
    tree = "((a,g),(b,c),(d,(e,f)));"
    options = ["--guide", tree, "--topology", tree, "--sweeps", "1", "-o", tmp_path]
    command = [sys.executable, "-X", "importtime", "-m", "catcore", "run", small, *options]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not any(name in done.stderr for name in ("polars", "scipy", "vl_convert"))
    report = (tmp_path / "report.html").read_text()
    assert "has the guide&#x27;s topology" in report and not (tmp_path / "cca").exists()
    assert not re.search(r"\bnan\b", report)


def test_large_inputs_give_figures_of_a_sane_size():
    tips = 1500
    parents = np.array([tips, *range(tips, 2 * tips - 1), *range(tips + 1, 2 * tips - 1)])
    ladder = Tree([f"t{tip}" for tip in range(tips)], parents, np.zeros(len(parents)))
    assert len(texts(figures.tree_figure(ladder).svg)) == tips
    codes = np.random.default_rng(1).integers(20, size=(230, 30))
    result = catcore.test_symmetry(catcore.Alignment(ladder.names[:230], codes))
    assert figures.symmetry_figure(result).width < 800
