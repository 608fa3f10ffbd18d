import numpy as np
import pytest
import soundfile

from tests.scenes import pan
from ubss.files import content
from ubss.files.excerpt import excerpt
from ubss.files.recording import open_signals
from ubss.signals.example import in_a_room
from ubss.signals.speech import load_corpus, speech_sources


def test_an_excerpt_is_spread_over_a_long_file(tmp_path):
    n_samples = 21 * content.CHUNK + 5
    ramp = np.arange(n_samples) / n_samples
    soundfile.write(tmp_path / "a.wav", np.c_[ramp, -ramp], 16_000, "DOUBLE")
    x, length, chunks = excerpt(open_signals([tmp_path / "a.wav"]), 14 * content.CHUNK)
    assert length == n_samples
    starts = x[0, :: content.CHUNK] * n_samples / content.CHUNK
    np.testing.assert_allclose(starts, [0, 4, 8, 12, 16, 20])
    assert chunks == (0, 4, 8, 12, 16, 20)


@pytest.mark.parametrize("brief", [1, 37, 149])
def test_an_excerpt_holds_a_source_that_sounds_only_once(rng, brief):
    mixing = pan(10, 40, 85, 62)
    sources = rng.standard_normal((4, 3 * content.CHUNK))
    sources *= (rng.random((4, 3 * content.CHUNK // 2048)) < 0.3).repeat(2048, axis=1)
    starts = rng.integers(2 * content.CHUNK, size=(150, 4))

    def chunks():
        for k, own in enumerate(starts):
            parts = [source[n : n + content.CHUNK] for source, n in zip(sources, own, strict=True)]
            x = (mixing * [1, 1, 1, k == brief]) @ parts
            x[0, -1] = k
            yield x

    x, *_ = excerpt(content.Stream(chunks, ("a", "b")), 64 * content.CHUNK)
    kept = x[0, content.CHUNK - 1 :: content.CHUNK].tolist()
    assert kept == sorted(kept) and len(kept) <= 32
    assert {brief, *range(0, 150, 8)} <= {*kept}


def test_an_excerpt_of_a_room_holds_a_speaker_who_says_little(rng):
    corpus = load_corpus(None)

    def chunks():
        for k in range(70):
            voices = np.hstack([speech_sources(rng, corpus, 3) for _ in range(3)])
            yield in_a_room(voices[:, : content.CHUNK] * [[1], [k == 37], [1]]).sum(axis=0)

    assert 37 in excerpt(content.Stream(chunks, ("a", "b")), 64 * content.CHUNK).chunks


@pytest.mark.parametrize("odd", [0, np.nan, 1e-30, 1e30])
@pytest.mark.parametrize("n_channels", [1, 2])
def test_odd_chunks_do_not_upset_an_excerpt(rng, odd, n_channels):
    x = rng.standard_normal((n_channels, content.CHUNK), np.float32)
    stream = content.Stream(lambda: (x * [1, odd][k < 12] for k in range(20)), "ab"[:n_channels])
    assert {0, 8, 16} <= {*excerpt(stream, 8 * n_channels * content.CHUNK).chunks}
