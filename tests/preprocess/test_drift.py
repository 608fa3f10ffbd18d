import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ubss
from tests.scenes import SQUARE as A
from ubss.job import Job
from ubss.preprocess.drift import baseline, find_window
from ubss.preprocess.prepare import prepare


@pytest.mark.parametrize("left_over", [0, 1, 60, 127, 128, 255])
def test_the_baseline_holds_up_to_the_last_sample(left_over):
    rng = np.random.default_rng(left_over)
    drift = 3 * np.sin(np.linspace([0, 1], [4, 5], 10 * 256 + left_over).T)
    noisy = drift + 0.02 * rng.standard_normal((30, *drift.shape))
    errors = np.array([baseline(x, 256, np.ones(2)) - drift for x in noisy])
    assert errors[..., -1].std() < 0.01  # a cubic through 256 samples has 0.005 at its end


def facts(x, **keywords):
    return Job(x, **keywords).prepared()[1].facts


def wave(rng, cycles, n):
    return np.sin(2 * np.pi * cycles * np.arange(n) / n + rng.uniform(0, 7))


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: [wave(rng, 3, n), wave(rng, 7, n), wave(rng, 12, n)],
        lambda rng, n: [wave(rng, 4, n), *rng.laplace(size=(2, n))],
        lambda rng, n: [np.linspace(0, 3, n), rng.uniform(-1, 1, n)],
    ],
    ids=["all slow", "one wave", "a trend and one other"],
)
def test_slow_sources_are_separated(rng, draw, noise):
    sources = np.array(draw(rng, 20_000))
    x = A[:, : len(sources)] @ sources + noise * rng.standard_normal((3, 20_000))
    assert prepare(x, None).preparation.window  # by its form alone, it is drift
    found = ubss.separate(x).sources
    assert len(found) == len(sources)
    assert np.abs(np.corrcoef(sources, found)[: len(found), len(found) :]).max(axis=1).min() > 0.99


@pytest.mark.parametrize("places", [[5000, 11_000], [2000, 3500, 8000, 12_500, 14_000]])
def test_a_source_of_rare_steps_is_kept_whole(rng, places):
    steps = np.searchsorted(places, np.arange(16_000)) ** 2 / len(places) ** 2 * 3
    mixing = np.column_stack([[0.8, -0.6, 0.7], A[:, 1:]])  # steps in one channel would be pops
    x = mixing @ [steps, *rng.laplace(size=(2, 16_000))] + 0.01 * rng.standard_normal((3, 16_000))
    assert prepare(x, None).preparation.window
    assert np.abs(np.corrcoef(steps, ubss.separate(x).sources)[0, 1:]).max() > 0.99


def test_the_count_decides_on_a_trend(rng):
    x = A @ [np.linspace(0, 5, 8000), *rng.laplace(size=(2, 8000))]
    assert "drift_window" in facts(x)
    assert "drift_window" in facts(x, n_sources=2)
    assert "drift_window" not in facts(x, n_sources=3)


@settings(max_examples=10)
@given(seed=st.integers(0, 10**6), size=st.sampled_from([2, 30, 1000]))
def test_a_wave_on_top_of_the_sources_is_drift(seed, size):
    rng = np.random.default_rng(seed)
    x = A @ rng.laplace(size=(3, 8000)) + size * np.outer([1, -0.5, 0.8], wave(rng, 4, 8000))
    assert "drift_window" in facts(x)


def test_a_wave_that_travels_over_spare_sensors_is_drift(rng):
    x = rng.standard_normal((6, 2)) @ rng.laplace(size=(2, 8000))
    assert "drift_window" in facts(x + [3 * wave(rng, 4, 8000) for _ in x])


def test_short_white_recordings_have_no_drift(rng):
    assert not any(find_window(x)[0] for x in rng.laplace(size=(100, 32, 300)))


def test_a_source_gets_its_own_slow_part_back(rng):
    sources = rng.laplace(size=(3, 10_000))
    sources[0] += 8 * wave(rng, 1.5, 10_000)
    found = ubss.separate(A @ sources)
    assert "still hold it" in found.diagnostics["notes"][0]
    assert np.abs(np.corrcoef(sources, found.sources)[:3, 3:]).max(axis=1).min() > 0.99
    drifting = A @ rng.laplace(size=(3, 10_000)) + np.outer([8, -4, 6], wave(rng, 1.5, 10_000))
    assert "Removed" in ubss.separate(drifting).diagnostics["notes"][0]


def test_a_random_walk_under_the_sources_is_drift(rng):
    x = rng.laplace(size=(20, 3, 8000)) + 0.07 * rng.standard_normal((20, 3, 8000)).cumsum(axis=2)
    assert sum(bool(find_window(each)[0]) for each in x) >= 18


def test_under_a_given_matrix_a_slow_wave_is_left_out_of_the_fit(rng):
    x = A @ [wave(rng, 4, 8000), *rng.laplace(size=(2, 8000))]
    assert "drift_window" not in facts(x)
    assert "drift_window" in facts(x, mixing=A, lengths=(1, 1, 1))
