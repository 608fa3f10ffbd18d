"""`full_rank` on speakers with known images."""

import json
import tracemalloc
from contextlib import suppress
from functools import cache

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.signal import fftconvolve, lfilter, resample_poly

import ubss
from tests.scenes import chords, delayed
from ubss.dsp.stft import hann, stft
from ubss.errors import CountUnsettled
from ubss.models.spectral.calibration import sparsest_window
from ubss.models.spectral.hermitian import mean_power
from ubss.models.spectral.notes import is_music, measure_holding
from ubss.models.spectral.room import Room, whitening
from ubss.models.spectral.room_evidence import followed
from ubss.models.spectral.room_excerpt import excerpt
from ubss.models.spectral.room_start import _heard
from ubss.recovery.full_rank import full_rank
from ubss.signals import rooms
from ubss.signals.example import PANNING, RATE, in_a_room, speakers
from ubss.signals.speech import load_corpus, speech_sources

SPEECH = speakers()
IMAGES = in_a_room(SPEECH)
X = IMAGES.sum(axis=0)


def sdr(images, found):
    """The mean image SDR in the best order."""
    errors = np.array([[np.sum((a - b) ** 2) / np.sum(a**2) for b in found] for a in images])
    return -10 * np.log10(errors[linear_sum_assignment(np.log(errors))]).mean()


def separate(x, n_sources=3, **keywords):
    return ubss.separate(x, method="full_rank", n_sources=n_sources, **keywords)


def diffuse(rng, sources, taps):
    """A mixture through noise that decays by 60 dB, with no direct path."""
    responses = rng.standard_normal((len(sources), 2, taps)) * np.logspace(0, -3, taps)
    return fftconvolve(sources[:, None], responses, axes=2)[..., : sources.shape[1]].sum(axis=0)


def trio(rng):
    """A bass and two higher parts. Each plucks five pitches of its own, a little out of step."""
    pitches = np.array([[49], [165], [370]]) * 2 ** (rng.choice([0, 2, 3, 5, 7], (3, 16)) / 12)
    time = np.arange(6000) / RATE
    notes = sum(np.sin(2 * np.pi * k * pitches[..., None] * time) / k for k in range(1, 13))
    parts = (notes * np.exp(-4 * time) * np.minimum(1, 100 * time[::-1])).reshape(3, -1)
    return np.array([np.roll(part, 1500 * q) for q, part in enumerate(parts)])


@cache
def result():
    return separate(X, None)


def test_it_counts_locates_and_separates():
    found = result()
    assert (found.method, found.mixing) == ("full_rank", None)
    np.testing.assert_allclose(found.model.separator.mixing.delays[:, 1], [-9, 1, 11], atol=0.2)
    np.testing.assert_array_equal(found.sources, found.images[:, 0])
    assert sdr(IMAGES, found.images) > sdr(IMAGES, [X / 3] * 3) + 5.5
    assert np.sum((found.images.sum(axis=0) - X) ** 2) < 0.01 * np.sum(X**2)
    assert found.diagnostics["notes"] == []
    assert found.diagnostics["trace"][-1] < found.diagnostics["trace"][0] / 2
    assert found.diagnostics["converged"]
    json.dumps(found.diagnostics, allow_nan=False)


def test_the_default_call_takes_it():
    found = ubss.separate(X)
    assert (found.method, len(found.sources)) == ("full_rank", 3)
    assert sdr(IMAGES, found.images) > sdr(IMAGES, result().images) - 0.1


def test_a_saved_model_streams_as_well_as_the_whole(tmp_path):
    result().model.save(tmp_path / "model.npz")
    model = ubss.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(model.separate(X).images, result().images)
    streamed = np.concatenate([*model.stream(np.array_split(X, 37, axis=1), images=True)], axis=2)
    assert sdr(IMAGES, streamed) > sdr(IMAGES, result().images) - 0.3


def test_each_source_keeps_its_output_on_other_data():
    swapped = in_a_room(SPEECH[[1, 2, 0], ::-1])
    found = result().model.separate(swapped.sum(axis=0)).images
    scores = np.array([[sdr([image], [own]) for own in found] for image in swapped])
    assert (np.diag(scores) > np.sort(scores)[:, -2] + 3).all()


@pytest.mark.parametrize("n_samples", [1, 100])
def test_a_model_separates_a_moment_and_silence(n_samples):
    assert np.isfinite(result().model.separate(X[:, 9000:][:, :n_samples]).images).all()
    assert not result().model.separate(np.zeros((2, n_samples))).images.any()


@pytest.mark.parametrize("gains", [(1e-9, 1e-9), (1e9, 1e9), (1, -1)])
def test_units_and_polarity_do_not_matter(gains):
    gains = np.array(gains)[:, None]
    found = separate(gains * X, None).images / gains
    assert sdr(IMAGES, found) == pytest.approx(sdr(IMAGES, result().images), abs=0.3)


@pytest.mark.parametrize(("rate", "given"), [(8000, True), (8000, False), (48_000, False)])
def test_other_rates(rate, given):
    images = resample_poly(IMAGES, rate, RATE, axis=2)
    found = separate(images.sum(axis=0), None, rate=rate if given else None)
    assert len(found.sources) == 3
    assert sdr(images, found.images) > sdr(IMAGES, result().images) - 1


def test_digital_silence_does_no_harm():
    found = separate(np.pad(X, ((0, 0), (40_000, 120_000))), None)
    np.testing.assert_allclose(found.model.separator.mixing.delays[:, 1], [-9, 1, 11], atol=0.2)
    assert sdr(IMAGES, found.images[..., 40_000:-120_000]) > sdr(IMAGES, result().images) - 1


@pytest.mark.parametrize("pole", [0, 0.9])
def test_noise_is_measured_and_kept_out_of_the_images(rng, pole):
    noise = lfilter([1], [1, -pole], rng.standard_normal(X.shape))
    noise *= 0.4 * X.std() / noise.std()
    found, ignored = separate(X + noise), separate(X + noise, noise_var=0)
    assert sdr(IMAGES, found.images) > sdr(IMAGES, ignored.images) + 0.5
    assert np.mean(found.diagnostics["noise_var"]) == pytest.approx(noise.var(), rel=0.6)


def test_delays_without_walls_are_separated_far_better_than_by_masks():
    images = delayed(SPEECH, [[0, -1.3], [0, 0.2], [0, 1.5]])
    found = separate(images.sum(axis=0), None)
    np.testing.assert_allclose(
        found.model.separator.mixing.delays[:, 1], [-1.3, 0.2, 1.5], atol=0.05
    )
    masks = ubss.separate(images.sum(axis=0), method="duet", n_sources=3)
    assert sdr(images, found.images) > sdr(images, masks.images) + 3


@pytest.mark.parametrize(("m", "q", "least"), [(2, 1, 25), (2, 2, 14), (4, 3, 12)])
def test_simulated_rooms(rng, m, q, least):
    images = rooms.room(rng, SPEECH[:q], m, rt60=0.2, min_angle=30)
    found = separate(images.sum(axis=0), None)
    assert len(found.sources) == q
    assert sdr(images, found.images) > least


@pytest.mark.slow
def test_sixteen_channels(rng):
    images = rooms.room(rng, SPEECH, 16, rt60=0.2, spacing=0.04, min_angle=30)
    assert sdr(images, separate(images.sum(axis=0), None).images) > 11


@pytest.mark.slow
@pytest.mark.usefixtures("one_core")
def test_the_fit_to_a_long_recording_is_bounded_and_finds_a_late_speaker():
    x = np.hstack([np.tile(IMAGES[:2].sum(axis=0), 80), np.tile(X, 20)])
    tracemalloc.start()
    separator = full_rank(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    assert sdr(IMAGES, separator.whole(X, np.asarray, {})) > sdr(IMAGES, result().images) - 1


def test_options():
    for window in 128, 1000:
        assert separate(X, window=window, iterations=1).diagnostics["window"] == window
    for options in {"window": 1001}, {"window": 64}, {"window": 10**9}, {"iterations": -1}:
        with pytest.raises(ValueError, match=next(iter(options))):
            separate(X, **options)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda rng: X[:, :8000], "too short"),
        (lambda rng: X[[0, 0]] * [[1], [0.5]], "do not differ"),
        (lambda rng: X[[0, 0]] + 0.01 * rng.standard_normal(X.shape), "one direction"),
        (lambda rng: diffuse(rng, SPEECH, 50_000), "drowns"),
        (lambda rng: rng.standard_normal(X.shape), "drowns"),
        (lambda rng: rng.standard_normal((17, 9000)), "2 to 16 channels"),
    ],
)
def test_a_refusal_names_its_cause(rng, make, cause):
    with pytest.raises(ubss.Declined, match=cause):
        full_rank(make(rng), n_sources=3)


def test_a_matrix_is_refused():
    with pytest.raises(ubss.Declined, match="leave out the matrix"):
        full_rank(X, PANNING)


def test_without_a_direct_path_the_count_is_not_guessed(rng):
    with pytest.raises(CountUnsettled, match="n_sources"):
        full_rank(diffuse(rng, SPEECH[:2], 2000))


def test_a_poor_separation_is_noted(rng):
    sources = speech_sources(rng, load_corpus(None), 5)
    images = rooms.room(rng, sources, 2, rt60=0.5, spacing=0.04)
    found = separate(x := images.sum(axis=0), 5)
    assert sdr(images, found.images) < sdr(images, [x / 5] * 5) + 3
    assert "expects an SDR" in found.diagnostics["notes"][-1]


def test_too_high_a_count_is_noted():
    assert "stand out" in separate(IMAGES[:2].sum(axis=0), 4).diagnostics["notes"][0]


@pytest.mark.parametrize("rate", [RATE, None])
def test_instruments_are_separated_and_not_counted(rng, rate):
    images = in_a_room(trio(rng))
    found = full_rank(x := images.sum(axis=0), n_sources=3, rate=rate)
    own = found.whole(x, np.asarray, {})
    assert min(sdr([a], [b]) for a, b in zip(images, own, strict=True)) > 6  # in order of delay
    with pytest.raises(CountUnsettled, match="hold their notes") as refusal:
        full_rank(x, rate=rate)
    assert refusal.value.likely
    with pytest.raises(ubss.Declined, match="5 seconds"):
        full_rank(x[:, :48_000], n_sources=3, rate=rate)


def test_notes_that_show_no_owner_are_refused(rng):
    x = diffuse(rng, chords(rng, 3, 80_000), 30_000)
    with pytest.raises(ubss.Declined, match="whose notes"):
        full_rank(x, n_sources=3)
    with pytest.raises(ubss.Declined, match="one direction"):
        full_rank(x[[0, 0]] + 0.001 * x.std() * rng.standard_normal(x.shape), n_sources=3)


@pytest.mark.parametrize("rate", [8000, 44_100])
def test_music_is_told_from_speech_at_any_rate(rng, rate):
    for x, music in (X[0], False), (in_a_room(trio(rng)).sum(axis=0)[0], True):
        x = resample_poly(x, rate, RATE).astype(np.float32)
        assert is_music(measure_holding(x, sparsest_window(x[None])), 3) == music


@pytest.mark.parametrize("n_sources", [None, 2])
def test_a_speaker_who_moves_is_refused(n_sources):
    early = np.arange(X.shape[1]) < X.shape[1] // 2
    images = in_a_room(np.array([SPEECH[0] * early, SPEECH[1], SPEECH[0] * ~early]))
    with pytest.raises(ubss.Declined, match="moves"):
        full_rank(images.sum(axis=0), n_sources=n_sources)


def test_a_speaker_who_goes_to_and_fro_is_noted():
    here = np.arange(X.shape[1]) // 24_000 % 2 == 0
    images = in_a_room(np.array([SPEECH[0] * here, SPEECH[1], SPEECH[0] * ~here]))
    for x, n_sources, noted in (images.sum(axis=0), 2, True), (X, 2, True), (X, 3, False):
        notes = full_rank(x, n_sources=n_sources, iterations=0, window=2048).diagnostics["notes"]
        assert any("More than" in note for note in notes) == noted


def test_a_click_from_elsewhere_is_no_movement():
    x = X.copy()
    x[0, 300] = x[1, 340] = 300
    assert full_rank(x, n_sources=3, iterations=0, window=2048).mixing.lengths == (1, 1, 1)


def test_speakers_who_take_turns_are_counted():
    turns = np.arange(X.shape[1]) // 10_000 % 3 == np.arange(3)[:, None]
    assert full_rank(in_a_room(SPEECH * turns).sum(axis=0)).mixing.lengths == (1, 1, 1)


def test_microphones_at_one_point_do_not_settle_the_count(rng):
    x = PANNING @ SPEECH + 0.03 * diffuse(rng, SPEECH, 2000)
    with pytest.raises(CountUnsettled, match="not in delay") as refusal:
        full_rank(x)
    assert refusal.value.likely == 3


def test_half_of_a_speaker_follows_the_other_half(rng):
    sizes = np.abs(stft(SPEECH[:2], hann(1024), 256))
    share = rng.random(sizes.shape[1:])
    split = np.array([sizes[0], share * sizes[1], (1 - share) * sizes[1]])
    found = followed(np.add.reduceat(split, np.arange(0, 128, 16), axis=2))
    assert found[0] < 0.3 < 0.8 < found[1:].min()


def test_the_probability_of_a_count_is_borne_out():
    """On short clips that the network has not met, no sure count is wrong and most are sure."""
    outcomes = []
    for seed in range(24):
        rng, count = np.random.default_rng(seed), 1 + seed % 3
        sources = speech_sources(rng, load_corpus(None), count)
        x = rooms.delays(rng, sources, 2 + seed // 12, max_delay=4).sum(axis=0)
        with suppress(CountUnsettled):
            found = full_rank(x, iterations=0, window=1024)
            sure = found.diagnostics["count_probability"] >= 0.9
            assert sure != any("not sharp" in note for note in found.diagnostics["notes"])
            outcomes += [len(found.mixing.lengths) == count] * sure
    assert all(outcomes)
    assert len(outcomes) > 12


def test_a_few_seconds_on_spare_microphones_are_separated_at_low_frequencies_too():
    scores = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        images = rooms.delays(rng, speech_sources(rng, load_corpus(None), 2), 4, max_delay=2)
        x = images.sum(axis=0)
        x += 0.03 * x.std() * rng.standard_normal(x.shape)
        scores.append(sdr(images, separate(x, 2).images))
    assert min(scores) > 12, scores


def test_the_excerpt_keeps_a_speaker_who_says_little():
    x = np.tile(IMAGES[:2].sum(axis=0), 20)
    x[:, 1_000_000:1_050_000] += IMAGES[2][:, :50_000]
    kept = excerpt(np.vstack([x, np.arange(x.shape[1]) / 1e9]), 25_000, 8, np.arange(2))
    assert kept.shape[1] <= 8 * 25_000
    assert {40, 41} <= set(np.rint(kept[2, ::25_000] * 1e9 / 25_000))


def test_bins_of_sensor_noise_are_not_clustered_but_those_of_a_hum_are(rng):
    loud = np.arange(200)[:, None] % 4 == 0
    speech, *noise = rng.standard_normal((3, 2, 1, 200, 64)).astype(np.float32)
    for floor, covariance, kept in (
        (np.hstack(noise), np.eye(2), 0.3),
        (noise[0], np.ones((2, 2)), 1),
    ):
        raw = (np.float32(10) * loud * speech + floor) * np.ones((2, 1, 1), np.float32)
        room = Room.of(whitening(raw), np.ones((1, 2, 2, 64), np.float32))
        heard = _heard(room.with_noise(2 * covariance[None]), mean_power(raw))
        assert heard.mean() == pytest.approx(kept, abs=0.06)
