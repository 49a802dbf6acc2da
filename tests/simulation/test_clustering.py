"""Mixtures made by k-means."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import catcore
from catcore.clustering.kmeans import kmeans
from catcore.clustering.transforms import TRANSFORMS, coordinates, profiles_at
from catcore.io.writers import format_sitefreq


@pytest.fixture(scope="module")
def planted():
    random = np.random.default_rng(1)
    centres, labels = random.dirichlet(np.ones(20), 4), np.repeat(range(4), [400, 300, 200, 100])
    values = centres[labels] * np.exp(random.normal(0, 0.1, (1000, 20)))
    return centres, labels, catcore.Profiles(values / values.sum(axis=1, keepdims=True), "paml")


def test_coordinates_match_a_case_worked_by_hand():
    profile = np.exp([[2.0, -2.0, 0.0]]) / np.exp([2.0, -2.0, 0.0]).sum()
    assert coordinates(profile, "clr")[0] == pytest.approx([2, -2, 0])
    assert coordinates(profile, "lclr")[0] == pytest.approx([4, -(np.log(3) ** 2), 0])


@given(st.integers(0, 10**6), st.sampled_from(TRANSFORMS))
def test_coordinates_lead_back_to_the_profile(seed, transform):
    profiles = np.random.default_rng(seed).dirichlet(np.full(20, 0.5), 3)
    assert profiles_at(coordinates(profiles, transform), transform) == pytest.approx(profiles)


@given(st.integers(0, 10**6), st.integers(1, 30))
def test_each_point_ends_nearest_to_its_own_mean(seed, count):
    random = np.random.default_rng(seed)
    points = random.normal(size=(30, 3))
    labels = kmeans(points, count, random, lambda: None)
    centres = np.array([points[labels == label].mean(axis=0) for label in range(count)])
    assert np.array_equal(((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1), labels)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_planted_components_are_found(planted, transform):
    centres, labels, profiles = planted
    found = catcore.cluster_profiles(profiles, 4, transform=transform, seed=1)
    assert found.sites["component"].to_list() == (labels + 1).tolist()
    assert found.mixture.weights == pytest.approx([0.4, 0.3, 0.2, 0.1])
    assert found.mixture.profiles == pytest.approx(centres, abs=0.005)


def test_both_files_hold_the_mixture_and_iqtree_reads_it(tmp_path, planted, cli, outputs, iqtree):
    path = tmp_path / "profiles.sitefreq"
    path.write_text("".join(format_sitefreq(planted[2])))
    for threads in (1, 2):
        options = ["-k", 3, "--name", "Mine", "--seed", 1, "--threads", threads]
        assert cli("mixture", path, path, *options, "-o", tmp_path / f"{threads}").returncode == 0
    assert outputs(tmp_path / "1") == outputs(tmp_path / "2")
    nexus, mixture = tmp_path / "1/mixture.nex", catcore.cluster_profiles([path] * 2, 3, seed=1)
    for read in map(catcore.read_mixture, [nexus, tmp_path / "1/mixture.txt"]):
        assert read.profiles == pytest.approx(mixture.mixture.profiles, abs=1e-9)
        assert read.weights == pytest.approx(mixture.mixture.weights)
    folder = tmp_path / "data"
    data = catcore.simulate(farris=(0.5, 0.1), sites=200, model="LG", profiles=nexus, out=folder)
    files = ["-s", folder / "alignment.fasta", "-te", folder / "tree.nwk", "-mdef", nexus]
    report = iqtree(*files, "-m", "LG+Mine", "-blfix").with_suffix(".iqtree").read_text()
    by_component = [
        catcore.site_log_likelihoods(
            data.alignment, data.tree, "LG", catcore.Profiles([profile] * 200, "paml")
        )
        for profile in mixture.mixture.profiles
    ]
    ours = np.log(mixture.mixture.weights @ np.exp(by_component)).sum()
    assert float(re.search(r"of the tree: (\S+)", report)[1]) == pytest.approx(ours, abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"components": 0}, "1 to"),
        ({"components": 2}, "1 distinct"),
        ({"transform": "log"}, "none, clr or lclr"),
        ({"name": "a b"}, "IQ-TREE needs"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(catcore.InputError, match=message):
        catcore.cluster_profiles(catcore.Profiles(np.full((9, 20), 0.05), "paml"), **options)
