"""Cut the shipped speech clips from Debian packages. Needs dpkg-deb and ffmpeg.

    apt-get download asterisk-core-sounds-{en,fr,it,ru}-g722 pocketsphinx-testdata
    python experiments/cut_clips.py .

The rule uses no separation result. Each of the five voices with many recordings gives its three
longest, and every other 16 kHz recording of 2 s or more gives one clip. `find_clip` places the cut.
In recordings over 10 s it searches from the middle, since long prompts open with the same words.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from ubss.signals.speech import find_clip

RATE, SECONDS = 16000, 2
PER_VOICE = 3
# The Spanish Asterisk prompts are left out: they are by the speaker of the English ones.
RECORDINGS = {
    "en": "asterisk/sounds/en_US_f_Allison/*.g722",
    "fr": "asterisk/sounds/fr_CA_f_June/*.g722",
    "it": "asterisk/sounds/it_IT_m_Carlo/*.g722",
    "ru": "asterisk/sounds/ru_RU_f_IvrvoiceRU/*.g722",
    "librivox": "pocketsphinx/test/data/librivox/*.wav",
    "cards": "pocketsphinx/test/data/cards/*.wav",
    "digits": "pocketsphinx/test/data/tidigits/*.raw",
    "sphinx": "pocketsphinx/test/data/*.raw",
}
FORMATS = {".g722": ["-f", "g722"], ".raw": ["-f", "s16le", "-ar", str(RATE)], ".wav": []}


def decode(file: Path) -> np.ndarray:
    """The 16-bit samples (N,) of a recording."""
    command = ["ffmpeg", "-v", "error", *FORMATS[file.suffix], "-i", str(file), "-f", "s16le", "-"]
    return np.frombuffer(subprocess.check_output(command), "<i2")


def cut(share: Path, out: Path) -> None:
    """Write the clips of the unpacked packages, and print where each comes from."""
    for voice, pattern in RECORDINGS.items():
        longest = sorted(share.glob(pattern), key=lambda file: (-file.stat().st_size, file.name))
        if not longest:
            raise SystemExit(f"No package holds {pattern}; download all five.")
        for number, file in enumerate(longest[:PER_VOICE], 1):
            samples = decode(file)
            skip = len(samples) // 2 if len(samples) > 10 * RATE else 0
            start, active = find_clip(samples[skip:] / 2**15, RATE, SECONDS)
            start += skip
            if active:
                name = f"{voice}_{number}.flac"
                soundfile.write(out / name, samples[start : start + RATE * SECONDS], RATE)
                print(f"| {name} | {file.relative_to(share)} | {start} | {active:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description="Cut the shipped speech clips.")
    parser.add_argument("packages", type=Path, help="folder that holds the .deb files")
    parser.add_argument("--out", type=Path, default=Path("src/ubss/signals/clips"))
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as root:
        for package in sorted(args.packages.glob("*.deb")):
            subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
        cut(Path(root, "usr/share"), args.out)


if __name__ == "__main__":
    main()
