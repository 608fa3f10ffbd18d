import itertools
import warnings
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mir_eval.separation import bss_eval_sources
from numpy.testing import assert_allclose
from scipy import linalg, signal

import ubss
from ubss.metrics.bss import LIMIT_DB, Scorer
from ubss.signals.ar import ar_sources
from ubss.signals.speech import load_corpus, speech_sources

seeds = st.integers(0, 2**32 - 1)
any_taps = pytest.mark.parametrize("taps", [1, 7, 40])


def table(scores):
    return np.array([scores.sdr, scores.sir, scores.sar, scores.nmse])


def degrade(rng, reference, level=0.2):
    unit = reference / reference.std(axis=1, keepdims=True)
    leak = rng.standard_normal((len(unit), len(unit))) @ unit
    return unit + level * (leak + rng.standard_normal(unit.shape))


def by_definition(reference, estimate, taps):
    """Least squares on explicit matrices of delayed references."""
    delayed = [linalg.convolution_matrix(row, taps) for row in reference]
    every, rows = np.hstack(delayed), []
    for own, true, found in zip(delayed, reference, estimate, strict=True):
        padded = np.pad(found, (0, taps - 1))
        target, explained = (a @ np.linalg.lstsq(a, padded)[0] for a in (own, every))
        pairs = [
            (target, padded - target),
            (target, explained - target),
            (explained, padded - explained),
            (found - true, true),
        ]
        rows.append([10 * np.log10((a @ a) / (b @ b)) for a, b in pairs])
    return np.transpose(rows)


def mir_eval(reference, estimate):
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return bss_eval_sources(reference, estimate, False)


def speech(rng, count, length):
    return speech_sources(rng, load_corpus(None), count)[:, :length]


def low_pass(rng, order, length):
    return signal.lfilter(*signal.butter(order, 0.2), rng.standard_normal((2, length)))


def nearly_equal(rng, delay):
    first = np.pad(rng.standard_normal(4000), (0, delay))
    return np.array([first, np.roll(first, delay) + 1e-5 * rng.standard_normal(len(first))])


REFERENCES = {
    "speech": lambda rng: speech(rng, 3, 16000),
    "AR": lambda rng: ar_sources(rng, 3, 5000)[0],
    "upsampled speech": lambda rng: signal.resample_poly(speech(rng, 2, 4000), 3, 1, axis=1),
    "low-pass noise in 16 bits": lambda rng: np.round(2**13 * low_pass(rng, 6, 4000)),
    "tones": lambda rng: np.sin(np.outer([0.1, 0.37], np.arange(4000)) + rng.random((2, 1))),
    "nearly equal": lambda rng: nearly_equal(rng, 0),
    "nearly equal but for a delay": lambda rng: nearly_equal(rng, 9),
}


@pytest.mark.parametrize("kind", REFERENCES)
def test_512_taps_agree_with_mir_eval(rng, kind):
    reference = REFERENCES[kind](rng)
    estimate = degrade(rng, reference)
    found = table(ubss.bss_eval(reference, estimate))
    assert_allclose(found[:3], mir_eval(reference, estimate)[:3], rtol=0, atol=0.01)


def test_a_gram_matrix_singular_to_rounding_stays_near_the_definition(rng):
    reference = low_pass(rng, 8, 4000)
    estimate = degrade(rng, reference)
    found = table(ubss.bss_eval(reference, estimate, filter_length=128))
    expected = by_definition(reference, estimate, 128)
    assert_allclose(found[0], expected[0], rtol=0, atol=1e-6)
    # Directions under 1e-8 of the strongest are lost in a Gram matrix; their noise is an artifact.
    assert_allclose(found, expected, rtol=0, atol=1)


def test_rounding_to_single_precision_scores_as_in_mir_eval(rng):
    reference = rng.standard_normal((2, 4000))
    estimate = reference.astype(np.float32)
    found = table(ubss.bss_eval(reference, estimate))
    assert found[:3].min() > 140
    assert_allclose(found[:3], mir_eval(reference, estimate.astype(float))[:3], rtol=0, atol=0.01)


@given(seeds, st.integers(2, 7), st.integers(1, 40), st.sampled_from([1, 1e-3, 1e-5, 1e-8]))
def test_any_filter_length_follows_the_definition(seed, n_sources, taps, level):
    rng = np.random.default_rng(seed)
    reference = rng.standard_normal((n_sources, rng.integers(300, 400)))
    reference /= reference.std(axis=1, keepdims=True)
    estimate = degrade(rng, reference, level)
    found = table(ubss.bss_eval(reference, estimate, filter_length=taps))
    assert_allclose(found, by_definition(reference, estimate, taps), rtol=0, atol=1e-3)


@any_taps
def test_tiny_artifacts_are_resolved_beside_large_interference(rng, taps):
    reference = rng.standard_normal((3, 400))
    estimate = rng.standard_normal((3, 3)) @ reference + 1e-8 * rng.standard_normal((3, 400))
    found = table(ubss.bss_eval(reference, estimate, filter_length=taps))
    assert_allclose(found, by_definition(reference, estimate, taps), rtol=0, atol=1e-3)


def test_known_parts_give_known_scores():
    first, second, noise = np.eye(3, 10)
    estimate = [first + 0.1 * second + 0.01 * noise, -second + noise]
    scores = ubss.bss_eval([first, second], estimate, filter_length=1)
    assert_allclose(scores.sir, [20, LIMIT_DB])
    assert_allclose(scores.sdr, [-10 * np.log10(0.0101), 0], atol=1e-9)
    assert_allclose(scores.sar, [10 * np.log10(1.01e4), 0], atol=1e-9)
    assert_allclose(scores.nmse, 10 * np.log10([0.0101, 5]))


def test_a_delay_is_forgiven_only_within_the_filter(rng):
    reference = np.pad(rng.standard_normal((2, 2000)), ((0, 0), (0, 30)))
    estimate = np.roll(reference, 30, axis=1)
    assert (ubss.bss_eval(reference, estimate, filter_length=31).sdr == LIMIT_DB).all()
    assert ubss.bss_eval(reference, estimate, filter_length=30).sdr.max() < -10


@given(seeds, st.sampled_from([1, 7, 40]), st.sampled_from([1e-50, 1e-9, 1e9, 1e50]))
def test_scores_ignore_the_scale_of_each_signal(seed, taps, scale):
    rng = np.random.default_rng(seed)
    reference = rng.standard_normal((3, 300))
    estimate, scales = degrade(rng, reference), np.array([[scale], [1], [-1 / scale]])
    plain = table(ubss.bss_eval(reference, estimate, filter_length=taps))
    alike = table(ubss.bss_eval(reference * scales, estimate * scales, filter_length=taps))
    apart = table(ubss.bss_eval(reference * scales, estimate / scales, filter_length=taps))
    assert_allclose(alike, plain, atol=1e-8)
    assert_allclose(apart[:3], plain[:3], atol=1e-8)


@given(seeds, st.integers(2, 12), st.sampled_from([1, 7, 40]), st.sampled_from([0.05, 1e-7]))
def test_a_shuffle_is_undone(seed, n_sources, taps, level):
    rng = np.random.default_rng(seed)
    reference = rng.standard_normal((n_sources, 1000))
    estimate, shuffle = degrade(rng, reference, level), rng.permutation(n_sources)
    scorer = Scorer(reference, taps)
    scores = scorer.score(estimate[shuffle], permute=True)
    assert shuffle[scores.permutation].tolist() == list(range(n_sources))
    assert_allclose(table(scores), table(scorer.score(estimate)), atol=1e-6)


@given(seeds)
def test_the_permutation_has_the_best_mean_sir(seed):
    rng = np.random.default_rng(seed)
    reference = rng.standard_normal((4, 200))
    estimate, scorer = degrade(rng, reference, 5), Scorer(reference, 3)
    orders = [list(order) for order in itertools.permutations(range(4))]
    best = max(orders, key=lambda order: scorer.score(estimate[order]).sir.mean())
    assert scorer.score(estimate, permute=True).permutation.tolist() == best


def test_order_is_kept_unless_asked(rng):
    reference = rng.standard_normal((3, 500))
    scores = ubss.bss_eval(reference, reference[::-1], filter_length=1)
    assert scores.permutation.tolist() == [0, 1, 2]
    assert scores.sir[0] < -10


@any_taps
@pytest.mark.parametrize("permute", [False, True])
def test_a_silent_reference_leaves_the_others_scored(rng, taps, permute):
    reference = rng.standard_normal((3, 400))
    estimate = degrade(rng, reference)
    reference[1] = 0
    scores = ubss.bss_eval(reference, estimate, filter_length=taps, permute=permute)
    assert scores.status == ("ok", "silent reference", "ok")
    assert np.isnan(table(scores)[:, 1]).all()
    assert_allclose(table(scores)[:, ::2], by_definition(reference[::2], estimate[::2], taps))


@any_taps
def test_a_silent_estimate_is_a_failure(rng, taps):
    reference = rng.standard_normal((3, 400))
    estimate = degrade(rng, reference)
    expected = by_definition(reference, estimate, taps)
    estimate[0], expected[:, 0] = 0, np.nan
    scores = ubss.bss_eval(reference, estimate[::-1], filter_length=taps, permute=True)
    assert scores.status == ("silent estimate", "ok", "ok")
    assert_allclose(table(scores), expected)


@any_taps
def test_nothing_but_silence(taps):
    scores = ubss.bss_eval(np.zeros((2, 99)), np.ones((2, 99)), filter_length=taps, permute=True)
    assert scores.status == ("silent reference",) * 2
    assert np.isnan(table(scores)).all()


def test_the_only_sounding_reference_gets_its_estimate(rng):
    noise = rng.standard_normal((2, 500))
    scores = ubss.bss_eval(noise * [[1], [0]], noise[::-1], filter_length=4, permute=True)
    assert scores.permutation.tolist() == [1, 0]


@pytest.mark.parametrize("taps", [1, 7, 512])
def test_perfect_estimates_reach_the_limit(rng, taps):
    reference = speech(rng, 3, 8000)
    found = table(ubss.bss_eval(reference, reference, filter_length=taps))
    assert (found.T == [LIMIT_DB, LIMIT_DB, LIMIT_DB, -LIMIT_DB]).all()
    found = table(ubss.bss_eval(reference, -0.3 * reference, filter_length=taps))
    assert (found[:3] == LIMIT_DB).all()
    assert_allclose(found[3], 20 * np.log10(1.3))


def test_an_orthogonal_estimate_reaches_the_lower_limit():
    scores = ubss.bss_eval(np.eye(2, 4), np.eye(2, 4, 2), filter_length=1)
    assert (table(scores)[:3] == -LIMIT_DB).all()


@any_taps
@pytest.mark.parametrize("weights", [(1, 0), (-0.37, 0), (0.3, 0.9)])
def test_a_dependent_reference_adds_nothing_to_the_span(rng, taps, weights):
    pair = rng.standard_normal((2, 400))
    reference = np.vstack([weights @ pair, pair])
    estimate = degrade(rng, reference)
    found = table(ubss.bss_eval(reference, estimate, filter_length=taps))
    assert_allclose(found, by_definition(reference, estimate, taps), atol=1e-6)


@pytest.mark.parametrize(("shape", "works"), [((3, 1000), 33), ((2, 2, 2000), 50)])
def test_filters_that_could_fit_noise_are_refused_with_a_length_that_works(rng, shape, works):
    reference, noise = rng.standard_normal((2, *shape))
    with pytest.raises(ValueError, match=f"even noise. Set filter_length to {works} or less"):
        ubss.bss_eval(reference, reference + noise)
    sar = ubss.bss_eval(reference, reference + noise, filter_length=works).sar
    assert_allclose(sar.mean(), 10 * np.log10(1.1 / 0.9), atol=0.5)


@any_taps
def test_a_single_source_has_no_interference(rng, taps):
    reference = rng.standard_normal(400)
    scores = ubss.bss_eval(reference, reference + rng.normal(0, 0.1, 400), filter_length=taps)
    assert scores.sir.tolist() == [LIMIT_DB]
    assert_allclose(scores.sdr, scores.sar)
    assert_allclose(scores.sdr, 20, atol=1.5)


@any_taps
def test_integers_strides_and_read_only_arrays(rng, taps):
    reference, estimate = rng.integers(-30_000, 30_000, (2, 400, 3), dtype=np.int16)
    frozen = np.ascontiguousarray(reference.T, dtype=float)
    frozen.flags.writeable = False
    expected = by_definition(frozen, estimate.T.astype(float), taps)
    for given_reference in (reference.T, frozen, frozen.tolist()):
        found = table(ubss.bss_eval(given_reference, estimate.T, filter_length=taps))
        assert_allclose(found, expected)


def test_scores_are_frozen():
    with pytest.raises(FrozenInstanceError):
        ubss.bss_eval([1, 2], [1, 3], filter_length=1).sdr = 0


ONES = np.ones((2, 100))


@pytest.mark.parametrize(
    ("reference", "estimate", "taps", "message"),
    [
        (ONES.T, ONES.T, 1, "reference has 100 sources of 2 samples.*transpose"),
        (ONES, ONES.T, 1, "estimate has 100 sources.*transpose"),
        (ONES, ONES[:1], 1, "one per reference"),
        (ONES, ONES[:, :99], 1, "99 samples.*trim"),
        (ONES[:, :0], ONES[:, :0], 1, "non-empty"),
        (ONES[None, None], ONES, 1, r"shape \(1, 1, 2, 100\)"),
        (ONES[None], ONES, 1, "sources for sources"),
        (ONES.T[None], ONES.T[None], 1, "100 channels and 2 samples.*transpose"),
        (ONES, ONES * 1j, 1, "real numbers"),
        (ONES, ONES * [[1], [np.nan]], 1, "estimate holds nan at source 2, sample 1"),
        (ONES * np.inf, ONES, 1, "reference holds inf"),
        (ONES * np.inf, ONES, 40, "reference holds inf"),
        (ONES, ONES * 1e200, 1, "overflows"),
        (ONES, ONES * 1e200, 40, "overflows"),
        (ONES * 1e-100, ONES, 1, "scale them"),
        (ONES * 1e100, ONES, 40, "scale them"),
        *[(ONES, ONES, taps, "filter_length must be") for taps in (0, -1, 2.5, True, "8", 10**6)],
    ],
)
@pytest.mark.filterwarnings("error")
def test_bad_input_is_named(reference, estimate, taps, message):
    with pytest.raises(ValueError, match=message):
        ubss.bss_eval(reference, estimate, filter_length=taps)


@given(seeds, st.sampled_from([(3, 200), (3, 2, 200)]))
def test_si_sdr_follows_its_definition(seed, shape):
    reference, noise = np.random.default_rng(seed).standard_normal((2, *shape))
    estimate = -3 * (reference + noise + 0.5)
    true, found = reference.reshape(3, -1), estimate.reshape(3, -1)
    target = true * (np.vecdot(true, found) / np.vecdot(true, true))[:, None]
    expected = 10 * np.log10(np.sum(target**2, axis=1) / np.sum((found - target) ** 2, axis=1))
    assert_allclose(ubss.si_sdr(reference, estimate), expected, atol=1e-9)
