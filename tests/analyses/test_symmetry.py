from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy import stats

import catcore


def test_each_pair_matches_a_plain_count():
    random = np.random.default_rng(1)
    shares = random.dirichlet(np.full(24, 8), 6)
    codes = np.array([random.choice(24, 500, p=own) for own in shares])
    codes[4], codes[5] = codes[0], 23
    pairs = catcore.test_symmetry(catcore.Alignment(list("abcdef"), codes)).pairs
    for row, (first, second) in zip(pairs.rows(named=True), combinations(codes, 2), strict=True):
        counts = np.histogram2d(first, second, [np.arange(21) - 0.5] * 2)[0]
        used = np.triu(counts + counts.T, 1) > 0
        statistic = ((counts - counts.T)[used] ** 2 / (counts + counts.T)[used]).sum()
        p = stats.chi2.sf(statistic, used.sum()) if used.any() else 1
        assert (row["statistic"], row["p"]) == pytest.approx((statistic, p), rel=1e-9)
        assert (row["df"], row["sites"]) == (used.sum(), counts.sum())
    p = pairs["p"].to_numpy()
    holm = [min(1, max(q * (p >= q).sum() for q in p[p <= own])) for own in p]
    np.testing.assert_allclose(pairs["p_holm"], holm)
    yekutieli = stats.false_discovery_control(p, method="by")
    np.testing.assert_allclose(pairs["p_benjamini_yekutieli"], yekutieli)


def test_nematoda_gives_homos_figures(shared_data, cli, tmp_path):
    done = cli("symtest", shared_data / "nematode/alignment.phy", "-o", tmp_path)
    pairs = pl.read_csv(tmp_path / "pairs.tsv", separator="\t")
    assert done.returncode == 0 and len(pairs) == 666
    assert f"{pairs['p'].min():.4e}" == "1.0027e-37"
    assert ((pairs["p"] < 0.05).sum(), (pairs["p_bonferroni"] < 0.05).sum()) == (454, 300)
    assert {path.suffix for path in tmp_path.glob("symmetry.*")} == {".svg", ".pdf", ".png"}
