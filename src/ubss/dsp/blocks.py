"""The one loop over the blocks of a signal, for whole recordings and for streams."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from threading import current_thread
from typing import NamedTuple, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

_In = TypeVar("_In")
_Out = TypeVar("_Out")
_WORKER = "ubss-core"  # the name of the threads that share the cores


class Blocks(NamedTuple):
    """How a signal is cut for a method, in samples.

    Attributes
    ----------
    size : the most that is worked on at once; a multiple of `step`.
    step : blocks begin at multiples of this.
    before, after : the context that is seen on either side of a block, where the signal has it.
    ordered : whether a block depends on state that the one before it left.
    """

    size: int
    step: int = 1
    before: int = 0
    after: int = 0
    ordered: bool = False

    @property
    def latency(self) -> int:
        """The most samples that must follow a sample of a stream before it comes out."""
        return self.step - 1 + self.after


def map_blocks(
    function: Callable[[np.ndarray], np.ndarray],
    chunks: Iterable[np.ndarray],
    blocks: Blocks,
    *,
    live: bool,
) -> Iterator[np.ndarray]:
    """Apply `function`, from (M, n) to (..., n), to a signal that arrives in chunks of any length.

    If `live`, output follows as early as it can. Otherwise blocks have their full size, so the
    result does not depend on the chunks, and blocks that are not `ordered` share the cores.
    """

    def work(piece: tuple[np.ndarray, slice]) -> np.ndarray:
        return function(piece[0])[..., piece[1]]

    pieces = _cut(chunks, blocks, blocks.step if live else blocks.size)
    yield from map(work, pieces) if live or blocks.ordered else map_on_cores(work, pieces)


def map_on_cores(function: Callable[[_In], _Out], items: Iterable[_In]) -> Iterator[_Out]:
    """`map` in threads, which reads only a few items ahead."""
    items = iter(items)
    first = list(islice(items, 2))
    items = chain(first, items)
    if len(first) > 1 and (threads := count_threads()) > 1:
        # BLAS's own threads would spin on the cores that the items need.
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads, _WORKER) as pool:
            pending: deque[Future[_Out]] = deque()
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > threads + 1:
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)
    yield from map(function, items)


def count_threads() -> int:
    """The cores that this process may use, and at most OMP_NUM_THREADS, which workers set to 1.

    A thread that already shares the cores has one.
    """
    if current_thread().name.startswith(_WORKER):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores or 1, int(limit) if limit.isdigit() else 8)


def _cut(
    chunks: Iterable[np.ndarray], blocks: Blocks, least: int
) -> Iterator[tuple[np.ndarray, slice]]:
    """Blocks of at least `least` samples with their context, and where in that each block lies."""
    held: list[np.ndarray] = []
    done = total = 0  # of the samples held, those already given out, and all
    for chunk in chain(chunks, [None]):
        if chunk is not None:
            total += chunk.shape[1]
            if total - done < least + blocks.after:
                held.append(chunk.copy())  # the caller may fill its buffer anew
                continue
            held.append(chunk)
        if not held:
            return
        x = held[0] if len(held) == 1 else np.hstack(held)
        ready = total if chunk is None else total - blocks.after
        while ready - done >= (1 if chunk is None else least):
            count = min(blocks.size, ready - done)
            count -= 0 if chunk is None else count % blocks.step
            first = max(0, done - blocks.before)
            yield (
                x[:, first : done + count + blocks.after],
                slice(done - first, done - first + count),
            )
            done += count
        first = max(0, done - blocks.before)
        held, done, total = [x[:, first:].copy()], done - first, total - first
