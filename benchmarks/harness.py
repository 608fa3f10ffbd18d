"""Time one path beside its peers, on the same fresh inputs."""

import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

UBSS = [sys.executable, "-m", "ubss"]
_MAX_ROUNDS = 200
_SLOW = 2.0  # seconds; a peer this slow gains nothing from a warm-up
# A child counts its parent's memory in its own peak, so a small launcher stands between them.
_LAUNCHER = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:])
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print("", peak * (1 if sys.platform == "darwin" else 1024), file=sys.stderr)
sys.exit(code)
"""
_child_peaks: list[int] = []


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


@dataclass(frozen=True)
class Result:
    """What `measure` found."""

    seconds: float  # our median time
    peak: int  # bytes that our call allocated, or that its command's largest process held
    ratios: dict[str, float]  # each peer's time over ours: the median over shared inputs
    agreement: dict[str, str]
    agreed: bool


def command(args: Sequence[Any], **options: Any) -> subprocess.CompletedProcess[str]:
    """Run a command as `subprocess.run` does, with checks and captured text, for a `Case`."""
    tracing = tracemalloc.is_tracing()
    launcher = [sys.executable, "-c", _LAUNCHER] if tracing else []
    done = subprocess.run([*launcher, *map(str, args)], capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{args} ended with status {done.returncode}:\n{done.stderr}")
    if tracing:
        _child_peaks.append(int(done.stderr.split()[-1]))
    return done


def within(found: np.ndarray, other: np.ndarray, tolerance: float) -> str:
    """For `Case.agree`: the largest difference of two answers, relative to the peak of `other`."""
    gap = np.abs(found - other).max() / np.abs(other).max()
    assert gap < tolerance, f"by {gap:.1e} of the peak"
    return f"within {gap:.0e}"


def measure(case: Case, rng: np.random.Generator, budget: float = 1.0) -> Result:
    """Warm up, then time rounds on fresh inputs until each side has used `budget` seconds.

    Commands are timed by the wall clock. Calls are timed by CPU time, so that neither side gains
    from threads or loses to other work on the machine.
    """
    case.ours(case.make(rng))
    peak, ran_command = peak_memory(case.ours, case.make(rng))
    clock = time.perf_counter if ran_command else time.process_time

    def timed(function: Callable[[Any], Any], data: Any) -> tuple[float, Any]:
        start = clock()
        answer = function(data)
        return clock() - start, answer

    # Round 0 warms the peers up and checks their answers. It counts for slow peers only.
    data = case.make(rng)
    seconds, answer = timed(case.ours, data)
    ours = [seconds]
    theirs: dict[str, list[tuple[float, float]]] = {name: [] for name in case.peers}
    agreement, agreed = {}, True
    for name, peer in case.peers.items():
        n_modules = len(sys.modules)
        seconds, other = timed(peer, data)
        if seconds > _SLOW and len(sys.modules) == n_modules:
            theirs[name].append((seconds, ours[0]))
        try:
            if case.agree:
                agreement[name] = case.agree(data, answer, other)
        except AssertionError as error:
            agreement[name], agreed = f"**differs** {error}".strip(), False

    for turn in range(_MAX_ROUNDS):
        due = {n: p for n, p in case.peers.items() if sum(t for t, _ in theirs[n]) < budget}
        if sum(ours) >= budget and all(theirs.values()):
            break
        data = case.make(rng)
        sides = [("", case.ours), *due.items()]
        # Whoever goes second finds the input in the cache, so the order alternates.
        times = {name: timed(side, data)[0] for name, side in sides[:: -1 if turn % 2 else 1]}
        ours.append(times[""])
        for name in due:
            theirs[name].append((times[name], times[""]))
        if case.peers and not due and turn >= 10:
            break
    ratios = {name: statistics.median(t / o for t, o in pairs) for name, pairs in theirs.items()}
    return Result(statistics.median(ours), peak, ratios, agreement, agreed)


def peak_memory(function: Callable[[Any], Any], data: Any) -> tuple[int, bool]:
    """The peak of one call in bytes, and whether it ran a command."""
    _child_peaks.clear()
    tracemalloc.start()
    try:
        function(data)
        return max(_child_peaks, default=tracemalloc.get_traced_memory()[1]), bool(_child_peaks)
    finally:
        tracemalloc.stop()


def duration(seconds: float) -> str:
    """A time to three figures, with its unit."""
    if seconds >= 0.9995:
        return f"{seconds:.3g} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 0.9995e-3 else f"{seconds * 1e6:.3g} µs"
