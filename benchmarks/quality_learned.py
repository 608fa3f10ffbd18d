"""The learned prior against the local one, on speakers and sounds that it was not trained on."""

import argparse
import io
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile as sf
from room_scenes import image_sdr
from scipy.signal import resample_poly
from scoring import paired_sdr, with_interval
from sisec import recordings
from tables import publish

import ubss
from ubss.signals.ar import ar_sources
from ubss.signals.mixing import add_noise, random_mixing
from ubss.signals.sparse import sparse_sources
from ubss.signals.speech import load_corpus, speech_sources

RATE = 16000
PRIORS = ("local", "learned")
Rows = Iterator[list[str]]


def cells(scores: list[list[float]]) -> list[str]:
    """The trials, the two means, and the gain with its 95% interval."""
    before, after = np.array(scores).T
    means = f"{before.mean():.1f}", f"{after.mean():.1f}"
    return [str(len(scores)), *means, with_interval(after - before)]


def through_mp3(sources: np.ndarray) -> np.ndarray:
    decoded = []
    for source in sources:
        sf.write(file := io.BytesIO(), 0.9 * source / abs(source).max(), RATE, format="MP3")
        file.seek(0)
        decoded.append(sf.read(file)[0][: len(source)])
    return np.array(decoded) / np.std(decoded, axis=1, keepdims=True)


def panned(folder: Path, trials: int, seed: int) -> Rows:
    fewer = max(trials // 4, 1)
    cases: list[tuple[str, int, int, int, dict]] = [
        *(("matrix known", m, q, trials, {}) for m, q in ((2, 3), (3, 5), (4, 8))),
        *(("count known", m, q, fewer, {"blind": True}) for m, q in ((2, 3), (3, 5), (4, 8))),
        *((f"{snr} dB SNR", 3, 5, fewer, {"snr": snr}) for snr in (30, 10, 0)),
        ("levels 20 dB apart", 2, 3, fewer, {"levels": 20}),
        ("the shipped clips", 2, 3, fewer, {"folder": None}),
        *((f"{rate // 1000} kHz", 2, 3, fewer, {"rate": rate}) for rate in (8000, 48_000)),
        ("sources through MP3", 2, 3, fewer, {"mp3": True}),
    ]
    known: dict[tuple[int, int], float] = {}
    for name, m, q, count, how in cases:
        scores, loss = [], []
        for trial in range(count):
            rng = np.random.default_rng([seed, trial, q])
            s = speech_sources(rng, load_corpus(how.get("folder", folder)), q)
            s = resample_poly(s, how.get("rate", RATE), RATE, axis=1)
            s = through_mp3(s) if "mp3" in how else s
            s = s * np.logspace(0, -how.get("levels", 0) / 20, q)[:, None]
            mixing = random_mixing(rng, m, q)
            x = mixing @ s
            if "snr" in how:
                x, _ = add_noise(x, rng.standard_normal(x.shape), how["snr"])

            def score(prior: str, x: np.ndarray = x, s: np.ndarray = s, **told: object) -> float:
                return paired_sdr(
                    s, ubss.separate(x, method="local_gaussian", prior=prior, **told).sources
                )

            told = {"n_sources": q} if "blind" in how else {"mixing": mixing}
            scores.append([score(prior, **told) for prior in PRIORS])
            if name == "matrix known":
                known[q, trial] = scores[-1][1]
            elif "blind" in how:
                loss.append(known[q, trial] - scores[-1][1])
        yield [f"{m}×{q}", name, *cells(scores), f"{np.mean(loss):.1f}" if loss else "–"]


def real(folder: Path) -> Rows:
    for name, x, images in recordings(folder):
        method = "local_gaussian" if name.endswith("inst") else "full_rank"
        scores, seconds = [], []
        for prior in (*PRIORS, "auto"):
            start = time.process_time()
            found = ubss.separate(x, method=method, n_sources=len(images), rate=RATE, prior=prior)
            seconds.append(time.process_time() - start)
            scores.append(image_sdr(images, found.images))
        share = seconds[1] * RATE / x.shape[1]
        means = (f"{each:.1f}" for each in (*scores[:2], scores[1] - scores[0]))
        yield [name, method, *means, found.diagnostics["prior"], f"{share:.2f}"]


def tones(rng: np.random.Generator) -> np.ndarray:
    steps, phases = rng.uniform(0.05, 1, (3, 3, 1)), rng.uniform(0, 7, (3, 3, 1))
    return np.sin(steps * np.arange(RATE) + phases).sum(axis=1)


def melodies(rng: np.random.Generator) -> np.ndarray:
    """Instruments an octave apart, in one key and on one beat."""
    time, partials = np.arange(RATE // 2) / RATE, np.arange(1, 7)[:, None]
    steps = rng.choice([0, 2, 4, 5, 7, 9, 11], (3, 6, 1, 1))
    pitch = 110 * 2 ** (np.arange(3)[:, None, None, None] + steps / 12)
    waves = np.sin(2 * np.pi * (pitch * partials * time + rng.random((3, 6, 6, 1)))) / partials
    envelope = np.minimum(50 * np.minimum(time, time[::-1]), 1) * np.exp(-3 * time)
    return (envelope * waves.sum(axis=2)).reshape(3, -1)


def heartbeats(rng: np.random.Generator) -> np.ndarray:
    """Five Gaussian waves in each beat, at a rate that sways."""
    n = np.arange(10_000)
    pace = (1 + 0.05 * np.sin(n / rng.uniform(300, 900, (3, 1)))) / rng.uniform(200, 500, (3, 1))
    phase = (pace.cumsum(axis=1) + rng.random((3, 1)))[..., None] % 1
    waves = np.exp(
        -(((phase - [0.2, 0.37, 0.4, 0.43, 0.7]) / [0.03, 0.01, 0.012, 0.01, 0.05]) ** 2)
    )
    return (waves * rng.normal(size=(3, 1, 5)) * [0.2, 0.3, 1, 0.4, 0.3]).sum(axis=2)


def others(folder: Path, trials: int, seed: int) -> Rows:
    songs = [images[:, 0] for _, _, images in recordings(folder, "*drums*")]

    def music(rng: np.random.Generator) -> np.ndarray:
        song = songs[rng.integers(len(songs))]
        return song[:, (at := rng.integers(song.shape[1] - 3 * RATE)) : at + 3 * RATE]

    kinds: dict[str, Callable[[np.random.Generator], np.ndarray]] = {
        "SiSEC's music": music,
        "synthetic melodies": melodies,
        "tones": tones,
        "synthetic ECG": heartbeats,
        "AR": lambda rng: ar_sources(rng, 3, 8000)[0],
        "sparse": lambda rng: sparse_sources(rng, 3, 8000, 0.9),
    }
    for name, make in kinds.items():
        scores, taken = [], 0
        for trial in range(trials):
            rng = np.random.default_rng([seed, trial])
            s, mixing = make(rng), random_mixing(rng, 2, 3, 15)
            s = (s - s.mean(axis=1, keepdims=True)) / s.std(axis=1, keepdims=True)
            x, _ = add_noise(mixing @ s, rng.standard_normal((2, s.shape[1])), 30)
            found = ubss.separate(x, mixing, prior="local"), ubss.separate(x, mixing)
            scores.append([paired_sdr(s, each.sources) for each in found])
            taken += found[1].diagnostics.get("prior") == "learned"
        yield [name, *cells(scores), f"{np.diff(scores).min():.1f}", str(taken)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="a folder of 16 kHz speech")
    parser.add_argument("sisec", type=Path, help="a folder with NAME_mix and NAME_sim_J files")
    names = ["speech", "real", "others"]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--publish", action="store_true")
    args = parser.parse_args()
    compared = ["Trials", "Local", "Learned (trained)", "Gain"]
    if "speech" in args.only:
        publish(
            "learned_speech",
            "The learned prior on panned speech",
            "Mean gain-only SDR in dB of `local_gaussian`, on two seconds of LibriSpeech readers "
            "that the network was neither trained nor tuned on. The matrix is known unless the row "
            "says otherwise, and the rate is never given. Gains have their 95% intervals.",
            ["Size", "Case", *compared, "Under the known matrix"],
            panned(args.speech, args.trials, args.seed),
        )
    if "real" in args.only:
        publish(
            "learned_sisec",
            "The learned prior on SiSEC's recordings",
            "Mean image SDR in dB with the count and the rate given, and the CPU time of the whole "
            "call with the learned prior, on one core. The `nodrums` recordings are music.",
            ["Recording", "Method", *compared[1:], "`auto` takes", "Share of real time"],
            real(args.sisec),
        )
    if "others" in args.only:
        publish(
            "learned_others",
            "The default call on sources that are not speech",
            "Mean gain-only SDR in dB of the default call with a known 2×3 matrix at 30 dB SNR, "
            'with `prior="local"` and with the choice left to it.',
            ["Sources", "Trials", "Local", "Default", "Gain", "Least gain", "Learned taken"],
            others(args.sisec, max(args.trials // 8, 1), args.seed),
        )


if __name__ == "__main__":
    main()
