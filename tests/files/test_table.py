import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ubss.files import table
from ubss.files.recording import read_signals
from ubss.preprocess import checks

X = np.random.default_rng(1).normal(0, 3, (2, 400)).round(5)


def lines(pattern="{a},{b}"):
    rows = enumerate(X.T)
    return [pattern.format(a=a, b=b, n=n, t=n / 250, m=n // 60, s=n % 60) for n, (a, b) in rows]


def text(*head, pattern="{a},{b}", end="\n"):
    return end.join([*head, *lines(pattern)]) + end


def commas(body):
    return body.replace(".", ",")


def wide(separator=",", labels=("", "")):
    rows = zip(labels, X, strict=True)
    return "".join(label + separator.join(map(str, row)) + "\n" for label, row in rows)


def read(folder, content, **options):
    path = folder / "mix.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_signals([path], **options)


def with_line(number, line, head=("left,right",)):
    """The table with its line `number`, from 1, replaced."""
    rows = [*head, *lines()]
    rows[number - 1] = line
    return "\n".join(rows) + "\n"


FORMS = {
    "bare": text(),
    "header": text("left,right"),
    "no final line end": text().rstrip(),
    "crlf": text("left,right", end="\r\n"),
    "cr": text(end="\r"),
    "byte-order mark": text().encode("utf-8-sig"),
    "utf-16": text("left\tright", pattern="{a}\t{b}", end="\r\n").encode("utf-16"),
    "latin-1 header": text("links (µV),rechts (µV)").encode("latin-1"),
    "tabs": text(pattern="{a}\t{b}"),
    "bars": text(pattern="{a}|{b}"),
    "aligned": text("% saved", pattern="  {a:14.7e}  {b:14.7e} "),
    "semicolons and tabs": text(pattern="{a};\t{b}"),
    "tabs and a text with bars": text(pattern="{a}\t{b}\tx|y|z;"),
    "semicolons": text(pattern="{a};{b}"),
    "decimal commas": commas(text("links;rechts", pattern="{a};{b}")),
    "decimal commas and tabs": commas(text(pattern="{a:.6E}\t{b:.6E}")),
    "decimal commas and spaces": commas(text(pattern="{a} {b}")),
    "quoted decimal commas": commas(text(pattern='"{a}","{b}"')),
    "quoted": text('"left, near","right"', pattern='"{a}","{b}"'),
    "padded": text("left, right", pattern="{a}, {b} "),
    "plus signs": text(pattern="{a:+},{b:+}"),
    "minus signs": text().replace("-", "−"),
    "title": text("Run 12, 3 March", "", "left,right"),
    "title without header": text("Run 12, sensor pair 3, 250"),
    "settings": text("Rate,250", "Gain,2.5", "", "left,right", "V,-"),
    "setting just above": text("Rate:,250"),
    "excel": commas(text("sep=;", "Messung;", ";", "a;b", pattern="{a};{b};")) + ";;\n;;\n",
    "comments": text("# left,right") + "# end\n",
    "empty rows": text("", "left,right", "", end="\n\n").replace("\n\n", "\n  \n,\n", 9),
    "numeric header": text("0,1"),
    "names with digits": text("1L,2R"),
    "pandas": text(",0,1", pattern="{n},{a},{b}"),
    "r": text('"left" "right"', pattern='"{n}" {a} {b}'),
    "index": text(pattern="{n},{a},{b}"),
    "time": text("Time (s),left,right", pattern="{t},{a},{b}"),
    "rounded time, last": text(pattern="{a},{b},{t:.1f}"),
    "wrapping index": text("index,a,b", pattern="{s},{a},{b}"),
    "counter that wraps": text(pattern="{s},{a},{b}"),
    "empty last column": text("a,b,c", pattern="{a},{b},"),
    "empty column": text("a,c,b", pattern="{a},,{b}"),
    "empty column without a header": text(pattern="{a},,{b}"),
    "named marker": text("a,Trigger,b", pattern="{a},{b:.0f},{b}"),
    "marker": "\n".join(f"{line},{n // 50 % 3}" for n, line in enumerate(lines())),
    "dates": text("when,a,b", pattern="2024-03-01 12:{m:02}:{s:02},{a},{b}"),
    "text column": text("a,site,b", pattern='{a},"Old Town, north",{b}'),
    "rows": wide(),
    "rows with labels": "Run 1\n\n" + wide(";", ("left;", "right;")),
    "rows with decimal commas": commas(wide(";")),
    "rows with spaces": wide("  ", (" ", " ")),
    "rows below times": ",".join(str(n / 250) for n in range(400)) + "\n" + wide(),
    "rows from pandas": "," + ",".join(map(str, range(400))) + "\n" + wide(",", ("0,", "1,")),
}


@pytest.mark.parametrize("block", [500, 2**20])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_samples(tmp_path, monkeypatch, form, block):
    monkeypatch.setattr(table, "_BLOCK", block)
    np.testing.assert_array_equal(read(tmp_path, FORMS[form]).samples, X)


@given(
    st.integers(1, 5),
    st.integers(20, 3000),
    st.sampled_from([",", ";", "\t", " "]),
    st.sampled_from(["%.17g", "%.3e", "%.2f", "%d"]),
    st.booleans(),
)
def test_agrees_with_numpy(tmp_path_factory, channels, samples, separator, form, in_rows):
    path = tmp_path_factory.mktemp("table") / "mix.txt"
    x = np.random.default_rng(samples).normal(0, 900, (channels, samples))
    np.savetxt(path, x if in_rows else x.T, form, separator)
    expected = np.loadtxt(path, delimiter=separator, ndmin=2, unpack=not in_rows)
    np.testing.assert_array_equal(read_signals([path]).samples, expected)


def test_one_column_with_decimal_commas_is_not_two_columns(tmp_path):
    np.testing.assert_array_equal(read(tmp_path, commas(text(pattern="{a}"))).samples, X[:1])


@pytest.mark.parametrize("in_rows", [False, True])
def test_decimal_commas_that_start_after_a_long_silence(tmp_path, in_rows):
    x = np.pad(X, ((0, 0), (20_000, 0)))
    content = "".join(";".join(f"{v:g}" for v in row) + "\n" for row in (x if in_rows else x.T))
    np.testing.assert_allclose(read(tmp_path, commas(content)).samples, x, atol=1e-4)


def test_a_time_column_gives_the_rate_and_a_note(tmp_path):
    content = read(tmp_path, FORMS["time"])
    assert content.rate == 250
    assert "column 1 (Time (s)) is left out" in content.notes[0]
    assert read(tmp_path, text("time (ms),a,b", pattern="{n},{a},{b}")).rate == 1000
    assert read(tmp_path, text("time,a,b", pattern="{n},{a},{b}")).rate is None
    head = "'Elapsed time','A','B'", "'seconds','uV','uV'"
    assert read(tmp_path, text(*head, pattern="{t},{a},{b}")).rate == 250


@pytest.mark.parametrize("lost", [1, 80])
def test_a_jump_in_the_time_leaves_the_rate_and_is_told(tmp_path, lost):
    rows = lines("{t},{a},{b}")
    content = read(tmp_path, "\n".join(["time,a,b", *rows[:100], *rows[100 + lost :]]))
    assert content.rate == 250
    assert "as seconds it gives 250 Hz" in content.notes[0]
    assert "jumps after sample 100" in content.notes[1]


@pytest.mark.parametrize("rate", [256, 360, 700])
def test_times_rounded_to_milliseconds_give_the_rate(tmp_path, rate):
    rows = [f"{n / rate:.3f},{line}" for n, line in enumerate(lines())]
    assert read(tmp_path, "\n".join(["time,a,b", *rows])).rate == pytest.approx(rate, rel=2e-3)


@pytest.mark.parametrize("row", [2, 7, 350])
@pytest.mark.parametrize("cell", ["", "-", "NaN", "#N/A"])
def test_a_gap_is_nan_where_gaps_are_allowed(tmp_path, row, cell):
    for column, line in enumerate([f"{cell},{X[1, row - 2]}", f"{X[0, row - 2]},{cell}"]):
        expected = X.copy()
        expected[column, row - 2] = np.nan
        content = read(tmp_path, with_line(row, line), gaps=True)
        np.testing.assert_array_equal(content.samples, expected)


@pytest.mark.parametrize("separator", ",;\t")
def test_a_row_of_empty_cells_is_a_gap_unless_it_trails(tmp_path, monkeypatch, separator):
    monkeypatch.setattr(table, "_BLOCK", 1000)
    content = (with_line(350, ",") + "\n,\n" * 600).replace(",", separator)
    expected = X.copy()
    expected[:, 348] = np.nan
    np.testing.assert_array_equal(read(tmp_path, content, gaps=True).samples, expected)


@pytest.mark.parametrize("lost", [0, 1])
def test_a_clock_tells_whether_an_empty_row_is_a_gap(tmp_path, lost):
    rows = lines("{t},{a},{b}")
    content = "\n".join(["time,a,b", *rows[:100], ",,", *rows[100 + lost :]])
    expected = np.where(lost & (np.arange(400) == 100), np.nan, X)
    np.testing.assert_array_equal(read(tmp_path, content, gaps=True).samples, expected)


def test_sensors_of_stepped_sources_are_no_markers(tmp_path):
    x = [[1, 2], [3, 1]] @ (np.arange(400) // [[50], [70]] % 2)
    np.testing.assert_array_equal(read(tmp_path, "".join(f"{a},{b}\n" for a, b in x.T)).samples, x)
    assert len(read(tmp_path, FORMS["marker"], mixed=False).samples) == 3


def test_a_short_row_is_no_gap_and_a_late_sensor_is_kept(tmp_path):
    with pytest.raises(ValueError, match="Row 9, column 2 is empty"):
        read(tmp_path, with_line(9, "0.5").replace(",", " "), gaps=True)
    late = "\n".join(lines("{a},,{b}")[:350] + lines("{a},{a},{b}")[350:])
    assert np.isnan(read(tmp_path, late, gaps=True).samples).sum(axis=1).tolist() == [0, 350, 0]


PIECES = [*",;\t |\n\r\"'#%.-e\0", "0", "1", "2.5", "-3,5", "nan", "time", "12:30", "\n", "\ufeff"]


@settings(max_examples=150)
@given(
    st.sampled_from(["", *(form[:300] for form in FORMS.values() if isinstance(form, str))]),
    st.lists(st.sampled_from(PIECES), max_size=40).map("".join).map(str.encode) | st.binary(),
    st.integers(0, 300),
    st.booleans(),
)
def test_any_bytes_give_data_or_a_clear_error(tmp_path_factory, form, junk, at, gaps):
    content = form.encode()[:at] + junk + form.encode()[at:]
    try:
        samples = read(tmp_path_factory.getbasetemp(), content, gaps=gaps).samples
    except ValueError as error:
        assert re.fullmatch(r".*mix\.csv: (The|Row|Got|Numbers) .*\.", str(error), re.S)
    else:
        assert samples.ndim == 2 and samples.size and not np.isinf(samples).any()


def test_channels_are_chosen_by_name_or_number(tmp_path):
    content = text("a,junk,B", pattern="{a},n/a,{b}")
    np.testing.assert_array_equal(read(tmp_path, content, channels=["b", "1"]).samples, X[::-1])
    with pytest.raises(ValueError, match="from 1 to 3 or names among 'a', 'junk', 'B'"):
        read(tmp_path, content, channels=["4"])


@pytest.mark.parametrize("row", [2, 7, 350])
@pytest.mark.parametrize("cell", ["", "abc", "NaN", "-inf", "1e999", "#DIV/0!", "1.2.3", "5 mV"])
def test_a_bad_cell_is_named_by_row_and_column(tmp_path, monkeypatch, row, cell):
    monkeypatch.setattr(table, "_BLOCK", 1000)
    fault = re.escape(f"holds {cell!r}") if cell else "is empty"
    with pytest.raises(ValueError, match=f"mix.csv: Row {row}, column 2 {fault}"):
        read(tmp_path, with_line(row, f"0.5,{cell}"))
    with pytest.raises(ValueError, match=f"Row {row}, column 1 {fault}"):
        read(tmp_path, with_line(row, f"{cell},0.5"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_line(1, "abc,0.5", head=()), "Row 1, column 1 holds 'abc'"),
        (with_line(2, "nan,nan"), "Row 2, column 1 holds 'nan'"),
        (with_line(2, "0.1,0.2,0.3"), "Row 2 has 3 cells"),
        (with_line(390, "0.1,0.2,0.3"), "Row 390 has 3 cells"),
        (text() + "0.25", "Row 401, column 2 is empty"),
        (FORMS["dates"] + "Total,1,2\n", "Row 402, column 1 holds 'Total'"),
        (commas(text(pattern="{a};{b}")) + "1.234;5\n", "Row 401, column 1 holds '1.234'"),
        ("".join(f"{n * 37 % 1999:,}\t{n}\n" for n in range(99)), "thousands separator"),
        (wide().replace(f",{X[1, 300]},", ",,"), "Row 2, column 301 is empty"),
        (wide()[:-200].rpartition(",")[0], r"Row 2 has \d+ numbers, but the first has 400"),
        ("left,right\n", "no rows of numbers"),
        ("", "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        (text(pattern="{n},{t}"), "only times or indices"),
        (text(pattern=",".join(["{a}"] * 65)), "limit is 64"),
    ],
    ids=range(15),
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


def test_reading_stops_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "_BLOCK", 500)
    monkeypatch.setattr(checks, "MAX_VALUES", 100)
    with pytest.raises(ValueError, match="limit is 100 values"):
        read(tmp_path, with_line(400, "never,reached"))


def test_written_tables_keep_every_digit(tmp_path, rng):
    sources = rng.normal(size=(3, 50)) * [[1e-9], [1], [1e9]]
    table.write_table(tmp_path / "s.csv", "abc", sources)
    assert (tmp_path / "s.csv").read_text().startswith("a,b,c\n")
    assert (sources == np.loadtxt(tmp_path / "s.csv", delimiter=",", skiprows=1).T).all()


def test_a_very_long_cell_is_refused_like_any_other(tmp_path):
    with pytest.raises(ValueError, match="Row 350, column 1 holds '1111"):
        read(tmp_path, with_line(350, "1" * 100_000 + "x,2"))
