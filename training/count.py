"""Train the network that judges a count in a room, on simulated recordings of a folder's speech."""

import argparse
from pathlib import Path

import numpy as np
import torch
from joblib import Parallel, delayed
from scipy.signal import butter, sosfilt
from tqdm import tqdm

from training.count_scenes import scene
from training.sources import RATE, read_files
from ubss.errors import Declined
from ubss.models.spectral.arrivals import path_spectra
from ubss.models.spectral.counting import thin
from ubss.models.spectral.room_count import TRIED, stand_out
from ubss.models.spectral.room_evidence import Chances, Weights, chances, describe, inputs
from ubss.models.spectral.room_fit import noise_floor
from ubss.models.spectral.room_start import from_voices
from ubss.recovery.full_rank import first_analysis

_HIDDEN = 16
_ROUNDS = 3
_DECAY = 5e-4

Scene = tuple[list[np.ndarray], int]  # the evidence (Q, D) for falling Q, and the true count


def read_readers(folder: Path) -> list[np.ndarray]:
    """Each file's speech, without the rumble that some have."""
    high = butter(4, 60, "high", fs=RATE, output="sos")
    return [sosfilt(high, each) for each in read_files(folder)]


def observe(readers: list[np.ndarray], seed: int) -> Scene:
    """One scene's clusterings near its true count, as far as `count_sources` would fit them."""
    rng = np.random.default_rng([21, seed])
    x, rate, count = scene(rng, readers)
    x = (x / x.std()).astype(np.float32)
    try:
        analysis, _ = first_analysis(x, rate if rng.random() < 0.7 else None, None)
    except Declined:  # a moment of speech can pass for held notes
        return [], count
    noise, half = noise_floor(x, analysis.window // 4), analysis.window // 2
    found = []
    for sources in filter(stand_out, thin(path_spectra(x, half), half, TRIED[0])):
        if len(sources.margins) <= min(count + 2, TRIED[0] - 1):
            found.append(describe(sources, from_voices(x, sources, noise, analysis)))
        if len(sources.margins) < count:
            break
    return found, count


def train(scenes: list[Scene]) -> Weights:
    """The weights of `chances`. Its verdicts are among its inputs, so it is fitted in rounds."""
    weights: Weights = {}
    for _ in range(_ROUNDS):
        given = []
        for clusterings, count in scenes:
            rated: dict[int, Chances] = {}
            for evidence in clusterings:
                above = rated.get(len(evidence) + 1)
                given.append((inputs(evidence, above), count))
                if weights:
                    rated[len(evidence)] = chances(evidence, above, weights)
        weights = _fit(given)
    return weights


def _fit(given: list[tuple[np.ndarray, int]]) -> Weights:
    """The weights under which the true counts are likeliest, for inputs (Q, D + 1)."""
    rows = np.vstack([evidence for evidence, _ in given])
    mean, spread = rows.mean(axis=0), rows.std(axis=0) + 1e-9
    scaled = torch.tensor((rows - mean) / spread)
    sizes, counts = torch.tensor([[len(evidence), count] for evidence, count in given]).T
    owners, outcomes = torch.repeat_interleave(sizes), (counts - sizes).sign() + 1
    torch.manual_seed(0)
    first = torch.nn.Linear(rows.shape[1], _HIDDEN, dtype=torch.double)
    second = torch.nn.Linear(_HIDDEN, 2, dtype=torch.double)
    network = torch.nn.Sequential(first, torch.nn.Tanh(), second, torch.nn.Softplus())
    optimiser = torch.optim.LBFGS(network.parameters(), max_iter=300, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        rates = scaled.new_full((len(given), 2), 1e-9).index_add(0, owners, network(scaled))
        some_spare, some_hidden = torch.log(-torch.expm1(-rates)).T
        logs = torch.stack([some_spare, -rates.sum(1), some_hidden - rates[:, 0]], 1)
        value = torch.nn.functional.nll_loss(logs, outcomes)
        value = value + _DECAY * (first.weight.square().sum() + second.weight.square().sum())
        value.backward()
        return value

    optimiser.step(loss)
    a, a_bias, b, b_bias = (each.detach().numpy().T for each in network.parameters())
    a = a / spread[:, None]
    return {"first": a, "first_bias": a_bias - mean @ a, "second": b, "second_bias": b_bias}


def main() -> None:
    """Make the scenes on all cores, train, and write count.npz."""
    parser = argparse.ArgumentParser("python -m training.count", description=__doc__)
    parser.add_argument("speech", type=Path, help="a folder of audio files, one for each reader")
    parser.add_argument("output", type=Path, help="the folder for count.npz")
    parser.add_argument("--scenes", type=int, default=4800)
    args = parser.parse_args()
    readers = read_readers(args.speech)
    work = Parallel(-1, return_as="generator", max_nbytes=0)
    made = work(delayed(observe)(readers, seed) for seed in range(args.scenes))
    weights = train(list(tqdm(made, total=args.scenes)))
    args.output.mkdir(parents=True, exist_ok=True)
    np.savez(args.output / "count.npz", **weights)


if __name__ == "__main__":
    main()
