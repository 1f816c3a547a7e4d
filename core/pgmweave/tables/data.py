"""Data sets: tables whose columns of numbers are read as numbers."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pgmweave.base.arrays import Name
from pgmweave.base.errors import FileFormatError
from pgmweave.base.files import FilePath
from pgmweave.tables.formats import format_of
from pgmweave.tables.frames import confirm_gaps
from pgmweave.tables.numbers import NumberReader, plain_numbers
from pgmweave.tables.reader import read_table
from pgmweave.tables.spelling import (
    fold,
    is_gap,
    number_or_none,
    without_gaps,
)

# Among text, only marks are gaps. "NA" may be a state, such as a region.
_MARKS = frozenset("?*")
# With a third point, it could be an address.
_MILLIONS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}\.\d{3}")
# A few whole numbers beside a word, such as 2, 4 and "more", are states.
_MOST_STATES = 20
_TOTALS = frozenset({"total", "totals", "total:", "grand total", "sum"})


def read_data(
    path: FilePath,
    known: Iterable[Name] = (),
    *,
    header: bool | None = None,
    sheet: str | None = None,
    text: Collection[Name] = (),
) -> pd.DataFrame:
    """As `read_table`, with columns of numbers as int64, or float64 if any is missing or not whole.

    Other columns stay text, and those in `text` stay as written. A last row of totals is dropped,
    and so is the unnamed column of row labels that pandas and R write.

    Raises:
        FileFormatError: For text in a column of measurements, naming the cell.
    """
    frame = read_table(path, known, header=header, sheet=sheet)
    is_text, reader = format_of(path, "csv") != "parquet", NumberReader(path)
    if is_text and _ends_in_totals(frame):
        frame = frame.iloc[:-1]
    if frame.columns[0] in ("column 1", "__index_level_0__") and frame.iloc[:, 0].is_unique:
        frame = frame.iloc[:, 1:]
    as_written = set(text)

    def typed(name: Name, cells: pd.Series) -> Any:
        if not is_text:
            return _plain(cells)
        return cells if name in as_written else _typed(frame, name, reader)

    columns = {
        name: typed(name, cells) for name, cells in frame.items() if name != "__index_level_0__"
    }
    return confirm_gaps(pd.DataFrame(columns, index=frame.index))


def _ends_in_totals(frame: pd.DataFrame) -> bool:
    """Say whether the last row is labelled as a total, and some column adds up to it."""
    if len(frame) < 3 or _TOTALS.isdisjoint(map(fold, frame.iloc[-1])):
        return False
    for name in frame.columns:
        with suppress(FileFormatError):
            numbers = NumberReader("").read(frame, name)
            if numbers[-1] and np.isclose(np.nansum(numbers[:-1]), numbers[-1]):
                return True
    return False


def _typed(frame: pd.DataFrame, name: Name, reader: NumberReader) -> Any:
    cells = frame[name]
    if plain_numbers(cells) is None:
        texts = [text for text in cells.unique().tolist() if isinstance(text, str)]
        if not _are_measurements(texts):
            marks = _MARKS.intersection(texts)
            return cells.mask(cells.isin(marks.difference(without_gaps(texts)))) if marks else cells
    numbers = reader.read(frame, name)
    whole = np.all((numbers == np.rint(numbers)) & (np.abs(numbers) <= 2**53))
    return numbers.astype(np.int64) if whole else numbers


def _are_measurements(texts: Iterable[str]) -> bool:
    plain = (
        text.replace(".", "") if _MILLIONS.fullmatch(text) else text
        for text in texts
        if not is_gap(text)
    )
    values = [number_or_none(text, decimal_comma=True) for text in plain]
    numbers = [value for value in values if value is not None]
    if len(numbers) == len(values):
        return True
    varied = len(numbers) > _MOST_STATES or not all(number.is_integer() for number in numbers)
    return varied and 2 * len(numbers) > len(values)


def _plain(cells: pd.Series) -> Any:
    """Return a column from Parquet in the dtype that pandas would give it."""
    return pa.array(cells).to_pandas().array if isinstance(cells.dtype, pd.ArrowDtype) else cells
