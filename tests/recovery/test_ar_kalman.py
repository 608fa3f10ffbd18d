import json
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag, khatri_rao, toeplitz
from statsmodels.tsa.statespace.kalman_filter import KalmanFilter

import ubss
from tests.scenes import ar_scene
from tests.scores import nmse
from ubss.errors import Declined
from ubss.recovery.ar_kalman import ar_kalman_unrepaired
from ubss.signals.mixing import random_mixing
from ubss.signals.speech import load_corpus, speech_sources

scene = partial(ar_scene, n_samples=1500)


def separate(x, mixing, **options):
    return ubss.separate(x, mixing, method="ar_kalman", **options)


def table_one(x, mixing, order=3, ar=None, noise_var=None):
    """The paper's steps on dense matrices, with statsmodels as the filter."""
    n, power = x.shape[1], np.mean(x**2)
    if ar is None:
        lagged = [(x[:, k:] @ x[:, : n - k].T).ravel() / n for k in range(order + 1)]
        ar = [], []
        for r in np.linalg.pinv(khatri_rao(mixing, mixing)) @ np.transpose(lagged):
            if (least := np.linalg.eigvalsh(toeplitz(r))[0]) <= 0:
                r[0] += 1e-6 * power - 2 * least
            ar[0].append(np.linalg.solve(toeplitz(r[:-1]), r[1:]))
            ar[1].append(r[0] - ar[0][-1] @ r[1:])
    order = len(ar[0][0])
    phi = block_diag(*(np.vstack([np.eye(order)[1:], alpha[::-1]]) for alpha in ar[0]))
    newest = np.eye(order)[-1]
    drive = np.diag(np.kron(ar[1], newest))
    engine = KalmanFilter(len(x), len(phi), tolerance=0)
    engine.bind(np.asfortranarray(x))
    engine["transition"], engine["design"] = phi, np.kron(mixing, newest)
    engine["selection"], engine["state_cov"] = np.eye(len(phi)), drive
    engine["obs_cov"] = (noise_var or 0.01 * np.mean(ar[1])) * np.eye(len(x))
    engine.initialize_known(np.zeros(len(phi)), power * phi @ phi.T + drive)
    return engine.filter().filtered_state[order - 1 :: order]


def assert_close(found, expected, tolerance=1e-7):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())


@given(
    seed=st.integers(0, 10_000),
    size=st.sampled_from([(2, 1), (2, 2), (2, 3), (3, 5), (3, 6), (4, 2), (4, 8), (7, 9)]),
    order=st.integers(1, 6),
    n_samples=st.integers(40, 1500),
    noise_var=st.sampled_from([None, 0, 0.3]),
)
def test_agrees_with_statsmodels(seed, size, order, n_samples, noise_var):
    x, mixing, _, _ = scene(seed, *size, n_samples=n_samples, order=4)
    found = separate(x, mixing, order=order, noise_var=noise_var).sources
    assert_close(found, table_one(x, mixing, order, noise_var=noise_var))


@pytest.mark.parametrize("size", [(3, 5), (2, 5), (8, 20)])
def test_given_models_need_no_khatri_rao_rank(size):
    x, mixing, _, ar = scene(1, *size, n_samples=400, order=10 if size[1] < 20 else 3)
    assert_close(separate(x, mixing, ar=ar).sources, table_one(x, mixing, ar=ar))


def test_a_response_that_outlasts_its_piece_of_the_signal_is_kept(rng):
    ar = np.array([[0.999], [0.99], [0.995]]), np.array([1e-3, 1e-2, 1e-2])
    x, mixing = rng.normal(size=(2, 9000)), random_mixing(rng, 2, 3)
    found = separate(x, mixing, ar=ar, noise_var=4.0).sources
    assert_close(found, table_one(x, mixing, ar=ar, noise_var=4.0))


@pytest.mark.parametrize(
    ("n_samples", "frame", "order"), [(4000, 512, 3), (2000, 512, 10), (700, 301, 2), (2700, 20, 1)]
)
def test_frames_are_filtered_alone_and_joined_by_a_hann_window(rng, n_samples, frame, order):
    mixing = random_mixing(rng, 3, 5)
    x = mixing @ speech_sources(rng, load_corpus(None), 5)[:, :n_samples]
    window = np.sin(np.pi * (np.arange(frame) + 0.5) / frame) ** 2
    total, weight = np.zeros((5, n_samples)), np.zeros(n_samples)
    for start in [*range(0, n_samples - frame, frame // 2), n_samples - frame]:
        span = slice(start, start + frame)
        total[:, span] += window * table_one(x[:, span], mixing, order)
        weight[span] += window
    assert_close(separate(x, mixing, order=order, frame=frame).sources, total / weight, 1e-6)


def test_a_frame_longer_than_the_signal_takes_it_whole():
    x, mixing, _, _ = scene(0, n_samples=300)
    assert_close(separate(x, mixing, frame=512).sources, separate(x, mixing).sources, 1e-8)


def streamed(model, x, sizes):
    chunks = np.split(x, np.cumsum(sizes), axis=1)
    return np.hstack(list(model.stream(chunk for chunk in chunks if chunk.size)))


@given(
    seed=st.integers(0, 1000),
    frame=st.sampled_from([None, 64, 101]),
    sizes=st.lists(st.integers(1, 300), min_size=1, max_size=12),
)
def test_a_stream_equals_the_whole_signal(seed, frame, sizes):
    x, mixing, _, _ = scene(seed, n_samples=700 + seed)
    model = ubss.fit(x, mixing, method="ar_kalman", frame=frame)
    assert_close(streamed(model, x, sizes), model.separate(x).sources, 1e-12)


def test_a_saved_model_answers_each_sample_at_once(tmp_path):
    x, mixing, _, ar = scene(0, n_samples=400)
    for options in {}, {"ar": ar}:
        ubss.fit(x, mixing, method="ar_kalman", **options).save(tmp_path / "model.npz")
        model = ubss.load(tmp_path / "model.npz")
        samples = list(model.stream(x.T[:, :, None]))
        assert model.latency == 0 and len(samples) == 400
        assert_close(np.hstack(samples), table_one(x, mixing, **options))


def test_a_saved_framed_model_separates_other_data(tmp_path):
    x, mixing, _, _ = scene(0)
    ubss.fit(x[:, :300], mixing, method="ar_kalman", frame=128).save(tmp_path / "model.npz")
    found = ubss.load(tmp_path / "model.npz").separate(x).sources
    assert_close(found, separate(x, mixing, frame=128).sources, 1e-12)


def test_true_models_beat_estimated_ones_and_those_beat_mln():
    errors = []
    for seed in range(10):
        x, mixing, sources, ar = scene(seed, n_samples=5000)
        found = separate(x, mixing, ar=ar), separate(x, mixing)
        mln = ubss.separate(x, mixing, method="mln")
        errors.append([nmse(sources, each.sources).mean() for each in (*found, mln)])
    assert (np.diff(np.mean(errors, axis=0)) > 1).all()


@pytest.mark.parametrize("frame", [None, 256])
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_scales_with_the_input(scale, frame):
    x, mixing, _, (alpha, variances) = scene(2)
    for options, scaled in [
        ({}, {}),
        ({"noise_var": 0.1}, {"noise_var": 0.1 * scale**2}),
        ({"ar": (alpha, variances)}, {"ar": (alpha, variances * scale**2)}),
    ]:
        expected = scale * separate(x, mixing, frame=frame, **options).sources
        assert_close(separate(scale * x, mixing, frame=frame, **scaled).sources, expected)


def test_sources_take_the_scale_and_sign_of_their_columns():
    x, mixing, _, (alpha, variances) = scene(3)
    gains = np.array([1e-6, -2, 1, 1e6, -0.5])
    for ar, scaled in (None, None), ((alpha, variances), (alpha, variances / gains**2)):
        found = separate(x, mixing * gains, ar=scaled).sources
        assert_close(found * gains[:, None], separate(x, mixing, ar=ar).sources)


@pytest.mark.parametrize("frame", [None, 256])
@pytest.mark.parametrize("noise_var", [None, 0.01])
def test_survives_digital_silence(frame, noise_var):
    _, mixing, sources, _ = scene(4, n_samples=6000)
    sources[:, :1000] = sources[:, 2000:5000] = sources[0] = 0
    x = mixing @ sources
    result = separate(x, mixing, frame=frame, noise_var=noise_var)
    assert not result.sources[:, :1000].any()
    assert np.abs(result.sources[:, 4000:5000]).max() < 1e-6
    assert (result.sources**2).sum() < 10 * (x**2).sum()
    assert result.diagnostics["min_variance"] > 0


def test_repairs_are_counted_and_without_them_the_filter_fails():
    failures = 0
    for seed in range(20):
        x, mixing, sources, _ = scene(seed)
        lagged = [(x[:, k:] @ x[:, : 1500 - k].T).ravel() for k in range(4)]
        correlations = np.linalg.pinv(khatri_rao(mixing, mixing)) @ np.transpose(lagged)
        invalid = sum(np.linalg.eigvalsh(toeplitz(r))[0] <= 0 for r in correlations)
        repaired, literal = separate(x, mixing), ar_kalman_unrepaired(x, mixing)
        assert repaired.diagnostics["repairs"] == invalid
        assert repaired.diagnostics["max_pole_radius"] < 1
        assert repaired.diagnostics["min_variance"] > 0
        assert (repaired.sources**2).sum() < 10 * (x**2).sum()
        assert literal.diagnostics["repairs"] == 0
        if not invalid:
            assert_close(literal.sources, repaired.sources)
        failures += not nmse(sources, literal.sources).mean() < 0
    assert failures >= 2


def test_delta_is_raised_where_the_models_contradict_the_mixture(rng):
    mixing = np.array([[1, 0.99], [0, np.sqrt(1 - 0.99**2)]])
    x, ar = rng.normal(size=(2, 500)), (np.array([[0.5], [-0.2]]), np.ones(2))
    assert (table_one(x, mixing, ar=ar) ** 2).sum() > 10 * (x**2).sum()
    result = separate(x, mixing, ar=ar)
    assert (result.sources**2).sum() <= 10 * (x**2).sum()
    raised = result.diagnostics["delta"]
    assert_close(result.sources, table_one(x, mixing, ar=ar, noise_var=raised))
    assert_close(separate(x, mixing, ar=ar, noise_var=0.01).sources, table_one(x, mixing, ar=ar))


def test_diagnostics_describe_the_matrix_and_the_models():
    x, mixing, _, (alpha, _) = scene(5, order=3)
    found = separate(x, mixing, ar=(alpha, [2, 3, 0.5, 4, 5])).diagnostics
    assert json.loads(json.dumps(found)) == {
        "models": 5,
        "repairs": 0,
        "delta": 0.01,
        "khatri_rao_rank": 5,
        "khatri_rao_condition": pytest.approx(np.linalg.cond(khatri_rao(mixing, mixing))),
        "observable": True,
        "max_pole_radius": pytest.approx(max(abs(np.roots([1, *-a])).max() for a in alpha)),
        "min_variance": pytest.approx(0.5),
    }
    alike = separate(x, mixing, ar=(alpha[[0] * 5], np.ones(5)))
    assert alike.diagnostics["observable"] is False


def test_too_many_sources_are_declined_with_a_method_that_can_do_more():
    x, mixing, _, _ = scene(0, 2, 4)
    with pytest.raises(Declined, match=r"M\(M\+1\)/2 = 3.*local_gaussian"):
        separate(x, mixing)


def test_a_khatri_rao_product_of_low_rank_is_declined():
    x, mixing, _, _ = scene(0, 2, 4)
    lift = np.array([[1, 0], [0, 1], [1, 1]])
    with pytest.raises(Declined, match="rank 3"):
        separate(lift @ x, lift @ mixing)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 0}, "order must be"),
        ({"order": 2.5}, "order must be"),
        ({"order": 200}, "lower the order"),
        ({"frame": 3}, "frame must be"),
        ({"ar": 3}, "no such pair"),
        ({"ar": (np.zeros((4, 2)), np.ones(4))}, "got shapes"),
        ({"ar": (np.zeros((5, 2)), np.zeros(5))}, "positive"),
        ({"ar": (np.full((5, 2), np.nan), np.ones(5))}, "finite"),
        ({"ar": (np.ones((5, 2)), np.ones(5))}, "stable"),
    ],
)
def test_bad_options_are_refused(options, message):
    x, mixing, _, _ = scene(0)
    with pytest.raises(ValueError, match=message):
        separate(x, mixing, **options)


def test_a_signal_shorter_than_the_order_is_refused():
    x, mixing, _, _ = scene(0, n_samples=8)
    with pytest.raises(ValueError, match="too short"):
        separate(x, mixing, order=10)
