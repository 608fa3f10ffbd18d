import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from ubss.signals.sparse import sparse_sources


@pytest.mark.parametrize("sparsity", [0.0, 0.8, [0.5, 0.75, 0.95]])
def test_sources_are_zero_independently_with_the_given_probability(rng, sparsity):
    zero = sparse_sources(rng, 3, 50_000, sparsity) == 0
    each = np.broadcast_to(sparsity, 3)
    assert_allclose(zero.mean(axis=1), each, atol=0.01)
    assert_allclose(zero.all(axis=0).mean(), each.prod(), atol=0.01)


@pytest.mark.parametrize(
    ("amplitudes", "law"), [("gaussian", stats.norm()), ("laplace", stats.laplace(scale=0.5**0.5))]
)
def test_active_samples_follow_their_law_with_unit_variance(rng, amplitudes, law):
    sources = sparse_sources(rng, 2, 50_000, 0.5, amplitudes)
    active = sources[sources != 0]
    assert_allclose(active.var(), 1, atol=0.04)
    assert stats.kstest(active, law.cdf).statistic < 0.01


def test_an_unknown_law_is_refused(rng):
    with pytest.raises(ValueError, match="gaussian or laplace"):
        sparse_sources(rng, 2, 10, 0.5, "cauchy")
