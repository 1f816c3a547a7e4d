import csv
import itertools

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import pgmweave as pw
from pgmweave.tables import read_data, read_table, table_writer, write_table

FORMULAS = ["=1+1", "@SUM(A1)", "+A1", "-2+3", "'=x"]
PLAIN = ["-5", "+", "-1e-3", "a=b", "it's", "#N/A", 'say "hi", twice', "two\nlines", "a;=1", "é"]
SUFFIXES = [".csv", ".TSV", ".csv.gz", ".xlsx", ".parquet"]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_text_comes_back_the_same(tmp_path, suffix, dtype):
    texts, path = FORMULAS + PLAIN, tmp_path / f"t{suffix}"
    write_table(pd.DataFrame({"=name": pd.Series([*texts, None], dtype=dtype), "n": 1}), path)
    cells = read_table(path)["=name"]
    assert cells.tolist()[:-1] == texts
    assert pd.isna(cells.iloc[-1])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_chunks_of_numbers_come_back(tmp_path, suffix):
    frame = pd.DataFrame({"n": [1, 2**53 - 1, -3], "x": [0.125, np.nan, 1e-300]})
    with table_writer(tmp_path / f"t{suffix}") as write:
        for rows in (frame[:0], frame[:1], frame[1:]):
            write(rows)
    pd.testing.assert_frame_equal(read_data(tmp_path / f"t{suffix}").reset_index(drop=True), frame)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_background_writers_keep_the_order(tmp_path, suffix):
    # Long chunks before short ones, which are ready sooner.
    ends = np.cumsum([0, *[20_000, 1, 1] * 4])
    with table_writer(tmp_path / f"t{suffix}", threads=3) as write:
        for start, end in itertools.pairwise(ends):
            write(pd.DataFrame({"n": np.arange(start, end)}))
    np.testing.assert_array_equal(read_data(tmp_path / f"t{suffix}")["n"], np.arange(ends[-1]))


@pytest.mark.parametrize("good_chunks_after", [0, 1, 5])
def test_a_failure_in_the_background_is_raised_and_leaves_no_file(tmp_path, good_chunks_after):
    def write_all():
        with table_writer(tmp_path / "t.csv", threads=2) as write:
            for cell in [1, [2]] + [1] * good_chunks_after:
                write(pa.table({"x": [cell]}).to_pandas(types_mapper=pd.ArrowDtype))

    with pytest.raises(pw.FileFormatError, match=r"t\.csv: "):
        write_all()
    assert not list(tmp_path.iterdir())


def test_no_text_becomes_a_formula(tmp_path):
    frame = pd.DataFrame({"=name": FORMULAS + PLAIN})
    write_table(frame, tmp_path / "t.csv")
    write_table(frame, tmp_path / "t.xlsx")
    with open(tmp_path / "t.csv", encoding="utf-8", newline="") as stream:
        cells = [cell for (cell,) in csv.reader(stream)]
    assert cells == [f"'{text}" for text in ["=name", *FORMULAS]] + PLAIN
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert {cell.data_type for cell in sheet["A"]} == {"s"}


def test_mixed_columns_become_text(tmp_path):
    frame = pd.DataFrame({"x": [0.5, "a", ("t", 1)]})
    for suffix in SUFFIXES:
        write_table(frame, tmp_path / f"t{suffix}")
        assert read_table(tmp_path / f"t{suffix}")["x"].tolist() == ["0.5", "a", "('t', 1)"]


def test_a_failure_leaves_no_file(tmp_path):
    with pytest.raises(pw.FileFormatError, match=r"t\.xlsx: xlsx cannot hold"):
        write_table(pd.DataFrame({"x": ["\x00"]}), tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a\rb", "a\r\nb", "a\nb", "a\u2028b", "a\x85b", "a\x0cb"])
@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_line_ends_inside_names_come_back(tmp_path, name, suffix):
    write_table(
        pd.DataFrame({name: ["x", name], "c": [name, "y"]}), path := tmp_path / f"t{suffix}"
    )
    assert read_table(path).to_dict("list") == {name: ["x", name], "c": [name, "y"]}


@pytest.mark.parametrize(
    "text", ["1969-06-28", "1969-06-28 10:30:00", "2009-06-28 10:30:00.250000"]
)
def test_times_are_written_as_briefly_as_they_can_be(text, tmp_path):
    frame = pd.DataFrame({"at": pd.Series([text, None], dtype="M8[us]"), "n": [1, 2]})
    write_table(frame, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text("utf-8-sig").splitlines()[1:] == [f"{text},1", ",2"]
