"""Reading and writing xlsx."""

import datetime
import math
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from decimal import Decimal
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.utils import get_column_letter

from pgmweave.base.errors import FileFormatError, TooLargeError, UnknownNameError
from pgmweave.base.files import FilePath
from pgmweave.base.memory import format_bytes
from pgmweave.tables.layout import HEAD_ROWS, Chunk, Head, Layout, Row
from pgmweave.tables.numbers import POINTS_IN_TEXT
from pgmweave.tables.spelling import POINT_OR_THOUSANDS, Spellings
from pgmweave.tables.text import Typed

MAX_UNPACKED_BYTES = 2 << 30
# A worksheet's own limits.
_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1_048_576, 16_384, 32_767
_CHUNK_CELLS = 1 << 18
_COLUMN_WIDTHS = (10, 50)
# What openpyxl lets through from a damaged file; XML errors derive from SyntaxError.
_DAMAGE = (zipfile.BadZipFile, KeyError, SyntaxError, ValueError, TypeError, IndexError)


class _Doubtful(str):
    """A cell of text, unlike a number, may use a point for thousands."""


@contextmanager
def open_workbook(
    path: FilePath, known: Spellings, header: bool | None, sheet: str | None
) -> Iterator[tuple[Layout, Iterator[Chunk]]]:
    with ExitStack() as stack:

        @cache
        def book(values: bool) -> Any:
            with _reading(), warnings.catch_warnings(action="ignore", category=UserWarning):
                _check_size(path)
                loaded = openpyxl.load_workbook(path, read_only=True, data_only=values)
            return stack.enter_context(closing(loaded))

        declared_rows = {each.title: each.max_row for each in book(False).worksheets}
        heads = {
            title: Head(_padded(list(islice(_rows(book, title, False), HEAD_ROWS))), known)
            for title in _candidates(book(False), sheet)
        }
        title = max(heads, key=lambda candidate: heads[candidate].merit)
        layout = heads[title].layout(header)
        layout.attrs[POINTS_IN_TEXT] = {}
        yield layout, _chunks(_rows(book, title, True), layout, declared_rows[title] or _MAX_ROWS)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except FileFormatError:
        raise
    except _DAMAGE as error:
        raise FileFormatError(f"not a readable xlsx workbook ({error})") from error


def _check_size(path: FilePath) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise TooLargeError(f"unpacks to over the limit of {format_bytes(MAX_UNPACKED_BYTES)}")


def _candidates(book: Any, sheet: str | None) -> list[str]:
    titles = [each.title for each in book.worksheets]
    if sheet is None:
        return [title for title in titles if book[title].sheet_state == "visible"] or titles
    if (position := Spellings(titles).find(sheet)) is None:
        raise UnknownNameError.among("sheet", sheet, titles)
    return [titles[position]]


def _rows(book: Callable[[bool], Any], title: str, strict: bool) -> Iterator[Row]:
    """Yield a sheet's rows as text. Formulas' results take a second pass, begun only if needed."""
    computed, passed = None, 0
    with _reading():
        for number, cells in enumerate(_cells(book(False)[title]), 1):
            formulas = [at for at, cell in enumerate(cells) if cell.data_type == "f"]
            if formulas:
                computed = computed or _cells(book(True)[title])
                cells, passed = next(islice(computed, number - passed - 1, None)), number
            for at in formulas if strict else ():
                if cells[at].value is None and cells[at].data_type == "n":
                    raise FileFormatError(
                        f"the formula in {get_column_letter(at + 1)}{number} has no saved result; "
                        "open the file in a spreadsheet program and save it"
                    )
            yield [_text(cell) for cell in cells]


def _cells(sheet: Any) -> Iterator[Any]:
    # Some programs declare a size smaller than the sheet, and openpyxl would stop there.
    sheet.reset_dimensions()
    return islice(sheet.rows, _MAX_ROWS)


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        is_doubtful = "." in value and re.fullmatch(POINT_OR_THOUSANDS, value.strip())
        return _Doubtful(value.strip()) if is_doubtful else value
    number_format = cell.number_format
    text = Typed(_spelled(value, number_format))
    text.value, text.number_format = value, number_format
    return text


def _spelled(value: Any, number_format: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and number_format.endswith("0%"):
        return f"{(Decimal(str(value)) * 100).normalize():f}%"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)


def _padded(rows: list[Row], width: int = 0) -> list[Row]:
    width = width or max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows]


def _chunks(rows: Iterator[Row], layout: Layout, expected: int) -> Iterator[Chunk]:
    number, rest = layout.skipped, islice(rows, layout.skipped, None)
    while piece := list(islice(rest, _CHUNK_CELLS // layout.width)):
        numbered = dict(enumerate(_padded(piece, layout.width), number + 1))
        number += len(piece)
        for row in piece:
            for at, cell in enumerate(row):
                if type(cell) is _Doubtful and at in layout.names:
                    layout.attrs[POINTS_IN_TEXT].setdefault(str(layout.names[at]), str(cell))
        yield layout.chunk(numbered.items(), min(number / expected, 1.0))._replace(rows=numbered)


@contextmanager
def workbook_sink(path: Path) -> Iterator[Callable[[Any], None]]:
    """Yield a function that appends headings and columns to the only sheet of a new workbook."""
    book, written = openpyxl.Workbook(write_only=True), 0
    sheet = book.create_sheet("Sheet1")

    def write(table: tuple[list[str], list[list[Any]]]) -> None:
        nonlocal written
        names, columns = table
        rows = list(zip(*columns, strict=True))
        if not written:
            rows.insert(0, tuple(names))
        if written + len(rows) > _MAX_ROWS or len(names) > _MAX_COLUMNS:
            raise TooLargeError(
                f"a worksheet holds {_MAX_ROWS:,} rows of {_MAX_COLUMNS:,} columns; "
                "write CSV or Parquet"
            )
        if not written:
            _fit_columns(sheet, rows[:HEAD_ROWS])
        for row in rows:
            sheet.append([_cell(sheet, value) for value in row])
        written += len(rows)

    try:
        yield write
    finally:
        # Only saving removes openpyxl's own scratch file.
        book.save(path)


def _fit_columns(sheet: Any, rows: list[tuple[Any, ...]]) -> None:
    narrowest, widest = _COLUMN_WIDTHS
    sheet.freeze_panes = "A2"
    for number, column in enumerate(zip(*rows, strict=True), 1):
        longest = max((len(value) + 2 for value in column if isinstance(value, str)), default=0)
        width = min(max(longest, narrowest), widest)
        sheet.column_dimensions[get_column_letter(number)].width = width


def _cell(sheet: Any, value: Any) -> Any:
    if isinstance(value, Typed):
        cell = WriteOnlyCell(sheet, value.value)
        cell.number_format = value.number_format
        return cell
    # A spreadsheet's numbers are finite and keep 15 digits, and its times have no zone.
    fits = isinstance(value, int | float) and (
        abs(value) < (10**15 if isinstance(value, int) else math.inf)
    )
    if value is None or fits or (isinstance(value, datetime.date) and not _has_zone(value)):
        return value
    text = str(value)
    if ILLEGAL_CHARACTERS_RE.search(text) or len(text) > _MAX_CHARACTERS:
        raise FileFormatError(f"xlsx cannot hold the text {text[:50]!r}; write CSV or Parquet")
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"
    return cell


def _has_zone(value: datetime.date) -> bool:
    return getattr(value, "tzinfo", None) is not None
