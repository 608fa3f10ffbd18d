"""The training command for a few steps, and what it exports against torch."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ubss.dsp.stft import stft
from ubss.models.spectral import learned, network, room_evidence
from ubss.models.spectral.calibration import root_hann
from ubss.models.spectral.wiener import Sensors
from ubss.recovery.full_rank import full_rank
from ubss.signals.example import in_a_room, speakers

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow


@pytest.fixture
def torch(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return pytest.importorskip("torch")


def train(folder, *words):
    # The clips only exercise the command here; the shipped weights have never met them.
    clips = ROOT / "src" / "ubss" / "signals" / "clips"
    small = "--mixtures 1 --frames 24 --passes 1 --steps 3 --learning-rate 0.3"
    command = [sys.executable, "-m", "training", clips, folder, *small.split(), *words]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def distance(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def test_ubss_runs_the_exported_pass_as_torch_does(torch, tmp_path, monkeypatch):
    from training.filters import Panned, owners
    from training.unrolled import Batch, Unrolled

    assert "Step 3" in train(tmp_path)
    model = Unrolled(1)
    model.load_state_dict(torch.load(tmp_path / "panned.pt")["model"])
    sources = np.pad(speakers()[:, 8192:16_384], [(0, 0), (0, 8192)])  # silence too
    mixing = np.array([[0.97, 0.71, 0.26], [0.26, 0.71, 0.97]])
    sensors = Sensors.of(mixing, (mixing @ sources).std(), np.full(2, 1e-3))
    x = sensors.observe(mixing @ sources)
    start = sensors.mixing.T @ x
    monkeypatch.setattr(network, "WEIGHTS", tmp_path)
    found = learned.improve("panned", 1, 1024, sensors, x, start)

    spatial = Panned(*owners([(2, 3)]), *map(torch.tensor, (sensors.mixing, sensors.noise[None])))
    batch = Batch(
        torch.tensor(x[None]), None, torch.tensor(start[:, None]), torch.ones(3, 1, 512), spatial
    )
    trained, untrained = (each(batch)[0].detach().numpy()[:, 0] for each in (model, Unrolled(1)))
    assert distance(found, trained) < 1e-3
    assert distance(untrained, trained) > 1e-2


def test_rooms_train_and_resume(torch, tmp_path):
    assert "Step 3" in train(tmp_path, "--kind", "room")
    saved = torch.load(tmp_path / "room.pt")
    torch.save(saved | {"step": 2, "done": 2 / 3}, tmp_path / "room.pt")
    resumed = train(tmp_path, "--kind", "room")
    assert ("Step 2" in resumed, "Step 3" in resumed) == (False, True)
    assert (tmp_path / "room_1.onnx").exists()


def test_the_count_is_trained_on_what_ubss_then_computes(torch, tmp_path):
    clips = ROOT / "src" / "ubss" / "signals" / "clips"
    command = [sys.executable, "-m", "training.count", clips, tmp_path, "--scenes", "8"]
    subprocess.run(command, cwd=ROOT, check=True)
    from training.count import observe, read_readers

    with np.load(tmp_path / "count.npz") as file:
        weights = dict(file)
    (clusterings, count), odds = observe(read_readers(clips), 1), None
    assert len(clusterings) > 1
    for evidence in clusterings:
        odds = room_evidence.chances(evidence, odds, weights)
        assert odds[np.sign(count - len(evidence)) + 1] > 0.9


def test_the_filter_of_a_room_is_that_of_ubss(torch):
    from training.filters import Reverberant, owners
    from training.room import _prepared
    from training.unrolled import stft as torch_stft
    from training.unrolled import window

    images = in_a_room(np.tile(speakers(), 5)[:, :160_000])
    fitted = full_rank(x := images.sum(axis=0), n_sources=3, rate=16_000, window=2000)
    slower, _, _, *covariances = map(torch.tensor, _prepared(fitted, x, images))
    spectra = torch_stft(slower, window(torch.tensor(1.0)))[..., :512]
    variances = torch.rand(3, *spectra.shape[-2:], generator=torch.Generator().manual_seed(0))
    means, _, shares = Reverberant(*owners([(2, 3)]), *covariances).filter(spectra, variances)

    room = fitted.room.below(512)
    own = stft((x / fitted.level).astype(np.float32), root_hann(2000), 500)[..., :512]
    expected = room.filter(room.observe(own), variances.numpy())
    assert distance(torch.complex(*means.unbind(1)).numpy(), expected[0]) < 0.02
    assert distance(shares.numpy(), expected[1]) < 0.02
