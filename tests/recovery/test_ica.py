import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ubss
from tests.scenes import pan, resonances
from tests.scores import sdr
from ubss.signals.mixing import perturb
from ubss.signals.speech import load_corpus, speech_sources

N = 8000


KINDS = {
    "peaked": (lambda rng: rng.laplace(size=(3, N)), 27),
    "skewed": (lambda rng: rng.exponential(size=(3, N)), 36),
    "flat": (lambda rng: rng.uniform(-1, 1, (3, N)), 32),
    "coloured": (lambda rng: resonances(rng, (0.5, 1.4, 2.3), N), 38),
    "speech": (lambda rng: speech_sources(rng, load_corpus(None), 3), 45),
    "one of each": (
        lambda rng: np.array(
            [rng.laplace(size=N), rng.uniform(-1, 1, N), *resonances(rng, [1], N)]
        ),
        30,
    ),
    "one Gaussian": (lambda rng: np.vstack([rng.laplace(size=(2, N)), rng.normal(size=N)]), 25),
}


def scene(rng, kind, m=3):
    sources = KINDS[kind][0](rng)
    mixing = np.linalg.qr(rng.standard_normal((m, 3)))[0] @ (np.eye(3) + 0.4)
    return (sources - sources.mean(axis=1)[:, None]) / sources.std(axis=1)[:, None], mixing


def score(sources, found):
    return sdr(sources, found.sources, permute=True)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=8)
@given(seed=st.integers(0, 10**6))
def test_each_kind_of_source_is_separated(kind, seed):
    sources, mixing = scene(np.random.default_rng(seed), kind)
    found = ubss.separate(mixing @ sources, method="ica")
    assert score(sources, found) > KINDS[kind][1]
    np.testing.assert_allclose(found.mixing @ found.sources, mixing @ sources, atol=1e-9)
    np.testing.assert_allclose(np.linalg.norm(found.mixing, axis=0), 1)


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), m=st.integers(4, 20), noise=st.sampled_from([0.003, 0.03, 0.15]))
def test_spare_sensors_add_no_source_and_lower_the_noise(seed, m, noise):
    rng = np.random.default_rng(seed)
    sources, mixing = scene(rng, "peaked", m)
    x = mixing @ sources + noise * rng.standard_normal((m, N))
    found = ubss.separate(x, method="ica")
    assert len(found.sources) == 3
    assert score(sources, found) > min(
        score(sources, ubss.separate(x, mixing, method="ica")) - 1.5, 25
    )


def test_a_rough_matrix_is_refined_in_its_own_order_and_scale(rng):
    sources, mixing = scene(rng, "flat")
    rough = perturb(mixing * [1, -2, 3], rng.standard_normal((3, 3)), -15)
    found = ubss.separate(mixing @ sources, rough, method="ica", refine=True)
    np.testing.assert_allclose(found.sources * [[1], [-2], [3]], sources, atol=0.15)


def test_limits_and_convergence_are_reported(rng):
    sources, mixing = scene(rng, "peaked")
    x = mixing @ sources
    with pytest.raises(ubss.Declined, match="which is 3 and not 4"):
        ubss.separate(x, method="ica", n_sources=4)
    facts = ubss.fit(x, method="ica").diagnostics
    assert facts["converged"]
    assert (len(facts["trace"]), facts["notes"]) == (facts["iterations"], [])
    assert "not settled" in ubss.fit(x, method="ica", iterations=4).diagnostics["notes"][-1]
    sources[:2] = rng.standard_normal((2, N))
    assert "2 of the comp" in ubss.fit(mixing @ sources, method="ica").diagnostics["notes"][0]


@settings(max_examples=10)
@given(seed=st.integers(0, 10**6))
def test_notes_that_fade_together_do_not_trap_the_search(seed):
    rng, time = np.random.default_rng(seed), np.arange(2048)
    phases = rng.uniform(0.1, 2, (3, 8, 1)) * time + rng.uniform(0, 7, (3, 8, 1))
    sources = (np.sin(phases) * np.exp(-time / 1400)).reshape(3, -1)
    assert score(sources, ubss.separate(scene(rng, "flat")[1] @ sources, method="ica")) > 40


def test_faint_rhythms_beside_a_loud_burst_are_kept():
    rng = np.random.default_rng(1)
    rhythms = resonances(rng, (0.15, 0.3, 0.5), 20_000, radius=0.95)
    burst = 200 * rng.standard_normal(20_000) * (np.arange(20_000) % 5000 < 1000)
    x = rng.standard_normal((4, 4)) @ np.vstack([rhythms, burst])
    assert len(ubss.separate(x, method="ica").sources) == 4


def test_a_further_tone_makes_the_components_dependent():
    sources = np.sin(np.outer([0.1, 0.37, 0.8], np.arange(8000)))
    for mixing, dependent in (pan(0, 70), False), (pan(0, 70, 125), True):
        found = ubss.fit(mixing @ sources[: mixing.shape[1]], method="ica")
        assert (found.diagnostics["dependence"] > 4) == dependent
