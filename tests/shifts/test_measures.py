"""The protocol's quantities, against cases worked out by hand and against SciPy."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.cluster import hierarchy
from scipy.spatial import distance

import catcore
from catcore import shifts
from catcore.data.alphabet import PAML_ORDER
from catcore.hypotheses.corrections import false_discovery_rates
from catcore.shifts import Affiliations, Comparison, ProfileSet, sites, statistics
from catcore.shifts.removal import removal_orders


def profile(**frequencies):
    rest = (1 - sum(frequencies.values())) / (20 - len(frequencies))
    return np.array([frequencies.get(letter, rest) for letter in PAML_ORDER])


#: Hydropathies 4.35, 3.8 and -4.2. The first two are aliphatic.
THREE = ProfileSet(
    np.array([profile(I=0.5, V=0.5), profile(L=0.9999, M=0.0001), profile(K=0.5, R=0.5)]),
    np.ones(3),
)
NONE = [1 / 3] * 3
#: Clade by site by profile.
CHANCES = np.array(
    [
        [[0.8, 0.1, 0.1], [0.8, 0.1, 0.1], [0.9, 0.05, 0.05], [0.5, 0.25, 0.25], [0.9, 0.05, 0.05]],
        [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.05, 0.05, 0.9], [0.9, 0.05, 0.05], [0.05, 0.05, 0.9]],
        [[0.1, 0.1, 0.8], [0.1, 0.8, 0.1], NONE, [0.9, 0.05, 0.05], [0.9, 0.05, 0.05]],
    ]
)


def worked(chances=CHANCES):
    residues = np.full((3, 5), 9)
    residues[2, 2] = 0
    substitutions = np.array([[2, 3, 4, 5, 1.9], [2, 3, 4, 5, 6], [2, 3, 0, 5, 6]])
    composition = np.array([profile(A=0.05), profile(A=0.24), profile(A=0.05)])
    logs, spans = np.log(chances), 1.0 * (residues > 0)
    found = Affiliations(THREE, 2 * np.arange(5), logs, substitutions, residues, spans, composition)
    return found.measures()


def test_pip_leaves_out_a_clade_without_data():
    by_hand = [
        0.8 * 0.8 * 0.1 + 0.1**3 + 0.1 * 0.1 * 0.8,
        0.8 * 0.1 * 0.1 + 0.1 * 0.8 * 0.8 + 0.1**3,
        0.9 * 0.05 + 0.05 * 0.05 + 0.05 * 0.9,
        0.5 * 0.81 + 2 * 0.25 * 0.05**2,
        0.81 * 0.05 + 0.05**3 + 0.05**2 * 0.9,
    ]
    assert np.exp(-worked().neg_log_pip) == pytest.approx(by_hand)


def test_pip_is_never_a_false_zero():
    logs = np.array([[[0, -2000]], [[-3000, 0]]], dtype=np.float32)
    assert shifts.neg_log_pip(logs, np.ones((2, 1), dtype=bool)) == pytest.approx([2000])


def test_fdp_counts_stable_sites_with_two_substitutions_in_each_clade():
    own = worked()
    counts = own.differences(THREE.classes)
    assert np.array(counts).T.tolist() == [[1, 2, 1], [0, 2, 1], [2, 2, 2]]
    assert counts.fdp == pytest.approx([2 / 3, 1, 1 / 2])
    assert np.isnan(own.differences(THREE.classes, 0.85).fdp).tolist() == [False, True, False]
    same = worked(CHANCES[[0, 0, 0]])
    columns = Comparison("xyz", THREE, own, [same, own]).fdp_columns()
    assert list(zip(columns["clade_a"], columns["clade_b"], strict=True))[1] == ("x", "z")
    assert columns["fdp_null"] == pytest.approx([2 / 6, 2 / 4, 2 / 7])
    assert columns["crossing_share"] == pytest.approx([1 / 2, 1 / 2, 1])
    assert columns["composition_distance"] == pytest.approx([0.19, 0, 0.19])


def test_hydropathy_excess_and_recoding():
    own, first, third = worked(), 0.9 * 4.35 + 0.05 * (3.8 - 4.2), 0.05 * (4.35 + 3.8) - 0.9 * 4.2
    assert own.hydropathy[:, 2] == pytest.approx([first, third, math.nan], abs=1e-3, nan_ok=True)
    assert own.hydropathy_sd[2] == pytest.approx((first - third) / math.sqrt(2), abs=1e-3)
    assert own.counts[:, 0] == pytest.approx([3.9, 1.9, 2.0])
    complete = (1.7 + 1.0 + 2.3 + 1.85) / 3
    assert own.expected[:, 0] == pytest.approx([complete + 0.475, complete + 0.475, complete])
    assert own.recoded("xyz").sequences() == {"x": "AAA-A", "y": "ANRAR", "z": "RN-AA"}


def test_hydropathy_is_kyte_and_doolittles():
    scale = "I4.5 V4.2 L3.8 F2.8 C2.5 M1.9 A1.8 G-0.4 T-0.7 S-0.8 W-0.9 Y-1.3 P-1.6 H-3.2 E-3.5 "
    scale += "Q-3.5 D-3.5 N-3.5 K-3.9 R-4.5"
    own = dict(zip(PAML_ORDER, ProfileSet(np.eye(20), np.ones(20)).hydropathy, strict=True))
    assert own == {word[0]: float(word[1:]) for word in scale.split()}


def test_heterotachy_is_a_chi_square_test_of_each_site():
    counts = np.array([[10.0, 2, 8, 0], [10, 18, 12, 0], [20, 20, 20, 0]])
    p = shifts.heterotachy(counts, np.ones((3, 4)))
    expected = [stats.chisquare(site, [40 / 6, 40 / 3, 20]).pvalue for site in counts.T[:3]]
    assert p == pytest.approx([*expected, math.nan], nan_ok=True)
    spans = np.array([[1, 0.5, 0], [1, 1, 1], [1, 1, 1]])
    assert shifts.heterotachy(8 * spans, spans) == pytest.approx(1)


@pytest.mark.parametrize(
    ("frequencies", "name", "kind"),
    [
        ({"S": 0.3, "A": 0.39, "G": 0.1}, "ags", "small"),
        ({"T": 0.4, "S": 0.3, "A": 0.099}, "sT", "small"),
        ({"Y": 0.5, "F": 0.4}, "FY", "aromatic"),
        ({"K": 0.3, "E": 0.3, "L": 0.2}, "ekl", "charged"),
        ({"I": 0.5, "F": 0.2, "V": 0.15}, "fIv", "other"),
        ({"I": 0.09, "V": 0.08}, "x", "aliphatic"),
    ],
)
def test_names_and_classes(frequencies, name, kind):
    own = profile(**frequencies)
    assert (shifts.profile_name(own), shifts.profile_class(own)) == (name, kind)
    assert ProfileSet(np.array([own, own]), np.ones(2)).names == [name, f"{name}2"]


def test_sites_left_out_have_a_reason():
    columns = ["AACCAAD", "AAAAAAC", "AACADAC", "AACC---", "ACB---A", "AABBCDB"]
    rows = zip("abcdefg", map("".join, zip(*columns, strict=True)), strict=True)
    alignment = catcore.Alignment.from_sequences(dict(rows))
    clades = shifts.as_clades({"x": list("abc"), "y": list("def")}, alignment)
    reasons = ["", sites.CONSTANT, sites.UNINFORMATIVE, "", sites.ONE_CLADE, sites.UNINFORMATIVE]
    assert sites.reasons_left_out(alignment, clades).tolist() == reasons
    assert np.flatnonzero(shifts.informative_sites(alignment)).tolist() == [0, 2, 3]


def test_a_stable_profile_is_large_and_in_over_half_of_the_draws():
    def draw(at):
        wobble = 0.05 * (-1) ** at
        parts = [(profile(D=0.5 + wobble, E=0.4 - wobble), 10), (profile(W=0.9), 3)]
        parts += [(profile(K=0.9), 4)] * (at < 6) + [(profile(G=0.9), 50)] * (at < 5)
        rows, sizes = zip(*parts, strict=True)
        return SimpleNamespace(
            profiles=np.array(rows), allocation=np.repeat(np.arange(len(rows)), sizes)
        )

    draws = [draw(at) for at in range(10)]
    stable = shifts.stable_profiles(draws)
    assert stable.values == pytest.approx(np.array([profile(D=0.5, E=0.4), profile(K=0.9)]))
    assert stable.sizes == pytest.approx([10, 2.4])
    assert shifts.stable_profiles(draws, shifts.Stability(distance=0.001)).names == ["K"]
    assert len(shifts.stable_profiles(draws, shifts.Stability(sites=3, share=0.4))) == 4
    assert not len(
        shifts.common_profiles([shifts.stable_profiles(draws, shifts.Stability(sites=99))])
    )


@given(st.integers(0, 999), st.integers(2, 30), st.integers(2, 12))
def test_common_profiles_are_scipys_upgma_clusters(seed, size, count):
    random = np.random.default_rng(seed)
    values, sizes = random.dirichlet(np.full(20, 0.3), size), random.uniform(1, 50, size)
    linkage = hierarchy.average(distance.pdist(values, "sqeuclidean"))
    labels = hierarchy.cut_tree(linkage, min(count, size))[:, 0]
    groups = sorted((labels == label for label in set(labels)), key=lambda g: -sizes[g].sum())
    parts = [ProfileSet(values[:1], sizes[:1]), ProfileSet(values[1:], sizes[1:])]
    expected = np.array([sizes[own] @ values[own] / sizes[own].sum() for own in groups])
    assert shifts.common_profiles(parts, count, 0).values == pytest.approx(expected)


def test_clades_versions_of_one_profile_become_one():
    def common(*clades):
        stable = [ProfileSet(np.array(own), np.ones(len(own))) for own in clades]
        return sorted(shifts.common_profiles(stable).names)

    first, close, further = (profile(D=0.6 - step, E=0.3 + step) for step in (0, 0.05, 0.25))
    assert common([first, further], [close, further]) == ["De", "dE"]
    assert common([first, further], [close, profile(W=0.9)]) == ["DE", "W"]
    stable = [ProfileSet(np.array([first, profile(W=0.9)]), np.array([9.0, 1]))]
    stable += [ProfileSet(close[None], np.ones(1))] * 2
    joined = shifts.common_profiles(stable)
    assert joined.for_clade(0) == pytest.approx(np.array([close, profile(W=0.9)]))
    assert joined.for_clade(1)[0] == pytest.approx(0.9 * first + 0.1 * close)


@given(st.integers(0, 999))
def test_the_tests_agree_with_scipy(seed):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=60).round(1), random.normal(0.3, size=200).round(1)
    found = statistics.kolmogorov_smirnov(a, b)
    assert found.statistic == pytest.approx(stats.ks_2samp(a, b, method="asymp").statistic)
    assert found.p == pytest.approx(stats.kstwobign.sf(found.statistic * math.sqrt(12000 / 260)))
    counts = random.integers(1, 30, (3, 5))
    expected = stats.chi2_contingency(counts)
    padded = statistics.independence(np.pad(counts, 1))
    assert padded == pytest.approx((expected.statistic, expected.dof, expected.pvalue))
    p = random.random(30) ** 3
    assert false_discovery_rates(p) == pytest.approx(stats.false_discovery_control(p))


def test_p_values_are_uniform_at_every_rate_and_coverage():
    random = np.random.default_rng(1)

    def sample(count):
        traits = np.column_stack([random.gamma(2, 4, count), random.integers(2, 5, count)])
        return random.exponential(1 + traits[:, 0] / 8) + traits[:, 1], traits

    (scores, traits), null = sample(20_000), sample(100_000)
    p = statistics.matched_p_values(scores, traits, *null)
    for own in (traits[:, 0] < 4, traits[:, 0] > 12, traits[:, 1] == 2, traits[:, 1] == 4):
        assert (p[own] < 0.05).mean() == pytest.approx(0.05, abs=0.012)
        assert (p[own] < 0.5).mean() == pytest.approx(0.5, abs=0.03)
    assert 8 <= (p < 0.001).sum() <= 36
    assert 0 < statistics.matched_p_values(np.array([99.0]), traits[:1], *null)[0] < 2e-5


def test_the_rate_matched_order_has_the_rates_and_not_the_sites():
    random = np.random.default_rng(1)
    rates = random.gamma(2, 4, 2000)
    scores = rates / 4 + random.normal(size=2000)
    orders = removal_orders(scores, rates, random)
    assert all(sorted(order) == list(range(2000)) for order in orders.values())
    top = {name: order[:400] for name, order in orders.items()}
    assert scores[top["pip"]].min() == np.sort(scores)[-400]
    assert rates[top["fastest"]].min() == np.sort(rates)[-400]
    assert rates[top["matched"]].mean() == pytest.approx(rates[top["pip"]].mean(), rel=0.02)
    assert len(np.intersect1d(top["pip"], top["matched"])) < 300
    assert rates[top["random"]].mean() == pytest.approx(8, rel=0.1)
