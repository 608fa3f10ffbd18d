"""Faults of one sensor must add no source, and must leave the matrix as it is."""

import numpy as np
import pytest

import ubss
from tests.scenes import PANNING
from tests.scores import worst_degrees
from ubss.preprocess.prepare import prepare
from ubss.signals.sparse import sparse_sources

N = 8000
TIME = np.arange(N)
FAULTS = {
    "lost packets": lambda x: np.where(TIME // 800 == 1, 0, x + 3) - 3,
    "held value": lambda x: np.where(TIME // 200 == 4, x[800] + 1, x),
    "codes": lambda x: np.where(TIME % 97 == 5, -9999, x),
    "pop": lambda x: x + 4 * (TIME > 2100),
    "pop that decays": lambda x: x + 20 * (TIME > 2100) * np.exp(-np.abs(TIME - 2100) / 200),
    "settling": lambda x: x + 50 * np.exp(-TIME / 60),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_matrix_is_found_despite(fault, rng):
    sources = sparse_sources(rng, 3, N, 0.9)
    x = PANNING @ sources + 0.01 * rng.standard_normal((2, N))
    x[0] = FAULTS[fault](x[0])
    before, found = x.copy(), ubss.separate(x)
    np.testing.assert_array_equal(x, before)
    assert len(found.sources) == 3
    assert worst_degrees(PANNING, found.mixing) < 1
    late = np.s_[:, N // 2 :]
    heard = x[0, N // 2 :] > -9999
    likeness = np.corrcoef(sources[late][:, heard], found.sources[late][:, heard])[:3, 3:]
    assert np.abs(likeness).max(axis=1).min() > 0.9


def test_a_source_that_steps_is_no_pop(rng):
    sources = np.array([4 * (TIME % 3000 > 1500), rng.laplace(size=N)])
    assert "glitches" not in prepare([[1, 0.5], [0.7, 1]] @ sources, None).facts


def test_a_source_that_fades_to_silence_at_one_side_is_no_dropout(rng):
    sources = rng.standard_normal((2, N))
    sources[0] *= np.clip(np.abs(TIME - 4000) / 300 - 1, 0, 1)
    assert "glitches" not in prepare([[1, 0], [0.7, 1]] @ sources, None).facts


def test_a_column_of_times_is_refused(rng):
    x = np.vstack([rng.laplace(size=(2, N)), 1e9 + TIME / 250])
    with pytest.raises(ValueError, match="Channel 3 rises in a straight line"):
        ubss.separate(x)
