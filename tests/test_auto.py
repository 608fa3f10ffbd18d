"""The default call: what it chooses, what it refuses, and what it does not depend on."""

import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import signal

import ubss
from tests.scenes import SQUARE, pan, resonances
from ubss import review
from ubss.models.stability import Sightings
from ubss.recovery.pseudo_inverse import pseudo_inverse
from ubss.signals import rooms
from ubss.signals.ar import ar_sources
from ubss.signals.example import in_a_room, speakers
from ubss.signals.mixing import random_mixing
from ubss.signals.sparse import sparse_sources
from ubss.signals.speech import load_corpus, speech_sources
from ubss.survey import Survey

SEEDS = st.integers(0, 10**6)
FEW = settings(max_examples=4)


KINDS = {
    "sparse": lambda rng, q: sparse_sources(rng, q, 6000, 0.9),
    "speech": lambda rng, q: speech_sources(rng, load_corpus(None), q),
    "coloured": lambda rng, q: resonances(rng, np.linspace(0.5, 2.5, q), 8000),
    "Laplace": lambda rng, q: rng.laplace(size=(q, 8000)),
    "uniform": lambda rng, q: rng.uniform(-1, 1, (q, 8000)),
}


def scene(rng, kind, mixing, snr=35):
    sources = KINDS[kind](rng, mixing.shape[1])
    sources /= sources.std(axis=1, keepdims=True)
    x = mixing @ sources
    return sources, x + 10 ** (-snr / 20) * x.std() * rng.standard_normal(x.shape)


def separate(x, mixing=None, **keywords):
    return ubss.separate(x, mixing, prior="local", **keywords)


def sdr(sources, result):
    """On the second half, which the blemishes here leave alone."""
    halves = (each[:, each.shape[1] // 2 :] for each in (sources, result.sources))
    return ubss.bss_eval(*halves, filter_length=1, permute=True).sdr.mean()


def matrix_for(kind):
    return SQUARE if kind in ("Laplace", "uniform") else pan(10, 50, 100)


@pytest.mark.parametrize(
    ("draw", "family"),
    [
        (lambda rng, q: ar_sources(rng, q, 5000)[0], "coloured"),
        (KINDS["speech"], "varying"),
        (KINDS["sparse"], "sparse"),
        (lambda rng, q: sparse_sources(rng, q, 5000, 0.99), "sparse"),
    ],
)
@settings(max_examples=12)
@given(
    seed=SEEDS,
    size=st.sampled_from([(2, 2), (2, 3), (4, 2), (3, 5), (4, 8)]),
    snr=st.sampled_from([15, 30, 300]),
    scale=st.sampled_from([1e-9, 1, 1e9]),
)
def test_the_true_family_predicts_best(draw, family, seed, size, snr, scale):
    rng = np.random.default_rng(seed)
    x = scale * random_mixing(rng, *size, min_angle=20) @ draw(rng, size[1])
    x += 10 ** (-snr / 20) * x.std() * rng.standard_normal(x.shape)
    assert Survey(x).family == family


@pytest.mark.parametrize(("kind", "family"), [("speech", "varying"), ("sparse", "sparse")])
def test_long_digital_silence_changes_nothing(rng, kind, family):
    x = np.pad(scene(rng, kind, pan(10, 50, 100))[1], ((0, 0), (400_000, 100_000)))
    assert Survey(x).family == family


def other_units(rng, x):
    return x * 10.0 ** rng.integers(-6, 7, (len(x), 1))


def other_order(rng, x):
    return x[::-1] * rng.choice([-1, 1], (len(x), 1))


def remixed(rng, x):
    left, right = np.linalg.qr(rng.standard_normal((2, len(x), len(x))))[0]
    return left * np.geomspace(1, 1.5, len(x)) @ right @ x


def average_reference(rng, x):
    return np.linalg.svd(np.ones((len(x) + 1, 1)))[0][:, 1:] @ x


def with_a_glitch(rng, x):
    x = x.copy()
    x[rng.integers(len(x)), 900 : 900 + rng.integers(1, 50)] += rng.choice([40, 1e5]) * x.std()
    return x


def with_a_drift(rng, x):
    turns = rng.uniform(2, 5) * np.linspace(0, 1, x.shape[1]) + rng.uniform(0, 7, (len(x), 1))
    return x + 3 * x.std() * np.sin(turns)


def with_gaps(rng, x):
    mask = (rng.random(x.shape) < 0.002) & (np.arange(x.shape[1]) < x.shape[1] // 2)
    return np.ma.array(np.where(mask, -9999, x), mask=mask)


CHANGES = [
    other_units,
    other_order,
    remixed,
    average_reference,
    with_a_glitch,
    with_a_drift,
    with_gaps,
]


def check_a_change(kind, change, seed):
    rng = np.random.default_rng(seed)
    sources, x = scene(rng, kind, matrix_for(kind))
    plain, changed = separate(x, n_sources=3), separate(change(rng, x))
    assert len(changed.sources) == 3
    # Removing a drift takes the sources' own slowest part with it.
    assert sdr(sources, changed) > min(
        sdr(sources, plain) - 1.5, 18 if change is with_a_drift else 99
    )
    json.dumps(changed.diagnostics, allow_nan=False)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("kind", KINDS)
def test_the_result_does_not_depend_on(kind, change):
    check_a_change(kind, change, 0)


@pytest.mark.slow
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("kind", KINDS)
@FEW
@given(seed=SEEDS)
def test_on_other_seeds_the_result_does_not_depend_on(kind, change, seed):
    _, x = scene(np.random.default_rng(seed), kind, matrix_for(kind))
    assume(kind != "speech" or ubss.identify(x).n_sources == 3)  # 1 in 100 gains a quiet speaker
    check_a_change(kind, change, seed)


@pytest.mark.parametrize("kind", KINDS)
@FEW
@given(seed=SEEDS)
def test_sources_follow_the_order_and_the_signs_of_a_given_matrix(kind, seed):
    rng, mixing = np.random.default_rng(seed), matrix_for(kind)
    x = scene(rng, kind, mixing)[1][:, :8000]
    order, signs = rng.permutation(3), rng.choice([-1, 1], 3)
    plain, changed = separate(x, mixing), separate(x, mixing[:, order] * signs)
    difference = changed.sources - signs[:, None] * plain.sources[order]
    assert difference.std() < 0.03 * plain.sources.std()


@pytest.mark.parametrize("kind", KINDS)
@FEW
@given(seed=SEEDS, m=st.integers(3, 5), snr=st.sampled_from([10, 25, 50]))
def test_a_given_matrix_is_never_used_worse_than_by_its_inverse(kind, seed, m, snr):
    rng = np.random.default_rng(seed)
    mixing = random_mixing(rng, m, 3, min_angle=30)
    sources, x = scene(rng, kind, mixing, snr)
    floor = sdr(sources, ubss.separate(x, mixing, method="pseudo_inverse"))
    assert sdr(sources, separate(x, mixing)) > floor - 0.5


@pytest.mark.parametrize("seed", range(6))
def test_the_edges_of_square_waves_are_not_taken_for_noise(seed):
    rng = np.random.default_rng(seed)
    sources, mixing = signal.square(rng.uniform(0.02, 0.3, (2, 1)) * np.arange(4000)), pan(10, 50)
    x = mixing @ sources + 0.01 * rng.standard_normal(sources.shape)
    floor = sdr(sources, ubss.separate(x, mixing, method="pseudo_inverse"))
    assert sdr(sources, separate(x, mixing)) > floor - 3


def test_noise_is_removed_but_a_floor_of_the_sources_is_kept(rng):
    mixing, spikes = matrix_for("Laplace") @ matrix_for("Laplace").T, KINDS["sparse"](rng, 3)
    floor = 0.02 * rng.standard_normal(spikes.shape)
    assert separate(mixing @ (spikes + floor), mixing).method == "pseudo_inverse"
    x = mixing @ spikes + floor
    inverse = ubss.separate(x, mixing, method="pseudo_inverse")
    assert sdr(spikes, separate(x, mixing)) > sdr(spikes, inverse) + 4


def test_a_room_gets_its_own_model_unless_a_matrix_is_asked_for():
    x = in_a_room(speakers()[:, :48_000]).sum(axis=0) * [[1], [500]]
    found = separate(x, n_sources=3)
    assert (found.method, found.mixing) == ("full_rank", None)
    assert np.all(np.std(found.images.sum(axis=0) - x, axis=1) < 0.2 * x.std(axis=1))
    for call in (
        lambda: ubss.identify(x),
        lambda: ubss.separate(x, pan(10, 50, 100)),
        lambda: ubss.separate(x, method="local_gaussian"),
        lambda: ubss.separate(x, method="ica"),
    ):
        with pytest.raises(ubss.Declined, match="delays or reverberation"):
            call()
    assert separate(x, n_sources=2, allow_delays=True).mixing.shape == (2, 2)


def test_the_learned_prior_is_offered_to_speech(rng):
    sources, x = scene(rng, "speech", pan(10, 50, 100))
    assert sdr(sources, ubss.separate(x)) > sdr(sources, separate(x)) + 2


def heartbeats(rng, n, rate, width):
    """Three dimensions of one heart: a pulse, and two of its derivatives."""
    beats = np.cumsum(rng.normal(rate, rate / 30, n // rate + 2))
    time = (np.arange(n)[:, None] - beats) / width
    return np.array([(time**k * np.exp(-(time**2))).sum(axis=1) for k in range(3)])


@FEW
@given(seed=SEEDS)
def test_a_faint_heart_beside_a_loud_one_comes_out_among_the_components(seed):
    rng = np.random.default_rng(seed)
    loud, faint = heartbeats(rng, 8000, 200, 5), heartbeats(rng, 8000, 113, 2)[:1]
    x = (
        np.linalg.qr(rng.standard_normal((5, 4)))[0]
        @ (np.eye(4) + 0.3)
        @ np.vstack([loud, faint / 8])
    )
    x += signal.lfilter([0.002], [1, -0.8], rng.standard_normal(x.shape))
    found = ubss.separate(x)
    assert found.method == "ica"
    assert np.abs(np.corrcoef(faint, found.sources)[0, 1:]).max() > 0.9
    assert any("not sharp" in note for note in found.diagnostics["notes"])


def test_too_many_dense_sources_are_noted_and_gaussian_noise_is_refused(rng):
    found = separate(pan(10, 70, 130) @ rng.uniform(-1, 1, (3, 20_000)))
    assert any("more sources than components" in note for note in found.diagnostics["notes"])
    with pytest.raises(ubss.CountUnsettled, match="white Gaussian noise"):
        separate(rng.standard_normal((3, 5000)))


def test_a_moving_speaker_is_not_counted_many_times():
    sources = speakers()
    path = pan(*np.linspace(25, 65, sources.shape[1]))
    x = pan(0, 90) @ sources[:2] + path * sources[2]
    with pytest.raises(ubss.Declined, match="moves"):
        separate(x)
    stability = separate(x, n_sources=3).diagnostics["stability"]["degrees"]
    assert sorted(stability)[1] < 2 < max(stability)


def test_a_speaker_who_changes_place_is_noted():
    sources = speakers()
    late = np.arange(sources.shape[1]) > sources.shape[1] / 2
    x = pan(0, 90) @ sources[:2] + pan(30, 60) @ (sources[2] * [~late, late])
    assert "one source that has changed its place" in notes_of(separate(x))
    assert "changed its place" not in notes_of(separate(pan(0, 90, 45) @ sources))


def test_speakers_who_take_turns_do_not_move():
    sources = speakers()
    turns = np.arange(sources.shape[1]) * 3 // sources.shape[1] == np.arange(3)[:, None]
    mixing = pan(35, 45, 55)
    sightings = Sightings.of(Survey(mixing @ (sources * turns)).views, mixing, in_time=False)
    assert not sightings.moving()
    assert sightings.shifts().max() < 0.5


def test_sources_that_cancel_each_other_are_refused(rng):
    x = rng.standard_normal((2, 1000))
    review.sized(pseudo_inverse(x, pan(0, 60)), x, may_coincide=False)
    close = pan(40, 42)
    with pytest.raises(ubss.Declined, match="cancel each other"):
        review.sized(pseudo_inverse(x, close), x, may_coincide=False)


def test_progress_covers_the_fit_and_the_separation(rng):
    shares = []
    separate(scene(rng, "sparse", pan(10, 50, 100))[1], progress=shares.append)
    assert shares == sorted(shares)
    assert shares[0] < 0.1
    assert shares[-1] == 1


def test_a_pure_floor_of_waves_is_not_filtered_away(rng):
    time = np.arange(8000)
    sources = np.array([np.sin(0.02 * time), signal.square(0.0274 * time)])
    sources += 0.1 * rng.standard_normal(sources.shape)
    assert sdr(sources, separate(pan(5, 93) @ sources)) > 35


@pytest.mark.parametrize("kind", ["pink", "counts", "symbols"])
def test_independent_components_outrank_a_doubtful_count(rng, kind):
    slopes = np.arange(1, 4002) ** -np.array([[0.25], [0.5], [1]])
    sources = {
        "pink": np.fft.irfft(np.fft.rfft(rng.standard_normal((3, 8000))) * slopes),
        "counts": rng.poisson(0.3, (3, 8000)),
        "symbols": np.array([rng.choice([-1, 1], 8000 // k).repeat(k) for k in (20, 50, 100)]),
    }[kind]
    sources = (sources - sources.mean(axis=1)[:, None]) / sources.std(axis=1)[:, None]
    found = separate(matrix_for("Laplace") @ sources)
    assert len(found.sources) == 3
    assert sdr(sources, found) > 18


def test_a_panned_mix_with_a_little_reverberation_keeps_its_matrix(rng):
    sources, x = scene(rng, "speech", pan(15, 45, 75))
    tails = rng.standard_normal((2, 6000)) * np.exp(-np.arange(6000) / 1200)
    wet = signal.fftconvolve(sources.sum(axis=0)[None], tails, axes=1)[:, : x.shape[1]]
    found = separate(x + 0.1 * x.std() / wet.std() * wet)
    assert found.mixing.shape == (2, 3)


def at_a_higher_rate(rng, x, factor):
    x = signal.resample_poly(x, factor, 1, axis=1)
    return x + 0.03 * x.std() * rng.standard_normal(x.shape)


@pytest.mark.parametrize("factor", [3, 6])
@pytest.mark.parametrize("seed", range(3))
def test_a_room_is_noticed_at_any_rate(seed, factor):
    rng = np.random.default_rng(seed)
    x = rooms.room(rng, KINDS["speech"](rng, 3), 2, rt60=0.2, spacing=0.05).sum(axis=0)
    assert Survey(at_a_higher_rate(rng, x, factor)).in_a_room
    assert not Survey(
        at_a_higher_rate(rng, scene(rng, "speech", pan(10, 50, 100))[1], factor)
    ).delayed


def test_a_lag_is_named_in_the_samples_of_the_recording(rng):
    x = at_a_higher_rate(rng, scene(rng, "speech", pan(10, 50, 80))[1], 3)
    with pytest.raises(ubss.Declined, match=r"by about (299\d|300\d) samples"):
        separate(np.array([x[0], np.roll(x[1], 3000)]))


@pytest.mark.parametrize("colour", [0, 0.9, 0.99])
def test_the_noise_of_spare_microphones_is_no_source_whatever_its_colour(rng, colour):
    sources, x = scene(rng, "speech", random_mixing(rng, 4, 2), snr=300)
    noise = signal.lfilter([1], [1, -colour], rng.standard_normal(x.shape))
    found = separate(x + 0.05 * x.std() / noise.std() * noise)
    assert len(found.sources) == 2
    assert sdr(sources, found) > 20


TIME = np.arange(16_000)
CARRIERS = {
    "AM": lambda rng, w: (1 + 0.8 * np.sin(rng.uniform(0.01, 0.03) * TIME)) * np.sin(w * TIME),
    "FM": lambda rng, w: np.sin(w * TIME + 10 * np.sin(rng.uniform(0.003, 0.01) * TIME)),
    "hopping": lambda rng, w: np.sin(rng.uniform(0.1, 3, 50).repeat(320).cumsum()),
}


@pytest.mark.parametrize("size", [(2, 3), (4, 6)])
@pytest.mark.parametrize("kind", CARRIERS)
def test_carriers_are_counted_beyond_the_sensors(rng, kind, size):
    sources = np.array([CARRIERS[kind](rng, w) for w in np.linspace(0.4, 2.7, size[1])])
    x = random_mixing(rng, *size, min_angle=25) @ sources
    found = separate(x + 0.01 * rng.standard_normal(x.shape))
    assert len(found.sources) == size[1]
    assert sdr(sources, found) > 12


def test_steady_carriers_beyond_the_sensors_are_not_given_as_components(rng):
    symbols = signal.resample_poly(rng.choice([-1.0, 1], (6, 400)), 40, 1, axis=1)
    x = random_mixing(rng, 4, 6) @ (symbols * np.sin(np.outer(np.linspace(0.4, 2.7, 6), TIME)))
    with pytest.raises(ubss.CountUnsettled, match="at least 6"):
        separate(x + 0.01 * rng.standard_normal(x.shape))


def test_pulses_with_long_tails_are_counted(rng):
    sources = signal.lfilter([1], [1, -0.95], np.abs(sparse_sources(rng, 5, 16_000, 0.99)))
    x = random_mixing(rng, 3, 5, min_angle=25) @ sources
    assert ubss.identify(x + 0.01 * x.std() * rng.standard_normal(x.shape)).n_sources == 5


def test_directions_that_do_not_show_are_not_made_up(rng):
    with pytest.raises(ubss.Declined):
        separate(pan(10, 70, 130) @ rng.uniform(-1, 1, (3, 4000)), n_sources=3)


def test_steady_waves_seldom_pass_for_delayed_ones():
    def delayed(rng):
        waves = signal.sawtooth(rng.uniform(0.02, 0.3, (2, 1)) * TIME)
        return Survey(random_mixing(rng, 2, 2, min_angle=25) @ waves).delayed

    assert sum(delayed(np.random.default_rng(seed)) for seed in range(40)) <= 1


def notes_of(result):
    return " ".join(result.diagnostics["notes"])


def test_a_gaussian_source_beside_spikes_is_not_taken_for_correlated_noise(rng):
    sources = np.vstack([sparse_sources(rng, 2, 16_000, 0.95), rng.standard_normal(16_000) / 4])
    found = separate(SQUARE @ sources + 0.01 * rng.standard_normal((3, 16_000)))
    assert len(found.sources) == 3
    assert sdr(sources, found) > 20


@pytest.mark.slow
@pytest.mark.parametrize("call", [separate, ubss.identify])
def test_pulses_with_unlike_tails_are_never_overcounted_without_a_note(call):
    counts = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        spikes = np.abs(sparse_sources(rng, 4, 8000, 0.985))
        tails = zip((0.7, 0.85, 0.93, 0.98), spikes, strict=True)
        sources = np.array([signal.lfilter([1], [1, -pole], each) for pole, each in tails])
        x = random_mixing(rng, 3, 4, 25) @ (sources / sources.std(axis=1, keepdims=True))
        with suppress(ubss.Declined):
            found = call(x + 0.05 * rng.standard_normal(x.shape))
            counts.append(found.mixing.shape[1])
            assert counts[-1] <= 4 or "not sharp" in notes_of(found)
    assert max(counts) > 4  # or else the note has not been put to the test


def test_a_direction_that_is_only_asked_for_is_noted(rng):
    _, x = scene(rng, "speech", pan(15, 45, 75))
    assert "guesses" not in notes_of(separate(x, n_sources=3))
    assert "guesses" in notes_of(separate(x, n_sources=4))
