"""Writing a table of any format, whole or in chunks, atomically."""

import csv
import gzip
import io
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from pgmweave.base.files import FilePath, atomic_write, is_gzipped
from pgmweave.tables.formats import format_of, naming
from pgmweave.tables.frames import as_pandas
from pgmweave.tables.text import STRING_TYPES, TEXT, Typed, escaped, may_hold

# Takes one encoded chunk after another.
Sink: TypeAlias = Callable[[Any], None]

# Higher levels take several times as long as the inference does.
_GZIP_LEVEL = 1
_SEPARATORS = {"csv": ",", "tsv": "\t"}


def write_table(frame: pd.DataFrame, path: FilePath) -> None:
    """Write a DataFrame without its index, as CSV, xlsx or Parquet by the suffix of `path`.

    Text stays text in a spreadsheet: xlsx marks it so, and CSV puts an apostrophe before what would
    run as a formula, which `read_table` takes off again.
    """
    with table_writer(path) as write:
        write(as_pandas(frame))


@contextmanager
def table_writer(path: FilePath, threads: int = 0) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Yield a function that appends a DataFrame. The file appears only if the block succeeds.

    With `threads`, so many DataFrames are written in the background at once, in their order. The
    caller must then leave them as they are, and an error may surface in a later call.
    """
    kind = format_of(path)
    pending: deque[Future[None]] = deque()
    with (
        atomic_write(path) as scratch,
        _sink(kind, scratch) as sink,
        ThreadPoolExecutor(max(threads, 1)) as pool,
    ):

        def write(frame: pd.DataFrame, previous: Future[None] | None = None) -> None:
            with naming(path):
                encoded = _encoded(frame, kind)
            if previous:
                previous.result()
            with naming(path):
                sink(encoded)

        def write_later(frame: pd.DataFrame) -> None:
            if len(pending) == threads:
                pending.popleft().result()
            pending.append(pool.submit(write, frame, pending[-1] if pending else None))

        yield write_later if threads else write
        if pending:
            pending[-1].result()


def _encoded(frame: pd.DataFrame, kind: str) -> Any:
    """Return what the format's sink takes: a header and rows, lists of cells, or an Arrow table."""
    columns = [_arrow_column(cells) for _, cells in frame.items()]
    if kind != "parquet":
        columns = list(map(_spelled_out, columns))
    if kind == "xlsx":
        listed = [_listed(cells, it) for (_, cells), it in zip(frame.items(), columns, strict=True)]
        return list(map(str, frame.columns)), listed
    if kind != "parquet":
        columns = list(map(_shortest_times, columns))
    table = pa.table(columns, names=list(map(str, frame.columns)))
    if separator := _SEPARATORS.get(kind):
        return _header(table.column_names, separator), _delimited_rows(table, separator)
    return table


def _listed(cells: pd.Series, column: Any) -> list[Any]:
    """Return an Arrow column's values, but for the `cells` that came typed from a workbook."""
    values: list[Any] = column.to_pylist()
    if cells.dtype != object:
        return values
    return [cell if isinstance(cell, Typed) else it for cell, it in zip(cells, values, strict=True)]


def _sink(kind: str, path: Path) -> AbstractContextManager[Sink]:
    if kind == "xlsx":
        from pgmweave.tables.workbook import workbook_sink

        return workbook_sink(path)
    return _parquet_sink(path) if kind == "parquet" else _delimited_sink(path)


def _arrow_column(cells: pd.Series) -> Any:
    """Convert a column; one that mixes types, or holds tuples, becomes text."""
    if isinstance(cells.dtype, pd.CategoricalDtype) and cells.dtype.categories.dtype == object:
        codes = cells.array.codes
        names = _arrow_column(cells.dtype.categories.to_series())
        return pa.DictionaryArray.from_arrays(codes, names, mask=codes < 0)
    if cells.dtype == float:
        return pa.array(cells.to_numpy(), from_pandas=True)
    if cells.dtype == object:
        kind = pd.api.types.infer_dtype(cells)
        if kind in ("mixed", "mixed-integer", "string", "empty"):
            return pa.array(
                cells.map(str, na_action="ignore").astype(object), TEXT, from_pandas=True
            )
    return pa.array(cells)


def _shortest_times(column: Any) -> Any:
    """Return times as dates, or else in whole seconds, if that loses nothing."""
    if pa.types.is_timestamp(column.type):
        zone = column.type.tz
        for kind in [pa.date32()] * (not zone) + [pa.timestamp("s", zone)]:
            if (short := column.cast(kind, safe=False)).cast(column.type, safe=False) == column:
                return short
    return column


def _spelled_out(column: Any) -> Any:
    """Return UUIDs, durations and the like as text, rather than as the bits that store them."""
    if pa.types.is_duration(column.type):
        return _arrow_column(column.to_pandas().astype(object).map(str, na_action="ignore"))
    if not isinstance(column.type, pa.BaseExtensionType):
        return column
    is_from_pandas = column.type.extension_name.startswith("pandas.")
    cells = column.to_pandas() if is_from_pandas else column.to_pylist()
    return _arrow_column(pd.Series(cells, dtype=object).map(str, na_action="ignore"))


@contextmanager
def _parquet_sink(path: Path) -> Iterator[Sink]:
    import pyarrow.parquet as pq

    with ExitStack() as stack:
        writer = None

        def write(table: Any) -> None:
            nonlocal writer
            if writer is None:
                # A dictionary of probabilities or identifiers costs time and saves nothing.
                coded = [
                    field.name for field in table.schema if not pa.types.is_floating(field.type)
                ]
                writer = stack.enter_context(
                    pq.ParquetWriter(path, table.schema, use_dictionary=coded)
                )
            writer.write_table(table.cast(writer.schema))

        yield write


@contextmanager
def _delimited_sink(path: Path) -> Iterator[Sink]:
    with gzip.open(path, "wb", _GZIP_LEVEL) if is_gzipped(path) else open(path, "wb") as stream:

        def write(encoded: tuple[bytes, Any]) -> None:
            header, rows = encoded
            if not stream.tell():
                stream.write(header)
            stream.write(rows)

        yield write


def _header(names: list[str], separator: str) -> bytes:
    line = io.StringIO()
    headings = escaped(pa.chunked_array([names], TEXT)).to_pylist()
    # `csv` quotes only the characters that its own line end holds.
    csv.writer(line, delimiter=separator, lineterminator="\r\n").writerow(headings)
    return line.getvalue().removesuffix("\r\n").encode() + b"\n"


def _delimited_rows(table: Any, separator: str) -> Any:
    columns = [_as_spreadsheet_text(column) for column in table.columns]
    texts = [column for column in columns if column.type == TEXT]
    # Arrow quotes either all text or none. A spreadsheet may split at any of these.
    needs_quotes = any(may_hold(column, b'",;\t\r\n') for column in texts)
    options = pyarrow.csv.WriteOptions(
        include_header=False,
        delimiter=separator,
        quoting_style="needed" if needs_quotes else "none",
    )
    rows = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table(columns, names=table.column_names), rows, options)
    return rows.getvalue()


def _as_spreadsheet_text(column: Any) -> Any:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    is_text = column.type in (*STRING_TYPES, pa.binary(), pa.large_binary())
    return escaped(column.cast(TEXT)) if is_text else column
