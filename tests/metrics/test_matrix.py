import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ubss.metrics.matrix import matrix_error, same_structure
from ubss.signals.mixing import LUENGO_12, LUENGO_12_LENGTHS


@given(st.integers(0, 2**32 - 1), st.integers(1, 4), st.integers(0, 4))
def test_the_error_is_the_least_over_orders_and_signs(seed, n_true, n_found):
    rng = np.random.default_rng(seed)
    true, found = rng.standard_normal((3, n_true)), rng.standard_normal((3, n_found))
    width = max(n_true, n_found)
    a, b = (np.pad(m, ((0, 0), (0, width - m.shape[1]))) for m in (true, found))
    least = min(
        np.sum((a - b[:, order] * signs) ** 2)
        for order in itertools.permutations(range(width))
        for signs in itertools.product([1, -1], repeat=width)
    )
    error = matrix_error(true, found)
    assert error.squared == pytest.approx(least / np.sum(true**2))
    assert error.unsquared == pytest.approx(least**0.5 / np.linalg.norm(true, axis=0).sum())


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_small_errors_are_exact_at_any_scale(scale):
    found = -(1 + 1e-9) * LUENGO_12[:, ::-1]
    error = matrix_error(scale * LUENGO_12, scale * found)
    assert error.squared == pytest.approx(1e-18, rel=1e-5, abs=0)


@pytest.mark.parametrize(
    ("columns", "signs", "lengths", "right"),
    [
        ([0, 1, 2, 3, 4], 1, (3, 2), True),
        ([3, 4, 0, 1, 2], [-1, -1, 1, 1, 1], (2, 3), True),
        ([0, 1, 2, 3, 4], [1, -1, 1, 1, 1], (3, 2), False),
        ([0, 2, 1, 3, 4], 1, (3, 2), False),
        ([2, 1, 0, 4, 3], 1, (3, 2), False),
        ([0, 1, 2, 3, 4], 1, (2, 3), False),
        ([0, 1, 2, 3, 4], 1, (3, 1, 1), False),
        ([0, 1, 2, 3, 4], 1, (5,), False),
        ([0, 1, 2, 3], 1, (3, 1), False),
        ([], 1, (), False),
    ],
)
def test_structure(rng, columns, signs, lengths, right):
    found = (LUENGO_12 + rng.normal(0, 0.01, (2, 5)))[:, columns] * signs
    assert same_structure(LUENGO_12, LUENGO_12_LENGTHS, found, lengths) is right


@pytest.mark.parametrize(
    ("true", "found", "message"),
    [
        (LUENGO_12, LUENGO_12.T, "5 rows"),
        (LUENGO_12, LUENGO_12 * np.nan, "finite"),
        (0 * LUENGO_12, LUENGO_12, "is zero"),
    ],
)
def test_bad_matrices_are_named(true, found, message):
    with pytest.raises(ValueError, match=message):
        matrix_error(true, found)


def test_lengths_must_fit_the_matrix():
    with pytest.raises(ValueError, match=r"lengths \(3, 3\)"):
        same_structure(LUENGO_12, (3, 2), LUENGO_12, (3, 3))
