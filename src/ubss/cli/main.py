"""The entry point: find the subcommand, and turn bad input into one line.

A subcommand's module has `add_arguments(parser)` and `run(args)`. It imports the numeric stack
only inside `run`, so that help appears at once.
"""

import argparse
import atexit
import faulthandler
import gc
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

COMMANDS = {
    "separate": "separate a recording into its sources",
    "evaluate": "score estimated sources against references",
    "example": "write a small mixture with its references",
    "run": "run a sweep, as in: ubss run sweep=snr trials=20",
    "reproduce": "regenerate the papers' figures and the claims table",
    "status": "count a run's done, failed and missing work",
    "plot": "draw a stored run, finished or not",
    "compare": "test the methods of stored runs against each other",
    "replay": "run one trial of a stored run again, for debugging",
}
_THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "BLIS")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line `argv`, and return the exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="ubss", description="Underdetermined blind source separation."
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    name = words[0] if words else ""
    for command, summary in COMMANDS.items():
        subparser = subparsers.add_parser(command, help=summary, description=summary)
        if command == name != "run":
            import_module(f"ubss.cli.{name}").add_arguments(subparser)
    if name in ("run", "reproduce", "replay"):
        # Set before numpy loads: scores must not depend on how BLAS splits its sums.
        os.environ.update({f"{library}_NUM_THREADS": "1" for library in _THREAD_VARIABLES})
        faulthandler.enable(2)  # a crash in a user's compiled code shows where it happened
    log_to_stderr()
    # Imports and compiles make many lasting objects, which the collector would keep scanning.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        if name == "run":  # Hydra parses its own arguments
            return import_module("ubss.cli.run").run(words[1:])
        args = parser.parse_args(words)
        return import_module(f"ubss.cli.{name}").run(args)
    except (ValueError, OSError, MemoryError) as error:
        print(f"ubss: {str(error) or 'out of memory'}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("ubss: interrupted", file=sys.stderr)
        return 130


def log_to_stderr() -> None:
    """Show the package's warnings as plain lines."""
    log = logging.getLogger("ubss")
    log.handlers = [logging.StreamHandler()]
    log.propagate = False
