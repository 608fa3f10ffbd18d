"""Pops: one channel jumps to another level and stays there, as when an electrode shifts."""

import numpy as np

from ubss.preprocess.drift import medians
from ubss.preprocess.gaps import runs

_BLOCK, _SIDE = 64, 8  # samples, and the blocks on either side that give a jump's height
_SUDDEN = 8.0  # times the change of level that a tenth of the blocks pass


def find_pops(x: np.ndarray) -> list[tuple[int, slice, float]]:
    """The channel, the samples that hold the jump, and the height of each pop in x (M, N).

    A source that steps, such as a slow square wave, does so in several channels at once.
    """
    count = x.shape[1] // _BLOCK
    if count < 2 * _SIDE:
        return []
    blocks = x[:, : count * _BLOCK].reshape(len(x), count, _BLOCK)
    levels = medians(blocks)
    changes = np.abs(levels[:, 2:] - levels[:, :-2])
    usual = np.sort(changes)[:, int(0.9 * (count - 2)), None]
    sudden, pops = (changes > _SUDDEN * usual) & (usual > 0), []
    for m in np.flatnonzero(sudden.any(axis=1)).tolist():
        for first, last in runs(sudden[m]).tolist():
            if first + 1 < _SIDE or last + 1 + _SIDE > count:
                continue
            before, after = levels[:, : first + 1][:, -_SIDE:], levels[:, last + 1 :][:, :_SIDE]
            heights = medians(after) - medians(before)
            steps = np.ptp(before, axis=1) + np.ptp(after, axis=1) < np.abs(heights)
            moved = steps | (changes[:, first:last].max(axis=1) > _SUDDEN / 2 * usual[:, 0])
            muted = not blocks[:, max(first - 1, 0) : last + 3].any(axis=(0, 2)).all()
            if moved.sum() == 1 and steps[m] and not muted:
                pops.append((m, slice(first * _BLOCK, (last + 2) * _BLOCK), float(heights[m])))
    return pops
