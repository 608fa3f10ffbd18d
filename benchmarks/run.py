"""Time every path beside its peers and print Markdown. Exits with 1 if answers differ."""

import os

from ubss.experiment.threads import ONE_THREAD

# BLAS reads these when numpy is first imported, and commands inherit them.
os.environ.update(ONE_THREAD, NUMBA_NUM_THREADS="1")

import argparse
import platform
import sys
import traceback
from collections.abc import Iterator
from importlib import import_module, metadata
from pathlib import Path

import numpy as np
from harness import Case, Result, duration, measure
from llvmlite.binding import get_host_cpu_name
from tables import publish

PACKAGES = ("ubss", "numpy", "scipy", "numba", "mir_eval", "fast_bss_eval", "statsmodels")
COLUMNS = ("Path", "Size", "Time", "Peak memory", "Speed-up over", "Answers")
METHOD = (
    "Each path is timed beside its peers on the same fresh inputs, with one thread, and the "
    "answers are compared on one of those inputs. Times are medians: CPU time for calls, and wall "
    "time for commands. Peak memory is what a call allocates, or what the largest process of a "
    "command holds."
)


def machine() -> list[str]:
    """The hardware, and the versions."""
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in PACKAGES)
    return [
        f"{platform.system()} {platform.machine()} ({get_host_cpu_name()}), {os.cpu_count()} cores",
        f"Python {platform.python_version()}, {versions}",
    ]


def cells(case: Case, result: Result) -> list[str]:
    """The columns after the path and the size. A missed target goes to stderr."""
    if case.target is not None and (ratio := next(iter(result.ratios.values()))) < case.target:
        print(f"{case.path}, {case.size}: {ratio:.1f}×, under {case.target:g}×", file=sys.stderr)
    return [
        duration(result.seconds),
        f"{result.peak / 1e6:,.{0 if result.peak >= 1e7 else 2}f} MB",
        "; ".join(f"{name} {r:,.{0 if r >= 20 else 1}f}×" for name, r in result.ratios.items()),
        "; ".join(dict.fromkeys(result.agreement.values())),
    ]


def rows(cases: Iterator[Case], args: argparse.Namespace, faults: list[str]) -> Iterator[list[str]]:
    """Measure each case. Paths that fail or disagree are added to `faults`."""
    rng = np.random.default_rng(args.seed)
    for case in cases:
        if args.only not in f"{case.path} {case.size}":
            continue
        try:
            result = measure(case, rng, args.budget)
            found, agreed = cells(case, result), result.agreed
        except Exception as error:  # one broken path should not cost the whole run
            traceback.print_exc()
            found, agreed = ["", "", "", f"**failed** {type(error).__name__}"], False
        if not agreed:
            faults.append(f"{case.path} ({case.size})")
        yield [case.path, case.size, *found]


def main() -> None:
    here = Path(__file__).parent
    known = sorted(file.stem.removeprefix("speed_") for file in here.glob("speed_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"any of {', '.join(known)}; all by default")
    parser.add_argument("--only", default="", help="keep rows with this text in path or size")
    parser.add_argument("--budget", type=float, default=1.0, help="seconds per row and side")
    parser.add_argument("--seed", type=int, help="of the inputs; new ones by default")
    parser.add_argument("--publish", action="store_true", help="store the tables for the docs")
    args = parser.parse_args()
    if unknown := set(args.areas) - set(known):
        parser.error(f"no area {min(unknown)!r}; choose from {', '.join(known)}")
    if not args.budget > 0:
        parser.error(f"--budget must be positive, got {args.budget}")
    faults: list[str] = []
    if args.only and args.publish:
        parser.error("--publish stores whole tables, so it does not go with --only")
    if not args.only:
        publish("speed", "The machine", METHOD, ["Hardware", "Software"], [machine()])
    for area in args.areas or known:
        module = import_module(f"speed_{area}")
        if hasattr(module, "cases"):
            found = rows(module.cases(), args, faults)
            title, method = area.capitalize(), " ".join(module.__doc__.split())
            publish(f"speed_{area}", title, method, COLUMNS, found)
        if hasattr(module, "growth") and not args.only:
            module.growth()
    if faults:
        sys.exit(f"Failed or disagreed: {'; '.join(faults)}")


if __name__ == "__main__":
    main()
