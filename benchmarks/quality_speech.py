"""`local_gaussian` and `single_source` on speech: mean gain-only SDR in dB."""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scoring import paired_sdr
from tables import publish

import ubss
from ubss.errors import CountUnsettled
from ubss.experiment.data import Scene
from ubss.experiment.schema import Signals
from ubss.recovery.wiener_oracle import wiener_oracle
from ubss.signals.mixing import add_noise
from ubss.signals.speech import load_corpus, speech_sources

SIZES = [(2, 3), (2, 4), (3, 4), (3, 5), (3, 6), (4, 5), (4, 6), (4, 7), (4, 8)]
POINTS = [(*size, None) for size in SIZES] + [(3, 5, snr) for snr in (10, 20, 30, 40, 50)]
OTHERS = {
    "AR-Kalman": {"method": "ar_kalman", "frame": 512},
    "MLN": {"method": "mln"},
    "Disjoint": {"method": "disjoint"},
    "Nondisjoint": {"method": "nondisjoint", "stft": 512},
    "MLN, STFT 1024": {"method": "mln", "stft": 1024},
}
OURS = ["Known", "Refined", "Blind", "Oracle"]
separate = partial(ubss.separate, method="local_gaussian")


def trial(scene: Scene, snr: float | None) -> tuple[dict[str, float], int]:
    """Each method's SDR, and the count found, which is 0 if `single_source` asks for it."""
    seen = scene.observe(snr, -20)
    x, truth = seen.x, scene.sources
    found = {
        "Known": separate(x, scene.mixing).sources,
        "Refined": separate(x, seen.mixing, refine=True).sources,
        "Oracle": wiener_oracle(x, scene.mixing, sources=truth).sources,
    }
    try:
        blind = separate(x).sources
    except CountUnsettled:
        blind = x[:0]
    for name, options in OTHERS.items():
        try:
            found[name] = ubss.separate(
                x, scene.mixing, noise_var=seen.noise_var, **options
            ).sources
        except ubss.Declined:  # AR-Kalman at 2×4
            continue
    scores = {name: ubss.bss_eval(truth, s, filter_length=1).sdr for name, s in found.items()}
    scores["Blind"] = paired_sdr(truth, blind)
    # A baseline that leaves a source empty is scored on its other sources.
    return {n: (np.mean if n in OURS else np.nanmean)(s) for n, s in scores.items()}, len(blind)


def rows(path: str | None, trials: int, seed: int) -> Iterator[list[str]]:
    for m, q, snr in POINTS:
        signals = Signals("speech", m, q, 32_000, options={"path": path})
        scenes = (Scene(signals, seed, t) for t in range(trials))
        scores, counts = zip(*(trial(scene, snr) for scene in scenes), strict=True)
        means = [
            f"{np.mean([s[name] for s in scores]):.1f}" if name in scores[0] else "–"
            for name in (*OURS, *OTHERS)
        ]
        shares = [f"{counts.count(count) / trials:.0%}" for count in (q, 0)]
        yield [f"{m}×{q}", str(snr or "∞"), *means, *shares]


def quiet(path: str | None, trials: int, seed: int) -> Iterator[list[str]]:
    angles, corpus = np.radians([35, 10, 60, 85]), load_corpus(path, seconds=3.5 if path else 2.0)
    for q, decibels in (3, 0), (4, 0), (4, 15), (4, 20):
        counts, mixing = [], np.array([np.cos(angles[:q]), np.sin(angles[:q])])
        for number in range(trials):
            rng = np.random.default_rng([seed, number, decibels])
            s = speech_sources(rng, corpus, q)
            s[0] *= 10 ** (-decibels / 20)
            x, _ = add_noise(mixing @ s, rng.standard_normal((2, s.shape[1])), 30)
            try:
                counts.append(ubss.identify(x).n_sources)
            except ubss.Declined:
                counts.append(0)
        found = np.array(counts)
        cases = found == q, (found < q) & (found > 0), found > q, found == 0
        yield [str(q), str(decibels), *(f"{case.mean():.1%}" for case in cases)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", nargs="?", help="a folder; the shipped clips by default")
    parser.add_argument("--even", action="store_true", help="use its 2nd, 4th, ... FLAC file only")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--publish", action="store_true")
    args = parser.parse_args()
    if args.even and not args.speech:
        parser.error("--even needs a folder")
    with tempfile.TemporaryDirectory() as half:
        if args.even:
            for file in sorted(Path(args.speech).glob("*.flac"))[1::2]:
                shutil.copy(file, half)
        speech = half if args.even else args.speech
        publish(
            "speech_local",
            "Panned speech with the local prior",
            f"Mean gain-only SDR in dB over {args.trials} trials of two seconds at 16 kHz. "
            "`local_gaussian` has the true matrix (Known), one that is wrong by −20 dB (Refined), "
            "or nothing (Blind), where each missed or surplus source counts as −30 dB. The oracle "
            "has the true spectrograms. The paper's methods have the true matrix and noise "
            "variance, and AR-Kalman declines 2×4. The speakers are LibriSpeech readers on whom "
            "no constant was set.",
            ["Size", "SNR", *OURS, *OTHERS, "Count right", "Count asked for"],
            rows(speech, args.trials, args.seed),
        )
        publish(
            "speech_quiet",
            "Counting speakers of whom one is quiet",
            f"`ubss.identify` on {10 * args.trials} stereo mixtures for each row, at 30 dB SNR. "
            "The speakers are panned to 10°, 35°, 60° and 85°, and the one at 35° is turned down. "
            "A mixture lasts 3.5 s, or 2 s with the shipped clips.",
            ["Speakers", "Quieter by (dB)", "Right", "Too few", "Too many", "Count asked for"],
            quiet(speech, 10 * args.trials, args.seed),
        )


if __name__ == "__main__":
    main()
