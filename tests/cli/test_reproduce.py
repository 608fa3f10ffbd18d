import pandas as pd

from ubss.cli.main import main
from ubss.experiment.papers import FIGURES


def test_quick_reproduction_draws_everything_and_then_computes_nothing(tmp_path):
    words = ["--quick", "--jobs=1", f"--out={tmp_path}"]
    assert main(["reproduce", *words]) == 0
    for figure in (name for figures in FIGURES.values() for name in figures):
        assert {".pdf", ".png", ".csv"} <= {path.suffix for path in (tmp_path / figure).iterdir()}
    claims = pd.read_csv(tmp_path / "claims.csv")
    assert claims["mean"].notna().all()
    assert {name.split("_")[0] for name in claims["figure"]} == {"liu", "luengo"}
    assert claims.query("figure == 'liu_fig7'")["corpus"].notna().all()

    parts = set(tmp_path.glob("*/parts/*"))
    assert main(["reproduce", "luengo", *words]) == 0
    assert set(tmp_path.glob("*/parts/*")) == parts
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "claims.csv"), claims)
