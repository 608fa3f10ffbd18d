import numpy as np
import pytest
from scipy.signal import ShortTimeFFT, get_window

import ubss
from tests.scenes import delayed
from ubss.errors import CountUnsettled, Declined
from ubss.signals.example import speakers


def scene(gains, delays):
    """Images (Q, 2, N) of speakers with exact delays, fractional ones too."""
    images = delayed(speakers()[:, :48_000], np.outer(delays, [0, 1]))
    images[:, 1] *= np.c_[gains]
    return images


def separate(x, **options):
    return ubss.separate(x, method="duet", allow_delays=True, **{"n_sources": 3} | options)


@pytest.mark.parametrize(
    ("gains", "delays"),
    [([-1, 0.5, 3], [0, 0, 0]), ([0.9, 1, 1.1], [-1.5, 0.25, 2]), ([0.8, 1, 1.2], [-30, 4.5, 41])],
    ids=["panned", "close sensors", "distant sensors"],
)
def test_finds_the_gains_and_the_delays_and_separates(gains, delays):
    images = scene(gains, delays)
    found = separate(images.sum(axis=0))
    assert np.arctan(found.diagnostics["gains"]) == pytest.approx(np.arctan(gains), abs=0.05)
    assert found.diagnostics["delays"] == pytest.approx(delays, abs=0.25)  # two cells
    # An ideal binary mask, which knows the loudest source in each bin, is the method's ceiling.
    transform = ShortTimeFFT(get_window("hann", 1024), 512, 1)
    bins = transform.stft(images)
    loudest = np.linalg.norm(bins, axis=1).argmax(axis=0) == np.arange(3)[:, None, None]
    ideal = transform.istft(loudest[:, None] * bins.sum(axis=0), k1=48_000)
    ours, ceiling = (ubss.bss_eval(images, y, filter_length=1).sdr for y in (found.images, ideal))
    assert ours.mean() > ceiling.mean() - 3


def test_a_saved_model_streams_the_same_images(tmp_path):
    x = 1e-12 * scene([0.5, 1, 2], [-2, 0, 2]).sum(axis=0)
    whole = separate(x, rate=8000)
    whole.model.save(tmp_path / "model.npz")
    blocks = ubss.load(tmp_path / "model.npz").stream(np.split(x, [1, 700], axis=1), images=True)
    assert whole.diagnostics["window"] == 512
    np.testing.assert_allclose(np.concatenate([*blocks], axis=2), whole.images, atol=1e-20)


def test_refusals(rng):
    x = rng.normal(size=(3, 3000))
    with pytest.raises(Declined, match="two channels"):
        separate(x)
    with pytest.raises(CountUnsettled, match="give n_sources"):
        separate(x[:2], n_sources=None)
    with pytest.raises(Declined, match="leave out the matrix"):
        separate(x[:2], mixing=rng.normal(size=(2, 3)))
    with pytest.raises(ValueError, match="too short"):
        separate(x[:2, :500])
    with pytest.raises(ValueError, match="max_delay must be"):
        separate(x[:2], max_delay=5000)
