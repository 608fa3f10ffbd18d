import json

import numpy as np
import pytest

import ubss
from tests.scenes import WIDE as A
from tests.scores import sdr
from ubss.preprocess import checks, validation
from ubss.registry import RECOVERY
from ubss.signals.ar import ar_sources
from ubss.signals.mixing import LUENGO_12, LUENGO_12_LENGTHS, add_noise, mix, random_mixing
from ubss.signals.sparse import sparse_sources
from ubss.signals.speech import load_corpus, speech_sources

S = sparse_sources(np.random.default_rng(0), 3, 2000, 0.9)
X = A @ S
KINDS = {
    "ar_ml": lambda rng, count: ar_sources(rng, count, 5000)[0],
    "local_gaussian": lambda rng, count: speech_sources(rng, load_corpus(None), count),
    "bernoulli_gaussian": lambda rng, count: sparse_sources(rng, count, 5000, 0.9),
}


def score(sources, result):
    return sdr(sources, result.sources, permute=True)


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


@pytest.mark.parametrize("method", ["auto", *(m for m in RECOVERY if not RECOVERY[m].blind)])
def test_every_method_takes_read_only_strided_input(rng, method):
    x = np.asfortranarray(A @ ar_sources(rng, 3, 1000)[0] if method.startswith("ar_") else X)
    x.flags.writeable = False
    result = ubss.separate(x, A.tolist(), method=method)
    assert result.sources.shape == (3, x.shape[1])
    assert result.method == method.replace("auto", "bernoulli_gaussian")
    assert result.lengths == (1, 1, 1)
    np.testing.assert_array_equal(result.mixing, A)
    json.dumps(result.diagnostics, allow_nan=False)


@pytest.mark.parametrize("method", KINDS)
def test_auto_reports_its_choice_and_an_offset_does_no_harm(rng, method):
    sources = KINDS[method](rng, 3)
    if method == "ar_ml":  # a source's own mean cannot be told from an offset
        sources -= sources.mean(axis=1, keepdims=True)
    x = A @ sources
    plain = ubss.separate(x, A, prior="local")
    assert plain.method == method
    assert plain.diagnostics["auto"]["reason"]
    np.testing.assert_array_equal(plain.sources, ubss.separate(x, A, method=method).sources)
    shifted = ubss.separate(x + x.std() * np.array([[20], [-0.5]]), A, prior="local")
    assert shifted.diagnostics["offset"][0] == pytest.approx(20 * x.std(), rel=0.02)
    assert score(sources, shifted) > score(sources, plain) - 0.3


@pytest.mark.parametrize("method", KINDS)
@pytest.mark.parametrize("size", [(2, 2), (4, 2)])
def test_auto_serves_as_many_sensors_as_sources_or_more(rng, method, size):
    sources, mixing = KINDS[method](rng, size[1]), random_mixing(rng, *size, min_angle=30)
    x = add_noise(mixing @ sources, rng.standard_normal((size[0], sources.shape[1])), 25)[0]
    floor = score(sources, ubss.separate(x, mixing, method="pseudo_inverse"))
    assert score(sources, ubss.separate(x, mixing, prior="local")) > floor - 0.1
    assert score(sources, ubss.separate(x, n_sources=size[1], prior="local")) > min(floor - 3, 15)


def test_blind_separation_uses_the_matrix_of_identify():
    found, result = ubss.identify(X), ubss.separate(X)
    assert (found.method, found.n_sources) == ("bernoulli_gaussian", 3)
    assert found.diagnostics["auto"] == result.diagnostics["auto"]
    np.testing.assert_array_equal(result.mixing, found.mixing)
    assert score(S, result) > score(S, ubss.separate(X, A)) - 0.5


def test_the_papers_methods_get_the_mixture_as_it_is_unless_blind_or_asked():
    assert np.allclose(A @ ubss.separate(X + 9, A, method="mln").sources, X + 9)
    for result in (
        ubss.separate(X + 9, A, method="mln", always_screen=True),
        ubss.separate(X + 9, method="mln"),
    ):
        assert np.allclose(result.mixing @ result.sources, X)


def test_whole_numbers_do_not_overflow():
    x = np.round(X * 5000).astype(np.int16)
    np.testing.assert_array_equal(ubss.separate(x, A).sources, ubss.separate(1.0 * x, A).sources)


@pytest.mark.parametrize("call", [ubss.separate, ubss.identify])
@pytest.mark.parametrize(
    ("x", "message"),
    [
        (X[0], "mono"),
        (X[[0, 0]], "Channel 2 is a copy of channel 1"),
        (np.round(X[[0, 0]] * [[9000], [-3100]]) + 7, "Channel 2 is a copy of channel 1"),
        (X[[0, 0, 0]] * [[1], [2], [3]], "Channel 2 is a copy of channel 1"),
        (0 * X + 3, "silent"),
        (X * [[1], [0]], "Channel 2 is constant"),
        (changed(X, np.s_[1, 6:306], np.nan), "from sample 7 to 306, most of them in channel 2"),
        (changed(X, (0, 6), -np.inf), "-inf at channel 1, sample 7"),
        (X * 1e200, "scale it"),
        (X * 1e-200, "scale it"),
        (X.T, "transpose"),
        (X[:, :200], "too short"),
        (X[None], r"shape \(1, 2, 2000\)"),
        (X * 1j, "real numbers"),
        (np.broadcast_to(0.0, (65, 100)), "limit is 64"),
        (np.broadcast_to(0.0, (2, 10**12)), "cut the recording"),
    ],
)
def test_bad_mixtures(call, x, message):
    with pytest.raises(ValueError, match=message):
        call(x)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mixing": A.T}, "3×2, but the recording has 2 channels; transpose"),
        ({"mixing": A[:, [0, 1, 0]] * [1, 1, -2]}, "columns 1 and 3 are parallel"),
        ({"mixing": A * [1, 0, 1]}, "column 2 is zero"),
        ({"mixing": changed(A, (1, 2), np.nan)}, "nan at row 2, column 3"),
        ({"mixing": np.ones((2, 65))}, "limit is 64"),
        ({"mixing": A, "n_sources": 2}, "matrix has 3"),
        ({"mixing": A, "convolutive": True}, "taps per source"),
        ({"mixing": A, "lengths": (2, 2)}, "sum to 4"),
        ({"mixing": A, "lengths": (2, 1), "method": "mln"}, "cannot separate convolutive"),
        ({"mixing": A, "method": "mln", "refine": True}, "cannot refine"),
        ({"mixing": A, "method": "mln", "order": 3}, "no option 'order'; its options are: stft"),
        ({"method": "pca"}, "Unknown method 'pca'; choose auto or one of ar_kalman"),
        ({"lengths": (1, 1)}, "describes a given mixing matrix"),
        *(({"n_sources": n}, "whole number from 1 to 64") for n in (0, 65, 2.5, True)),
        *(({"noise_var": v}, "noise_var must be") for v in (-1, np.nan, "1")),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        ubss.separate(X, **arguments)


def test_too_large_a_result_is_refused(monkeypatch):
    monkeypatch.setattr(checks, "_MAX_OUTPUT", 5000)
    with pytest.raises(ValueError, match="3 sources of 2,000 samples"):
        ubss.separate(X, A)


def test_a_matrix_may_explain_a_dead_or_copied_channel():
    mixing = np.vstack([A, A[0], np.zeros(3)])
    assert ubss.separate(mixing @ S, mixing, method="pseudo_inverse").sources.shape == S.shape


def test_under_a_given_matrix_one_source_may_sound_alone():
    sources = S * [[1], [0], [0]]
    np.testing.assert_allclose(
        ubss.separate(A @ sources, A, method="mln").sources, sources, 0, 1e-9
    )
    with pytest.raises(ValueError, match="copy of channel 1"):
        ubss.separate(X[[0, 0]], A)


@pytest.mark.parametrize("source", range(4))
def test_a_lone_source_may_leave_a_channel_silent_or_two_alike(source):
    mixing = np.array([[1, 0, 0], [0, 0.6, 0.8], [0.6, 0.6, 0.5], [0.7, 0, -0.7]]).T
    sources = np.outer(np.arange(4) == source, S[0])
    found = ubss.separate(mixing @ sources, mixing, method="disjoint").sources
    np.testing.assert_allclose(found, sources, 0, 1e-9)
    with pytest.raises(ValueError, match="Channel 3 is constant"):
        ubss.separate(np.vstack([X, 0 * X[0]]), mixing)


@pytest.mark.parametrize("store", [np.float64, np.float32, lambda x: np.round(3000 * x)])
def test_a_faint_second_source_is_no_copy(rng, store):
    loud, faint = rng.normal(size=(2, 2000))
    validation.check_channels(
        store(np.array([loud, 0.8 * loud + 8e-4 * faint])).astype(float), None
    )
    with pytest.raises(ValueError, match="copy of channel 1"):
        ubss.separate(store(np.array([loud, 0.8 * loud])))


def test_the_last_of_64_channels_is_checked(rng):
    x = rng.normal(size=(64, 3000))
    with pytest.raises(ValueError, match="Channel 64 is constant"):
        ubss.identify(changed(x, 63, 2.0), method="mdl")
    with pytest.raises(ValueError, match="Channel 64 is a copy of channel 63"):
        ubss.identify(changed(x, 63, 5 - x[62]), method="mdl")


def test_taps_that_were_found_are_refitted(rng):
    sources = sparse_sources(rng, len(LUENGO_12_LENGTHS), 5000, 0.9)
    x = mix(LUENGO_12, sources, LUENGO_12_LENGTHS)
    assert score(sources, ubss.separate(x, convolutive=True)) > 80


def test_convolutive_speech_is_declined(rng):
    with pytest.raises(ubss.Declined, match="look like speech or music"):
        ubss.separate(A @ KINDS["local_gaussian"](rng, 3), convolutive=True)
