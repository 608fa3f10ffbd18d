"""The channels that a method sees: alike in level, and as many as the recording has dimensions."""

import numpy as np
import scipy  # which loads its modules when they are first used

_ALIKE = 4.0  # channels whose levels are within this factor are taken to share their units
_OWN_ALIKE = 2.0  # the same for the part of each that is its own
_ALIKE_UNDER_A_MATRIX = 30.0
_SILENT, _QUIET = 1e-8, 0.05  # the least and the most noise, over the recording's power
_ITERATIONS = 15
_ROUNDING = 1e-11  # of the power


def find_gains(covariance: np.ndarray, mixing: np.ndarray | None) -> np.ndarray:
    """The factors (M,) that make the channels' levels equal, or ones if they are alike already.

    Sensors of one kind have equal noise, which several methods make use of and any gain would undo.
    """
    levels = np.sqrt(covariance.diagonal())
    live = levels > 0
    # The inverse of a tall matrix depends on the gains, and is best with equal noise.
    tall = mixing is not None and mixing.shape[1] < len(mixing)
    if levels.max() < (_ALIKE_UNDER_A_MATRIX if tall else _ALIKE) * levels[live].min():
        return np.ones(len(levels))
    # A sensor far from every source is weak too, but what the others cannot predict of it is not.
    correlation = covariance[live][:, live] / np.outer(levels[live], levels[live])
    precision = np.linalg.inv(correlation + _ROUNDING * np.eye(live.sum())).diagonal()
    own = levels[live] / np.sqrt(np.abs(precision))
    if own.max() < _OWN_ALIKE * own.min():
        return np.ones(len(levels))
    typical = np.exp(np.log(levels[live]).mean())
    return typical / np.where(live, levels, typical)


def find_basis(covariance: np.ndarray, mixing: np.ndarray | None) -> np.ndarray:
    """Orthonormal axes (M, R) that span a recording, as near to the channels as they can be.

    They are all the channels if fewer would leave one axis only, or lose a part of `mixing`.
    """
    powers, axes = np.linalg.eigh(covariance)
    axes = axes[:, powers > _ROUNDING * powers[-1]]
    size, rank = axes.shape
    if rank in (1, size):
        return np.eye(size)
    if mixing is not None and np.sum((axes.T @ mixing) ** 2) < (1 - 1e-9) * np.sum(mixing**2):
        return np.eye(size)
    basis, triangle, channels = scipy.linalg.qr((axes @ axes.T).round(12), pivoting=True)
    return (basis * np.copysign(1, triangle.diagonal()))[:, np.argsort(channels[:rank])]


def find_decorrelation(x: np.ndarray) -> np.ndarray | None:
    """A matrix (R, R) that whitens the noise between the spikes of x (R, N), if it is correlated.

    Re-referencing correlates the sensors' noise, and a sparse model would take that for a source.
    What is not quiet beside the spikes is one.
    """
    rank, n = x.shape
    total = x @ x.T / n + 1e-300 * np.eye(rank)
    energy = np.einsum("mn,mn->n", np.linalg.pinv(total, hermitian=True) @ x, x)
    lowest = np.partition(energy, n // 25)[n // 25]
    if lowest > 2 * scipy.special.gammaincinv(rank / 2, 0.01) or np.linalg.cond(total) > 1e10:
        return None  # no spikes, or 4% of the samples would be quieter than 1% of a Gaussian's
    quiet = (lowest + _ROUNDING) * total
    for _ in range(_ITERATIONS):  # a Gaussian weighted by its own density has half its variance
        weights = np.exp(-np.einsum("mn,mn->n", np.linalg.inv(quiet) @ x, x) / 2)
        quiet = 2 * (x * weights) @ x.T / (weights.sum() + 1e-300) + _ROUNDING * total
    least, share = scipy.linalg.eigvalsh(quiet, total)[0], quiet.trace() / total.trace()
    sizes = np.sqrt(quiet.diagonal())
    correlation = np.abs(quiet / sizes / sizes[:, None] - np.eye(len(x))).max()
    chance = 5 / np.sqrt(weights.sum() + 1e-300)
    # Spikes as faint as the noise count as quiet too, and lend it the sources' correlation.
    if not (least > _SILENT and share < _QUIET and correlation > chance + 2 * np.sqrt(least)):
        return None
    powers, axes = np.linalg.eigh(quiet)
    return axes / np.sqrt(powers / powers.mean()) @ axes.T
