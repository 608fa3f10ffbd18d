"""The methods for sparse sources beside scikit-learn and plain numpy."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Case
from quality_sparse import Trial, draw
from scipy import sparse
from scipy.linalg import toeplitz
from sklearn.decomposition import sparse_encode
from sklearn.linear_model import Lasso
from sklearn.mixture import GaussianMixture

import ubss
from ubss.metrics.matrix import matrix_error


def plain_mdl(trial: Trial) -> np.ndarray:
    """The paper's count, angles and amplitudes under the literal reading, in vectorised numpy."""
    x, n = trial.x, trial.x.shape[1]
    phasor = (x[0] + 1j * x[1]) ** 2 / (x**2).sum(axis=0)
    lags, power = np.empty(48, complex), np.ones(n, complex)
    for k in range(48):
        lags[k] = power.mean()
        power *= phasor
    values = np.linalg.eigvalsh(toeplitz(lags[:8]))
    costs = [
        n * (8 - k) * (np.log(values[:-k].mean()) - np.log(values[:-k]).mean())
        + k * (16 - k) / 2 * np.log(n)
        for k in range(1, 8)
    ]
    spectrum = np.fft.irfft(lags.conj() * (1 - np.arange(48) / 48), 4096)
    peaks = np.flatnonzero((spectrum > np.roll(spectrum, 1)) & (spectrum >= np.roll(spectrum, -1)))
    angles = np.pi / 4096 * peaks[np.argsort(-spectrum[peaks])[: 1 + np.argmin(costs)]]
    directions = np.array([np.cos(angles), np.sin(angles)])
    along = (directions.T @ x) ** 2
    member = (along == along.max(axis=0)) & (
        along > np.cos(np.radians(8)) ** 2 * (x**2).sum(axis=0)
    )
    energy = np.vecdot(along, member) / member.sum(axis=1)
    return directions * np.sqrt(np.maximum(energy - trial.noise_var, 0))


def gaussian_mixture(trial: Trial) -> int:
    """The count by BIC, over the orders ours visits: 1 to one more than the truth.

    Each order gets one component per column, and one for silence.
    """
    samples, orders = trial.x.T.copy(), range(1, trial.mixing.shape[1] + 2)
    with warnings.catch_warnings(action="ignore"):
        return min(
            orders, key=lambda d: GaussianMixture(d + 1, random_state=0).fit(samples).bic(samples)
        )


def lasso(trial: Trial) -> np.ndarray:
    """L1 recovery, with a threshold of the noise level times the mean column norm."""
    (m, n), q = trial.x.shape, len(trial.lengths)
    threshold = np.sqrt(trial.noise_var) * np.linalg.norm(trial.mixing, axis=0).mean()
    with warnings.catch_warnings(action="ignore"):
        if max(trial.lengths) == 1:
            return sparse_encode(trial.x.T, trial.mixing.T, algorithm="lasso_cd", alpha=threshold).T
        filters = np.split(trial.mixing, np.cumsum(trial.lengths)[:-1], axis=1)
        blocks = [
            [sparse.diags(f[i], -np.arange(f.shape[1]), (n, n)) for f in filters] for i in range(m)
        ]
        solver = Lasso(threshold / (m * n), fit_intercept=False)
        return solver.fit(sparse.bmat(blocks, "csc"), trial.x.ravel()).coef_.reshape(q, n)


def identify(trial: Trial) -> ubss.Identification:
    return ubss.identify(trial.x, method="bernoulli_gaussian", convolutive=max(trial.lengths) > 1)


def same_matrix(_: Trial, found: ubss.Identification, other: np.ndarray) -> str:
    assert matrix_error(other, found.mixing).squared < 1e-12
    return "same matrix"


def counts(trial: Trial, found: ubss.Identification, other: int) -> str:
    return f"{trial.mixing.shape[1]} columns: ours finds {found.mixing.shape[1]}, the peer {other}"


def errors(trial: Trial, found: ubss.Separation, other: np.ndarray) -> str:
    ours, theirs = (
        10 * np.log10(np.sum((estimate - trial.sources) ** 2) / np.sum(trial.sources**2))
        for estimate in (found.sources, other)
    )
    return f"NMSE {ours:.1f} dB, the peer's {theirs:.1f} dB"


def cases() -> Iterator[Case]:
    for n in 1000, 10_000, 1_000_000:
        yield Case(
            "`identify`, `mdl`",
            f"(11), {n:,} samples",
            partial(draw, matrix="(11)", snr=30, n_samples=n),
            lambda t: ubss.identify(t.x, method="mdl", noise_var=t.noise_var),
            {"plain numpy": plain_mdl},
            same_matrix,
        )
    sizes = [("(11)", 1000), ("(11)", 10_000), ("(12)", 10_000), ("3×6", 10_000), ("2×4", 200_000)]
    for matrix, n in sizes:
        yield Case(
            "`identify`, `bernoulli_gaussian`",
            f"{matrix}, {n:,} samples",
            partial(draw, matrix=matrix, snr=20, n_samples=n),
            identify,
            {"scikit-learn GaussianMixture with BIC": gaussian_mixture},
            counts,
            2,
        )
    for matrix, n in sizes:
        yield Case(
            "`separate`, `bernoulli_gaussian`",
            f"{matrix}, {n:,} samples",
            partial(draw, matrix=matrix, snr=20, n_samples=n),
            lambda t: ubss.separate(t.x, t.mixing, lengths=t.lengths, method="bernoulli_gaussian"),
            {"scikit-learn lasso": lasso},
            errors,
        )
