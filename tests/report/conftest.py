import numpy as np
import pandas as pd
import pytest

from ubss.report.run import Run


@pytest.fixture
def make_run():
    """A run from scores by method, each (points, trials, sources), in which NaN is a failure."""

    def make(scores, points=(10, 20), axis="snr", labels=None):
        cells, tables = [], []
        for i, point in enumerate(points):
            for name, values in scores.items():
                trial, source = np.indices(values[i].shape).reshape(2, -1)
                flat = values[i].ravel()
                columns = {"cell": len(cells), "trial": trial, "method": name, "source": source}
                columns |= {"sir": flat, "sdr": flat, "sar": flat, "nmse": -flat, "seconds": 0.002}
                tables.append(
                    pd.DataFrame(columns | {"status": np.where(np.isnan(flat), "failed: x", "ok")})
                )
                method = {"name": name, "label": (labels or {}).get(name, name), "task": "separate"}
                cells.append({"point": {axis: point}, "method": method, "trials": len(values[i])})
        sweep = {"name": "made", "by": {}, "figure": "curves", "points": list(points)}
        sweep["measures"] = ["sir", "sdr", "sar", "nmse"]
        config = {"sweep": sweep, "filter_length": 1, "trials": cells[0]["trials"]}
        manifest = {"cells": cells, "config": config, "corpus": "My corpus"}
        manifest["identity"] = {"sweep.axis": axis}
        return Run("made", manifest, pd.concat(tables, ignore_index=True))

    return make
