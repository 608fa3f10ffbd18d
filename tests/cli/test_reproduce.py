from pathlib import Path

import pandas as pd
import pytest

from ubss.cli.main import main
from ubss.cli.reproduce import stored_readings
from ubss.experiment.papers import FIGURES, READINGS
from ubss.report.claims import CLAIMS, write_claims
from ubss.signals import speech

REFERENCE = Path(__file__).parents[2] / "results" / "reference"
ROW = ["figure", "sentence", "quantity"]


@pytest.fixture(scope="module")
def committed():
    return pd.read_csv(REFERENCE / "claims.csv").set_index(ROW)


@pytest.mark.slow
def test_the_committed_table_follows_from_the_committed_scores(tmp_path):
    figures = stored_readings(REFERENCE)
    assert figures.keys() == CLAIMS.keys()
    write_claims(figures, tmp_path)
    for name in ("claims.csv", "readings.csv"):
        tables = [pd.read_csv(folder / name) for folder in (tmp_path, REFERENCE)]
        pd.testing.assert_frame_equal(*tables, atol=1e-4)
    assert (tmp_path / "claims.md").read_bytes() == (REFERENCE / "claims.md").read_bytes()


@pytest.mark.parametrize(
    ("figure", "quantity", "verdict", "basis"),
    [
        ("liu_fig3", "SDR margin over the best baseline", "reproduced", "as written it fails"),
        ("liu_fig7", "SDR margin over nondisjoint", "depends on unstated settings", "in time"),
        ("luengo_fig2", "P(right count)", "met only by tuning", "tuned"),
        (
            "luengo_fig3",
            "The same, averaged over the SNRs",
            "depends on unstated settings",
            "64 lags and Δθ = 2°",
        ),
    ],
)
def test_verdicts_that_the_docs_describe(committed, figure, quantity, verdict, basis):
    row = committed.xs((figure, quantity), level=["figure", "quantity"]).iloc[-1]
    assert row["verdict"] == verdict
    assert basis in row["rests_on"]


def test_every_other_reading_changes_some_number():
    table = pd.read_csv(REFERENCE / "readings.csv")
    for figure, variants in READINGS.items():
        means = table[table["figure"] == figure].pivot(index=ROW, columns="reading", values="mean")
        moved = means.sub(means["main"], axis=0).abs().max()
        assert set(moved.index[moved > 0.01]) == {each.label for each in variants}


@pytest.mark.slow
def test_a_quick_reproduction_is_near_the_full_one_and_then_computes_nothing(tmp_path, committed):
    words = ["--quick", "--jobs=1", f"--out={tmp_path}"]
    assert main(["reproduce", *words]) == 0
    for figure in (name for figures in FIGURES.values() for name in figures):
        assert {".pdf", ".png", ".csv"} <= {path.suffix for path in (tmp_path / figure).iterdir()}
    claims = pd.read_csv(tmp_path / "claims.csv").set_index(ROW)
    assert claims.index.equals(committed.index)
    assert claims.xs("liu_fig7")["corpus"].notna().all()
    # The first few trials give 95% intervals, which must mostly hold the full run's means.
    single = claims["point"].eq(committed["point"]) & claims["high"].gt(claims["low"])
    inside = committed["mean"].between(claims["low"], claims["high"])[single]
    assert len(inside) > 40
    assert inside.mean() > 0.8

    parts = set(tmp_path.rglob("parts/*"))
    assert main(["reproduce", "luengo", *words]) == 0
    assert set(tmp_path.rglob("parts/*")) == parts
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "claims.csv").set_index(ROW), claims)


def test_a_figure_without_all_its_readings_gets_no_verdict(tmp_path):
    for folder in REFERENCE.glob("**/liu_fig[14]*"):
        if folder.name != "liu_fig4_512_taps":
            link = tmp_path / folder.relative_to(REFERENCE)
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(folder)
    assert list(stored_readings(tmp_path)) == ["liu_fig1"]


def test_a_corpus_reaches_every_sweep_of_speech(tmp_path, monkeypatch):
    clips, given = Path(speech.__file__).with_name("clips"), {}
    monkeypatch.setattr("ubss.experiment.compose.plan_of", " ".join)
    monkeypatch.setattr(
        "ubss.study.job.run_sweep", lambda words, out, quiet: bool(given.update({out.name: words}))
    )
    assert main(["reproduce", "beyond", f"--speech={clips}", f"--out={tmp_path}"]) == 0
    without = {name for name, words in given.items() if "signals.path" not in words}
    assert without == {"beyond_snr", "beyond_size", "beyond_mixing_error"}
