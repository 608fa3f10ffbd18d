from importlib.metadata import version
from pathlib import Path

import pytest

from ubss.experiment import fingerprint
from ubss.experiment.memory import hash_files

CODE = '''"""A module."""
import numpy as np
from kit import helper


def ridge(x, mixing):
    """A method."""
    order = [1, 2], "a # b", -1.0
    if len(x) > 2:
        x = x + 1
    x = 2 * x
    return np.load("table.npy") * helper.GAIN
'''


@pytest.fixture
def key(project):
    for name, text in {
        "mine.py": CODE,
        "table.npy": "1",
        "other.npy": "1",
        "kit/__init__.py": "",
        "kit/helper.py": "GAIN = 1",
        "kit/weights/net.onnx": "1",
    }.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    return lambda: project.plan("methods=[ridge]").cells[0].key


@pytest.mark.parametrize(
    ("file", "old", "new", "counts"),
    [
        ("mine.py", "A method.", "A better method.", False),
        ("mine.py", '"""A module."""', "# A module", False),
        ("mine.py", "x = 2 * x", "x = (\n2*x)  # doubled\n", False),
        ("other.npy", "1", "22", False),
        ("mine.py", "a # b", "a # cc", True),
        ("mine.py", "-1.0", "-1", True),
        ("mine.py", '[1, 2], "a # b"', '[1,  2, "a # b"]', True),
        ("mine.py", "    x = 2 * x", "        x = 2 * x", True),
        ("kit/helper.py", "1", "22", True),
        ("table.npy", "1", "22", True),
        ("kit/weights/net.onnx", "1", "22", True),
    ],
)
def test_only_what_can_change_a_result_voids_work(key, file, old, new, counts):
    before = key()
    assert old in Path(file).read_text()
    Path(file).write_text(Path(file).read_text().replace(old, new))
    assert (key() != before) == counts


@pytest.mark.parametrize("option", ["method.ridge.atoms=[a.csv]", "signals.noise.table=a.csv", ""])
def test_a_data_file_in_an_option_or_the_working_folder_counts(project, option):
    code = "def ridge(x, mixing, atoms=None): pass\ndef hum(rng, shape, table=None): pass\n"
    Path("conf/kit.py").write_text(code + "FILE = 'a.csv'" * (not option))
    words = ["methods=[ridge]", "method.ridge._target_=kit.ridge", "signals.noise=kit.hum"]
    keys = []
    for text in ("1", "1", "22"):
        Path("a.csv").write_text(text)
        keys.append(project.plan(*words, *option.split()).cells[0].key)
    assert keys[0] == keys[1] != keys[2]


def test_the_versions_of_what_a_method_imports_are_recorded(project):
    Path("mine.py").write_text("def ridge(x, mixing):\n    import hypothesis, dateutil.parser\n")
    versions = project.plan("methods=[ridge]").manifest["provenance"]["versions"]
    for package in ("hypothesis", "python-dateutil", "numpy"):
        assert versions[package] == version(package)
    assert "hypothesis" not in project.plan("methods=[mln]").manifest["provenance"]["versions"]


def test_the_shipped_weights_count_for_the_learned_prior(project, monkeypatch):
    before = project.plan("methods=[learned]").cells[0].key
    monkeypatch.setattr(
        fingerprint,
        "hash_files",
        lambda file: "other" if file.suffix == ".onnx" else hash_files(file),
    )
    fingerprint.fingerprint.cache_clear()
    plan = project.plan("methods=[learned,fastica]")
    assert plan.cells[0].key != before
    assert {"onnxruntime", "scikit-learn"} <= plan.manifest["provenance"]["versions"].keys()
