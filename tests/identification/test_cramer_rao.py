import numpy as np
import pytest

import ubss
from ubss.identification.cramer_rao import cramer_rao
from ubss.metrics.matrix import matrix_error
from ubss.signals.mixing import LUENGO_11
from ubss.signals.sparse import sparse_sources


@pytest.mark.parametrize("sparsity", [0.5, 0.8, 0.99, [0.6, 0.9]])
def test_in_weak_noise_only_the_sources_energy_is_unknown(sparsity):
    # A norm estimated from n Gaussian samples has the relative variance 1 / 2n.
    expected = np.mean(1 / (2 * 1000 * (1 - np.array(sparsity))))
    assert cramer_rao(np.eye(2), sparsity, 1e-8, 1000) == pytest.approx(expected, rel=0.05)


def test_maximum_likelihood_attains_it(rng):
    errors = []
    for _ in range(60):
        x = LUENGO_11 @ sparse_sources(rng, 3, 4000, 0.8) + rng.normal(0, 0.03, (2, 4000))
        found = ubss.identify(x, method="bernoulli_gaussian")
        errors.append(matrix_error(LUENGO_11, found.mixing).squared)
    assert np.mean(errors) == pytest.approx(cramer_rao(LUENGO_11, 0.8, 0.03**2, 4000), rel=0.35)


def test_scale_changes_nothing():
    bound = cramer_rao(LUENGO_11, 0.8, 1e-3, 100)
    assert cramer_rao(1e-9 * LUENGO_11, 0.8, 1e-21, 100) == pytest.approx(bound)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1.0, 0.1, 100), "sparsity"),
        (([0.5, 0.5], 0.1, 100), "sparsity"),
        ((0.8, 0, 100), "needs noise"),
        ((0.8, 0.1, 0), "n_samples"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        cramer_rao(LUENGO_11, *arguments)
