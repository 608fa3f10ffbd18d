"""`ar_ml` and `second_order` beside AR-Kalman, the oracle and the pseudo-inverse."""

import argparse
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.signal import resample_poly
from scoring import with_interval
from tables import publish

import ubss
from ubss.errors import CountUnsettled
from ubss.experiment.data import Scene
from ubss.experiment.schema import Signals
from ubss.recovery.ar_smoother import ar_smoother

SYNTHETIC = Signals(kind="ar", n_sensors=3, n_sources=5, n_samples=5000)
Draw = Callable[..., list[Scene]]


def sdr(scene: Scene, found: ubss.Separation, permute: bool = False) -> float:
    """Gain-only SDR: the mean over the sources that have one."""
    scores = ubss.bss_eval(scene.sources, found.sources, filter_length=1, permute=permute)
    return float(np.nanmean(scores.sdr))


def headline(draw: Draw) -> None:
    scores: dict[str, list[float]] = {}
    for scene in (scenes := draw(3, 5)):
        x, mixing, rough = scene.clean, scene.mixing, scene.observe(None, -20).mixing
        results = {
            "AR-Kalman, exact A": ubss.separate(x, mixing, method="ar_kalman"),
            "True models and smoother (oracle)": ar_smoother(x, mixing, ar=scene.ar),
            "`ar_ml`, exact A": ubss.separate(x, mixing, method="ar_ml"),
            "`ar_ml`, Â at −20 dB": ubss.separate(x, rough, method="ar_ml"),
            "`ar_ml`, Â at −20 dB, refined": ubss.separate(x, rough, method="ar_ml", refine=True),
            "`ar_ml`, only Q known": ubss.separate(x, method="ar_ml", n_sources=5),
        }
        for name, found in results.items():
            scores.setdefault(name, []).append(sdr(scene, found, permute="only Q" in name))
        stream = results["`ar_ml`, exact A"].model.stream(np.array_split(x, 100, axis=1))
        streamed = ubss.Separation(np.hstack(list(stream)), mixing)
        scores.setdefault("`ar_ml`, exact A, streamed", []).append(sdr(scene, streamed))
    rows = []
    for name, values in scores.items():
        gain = np.subtract(values, scores["AR-Kalman, exact A"])
        rows.append([name, f"{np.mean(values):.1f}", with_interval(gain)])
    publish(
        "coloured_headline",
        "Five coloured sources on three sensors",
        f"The entries are mean SDR in dB over {len(scenes)} trials of Liu et al.'s synthetic "
        "sources without noise, allowing a gain only. Margins have 95% intervals. Â is a matrix "
        "with an error of −20 dB, and the stream arrives in blocks of 50 samples.",
        ["Method", "SDR", "Over AR-Kalman"],
        rows,
    )


def counts(draw: Draw) -> None:
    rows = []
    for size in [(2, 2), (3, 2), (3, 3), (4, 4), (2, 3), (3, 4), (3, 5), (4, 5)]:
        tally = Counter[bool | None]()
        for scene in draw(*size):
            try:
                tally[ubss.identify(scene.clean, method="second_order").n_sources == size[1]] += 1
            except CountUnsettled:
                tally[None] += 1
        rows.append(["{}×{}".format(*size), *(tally[k] for k in (True, None, False))])
    publish(
        "coloured_count",
        "Counting coloured sources",
        f"`second_order` counted Liu et al.'s synthetic sources in {tally.total()} trials at each "
        "size, without noise. Their spectra are smooth and alike, so two often pass for one.",
        ["Sensors × sources", "Right", "Asks for `n_sources`", "Wrong"],
        rows,
    )


def low_band(draw: Draw) -> None:
    time = np.linspace(-1, 1, SYNTHETIC.n_samples)
    kinds: dict[str, Callable[[np.random.Generator, np.ndarray], np.ndarray]] = {
        "Drift added": lambda rng, s: s / s.std() + 5 * np.cos(rng.uniform(1, 6, (5, 1)) * time),
        "Oversampled 8 times": lambda rng, s: resample_poly(s[:, : len(time) // 8], 8, 1, axis=1),
        "Random walks": lambda rng, s: rng.standard_normal(s.shape).cumsum(axis=1),
        "Their integrals": lambda rng, s: rng.standard_normal(s.shape).cumsum(1).cumsum(1),
    }
    rows, scenes = [], draw(3, 5)[::4]
    for name, make in kinds.items():
        scores = []
        for trial, scene in enumerate(scenes):
            sources = make(np.random.default_rng(trial), scene.sources)
            x = scene.mixing @ sources
            ours = ubss.separate(x, scene.mixing, method="ar_ml").sources
            found = np.linalg.pinv(scene.mixing) @ x, ours
            scores.append(
                [ubss.bss_eval(sources, s, filter_length=1, permute=False) for s in found]
            )
        floor, ours = np.transpose([[each.sdr.mean() for each in pair] for pair in scores])
        figures = floor.mean(), ours.mean(), (ours - floor).min()
        rows.append([name, *(f"{figure:.1f}" for figure in figures)])
    publish(
        "coloured_low_band",
        "Coloured sources whose power lies near 0 Hz",
        f"The entries are mean SDR in dB over {len(scenes)} trials of five sources on three "
        "sensors, with the exact matrix and no noise. Random walks all share one spectrum, as "
        "their integrals do, so no method can gain on them.",
        ["Sources", "Pseudo-inverse", "`ar_ml`", "Difference in the worst trial"],
        rows,
    )


def speech(draw: Draw) -> None:
    scores = []
    for scene in draw(3, 5, kind="speech", n_samples=32_000)[::8]:
        x, mixing, rough = scene.clean, scene.mixing, scene.observe(None, -20).mixing
        results = (
            ubss.separate(x, mixing, method="ar_kalman", frame=512),
            ubss.separate(x, mixing, method="ar_ml", stationary=True),
            ubss.separate(x, mixing, method="ar_framed"),
            ubss.separate(x, rough, method="ar_framed", refine=True),
        )
        scores.append([sdr(scene, found) for found in results])
    publish(
        "coloured_speech",
        "AR models of speech",
        f"The entries are mean SDR in dB over {len(scores)} trials of five speakers on three "
        "sensors without noise, from the shipped clips. Â is a matrix with an error of −20 dB.",
        ["AR-Kalman", "`ar_ml`, one model", "`ar_framed`", "`ar_framed`, Â refined"],
        [[f"{mean:.1f}" for mean in np.mean(scores, axis=0)]],
    )


def main() -> None:
    tables = {table.__name__: table for table in (headline, counts, low_band, speech)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=tables)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--publish", action="store_true", help="store the tables for the docs")
    args = parser.parse_args()

    def draw(n_sensors: int, n_sources: int, **others: object) -> list[Scene]:
        signals = replace(SYNTHETIC, n_sensors=n_sensors, n_sources=n_sources, **others)
        return [Scene(signals, args.seed, trial) for trial in range(args.trials)]

    for name in [args.only] if args.only else tables:
        tables[name](draw)


if __name__ == "__main__":
    main()
