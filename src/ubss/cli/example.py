"""`ubss example`: write a stereo mixture of three speakers, with its references."""

import argparse
import shlex
from importlib.resources import files
from pathlib import Path

_PEAK = 0.8
_OUTPUT = r"mix\.wav|reference_[123]\.wav|mixing\.csv|CREDITS\.md"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("-o", "--out", type=Path, default=Path("example"), metavar="DIR", help="default: example")
    add("--room", action="store_true", help="two microphones in a simulated room, not a panned mix")
    add("--overwrite", action="store_true", help="replace an earlier example in that folder")


def run(args: argparse.Namespace) -> int:
    """Write the files, and print the commands that use them."""
    from ubss.files.audio import write_audio
    from ubss.files.folder import OutputFolder
    from ubss.files.matrix import write_matrix
    from ubss.signals.example import PANNING, RATE, in_a_room, speakers

    folder = OutputFolder(args.out, _OUTPUT, args.overwrite)
    sources = speakers()
    references = in_a_room(sources) if args.room else sources[:, None]
    x = references.sum(axis=0) if args.room else PANNING @ sources
    gain = _PEAK / max(abs(x).max(), abs(references).max())
    with folder.staged() as stage:
        write_audio(stage / "mix.wav", gain * x, RATE)
        for q, reference in enumerate(references):
            write_audio(stage / f"reference_{q + 1}.wav", gain * reference, RATE)
        if not args.room:
            write_matrix(stage / "mixing.csv", PANNING, (1, 1, 1))
        (stage / "CREDITS.md").write_bytes(
            (files("ubss.signals") / "clips/CREDITS.md").read_bytes()
        )
    out = shlex.quote(str(args.out))
    flag, estimate = (" --images", "image") if args.room else ("", "source")
    result = "room_separated" if args.room else "separated"
    print(
        f"Wrote {args.out}: mix.wav (three speakers in stereo, {x.shape[1] / RATE:g} s), "
        f"reference_1.wav to reference_3.wav, {'mixing.csv, ' * (not args.room)}CREDITS.md. Try:\n"
        f"  ubss separate {out}/mix.wav{flag} -o {result}\n"
        f"  ubss evaluate --reference {out}/reference_*.wav --estimate {result}/{estimate}_*.wav"
    )
    return 0
