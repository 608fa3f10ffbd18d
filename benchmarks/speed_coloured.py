"""The AR smoother and `ar_ml` are timed beside statsmodels' smoother and its maximum-likelihood
fit, which is given a low order and only five steps."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import peers
from harness import Case, within
from statsmodels.tsa.statespace import kalman_smoother as ks
from statsmodels.tsa.statespace.mlemodel import MLEModel
from statsmodels.tsa.statespace.tools import constrain_stationary_univariate

import ubss
from ubss.experiment.data import Scene
from ubss.experiment.schema import Signals
from ubss.recovery.ar_smoother import ar_smoother

NOISE = 0.01
PEER_ORDER, PEER_STEPS = 3, 5  # a low order and an early stop, both in the peer's favour


def make(rng: np.random.Generator, n_sensors: int, n_sources: int, n_samples: int) -> Scene:
    signals = Signals(kind="ar", n_sensors=n_sensors, n_sources=n_sources, n_samples=n_samples)
    return Scene(signals, int(rng.integers(2**31)), 0)


def load(engine: ks.KalmanSmoother, scene: Scene, ar: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Put the models into a statsmodels engine. Returns which states are the sources."""
    model = peers.state_space(scene.clean, scene.mixing, ar, NOISE)
    peers.set_matrices(engine, model)
    engine.initialize_stationary()
    return model.design.any(axis=0)


def statsmodels_smoother(
    scene: Scene, ar: tuple[np.ndarray, np.ndarray] | None = None
) -> np.ndarray:
    ar = ar or scene.ar
    engine = ks.KalmanSmoother(len(scene.clean), ar[0].size, smoother_output=ks.SMOOTHER_STATE)
    engine.bind(np.array(scene.clean, order="F"))
    sources = load(engine, scene, ar)
    return engine.smooth().smoothed_state[sources]


class Mixture(MLEModel):
    """Parameters are each source's log variance and unconstrained partial correlations."""

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene.clean.T, len(scene.sources) * PEER_ORDER)
        self.scene = scene

    def models(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = params.reshape(-1, PEER_ORDER + 1)
        coefficients = [constrain_stationary_univariate(row[1:]) for row in rows]
        return np.array(coefficients), np.exp(rows[:, 0])

    def update(self, params: np.ndarray, **options: bool) -> None:
        load(self.ssm, self.scene, self.models(super().update(params, **options)))


def statsmodels_fit(scene: Scene) -> np.ndarray:
    model, start = Mixture(scene), np.zeros(len(scene.sources) * (PEER_ORDER + 1))
    with warnings.catch_warnings(action="ignore"):
        params = model.fit(
            start, maxiter=PEER_STEPS, disp=False, return_params=True, low_memory=True
        )
    return statsmodels_smoother(scene, model.models(params))


def smooth(scene: Scene) -> np.ndarray:
    return ar_smoother(scene.clean, scene.mixing, ar=scene.ar, noise_var=NOISE).sources


def known(scene: Scene) -> np.ndarray:
    return ubss.separate(scene.clean, scene.mixing, method="ar_ml").sources


def refined(scene: Scene) -> np.ndarray:
    rough = scene.observe(None, -20).mixing
    return ubss.separate(scene.clean, rough, method="ar_ml", refine=True).sources


def blind(scene: Scene) -> np.ndarray:
    return ubss.separate(scene.clean, method="ar_ml", n_sources=len(scene.sources)).sources


def framed(scene: Scene) -> np.ndarray:
    return ubss.separate(scene.clean, scene.mixing, method="ar_framed").sources


def streamed(scene: Scene) -> np.ndarray:
    model = ubss.fit(scene.clean, scene.mixing, method="ar_ml")
    return np.hstack(list(model.stream(np.split(scene.clean, 100, axis=1))))


def same(_: Scene, found: np.ndarray, other: np.ndarray) -> str:
    return within(found, other, 1e-4)


def both_sdr(scene: Scene, *estimates: np.ndarray) -> str:
    scores = (ubss.bss_eval(scene.sources, e, filter_length=1).sdr.mean() for e in estimates)
    return "SDR {:.1f} dB against {:.1f} dB".format(*scores)


def cases() -> Iterator[Case]:
    def case(path: str, size: tuple[int, int, int], *rest: object) -> Case:
        draw = partial(make, n_sensors=size[0], n_sources=size[1], n_samples=size[2])
        return Case(path, "{}×{}, {:,} samples".format(*size), draw, *rest)

    for size in (2, 3, 500), (3, 5, 5000), (4, 8, 5000):
        yield case("AR smoother", size, smooth, {"statsmodels": statsmodels_smoother}, same)
    for size in (2, 3, 500), (3, 5, 5000):
        yield case("`ar_ml`", size, known, {"statsmodels": statsmodels_fit}, both_sdr)
    yield case("`ar_ml`", (3, 5, 1_000_000), known)
    yield case("`ar_ml`", (8, 16, 20_000), known)
    yield case("`ar_ml`", (64, 8, 15_000), known)
    yield case("`ar_ml`, stream of 50-sample blocks", (3, 5, 5000), streamed)
    yield case("`ar_framed`", (3, 5, 32_000), framed)
    yield case("`ar_ml`, `refine=True`", (3, 5, 5000), refined)
    yield case("`ar_ml`, only Q known", (3, 5, 5000), blind)
