"""`ubss example`: write a stereo mixture of three speakers, with its references and its matrix."""

import argparse
import shlex
from importlib.resources import as_file, files
from pathlib import Path

_SPEAKERS = ("en", "it", "librivox")  # of the shipped clips; each has three of 2 s
_DEGREES = (15, 45, 75)  # left, centre and right
_PEAK = 0.8
_OUTPUT = r"mix\.wav|reference_[123]\.wav|mixing\.csv|CREDITS\.md"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("-o", "--out", type=Path, default=Path("example"), metavar="DIR", help="default: example")
    add("--overwrite", action="store_true", help="replace an earlier example in that folder")


def run(args: argparse.Namespace) -> int:
    """Write the files, and print the commands that use them."""
    import numpy as np

    from ubss.files.audio import read_audio, write_audio
    from ubss.files.folder import OutputFolder
    from ubss.files.matrix import write_matrix

    folder = OutputFolder(args.out, _OUTPUT, args.overwrite)
    with as_file(files("ubss.signals") / "clips") as clips:
        read = [[read_audio(clips / f"{name}_{k}.flac") for k in (1, 2, 3)] for name in _SPEAKERS]
        credit = (clips / "CREDITS.md").read_bytes()
    rate = round(read[0][0].rate or 0)
    sources = np.block([[clip.samples for clip in own] for own in read]).astype(float)
    sources = (sources - sources.mean(axis=1, keepdims=True)) / sources.std(axis=1, keepdims=True)
    mixing = np.array([np.cos(np.radians(_DEGREES)), np.sin(np.radians(_DEGREES))])
    sources *= _PEAK / max(np.abs(mixing @ sources).max(), np.abs(sources).max())
    with folder.staged() as stage:
        write_audio(stage / "mix.wav", mixing @ sources, rate)
        for q, source in enumerate(sources):
            write_audio(stage / f"reference_{q + 1}.wav", source[None], rate)
        write_matrix(stage / "mixing.csv", mixing, (1, 1, 1))
        (stage / "CREDITS.md").write_bytes(credit)
    out = shlex.quote(str(args.out))
    print(
        f"Wrote {args.out}: mix.wav (three speakers in stereo, {sources.shape[1] / rate:g} s), "
        "reference_1.wav to reference_3.wav, mixing.csv, CREDITS.md. Try:\n"
        f"  ubss separate {out}/mix.wav -o separated\n"
        f"  ubss evaluate --reference {out}/reference_*.wav --estimate separated/source_*.wav"
    )
    return 0
