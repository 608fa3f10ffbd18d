import numpy as np
import pytest

import ubss
from ubss import peers
from ubss.errors import Declined
from ubss.signals.example import speakers

QUICK = {"window": 512, "iterations": 20}
PEERS = {
    "fastica": (peers.fastica, {}),
    "auxiva": (peers.auxiva, QUICK),
    "ilrma": (peers.ilrma, QUICK),
    "fastmnmf2": (peers.fastmnmf2, {"window": 512}),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PEERS)
@pytest.mark.parametrize("m", [2, 3])
def test_images_of_a_quiet_mixture_with_digital_silence(name, m):
    function, options = PEERS[name]
    mixing = 1e-7 * np.array([[1, 0.4], [0.5, 1], [0.7, -0.6]])[:m]
    sources = np.pad(speakers()[:2, :32_000], ((0, 0), (2000, 0)))
    images = mixing.T[:, :, None] * sources[:, None]
    found = function(images.sum(axis=0), n_sources=2, **options)
    assert ubss.bss_eval(images, found, filter_length=1, permute=True).sir.min() > 15


@pytest.mark.parametrize("name", ["fastica", "auxiva", "ilrma"])
def test_more_sources_than_sensors_are_declined(rng, name):
    with pytest.raises(Declined, match="as many sensors"):
        PEERS[name][0](rng.normal(size=(2, 1000)), n_sources=3)


def test_the_seed_alone_decides_the_start(rng):
    x = rng.laplace(size=(2, 2000))
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    a, b, c = (peers.fastmnmf2(x, n_sources=3, window=64, iterations=2, seed=k) for k in (1, 1, 2))
    np.testing.assert_array_equal(a, b)
    assert np.std(a - c) > 0.01
    np.testing.assert_allclose(a.sum(axis=0), x, atol=1e-3)
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


@pytest.mark.slow
def test_the_method_files_run_in_a_sweep_with_delays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [*PEERS, "duet"]
    scores = ubss.sweep(
        *("sweep=speech_snr", "sweep.points=[40]", "trials=1", "n_jobs=1"),
        *("signals.mixing=delays", "signals.n_sensors=2", "signals.n_sources=2"),
        f"methods=[{','.join(names)}]",
    )
    assert set(scores.status) == {"ok"}
    assert set(scores.method) == set(names)
    assert scores.groupby("method").sdr.mean().drop("fastica").min() > 5
