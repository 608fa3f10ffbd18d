"""The choice between a room and a matrix."""

import numpy as np
import pytest

from tests.scenes import chords, delayed
from ubss.models.spectral.choice import in_room
from ubss.signals.ar import ar_sources
from ubss.signals.example import PANNING, in_a_room, speakers
from ubss.signals.mixing import random_mixing
from ubss.signals.sparse import sparse_sources

SPEECH = speakers()
X = in_a_room(SPEECH).sum(axis=0)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: SPEECH,
        lambda rng: SPEECH[:, :20_000],
        lambda rng: chords(rng, 3),
        lambda rng: ar_sources(rng, 3, 50_000)[0],
        lambda rng: sparse_sources(rng, 3, 50_000, 0.9),
    ],
)
@pytest.mark.parametrize("m", [2, 5])
def test_a_room_is_chosen_for_delays_and_never_for_a_matrix(rng, draw, m):
    sources, mixing = draw(rng), random_mixing(rng, m, 3)
    noise = 0.01 * sources.std() * rng.standard_normal((m, sources.shape[1]))
    assert not in_room(mixing @ sources + noise)
    late = delayed(sources, np.outer([-3, 2, 5], np.arange(m)))
    assert in_room(late.sum(axis=0) + noise)


def test_a_delay_that_only_one_stretch_shows_is_no_room():
    x = PANNING @ SPEECH
    x[:, :24_000] = X[:, :24_000]
    assert in_room(X)
    assert not in_room(x)


def test_a_recording_too_short_to_tell_is_not_taken_for_a_room():
    assert not in_room(X[:, :1000])
