"""Data sets: tables whose columns of numbers are read as numbers."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pgmweave.arrays import Floats, Name
from pgmweave.errors import FileFormatError
from pgmweave.files import FilePath
from pgmweave.tables.formats import format_of
from pgmweave.tables.reader import read_table
from pgmweave.tables.spelling import (
    cell_place,
    fold,
    is_gap,
    number_or_none,
    parse_number,
    thousands_mark,
)

# Text that is only ever a gap. "NA" beside other text may be a state, such as a region.
_PLAIN_GAPS = ["?"]
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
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
    is_text, comma = format_of(path, "csv") != "parquet", frame.attrs.pop("decimal_comma", False)
    if is_text and _ends_in_totals(frame):
        frame = frame.iloc[:-1]
    if frame.columns[0] in ("column 1", "__index_level_0__") and frame.iloc[:, 0].is_unique:
        frame = frame.iloc[:, 1:]
    as_written = set(text)

    def typed(name: Name, cells: pd.Series) -> Any:
        if not is_text:
            return _plain(cells)
        return cells if name in as_written else _typed(cells, path, comma)

    columns = {
        name: typed(name, cells) for name, cells in frame.items() if name != "__index_level_0__"
    }
    return pd.DataFrame(columns, index=frame.index)


def parse_numbers(cells: pd.Series, path: FilePath, *, decimal_comma: bool = False) -> Floats:
    """Read a column of text from `read_table` as floats, with NaN for a gap.

    "1,234" is read if `decimal_comma` is set or the column has other, plain, decimal commas.

    Raises:
        FileFormatError: Naming the first cell that is not a number, or is ambiguous.
    """
    return parse_chunk(cells, path, decimal_comma)[0]


def parse_chunk(cells: pd.Series, path: FilePath, shown: bool) -> tuple[Floats, bool]:
    """As `parse_numbers`; also say whether decimal commas were `shown`, before or in this chunk."""
    if (numbers := _plain_numbers(cells)) is not None:
        return numbers, shown
    indices, distinct = cells.factorize()
    texts, numbers = distinct.tolist(), np.full(len(distinct) + 1, np.nan)
    with_commas = [text for text in texts if "," in text]
    shown = shown or any(map(_has_plain_decimal_comma, with_commas))
    decimal_comma = shown and "," not in map(thousands_mark, with_commas)
    for at, text in enumerate(texts):
        try:
            if decimal_comma and with_commas and _THOUSANDS_OR_DECIMALS.fullmatch(text):
                raise ValueError(f"beside decimal commas, {text!r} is ambiguous; drop the point")
            if not is_gap(text):
                numbers[at] = parse_number(text, decimal_comma=decimal_comma)
        except ValueError as error:
            row = cells.index[np.argmax(indices == at)]
            raise FileFormatError(f"{cell_place(path, row, cells.name)}: {error}") from None
    return np.asarray(numbers[indices]), shown


def _has_plain_decimal_comma(text: str) -> bool:
    """Say whether text with a comma is a number, such as "0,5", that leaves no doubt."""
    return thousands_mark(text) != "," and number_or_none(text) is not None


def _ends_in_totals(frame: pd.DataFrame) -> bool:
    """Say whether the last row is labelled as a total, and some column adds up to it."""
    if len(frame) < 3 or _TOTALS.isdisjoint(map(fold, frame.iloc[-1])):
        return False
    for _, cells in frame.items():
        with suppress(FileFormatError):
            numbers = parse_numbers(cells, "", decimal_comma=True)
            if numbers[-1] and np.isclose(np.nansum(numbers[:-1]), numbers[-1]):
                return True
    return False


def _plain_numbers(cells: pd.Series) -> Floats | None:
    with suppress(pa.ArrowInvalid):
        numbers = pa.array(cells).cast(pa.float64()).to_numpy(zero_copy_only=False)
        if not np.isinf(numbers).any():
            return np.asarray(numbers)
    return None


def _typed(cells: pd.Series, path: FilePath, decimal_comma: bool) -> Any:
    numbers = _plain_numbers(cells)
    if numbers is None:
        if not _are_measurements(cells.dropna().unique()):
            return cells.mask(cells.isin(_PLAIN_GAPS))
        numbers = parse_numbers(cells, path, decimal_comma=decimal_comma)
    whole = np.all((numbers == np.rint(numbers)) & (np.abs(numbers) <= 2**53))
    return numbers.astype(np.int64) if whole else numbers


def _are_measurements(texts: Iterable[str]) -> bool:
    values = [number_or_none(text, decimal_comma=True) for text in texts if not is_gap(text)]
    numbers = [value for value in values if value is not None]
    if len(numbers) == len(values):
        return True
    varied = len(numbers) > _MOST_STATES or not all(number.is_integer() for number in numbers)
    return varied and 2 * len(numbers) > len(values)


def _plain(cells: pd.Series) -> Any:
    """Return a column from Parquet in the dtype that pandas would give it."""
    return pa.array(cells).to_pandas().array if isinstance(cells.dtype, pd.ArrowDtype) else cells
