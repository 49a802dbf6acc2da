"""Agreement with IQ-TREE: its published optima, and its reading of our files."""

import re

import numpy as np
import oracle
import pytest

from catcore import pmsf_profiles, read_alignment, read_profiles, read_tree
from catcore.data.alignment import Alignment
from catcore.inference import infer_tree
from catcore.io.models import parse_model
from catcore.io.writers import format_fasta, format_paml, format_sitefreq

MICROSPORIDIA = "microsporidia/alignment.phy"
PROFILES = "microsporidia/lg.sitefreq.gz"
QUARTET = "quartets/p1.2.fasta"


@pytest.mark.parametrize(
    ("alignment", "topology", "model", "profiles", "log_likelihood", "alpha"),
    [
        (MICROSPORIDIA, "guide.nwk", "LG+F+G4", None, -731_559.45, 0.853),
        (MICROSPORIDIA, "best-lg.nwk", "LG+F+G4", None, -731_497.35, 0.850),
        (MICROSPORIDIA, "guide.nwk", "LG+G4", PROFILES, -598_142.02, 0.749),
        (MICROSPORIDIA, "catpmsf-lg.nwk", "LG+G4", PROFILES, -597_948.69, 0.750),
        (MICROSPORIDIA, "guide.nwk", "Poisson+G4", PROFILES, -648_879.97, 0.840),
        ("nematode/alignment.phy", "guide.nwk", "LG+G4", None, -727_291.46, 0.630),
        (QUARTET, "true.nwk", "Poisson+G4", "quartets/p1.2-poisson.sitefreq.gz", -52_864.80, 0.678),
        (QUARTET, "lba.nwk", "LG+G4", "quartets/p1.2-lg.sitefreq.gz", -56_299.30, 0.876),
    ],
)
def test_fits_reach_the_reference_optima(
    shared_data, alignment, topology, model, profiles, log_likelihood, alpha
):
    path = shared_data / alignment
    profiles = profiles and shared_data / profiles
    result = infer_tree(path, model, profiles=profiles, topology=path.with_name(topology))
    assert result.log_likelihood == pytest.approx(log_likelihood, abs=0.1)
    assert result.alpha == pytest.approx(alpha, abs=0.005)


def test_the_search_makes_the_long_jump(shared_data):
    # The best tree is six branches from a local optimum that is 56 log units worse.
    result = infer_tree(shared_data / MICROSPORIDIA, "LG+F+G4", seed=1)
    assert result.log_likelihood > -731_497.35 - 0.1


@pytest.mark.parametrize("with_profiles", [False, True])
def test_iqtree_reads_our_files_and_gives_our_likelihood(iqtree, rng, tmp_path, with_profiles):
    alignment = oracle.evolve(rng, oracle.random_tree(rng, 8), parse_model("LG"), 120)
    codes = np.where(rng.random(alignment.codes.shape) < 0.1, 23, alignment.codes)
    codes[0, :3] = [20, 21, 22]
    alignment = Alignment(alignment.names, codes)
    rates = rng.exponential(size=(20, 20)) * (1 - np.eye(20))
    profiles = oracle.random_profiles(rng, 120) if with_profiles else None
    matrix, fasta, sitefreq = (tmp_path / name for name in ("m.paml", "a.fasta", "p.sitefreq"))
    matrix.write_text("".join(format_paml(rates + rates.T)))
    fasta.write_text("".join(format_fasta(alignment)))
    if profiles:
        sitefreq.write_text("".join(format_sitefreq(profiles)))
    model = f"{matrix}+G4" if profiles else f"{matrix}+F+G4"
    ours = infer_tree(
        fasta, model, profiles=profiles and sitefreq, bootstrap=20, out=tmp_path / "o"
    )

    options = ["-st", "AA", "-te", tmp_path / "o/tree.nwk", "-blfix", "-wsl"]
    options += ["-fs", sitefreq] if profiles else []
    prefix = iqtree("-s", fasta, "-m", f"{model}{{{ours.alpha}}}", *options)
    theirs = np.array(prefix.with_suffix(".sitelh").read_text().split()[3:], dtype=float)
    np.testing.assert_allclose(theirs, ours.site_log_likelihoods, rtol=2e-5)


@pytest.fixture
def sample(shared_data, tmp_path):
    """Eight taxa and 150 sites of a real alignment, and their guide tree, as files."""
    alignment = read_alignment(shared_data / "microsporidia/sample1000.phy")
    alignment = alignment.subset(rows=range(0, 40, 5), sites=range(150))
    guide = read_tree(shared_data / "microsporidia/guide.nwk").restricted_to(alignment.names)
    fasta, newick = tmp_path / "a.fasta", tmp_path / "guide.nwk"
    fasta.write_text("".join(format_fasta(alignment)))
    newick.write_text(guide.unrooted().newick())
    return fasta, newick


@pytest.mark.parametrize("name", ["LG+C20+I+G4", "C10+G4", "LG+F+R3", "LG+UDM+G4"])
def test_iqtree_gives_our_mixture_likelihoods(iqtree, shared_data, sample, tmp_path, name):
    (fasta, guide), udm = sample, shared_data / "udm/udm_hogenom_0064_lclr_iqtree.nex"
    ours = infer_tree(fasta, name.replace("UDM", str(udm)), topology=guide, out=tmp_path / "o")
    fixed = ours.fitted.name.replace(udm.name, "UDM0064LCLR")
    options = ["-mdef", udm, "-te", tmp_path / "o/tree.nwk", "-blfix", "-wsl"]
    if "C" in name:
        # With its own mixtures, it ignores values in braces.
        fixed, options = name, [*options, "-a", ours.alpha]
        options += ["-i", ours.fitted.invariant] if "+I" in name else []
    prefix = iqtree("-s", fasta, "-m", fixed, *options)
    theirs = np.array(prefix.with_suffix(".sitelh").read_text().split()[3:], dtype=float)
    np.testing.assert_allclose(theirs, ours.site_log_likelihoods, rtol=2e-5)


@pytest.mark.parametrize("name", ["LG+C10+G4", "LG+C10+F+G4"])
def test_iqtree_gives_our_pmsf_profiles(iqtree, sample, name):
    fasta, guide = sample
    profiles, fit = pmsf_profiles(fasta, name, guide)
    guide.write_text(fit.tree.newick())
    prefix = iqtree("-s", fasta, "-m", name, "-ft", guide, "-blfix", "-a", fit.alpha, "-n", 0)
    difference = abs(read_profiles(prefix.with_suffix(".sitefreq")).values - profiles.values)
    # With +F it fits the weights itself, and ends 0.1 log units from the top.
    assert difference.max() < (0.03 if "+F" in name else 1e-5)


@pytest.mark.parametrize("name", ["LG+I+G4", "LG+R3", "LG+I"])
def test_fits_of_rates_are_as_good_as_iqtrees(iqtree, sample, name):
    fasta, guide = sample
    report = iqtree("-s", fasta, "-m", name, "-te", guide).with_suffix(".iqtree").read_text()
    theirs = float(re.findall(r"Log-likelihood of the tree: (\S+)", report)[0])
    assert -0.02 < infer_tree(fasta, name, topology=guide).log_likelihood - theirs < 1
