"""`simulate`, from its options to its files."""

import gzip
import json
import pickle
import re
import tracemalloc
from functools import partial

import numpy as np
import polars as pl
import pytest
from test_evolution import LG, POISSON, chi_square_p, pattern_probabilities

import catcore
from catcore import _core, simulate
from catcore.arguments import as_mixture
from catcore.io import profile_stream
from catcore.io.writers import format_sitefreq
from catcore.simulation import inputs

TREE = "((a:0.1,b:0.3)ab:0.1,(c:0.2,(d:0.15,e:0.4):0.1):0.05,f:0.25);"
TRIPLE = "(a:0.2,b:0.7,c:0.1);"
GAMMA = [(0.25, rate) for rate in _core.gamma_rates(0.78, 4)]


@pytest.mark.parametrize(
    ("options", "matrix", "mixture", "rates", "normalise"),
    [
        ({}, POISSON, "CC256", GAMMA, True),
        ({"model": "LG"}, LG, None, [(1, 1)], True),
        ({"model": "LG+C10+G4"}, LG, "C10", GAMMA, True),
        (
            {"model": "LG+I{0.2}+R2{1,1,1,3}"},
            LG,
            None,
            [(0.2, 0), (0.4, 0.625), (0.4, 1.875)],
            True,
        ),
        ({"model": "LG+CAT", "profiles": "C10"}, LG * 380 / LG.sum(), "C10", [(1, 1)], False),
        ({"profiles": "C10", "unnormalised": True}, POISSON, "C10", GAMMA, False),
    ],
)
def test_each_model_is_simulated_exactly(options, matrix, mixture, rates, normalise):
    found = simulate(TRIPLE, 300_000, seed=1, **options)
    parts = [(1, catcore.parse_model("LG").frequencies)]
    if mixture:
        parts = zip(as_mixture(mixture).weights, as_mixture(mixture).profiles, strict=True)
    exact = sum(
        weight * share * pattern_probabilities(found.tree, matrix, profile, rate, normalise)
        for weight, profile in parts
        for share, rate in rates
    )
    assert chi_square_p(found.alignment.codes, exact) > 0.001


def test_the_recorded_truth_is_what_each_site_evolved_under():
    found = simulate("(a:30,b:30,c:30);", 20_000, "Poisson+C10+I{0.3}", seed=2)
    chances = np.take_along_axis(found.profiles.values, found.alignment.codes.T, axis=1)
    assert chances.mean() == pytest.approx((1 / found.keff).mean(), rel=0.02)
    counts = found.sites["substitutions"].to_numpy()
    assert np.corrcoef(counts, found.rates)[0, 1] > 0.98
    assert not counts[found.rates == 0].any()


def test_iqtree_recovers_the_tree_its_lengths_and_the_shape(tmp_path, iqtree):
    found = simulate(TREE, 40_000, "LG+G4{0.6}", seed=3, format="phylip", out=tmp_path / "out")
    prefix = iqtree("-s", tmp_path / "out/alignment.phy", "-m", "LG+G4", "--fast", "-seed", 1)
    truth = found.tree.unrooted()
    theirs = catcore.read_tree(f"{prefix}.treefile").for_taxa(truth.names).unrooted()
    assert theirs.splits() == truth.splits()
    assert theirs.lengths == pytest.approx(truth.lengths, rel=0.05, abs=0.005)
    shape = re.search(r"alpha: ([\d.]+)", prefix.with_suffix(".iqtree").read_text())[1]
    assert float(shape) == pytest.approx(0.6, rel=0.04)


@pytest.mark.parametrize("format", ["fasta", "phylip"])
def test_files_hold_the_result_on_any_number_of_threads(tmp_path, cli, outputs, format):
    tree = "(('Homo sapiens':0.1,'O''Hara':0.3):0.1,Ünïcode_long_name:0.2,123:0.4);"
    for threads in (1, 3):
        options = ["--format", format, "--shift", "123", "--seed", 5, "--threads", threads]
        done = cli(
            "simulate", "--tree", tree, "--sites", 17_000, *options, "-o", tmp_path / f"{threads}"
        )
        assert done.returncode == 0, done.stderr
    assert outputs(tmp_path / "1") == outputs(tmp_path / "3")
    found = pickle.loads(pickle.dumps(simulate(tree, 17_000, shift_branches="123", seed=5)))
    folder = tmp_path / "1"
    read = catcore.read_alignment(next(folder.glob("alignment.*"))).named_like(found.tree.names)
    assert read.sequences() == found.alignment.sequences()
    for name, profiles in {"profiles": found.profiles, "shift1": found.shifted_profiles[0]}.items():
        written = catcore.read_profiles(folder / f"{name}.sitefreq").values
        assert abs(written - profiles.values).max() < 1e-7
    table = pl.read_csv(folder / "sites.tsv", separator="\t")
    assert table.columns == found.sites.columns
    assert abs(table.to_numpy() - found.sites.to_numpy()).max() < 1e-8
    assert json.loads((folder / "summary.json").read_text())["model"] == "Poisson+CC256+G4{0.78}"


def test_quartets_have_the_papers_shapes():
    for kind, sister in {"felsenstein": "short1", "farris": "long2"}.items():
        tree = simulate(sites=1, **{kind: (1.2, 0.1)}).tree.unrooted()
        assert tree.separates(["long1", sister])
        assert tree.lengths.tolist() == [1.2, 0.1, 1.2, 0.1, 0.1]


@pytest.mark.parametrize("convergent", [False, True])
@pytest.mark.parametrize("options", [{"profiles": "C10"}, {"model": "LG"}])
def test_the_chosen_share_of_sites_shifts_below_the_chosen_branches(options, convergent):
    tree, branches = "((a:20,b:20)ab:0,(c:20,d:20):0,e:20);", ["ab", "c, d"]
    found = simulate(
        tree,
        20_000,
        shift_branches=branches,
        shift_share=0.3,
        convergent=convergent,
        seed=1,
        **options,
    )
    first, second = (profiles.values for profiles in found.shifted_profiles)
    assert found.shifted.sum() == 6000
    assert np.array_equal((first != found.profiles.values).any(axis=1), found.shifted)
    assert np.array_equal((second != found.profiles.values).any(axis=1), found.shifted)
    assert np.array_equal(first, second) == convergent
    assert found.summary()["shifts"] == [["a", "b"], ["c", "d"]]
    sites = np.flatnonzero(found.shifted & (found.rates > 0.9))
    for taxon, own in {0: first, 3: second, 4: found.profiles.values}.items():
        chance = own[sites, found.alignment.codes[taxon, sites]].mean()
        assert chance == pytest.approx((own[sites] ** 2).sum(axis=1).mean(), rel=0.07)


def test_rows_are_used_site_by_site_or_as_a_pool(tmp_path):
    rows = catcore.Profiles(np.random.default_rng(1).dirichlet(np.ones(20), 50), "paml")
    rates = tmp_path / "rates.txt"
    rates.write_text("0\n2.5\n" * 25)
    found = simulate(TRIPLE, profiles=rows, rates=rates, seed=1)
    assert found.profiles.values == pytest.approx(rows.values)
    assert found.rates.tolist() == [0, 2.5] * 25
    for options in ({"sites": 50, "pool": True}, {"sites": 500}):
        found = simulate(TRIPLE, profiles=rows, seed=1, **options)
        drawn = found.sites["component"].to_numpy() - 1
        assert found.profiles.values == pytest.approx(rows.values[drawn])
        assert 20 < len(set(drawn)) < len(drawn)


def test_a_long_profile_file_is_streamed_to_the_same_alignment(tmp_path, monkeypatch):
    rows = catcore.Profiles(np.random.default_rng(1).dirichlet(np.ones(20), 17_000), "paml")
    text, path = "".join(format_sitefreq(rows)), tmp_path / "profiles.gz"
    saved = "\ufeff" + " ".join("ACDEFGHIKLMNPQRSTVWY") + "\n\n" + text + "\n"
    path.write_bytes(gzip.compress(saved.replace("\n", "\r\n").encode(), 1))
    whole = simulate(TREE, profiles=path, seed=1)
    monkeypatch.setattr(inputs, "_STREAMED_BYTES", 0)
    monkeypatch.setattr(profile_stream, "_BLOCK_BYTES", 100_000)
    streamed = simulate(TREE, profiles=path, seed=1)
    assert isinstance(streamed.design.profiles, profile_stream.ProfileStream)
    assert streamed.alignment.digest() == whole.alignment.digest()
    assert simulate(TREE, 10, profiles=path).summary()["components"] == 17_000
    path.write_text(text.replace("\n9000 0.", "\n9000 x."))
    with pytest.raises(catcore.InputError, match="line 9000"):
        simulate(TREE, profiles=path, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_memory_is_flat_in_the_number_of_sites(tmp_path):
    def peak(sites):
        tracemalloc.start()
        simulate(TREE, sites, out=tmp_path / str(sites), threads=1, progress=lambda _: note())
        tracemalloc.stop()
        return max(held)

    def note():
        held.append(tracemalloc.get_traced_memory()[0])

    held = []
    assert peak(40_000) * 1.1 > peak(300_000)


def test_gaps_are_copied_and_give_the_frequencies_of_plus_f(small):
    real = catcore.read_alignment(small)
    found = simulate("(g:1,f:1,(e:1,d:1):1,(c:1,b:1,a:1):1);", model="LG+F", gaps=small)
    assert np.array_equal(found.alignment.codes[::-1] == 23, real.codes == 23)
    assert found.profiles.values[0] == pytest.approx(real.empirical_frequencies())


@pytest.mark.parametrize("model", ["LG+F+I+G4", "Poisson+C10+MWOPT", "Poisson+C10+PMSF"])
def test_a_fitted_model_is_simulated_as_it_was_fitted(model):
    fit = catcore.infer_tree(simulate(TRIPLE, 100, seed=1).alignment, model, topology=TRIPLE)
    pool = {} if fit.profiles is None else {"profiles": fit.profiles}
    found = simulate(fit.tree, 100_000, fit.fitted, seed=1, **pool)
    if fit.profiles is not None:
        mean = fit.profiles.values.mean(axis=0)
    elif mixture := fit.fitted.components:
        mean = mixture.weights @ mixture.profiles
    else:
        mean = fit.fitted.frequencies
    assert chi_square_p(found.alignment.codes[:1], mean) > 0.001
    assert set(found.rates) <= set(fit.fitted.rate_classes()[1])


def test_replicates_differ_and_resume(tmp_path):
    call = partial(simulate, TRIPLE, 100, replicates=3, out=tmp_path)
    with pytest.raises(catcore.Stopped):
        call(walltime=1e-9)
    assert [path.parent.name for path in tmp_path.glob("*/alignment.fasta")] == ["replicate1"]
    found = call()
    written = [catcore.read_alignment(path) for path in sorted(tmp_path.glob("*/*.fasta"))]
    digests = [each.alignment.digest() for each in found.replicates]
    assert [each.digest() for each in written] == digests
    assert len(set(digests)) == 3
    assert simulate(TRIPLE, 100, seed=found.seed).alignment.digest() == digests[0]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--sites 5", "give one of"),
        ("--farris 1 1 --felsenstein 1 1 --sites 5", "give one of"),
        ("--farris nan 1 --sites 5", "finite"),
        ("--farris 1 1", "number of sites"),
        ("--farris 1 1 --sites 0", "positive"),
        ("--farris 1 1 --sites 99999999999", "past the limit"),
        ("--farris 1e6 1 --sites 5", "past the limit"),
        ("--farris 1 1 --sites 50000000 --replicates 100000", "of disk"),
        ("--tree (a,b,c); --sites 5", "length on every branch"),
        ("--farris 1 1 --sites 5 -m GTR", "exchangeabilities"),
        ("--farris 1 1 --sites 5 -m LG+F", "needs frequencies"),
        ("--farris 1 1 --sites 5 -m LG+I", "invariant"),
        ("--farris 1 1 --sites 5 -m LG+C10 --profiles C20", "leave out"),
        ("--farris 1 1 --sites 5 --profiles nothing", "neither a file"),
        ("--farris 1 1 --sites 5 --profiles UDM0063LCLR", "not published"),
        ("--farris 1 1 --sites 5 --pool", "--profiles"),
        ("--farris 1 1 --sites 5 --convergent", "name one"),
        ("--farris 1 1 --sites 5 --shift long1,short1", "is the root"),
        ("--farris 1 1 --sites 5 --shift nobody", "no taxon"),
        ("--farris 1 1 --sites 5 --shift long1 --shift-share 20", "from 0 to 1"),
        ("--farris 1 1 --sites 5 --format nexus", "fasta or phylip"),
    ],
)
def test_bad_options_are_refused_with_nothing_written(tmp_path, cli, words, message):
    done = cli("simulate", *words.split(), "-o", tmp_path / "out")
    assert done.returncode == 2
    assert message in done.stderr
    assert not (tmp_path / "out").exists()
