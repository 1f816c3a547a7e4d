"""Reading CSV: `csv` defines the result, and Arrow parses the pieces that are regular."""

import csv
import gzip
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from pgmweave.base.errors import FileFormatError, TooLargeError
from pgmweave.base.files import FilePath, is_gzipped, plain_suffix
from pgmweave.tables.layout import HEAD_ROWS, Chunk, Head, Layout, Row, check_width
from pgmweave.tables.numbers import SEMICOLONS
from pgmweave.tables.spelling import Spellings, number_or_none
from pgmweave.tables.text import TEXT, unescaped

# The likeliest last: text and numbers hold commas far more often than they hold the others.
_SEPARATORS = "\t;|,"
# The case files of Netica, Hugin and GeNIe may have only spaces between their cells.
_SPACED_SUFFIXES = (".cas", ".dat", ".txt")
_NETICA_MARK, _NETICA_COMMENT = "~->[CASE-1]->~", re.compile(r"(?<![^\r\n])//[^\r\n]*")
# A piece takes many times its size once parsed, but each of its columns has a fixed cost.
_PIECE_CHARACTERS, _CHARACTERS_PER_COLUMN = 8 << 20, 64 << 10
MAX_LINE_CHARACTERS = 16 << 20


@contextmanager
def open_delimited(
    path: FilePath, known: Spellings, header: bool | None
) -> Iterator[tuple[Layout, Iterator[Chunk]]]:
    with (
        open(path, "rb") as raw,
        io.TextIOWrapper(
            gzip.open(raw) if is_gzipped(path) else raw, "utf-8-sig", newline=""
        ) as stream,
    ):
        lines = list(islice(_lines(stream), HEAD_ROWS))
        is_netica = plain_suffix(path) == ".cas" or _NETICA_MARK in "".join(lines[:3])
        tidy = _netica_tidier(lines) if is_netica else str
        lines = list(map(tidy, lines))
        separator, layout = _likeliest(_SEPARATORS, lines, known, header)
        if layout.width == 1 and (is_netica or plain_suffix(path) in _SPACED_SUFFIXES):
            separator, layout = _likeliest(separator + " ", lines, known, header)
        if separator == ";":
            layout.attrs[SEMICOLONS] = True
        if separator == "," and layout.width == 2:
            _refuse_lone_decimal_column(lines)
        size = os.fstat(raw.fileno()).st_size
        chunks = (
            Chunk(_unescaped(chunk.cells), chunk.numbers, raw.tell() / size if size else 0.0)
            for chunk in _chunks(lines, stream, separator, layout, tidy)
        )
        yield layout, chunks


def _netica_tidier(lines: list[str]) -> Callable[[str], str]:
    """Netica's files have comments, and may line up their cells by any mix of spaces and tabs."""

    def uncommented(text: str) -> str:
        return _NETICA_COMMENT.sub("", text) if "//" in text else text

    rows = [line.rstrip() for line in map(uncommented, lines) if line.strip()]
    is_tabbed = all(row.split() == row.split("\t") for row in rows)
    if is_tabbed or "," in rows[0] or len({len(row.split()) for row in rows}) > 1:
        return uncommented
    return lambda text: uncommented(text).replace("\t", " ")


def _likeliest(
    separators: str, lines: list[str], known: Spellings, header: bool | None
) -> tuple[str, Layout]:
    heads = {separator: Head(_loose_rows(lines, separator), known) for separator in separators}
    separator = max(heads, key=lambda candidate: heads[candidate].merit)
    return separator, heads[separator].layout(header)


def _refuse_lone_decimal_column(lines: list[str]) -> None:
    top, *below = filter(None, map(str.strip, lines))
    if "," not in top and all(
        number_or_none(line, decimal_comma=True) is not None for line in below
    ):
        raise FileFormatError(
            f"{top!r} could head one column with decimal commas, or be a title above two columns; "
            "write decimal points, or give both columns a heading"
        )


def _chunks(
    lines: list[str], stream: TextIO, separator: str, layout: Layout, tidy: Callable[[str], str]
) -> Iterator[Chunk]:
    head = iter(lines)
    for _ in islice(_rows(head, separator, 0), layout.skipped):
        pass
    number, text = layout.skipped, "".join(head)
    size = min(layout.width * _CHARACTERS_PER_COLUMN, _PIECE_CHARACTERS)
    while text := text + stream.read(size):
        # A piece ends with a line, and the last piece with the last line that is not blank.
        rest = next(_lines(stream), "")
        text = tidy(text + rest) if rest else tidy(text).rstrip("\r\n")
        text += "" if text.endswith(("\r", "\n")) else "\n"
        if (cells := _parse_regular(text, separator, layout.width)) is not None:
            yield Chunk(cells, np.arange(number + 1, number + 1 + len(cells)), 0.0)
            number += len(cells)
        else:
            rows = _parse_any(text, stream, separator, number)
            if layout.width == 1:
                # A spreadsheet saves an empty cell of a lone column as a blank line.
                rows = [row or [""] for row in rows]
            yield layout.chunk(enumerate(rows, number + 1), 0.0)
            number += len(rows)
        text = ""


def _parse_regular(text: str, separator: str, width: int) -> Any:
    """Return the cells if each line is one full row, and else None."""
    if '"' in text and f'{separator} "' in text:
        return None
    # Arrow would see an empty cell before each further space.
    if separator == " " and any(spaces in "\n" + text for spaces in ("  ", "\n ", "\r ")):
        return None
    names, data = list(map(str, range(width))), text.encode()
    with suppress(pa.ArrowInvalid):
        cells = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(data), use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, TEXT),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        lines = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        lines += data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
        if len(cells) == lines and not (cells[-1][-1].as_py() or "").endswith(("\r", "\n")):
            return cells
    return None


def _parse_any(text: str, stream: TextIO, separator: str, before: int) -> list[Row]:
    """Return the rows of `text`, reading on in `stream` if it ends inside quotes."""
    piece, rows = io.StringIO(text, newline=""), []
    for row in _rows(chain(piece, _lines(stream)), separator, before):
        rows.append(row)
        if piece.tell() == len(text):
            break
    return rows


def _rows(lines: Iterable[str], separator: str, before: int) -> Iterator[Row]:
    """Split lines into rows, refusing a quote that is left open."""
    ended, number = False, before

    def watched() -> Iterator[str]:
        nonlocal ended
        yield from lines
        ended = True

    try:
        for row in csv.reader(watched(), delimiter=separator, skipinitialspace=True):
            if ended:
                raise FileFormatError(f"row {number + 1} opens a quote that is never closed")
            number += 1
            yield row
    except csv.Error as error:
        raise FileFormatError(f"row {number + 1}: {error}; is a quote left open?") from error


def _loose_rows(lines: list[str], separator: str) -> list[Row]:
    """Split as many rows as this separator allows."""
    rows = []
    with suppress(csv.Error):
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            check_width(len(row))
            rows.append(row)
    return rows


def _lines(stream: TextIO) -> Iterator[str]:
    while line := stream.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise TooLargeError(f"a line is over the limit of {MAX_LINE_CHARACTERS:,} characters")
        yield line


def _unescaped(cells: Any) -> Any:
    return pa.table(list(map(unescaped, cells.columns)), names=cells.column_names)
