"""`full_rank` beside its peers, in rooms and with delays. Scores are image SDRs in dB.

SPEECH is a folder of 16 kHz FLAC files of 10 s or more, one for each reader. ROOMS holds
sisec/NAME_mix.flac with NAME_sim_J.flac, and responses/NAME.npz with h[position, microphone, tap].
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from joblib import Memory
from room_music import BANDS, band
from room_scenes import RATE, image_sdr, levelled, placed, speakers
from scipy.signal import lfilter, resample_poly
from sisec import recordings
from ssspy.bss.cacgmm import CACGMM
from tables import publish

import ubss
from ubss import peers
from ubss.dsp.stft import hann, istft, stft
from ubss.signals.rooms import delays

SECONDS = 10
# Sensors and sources, and then a file of responses, or the reverberation time and the spacing.
Scene = tuple[int, int, str] | tuple[int, int, float, float]
MORE_SOURCES: dict[str, list[Scene]] = {
    "simulated, 0.15 to 0.3 s": [
        *[(2, 3, 0.15, 0.05), (2, 3, 0.3, 1), (2, 4, 0.3, 0.2), (2, 4, 0.15, 0.5)],
        *[(3, 4, 0.3, 0.05), (3, 5, 0.15, 0.2), (4, 6, 0.3, 0.1)],
    ],
    "simulated, 0.5 to 0.9 s": [
        (2, 3, 0.5, 0.2),
        (2, 3, 0.9, 0.5),
        (3, 4, 0.7, 0.2),
        (4, 5, 0.5, 0.1),
    ],
    "dummy head, 0.3 s": [
        (2, 3, "surrey_room_a"),
        (2, 3, "surrey_room_a"),
        (2, 4, "surrey_room_a"),
    ],
    "dummy head, 0.9 s": [(2, 3, "air_stairway"), (2, 4, "air_stairway")],
    "office, 0.45 s": [(m, q, "polimi_office") for m, q in [(2, 3), (3, 4), (4, 5), (4, 6)]],
}
ENOUGH_SENSORS: dict[str, list[Scene]] = {
    "2×2": [
        (2, 2, 0.15, 0.05),
        (2, 2, 0.3, 0.5),
        (2, 2, 0.5, 0.1),
        (2, 2, "surrey_room_a"),
        (2, 2, "air_stairway"),
        (2, 2, "polimi_office"),
    ],
    "3×3 and 4×4": [(3, 3, 0.3, 0.1), (3, 3, "polimi_office"), (4, 4, 0.15, 0.1)],
    "4×2 to 8×4": [(4, 2, 0.3, 0.05), (4, 3, "polimi_office"), (8, 4, 0.3, 0.05)],
}
WITH_VOICES = {
    "a voice, chords, bass": ("voice", "chords", "bass"),
    "two voices, plucked": ("voice", "voice", "plucked"),
}
INSTRUMENTS: list[tuple] = [
    *[(2, 0.25, 0.05), (2, 0.15, 0.5), (2, 0.35, 0.2), (2, 0.25, 1), (4, 0.25, 0.05)],
    *[(2, "surrey_room_a"), (2, "polimi_office")],
]


def full_rank(x: np.ndarray, n_sources: int, rate: int | None = None) -> np.ndarray:
    return ubss.separate(x, method="full_rank", n_sources=n_sources, rate=rate).images


def ours(x: np.ndarray, n_sources: int) -> np.ndarray:
    """A refusal scores as the mixture over Q."""
    try:
        return full_rank(x, n_sources)
    except ubss.Declined:
        return shared_out(x, n_sources)


def counted(x: np.ndarray) -> int | str:
    try:
        return ubss.fit(x).n_sources
    except ubss.Declined:
        return "refused"


def shared_out(x: np.ndarray, n_sources: int) -> np.ndarray:
    return np.array([x / n_sources] * n_sources)


def duet(x: np.ndarray, n_sources: int) -> np.ndarray:
    return ubss.separate(x, method="duet", n_sources=n_sources).images


def cacgmm(x: np.ndarray, n_sources: int) -> np.ndarray:
    """ssspy's masks, with the best of its three alignments."""
    spectra, rng = stft(x, hann(2048), 512), np.random.default_rng(0)
    model = CACGMM(n_sources, permutation_alignment="posterior_score", record_loss=False, rng=rng)
    model(spectra.mT, n_iter=30)
    return istft(model.posterior.mT[:, None] * spectra, hann(2048), 512, x.shape[1])


PEERS = {
    "cACGMM": cacgmm,
    "FastMNMF2": peers.fastmnmf2,
    "AuxIVA": peers.auxiva,
    "ILRMA": peers.ilrma,
}


def score(method: Callable[..., np.ndarray], images: np.ndarray) -> float:
    return image_sdr(images, method(images.sum(axis=0), n_sources=len(images)))


def peer_score(name: str, images: np.ndarray) -> float:
    """A peer that breaks down scores as the mixture over Q, as a refusal of ours does."""
    try:
        return score(PEERS[name], images)
    except np.linalg.LinAlgError:
        return score(shared_out, images)


def with_all(found: dict[str, list[list[float]]]) -> dict[str, list[list[float]]]:
    return found | {"all": [row for own in found.values() for row in own]}


def means(*columns: object) -> list[str]:
    return [f"{np.mean(column):.1f}" for column in columns]  # type: ignore[call-overload]


class Tables:
    """One method for each table."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args, memory = args, Memory(args.cache, verbose=0)
        self.peer = memory.cache(peer_score)

    def images(self, scene: tuple, *seed: int) -> np.ndarray:
        rng, (m, q, *place) = np.random.default_rng((self.args.seed, *seed)), scene
        return placed(rng, self.args.rooms, speakers(rng, self.args.speech, q, SECONDS), m, *place)

    def sisec(self) -> None:
        rows, folder = [], self.args.rooms / "sisec"
        for name, x, images in (*recordings(folder, "*conv*"), *recordings(folder, "*live*")):
            found = [image_sdr(images, method(x, len(images))) for method in (ours, shared_out)]
            found += [self.peer(peer, images) for peer in ("cACGMM", "FastMNMF2")]
            rows.append([f"`{name}`", len(images), counted(x), *means(*found)])
        publish(
            "rooms_sisec",
            "Rooms: the SiSEC 2008 development mixtures",
            "Mean image SDR in dB on ten seconds of stereo, with the count given. `Counted` is "
            "what the default call finds without it. A refusal scores as the mixture over Q. "
            "The data are by Vincent, Araki and Bofill; "
            "the images of the live 5 cm mixtures were fitted from the dry sources. cACGMM is "
            "ssspy's and FastMNMF2 is pyroomacoustics', each from one random start. These files "
            "are not wholly held out: a first run on them showed that the test for a room without "
            "walls misfired, and that test was then tightened. A poor score on the music "
            "prompted the treatment of notes, which was developed on synthetic music alone.",
            ["Mixture", "Sources", "Counted", "`full_rank`", "Mixture / Q", "cACGMM", "FastMNMF2"],
            rows,
        )

    def scenes(self) -> None:
        found: dict[str, list[list[float]]] = {}
        for i, (name, scenes) in enumerate(MORE_SOURCES.items()):
            for trial in range(self.args.trials):
                for j, scene in enumerate(scenes):
                    images = self.images(scene, 1, i, j, trial)
                    row = [score(method, images) for method in (ours, shared_out)]
                    row += [
                        np.nan if trial or j % 2 else self.peer(p, images)
                        for p in ("cACGMM", "FastMNMF2")
                    ]
                    found.setdefault(name, []).append(row)
        rows = []
        for name, each in with_all(found).items():
            every = np.array(each)
            both = every[~np.isnan(every[:, 2])]
            worse = (every[:, 0] < every[:, 1]).sum()
            rows.append(
                [
                    name,
                    len(every),
                    *means(*every.T[:2]),
                    worse,
                    len(both),
                    *means(*both.T[[0, 2, 3]]),
                ]
            )
        publish(
            "rooms_scenes",
            "Rooms: more speakers than microphones",
            "Mean image SDR in dB on ten seconds of LibriSpeech, from 2×3 to 4×6, with the count "
            "given. The measured responses are from the University of Surrey, the AIR database and "
            "the Politecnico di Milano. The peers are slow, so the last three columns are for "
            "fewer scenes.",
            [
                *["Room", "Scenes", "`full_rank`", "Mixture / Q", "Scenes under it"],
                *["Scenes with peers", "`full_rank` on those", "cACGMM", "FastMNMF2"],
            ],
            rows,
        )

    def determined(self) -> None:
        found: dict[str, list[list[float]]] = {}
        for i, (name, scenes) in enumerate(ENOUGH_SENSORS.items()):
            for j, scene in enumerate(scenes):
                images = self.images(scene, 2, i, j)
                others = [self.peer(peer, images) for peer in ("AuxIVA", "ILRMA")]
                found.setdefault(name, []).append([score(ours, images), *others, max(others)])
        publish(
            "rooms_determined",
            "Rooms: at least as many microphones as speakers",
            "Mean image SDR in dB on ten seconds of LibriSpeech in simulated and measured rooms of "
            "0.15 to 0.9 s, with the count given. The peers are pyroomacoustics', and one that "
            "breaks down scores as the mixture over Q.",
            ["Size", "Scenes", "`full_rank`", "AuxIVA", "ILRMA", "The better in each scene"],
            [
                [name, len(each), *means(*np.array(each).T)]
                for name, each in with_all(found).items()
            ],
        )

    def delays(self) -> None:
        rows = []
        for most in 1, 2, 10, 40:
            found = []
            for trial in range(2 * self.args.trials):
                rng = np.random.default_rng([self.args.seed, 3, most, trial])
                sources = speakers(rng, self.args.speech, 3, SECONDS)
                images = levelled(rng, delays(rng, sources, 2, max_delay=most))
                found.append([score(method, images) for method in (ours, duet)])
            rows.append([most, *means(*np.array(found).T)])
        publish(
            "rooms_delays",
            "Delays without walls",
            "Mean image SDR in dB of three speakers on two sensors, with gains within ±3 dB and "
            f"the count given, over {2 * self.args.trials} mixtures of ten seconds in each row.",
            ["Longest delay in samples", "`full_rank`", "DUET"],
            rows,
        )

    def music(self) -> None:
        found: dict[str, list[list[float]]] = {}
        for i, (name, parts) in enumerate((BANDS | WITH_VOICES).items()):
            for j, (m, *place) in enumerate(INSTRUMENTS):
                rng = np.random.default_rng([self.args.seed, 6, i, j])
                voices = parts.count("voice")
                sources = [*band(rng, parts[voices:], SECONDS)]
                sources += [*speakers(rng, self.args.speech, voices, SECONDS)] if voices else []
                images = placed(rng, self.args.rooms, rng.permutation(sources), m, *place)
                try:
                    own = score(partial(full_rank, rate=RATE if (i + j) % 2 else None), images)
                except ubss.Declined:
                    own = np.nan
                found.setdefault(name, []).append([own, score(shared_out, images)])
        rows = []
        for name, each in with_all(found).items():
            own, shared = np.array(each).T
            kept = ~np.isnan(own)
            worse = (own < shared).sum()
            rows.append([name, len(own), (~kept).sum(), *means(own[kept], shared[kept]), worse])
        publish(
            "rooms_music",
            "Rooms: music",
            "Mean image SDR in dB of `full_rank` where it does not refuse, on ten seconds of "
            "synthetic parts that share a beat and their chords, with the count given. The rooms "
            "are simulated (0.15 to 0.35 s; two or four microphones 5 cm to 1 m apart) and "
            "measured (a dummy head, an office). Half of the calls are given the rate.",
            ["Parts", "Scenes", "Refused", "`full_rank`", "Mixture / Q", "Scenes under it"],
            rows,
        )

    def conditions(self) -> None:
        found: dict[str, list[float]] = {}
        for j, scene in enumerate([(2, 3, 0.15, 0.05), (2, 3, 0.3, 1), (3, 4, 0.3, 0.1)] * 2):
            for name, value in conditions(
                self.images(scene, 5, j), np.random.default_rng(j)
            ).items():
                found.setdefault(name, []).append(value)
        publish(
            "rooms_conditions",
            "Rooms: rates, noise, lengths and streams",
            "Mean image SDR in dB of `full_rank` on the same six simulated scenes (2×3 and 3×4, "
            "0.15 and 0.3 s), with the count given. They have ten seconds at 16 kHz and no noise, "
            "but for the change named.",
            ["Condition", "SDR"],
            [[name, *means(each)] for name, each in found.items()],
        )


def conditions(images: np.ndarray, rng: np.random.Generator) -> dict[str, float]:
    def fit(x: np.ndarray, **keywords: float) -> ubss.Model:
        return ubss.fit(x, method="full_rank", n_sources=len(images), **keywords)

    def sdr(truth: np.ndarray, noise: np.ndarray | float = 0, **keywords: float) -> float:
        x = truth.sum(axis=0) + noise
        return image_sdr(truth, fit(x, **keywords).separate(x).images)

    x = images.sum(axis=0)
    stream = fit(x).stream(np.array_split(x, 100, axis=1), images=True)
    found = {"as they are": sdr(images), "`rate` given": sdr(images, rate=RATE)}
    found["streamed in blocks of 0.1 s"] = image_sdr(images, np.concatenate([*stream], axis=2))
    for rate in 8000, 48_000:
        found[f"at {rate // 1000} kHz"] = sdr(resample_poly(images, rate, RATE, axis=2))
    for seconds in 4, 2:
        found[f"{seconds} s long"] = sdr(images[..., -seconds * RATE :])
    white = rng.standard_normal(x.shape)
    for name, noise in ("white", white), ("low-pass", lfilter([1], [1, -0.9], white)):
        noise = noise * (10**-0.5 * x.std() / noise.std())
        found[f"{name} noise at 10 dB"] = sdr(images, noise)
        found[f"{name} noise at 10 dB, with `noise_var=0`"] = sdr(images, noise, noise_var=0)
    return found


def main() -> None:
    names = ["sisec", "scenes", "determined", "delays", "music", "conditions"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("rooms", type=Path)
    parser.add_argument("--tables", nargs="+", choices=names, default=names)
    parser.add_argument("--trials", type=int, default=5, help="scenes of each kind")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--cache", help="a folder that keeps the peers' scores")
    parser.add_argument("--publish", action="store_true")
    args = parser.parse_args()
    for name in args.tables:
        getattr(Tables(args), name)()


if __name__ == "__main__":
    main()
