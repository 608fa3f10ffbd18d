import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ubss
from tests.scenes import sparse_mixture
from ubss.errors import Declined
from ubss.identification.mdl import mdl, wax_kailath
from ubss.metrics.matrix import matrix_error
from ubss.models.sparse.mdl_columns import angle_autocorrelation, collinear_sets, tap_order
from ubss.signals.mixing import LUENGO_11, LUENGO_12, random_mixing
from ubss.signals.sparse import sparse_sources


@given(st.integers(1, 1500))
def test_autocorrelation_is_equation_9(n):
    x = np.random.default_rng(n).standard_normal((2, n))
    phasors = np.exp(2j * np.arctan(x[1] / x[0]) * np.arange(12)[:, None])
    expected = phasors.sum(axis=1) / (2 * np.pi * n)
    np.testing.assert_allclose(angle_autocorrelation(x, 12), expected, atol=1e-12)


@given(st.integers(0, 1000), st.integers(2, 9), st.integers(10, 10_000))
def test_wax_kailath_minimises_equation_7(seed, m, n):
    values = np.sort(1 + np.random.default_rng(seed).exponential(size=m) ** 4)

    def cost(k):
        small = values[: m - k]
        ratio = small.prod() ** (1 / (m - k)) / small.mean()
        return -(m - k) * n * np.log(ratio) + k * (2 * m - k) / 2 * np.log(n)

    assert wax_kailath(values, n) == min(range(1, m), key=cost)


def test_amplitudes_follow_the_closed_form(rng):
    x, noise_var = sparse_mixture(rng, LUENGO_12, 30)
    directions = LUENGO_12 / np.linalg.norm(LUENGO_12, axis=0)
    labels, norms = collinear_sets(x, directions, noise_var, np.cos(np.radians(8)))
    along = directions.T @ x
    angles = np.degrees(np.arccos(np.abs(along) / np.linalg.norm(x, axis=0)))
    np.testing.assert_array_equal(labels, np.where(angles.min(0) < 8, angles.argmin(0), -1))
    expected = [np.mean(along[d, labels == d] ** 2) - noise_var for d in range(5)]
    np.testing.assert_allclose(norms**2, expected)


def test_order_is_the_commonest_run():
    labels = np.array([4, 0, 2, -1, 3, 1, -1, 1, 3, -1, 4, 0, 2, 2, 3, 1, -1, 0, 4, 2])
    assert tap_order(labels, (2, 3)).tolist() == [3, 1, 4, 0, 2]


def test_matrix_with_the_count_given(rng):
    x, noise_var = sparse_mixture(rng, LUENGO_11, 35)
    found = ubss.identify(x, method="mdl", n_sources=3, noise_var=noise_var)
    assert matrix_error(LUENGO_11, found.mixing).squared < 10**-2.2


def test_taps_come_in_order(rng):
    x, noise_var = sparse_mixture(rng, LUENGO_12, 35, (3, 2))
    found = ubss.identify(x, method="mdl", convolutive=True, lengths=(3, 2), noise_var=noise_var)
    assert found.lengths == (3, 2)
    assert np.abs(np.arctan(found.mixing[1] / found.mixing[0]) * 180 / np.pi).tolist() == (
        pytest.approx([60, 22.5, 30, 30, 72], abs=2)
    )


def test_only_the_tuned_reading_counts_the_papers_matrix(rng):
    x, _ = sparse_mixture(rng, LUENGO_11, 30, sparsity=0.75)
    assert ubss.identify(x, method="mdl").n_sources > 3
    assert ubss.identify(x, method="mdl", reading="tuned").n_sources == 3


@pytest.mark.parametrize(("m", "q"), [(3, 2), (5, 2), (6, 4)])
def test_overdetermined(rng, m, q):
    mixing = random_mixing(rng, m, q, 20)
    x, noise_var = sparse_mixture(rng, mixing, 30)
    found = ubss.identify(x, method="mdl", noise_var=noise_var)
    assert found.n_sources == q
    assert matrix_error(mixing, found.mixing).squared < 0.02


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_scale_and_silence_change_nothing(rng, scale):
    x, _ = sparse_mixture(rng, LUENGO_11, 30)
    plain = ubss.identify(x, method="mdl", n_sources=3)
    padded = ubss.identify(scale * np.pad(x, ((0, 0), (700, 0))), method="mdl", n_sources=3)
    np.testing.assert_allclose(padded.mixing / scale, plain.mixing)


def test_angle_method_needs_two_sensors(rng):
    x, _ = sparse_mixture(rng, random_mixing(rng, 3, 5), 30)
    with pytest.raises(Declined, match="two sensors"):
        ubss.identify(x, method="mdl")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reading": "best"}, "literal or tuned"),
        ({"noise_var": -1}, "noise_var"),
        ({"convolutive": True}, "give lengths"),
        ({"lengths": (3, 0)}, "whole number"),
        ({"lengths": (3, 2), "n_sources": 3}, "2 lengths for 3"),
        ({"n_sources": 60}, "peaks"),
    ],
)
def test_bad_options(rng, options, message):
    with pytest.raises(ValueError, match=message):
        ubss.identify(sparse_mixture(rng, LUENGO_11, 30)[0], method="mdl", **options)


def test_the_settings_that_the_paper_leaves_open_take_effect(rng):
    x = LUENGO_11 @ sparse_sources(rng, 3, 10_000, 0.8) + 0.01 * rng.standard_normal((2, 10_000))
    assert mdl(x, size=4).n_sources <= 3 < mdl(x, size=32).n_sources
    errors = [
        matrix_error(LUENGO_11, mdl(x, n_sources=3, **options).mixing).squared
        for options in ({}, {"lags": 12}, {"delta_theta": 45})
    ]
    assert 10 * errors[0] < min(errors[1:])
    with pytest.raises(ValueError, match="between 0 and 90"):
        mdl(x, delta_theta=0)
