"""Time one path beside its peers, on the same fresh inputs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Case:
    """One row of the benchmark. Each `speed_*.py` module yields them from `cases()`."""

    path: str
    size: str
    make: Callable[[np.random.Generator], Any]  # a fresh input; not timed
    ours: Callable[[Any], Any]
    peers: dict[str, Callable[[Any], Any]] = field(default_factory=dict)
    # (input, our result, the peer's) -> a few words on how the answers compare; raises
    # AssertionError where they should agree and do not
    agree: Callable[[Any, Any, Any], str] | None = None
    target: float | None = None  # the speed-up wanted over the first peer
