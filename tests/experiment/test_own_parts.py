"""Users' sources, matrices, mixing, noise and measures."""

import importlib
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from mir_eval.separation import bss_eval_images
from numpy.testing import assert_allclose, assert_array_equal

from ubss.cli.main import main
from ubss.experiment import store
from ubss.experiment.data import Scene
from ubss.experiment.runner import execute
from ubss.experiment.work import expose

pytestmark = pytest.mark.usefixtures("undrawn")
PARTS = """
from types import SimpleNamespace

import numpy as np

KEPT = np.zeros((3, 500))


def tones(rng, n_sources, n_samples, *, jitter=0.1, rate=100):
    time = np.arange(n_samples) / rate
    KEPT[:] = np.sin(2 * np.pi * rng.uniform(1, 40, (n_sources, 1)) * time)
    KEPT[:] += jitter * np.random.standard_normal(KEPT.shape)
    return KEPT


def echoes(rng, sources, n_sensors, *, lag=3):
    gains = rng.uniform(0.2, 1, (2, len(sources), n_sensors, 1))
    return gains[0] * sources[:, None] + gains[1] * np.roll(sources, lag, axis=1)[:, None]


def hum(rng, shape, *, rate, pitch=25):
    return np.sin(2 * np.pi * pitch / rate * np.arange(shape[1]) + rng.uniform(0, 6, (shape[0], 1)))


def likeness(reference, estimate):
    return np.array([np.corrcoef(a, b)[0, 1] for a, b in zip(reference, estimate)])


def widest(reference, estimate, *, images, mixture, rate):
    return np.abs(images[0] - images[1]).max(axis=(1, 2)) + 0 * mixture.sum() / rate


def leaky(x, mixing, *, images, keep=3):
    found = images + 0.2 * np.roll(images, 1, axis=0) + 0.01 * x**2
    return np.vstack([found, x[None]])[:keep][::-1]


def dry(x, mixing, *, sources):
    return -3 * sources


def spread(x, mixing, *, sources):
    columns = np.ones((2, 3)) if mixing is None else mixing
    return columns.T[:, :, None] * sources[:, None]


def stepping(x, mixing, *, steps=4):
    notes = {"steps": steps, "converged": np.True_, "note": "text", "trace": [9, 5, 3, 2][:steps]}
    return SimpleNamespace(sources=np.linalg.pinv(mixing) @ x, diagnostics=notes)


def sideways(rng, first, second=None):
    return np.ones((500, 3))


def holes(rng, first, second=None):
    return np.full((3, 500) if second else first, np.nan)


def silence(rng, shape):
    return np.zeros(shape)


def vandal(rng, sources, n_sensors):
    sources[0] = 0


def total(reference, estimate):
    return 1.0


def undefined(reference, estimate):
    return np.full(len(reference), np.nan)
"""
OWN = ("signals=tones", "signals.mixing=parts.echoes", "signals.noise=parts.hum")


@pytest.fixture
def project(project):
    Path("parts.py").write_text(PARTS)
    Path("conf/signals").mkdir()
    Path("conf/signals/tones.yaml").write_text(
        "_target_: parts.tones\nn_sensors: 2\nn_sources: 3\nn_samples: 500\n"
    )
    for name, entries in {
        "leaky": "given: []\ntruth: [images]",
        "dry": "given: []\ntruth: [sources]",
        "spread": "truth: [sources]",
        "stepping": "",
    }.items():
        Path(f"conf/method/{name}.yaml").write_text(f"_target_: parts.{name}\n{entries}\n")
    return project


def test_own_sources_mixing_and_noise_make_the_data(project):
    project.table(*OWN, "methods=[leaky]", "signals.mixing.lag=7", "signals.jitter=0")
    assert main(["replay", "run", "--trial=2", "--point=10", "--save=data.npz"]) == 0
    data = np.load("data.npz")
    pitches = np.random.default_rng([0, 2, 0]).uniform(1, 40, (3, 1))
    assert_allclose(data["sources"], np.sin(2 * np.pi * pitches * np.arange(500) / 100))
    source, image = data["sources"][1], data["images"][1, 0]
    assert np.linalg.lstsq(np.c_[source, np.roll(source, 7)], image)[1] < 1e-20
    clean = data["images"].sum(axis=0)
    noise = data["x"] - clean
    assert_allclose((clean**2).sum(axis=1) / (noise**2).sum(axis=1), 10)
    assert np.abs(np.fft.rfft(noise)).argmax(axis=1).tolist() == [125, 125]
    assert "mixing" not in data


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_images_are_scored_as_mir_eval_scores_them(project):
    words = [
        "signals=speech",
        "signals.n_sensors=2",
        "signals.n_sources=2",
        "signals.n_samples=4000",
    ]
    words += ["signals.mixing=delays", "filter_length=512", "trials=1", "sweep.points=[20]"]
    words += ["methods=[leaky]", "method.leaky.keep=2"]
    scores = project.table(*words)
    scene = Scene(project.plan(*words).cells[0].setting.signals, 0, 0)
    images, x = scene.images, scene.observe(20, None).x
    found = images + 0.2 * images[::-1] + 0.01 * x**2
    expected = bss_eval_images(images.mT, found.mT, False)
    assert_allclose(scores[["sdr", "isr"]].T, expected[:2], atol=0.01)
    assert_allclose(
        scores["sdr"], 10 * np.log10((images**2).sum((1, 2)) / ((found - images) ** 2).sum((1, 2)))
    )


def test_either_form_of_estimate_is_scored_in_either_kind_of_scene(project):
    words = ["signals.n_sensors=2", "signals.n_sources=3", "sweep.points=[null]", "trials=2"]
    for given in ("[mixing]", "[]"):
        scores = project.table(*words, "methods=[spread]", f"method.spread.given={given}")
        assert scores["nmse"].max() < -150
    words += ["signals.n_samples=20000", "signals.mixing=delays", "sweep.measures=[sdr]"]
    scores = project.table(*words, "methods=[dry,mln]", out="delayed").set_index("method")
    assert scores.loc["dry", "sdr"].min() > 14  # from dry sources of the wrong sign and scale
    assert scores.loc["mln", "status"].str.startswith("declined: it needs a matrix").all()


def test_measures_get_matched_estimates_and_their_own_columns(project):
    measures = "sweep.measures=[sdr,si_sdr,parts.likeness]"
    scores = project.table("signals=tones", "methods=[pseudo_inverse]", measures, "filter_length=4")
    squared = scores["likeness"] ** 2
    assert_allclose(scores["si_sdr"], 10 * np.log10(squared / (1 - squared)), atol=0.3)
    assert (scores["sdr"] > scores["si_sdr"]).all()
    assert store.load(Path("run")).manifest["measures"] == ["sdr", "si_sdr", "likeness"]


def test_a_wrong_count_cannot_profit_from_a_users_measure(project):
    words = ["methods=[leaky]", "sweep.by.method.leaky.keep=[2,3,4]"]
    scores = project.table(*OWN, *words, "sweep.measures=[parts.likeness,parts.widest]")
    likeness = scores.groupby("keep")["likeness"].mean()
    assert likeness[3] > 0.9 > max(likeness[2], likeness[4]) + 0.1
    assert scores.groupby("keep")["widest"].mean().idxmin() == 3
    assert scores[["likeness", "widest"]].notna().all(axis=None)
    assert (scores["found_count"] == scores["keep"]).all()


def test_a_measure_that_fails_is_named(project):
    scores = project.table("methods=[mln]", "sweep.measures=[parts.undefined]")
    assert scores["status"].str.contains(r"failed.*parts.undefined.*NaN").all()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("signals._target_=parts.sideways", r"parts.sideways.*\(500, 3\).*shape \(3, 500\)"),
        ("signals._target_=parts.holes", "trial 0.*parts.holes.*NaN"),
        ("signals.mixing=parts.sideways", r"images.*\(3, 2, 500\)"),
        ("signals.mixing=parts.vandal", r"parts.py, line \d+.*read-only"),
        ("signals.noise=parts.holes", "parts.holes.*NaN"),
        ("signals.noise=parts.silence", "left a channel silent"),
        ("sweep.measures=[parts.total]", r"parts.total.*float.*\(3,\)"),
        ("signals.jiter=1", "did you mean jitter"),
        ("signals.mixing=rooom", "did you mean room"),
        ("signals.mixing=room signals.mixing.rt6=1", "did you mean rt60"),
        ("signals.mixing.rt60=1", "no function"),
        ("signals.mixing=parts.absent", "Cannot import parts.absent"),
        ("signals.mixing=parts.likeness", r"must take \(rng, sources, n_sensors\)"),
        ("signals.mixing=responses", "needs a value for signals.mixing.path"),
        ("signals.mixing=delays signals.mixing_error=-20", "no effect"),
        ("signals.noise=pink sweep.points=[null]", "set signals.snr"),
        ("signals=synthetic signals.noise=parts.hum", "needs a value for signals.rate"),
        ("signals.matrix=absent.csv", "no file"),
        ("sweep.measures=[isr]", "scores images"),
        ("sweep.measures=[stoi]", "Unknown measure"),
        ("sweep.measures=[parts.likeness,parts:likeness]", "two named"),
        ("sweep.measures=[parts.vandal]", "without n_sensors"),
        ("sweep.by.snr=[1,2]", "twice"),
        ("sweep.by.order=[1,2] order=4", r"sweep.by.order=\["),
        ("sweep.by.method.ridge.weight=[1,2]", "not in methods"),
        ("sweep.listen=[6]", "from 0 to 5"),
        ("timeout=0", "timeout of"),
        ("filter_length=200", "can fit any estimate"),
    ],
)
def test_a_mistake_in_a_part_is_named(project, words, message):
    with pytest.raises(ValueError, match=message):
        project.table("signals=tones", "methods=[pseudo_inverse]", *words.split())


def test_a_matrix_comes_from_a_file_and_counts_by_content(project):
    matrix = np.array([[1, 0.5, 0.1], [0.2, -1, 0.9]])
    np.savetxt("a.csv", matrix, delimiter=",")
    plan = project.plan("signals=tones", "signals.matrix=a.csv")
    assert_array_equal(Scene(plan.cells[0].setting.signals, 0, 5).mixing, matrix)
    Path("a.csv").rename("b.csv")
    assert project.plan("signals=tones", "signals.matrix=b.csv").name == plan.name
    np.savetxt("b.csv", -matrix, delimiter=",")
    assert project.plan("signals=tones", "signals.matrix=b.csv").cells[0].key != plan.cells[0].key
    np.save("c.npy", matrix.T)
    with pytest.raises(ValueError, match="has 3 sensors and 2 sources"):
        project.plan("signals=tones", "signals.matrix=c.npy")
    Path("taps.csv").write_text("source_1_tap_1,source_1_tap_2,source_2_tap_1\n1,2,3\n4,6,5\n")
    plan = project.plan(
        "sweep=sparsity", "signals.matrix=taps.csv", "signals.n_sources=2", small=False
    )
    assert Scene(plan.cells[0].setting.signals, 0, 0).lengths == (2, 1)


def test_the_mixing_and_its_option_can_both_vary(project):
    words = ["sweep.axis=signals.mixing.min_angle", "sweep.by.mixing=[delays,room]"]
    cells = project.plan("methods=[dry]", *words).cells
    found = [(c.point, c.setting.signals.mixing) for c in cells]
    assert len(found) == 4
    for point, mixing in found:
        assert (mixing["_target_"], mixing["min_angle"]) == (point["mixing"], point["min_angle"])


def test_diagnostics_and_traces_are_stored_and_outlive_the_parts(project):
    words = ["methods=[stepping,mln]", "sweep.by.method.stepping.steps=[2,4]", "sweep.traces=true"]
    scores = project.table(*words)
    own = scores.query("method == 'stepping'")
    assert (own["diagnostics.steps"] == own["steps"]).all()
    assert (own["diagnostics.converged"] == 1).all()
    assert scores.query("method == 'mln'")["diagnostics.steps"].isna().all()
    assert "diagnostics.note" not in scores
    traces = scores.dropna(subset="trace")
    assert len(traces) == 2 * 2 * 6
    assert {tuple(trace) for trace in traces["trace"]} == {(9, 5), (9, 5, 3, 2)}
    Path("copy").mkdir()
    store.load(Path("run")).write(Path("copy"))
    pd.testing.assert_frame_equal(project.table(*words, out="copy"), scores)
    assert "trace" not in project.table(*words[:2])


def test_chosen_trials_are_written_to_listen_to(project):
    words = [*OWN, "methods=[leaky]", "out=run"]
    assert project.call(*words, "sweep.listen=[1,4]") == 0
    folder = Path("run/listen/snr=30/trial_4")
    read = {path.stem: soundfile.read(path) for path in folder.iterdir()}
    assert {(x.shape, rate) for x, rate in read.values()} == {((500, 2), 100)}
    assert len(read) == 7
    assert max(np.abs(x).max() for x, _ in read.values()) <= 1
    true, found = read["reference_3"][0], read["leaky_3"][0]
    stored = project.scores("run").query("snr == 30 and trial == 4 and source == 2")["sdr"]
    assert_allclose(stored, 10 * np.log10((true**2).sum() / ((found - true) ** 2).sum()), atol=1e-3)
    (folder / "notes.wav").touch()
    assert project.call(*words, "sweep.listen=[1]") == 0
    assert [path.name for path in folder.iterdir()] == ["notes.wav"]
    assert len(json.loads(Path("run/listen/index.json").read_text())["files"]) == 14


def test_no_method_takes_the_name_of_the_references(project):
    words = ["methods=[reference]", "++method.reference._target_=ubss.separate", "sweep.listen=[0]"]
    with pytest.raises(ValueError, match="rename that method"):
        project.plan(*words)


def test_an_edited_part_is_run_anew_in_the_same_process(project):
    words = ["signals=tones", "methods=[mln]", "trials=1"]
    before = project.table(*words)
    Path("parts.py").write_text(PARTS.replace("uniform(1, 40,", "uniform(10, 20,"))
    assert (project.table(*words)["sdr"] != before["sdr"]).all()
    assert len(list(Path("run/earlier").iterdir())) == 1


def test_a_module_that_was_imported_before_an_edit_is_not_used(project):
    expose([])
    sys.modules.pop("parts", None)
    assert not hasattr(importlib.import_module("parts"), "newer")
    Path("parts.py").write_text(PARTS + "newer = likeness")
    assert project.table("methods=[mln]", "sweep.measures=[parts.newer]")["newer"].mean() > 0.3


def test_another_mixing_is_another_run(project):
    project.table("signals=tones", "methods=[dry]", "trials=1")
    with pytest.raises(ValueError, match=r"signals\.mixing=None, not delays"):
        project.table("signals=tones", "methods=[dry]", "signals.mixing=delays")


def test_shards_and_resuming_give_the_scores_of_one_run(project):
    words = [*OWN, "methods=[leaky,dry]", "sweep.measures=[sdr,parts.likeness]"]
    for extra in (["trials=2"], ["shards=2", "shard=1"], ["shards=2", "shard=0"]):
        execute(project.plan(*words, *extra), Path("pieces"))
    whole = project.table(*words)
    pd.testing.assert_frame_equal(project.table(*words, out="pieces"), whole, check_exact=True)


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["n_jobs=2", "n_jobs=2 timeout=100", "timeout=100"])
def test_workers_give_the_scores_of_one_process(project, workers):
    words = [*OWN, "methods=[leaky,dry]", "sweep.measures=[sdr,parts.likeness]"]
    for text in (PARTS, PARTS.replace("0.2 * np.roll", "0.345 * np.roll")):
        Path("parts.py").write_text(text)  # workers that are kept must not keep the old code
        found = project.table(*words, *workers.split(), out="workers")
        pd.testing.assert_frame_equal(found, project.table(*words), check_exact=True)
