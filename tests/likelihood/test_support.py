import json

import numpy as np
import oracle
import pytest

import catcore
from catcore import Alignment, InputError, Profiles, infer_tree, parse_model, parse_tree

LG = parse_model("LG")
QUARTETS = ["((t0,t1),t2,t3);", "((t0,t2),t1,t3);", "((t0,t3),t1,t2);"]


@pytest.fixture
def quartet(rng):
    """An alignment, and the site log-likelihoods of its three trees, best first."""
    tree = parse_tree("((t0:0.4,t1:0.4):0.03,t2:0.4,t3:0.4);")
    alignment = oracle.evolve(rng, tree, LG, 300)
    sites = [infer_tree(alignment, "LG", topology=each).site_log_likelihoods for each in QUARTETS]
    return alignment, np.array(sorted(sites, key=np.sum, reverse=True))


def test_alrt_follows_its_definition(rng, quartet):
    alignment, sites = quartet
    totals = sites.sum(axis=1)
    centred = np.sort(rng.multinomial(300, np.full(300, 1 / 300), 8000) @ sites.T - totals)
    expected = np.mean(totals[0] - totals[1] > centred[:, 2] - centred[:, 1] + 0.05)
    (found,) = infer_tree(alignment, "LG", alrt=8000, seed=1).alrt.values()
    assert 0.1 < expected < 0.95
    assert found / 100 == pytest.approx(expected, abs=0.03)
    given = [infer_tree(alignment, "LG", topology=each, alrt=100).alrt for each in QUARTETS]
    assert sorted(value > 0 for each in given for value in each.values()) == [False, False, True]


def test_a_quartets_standard_bootstrap_is_close_to_resampled_likelihoods(rng, quartet):
    alignment, sites = quartet
    winners = (rng.multinomial(300, np.full(300, 1 / 300), 4000) @ sites.T).argmax(axis=1)
    (found,) = infer_tree(alignment, "LG", standard_bootstrap=200, seed=1).standard.values()
    assert found / 100 == pytest.approx(np.mean(winners == 0), abs=0.1)


def test_a_resampled_site_keeps_its_profile(rng, monkeypatch):
    codes = oracle.random_alignment(rng, 5, 20).codes.copy()
    codes[0], codes[1:, 7] = np.arange(20), 23
    profiles, seen = Profiles(0.5 * np.eye(20) + 0.025, "paml"), []
    real = catcore.inference.support.search_tree

    def watched(alignment, *arguments, profiles, **options):
        seen.append((alignment.codes[0], profiles.values.argmax(axis=1)))
        return real(alignment, *arguments, profiles=profiles, **options)

    monkeypatch.setattr(catcore.inference.support, "search_tree", watched)
    alignment = Alignment(oracle.names(5), codes)
    infer_tree(alignment, "LG", profiles=profiles, bootstrap=0, standard_bootstrap=3, seed=1)
    assert len({residues.tobytes() for residues, _ in seen}) == 3
    assert all((residues == favourites).all() for residues, favourites in seen)


def test_the_table_the_labels_and_the_replicates_agree(cli, small, tmp_path):
    def run(*options):
        common = ["-m", "Poisson+G4", "--sweeps", 6, "--bootstrap", 50, "--outgroup", "c"]
        done = cli("run", small, *common, *options, "--seed", 1, "-o", tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "SH-aLRT / ultrafast bootstrap / standard" in run(
        "--alrt", 200, "--standard-bootstrap", 8
    )
    tree = catcore.read_tree(tmp_path / "tree.nwk")
    replicates = catcore.read_trees(tmp_path / "standard-bootstrap.nwk")
    header, *rows = (row.split("\t") for row in (tmp_path / "support.tsv").read_text().splitlines())
    assert header[:6] == ["clade", "taxa", "length", "sh_alrt", "ultrafast", "standard"]
    labels = {frozenset(tree.smaller_side(s)): tree.labels[at] for s, at in tree.splits().items()}
    assert len(rows) == len(labels) == 4
    for clade, _, _, *values, _ in rows:
        taxa = clade.split(",")
        assert labels[frozenset(taxa)] == "/".join(str(int(float(value))) for value in values)
        assert float(values[2]) == 12.5 * sum(each.separates(taxa) for each in replicates)
    assert "Guindon" in (tmp_path / "report.html").read_text()

    run()
    assert not (tmp_path / "standard-bootstrap.nwk").exists()
    assert json.loads((tmp_path / "summary.json").read_text())["labels"] == {"ultrafast": 50}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"topology": "(t0,t1,t2,t3);", "alrt": 10}, "multifurcations"),
        ({"topology": QUARTETS[0], "standard_bootstrap": 10}, "cannot take a bootstrap"),
        ({"alrt": -1}, "SH-aLRT takes"),
    ],
)
def test_impossible_supports_are_refused(rng, options, cause):
    with pytest.raises(InputError, match=cause):
        infer_tree(oracle.random_alignment(rng, 4, 10), **options)
