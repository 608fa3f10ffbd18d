"""EDF, BDF, WFDB and spreadsheets, written and checked by other libraries than those that read."""

import numpy as np
import openpyxl
import pyedflib
import pytest
import wfdb
from pyedflib import highlevel

from ubss.files.matrix import read_matrix
from ubss.files.physiological import write_edf
from ubss.files.recording import read_signals

X = np.random.default_rng(5).normal(0, 30, (3, 1000)).round(3)


def save_edf(path):
    channels = {"Fp1": X[0], "Status": X[0] > 0, "Fp2": X[1], "Breath": X[0, ::5], "Cz": X[2]}
    headers = [
        highlevel.make_signal_header(label, sample_frequency=len(values) / 4)
        for label, values in channels.items()
    ]
    signals = [np.array(values, float) for values in channels.values()]
    highlevel.write_edf(str(path), signals, headers, {"annotations": [[1, 0, "blink"]]})


@pytest.mark.parametrize("name", ["a.edf", "a.bdf"])
def test_edf_gives_its_signals_and_says_what_it_leaves_out(tmp_path, name):
    save_edf(tmp_path / name)
    content = read_signals([tmp_path / name])
    np.testing.assert_allclose(content.samples, X, atol=0.01)
    assert content.rate == 250
    assert "(Status) is left out" in content.notes[0]
    assert "(Breath) is left out: it has 50 Hz" in content.notes[1]
    chosen = read_signals([tmp_path / name], channels=["cz", "1"])
    np.testing.assert_allclose(chosen.samples, X[[2, 0]], atol=0.01)
    with pytest.raises(ValueError, match="50 and 250 Hz"):
        read_signals([tmp_path / name], channels=["Cz", "Breath"])
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-500])
    with pytest.raises(ValueError, match="truncated"):
        read_signals([tmp_path / name])


@pytest.mark.parametrize(("name", "rate"), [("a.edf", 250), ("a.edf", 400), ("a.bdf", 12.5)])
def test_written_edf_reads_back_elsewhere(tmp_path, name, rate):
    scales = np.array([[1e-5], [1], [1e4]])
    write_edf(tmp_path / name, "abc", scales * X, rate)
    with pyedflib.EdfReader(str(tmp_path / name)) as file:
        assert file.getSampleFrequency(0) == rate
        np.testing.assert_allclose([file.readSignal(c) for c in range(3)] / scales, X, atol=0.01)


@pytest.mark.parametrize("name", ["r.hea", "r.dat"])
def test_wfdb(tmp_path, name):
    x = X.copy()
    x[1, 7] = np.nan
    wfdb.wrsamp("r", 360, ["uV"] * 3, [*"abc"], x.T, fmt=["16"] * 3, write_dir=str(tmp_path))
    content = read_signals([tmp_path / name], gaps=True)
    np.testing.assert_allclose(content.samples, x, atol=0.01)
    assert content.rate == 360
    (tmp_path / "r.dat").write_bytes((tmp_path / "r.dat").read_bytes()[:3000])
    with pytest.raises(ValueError, match="truncated"):
        read_signals([tmp_path / name], gaps=True)


def test_a_spreadsheet_reads_like_its_table(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    book.active.append(["Notes on run 3"])
    sheet = book.create_sheet("Run")
    for row in ["Run 3, north"], [], ["Time (s)", "a", "b", "c"]:
        sheet.append(row)
    for n, row in enumerate(X.T.tolist()):
        sheet.append([n / 250, *row])
    book.save(path)
    content = read_signals([path])
    np.testing.assert_array_equal(content.samples, X)
    assert content.rate == 250

    matrix = book.create_sheet("Matrix")
    for row in [1, 0.5], [0.25, 1.125], [0, 2]:
        matrix.append(row)
    sheet["C9"] = "oops"
    book.save(path)
    assert read_matrix(path, 3, "matrix")[0].tolist() == [[1, 0.5], [0.25, 1.125], [0, 2]]
    with pytest.raises(ValueError, match="several sheets, Run, Matrix; choose one with --variable"):
        read_signals([path])
    with pytest.raises(ValueError, match=r"a\.xlsx: Row 9, column 3 holds 'oops'"):
        read_signals([path], variable="Run")


def test_wfdb_channels_keep_their_own_rate(tmp_path):
    signals = [X[0], X[2, ::4], X[1]]
    record = wfdb.Record(
        record_name="r",
        fs=125,
        e_p_signal=signals,
        samps_per_frame=[4, 1, 4],
        sig_name=["I", "Breath", "II"],
        units=["uV"] * 3,
        fmt=["16"] * 3,
    )
    record.set_d_features(do_adc=True, expanded=True)
    record.set_defaults()
    record.write(tmp_path / "r", kind="digital", layout="expanded")
    content = read_signals([tmp_path / "r.hea"])
    np.testing.assert_allclose(content.samples, X[:2], atol=0.01)
    assert content.rate == 500
    assert "(Breath) is left out: it has 125 Hz" in content.notes[0]


def test_a_sheet_keeps_every_digit_and_has_no_thousands(tmp_path):
    book, x = openpyxl.Workbook(), np.where(np.arange(1000) % 2, np.abs(X) + 1, X.round())
    x = np.r_[x.round(3), X[:1] * 1e-20, X[:1] * 1e25]
    book.active.append(['"a"\tb', "c\nd", *"efg"])
    for row in x.T.tolist():
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    content = read_signals([tmp_path / "a.xlsx"])
    np.testing.assert_allclose(content.samples, x, rtol=1e-15)
    assert content.labels[0].endswith('("a" b)')


@pytest.mark.parametrize(("name", "said"), [("a.fif", "MNE FIF"), ("a.SET", "EEGLAB")])
def test_a_known_format_without_a_reader_is_named(tmp_path, name, said):
    (tmp_path / name).write_bytes(b"1234")
    with pytest.raises(ValueError, match=f"{said}.*does not read; give EDF"):
        read_signals([tmp_path / name])
