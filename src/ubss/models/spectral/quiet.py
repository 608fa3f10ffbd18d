"""Find sources that are too quiet to be counted, by separating as if they were there.

A quiet speaker is seldom alone in a whole patch, so their peak is as faint as those of chance. But
given a column there, the Wiener filter finds bins at many frequencies in which that column
outweighs all the others. A chance peak comes from two harmonics that meet in phase, and owns little
else.
"""

import numpy as np

from ubss.dsp.stft import stft
from ubss.models.spectral.calibration import Calibration, is_tonal, root_hann
from ubss.models.spectral.patches import Patches
from ubss.models.spectral.peaks import Peaks, find_peaks
from ubss.models.spectral.pooling import BAND, NOISE_MARGIN, UPDATES, settle, usual_hop
from ubss.models.spectral.wiener import Sensors

_SOUGHT, _TRIED = 12, 3  # peaks beyond the count, and those of them that are tried at a time
_APART = np.sin(np.radians(5))  # nearer to a column, a peak is that source again
# The bins of a voice's strong harmonics. Below them, sources share their hum; above them, lossy
# codecs give several sources one direction.
_LOW, _HIGH = 6, 128
# The best bins are left out: those of two harmonics that meet, or of two voices on one pitch. What
# a real speaker owns of the rest is smaller by these factors.
_MEETINGS = {5: 1, 20: 11}
_FAINT = 1e-3  # of the mean power in those bins, which counts as noise
_LOWS, _STEADY = (0.02, 0.15), 0.32  # two quantiles of a bin's power, and their ratio in noise
_CLICK = -0.5  # a frame's mean log power over that half a window before or after; a voice has -0.8
_LEVEL = 0.2  # the standard deviation of the power over its mean; eight voices have twice that
_CROWD = 2.5  # evidence that few of the chance peaks in speech have
_HINT = 0.3  # evidence that any peak has
_ENOUGH = 1e-4  # share times evidence, which chance passes in one mixture of 200


def with_quiet(peaks: Peaks, count: int, patches: Patches, facts: Calibration) -> tuple[Peaks, int]:
    """The `peaks` of `patches` and their `count`, with the quiet sources after the counted ones."""
    if np.count_nonzero(peaks.evidence[count:] > _CROWD) >= _TRIED:  # as in music
        return peaks, count
    hop = usual_hop(facts)
    # Short frames resolve no harmonics, and those of instruments meet by design.
    if 2 * hop < _HIGH or is_tonal(facts.excerpt):
        return peaks, count
    spectra = stft(facts.excerpt.astype(np.float32), root_hann(4 * hop), hop)[..., : 2 * BAND]
    if _is_level(facts.excerpt, 4 * hop):  # as carriers are, which meet whenever they hop
        return peaks, count
    more = find_peaks(patches, count + _SOUGHT)
    columns, added, rest = peaks.columns[:, :count], [], range(count, len(more.evidence))
    while True:
        sines = np.sqrt(np.abs(1 - np.max((more.columns.T @ columns) ** 2, axis=1)))
        scores = {
            k: (more.evidence[k] + _HINT)
            * _owned(np.c_[columns, more.columns[:, k]], sines[k], spectra, facts.noise)
            for k in [k for k in rest if sines[k] > _APART][:_TRIED]
        }
        if max(scores.values(), default=0) < _ENOUGH:
            break
        added.append(max(scores, key=scores.__getitem__))
        columns = np.c_[columns, more.columns[:, added[-1]]]
    if not added:
        return peaks, count
    order = added + [k for k in rest if k not in added]
    joined = (np.hstack([a[..., :count], b[..., order]]) for a, b in zip(peaks, more, strict=True))
    return Peaks(*joined), count + len(added)


def _is_level(x: np.ndarray, window: int) -> bool:
    """Whether the power of x (M, N) hardly changes from window to window, unlike that of voices."""
    frames = x[:, : x.shape[1] // window * window].reshape(len(x), -1, window)
    power = np.einsum("mtn,mtn->t", frames, frames)
    return bool(power.std() < _LEVEL * power.mean())


def _owned(mixing: np.ndarray, sine: float, spectra: np.ndarray, noise: np.ndarray) -> float:
    """The share of `spectra` (M, T, F) in which the last source of `mixing` outweighs the others.

    Near another column, a little noise looks like much of a source, so the `sine` to the nearest
    one discounts it.
    """
    sensors = Sensors.of(mixing, 1.0, NOISE_MARGIN * noise)
    observed = np.tensordot(sensors.transform, spectra, 1).astype(np.complex64)
    variances = np.ones((mixing.shape[1], *spectra.shape[1:]), np.float32)
    variances = settle(sensors, observed, variances, UPDATES, BAND)[..., _LOW:_HIGH]
    own = sine * variances[-1]
    total = variances.sum(axis=0)
    lowest, low = np.quantile(total, _LOWS, axis=0)
    coloured = lowest * (np.median(lowest / (low + 1e-30)) > _STEADY)  # noise that never pauses
    rest = total - variances[-1] + _FAINT * total.mean() + 2 * np.maximum(noise.mean(), coloured)
    owned = (own / (own + rest + 1e-30)) ** 8
    # Notes that start together make a click, which has a direction of its own at all frequencies.
    levels = np.log(rest + variances[-1] + 1e-30)
    sudden = (levels[2:-2] - np.maximum(levels[4:], levels[:-4])).mean(axis=1)
    if (sudden - _CLICK) @ owned[2:-2].sum(axis=1) > 0:
        return 0.0
    by_frequency = np.sort(owned.mean(axis=0))
    share = min(factor * by_frequency[:-bins].mean() for bins, factor in _MEETINGS.items())
    return float(np.sqrt(sine) * share)
