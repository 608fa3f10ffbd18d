"""Gaps, glitches, drift, gains and rank: in the fit, in later data and in streams."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import ubss
from tests.scenes import SQUARE as A
from ubss.preprocess import drift, gaps
from ubss.preprocess.glitches import find_glitches
from ubss.preprocess.prepare import prepare
from ubss.signals.ar import ar_sources
from ubss.signals.sparse import sparse_sources

N = 6000
SEEDS = st.integers(0, 10**6)
KINDS = {
    "white": lambda rng: rng.laplace(size=(3, N)),
    "coloured": lambda rng: ar_sources(rng, 3, N)[0],
    "sparse": lambda rng: sparse_sources(rng, 3, N, 0.9) + 0.01 * rng.standard_normal((3, N)),
    "tones": lambda rng: np.sin(rng.uniform(0.02, 1, (3, 1)) * np.arange(N)),
    "random walks": lambda rng: rng.standard_normal((3, N)).cumsum(axis=1),
}


def chunks(rng, x):
    return np.split(x, np.sort(rng.integers(0, x.shape[1], 30)), axis=1)


def wander(rng):
    return 4 * np.sin(np.linspace(0, 5, N) + rng.uniform(0, 7, (3, 1)))


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=12)
@given(seed=SEEDS)
def test_nothing_is_set_aside_of_a_clean_recording(kind, seed):
    facts = prepare(A @ KINDS[kind](np.random.default_rng(seed)), None).described()
    assert not facts.keys() & {"gaps", "glitches", "drift_window", "rank"}


@pytest.mark.parametrize("kind", ["white", "coloured", "sparse"])
@settings(max_examples=12)
@given(seed=SEEDS, length=st.sampled_from([1, 3, 60]), size=st.sampled_from([50, 1e7]))
def test_a_glitch_is_found_and_named(kind, seed, length, size):
    rng = np.random.default_rng(seed)
    x, start = A @ KINDS[kind](rng), rng.integers(N - length)
    x[rng.integers(3), start : start + length] += size * x.std()
    before, ready = x.copy(), prepare(x, None)
    (first, *_), (*_, last) = np.transpose(ready.described()["glitches"])
    assert start - 32 <= first <= start
    assert start + length <= last <= start + length + 32
    assert f"at sample {first + 1:,}" in ready.described()["notes"][0]
    np.testing.assert_array_equal(x, before)


def test_a_rare_loud_source_is_no_glitch(rng):
    sources = rng.standard_normal((3, N))
    sources[0] = np.where(np.arange(N) % 900 == 100, 60, 0)
    assert not find_glitches(A @ sources).any()


@pytest.mark.parametrize(("kind", "error"), [("white", 0.3), ("sparse", 0.01)])
@settings(max_examples=8)
@given(seed=SEEDS)
def test_the_baseline_follows_a_drift(kind, error, seed):
    rng = np.random.default_rng(seed)
    slow = wander(rng)
    x = A @ KINDS[kind](rng) + slow
    assert np.std(drift.baseline(x, *drift.find_window(x)) - slow) < error


def test_under_a_given_matrix_the_sources_keep_the_drift(rng):
    x = A @ KINDS["white"](rng) + wander(rng)
    found = ubss.separate(x, A)
    assert found.diagnostics["drift_window"]
    offset = np.array(found.diagnostics.get("offset", [0] * 3))
    np.testing.assert_allclose(A @ found.sources + offset[:, None], x, atol=1e-9)


@pytest.mark.parametrize("mixing", [None, A])
@settings(max_examples=5)
@given(seed=SEEDS)
def test_a_saved_model_streams_as_it_separates(mixing, seed, tmp_path_factory):
    rng, units = np.random.default_rng(seed), np.array([[1], [1e4], [1e-3]])
    x = units * (A @ KINDS["white"](rng) + wander(rng) + 100)
    for start in 0, N - 3, *rng.integers(N - 40, size=5):
        x[rng.integers(3), start : start + rng.integers(3, 40)] = np.nan
    whole = ubss.separate(x, None if mixing is None else units * mixing)
    whole.model.save(path := tmp_path_factory.mktemp("model") / "model.npz")
    streamed = np.hstack([*ubss.load(path).scaled(2).stream(chunks(rng, x))])
    np.testing.assert_allclose(streamed, 2 * whole.sources, atol=1e-3 * whole.sources.std())
    assert whole.diagnostics["gaps"] == gaps.runs(np.isnan(x).any(axis=0)).tolist()


def test_a_stream_with_a_drift_keeps_its_latency(rng):
    x = A @ KINDS["white"](rng) + wander(rng)
    model, sent, received = ubss.fit(x), 0, 0

    def blocks():
        nonlocal sent
        for block in np.split(x, 120, axis=1):
            assert received >= sent - model.latency
            sent += block.shape[1]
            yield block

    for block in model.stream(blocks()):
        received += block.shape[1]
    assert received == N


def test_the_matrix_and_the_images_are_in_the_users_channels_and_units(rng):
    mixing = rng.standard_normal((5, 3))
    mixing = (mixing - mixing[0]) * np.array([[1], [1e-6], [1], [1e3], [1]])
    x = mixing @ KINDS["white"](rng)
    found = ubss.separate(x)
    assert found.diagnostics["rank"] == 3
    assert np.all(np.abs(found.images.sum(axis=0) - x) <= 1e-9 * x.std(axis=1)[:, None] + 1e-15)
    leaks = np.sort(np.abs(np.linalg.lstsq(mixing, found.mixing)[0]), axis=0)
    assert np.all(leaks[1] < 0.1 * leaks[2])
    np.testing.assert_array_equal(ubss.separate(x, mixing).mixing, mixing)


def test_spare_sensors_fill_a_gap_exactly(rng):
    sources, mixing = KINDS["white"](rng), rng.standard_normal((5, 3))
    model, x = ubss.fit(mixing @ sources, mixing), mixing @ sources
    x[2, 100:150] = np.nan
    found = model.separate(x)
    np.testing.assert_allclose(found.sources, sources, atol=0.01)
    assert found.diagnostics["gaps"] == [[100, 150]]


def test_interpolation_is_the_conditional_mean_of_a_first_order_process(rng):
    x, flags = rng.standard_normal((1, 12)), np.isin(np.arange(12), [0, 4, 5, 6, 11])
    covariance = 0.8 ** np.abs(np.subtract.outer(range(12), range(12)))
    expected = covariance[flags][:, ~flags] @ np.linalg.solve(
        covariance[~flags][:, ~flags], x[0, ~flags]
    )
    gaps.interpolate(x, flags, 0.8)
    np.testing.assert_allclose(x[0, flags], expected)


def test_long_gaps_are_refused_with_their_place(rng):
    x = A @ KINDS["white"](rng)
    model = ubss.fit(x)
    x[1, 4000:4300] = np.nan
    for call in ubss.fit, model.separate, lambda x: [*model.stream(np.split(x, 60, axis=1))]:
        with pytest.raises(
            ValueError, match="from sample 4,001 to 4,300, most of them in channel 2"
        ):
            call(x)
    x[1] = np.where(np.arange(N) % 4, np.nan, x[0])
    with pytest.raises(ValueError, match="75% of the samples"):
        ubss.fit(x)


def test_the_papers_methods_take_gaps_only_if_they_are_screened(rng):
    x = signal.lfilter([1], [1, -0.99], A @ KINDS["white"](rng))
    holed = np.where(np.arange(N) == 50, np.nan, x)
    with pytest.raises(ValueError, match="nan at channel 1, sample 51"):
        ubss.separate(holed, A, method="mln")
    found = ubss.separate(holed, A, method="mln", always_screen=True)
    np.testing.assert_allclose(A @ found.sources, x, atol=0.4 * x.std())
