import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag

from ubss.models.ar.observability import inspect_models
from ubss.models.ar.process import companion
from ubss.signals.mixing import random_mixing


@given(st.integers(0, 10_000), st.integers(1, 20))
def test_the_largest_pole_is_that_of_numpy(seed, order):
    rng = np.random.default_rng(seed)
    coefficients = rng.normal(0, 0.5, (2, 3, order))
    coefficients[0, 0, order // 2 :] = 0
    expected = max(abs(np.roots([1, *-alpha])).max() for alpha in coefficients.reshape(6, order))
    radius, _ = inspect_models(companion(coefficients), random_mixing(rng, 2, 3))
    assert radius == pytest.approx(expected)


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
    assert inspect_models(companion(coefficients), mixing)[1] == expected
