"""Fitted models: other data, streams, images and files, for every method."""

import json
import pickle
import zipfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import ubss
from tests.scenes import PANNING
from tests.scenes import WIDE as A
from tests.scores import sdr
from ubss import model as module
from ubss import registry
from ubss.models.linear import Linear
from ubss.signals.ar import ar_sources
from ubss.signals.example import in_a_room, speakers
from ubss.signals.mixing import LUENGO_12, LUENGO_12_LENGTHS, mix
from ubss.signals.sparse import sparse_sources

CASES = {
    "ar_kalman": ("ar", {}),
    "ar_kalman framed": ("speech", {"frame": 512}),
    "ar_ml": ("ar", {}),
    "ar_framed": ("speech", {"order": 8}),
    "mln": ("sparse", {}),
    "disjoint": ("speech", {"stft": 1024}),
    "nondisjoint": ("sparse", {}),
    "pseudo_inverse": ("sparse", {}),
    "bernoulli_gaussian": ("sparse", {}),
    "bernoulli_gaussian taps": ("taps", {"lengths": LUENGO_12_LENGTHS}),
    "local_gaussian": ("speech", {}),
    "local_gaussian learned": ("speech", {"prior": "learned"}),
    "full_rank": ("room", {"n_sources": 3}),
    "full_rank learned": ("room", {"n_sources": 3, "prior": "learned"}),
    "ica": ("square", {}),
}


@cache
def scene(kind):
    """Sources, mixture and matrix."""
    rng = np.random.default_rng(0)
    if kind == "room":
        images = in_a_room(speakers()[:, :64_000])
        return images[:, 0], images.sum(axis=0), None
    if kind == "taps":
        sources = sparse_sources(rng, 2, 5000, 0.85)
        x = mix(LUENGO_12, sources, LUENGO_12_LENGTHS)
        return sources, x + 0.01 * rng.standard_normal(x.shape), LUENGO_12
    if kind == "square":
        sources = rng.uniform(-1, 1, (2, 5000))
        return sources, A[:, ::2] @ sources, None
    sources = {
        "ar": lambda: ar_sources(rng, 3, 5000)[0],
        "sparse": lambda: sparse_sources(rng, 3, 5000, 0.9),
        "speech": lambda: speakers()[:, :32_000],
    }[kind]()
    return sources, A @ sources + 0.01 * rng.standard_normal((2, sources.shape[1])), A


@cache
def fitted(case):
    kind, options = CASES[case]
    sources, x, mixing = scene(kind)
    return sources, x, ubss.separate(x, mixing, method=case.split()[0], **options)


def pieces(x, most):
    cuts = np.cumsum(np.random.default_rng(1).integers(0, most, x.shape[1]))
    return np.split(x, cuts[cuts < x.shape[1]], axis=1)


def test_every_method_is_among_the_cases():
    assert {case.split()[0] for case in CASES} >= registry.RECOVERY.keys() - {"duet"}


@pytest.mark.parametrize("case", CASES)
def test_a_stream_scores_as_the_whole_does_within_its_latency(case):
    sources, x, whole = fitted(case)
    found = []

    def blocks():
        given = 0
        for block in pieces(x, x.shape[1] // 10):
            yield block
            given += block.shape[1]
            assert sum(each.shape[1] for each in found) >= given - whole.model.latency

    for block in whole.model.stream(blocks()):
        found.append(block)
    streamed, at_once = (sdr(sources, s, permute=True) for s in (np.hstack(found), whole.sources))
    assert streamed == pytest.approx(at_once, abs=0.3)


@pytest.mark.parametrize("case", CASES)
def test_a_saved_model_gives_the_same_sources(case, tmp_path):
    _, x, whole = fitted(case)
    whole.model.save(tmp_path / "model.npz")
    model = ubss.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(model.separate(x).sources, whole.sources)
    assert (model.method, model.latency) == (whole.method, whole.model.latency)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(whole)).images, whole.images)


@pytest.mark.parametrize("case", CASES)
def test_other_data_keep_the_order_and_the_scale(case):
    _, x, whole = fitted(case)
    start = x.shape[1] // 2
    part, expected = whole.model.separate(x[:, start:]).sources, whole.sources[:, start:]
    gains = (part * expected).sum(axis=1) / (expected**2).sum(axis=1)
    np.testing.assert_allclose(gains, 1, atol=0.15)
    for n_samples in 1, 300:
        silent = whole.model.separate(np.zeros((len(x), n_samples))).sources
        np.testing.assert_allclose(silent, np.zeros((len(part), n_samples)), atol=0.1)


@pytest.mark.parametrize("case", ["mln", "bernoulli_gaussian taps", "full_rank", "ica"])
def test_images_add_up_to_the_mixture(case):
    sources, x, whole = fitted(case)
    assert whole.images.shape == (len(sources), *x.shape)
    assert np.std(whole.images.sum(axis=0) - x) < 0.05 * x.std()
    streamed = np.concatenate([*whole.model.stream(pieces(x, x.shape[1] // 2), images=True)], 2)
    assert np.std(streamed - whole.images) < 0.1 * whole.images.std()


def test_large_images_are_made_by_a_second_pass_over_the_same_mixture(monkeypatch):
    _, x, whole = fitted("full_rank")
    monkeypatch.setattr(module, "_KEPT", 0)
    x = x.copy()
    first, second = whole.model.separate(x), whole.model.separate(x)
    np.testing.assert_array_equal(first.images[:, 0], whole.sources)
    x[0, 0] += 1
    with pytest.raises(ValueError, match="has changed"):
        _ = second.images


def test_data_from_other_sensors_are_refused():
    _, x, whole = fitted("mln")
    with pytest.raises(ValueError, match="for 2 channels, but the mixture has 3"):
        whole.model.separate(x[[0, 1, 1]])
    with pytest.raises(ValueError, match="transpose"):
        next(whole.model.stream([x.T]))
    with pytest.raises(ValueError, match="nan at channel 1, sample 1"):
        whole.model.separate(x * np.nan)


def test_damaged_and_newer_files_are_refused(tmp_path):
    path = tmp_path / "model.npz"
    fitted("local_gaussian")[2].model.save(path)
    whole, arrays = path.read_bytes(), dict(np.load(path))
    with zipfile.ZipFile(path) as archive:
        last = archive.infolist()[1].header_offset - 1
    flipped = whole[:last] + bytes([whole[last] ^ 1]) + whole[last + 1 :]
    for content in b"", b"model", whole[:-40], flipped:
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged, or is not a model"):
            ubss.load(path)
    np.savez(path, **arrays | {"array_0": np.zeros(1)})
    with pytest.raises(ValueError, match="array_0 has changed"):
        ubss.load(path)
    np.savez(path, ubss=json.dumps({"format": 99}))
    with pytest.raises(ValueError, match=r"format 99.*upgrade"):
        ubss.load(path)


def test_a_function_is_a_method(tmp_path):
    def ridge(x, mixing, noise_var=None, weight=1.0):
        return mixing.T @ np.linalg.solve(mixing @ mixing.T + weight * noise_var * np.eye(2), x)

    _, x, _ = scene("sparse")
    found = ubss.separate(x, A, method=ridge, noise_var=0.5, weight=2)
    np.testing.assert_allclose(found.sources, ridge(x, A, 1.0))
    assert found.method == "ridge"
    assert ubss.separate(x, method=ridge, noise_var=0.1).sources.shape == (3, 5000)
    with pytest.raises(ValueError, match="no option 'wieght'"):
        ubss.separate(x, A, method=ridge, wieght=2)
    with pytest.raises(ValueError, match=r"expected real sources of shape \(3, 5000\)"):
        ubss.separate(x, A, method=lambda x, mixing: x)
    with pytest.raises(ValueError, match="cannot be saved"):
        found.model.save(tmp_path / "model.npz")


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("stored_models/*/*.npz")), ids=lambda path: path.stem
)
def test_models_of_released_formats_still_separate(path):
    sources, x, refitted = fitted(path.stem.replace("-", " "))
    stored = ubss.load(path).separate(x).sources
    assert sdr(sources, stored, permute=True) > sdr(sources, refitted.sources, permute=True) - 1


def test_streamed_images_keep_their_taps_across_blocks():
    _, x, whole = fitted("bernoulli_gaussian taps")
    sources = np.hstack([*whole.model.stream(pieces(x, 300))])
    images = np.concatenate([*whole.model.stream(pieces(x, 300), images=True)], axis=2)
    np.testing.assert_allclose(
        images.sum(axis=0), mix(whole.mixing, sources, whole.lengths), atol=0.02
    )


@pytest.mark.parametrize(("gain", "offset"), [(1, 5), (1, 0), (32768, 0), (1e-4, 3e-3)])
def test_a_model_allows_for_other_offsets_and_units(rng, gain, offset):
    spikes = rng.standard_normal((3, 8000)) * (rng.random((3, 8000)) < 0.1)
    x = PANNING @ spikes + 0.01 * rng.standard_normal((2, 8000))
    first = ubss.separate(x + 2)
    other = first.model.scaled(2).separate(gain * x + offset * np.array([[1], [-0.5]]))
    error = other.images / gain - first.images
    assert error.std() < 0.1 * first.images.std()
    np.testing.assert_allclose(other.mixing, first.mixing / 2)
    assert other.diagnostics["notes"][-1].startswith("Allowed for")


def test_a_model_stays_as_it_is_for_passages_of_its_recording(rng):
    x = [[1, 0.5], [0.3, 1]] @ np.array([np.sin(np.arange(9000) / 300), rng.laplace(size=9000)])
    x[0, 100] = 1e7
    model = ubss.fit(x)
    assert all(model.suited_to(part) is model for part in [x, *np.split(x, 30, axis=1)])


def test_an_estimate_that_is_not_finite_is_refused(rng):
    model = ubss.fit(rng.standard_normal((2, 100)), np.eye(2), method="pseudo_inverse")
    broken = Linear(mixing=model.separator.mixing, unmixing=np.full((2, 2), np.nan))
    with pytest.raises(ubss.Declined, match="NaN"):
        replace(model, separator=broken).separate(np.ones((2, 10)))
