"""How often `full_rank` counts the sources rightly, refuses, or is wrong without saying so.

SPEECH and ROOMS are the folders of quality_rooms.py.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from quality_auto import is_doubted
from room_music import BANDS, band
from room_scenes import RATE, coincident, filtered, placed, speakers
from tables import publish

import ubss
from ubss.cli.separation import FITTED
from ubss.files.excerpt import excerpt
from ubss.files.recording import open_signals

ORDINARY = [
    *[(2, 0.15, 0.05), (2, 0.25, 0.05), (2, 0.35, 0.2), (2, 0.25, 1), (2, 0.15, 0.5)],
    *[(3, 0.35, 0.1), (4, 0.25, 0.05), (2, "surrey_room_a")],
]
HARD = [(2, "air_stairway"), (2, "polimi_office"), (4, "polimi_office"), (2, 0.5, 0.2)]
OUTCOMES = [
    "Scenes",
    "Right",
    "Of those, with a note",
    "Refused",
    "Wrong with a note",
    "Too few in silence",
    "Too many in silence",
]


def scenes(args: argparse.Namespace) -> Iterator[tuple[str, int, np.ndarray]]:
    """The kind, the number of sources and the mixture of each scene."""
    rng = np.random.default_rng(args.seed)

    def voices(q: int, seconds: int = 10) -> np.ndarray:
        return speakers(rng, args.speech, q, seconds)

    def room(sources: np.ndarray, place: tuple) -> np.ndarray:
        return placed(rng, args.rooms, sources, *place)

    def with_a_rare_voice(place: tuple, seconds: int) -> np.ndarray:
        sources = np.hstack([voices(36).reshape(3, -1) for _ in range(seconds // 120)])
        *others, rare = room(sources / sources.std(axis=1, keepdims=True), place)
        rare *= np.roll(np.arange(seconds * RATE) < 6 * RATE, rng.integers((seconds - 6) * RATE))
        return sum(others) + rare

    for q, place in product((1, 2, 3, 4), ORDINARY * args.trials):
        yield f"ordinary, {q} speaker{'s' * (q > 1)}", q, room(voices(q), place).sum(axis=0)
    for q, place in product((1, 2, 3, 4), HARD):
        yield "rooms of 0.45 to 0.9 s", q, room(voices(q), place).sum(axis=0)
    for q, rt60 in product((1, 2, 3, 4), (0.15, 0.2, 0.25, 0.3)):
        yield "microphones at one point", q, coincident(rng, voices(q), rt60).sum(axis=0)
    for q, taps in product((1, 2, 3, 4), (8, 32, 128, 400)):
        yield "random filters", q, filtered(rng, voices(q), taps).sum(axis=0)
    for q, place in product((2, 3), ORDINARY):
        yield "2 s long", q, room(voices(q, 2), place).sum(axis=0)
    for q, place in product((2, 3), ORDINARY):
        x = room(voices(q), place).sum(axis=0)
        yield "white noise at 15 dB", q, x + 10**-0.75 * x.std() * rng.standard_normal(x.shape)
    for q, place in product((2, 3), ORDINARY):
        turns = rng.integers(q, size=10).repeat(RATE)
        turns[: q * RATE] = np.arange(q).repeat(RATE)
        sources = voices(q) * (turns == np.arange(q)[:, None])
        yield "speakers who take turns", q, room(sources, place).sum(axis=0)
    for q, place in product((5, 6), ORDINARY[2:6]):
        yield "5 or 6 speakers", q, room(voices(q), place).sum(axis=0)
    for place in ORDINARY:
        yield "one of 3 speaks for 6 s of 120", 3, with_a_rare_voice(place, 120)
    for place in ORDINARY:
        *others, before, after = room(voices(3)[[0, 1, 2, 2]], place)
        moved = np.where(np.arange(10 * RATE) < 5 * RATE, before, after)
        yield "one of 3 moves", 3, sum(others) + moved
    for parts, place in product(BANDS.values(), ORDINARY[1::4]):
        yield "music", len(parts), room(band(rng, parts, 10), place).sum(axis=0)
    for place in ORDINARY * 2:
        yield "one of 3 speaks for 6 s of 120", 3, with_a_rare_voice(place, 120)
    for place in ORDINARY * 2:
        yield "6 s of 600, in a file", 3, from_a_file(with_a_rare_voice(place, 600))


def from_a_file(x: np.ndarray) -> np.ndarray:
    """The part of x (M, N) that `ubss separate` fits to."""
    with TemporaryDirectory() as folder:
        soundfile.write(path := Path(folder, "x.wav"), x.T, RATE, "FLOAT")
        return excerpt(open_signals([path]), FITTED).x


def outcome(x: np.ndarray, q: int) -> list[str]:
    try:
        model = ubss.fit(x, method="full_rank", iterations=0, window=2048)
    except ubss.Declined:
        return ["Refused"]
    if model.n_sources == q:
        return ["Right", "Of those, with a note"][: 1 + is_doubted(model)]
    if is_doubted(model):
        return ["Wrong with a note"]
    return ["Too few in silence" if model.n_sources < q else "Too many in silence"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("rooms", type=Path)
    parser.add_argument("--trials", type=int, default=4, help="of each ordinary scene")
    parser.add_argument("--seed", type=int, default=2029)
    parser.add_argument("--publish", action="store_true")
    tallies: dict[str, Counter[str]] = {"ordinary, all": Counter()}
    for kind, q, x in scenes(parser.parse_args()):
        found = outcome(x, q)
        for name in kind, *["ordinary, all"] * kind.startswith("ordinary"):
            tallies.setdefault(name, Counter()).update(["Scenes", *found])
    publish(
        "rooms_count",
        "Rooms: counting the sources",
        "`full_rank` without `n_sources` or `rate`. An ordinary scene is ten seconds of "
        "LibriSpeech on two to four microphones 5 cm to 1 m apart in a simulated room of 0.15 to "
        "0.35 s, or on a dummy head in a measured one, with the speakers at least 20° apart. The "
        "other kinds differ from it as named. The count was trained on other readers, and on no "
        "measured room.",
        ["Kind", *OUTCOMES],
        [[kind, *(each[o] for o in OUTCOMES)] for kind, each in tallies.items()],
    )


if __name__ == "__main__":
    main()
