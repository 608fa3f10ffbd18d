"""`sweep=snr` or `sweep=speech_snr` as a script of public parts under joblib.

Only the data come from ubss, so that the scores can be compared.
Usage: public_sweep.py SWEEP TRIALS SEED FOLDER
"""

import sys
from pathlib import Path

import fast_bss_eval
import joblib
import numpy as np
import peers

from ubss.experiment.data import Scene
from ubss.experiment.schema import Signals

MEASURES = ["sir", "sdr", "sar", "nmse"]


def trial_rows(speech, seed, trial):
    signals = Signals("speech" if speech else "ar", 3, 5, 32000 if speech else 5000)
    scene, frame, rows = Scene(signals, seed, trial), 512 if speech else None, []
    for snr in range(10, 51, 5):
        x, mixing, noise_var = vars(scene.observe(snr, None)).values()
        estimates = {
            "ar_kalman": peers.ar_kalman(x, mixing, noise_var=noise_var, frame=frame),
            "mln": peers.mln(x, mixing),
            "disjoint": peers.disjoint(x, mixing),
            "nondisjoint": peers.nondisjoint(x, mixing, stft=frame),
        }
        if not speech:
            estimates["ar_kalman_true"] = peers.ar_kalman(
                x, mixing, noise_var=noise_var, ar=scene.ar
            )
        for method, estimate in estimates.items():
            if estimate.any(axis=1).all():
                sdr, sir, sar, _ = fast_bss_eval.bss_eval_sources(scene.sources, estimate, 1)
                error = ((estimate - scene.sources) ** 2).sum(1) / (scene.sources**2).sum(1)
                scores = zip(sir, sdr, sar, 10 * np.log10(error), strict=True)
                rows += [(snr, trial, method, q, *each) for q, each in enumerate(scores)]
    return rows


def main(sweep, trials, seed, folder):
    import pandas as pd
    from matplotlib.figure import Figure

    work = joblib.delayed(trial_rows)
    done = joblib.Parallel(-1)(work(sweep != "snr", int(seed), t) for t in range(int(trials)))
    columns = ["snr", "trial", "method", "source", *MEASURES]
    scores = pd.DataFrame([row for rows in done for row in rows], columns=columns)
    scores.to_parquet(Path(folder, "scores.parquet"))
    figure = Figure(layout="constrained")
    for ax, measure in zip(figure.subplots(2, 2).flat, MEASURES, strict=True):
        ax.plot(scores.pivot_table(measure, "snr", "method"))
    for suffix in ("pdf", "png"):
        figure.savefig(Path(folder, f"{sweep}.{suffix}"))


if __name__ == "__main__":
    main(*sys.argv[1:])
