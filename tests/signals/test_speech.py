import pickle
import shutil
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from ubss.signals.speech import find_clip, load_corpus, speech_sources

SHORT = 0.1  # seconds


def write(path, seed, seconds=0.2, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    samples = np.random.default_rng(seed).integers(-9000, 9000, int(16000 * seconds), np.int16)
    soundfile.write(path, samples, 16000, **options)
    return samples


def look(folder, rate=16000, seconds=SHORT):
    load_corpus.cache_clear()
    return load_corpus(str(folder), rate, seconds)


def names(corpus):
    return sorted(Path(clip.file).name for clip in corpus.clips)


def draw(corpus, count=None):
    return speech_sources(np.random.default_rng(0), corpus, count or len(corpus))


def test_the_stand_in_has_twenty_distinct_clips_of_unit_power():
    corpus = load_corpus(None)
    sources = draw(corpus)
    assert corpus.name == "Debian speech stand-in, 20 clips"
    assert sources.shape == (20, 32_000)
    assert_allclose(sources.mean(axis=1), 0, atol=1e-12)
    assert_allclose(np.mean(sources**2, axis=1), 1)
    assert np.abs(np.corrcoef(sources) - np.eye(20)).max() < 0.2


def test_every_shipped_clip_is_credited():
    credits = (files("ubss.signals") / "clips/CREDITS.md").read_text(encoding="utf-8")
    for name in names(load_corpus(None)):
        assert f"| {name} |" in credits
        assert f"`{name.split('_')[0]}_*`" in credits


@pytest.mark.parametrize("endian", ["LITTLE", "BIG"])
@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_timit_as_distributed(tmp_path, case, endian):
    for seed, stem in enumerate(["sa1", "sa2", "si648", "sx127"]):
        path = tmp_path / "TIMIT" / case(f"train/dr1/fcjf0/{stem}.wav")
        last = write(path, seed, format="NIST", endian=endian)
        path.with_suffix(case(".phn")).write_text("0 3050 h#")
    corpus = look(tmp_path / "TIMIT")
    assert corpus.name == "TIMIT, 2 clips"
    assert names(corpus) == [case("si648.wav"), case("sx127.wav")]
    assert max(np.corrcoef(source, last[:1600])[0, 1] for source in draw(corpus)) > 0.999999


def test_converted_copies_beside_timit_count_once(tmp_path):
    for seed, stem in enumerate(["SA1", "SX1", "SX2"]):
        write(tmp_path / f"{stem}.WAV", seed, format="NIST")
        write(tmp_path / f"{stem}.WAV.wav", seed + 10)
    assert names(look(tmp_path)) == ["SX1.WAV.wav", "SX2.WAV.wav"]


def test_librispeech_layout(tmp_path):
    for speaker in (19, 26):
        write(tmp_path / f"train-clean-100/{speaker}/198/{speaker}-198-0000.flac", speaker)
        (tmp_path / f"train-clean-100/{speaker}/198/{speaker}-198.trans.txt").write_text("WORDS")
    assert names(look(tmp_path)) == ["19-198-0000.flac", "26-198-0000.flac"]


@pytest.mark.parametrize(
    ("name", "rate"),
    [("a.wav", 8000), ("a.flac", 22_050), ("a.aiff", 96_000), ("a.ogg", 44_100), ("a.mp3", 48_000)],
)
def test_any_rate_format_and_channel_count_keeps_the_pitch(tmp_path, name, rate):
    tone = np.pad(0.3 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate), (rate // 2, 0))
    soundfile.write(tmp_path / name, np.column_stack([0 * tone, tone]), rate)
    (source,) = draw(look(tmp_path, seconds=0.5))
    power = np.abs(np.fft.rfft(source)) ** 2
    assert len(source) == 8000
    assert power[220] > 0.95 * power.sum()


@pytest.mark.parametrize("n_samples", [161, 2007, 4014, 31_999, 32_000])
def test_any_clip_length_is_exact(tmp_path, n_samples):
    soundfile.write(tmp_path / "a.wav", np.sin(np.arange(n_samples)) / 2, 16000)
    assert draw(look(tmp_path, seconds=n_samples / 16000)).shape == (1, n_samples)


def test_long_clips(tmp_path):
    samples = write(tmp_path / "a.wav", 0, seconds=6)[:80_000]
    assert_allclose(draw(look(tmp_path, seconds=5))[0], (samples - samples.mean()) / samples.std())


def test_short_silent_repeated_and_hidden_files_are_skipped(tmp_path):
    write(tmp_path / "good.flac", 0)
    write(tmp_path / "folder.wav/good.wav", 0)
    write(tmp_path / "short.wav", 1, seconds=0.05)
    write(tmp_path / "empty.wav", 1, seconds=0)
    write(tmp_path / ".trash/old.wav", 2)
    soundfile.write(tmp_path / "constant.wav", np.full(9000, 0.5), 16000)
    (tmp_path / "._good.flac").write_bytes(b"resource fork")
    assert len(look(tmp_path)) == 1


def test_linked_folders_are_followed_once(tmp_path):
    write(tmp_path / "elsewhere/a.wav", 0)
    write(tmp_path / "corpus/b.wav", 1)
    for name, target in [("more", "elsewhere"), ("loop", "corpus"), ("again", "corpus")]:
        (tmp_path / "corpus" / name).symlink_to(tmp_path / target)
    assert names(look(tmp_path / "corpus")) == ["a.wav", "b.wav"]


def test_digest_and_draws_follow_content_alone(tmp_path):
    for seed in range(4):
        write(tmp_path / f"one/{seed}.wav", seed)
        write(tmp_path / f"two/deep/{9 - seed}.flac", seed)
    one, two = look(tmp_path / "one"), look(tmp_path / "two")
    assert one.digest == two.digest
    assert_array_equal(draw(one, 3), draw(pickle.loads(pickle.dumps(two)), 3))
    digests = [look(tmp_path / "one", 8000).digest, look(tmp_path / "one", seconds=0.15).digest]
    write(tmp_path / "one/0.wav", 99)
    assert len({one.digest, look(tmp_path / "one").digest, *digests}) == 4


def test_a_file_that_changes_under_a_run_is_noticed(tmp_path):
    write(tmp_path / "a.wav", 0)
    corpus = look(tmp_path)
    write(tmp_path / "a.wav", 1)
    with pytest.raises(ValueError, match=r"a\.wav has changed"):
        draw(corpus)


def test_a_large_corpus_gives_a_fixed_sample_over_its_speakers(tmp_path):
    for seed in range(300):
        write(tmp_path / f"a/speaker{seed // 30}/{seed}.wav", seed, seconds=SHORT)
    corpus = look(tmp_path / "a")
    assert len(corpus) == 250
    assert len({Path(clip.file).parent for clip in corpus.clips}) == 10
    assert look(shutil.move(tmp_path / "a", tmp_path / "b")).digest == corpus.digest


def test_a_clip_starts_where_the_sound_does(rng):
    samples = rng.standard_normal(50_000) * np.where(np.arange(50_000) < 16_000, 1e-3, 0.2)
    assert find_clip(samples, 16000, 1) == (16_000, 1)


def test_drawn_sources_are_the_callers_own():
    draw(load_corpus(None), 2)[:] = 0
    assert draw(load_corpus(None), 2).any()


def test_unusable_corpora_are_named(tmp_path):
    for missing in (tmp_path / "absent", ""):
        with pytest.raises(ValueError, match="not a folder"):
            look(missing)
    with pytest.raises(ValueError, match="no audio files"):
        look(tmp_path)
    write(tmp_path / "a.wav", 0)
    with pytest.raises(ValueError, match="none holds 2 s"):
        look(tmp_path, seconds=2)
    with pytest.raises(ValueError, match="2 sources need as many clips"):
        draw(look(tmp_path), 2)
    soundfile.write(tmp_path / "b.wav", np.full(9000, np.nan), 16000, "FLOAT")
    with pytest.raises(ValueError, match=r"b\.wav holds samples that are not finite"):
        look(tmp_path)


def test_compressed_sphere_names_the_converter(tmp_path):
    write(tmp_path / "SX1.WAV", 0, format="NIST")
    plain = (tmp_path / "SX1.WAV").read_bytes()
    header = plain[:1024].replace(b"-s3 pcm", b"-s26 pcm,embedded-shorten-v2.00")
    (tmp_path / "SX1.WAV").write_bytes(header[:1024] + plain[1024:])
    with pytest.raises(ValueError, match=r"SX1\.WAV.*sph2pipe"):
        look(tmp_path)


@pytest.mark.parametrize(("rate", "seconds"), [(0, 2), (16000.5, 2), (16000, 0), (16000, "2")])
def test_rate_and_length_are_checked(rate, seconds):
    with pytest.raises(ValueError, match="must"):
        load_corpus(None, rate, seconds)
