import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ubss.models.spectral.wiener import Sensors


@given(st.integers(2, 6), st.integers(1, 8), st.integers(1, 300), st.floats(-9, 9))
def test_filter_is_the_dense_gaussian_posterior(n_sensors, n_sources, n_bins, scale):
    rng = np.random.default_rng([n_sensors, n_sources, n_bins])
    level, mixing = 10**scale, rng.standard_normal((n_sensors, n_sources))
    noise = rng.uniform(0.01, 0.1, n_sensors)
    x = level * rng.standard_normal((n_sensors, n_bins, 2)).view(complex)[..., 0]
    variances = rng.uniform(0.1, 2, (n_sources, 1, n_bins)).astype(np.float32)
    sensors = Sensors.of(mixing, level, noise)

    means, shares = sensors.filter((sensors.transform @ x)[:, None].astype(np.complex64), variances)

    weighted = mixing * (variances[:, 0] * sensors.gains**2).T[:, None]
    gain = np.linalg.solve(weighted @ mixing.T + level**2 * np.diag(noise), weighted)
    expected = np.einsum("bmq,mb->qb", gain, x)
    np.testing.assert_allclose(sensors.gains * means[:, 0], expected, atol=5e-3 * level)
    np.testing.assert_allclose(shares[:, 0], np.einsum("bmq,mq->qb", gain, mixing), atol=1e-3)
