"""Where the table is among a file's first rows, and what its columns are called."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from pgmweave.base.arrays import Ints, Name
from pgmweave.base.errors import FileFormatError, TooLargeError
from pgmweave.tables.spelling import Spellings, is_gap, number_or_none
from pgmweave.tables.text import TEXT, unescaped

Row: TypeAlias = list[str]

HEAD_ROWS = 50
MAX_COLUMNS = 100_000


class Chunk(NamedTuple):
    """Some rows of a file, their numbers in it, and the share of the file read so far.

    A workbook also gives `rows` by number, since Arrow keeps only the text of a `Typed` cell.
    """

    cells: Any
    numbers: Ints
    done: float
    rows: dict[int, Row] | None = None


@dataclass(frozen=True)
class Layout:
    """The shape of a table.

    Attributes:
        skipped: How many rows precede the data, the header included.
        width: How many cells a row has, empty columns included.
        names: The name of each column that is in use, by its position in a row.
        attrs: What the file shows of how its numbers are written, for `DataFrame.attrs`.
    """

    skipped: int
    width: int
    names: dict[int, Name]
    attrs: dict[str, Any] = field(default_factory=dict)

    def chunk(self, rows: Iterable[tuple[int, Row]], done: float) -> Chunk:
        """Gather numbered rows, padding those that lack only empty columns."""
        numbers, padded, needed = [], [], max(self.names) + 1
        for number, row in rows:
            if len(row) != self.width:
                if not filled(row):
                    continue
                if len(row) < needed or filled(row[self.width :]):
                    raise FileFormatError(
                        f"row {number} has {len(row)} cell{'s' * (len(row) != 1)}, but the table "
                        f"has {needed} columns; look for a missing or stray separator or quote"
                    )
                row = (row + [""] * self.width)[: self.width]
            numbers.append(number)
            padded.append(row)
        columns = zip(*padded, strict=True) if padded else [()] * self.width
        arrays = [pa.array([cell or None for cell in column], TEXT) for column in columns]
        cells = pa.table(arrays, names=list(map(str, range(self.width))))
        return Chunk(cells, np.array(numbers, dtype=np.int64), done)


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise TooLargeError(f"has {columns:,} columns, over the limit of {MAX_COLUMNS:,}")


def filled(row: Row) -> list[int]:
    """Return the positions of the cells that are not blank."""
    return [position for position, cell in enumerate(row) if cell.strip()]


class Head:
    """The first rows of a file, split in one of the ways that it might be."""

    def __init__(self, rows: Sequence[Row], known: Spellings) -> None:
        self._known = known
        self._rows = {at: list(map(str.strip, row)) for at, row in enumerate(rows) if filled(row)}
        widths = Counter(map(len, self._rows.values()))
        self._width = max(widths, key=lambda width: width * widths[width], default=0)
        self._regularity = widths[self._width] / max(len(self._rows), 1)
        first = self._first_below_titles()
        matches = {at: self._known_names_in(row) for at, row in self._rows.items()}
        self._start = max(matches, key=lambda at: (matches[at], at >= first, -at), default=0)
        self._matches = matches.get(self._start, 0)
        self._is_below_titles = self._start >= first

    @property
    def merit(self) -> tuple[float, ...]:
        """Greater for the likelier of two separators or sheets."""
        return self._matches, self._is_below_titles, self._width > 1, self._regularity

    def layout(self, header: bool | None) -> Layout:
        if not self._rows:
            raise FileFormatError("there is no table in it: it is empty")
        top = self._rows[self._start]
        below = [row for at, row in self._rows.items() if at > self._start]
        used = sorted({at for row in (top, *below) for at in filled(row[: len(top)])})
        if self._is_header(top, below) if header is None else header:
            headings = unescaped(pa.chunked_array([top], TEXT)).to_pylist()
            names = self._names({at: headings[at] or f"column {at + 1}" for at in used})
            return Layout(self._start + 1, len(top), names)
        numbered: dict[int, Name] = {at: at for at in range(used[-1] + 1)}
        return Layout(self._start, len(top), numbered)

    def _first_below_titles(self) -> int:
        """Pass over rows of text that are much emptier than the table's, or of another width."""
        rows = list(self._rows.values())
        used = {at for row in rows for at in filled(row)}
        for number, (at, row) in enumerate(self._rows.items()):
            cells = filled(row)
            # Text that comes again in its column, below any header, is data with gaps beside it.
            lower = (other[cells[0]] for other in rows[number + 2 :] if len(other) == len(row))
            if len(row) == self._width and row[cells[0]] in lower:
                return at
            sparse = cells[0] == min(used) and 2 * len(cells) <= len(used)
            narrow = len(row) < self._width - 1 or (len(row) == 1 < self._width)
            if not (sparse or narrow) or _is_number(row[cells[0]]):
                return at
        return min(self._rows, default=0)

    def _known_names_in(self, row: Row) -> int:
        if not self._known.names:
            return 0
        # A number that equals a name proves nothing: data is full of numbers.
        texts = (cell for cell in set(row) if cell and not _is_number(cell))
        return len(set(map(self._known.find, texts)) - {None})

    def _is_header(self, top: Row, below: Sequence[Row]) -> bool:
        cells = [cell for cell in top if cell]
        if self._matches or (len(cells) > 2 and cells == list(map(str, range(len(cells))))):
            return True
        columns = {at: {row[at] for row in below if at < len(row)} for at in filled(top)}
        texts = [at for at in columns if not _is_number(top[at]) and not is_gap(top[at])]
        if any(_are_numbers(columns[at]) for at in texts):
            return True
        if any(top[at] in column for at, column in columns.items()):
            return False
        if texts:
            return len(texts) == len(cells)
        return len(set(map(self._known.find, cells)) - {None}) == len(cells)

    def _names(self, headings: dict[int, str]) -> dict[int, Name]:
        names: dict[int, Name] = {}
        columns: dict[Name, int] = {}
        found = self._known.find_all(list(headings.values()))
        for (at, heading), position in zip(headings.items(), found, strict=True):
            names[at] = heading if position is None else self._known.names[position]
            if columns.setdefault(names[at], at) != at:
                raise FileFormatError(
                    f"row {self._start + 1}: columns {columns[names[at]] + 1} and {at + 1} are "
                    f"both called {names[at]!r}"
                )
        return names


def _is_number(cell: str) -> bool:
    return number_or_none(cell, decimal_comma=True) is not None


def _are_numbers(cells: Iterable[str]) -> bool:
    present = [cell for cell in cells if not is_gap(cell)]
    return bool(present) and all(map(_is_number, present))
