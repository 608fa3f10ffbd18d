import json

import numpy as np
import pytest
from scipy.signal import lfilter, sawtooth, square

from tests.scenes import resonances
from ubss.errors import CountUnsettled, Declined
from ubss.identification.second_order import second_order
from ubss.metrics.matrix import matrix_error
from ubss.signals.ar import ar_sources
from ubss.signals.mixing import add_noise, random_mixing


def resonant(rng, n_sensors, n_sources):
    sources = resonances(rng, np.linspace(0.4, 2.7, n_sources), 10_000, radius=0.93)
    mixing = random_mixing(rng, n_sensors, n_sources, 25)
    return mixing @ sources, mixing


@pytest.mark.parametrize("size", [(2, 2), (4, 2), (2, 3), (3, 5), (2, 4), (6, 8)])
def test_finds_the_matrix(rng, size):
    x, mixing = resonant(rng, *size)
    found = second_order(x, n_sources=size[1])
    assert matrix_error(mixing, found.mixing).squared < 2e-3
    np.testing.assert_allclose(np.linalg.norm(found.mixing, axis=0), 1)


@pytest.mark.parametrize("snr", [None, 25])
@pytest.mark.parametrize("size", [(3, 1), (3, 2), (3, 3), (3, 4), (4, 6)])
def test_counts_sources_with_distinct_spectra(rng, size, snr):
    x, _ = resonant(rng, *size)
    found = second_order(add_noise(x, rng.standard_normal(x.shape), snr)[0] if snr else x)
    assert found.n_sources == size[1]
    json.dumps(found.diagnostics, allow_nan=False)


@pytest.mark.parametrize("seed", range(5))
def test_asks_for_the_count_of_smooth_spectra_rather_than_guess(seed):
    rng = np.random.default_rng(seed)
    with pytest.raises(CountUnsettled, match="give n_sources"):
        second_order(random_mixing(rng, 3, 5) @ ar_sources(rng, 5, 5000)[0])


def test_does_not_count_changing_sources(rng):
    x, _ = resonant(rng, 3, 3)
    with pytest.raises(CountUnsettled, match="changes over time"):
        second_order(x * np.repeat([1, 0.05] * 5, 1000))


def test_does_not_count_periodic_sources(rng):
    phases = np.outer([0.05, 0.13], np.arange(3000))
    x = random_mixing(rng, 3, 2) @ [np.sin(phases[0]), square(phases[1])]
    with pytest.raises(CountUnsettled, match="made of lines"):
        second_order(x + 0.03 * rng.standard_normal(x.shape))


def test_options_reach_the_fit(rng):
    x, mixing = resonant(rng, 3, 4)
    found = [second_order(x, n_sources=4, order=2, seed=seed) for seed in (1, 2)]
    assert found[0].diagnostics["iterations"] != found[1].diagnostics["iterations"]
    for each in found:
        assert each.diagnostics["order"] == 2 and each.diagnostics["converged"]
        assert matrix_error(mixing, each.mixing).squared < 2e-3
    assert not second_order(x, n_sources=4, iterations=1).diagnostics["converged"]


@pytest.mark.parametrize("pole", [0.0, 0.9])
def test_declines_sources_that_share_one_spectrum(rng, pole):
    x = random_mixing(rng, 3, 3) @ lfilter([1], [1, -pole], rng.standard_normal((3, 5000)))
    with pytest.raises(Declined, match="no difference"):
        second_order(x, n_sources=3)
    with pytest.raises(CountUnsettled):
        second_order(x)


def test_ignores_the_units_of_each_channel(rng):
    x, _ = resonant(rng, 3, 4)
    gains = np.array([[1e-9], [1e-6], [1e-7]])
    scaled = second_order(gains * x, n_sources=4).mixing / gains
    plain = second_order(x, n_sources=4).mixing
    assert matrix_error(plain, scaled / np.linalg.norm(scaled, axis=0)).squared < 1e-8


def test_declines_a_huge_matrix(rng):
    with pytest.raises(Declined, match="512 entries"):
        second_order(rng.standard_normal((20, 100)), n_sources=40)


def test_counts_the_rank_of_a_clean_mixture_despite_drift(rng):
    x, mixing = resonant(rng, 4, 2)
    assert second_order(x + mixing @ rng.standard_normal((2, 10_000)).cumsum(axis=1)).n_sources == 2


def test_finds_the_columns_of_periodic_sources(rng):
    phases, mixing = np.outer([0.05, 0.13, 0.21], np.arange(5000)), random_mixing(rng, 2, 3, 25)
    sources = np.sin(phases[0]), square(phases[1]), sawtooth(phases[2])
    assert matrix_error(mixing, second_order(mixing @ sources, n_sources=3).mixing).squared < 1e-3
