import numpy as np
import pytest

from ubss.recovery.wiener_oracle import wiener_oracle


@pytest.mark.parametrize("noise_var", [None, 0.0])
def test_oracle_recovers_sources_that_take_turns(noise_var, rng):
    sources = np.zeros((4, 40_000))
    for q in range(4):
        sources[q, 10_000 * q :][:2000] = rng.standard_normal(2000)
    mixing = rng.standard_normal((2, 4))
    found = wiener_oracle(mixing @ sources, mixing, sources=sources, noise_var=noise_var)
    np.testing.assert_allclose(found.sources, sources, atol=0.02)


def test_oracle_refuses_the_wrong_truth(rng):
    with pytest.raises(ValueError, match=r"shape \(3, 100\)"):
        wiener_oracle(rng.random((2, 100)), rng.random((2, 3)), sources=rng.random((2, 100)))
