"""How often the default call is wrong or refuses, its choice of method, and its test for delays."""

import argparse
import json
import subprocess
import sys
from collections import Counter
from contextlib import suppress

import numpy as np
from sensor_scenes import BLEMISHES, Scene, kinds, late_sdr, noisy, scene, sdr, standard
from tables import publish

import ubss
from ubss.signals.mixing import random_mixing

FAMILIES = ("ar_ml", "local_gaussian", "bernoulli_gaussian")
OUTCOMES = ("right", "refused", "wrong, with a note", "wrong in silence")
DOUBTS = ("not sharp", "not stable", "may still be mixed")


def is_doubted(found: "ubss.Separation | ubss.Model") -> bool:
    return any(each in note for note in found.diagnostics.get("notes", ()) for each in DOUBTS)


def default_call(drawn: Scene, **options: str) -> tuple[int, float, bool] | None:
    """The count, the SDR, and whether a note doubts them; None for a refusal."""
    try:
        found = ubss.separate(drawn.x, **drawn.told, **options)
    except ValueError:
        return None
    return len(found.sources), late_sdr(drawn, found.sources), is_doubted(found)


def best_named(drawn: Scene) -> float:
    """Of the methods that could lead on this kind, each with the true count or matrix."""
    names = ["ica", "local_gaussian"]
    names += ["ar_ml"] * ("mixing" in drawn.told or drawn.kind in ("AR", "resonances", "waves"))
    names += ["bernoulli_gaussian"] * (drawn.kind in ("sparse", "pulses"))
    told, scores = drawn.told or {"n_sources": len(drawn.sources)}, [-np.inf]
    for name in names:
        with suppress(ValueError):
            found = ubss.separate(drawn.x, method=name, allow_delays=True, **told)
            scores.append(late_sdr(drawn, found.sources))
    return max(scores)


def outcome(answer: tuple[int, float, bool] | None, n_sources: int, best: float) -> str:
    if answer is None:
        return "refused"
    if answer[0] == n_sources and answer[1] > best - 3:
        return "right"
    return "wrong, with a note" if answer[2] else "wrong in silence"


def reliability(args: argparse.Namespace) -> None:
    before = [None] * args.scenes
    if args.before:
        words = [word for word in sys.argv if word != "--publish"]
        before = json.loads(subprocess.check_output([args.before, *words, "--answers"]))
    now, then = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for trial in range(args.scenes):
        drawn = scene(args.speech, args.seed, trial)
        best, n_sources = best_named(drawn), len(drawn.sources)
        for tally, answer in (now, default_call(drawn, prior="local")), (then, before[trial]):
            tally.update(
                (group, outcome(answer, n_sources, best)) for group in ("all", drawn.blemish)
            )

    def shares(tally: Counter[tuple[str, str]], group: str, *wanted: str) -> list[str]:
        total = sum(tally[group, each] for each in OUTCOMES)
        return [f"{tally[group, each] / total:.1%}" for each in wanted]

    earlier = ("refused", "wrong in silence") if args.before else ()
    publish(
        "auto_reliability",
        "How often the default call is wrong",
        f"{args.scenes} recordings of ten kinds of sources (speech, notes, spikes, pulses, "
        "resonances, AR, Laplace, Student, uniform and periodic waves), from 2×2 to 8×6 and from "
        "2×3 to 3×5, at 20 dB SNR to none, each with one blemish. The call is told nothing in 60% "
        "of them, the count in 20% and the matrix in 20%; there are more sources than sensors only "
        "where they can be identified. A result is wrong if its count is, or if it is 3 dB under "
        "the best named method that is told the count, up to 40 dB. The learned prior is off.",
        ["Blemish", *(each.capitalize() for each in OUTCOMES), *(f"0.1.0: {e}" for e in earlier)],
        [
            [group, *shares(now, group, *OUTCOMES), *shares(then, group, *earlier)]
            for group in (*BLEMISHES, "all")
        ],
    )


def choice(args: argparse.Namespace) -> None:
    rows = []
    for kind in "AR", "speech", "sparse", "pulses", "notes":
        for m, q, snr in (3, 5, 300), (3, 5, 30), (3, 5, 10), (2, 3, 20), (4, 7, 20), (3, 3, 20):
            scores = []
            for trial in range(args.trials):
                rng = np.random.default_rng([args.seed, m, q, trial])
                sources, mixing = (
                    standard(kinds(args.speech)[kind](rng, q)),
                    random_mixing(rng, m, q),
                )
                x = noisy(rng, mixing @ sources, snr)
                calls = [*({"method": name} for name in FAMILIES), {"prior": "local"}]
                found = (ubss.separate(x, mixing, allow_delays=True, **each) for each in calls)
                scores.append([sdr(sources, each.sources) for each in found])
            means = (f"{mean:z.1f}" for mean in np.mean(scores, axis=0))
            rows.append([kind, f"{m}×{q}", f"{snr} dB" if snr < 300 else "no noise", *means])
    publish(
        "auto_choice",
        "The default call beside the methods that it chooses among",
        f"Mean gain-only SDR in dB over {args.trials} trials, with the matrix given and without "
        "the learned prior.",
        ["Sources", "Size", "SNR", *(f"`{name}`" for name in (*FAMILIES, "auto"))],
        rows,
    )


def delays(args: argparse.Namespace) -> None:
    from ubss.signals import rooms  # which release 0.1.0, run for --before, lacks
    from ubss.survey import Survey

    def panned(rng: np.random.Generator, sources: np.ndarray, m: int) -> np.ndarray:
        return random_mixing(rng, m, len(sources)) @ sources

    def late(rng: np.random.Generator, sources: np.ndarray, m: int) -> np.ndarray:
        x = panned(rng, sources, m)
        return np.vstack([x[:-1], np.roll(x[-1], rng.integers(100, 1600))])

    mixings = {
        "none": panned,
        "up to 1 sample": lambda *scene: rooms.delays(*scene, max_delay=1).sum(axis=0),
        "up to 10 samples": lambda *scene: rooms.delays(*scene, max_delay=10).sum(axis=0),
        "one channel 100 to 1600 samples late": late,
        "a room of 0.25 s": lambda *scene: rooms.room(*scene, rt60=0.25).sum(axis=0),
    }
    names, rows, rng = ("speech", "sparse", "AR"), [], np.random.default_rng(args.seed)
    for label, mix in mixings.items():
        trials, cells = args.trials * (20 if mix is panned else 2), []
        for kind in names:
            found = 0
            for trial in range(trials):
                m, q = [(2, 3), (2, 4), (3, 5)][trial % 3]
                x = mix(rng, standard(kinds(args.speech)[kind](rng, q)), m)
                found += Survey(noisy(rng, x, rng.uniform(10, 50))).delayed
            cells.append(f"{found} of {trials}")
        rows.append([label, *cells])
    publish(
        "auto_delays",
        "Recordings in which delays are found",
        "Sizes from 2×3 to 3×5, at 10 to 50 dB SNR. Speech lasts 2 or 3 s, and the others have "
        "8000 samples.",
        ["Delays", *names],
        rows,
    )


def main() -> None:
    tables = {table.__name__: table for table in (reliability, choice, delays)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speech", help="a folder of speech; the shipped clips by default")
    parser.add_argument("--only", choices=tables)
    parser.add_argument("--scenes", type=int, default=700, help="for the reliability")
    parser.add_argument("--trials", type=int, default=10, help="for the other tables")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--before", metavar="PYTHON", help="one that has ubss 0.1.0 installed")
    parser.add_argument("--answers", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--publish", action="store_true")
    args = parser.parse_args()
    if args.answers:
        scenes = (scene(args.speech, args.seed, trial) for trial in range(args.scenes))
        print(json.dumps([*map(default_call, scenes)]))
        return
    for name in [args.only] if args.only else tables:
        tables[name](args)


if __name__ == "__main__":
    main()
