import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import butter, lfilter, resample_poly, sawtooth, sosfilt, square

import ubss
from tests.scenes import ar_scene as scene
from tests.scores import sdr
from ubss.identification.second_order import second_order
from ubss.metrics.matrix import matrix_error
from ubss.recovery import ar_ml as module
from ubss.recovery.ar_smoother import ar_smoother
from ubss.signals.ar import ar_sources
from ubss.signals.mixing import perturb, random_mixing
from ubss.signals.speech import load_corpus, speech_sources


def ar_ml(x, mixing, **options):
    return module.ar_ml(x, mixing, **options).run(x)


def ar_kalman(x, mixing, **options):
    return ubss.separate(x, mixing, method="ar_kalman", **options)


def test_is_near_the_true_model_smoother_and_far_above_ar_kalman():
    scores = []
    for seed in range(20):
        x, mixing, sources, ar = scene(seed)
        found = ar_ml(x, mixing), ar_smoother(x, mixing, ar=ar), ar_kalman(x, mixing)
        scores.append([sdr(sources, each.sources) for each in found])
    ours, oracle, kalman = np.mean(scores, axis=0)
    assert ours > max(oracle - 1, kalman + 5)


def test_rough_or_no_matrix_beats_ar_kalman_with_the_exact_one(rng):
    scores, errors = [], []
    for seed in range(10):
        x, mixing, sources, _ = scene(seed)
        refined = ar_ml(x, perturb(mixing, rng.standard_normal((3, 5)), -20), refine=True)
        blind = ubss.separate(x, method="ar_ml", n_sources=5).sources
        kalman = ar_kalman(x, mixing).sources
        scores.append(
            [sdr(sources, refined.sources), sdr(sources, blind, True), sdr(sources, kalman)]
        )
        errors.append(matrix_error(mixing, refined.mixing).squared)
    refined, blind, kalman = np.mean(scores, axis=0)
    assert min(refined, blind) > kalman
    assert np.mean(errors) < 0.005


def test_refined_columns_keep_their_order_signs_and_norms(rng):
    x, mixing, *_ = scene(1)
    rough = perturb(mixing, rng.standard_normal((3, 5)), -20) * [2, -1, 0.1, -30, 1]
    found = ar_ml(x, rough, refine=True)
    norms = np.linalg.norm(rough, axis=0)
    np.testing.assert_allclose(np.linalg.norm(found.mixing, axis=0), norms)
    assert (np.vecdot(found.mixing.T, rough.T) > 0.95 * norms**2).all()
    np.testing.assert_allclose(found.mixing @ found.sources, x, atol=0.05 * x.std())


@pytest.mark.parametrize("order", [1, 2, 6, 12])
def test_estimates_the_order(rng, order):
    white = rng.standard_normal((3, 10_000))
    taps = zip([0.8, -0.7, 0.4], white, strict=True)
    sources = [lfilter([1], [1, *[0] * (order - 1), tap], e) for tap, e in taps]
    mixing = random_mixing(rng, 2, 3, 30)
    assert ar_ml(mixing @ sources, mixing).diagnostics["order"] == order


def test_options_take_effect_and_convergence_is_reported(rng):
    x, mixing, sources, _ = scene(0)
    plain, low, cut = (ar_ml(x, mixing, **o) for o in ({}, {"order": 1}, {"iterations": 1}))
    assert low.diagnostics["order"] == 1
    assert sdr(sources, low.sources) < sdr(sources, plain.sources) - 1
    assert plain.diagnostics["converged"]
    tones = mixing @ np.sin(np.outer([0.1, 0.3, 0.35, 0.9, 2.0], np.arange(1000)))
    assert not ar_ml(tones, mixing, iterations=1).diagnostics["converged"]
    assert cut.diagnostics["iterations"] < plain.diagnostics["iterations"]
    assert plain.diagnostics["trace"] == sorted(plain.diagnostics["trace"], reverse=True)
    rough = perturb(mixing, rng.standard_normal((3, 5)), -10)
    first, again, other = (ar_ml(x, rough, refine=True, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.mixing, again.mixing)
    assert first.diagnostics["iterations"] != other.diagnostics["iterations"]


@pytest.mark.parametrize("method", ["ar_ml", "ar_framed"])
@pytest.mark.parametrize("name", ["order", "iterations"])
@pytest.mark.parametrize("value", [0, 2.5, 10**7])
def test_bad_options_are_refused(method, name, value):
    x, mixing, *_ = scene(0, n_samples=300)
    with pytest.raises(ValueError, match=f"{name} must be"):
        ubss.separate(x, mixing, method=method, **{name: value})


@given(seed=st.integers(0, 1000), order=st.integers(1, 32), refine=st.booleans())
@settings(max_examples=8)
def test_any_order_reproduces_the_mixture(seed, order, refine):
    x, mixing, *_ = scene(seed, 2, 3, 300)
    found = ar_ml(x, mixing, order=order, noise_var=0, refine=refine, iterations=10)
    np.testing.assert_allclose(found.mixing @ found.sources, x, atol=1e-7)


@pytest.mark.parametrize("kind", ["plain", "noisy", "oversampled"])
def test_a_saved_model_streams_as_it_separates(rng, tmp_path, kind):
    _, mixing, sources, _ = scene(1)
    sources = steep_sources(kind, rng, 5) if kind == "oversampled" else sources
    x = mixing @ sources + (kind == "noisy") * rng.standard_normal((3, sources.shape[1]))
    whole = ubss.separate(x, mixing, method="ar_ml")
    whole.model.save(tmp_path / "model.npz")
    model = ubss.load(tmp_path / "model.npz")
    assert kind == "oversampled" or model.latency < 1000
    found = np.hstack(list(model.stream(np.array_split(x, 37, axis=1))))
    np.testing.assert_allclose(found, whole.sources, atol=1e-4 * sources.std())


@pytest.mark.slow
def test_many_channels_take_a_bounded_number_of_steps(rng):
    x, mixing, sources, _ = scene(0, 64, 8, 15_000)
    x += 0.1 * x.std() * rng.standard_normal(x.shape)
    found = second_order(x, n_sources=8)
    assert found.diagnostics["iterations"] < 300
    floor = sdr(sources, np.linalg.pinv(mixing) @ x)
    assert sdr(sources, ar_ml(x, found.mixing).sources, permute=True) > floor - 3


def test_estimates_the_noise_of_each_channel(rng):
    x, mixing, *_ = scene(2, 3, 2, 20_000)
    variances = np.array([0.05, 0.2, 0.5])
    noisy = x + np.sqrt(variances)[:, None] * rng.standard_normal(x.shape)
    np.testing.assert_allclose(ar_ml(noisy, mixing).diagnostics["noise_var"], variances, rtol=0.25)
    assert ar_ml(noisy, mixing, noise_var=0.3).diagnostics["noise_var"] == [0.3] * 3


@pytest.mark.parametrize("size", [(2, 1), (2, 2), (3, 3), (5, 3)])
def test_inverts_a_clean_mixture_of_few_sources(size):
    x, mixing, sources, _ = scene(0, *size)
    np.testing.assert_allclose(ar_ml(x, mixing).sources, sources, atol=1e-8)


@given(
    seed=st.integers(0, 1000),
    size=st.sampled_from([(2, 3), (2, 6), (3, 5), (3, 8), (4, 2)]),
    n_samples=st.integers(32, 700),
    scale=st.sampled_from([1e-9, 1e9]),
)
def test_reproduces_the_mixture_in_any_units(seed, size, n_samples, scale):
    x, mixing, *_ = scene(seed, *size, n_samples)
    plain, scaled = ar_ml(x, mixing, noise_var=0), ar_ml(x * scale, mixing * 3, noise_var=0)
    np.testing.assert_allclose(mixing @ plain.sources, x, atol=1e-8)
    np.testing.assert_allclose(scaled.sources * 3 / scale, plain.sources, atol=1e-3 * x.std())
    json.dumps(plain.diagnostics, allow_nan=False)


@pytest.mark.parametrize("kind", ["tones", "band-limited", "gap", "many"])
def test_beats_the_pseudo_inverse_on_awkward_sources(kind):
    _, mixing, sources, _ = scene(3, *((2, 5) if kind == "many" else (3, 5)))
    if kind == "tones":
        sources = np.sin(np.outer([0.1, 0.3, 0.35, 0.9, 2.0], np.arange(5000)))
    elif kind == "band-limited":
        sources = sosfilt(butter(12, 0.6, output="sos"), sources)
    elif kind == "gap":
        sources[:, 1500:3500] = 0
    x = mixing @ sources
    assert sdr(sources, ar_ml(x, mixing).sources) > sdr(sources, np.linalg.pinv(mixing) @ x) + 2


def steep_sources(kind, rng, n_sources, n_samples=4000):
    time = np.linspace(0, 8, n_samples)
    if kind == "walks":
        return rng.standard_normal((n_sources, n_samples)).cumsum(axis=1)
    if kind == "textbook":
        waves = np.sin(2 * time), square(3 * time), sawtooth(6.3 * time), np.sin(11 * time)
        return np.array([*waves, square(17 * time)])[:n_sources]
    sources = ar_sources(rng, n_sources, n_samples)[0]
    sources /= sources.std(axis=1, keepdims=True)
    if kind == "oversampled":
        return resample_poly(sources, 8, 1, axis=1)[:, :n_samples]
    return sources + 3 * np.sin(rng.uniform(0.2, 1, (n_sources, 1)) * time)


@pytest.mark.parametrize(
    ("kind", "gain"), [("walks", -1), ("drift", 1), ("oversampled", 2), ("textbook", 5)]
)
def test_power_near_zero_frequency_does_not_sink_it_below_the_pseudo_inverse(rng, kind, gain):
    gains = []
    for _ in range(6):
        sources, mixing = steep_sources(kind, rng, 5), random_mixing(rng, 3, 5)
        x = mixing @ sources
        found = ar_ml(x, mixing).sources
        gains.append(sdr(sources, found) - sdr(sources, np.linalg.pinv(mixing) @ x))
    assert np.mean(gains) > gain


@pytest.mark.parametrize("kind", ["walks", "drift", "oversampled", "textbook"])
@pytest.mark.parametrize("size", [(3, 3), (4, 2)])
def test_inverts_a_clean_mixture_of_few_steep_sources(rng, kind, size):
    sources, mixing = steep_sources(kind, rng, size[1]), random_mixing(rng, *size)
    np.testing.assert_allclose(ar_ml(mixing @ sources, mixing).sources, sources, atol=1e-8)


@given(
    seed=st.integers(0, 1000),
    kind=st.sampled_from(["walks", "drift", "oversampled"]),
    size=st.sampled_from([(2, 3), (3, 5), (4, 2)]),
    n_samples=st.integers(32, 1500),
    scale=st.sampled_from([1e-9, 1e9]),
)
def test_reproduces_a_steep_mixture_in_any_units(seed, kind, size, n_samples, scale):
    rng = np.random.default_rng(seed)
    mixing = random_mixing(rng, *size)
    x = mixing @ steep_sources(kind, rng, size[1], n_samples)
    found = ar_ml(x * scale, mixing, noise_var=0)
    np.testing.assert_allclose(mixing @ found.sources / scale, x, atol=1e-7)


def test_refines_the_matrix_of_oversampled_sources(rng):
    sources, mixing = steep_sources("oversampled", rng, 3), random_mixing(rng, 3, 3, 30)
    rough = perturb(mixing, rng.standard_normal((3, 3)), -15)
    found = ar_ml(mixing @ sources, rough, refine=True).mixing
    assert matrix_error(mixing, found).squared < matrix_error(mixing, rough).squared / 3


def test_a_long_silence_before_oversampled_sources_does_no_harm(rng):
    sources, mixing = steep_sources("oversampled", rng, 3), random_mixing(rng, 2, 3)
    x = np.pad(mixing @ sources, ((0, 0), (70_000, 0)))
    found = ar_ml(x, mixing, noise_var=0, stationary=True)
    assert found.diagnostics["slow_share"] > 0
    np.testing.assert_allclose(mixing @ found.sources, x, atol=1e-7)


def test_refines_a_matrix_under_drift(rng):
    sources, mixing = steep_sources("drift", rng, 3), random_mixing(rng, 3, 3, 30)
    rough = perturb(mixing, rng.standard_normal((3, 3)), -20)
    assert matrix_error(mixing, ar_ml(mixing @ sources, rough, refine=True).mixing).squared < 1e-3


@pytest.mark.parametrize("seed", [9, 10])  # the likeliest models silence the first sine
def test_gives_each_line_to_its_own_source(seed):
    rng = np.random.default_rng(seed)
    phases = rng.uniform(0.02, 0.3, (5, 1)) * np.arange(5000) + rng.uniform(0, 7, (5, 1))
    waves = np.sin, square, sawtooth, lambda phase: sawtooth(phase, 0.5), np.sin
    sources = np.array([wave(phase) for wave, phase in zip(waves, phases, strict=True)])
    sources /= sources.std(axis=1, keepdims=True)
    mixing = random_mixing(rng, 3, 5)
    assert sdr(sources, ar_ml(mixing @ sources, mixing).sources) > 12


def test_follows_speech_frame_by_frame(rng):
    sources, mixing = speech_sources(rng, load_corpus(None), 5), random_mixing(rng, 3, 5, 20)
    sources[:, :3000] = 0
    x = mixing @ sources
    found = ar_ml(x, perturb(mixing, rng.standard_normal((3, 5)), -20), refine=True)
    assert found.diagnostics["frame"] == 1024
    assert not found.sources[:, :1000].any()
    steady = ar_ml(x, mixing, stationary=True)
    assert steady.diagnostics["frame"] is None
    assert sdr(sources, found.sources) > sdr(sources, steady.sources) + 1
    assert sdr(sources, found.sources) > sdr(sources, ar_kalman(x, mixing, frame=512).sources)


def test_survives_a_fade_into_underflow():
    x, mixing, *_ = scene(5)
    x *= 0.8 ** np.maximum(np.arange(5000) - 1500, 0)
    found = ar_ml(x, mixing, noise_var=0).sources
    np.testing.assert_allclose(mixing @ found, x, atol=1e-8)


@pytest.mark.usefixtures("one_core")
def test_long_input_goes_in_blocks_that_leave_no_seam():
    x, mixing, *_ = scene(4, n_samples=600_000)
    shares = []
    ar_ml(x[:, :1000].copy(), mixing)  # compiles
    tracemalloc.start()
    fitted = module.ar_ml(x, mixing)
    found = fitted.whole(x, np.asarray, {}, shares.append)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < found.nbytes + 20e6
    assert shares == sorted(shares) and shares[-1] == 1
    np.testing.assert_allclose(found, fitted.separate(x, {}), atol=1e-5)


def test_refuses_a_few_samples():
    x, mixing, *_ = scene(0, n_samples=20)
    with pytest.raises(ValueError, match="too short"):
        ar_ml(x, mixing)


def test_a_glitch_does_not_spread_over_the_low_band(rng):
    sources, mixing = steep_sources("oversampled", rng, 5), random_mixing(rng, 3, 5)
    x = mixing @ sources
    fitted, late = module.ar_ml(x, mixing), np.s_[:, x.shape[1] // 2 :]
    plain = sdr(sources[late], fitted.run(x).sources[late])
    x[0, 300:305] += 1000 * x.std()
    assert sdr(sources[late], fitted.run(x).sources[late]) > plain - 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_long_bands_with_steep_edges_are_separated(seed):
    rng = np.random.default_rng(seed)
    edges = 0.05 + 0.1 * np.arange(5)[:, None] + [0, 0.2]
    filters = [butter(6, each, "band", output="sos") for each in edges]
    sources = np.array([sosfilt(each, rng.standard_normal(60_000)) for each in filters])
    mixing = random_mixing(rng, 3, 5)
    assert sdr(sources, ar_ml(mixing @ sources, mixing).sources) > 12  # the pseudo-inverse gives 2
