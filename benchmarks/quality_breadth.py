"""How often the default call is right on signals of many fields, and on sound at many rates."""

import argparse
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import room_scenes
from quality_auto import OUTCOMES, is_doubted
from room_music import band
from scipy.signal import lfilter, resample_poly
from sensor_scenes import noisy, sdr, standard
from tables import publish
from textbook_sources import GROUPS

import ubss
from ubss.signals import rooms
from ubss.signals.mixing import random_mixing

Rng = np.random.Generator
SIZES = [(2, 2), (3, 3), (4, 3), (2, 3), (2, 3), (3, 4), (3, 5), (4, 6)]
PARTS = ["bass", "chords", "plucked", "held", "drums"]
RATES = 8000, 16_000, 44_100, 48_000, 96_000


def judge(x: np.ndarray, count: int, is_good: Callable[[Any], bool], **told: Any) -> str:
    try:
        found = ubss.separate(x, prior="local", **told)
    except ValueError:
        return "refused"
    if len(found.sources) == count and is_good(found):
        return "right"
    return "wrong, with a note" if is_doubted(found) else "wrong in silence"


def counts(tally: Counter[str]) -> str:
    return " / ".join(str(tally[each]) for each in OUTCOMES)


def signal_trial(rng: Rng, draws: list[Callable[[Rng, int], np.ndarray]]) -> list[str]:
    """The outcomes with the matrix, with the count, and with nothing."""
    (m, q), n = rng.choice(SIZES).tolist(), rng.choice([4000, 16_000, 70_000])
    sources, mixing = (
        standard(np.array([draw(rng, n) for draw in rng.choice(draws, q)])),
        random_mixing(rng, m, q, 25),
    )
    x = noisy(rng, mixing @ sources, rng.choice([25, 40, 300, 300]))
    levels = [sdr(sources, np.linalg.pinv(mixing) @ x, most=20) - 1]

    def is_good(found: Any) -> bool:
        levels.append(sdr(sources, found.sources, most=20))
        return levels[-1] > levels[0]

    given = judge(x, q, is_good, mixing=mixing)
    levels[:] = [max(levels) - 3]
    return [given, judge(x, q, is_good, n_sources=q), judge(x, q, is_good)]


def signals(args: argparse.Namespace) -> None:
    rows, total = [], [Counter[str]() for _ in range(3)]
    every = [draw for draws in GROUPS.values() for draw in draws]
    for number, (name, draws) in enumerate([*GROUPS.items(), ("Each source of another kind", [])]):
        tallies = [Counter[str]() for _ in total]
        for trial in range(args.trials):
            rng = np.random.default_rng([args.seed, number, trial])
            outcomes = signal_trial(rng, [draws[trial % len(draws)]] if draws else every)
            for tally, overall, outcome in zip(tallies, total, outcomes, strict=True):
                tally[outcome] += 1
                overall[outcome] += 1
        rows.append([name, *map(counts, tallies)])
    publish(
        "auto_signals",
        "The default call on signals of many fields",
        f"A cell counts {args.trials} recordings as right / refused / wrong with a note / wrong in "
        "silence. Five in eight have more sources than sensors, up to 4×6. They have 4000 to "
        "70,000 samples, and half have noise at 25 or 40 dB. With the matrix, a result is right "
        "unless it is 1 dB under the pseudo-inverse. Otherwise it needs the right count, and an "
        "SDR within 3 dB of the result with the matrix. SDR counts up to 20 dB a source.",
        ["Sources", "Matrix given", "Count given", "Nothing given"],
        [*rows, ["All", *map(counts, total)]],
    )


def sound_trial(rng: Rng, speech: Path, place: str, rate: int) -> str:
    m, q, seconds = rng.choice([2, 2, 3, 4]), int(rng.choice([2, 3, 3, 4])), rng.choice([3, 6])
    if place == "Panned music":
        sources = band(rng, tuple(rng.permutation(PARTS)[:q]), seconds)
    else:
        sources = room_scenes.speakers(rng, speech, q * seconds // 3, 3).reshape(q, -1)
    if place == "Speech in a room":
        layout = rng.choice([0.15, 0.3]), rng.choice([0.04, 0.1, 0.3])
        images = room_scenes.simulated(rng, sources, m, *layout)
    elif place == "Speech with delays":
        images = rooms.delays(rng, sources, m, max_delay=rng.choice([1.0, 4.0, 15.0]))
    else:
        images = random_mixing(rng, m, q, 20).T[..., None] * sources[:, None]
    images = resample_poly(room_scenes.levelled(rng, images), rate, room_scenes.RATE, axis=2)
    x = images.sum(axis=0)
    noise = lfilter([1], [1, -rng.choice([0, 0.95])], rng.standard_normal(x.shape))
    x += 10 ** (-rng.choice([20, 30, 45, 300]) / 20) * x.std() / noise.std() * noise
    step = np.abs(x).max() / 2**14
    x, score = step * np.round(x / step), partial(room_scenes.image_sdr, images)
    least = score(np.array([x / q] * q)) + 3
    return judge(x, q, lambda found: score(found.images) > least, rate=rate)


def sound(args: argparse.Namespace) -> None:
    rows = []
    places = "Panned speech", "Panned music", "Speech with delays", "Speech in a room"
    for number, place in enumerate(places):
        cells = []
        for rate in RATES:
            rngs = (np.random.default_rng([args.seed, number, k]) for k in range(args.trials))
            cells.append(
                counts(Counter(sound_trial(rng, args.speech, place, rate) for rng in rngs))
            )
        rows.append([place, *cells])
    publish(
        "auto_sound",
        "The default call on sound at many rates",
        f"A cell counts {args.trials} recordings as right / refused / wrong with a note / wrong in "
        "silence, with nothing given but the rate. Each has two to four sources and channels, "
        "lasts 3 or 6 s, has white or low-pass noise at an SNR of 20 dB or more, and is rounded to "
        "16 bits. The same scenes are resampled from 16 kHz to every rate, and the music is "
        "synthetic. A result is right with the right count and 3 dB more image SDR than the "
        "mixture. In 6 s, two readers follow each other in one place.",
        ["Recording", *(f"{rate / 1000:g} kHz" for rate in RATES)],
        rows,
    )


def main() -> None:
    tables = {table.__name__: table for table in (signals, sound)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="a folder of 16 kHz FLAC files of 3 s or more")
    parser.add_argument("--only", choices=tables)
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--publish", action="store_true")
    args = parser.parse_args()
    for name in [args.only] if args.only else tables:
        tables[name](args)


if __name__ == "__main__":
    main()
