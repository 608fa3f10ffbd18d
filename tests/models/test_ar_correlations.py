import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import khatri_rao

from ubss.models.ar.correlations import invert_khatri_rao


@given(st.integers(0, 10_000), st.integers(2, 9), st.integers(1, 40))
def test_the_khatri_rao_product_is_analysed_as_by_numpy(seed, n_sensors, n_sources):
    mixing = np.random.default_rng(seed).normal(size=(n_sensors, n_sources))
    unit = mixing / np.linalg.norm(mixing, axis=0)
    product, (inverse, facts) = khatri_rao(unit, unit), invert_khatri_rao(unit, needed=False)
    assert facts["khatri_rao_rank"] == min(n_sources, n_sensors * (n_sensors + 1) // 2)
    if facts["khatri_rao_rank"] == n_sources:
        assert facts["khatri_rao_condition"] == pytest.approx(np.linalg.cond(product))
        np.testing.assert_allclose(inverse, np.linalg.pinv(product), atol=1e-7)
