"""The columns that `pgmweave predict` copies from a workbook."""

from datetime import datetime, time

import openpyxl
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import pgmweave as pw
from pgmweave.cli import main
from pgmweave.tables import workbook
from support.networks import asia

COLUMNS = {
    "id": [1, 2, 3, None],
    "code": ["007", "8", "=1+1", None],
    "cost": [1, 2, None, 2.5],
    "share": [0.05, 0.125, 1, 0],
    "seen": [datetime(2024, 1, 2), None, datetime(2024, 3, 4, 5, 6), datetime(2024, 5, 6)],
    "at": [time(1, 2), None, None, time(3, 4)],
    "paid": [True, False, None, True],
    "mixed": [1, 2, 3, "unknown"],
    "flags": [1, 2, 3, True],
    "smoke": ["yes", None, "no", "yes"],
}
COPIED = list(COLUMNS)[:-1]


@pytest.fixture(params=[["predict"], ["predict", "--score"], ["impute"]], ids=" ".join)
def answer(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workbook, "_CHUNK_CELLS", 2 * len(COLUMNS))
    pw.save(asia(), "model.bif")
    book = openpyxl.Workbook()
    first, *rest = zip(*COLUMNS.values(), strict=True)
    for row in (["Our patients"], list(COLUMNS), first, [], *rest):
        book.active.append(row)
    book.active["B6"].data_type = "s"
    book.active["D3"].number_format = "0.0%"
    book.save("cases.xlsx")

    def answer(target):
        result = CliRunner().invoke(main, [*request.param, "model.bif", "cases.xlsx", "-o", target])
        assert result.exit_code == 0, result.output
        return tmp_path / target

    return answer


def test_xlsx_keeps_each_cell(answer):
    sheet = openpyxl.load_workbook(answer("out.xlsx")).active
    found = {name: cells for name, *cells in sheet.iter_cols(values_only=True)}
    assert [repr(found[name]) for name in COPIED] == [repr(COLUMNS[name]) for name in COPIED]
    assert (sheet["D2"].number_format, sheet["B4"].data_type) == ("0.0%", "s")


def test_parquet_keeps_the_type_of_a_whole_column(answer):
    table = pq.read_table(answer("out.parquet"), columns=COPIED)
    texts = {"mixed": ["1", "2", "3", "unknown"], "flags": ["1", "2", "3", "TRUE"]}
    assert table.to_pydict() == {name: COLUMNS[name] for name in COPIED} | texts
    assert [str(table[name].type) for name in ("id", "cost", "paid")] == ["int64", "double", "bool"]


def test_csv_spells_them(answer):
    assert "\n1,007,1,5%,2024-01-02,01:02:00,TRUE,1,1," in answer("out.csv").read_text()
