"""Audio that declares no length, joined files, and the sound of videos."""

import av
import numpy as np
import pytest
import soundfile

from ubss.files.recording import read_signals

RATE = 16_000
TIME = np.arange(5 * RATE) / RATE
# Noise and then tones, so that the first frames mislead about the bit rate.
X = 0.3 * np.sin(2 * np.pi * np.outer([440, 650], TIME))
X[:, :8000] = np.random.default_rng(4).uniform(-0.3, 0.3, (2, 8000))


class Pipe:
    """A file in which a writer cannot go back to fill in the length."""

    def __init__(self, file):
        self.write = file.write


def encode(path, form, codec, piped=False, rate=RATE, **options):
    with path.open("wb") as file, av.open(Pipe(file) if piped else file, "w", form, options) as out:
        track = out.add_stream(codec, rate, layout="stereo")
        frame = av.AudioFrame.from_ndarray(X.astype("f4"), "fltp", "stereo")
        frame.rate, frame.pts = rate, 0
        out.mux([*track.encode(frame), *track.encode(None)])
    return path


def assert_holds_the_tones(samples):
    assert X.shape[1] <= samples.shape[1] < X.shape[1] + 3000
    peaks = np.abs(np.fft.rfft(samples[:, -RATE - 4000 : -4000])).argmax(axis=1)
    assert peaks.tolist() == [440, 650]


@pytest.mark.parametrize(
    ("form", "codec"), [("flac", "flac"), ("aiff", "pcm_s16be"), ("wav", "pcm_s16le")]
)
def test_lossless_audio_from_a_pipe(tmp_path, form, codec):
    found = read_signals([encode(tmp_path / f"a.{form}", form, codec, piped=True)])
    assert found.rate == RATE
    np.testing.assert_allclose(found.samples, X, atol=1e-4)


def test_an_mp3_without_its_length_header_is_whole(tmp_path):
    path = tmp_path / "a.mp3"
    soundfile.write(path, X.T, RATE, bitrate_mode="VARIABLE", compression_level=0)
    with av.open(path) as media:
        frames = b"".join(map(bytes, media.demux()))
    path.write_bytes(frames)
    assert soundfile.info(path).frames < 0.9 * X.shape[1]
    assert_holds_the_tones(read_signals([path]).samples)


def test_a_tag_in_latin_1_does_no_harm(tmp_path):
    path = encode(tmp_path / "a.mp3", "mp3", "mp3", id3v2_version="0")
    path.write_bytes(path.read_bytes() + "TAGMüller".encode("latin-1").ljust(128, b"\0"))
    assert_holds_the_tones(read_signals([path]).samples)


def test_joined_mp3_files(tmp_path):
    one = encode(tmp_path / "one.mp3", "mp3", "mp3")
    np.testing.assert_allclose(read_signals([one]).samples, soundfile.read(one)[0].T, atol=1e-5)
    (tmp_path / "two.mp3").write_bytes(2 * one.read_bytes())
    joined = read_signals([tmp_path / "two.mp3"]).samples
    assert_holds_the_tones(joined[:, soundfile.info(one).frames :])
    other = encode(tmp_path / "other.mp3", "mp3", "mp3", rate=22_050)
    (tmp_path / "two.mp3").write_bytes(one.read_bytes() + other.read_bytes())
    with pytest.raises(ValueError, match="rate or the channels change"):
        read_signals([tmp_path / "two.mp3"])


@pytest.mark.parametrize(
    ("name", "form", "options"),
    [("a.m4a", "ipod", {}), ("a.mp4", "mp4", {"movflags": "dash"}), ("a.mkv", "matroska", {})],
)
def test_containers_whole_and_cut(tmp_path, name, form, options):
    path = encode(tmp_path / name, form, "aac", **options)
    assert_holds_the_tones(read_signals([path]).samples)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match="damaged"):
        read_signals([path])


def test_a_playlist_opens_no_other_file(tmp_path):
    soundfile.write(tmp_path / "a.wav", X.T, RATE)
    (tmp_path / "list.mp4").write_text(f"ffconcat version 1.0\nfile {tmp_path / 'a.wav'}\n")
    with pytest.raises(ValueError, match="cannot be read"):
        read_signals([tmp_path / "list.mp4"])
