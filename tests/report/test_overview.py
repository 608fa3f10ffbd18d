"""The overview must show what was separated, so these tests read it back from the figure."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ubss
from tests.scenes import pan
from ubss.report.outline import Outline

RATE, TONES, DEGREES = 8000, (500, 3000), (20, 70)


def panels(figure):
    return {axes.get_label(): axes for axes in figure.axes}


def test_it_shows_each_source_at_its_angle_time_and_frequency():
    time = np.arange(2 * RATE) / RATE
    sources = np.sin(2 * np.pi * np.outer(TONES, time)) * [2 * (time < 1), 1 * (time >= 1)]
    mixing = pan(*DEGREES)
    result = ubss.separate(mixing @ sources, mixing, method="pseudo_inverse", rate=RATE)
    shown = panels(result.plot())

    assert [line.get_xdata()[0] for line in shown["places"].lines] == pytest.approx(DEGREES)
    places, counts = shown["places"].collections[0].get_paths()[0].vertices.T
    highest = places[counts >= np.unique(counts)[-2]]
    assert np.unique(highest.round()) == pytest.approx(DEGREES)
    for q, (tone, peak) in enumerate(zip(TONES, (2, 1), strict=True)):
        seconds, values = shown[f"waveform {q + 1}"].collections[0].get_paths()[0].vertices.T
        assert values.max() == pytest.approx(peak)
        assert seconds[values > 0.5].mean() == pytest.approx(q + 0.5, abs=0.02)
        image = shown[f"spectrogram {q + 1}"].images[0]
        levels, top = image.get_array(), image.get_extent()[3]
        assert levels.max(axis=1).argmax() / (len(levels) - 1) * top == pytest.approx(tone, abs=20)


@pytest.mark.parametrize(("m", "q"), [(3, 1), (3, 4), (5, 2)])
def test_more_channels_get_a_ring_for_each_source(rng, m, q):
    mixing = rng.standard_normal((m, q))
    x = mixing @ rng.standard_normal((q, 40))
    shown = panels(ubss.separate(x, mixing, method="pseudo_inverse").plot())
    rings = [line.get_xydata()[0] for line in shown["places"].lines if line.get_marker() == "o"]
    assert len(shown) == 1 + 2 * q == 1 + 2 * len(rings)
    assert np.linalg.norm(rings, axis=1).max() <= 1 + 1e-9


@given(st.lists(st.integers(1, 3000), min_size=1, max_size=6))
def test_the_outline_does_not_depend_on_the_blocks(lengths):
    sources = np.random.default_rng(0).standard_normal((2, sum(lengths)))
    whole, pieced = Outline(*sources.shape), Outline(*sources.shape)
    whole.add(sources)
    for block in np.split(sources, np.cumsum(lengths)[:-1], axis=1):
        pieced.add(block)
    np.testing.assert_array_equal(pieced.high, np.maximum.reduceat(sources, whole.starts, axis=1))
    np.testing.assert_array_equal(pieced.spectrogram(1), whole.spectrogram(1))
