"""`ubss example`, `ubss separate` and `ubss evaluate`, as a user runs them."""

import argparse
import json
import re
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image
from scipy.io import loadmat, savemat

import ubss
from tests import scores
from tests.scenes import WIDE as A
from ubss.cli import separation
from ubss.cli.main import main
from ubss.cli.separate import add_arguments
from ubss.files.physiological import write_edf
from ubss.files.recording import read_signals
from ubss.signals.ar import ar_sources
from ubss.signals.mixing import LUENGO_12, LUENGO_12_LENGTHS, add_noise, mix
from ubss.signals.sparse import sparse_sources

S = sparse_sources(np.random.default_rng(0), 3, 3000, 0.9)
X = A @ S
sdr = partial(scores.sdr, permute=True)
OTHERS = {"mixing.csv", "model.npz", "diagnostics.json", "overview.png"}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder. Returns its output, or its error if it must fail."""
    monkeypatch.chdir(tmp_path)

    def command(line, fails=False):
        before = set(tmp_path.rglob("*"))
        words = []
        for word in shlex.split(line):
            words += sorted(map(str, Path().glob(word))) if "*" in word else [word]
        status = main(words)
        out, err = capsys.readouterr()
        assert status == fails, err
        if not fails:
            return out
        assert (out, err.count("\n")) == ("", 1)
        assert set(tmp_path.rglob("*")) == before
        return err

    return command


def names(folder):
    return {file.name for file in Path(folder).iterdir()}


def audio(folder, stem="source"):
    return np.array([soundfile.read(file)[0] for file in sorted(Path(folder).glob(f"{stem}_*"))])


def matrix(folder):
    return np.loadtxt(f"{folder}/mixing.csv", delimiter=",", skiprows=1)


def test_the_example_from_start_to_finish(run):
    hints = run("example").splitlines()[1:]
    x = soundfile.read("example/mix.wav")[0].T
    np.testing.assert_allclose(matrix("example") @ audio("example", "reference"), x, atol=1e-6)
    assert "already exists" in run("example", fails=True)

    said, table = (run(hint.removeprefix("  ubss ")) for hint in hints)
    assert "Found 3 sources" in said
    assert "local_gaussian" in said
    assert names("separated") == OTHERS | {f"source_{q}.wav" for q in (1, 2, 3)}
    info = soundfile.info("separated/source_1.wav")
    assert (info.samplerate, info.frames, info.channels) == (16_000, x.shape[1], 1)
    facts = json.loads(Path("separated/diagnostics.json").read_text())
    assert (facts["n_sources"], facts["rate"], facts["method"]) == (3, 16_000, "local_gaussian")
    assert Image.open("separated/overview.png").format == "PNG"
    expected = ubss.bss_eval(audio("example", "reference"), audio("separated"), permute=True).sdr
    assert expected.mean() > 10
    assert re.search(r"^mean\D+(\S+)", table, re.M)[1] == f"{expected.mean():.2f}"

    run("separate example/mix.wav --mixing separated/mixing.csv")
    np.testing.assert_allclose(audio("mix_separated"), audio("separated"), atol=1e-4)


@pytest.mark.slow
def test_the_room_example_from_start_to_finish(run):
    hints = run("example --room").splitlines()[1:]
    x = soundfile.read("example/mix.wav")[0]
    np.testing.assert_allclose(audio("example", "reference").sum(axis=0), x, atol=1e-6)
    said, table = (run(hint.removeprefix("  ubss ")) for hint in hints)
    assert "Found 3 sources" in said
    assert "full_rank" in said
    assert "mixing.csv" not in names("room_separated")
    np.testing.assert_array_equal(audio("room_separated", "image")[..., 0], audio("room_separated"))
    assert float(re.search(r"^mean\D+(\S+)", table, re.M)[1]) > 6  # the mixture over 3 has 1.8

    model = ubss.load("room_separated/model.npz")
    places = next(a for a in model.separate(x.T).plot().axes if a.get_label() == "places")
    shown = sorted(16 * line.get_xdata()[1] for line in places.lines)  # samples, from ms
    assert shown == pytest.approx([-9, 1, 11], abs=0.3)


@pytest.mark.parametrize("name", ["x.csv", "x.tsv", "x.npy", "x.npz", "x.mat"])
def test_sources_follow_the_format_of_the_input(run, name):
    x = X + np.array([[512], [-3]])
    np.savetxt("x.csv", x.T, delimiter=",")
    np.savetxt("x.tsv", x, delimiter="\t")
    np.save("x.npy", x.T)
    np.savez("x.npz", x)
    savemat("x.mat", {"x": x, "fs": 250})
    assert "Removed the offsets 512, -3" in run(f"separate {name} -o out")
    (written,) = names("out") - OTHERS
    if name.endswith("sv"):
        assert Path("out/sources.csv").read_text().startswith("source_1,source_2,source_3\n")
        sources = np.loadtxt("out/sources.csv", delimiter=",", skiprows=1).T
    elif name.endswith("mat"):
        sources = loadmat("out/sources.mat")["sources"]
        assert loadmat("out/sources.mat")["fs"] == 250
    else:
        sources = np.load("out/sources.npy")
    assert sdr(S, sources) == pytest.approx(sdr(S, ubss.separate(X).sources), abs=0.1)
    np.save("s.npy", S)
    scores = json.loads(run(f"evaluate --reference s.npy --estimate out/{written} --json"))
    assert scores["mean"]["sdr"] > sdr(S, sources)  # 512 taps forgive more


def test_loud_sources_do_not_clip(run):
    narrow = np.array([[0.7, 0.75], [0.7, 0.65]]) / 9
    soundfile.write("x.wav", (narrow @ S[:2]).T, 8000, "PCM_24")
    np.savetxt("a.txt", narrow)
    assert "peak at" in run("separate x.wav --mixing a.txt -o given")
    np.testing.assert_allclose(audio("given"), S[:2], atol=0.02)
    run("separate x.wav -o blind")
    assert np.abs(audio("blind")).max() <= 1
    np.testing.assert_allclose(matrix("blind") @ audio("blind"), narrow @ S[:2], atol=2e-3)


def test_options_override_the_choices(run, rng):
    x = A @ ar_sources(rng, 3, 2000)[0]
    np.save("ar.npy", x)
    np.save("a.npy", A)
    run("separate ar.npy --mixing a.npy --method ar_kalman --option order=2 --noise-var 0.1 -o k")
    expected = ubss.separate(x, A, method="ar_kalman", order=2, noise_var=0.1).sources
    np.testing.assert_array_equal(np.load("k/sources.npy"), expected)

    np.save("x.npy", np.vstack([X, np.zeros(3000)]))
    run("separate x.npy --channels 1 2 --sources 2 --refine -o two")
    assert np.load("two/sources.npy").shape == (2, 3000)
    np.save("rough.npy", A + 0.05)
    run("separate x.npy --channels 1 2 --mixing rough.npy --refine -o refined")
    np.testing.assert_allclose(matrix("refined"), ubss.separate(X, A + 0.05, refine=True).mixing)
    assert not np.allclose(matrix("refined"), A + 0.05)


def test_a_convolutive_matrix_reads_back(run, rng):
    sources = sparse_sources(rng, 2, 5000, 0.85)
    x = mix(LUENGO_12, sources, LUENGO_12_LENGTHS)
    np.save("x.npy", add_noise(x, rng.standard_normal(x.shape), 30, per_channel=False)[0])
    assert "use --convolutive if" in run("separate x.npy", fails=True)
    assert "taps" in run("separate x.npy --convolutive -o blind")
    assert sdr(sources, np.load("blind/sources.npy")) > 20
    run("separate x.npy --mixing blind/mixing.csv -o again")
    blind = np.load("blind/sources.npy")
    np.testing.assert_allclose(np.load("again/sources.npy"), blind, atol=1e-3)  # fitted anew
    run("separate x.npy --model blind/model.npz -o same")
    np.testing.assert_array_equal(np.load("same/sources.npy"), blind)


def test_a_saved_model_gives_the_same_sources_for_another_take(run):
    soundfile.write("x.wav", X.T / 3, 8000, "FLOAT")
    soundfile.write("late.wav", X[:, 1000:].T / 3, 8000, "FLOAT")
    run("separate x.wav -o first --no-plot")
    assert "overview.png" not in names("first")
    assert "given model" in run("separate late.wav --model first/model.npz --images -o late")
    np.testing.assert_allclose(audio("late"), audio("first")[:, 1000:], atol=1e-5)
    images = audio("late", "image")
    np.testing.assert_allclose(images, audio("late")[..., None] * matrix("late").T[:, None], 1e-5)

    soundfile.write("fast.wav", X.T / 9, 16_000)
    soundfile.write("three.wav", S.T / 9, 8000)
    for words, message in {
        "fast.wav": "fitted at 8000 Hz",
        "three.wav": "model is for 2 channels",
        "x.wav --sources 2": "--sources cannot change it",
        "x.wav --noise-var 0": "--noise-var cannot change it",
    }.items():
        assert message in run(f"separate {words} --model first/model.npz", fails=True)


def test_a_model_knows_its_channels_by_name(run):
    np.savetxt("x.csv", X.T, delimiter=",", header="left,right", comments="")
    np.savetxt("swapped.csv", X[::-1].T, delimiter=",", header="Right,Left", comments="")
    run("separate x.csv -o first --no-plot")
    again = "separate swapped.csv --model first/model.npz -o again --no-plot"
    assert "is for the channels left, right" in run(again, fails=True)
    run(f"{again} --channels left right")
    assert Path("again/sources.csv").read_text() == Path("first/sources.csv").read_text()


def test_a_long_file_is_fitted_in_part_and_separated_whole(run, monkeypatch):
    monkeypatch.setattr(separation, "FITTED", 2**18)
    sources = sparse_sources(np.random.default_rng(1), 3, 300_000, 0.9) / 9
    soundfile.write("x.wav", (A @ sources).T, 8000, "FLOAT")
    assert "fitted to" in run("separate x.wav -o out --no-plot")
    expected = ubss.load("out/model.npz").separate(soundfile.read("x.wav")[0].T).sources
    np.testing.assert_allclose(audio("out"), expected, atol=1e-6)
    assert sdr(sources, expected) > 10


def test_the_faults_of_a_long_file_are_reported_at_their_places_in_it(run, monkeypatch):
    monkeypatch.setattr(separation, "FITTED", 2**19)
    time = np.arange(500_000)
    x = A[:, :2] @ np.sin([0.03 * time, 0.05 * time]) / 9  # so smooth that each join is a click
    x += 1e-5 * np.random.default_rng(0).standard_normal(x.shape)
    x[0, 280_000], x[1, 290_000] = 50, np.nan
    soundfile.write("x.wav", x.T, 1000, "FLOAT")
    said = run("separate x.wav -o out --no-plot")
    assert "1 glitch, at sample 280,001" in said and "1 gap, at sample 290,001" in said
    assert ubss.load("out/model.npz").diagnostics["gaps"] == [[290_000, 290_001]]


def test_edf_comes_back_as_edf(run):
    write_edf(Path("x.edf"), "ab", X, 250)
    run("separate x.edf -o out --no-plot")
    content = read_signals([Path("out/sources.edf")])
    assert content.rate == 250
    assert sdr(S, content.samples) > 10


def test_an_earlier_result_is_replaced_only_when_asked(run):
    soundfile.write("x.wav", X.T / 9, 8000)
    run("separate x.wav -o .")
    assert "--overwrite" in run("separate x.wav -o .", fails=True)
    np.save("sources.npy", S)
    run("separate x.wav -o . --sources 2 --overwrite")
    assert names(".") == OTHERS | {"x.wav", "sources.npy", "source_1.wav", "source_2.wav"}
    assert "is the recording" in run("separate sources.npy -o . --overwrite", fails=True)
    np.savetxt("x.csv", X.T)
    run("separate x.csv -o . --overwrite --no-plot")
    assert names(".") == OTHERS - {"overview.png"} | {
        "x.wav",
        "x.csv",
        "sources.npy",
        "sources.csv",
    }


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (X[0], "", "mono"),
        (X[[0, 0]], "", "copy of channel 1"),
        (0 * X, "", "silent"),
        (X[:, :25], "", "too short"),
        (X, "--mixing tall.csv", "3×2, but the recording has 2 channels"),
        (X, "--mixing parallel.csv", "parallel"),
        (X, "--mixing missing.csv", "missing.csv: No such file"),
        (X, "--sources 65", "--sources must be a whole number from 1 to 64"),
        (X, "--method magic", "Unknown method"),
        (X, "--option refine=1", "method's own options"),
        ([X[0], np.roll(X[1], 5)], "", "delays or reverberation"),
        ([X[0], np.roll(X[1], 5)], "--mixing a.csv --method mln", "--allow-delays"),
        (np.random.default_rng(0).normal(size=(2, 3000)), "", "--sources"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(run, x, options, message):
    soundfile.write("x.wav", np.transpose(x) / 9, 8000)
    for name, mixing in {"a": A, "tall": A.T, "parallel": A[:, [0, 1, 1]]}.items():
        np.savetxt(f"{name}.csv", mixing, delimiter=",")
    assert message in run(f"separate x.wav {options}", fails=True)


@pytest.mark.parametrize("command", ["", "separate", "evaluate", "example"])
def test_help_does_without_the_numeric_stack(command):
    words = [sys.executable, "-X", "importtime", "-m", "ubss", *command.split(), "--help"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert done.stdout.startswith("usage: ubss")
    assert "numpy" not in done.stderr


def test_an_option_may_be_spelled_as_in_python():
    add_arguments(parser := argparse.ArgumentParser())
    words = ["stationary=False", "a=True", "order=None", "prior=learned", "frame=512"]
    found = parser.parse_args(["x.wav", *(f"--option={word}" for word in words)]).option
    assert [value for _, value in found] == [False, True, None, "learned", 512]
