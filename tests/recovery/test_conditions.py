import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag

from ubss.recovery import conditions
from ubss.signals.mixing import random_mixing


@given(st.integers(0, 10_000), st.integers(1, 20))
def test_poles_are_the_roots_of_the_model(seed, order):
    coefficients = np.random.default_rng(seed).normal(0, 0.5, (2, 3, order))
    coefficients[0, 0, order // 2 :] = 0
    poles = conditions.find_poles(coefficients).reshape(6, order)
    for alpha, found in zip(coefficients.reshape(6, order), poles, strict=True):
        np.testing.assert_allclose(np.poly(found), [1, *-alpha], atol=1e-9)


@pytest.mark.parametrize(
    ("poles", "expected"),
    [
        ([[0.5], [-0.3], [0.8]], True),
        ([[0.5], [0.5], [0.8]], True),
        ([[0.5], [0.5], [0.5]], False),
        ([[0.0], [0.5], [0.8]], True),
        ([[0.5, 0.1], [-0.3, 0.2], [0.8, 0.6]], True),
        ([[0.5, 0.1], [0.5, 0.2], [0.5, 0.6]], False),
        ([[0.5, 0.1], [0.5, 0.2], [0.1, 0.2]], True),
        ([[0.5, 0.0], [-0.3, 0.2], [0.8, 0.6]], False),
        ([[0.5j, -0.5j]] * 3, False),
    ],
)
def test_observability_is_the_rank_of_equation_29(rng, poles, expected):
    mixing = random_mixing(rng, 2, 3)
    coefficients = np.array([[-np.poly(each)[1:] for each in poles]])
    shift = np.eye(coefficients.shape[2])
    phi = block_diag(*(np.vstack([shift[1:], alpha[::-1]]) for alpha in coefficients[0]))
    rows = [np.kron(mixing, shift[-1]) @ np.linalg.matrix_power(phi, k) for k in range(len(phi))]
    assert (np.linalg.matrix_rank(np.vstack(rows)) == len(phi)) == expected
    found = conditions.find_poles(coefficients)
    assert conditions.observable(mixing, coefficients, found) == expected


@pytest.mark.parametrize(("size", "rank"), [((2, 3), 3), ((2, 4), 3), ((3, 6), 6), ((3, 7), 6)])
def test_the_khatri_rao_rank_stops_at_the_count_of_distinct_covariances(rng, size, rank):
    product = conditions.khatri_rao(random_mixing(rng, *size))
    assert product.rank == rank
    assert (product.condition is None) == (rank < size[1])
