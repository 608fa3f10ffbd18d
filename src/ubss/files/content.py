"""What a reader returns, and the choice of channels that all readers share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Content(NamedTuple):
    """The signals of one or more files.

    Attributes
    ----------
    samples : (C, N), channels first.
    labels : what to call each channel in a message.
    rate : samples per second, where the file gives it.
    notes : what the reader left out, one phrase each.
    """

    samples: np.ndarray
    labels: tuple[str, ...]
    rate: float | None = None
    notes: tuple[str, ...] = ()

    def take(self, kept: Sequence[int]) -> "Content":
        """Only the channels `kept`, counted from 0."""
        if list(kept) == list(range(len(self.labels))):
            return self
        labels = tuple(self.labels[c] for c in kept)
        return self._replace(samples=self.samples[list(kept)], labels=labels)


def numbered(word: str, count: int) -> tuple[str, ...]:
    """The labels "`word` 1" to "`word` `count`"."""
    return tuple(f"{word} {c + 1}" for c in range(count))


def pick(wanted: Sequence[str], names: Sequence[Sequence[str]]) -> list[int]:
    """The positions, from 0, of channels given by a number from 1 or by one of their `names`."""
    positions = []
    for word in wanted:
        if word.isdecimal():
            found = [int(word) - 1] if 1 <= int(word) <= len(names) else []
        else:
            found = [c for c, own in enumerate(names) if word.casefold() in map(str.casefold, own)]
        if len(found) != 1:
            known = ", ".join(repr(name) for own in names for name in own[:1])
            raise ValueError(
                f"--channels {word} does not name exactly one channel; give numbers from 1 to "
                f"{len(names)}{' or names among ' if known else ''}{known}."
            )
        positions += found
    return positions
