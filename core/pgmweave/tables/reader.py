"""Reading a table of any format, whole or in chunks."""

import copy
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pgmweave.base.arrays import Name
from pgmweave.base.errors import FileFormatError
from pgmweave.base.files import FilePath
from pgmweave.tables.delimited import open_delimited
from pgmweave.tables.formats import format_of, naming
from pgmweave.tables.frames import GAPS_CONFIRMED
from pgmweave.tables.layout import Chunk, Layout, Row, check_width
from pgmweave.tables.spelling import Spellings
from pgmweave.tables.text import STRING_TYPES, Typed, stripped

_PARQUET_CHUNK_CELLS = 2 << 20
_PARQUET_BUFFER_BYTES = 1 << 16


def read_table(
    path: FilePath,
    known: Iterable[Name] = (),
    *,
    header: bool | None = True,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, xlsx or Parquet file, passing over title rows and empty rows.

    Args:
        path: The suffix names the format. Any suffix of no known format is read as CSV.
        known: Names that the header may hold. They help to find the header, the separator and the
            sheet, and a heading that spells one loosely is renamed to it.
        header: False numbers the columns from 0, and None decides by the first row.
        sheet: For xlsx; by default, the sheet that looks most like the table.

    Returns:
        Text without its outer spaces, and a missing value for an empty cell; Parquet keeps its
        types. The index holds row numbers as a spreadsheet shows them.
    """
    chunks = list(read_chunks(path, known, header=header, sheet=sheet))
    table = pd.concat(chunks) if len(chunks) > 1 else chunks[0]
    table.attrs = chunks[-1].attrs
    return table


def read_chunks(
    path: FilePath,
    known: Iterable[Name] = (),
    *,
    header: bool | None = True,
    sheet: str | None = None,
    empty_rows: bool = False,
    progress: Callable[[float], object] | None = None,
    text: Collection[Name] | None = None,
) -> Generator[pd.DataFrame, None, None]:
    """As `read_table`, in one or more DataFrames of bounded size.

    `empty_rows` keeps rows of empty cells; a blank line is one only within a lone column.
    `progress` is told the share of the file that has been handled. If there is `text`, a
    workbook's other columns hold objects, whose text remembers each number, date and boolean.
    """
    kind = format_of(path, default="csv")
    with naming(path):
        if kind == "parquet":
            frames = _parquet_frames(path, Spellings(known))
        else:
            frames = _text_frames(path, Spellings(known), header, sheet, empty_rows, text)
        for frame, done in frames:
            yield frame
            if progress:
                progress(done)


def _text_frames(
    path: FilePath,
    known: Spellings,
    header: bool | None,
    sheet: str | None,
    empty_rows: bool,
    text: Collection[Name] | None,
) -> Iterator[tuple[pd.DataFrame, float]]:
    if format_of(path, default="csv") == "xlsx":
        from pgmweave.tables.workbook import open_workbook

        source = open_workbook(path, known, header, sheet)
    else:
        source = open_delimited(path, known, header)
    with source as (layout, chunks):
        any_read = False
        for chunk in chunks:
            any_read = True
            frame = _tidy_frame(chunk, layout, empty_rows)
            if chunk.rows and text is not None:
                _put_back_types(frame, chunk.rows, layout, text)
            yield frame, chunk.done
        if not any_read:
            yield _tidy_frame(layout.chunk([], 1.0), layout, empty_rows), 1.0


def _tidy_frame(chunk: Chunk, layout: Layout, empty_rows: bool) -> pd.DataFrame:
    columns, numbers = list(map(stripped, chunk.cells.columns)), chunk.numbers
    for at, column in enumerate(columns):
        if at not in layout.names and column.null_count < len(column):
            row = pc.index(column.is_valid(), True).as_py()
            raise FileFormatError(
                f"row {numbers[row]} has {column[row].as_py()!r} in column {at + 1}, "
                "which has no heading"
            )
    cells = pa.table({str(at): columns[at] for at in layout.names})
    if not empty_rows and all(column.null_count for column in cells.columns):
        has_cells = np.logical_or.reduce([column.is_valid().to_numpy() for column in cells.columns])
        cells, numbers = cells.filter(has_cells), numbers[has_cells]
    frame = _frame(cells, layout.names.values(), numbers)
    frame.attrs |= copy.deepcopy(layout.attrs)
    return frame


def _put_back_types(
    frame: pd.DataFrame, rows: dict[int, Row], layout: Layout, text: Collection[Name]
) -> None:
    for column, (at, name) in enumerate(layout.names.items()):
        if name not in text:
            cells = [
                cell if isinstance(cell := rows[number][at], Typed) else tidy
                for number, tidy in zip(frame.index, frame.iloc[:, column].tolist(), strict=True)
            ]
            frame.isetitem(column, pd.Series(cells, frame.index, object))


def _parquet_frames(path: FilePath, known: Spellings) -> Iterator[tuple[pd.DataFrame, float]]:
    import pyarrow.parquet as pq

    headings = pq.read_schema(path).names
    check_width(len(headings))
    for name, count in Counter(headings).most_common(1):
        if count > 1:
            raise FileFormatError(f"{count} columns are called {name!r}")
    found = dict(zip(headings, known.find_all(headings), strict=True))
    names = [name if (at := found[name]) is None else known.names[at] for name in headings]
    size, number = max(_PARQUET_CHUNK_CELLS // max(len(names), 1), 1), 0
    with pq.ParquetFile(path, buffer_size=_PARQUET_BUFFER_BYTES, pre_buffer=False) as file:
        total = file.metadata.num_rows
        for batch in file.iter_batches(size) if total else [file.schema_arrow.empty_table()]:
            numbers = np.arange(number + 1, number + 1 + len(batch))
            number += len(batch)
            yield _frame(batch, names, numbers), number / max(total, 1)


def _frame(cells: Any, names: Iterable[Name], numbers: Any) -> pd.DataFrame:
    numbered = cells.rename_columns(list(map(str, range(cells.num_columns))))
    frame = numbered.to_pandas(ignore_metadata=True, types_mapper=_lossless, use_threads=False)
    frame.columns = pd.Index(list(names), dtype=object, tupleize_cols=False)
    frame.index = pd.Index(numbers, name="row")
    frame.attrs[GAPS_CONFIRMED] = True
    return frame


def _lossless(kind: Any) -> Any:
    """Keep Arrow's type where pandas' would depend on the gaps, as for long integer identifiers."""
    return None if kind in STRING_TYPES or pa.types.is_dictionary(kind) else pd.ArrowDtype(kind)
