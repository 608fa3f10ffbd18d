import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from ubss.report.compare import compare
from ubss.report.grid import Grid
from ubss.report.look import Look
from ubss.report.paper_table import tabulate
from ubss.report.statistics import estimate, holm, paired_p


def test_intervals_are_over_trials_and_failures_are_counted(make_run, rng):
    scores = rng.normal(5, 2, (2, 30, 1)) + rng.normal(0, 0.1, (2, 30, 4))
    scores[1, 7] = np.nan
    row = tabulate(Grid.of([make_run({"a": scores})]), Look()).numbers.iloc[1]
    means = np.delete(scores[1], 7, axis=0).mean(axis=1)
    assert (row["low"], row["high"]) == pytest.approx(
        stats.ttest_1samp(means, 0).confidence_interval()
    )
    assert (row["n"], row["failed"], row["missing"]) == (29, 1, 0)


def test_silencing_a_hard_source_does_not_pay(make_run):
    full = np.tile([20.0, -5.0], (2, 6, 1))
    pruned = full.copy()
    pruned[:, :4, 1] = np.nan
    run = make_run({"full": full, "pruned": pruned})
    run.scores["status"] = run.scores["status"].replace("failed: x", "silent estimate")
    table = compare([run], None, None, False)
    assert table[["difference", "pairs", "failed"]].to_numpy().tolist() == [[0, 2, 4]] * 2


@given(st.integers(0, 50), st.integers(1, 50))
def test_shares_get_wilsons_interval(hits, misses):
    found = estimate([1] * hits + [0] * misses, "detection")
    wanted = stats.binomtest(hits, hits + misses).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(wanted, abs=1e-12)


def test_one_gross_matrix_error_shows_in_the_mean():
    assert estimate([-300] * 99 + [0], "matrix_nmse").mean == pytest.approx(-20)


@pytest.mark.slow
@given(st.lists(st.floats(0, 1), min_size=1, max_size=20))
def test_holm(p):
    found = holm(np.array([np.nan, *p]))
    assert np.isnan(found[0])
    np.testing.assert_allclose(found[1:], multipletests(p, method="holm", is_sorted=False)[1])


@given(st.integers(0, 30), st.integers(0, 30))
def test_shares_get_mcnemars_test(wins, losses):
    differences = np.array([1] * wins + [-1] * losses + [0] * 5)
    assert paired_p(differences, True) == pytest.approx(mcnemar([[2, wins], [losses, 3]]).pvalue)


@pytest.mark.parametrize("pool", [False, True])
def test_methods_are_paired_by_trial(make_run, rng, pool):
    a = rng.normal(0, 10, (2, 25, 3))
    b = a + rng.normal(0.3, 1, a.shape)
    b[:, 4] = np.nan
    table = compare([make_run({"a": a, "b": b})], None, None, pool)
    first, second = (np.delete(s, 4, axis=1).mean(axis=2) for s in (b, a))
    if pool:
        first, second = first.mean(axis=0, keepdims=True), second.mean(axis=0, keepdims=True)
    test = stats.ttest_rel(first, second, axis=1)
    np.testing.assert_allclose(table["p"], test.pvalue)
    np.testing.assert_allclose(table[["low", "high"]].T, test.confidence_interval())
    np.testing.assert_allclose(table["p_holm"], multipletests(test.pvalue, method="holm")[1])
    assert set(table["pairs"]) == {24}
    assert table["failed"].sum() == 2


def test_one_methods_settings_are_paired(orders):
    table = compare(orders, "3", None, False, across="order")
    assert list(table["label"]) == ["ours, order=2", "ours, order=10"] * 2  # "base" ignores it
    ten, two, three = (run.values("sdr", "ours").to_numpy() for run in orders)
    wanted = [stats.ttest_rel(k[:, i], three[:, i]).pvalue for i in (0, 1) for k in (two, ten)]
    np.testing.assert_allclose(table["p"], wanted)
    np.testing.assert_allclose(table["p_holm"], multipletests(wanted, method="holm")[1])


def test_an_identical_test_counts_once(make_run, rng):
    flat = {name: rng.normal(size=(1, 9, 2)).repeat(5, axis=0) for name in "ab"}
    scores = flat | {"c": rng.normal(1, 1, (5, 9, 2))}
    table = compare([make_run(scores, range(5), "order")], "a", None, False)
    distinct = table.drop_duplicates("p")
    assert (len(table), len(distinct)) == (10, 6)
    wanted = multipletests(distinct["p"], method="holm")[1]
    np.testing.assert_allclose(distinct["p_holm"], wanted)
    assert table.query("method == 'b'")["p_holm"].nunique() == 1
