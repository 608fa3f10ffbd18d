"""AR-Kalman's margins over the baselines, and whether any trial of any sweep diverges."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from importlib.resources import files

import numpy as np
from omegaconf import OmegaConf
from scoring import with_interval
from tables import publish

import ubss
from ubss.experiment.data import Scene
from ubss.experiment.schema import Signals
from ubss.recovery.ar_kalman import ar_kalman_unrepaired
from ubss.results import Separation
from ubss.signals.speech import load_corpus

SYNTHETIC = Signals(kind="ar", n_sensors=3, n_sources=5, n_samples=5000)
SPEECH = replace(SYNTHETIC, kind="speech", n_samples=32_000)
FRAME = 512
MEASURES = ("SIR", "SDR", "SAR", "NMSE")


def merits(scene: Scene, method: str, **options: object) -> list[float]:
    """Gain-only SIR, SDR, SAR and −NMSE without noise: means over the sources that have one."""
    found = ubss.separate(scene.clean, scene.mixing, method=method, **options)
    scores = ubss.bss_eval(scene.sources, found.sources, filter_length=1)
    return [np.nanmean(each) for each in (scores.sir, scores.sdr, scores.sar, -scores.nmse)]


def margin_row(name: str, margins: np.ndarray, paper: str) -> list[str]:
    """Means over the trials (T, 4), with their 95% intervals."""
    return [name, *map(with_interval, margins.T), paper]


def synthetic_margins(scenes: Iterator[Scene]) -> Iterator[list[str]]:
    trials = [
        [merits(scene, "ar_kalman"), merits(scene, "ar_kalman", ar=scene.ar)]
        + [merits(scene, name) for name in ("mln", "disjoint", "nondisjoint")]
        for scene in scenes
    ]
    estimated, true, *baselines = np.swapaxes(trials, 0, 1)
    best = np.choose(np.mean(baselines, axis=1).argmax(axis=0), baselines)
    yield margin_row("Synthetic, K=3, over the best baseline", estimated - best, "5.5, 8, 5, 6")
    yield margin_row("Synthetic, true AR, over the best baseline", true - best, "7.5, 9.5, 6, 7")


def speech_margins(scenes: Iterator[Scene]) -> Iterator[list[str]]:
    rivals = {
        "MLN": ("mln", None, "7, 3, 0.5, 2"),
        "disjoint": ("disjoint", None, "7, 6, 3, 5"),
        "nondisjoint": ("nondisjoint", FRAME, "modestly lower, 1, 1.5, 1.5"),
        "MLN with `stft=1024`": ("mln", 1024, "not tried"),
    }
    trials = [
        [merits(scene, "ar_kalman", frame=FRAME)]
        + [merits(scene, method, stft=stft) for method, stft, _ in rivals.values()]
        for scene in scenes
    ]
    ours, *others = np.swapaxes(trials, 0, 1)
    for (name, (_, _, paper)), other in zip(rivals.items(), others, strict=True):
        yield margin_row(f"Speech, K=3, over {name}", ours - other, paper)


def sweep_runs(name: str, signals: Signals, seed: int, trial: int) -> Iterator[tuple]:
    """The mixture and AR-Kalman's result at each point of a sweep, with any true models too."""
    sweep = OmegaConf.create((files("ubss.conf") / "sweep" / f"{name}.yaml").read_text()).sweep
    scene, frame = Scene(signals, seed, trial), FRAME if signals.kind == "speech" else None
    for point in sweep.points:
        setting = {sweep.axis: point}
        if sweep.axis == "size":
            m, q = map(int, point.split("x"))
            scene = Scene(replace(signals, n_sensors=m, n_sources=q), seed, trial)
        seen = scene.observe(setting.get("signals.snr"), setting.get("signals.mixing_error"))
        shared = {"method": "ar_kalman", "noise_var": seen.noise_var, "frame": frame}
        yield seen.x, ubss.separate(seen.x, seen.mixing, order=setting.get("order", 3), **shared)
        if scene.ar:
            yield seen.x, ubss.separate(seen.x, seen.mixing, ar=scene.ar, **shared)


def health(x: np.ndarray, found: Separation) -> tuple[float, float, float]:
    """The largest pole radius, the least variance, and the output's energy over the mixture's."""
    with np.errstate(over="ignore"):
        energy = np.nan_to_num(np.sum(found.sources**2) / np.sum(x**2), nan=np.inf, posinf=np.inf)
    return found.diagnostics["max_pole_radius"], found.diagnostics["min_variance"], energy


def health_row(name: str, runs: list[tuple[float, float, float]]) -> list[str]:
    radius, variance, energy = np.transpose(runs)
    diverged = np.count_nonzero(~((radius < 1) & (variance > 0) & (energy <= 10)))
    worst = f"{1 - radius.max():.2g}", f"{variance.min():.2g}", f"{energy.max():.3g}"
    return [name, f"{len(runs):,}", str(diverged), *worst]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", nargs="?", help="a folder of speech, or the shipped clips")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--publish", action="store_true", help="store the tables for the docs")
    args = parser.parse_args()
    speech, trials = replace(SPEECH, options={"path": args.speech}), range(args.trials)

    def scenes(signals: Signals) -> Iterator[Scene]:
        return (Scene(signals, args.seed, trial) for trial in trials)

    corpus = load_corpus(args.speech).name
    publish(
        "kalman_margins",
        "AR-Kalman's margins over the paper's baselines",
        f"Each entry is the mean margin in dB over {args.trials} trials, with its 95% interval, "
        "for five sources on three sensors without noise. Scores allow a gain only, and a positive "
        f'margin is better on all four. The speech is from the corpus "{corpus}".',
        ["Signals and baseline", *MEASURES, "Paper"],
        [*synthetic_margins(scenes(SYNTHETIC)), *speech_margins(scenes(speech))],
    )

    sweeps = dict.fromkeys(["order", "size", "snr", "mixing_error"], SYNTHETIC)
    sweeps |= dict.fromkeys(["speech_order", "speech_snr", "speech_mixing_error"], speech)
    rows = []
    for name, signals in sweeps.items():
        some = trials[:: 4 if signals is speech else 1]
        runs = [health(*run) for t in some for run in sweep_runs(name, signals, args.seed, t)]
        rows.append(health_row(f"`{name}`", runs))
    runs = [health(s.clean, ar_kalman_unrepaired(s.clean, s.mixing)) for s in scenes(SYNTHETIC)]
    publish(
        "kalman_divergence",
        "Whether AR-Kalman diverges",
        f"AR-Kalman ran at every point of the paper's sweeps, over {args.trials} synthetic trials "
        "and a quarter as many of speech, with the true models too where there are any. A run "
        "diverges if it has an unstable pole, a variance that is not positive, or over ten times "
        "the mixture's energy. The last three columns give the worst of all runs.",
        ["Sweep", "Runs", "Diverged", "1 − pole radius", "Variance", "Energy ratio"],
        [*rows, health_row("Table I without the repair, K=3", runs)],
    )


if __name__ == "__main__":
    main()
