"""The default call beside FastICA and the inverse, with sensors enough, and on fetal ECG."""

import argparse
import warnings
from pathlib import Path

import numpy as np
from scipy import signal
from sensor_scenes import conditioned, kinds, noisy, sdr, standard
from sklearn.decomposition import FastICA
from tables import publish

import ubss

SIZES = [(3, 3), (4, 4), (5, 3), (8, 8)]


def fastica(x: np.ndarray, n_sources: int | None = None, seed: int = 0) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # it does not converge on Gaussian sources
        return FastICA(n_sources, random_state=seed).fit_transform(x.T).T


def synthetic(speech: str | None, trials: int, seed: int) -> None:
    rows, told = [], {"prior": "local", "allow_delays": True}
    for k, (kind, draw) in enumerate(kinds(speech).items()):
        for snr in 300, 40, 20:
            scores, counted = [], 0
            for trial in range(trials):
                rng = np.random.default_rng([seed, k, snr, trial])
                m, q = SIZES[trial % len(SIZES)]
                sources, mixing = standard(draw(rng, q)), conditioned(rng, m, q, 30)
                x = noisy(rng, mixing @ sources, snr)
                try:
                    blind = ubss.separate(x, prior="local").sources
                    counted += len(blind) == q
                except ubss.Declined:
                    blind = ubss.separate(x, n_sources=q, **told).sources
                given = ubss.separate(x, mixing, **told).sources
                found = fastica(x, q), blind, np.linalg.pinv(mixing) @ x, given
                scores.append([sdr(sources, each, most=80) for each in found])
            theirs, blind, inverse, given = np.transpose(scores)
            gains = [
                f"{d.mean():+z.1f} ({d.min():+z.1f})" for d in (blind - theirs, given - inverse)
            ]
            noise = f"{snr} dB" if snr < 300 else "no noise"
            rows.append([kind, noise, f"{theirs.mean():.1f}", gains[0], counted, gains[1]])
    publish(
        "sensors_ica",
        "As many sensors as sources, or more",
        f"Gain-only SDR in dB, up to 80 a source, over {trials} trials that take turns at 3×3, "
        "4×4, 5×3 and 8×8 (sensors × sources). scikit-learn's FastICA is told the count. "
        "The default call is not, unless it asks, and runs without the learned prior. Gains are "
        "means, with the worst trial in brackets.",
        [
            "Sources",
            "SNR",
            "FastICA",
            "Blind, over FastICA",
            "Counted right",
            "Given the matrix, over its inverse",
        ],
        rows,
    )


def beats(component: np.ndarray, rate: float) -> np.ndarray:
    """The samples of the QRS complexes: peaks of the 10 to 60 Hz band, at most 200 a minute."""
    band = signal.butter(2, [10, 60], "band", fs=rate, output="sos")
    size = np.abs(signal.sosfiltfilt(band, component))
    peaks = signal.find_peaks(size, distance=0.3 * rate)[0]
    return peaks[size[peaks] > 0.4 * np.median(size[peaks])]


def f1(found: np.ndarray, marked: np.ndarray, rate: float) -> float:
    """A marked beat counts as found within 50 ms."""
    hits = np.sum(np.abs(marked[:, None] - found).min(axis=1) <= 0.05 * rate)
    return 2 * hits / (len(found) + len(marked))


def fetal(components: np.ndarray, rate: float, marked: np.ndarray | None) -> float:
    """The best F1; or without marks, the best share of intervals of 110 to 170 beats a minute."""
    found = [beats(component, rate) for component in components]
    if marked is not None:
        return max(f1(each, marked, rate) for each in found)
    steps = [np.diff(each) / rate for each in found]
    steady = [
        np.mean(np.abs(s / np.median(s) - 1) < 0.05) for s in steps if 110 < 60 / np.median(s) < 170
    ]
    return max(steady, default=0.0)


def ecg(folder: Path) -> None:
    records = {"DaISy": (np.loadtxt(folder / "foetal_ecg.dat")[:, 1:].T, 250, None)}
    for name in "a01", "a04":
        x = np.genfromtxt(folder / f"{name}.csv", delimiter=",", skip_header=2)[:, 1:].T
        records[name] = x, 1000, np.loadtxt(folder / f"{name}.fqrs.txt")
    rows = []
    for name, (x, rate, marked) in records.items():
        time = np.arange(x.shape[1])
        filled = np.array([np.interp(time, time[c == c], c[c == c]) for c in x])
        found = ubss.separate(x)
        theirs = [fetal(fastica(filled, seed=seed), rate, marked) for seed in range(5)]
        pairs, refused = [], 0
        for pair in np.transpose(np.triu_indices(4, 1)):
            try:
                ours = fetal(ubss.separate(x[pair]).sources, rate, marked)
            except ubss.Declined:
                refused += 1
                ours = fetal(ubss.separate(x[pair], method="ica").sources, rate, marked)
            pairs.append([ours, fetal(fastica(filled[pair]), rate, marked)])
        figures = fetal(filled, rate, marked), np.median(theirs), fetal(found.sources, rate, marked)
        two = "{:.2f} against {:.2f}".format(*np.mean(pairs, axis=0))
        what = f"{found.method}, {len(found.sources)} components"
        rows.append([name, len(x), what, *(f"{each:.2f}" for each in figures), two, refused])
    publish(
        "sensors_ecg",
        "Fetal ECG",
        "The default call, with no options, on the DaISy record (KU Leuven) and the first 30 s of "
        "two records of the PhysioNet/CinC Challenge 2013. A figure is that of the best component: "
        "the F1 of a simple beat detector against the challenge's marks, or for DaISy, which has "
        "none, the share of steady intervals at a fetal rate. FastICA's is the median over five "
        "seeds. The last two columns take the six pairs of the first four leads, with the method "
        "ica wherever the default call refuses. These records were looked at during development.",
        [
            "Record",
            "Leads",
            "Result",
            "Best lead",
            "FastICA",
            "ubss",
            "Two leads, ubss against FastICA",
            "Pairs refused",
        ],
        rows,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speech", help="a folder of speech; the shipped clips by default")
    parser.add_argument("--ecg", type=Path, help="a folder with the fetal ECG records")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--publish", action="store_true")
    args = parser.parse_args()
    if args.trials:
        synthetic(args.speech, args.trials, args.seed)
    if args.ecg:
        ecg(args.ecg)


if __name__ == "__main__":
    main()
