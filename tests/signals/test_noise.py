import numpy as np
from numpy.testing import assert_allclose

from ubss.signals.noise import pink


def test_pink_noise_has_equal_power_in_every_octave(rng):
    noise = pink(rng, (40, 4096))
    power = (np.abs(np.fft.rfft(noise)) ** 2).mean(axis=0)
    octaves = np.array([power[2**k : 2 ** (k + 1)].sum() for k in range(4, 11)])
    assert_allclose(octaves, octaves.mean(), rtol=0.12)
    assert_allclose(np.mean(noise**2, axis=1), 1)
