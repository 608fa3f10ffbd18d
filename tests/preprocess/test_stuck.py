from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import ubss
from tests.scenes import PANNING, SQUARE, speech_scene
from ubss.preprocess.stuck import find_clipping
from ubss.signals.sparse import sparse_sources

N = 8000
LEVELS = {
    "square waves": lambda rng: signal.square(rng.uniform(0.01, 0.1, (3, 1)) * np.arange(N)),
    "counts": lambda rng: rng.poisson(0.3, (3, N)),
    "positive spikes": lambda rng: np.abs(sparse_sources(rng, 3, N, 0.9)),
    "a rounded tone": lambda rng: np.round(20 * np.sin(rng.uniform(0.01, 0.1) * np.arange(N)))[
        None
    ],
}


@pytest.mark.parametrize("kind", LEVELS)
@settings(max_examples=10)
@given(seed=st.integers(0, 10**6))
def test_signals_of_few_levels_are_not_clipped(kind, seed):
    sources = LEVELS[kind](np.random.default_rng(seed))
    assert not find_clipping(np.abs(PANNING)[:, : len(sources)] @ sources).any()


def test_clipping_is_found_on_either_side(rng):
    x = rng.standard_normal((2, N))
    held = x.clip([[-2], [-9]], [[9], [2.2]])
    np.testing.assert_array_equal(find_clipping(held), (held != x).any(axis=0))


@pytest.mark.parametrize("seed", range(3))
def test_clipped_spikes_add_no_source(seed):
    rng = np.random.default_rng(seed)
    x = PANNING @ sparse_sources(rng, 3, N, 0.9) + 0.01 * rng.standard_normal((2, N))
    limit = np.quantile(np.abs(x).max(axis=0), 0.97)
    found = ubss.identify(x.clip(-limit, limit))
    assert found.n_sources == 3
    assert found.diagnostics["clipped"] == np.sum((np.abs(x) >= limit).any(axis=0))


def test_heavily_clipped_speech_gains_no_quiet_speaker():
    counts = []
    for seed in range(8):
        sources, mixing = speech_scene(seed, 3, 4, min_angle=20)
        x = mixing @ sources
        with suppress(ubss.CountUnsettled):
            found = ubss.identify(x.clip(-1.5 * x.std(), 1.5 * x.std()))
            counts.append(found.n_sources)
            assert any("not sharp" in note for note in found.diagnostics["notes"])
    assert max(counts) == 4 < counts.count(4)


@pytest.mark.parametrize("seed", range(4))
def test_clipped_heavy_tails_do_not_pass_for_more_sparse_sources(seed):
    x = SQUARE @ np.random.default_rng(seed).laplace(size=(3, N))
    assert ubss.identify(x.clip(-2.5 * x.std(), 2.5 * x.std())).n_sources == 3
