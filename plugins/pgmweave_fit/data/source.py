"""Cases from a frame, an array, a file or a Dask frame, a piece at a time."""

import logging
import os
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import pgmweave as pw
from pgmweave.batch import encode_cases, match_columns
from pgmweave.tables import Spellings, as_pandas, check_gaps, fold, naming, read_chunks
from pgmweave.toolkit import FilePath, Floats, Name, Progress, array_columns, ignore, plain_suffix
from pgmweave_fit.data.intervals import numbers_in

#: State positions shaped (variables, rows), with -1 for a gap.
Codes = NDArray[np.signedinteger[Any]]

_CELLS_AT_ONCE = 1 << 21
# A file is held for a second reading if it takes at most so many bytes, and this share of memory.
_MOST_HELD_BYTES, _MOST_HELD_SHARE = 256 << 20, 0.1


class Block(NamedTuple):
    """Some cases, with each one's weight and its label in the table."""

    codes: Codes
    weights: Floats
    labels: pd.Index

    def take(self, rows: NDArray[np.bool_]) -> "Block":
        if rows.all():
            return self
        return Block(self.codes.compress(rows, axis=1), self.weights[rows], self.labels[rows])


class Source:
    """A table that can be read more than once.

    Args:
        weights: The name of a column, or a number for each row. By default, a case file's own
            column of counts.
        path: The file that a frame was read from.

    Attributes:
        keep: The columns that are known not to be variables.
        ignored: The columns that are not variables, once `blocks` has been read.
    """

    def __init__(
        self,
        data: Any,
        variables: Sequence[Name],
        weights: Any = None,
        keep: Collection[Name] = (),
        sheet: str | None = None,
        path: FilePath | None = None,
    ) -> None:
        self.path = data if is_path(data) else path
        self._is_lazy = pw.defined_in("dask.dataframe")(data)
        self._data = data if is_path(data) or self._is_lazy else as_pandas(data)
        self._variables, self._sheet = tuple(variables), sheet
        is_column = isinstance(weights, str | int)
        self._weight_column: Name | None = weights if is_column else None
        self._weights = None if is_column or weights is None else self._in_row_order(weights)
        self.keep = (*keep, *[weights] * is_column)
        self._may_have_counts = weights is None
        self._held: deque[pd.DataFrame] = deque()
        self.ignored: tuple[Name, ...] = ()

    def naming(self) -> AbstractContextManager[None]:
        """Put the file's name, if there is one, before errors."""
        return naming(self.path) if self.path else nullcontext()

    def name_columns(self, hidden: Collection[Name]) -> None:
        """Give an array headings, so that its cells are states and not their positions."""
        if not (self.path or hasattr(self._data, "columns")):
            frame = frame_of_array(self._data)
            names = [
                name
                for name in self._variables
                if name not in hidden or frame.shape[1] == len(self._variables)
            ]
            named = frame.iloc[:, array_columns(names, frame.shape[1])]
            self._data = named.set_axis(pd.Index(names, tupleize_cols=False), axis=1)

    def tables(self, progress: Progress = ignore) -> Iterator[Any]:
        """Yield the table's chunks or partitions, or else all of it."""
        if count := len(self._held):
            held, self._held = self._held, deque()
            while held:
                yield held.popleft()
                progress(1 - len(held) / count)
        elif is_path(self._data):
            header = None if all(isinstance(name, int) for name in self._variables) else True
            known = dict.fromkeys([*self._variables, *self.keep])
            yield from read_chunks(
                self._data, known, header=header, sheet=self._sheet, progress=progress
            )
        elif self._is_lazy:
            for done, partition in enumerate(self._data.to_delayed(), 1):
                yield partition.compute()
                progress(done / self._data.npartitions)
        else:
            yield self._data

    def first_reading(self) -> Iterator[Any]:
        """As `tables`, but a file that is small enough need not be read for the next call."""
        most = min(_MOST_HELD_BYTES, _MOST_HELD_SHARE * pw.memory_limit(None))
        room, held = most if is_path(self._data) else 0, deque[pd.DataFrame]()
        for table in self.tables():
            if room > 0:
                room -= table.memory_usage(deep=True).sum()
                held.append(table)
            if room <= 0:
                held.clear()
            yield table
        self._held = held

    def blocks(self, model: pw.Model, progress: Progress = ignore) -> Iterator[Block]:
        """Yield the cases as positions among a model's states."""
        kind = np.min_scalar_type(-int(model.cardinalities.max(initial=1)) - 1)
        seen = 0
        for table in self.tables(progress):
            with self.naming():
                for cases, labels, piece in self._pieces(model, table):
                    weights = self._weights_of(piece, labels, seen)
                    seen += len(cases)
                    yield Block(_codes(cases.T, kind), weights, labels)
        if self._weights is not None and len(self._weights) != seen:
            raise pw.OptionError(f"there are {len(self._weights):,} weights for {seen:,} rows")

    def _pieces(self, model: pw.Model, table: Any) -> Iterator[tuple[Floats, pd.Index, Any]]:
        if not isinstance(table, pd.DataFrame):
            cases = encode_cases(model, table)
            yield cases, pd.RangeIndex(len(cases)), pd.DataFrame(table, copy=False)
            return
        columns = match_columns(model, table, self.keep)
        others = table.columns.delete(list(columns.values()))
        if self._may_have_counts:
            self._may_have_counts = False
            free = set(others) - set(self.keep)
            self._weight_column = column_of_counts(table.columns, free, self.path)
        self.ignored = tuple(name for name in others if name != self._weight_column)
        step = max(_CELLS_AT_ONCE // max(len(model.variables), 1), 1)
        if len(table) > step:
            # Whether gaps may be a lost state shows only in the whole column.
            for position, column in columns.items():
                check_gaps(table, column, model.state_names[position])
            table = pw.confirm_gaps(table)
        for start in range(0, len(table), step):
            piece = table if len(table) <= step else table.iloc[start : start + step]
            yield encode_cases(model, piece, keep=self.keep), piece.index, piece

    def _in_row_order(self, weights: Any) -> pd.Series:
        if np.ndim(weights) != 1 or pw.defined_in("dask")(weights):
            raise pw.OptionError("weights must name a column, or hold a number for each row")
        if not (isinstance(weights, pd.Series) and isinstance(self._data, pd.DataFrame)):
            return pd.Series(np.asarray(weights))
        index = self._data.index
        if weights.index.equals(index):
            return weights
        if not (weights.index.is_unique and index.isin(weights.index).all()):
            raise pw.OptionError("the weights' index is not the table's; pass them as an array")
        return weights.reindex(index)

    def _weights_of(self, piece: pd.DataFrame, labels: pd.Index, start: int) -> Floats:
        if self._weight_column is not None:
            if (column := Spellings(piece.columns).find(self._weight_column)) is None:
                raise pw.UnknownNameError.among("column", self._weight_column, piece.columns)
            cells = piece.iloc[:, column]
        elif self._weights is not None:
            cells = self._weights.iloc[start : start + len(labels)]
            if len(cells) < len(labels):
                raise pw.OptionError(f"there are more rows than the {len(self._weights):,} weights")
        else:
            return np.ones(len(labels))
        return checked_weights(cells.set_axis(labels))


def _codes(positions: Floats, kind: np.dtype[Any]) -> Codes:
    """Whatever NaN is cast to, setting all its bits makes it -1."""
    with np.errstate(invalid="ignore"):
        codes: Codes = positions.astype(kind, order="C")
    codes |= -np.isnan(positions).view(np.int8)
    return codes


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def column_of_counts(headings: pd.Index, free: Collection[Name], path: FilePath | None) -> Name:
    """Return which `free` column, if any, says how many cases each row of a file stands for."""
    if path is None:
        return None
    # Only first in one of Hugin's files is "#" a count. Elsewhere it mostly numbers the rows.
    of_hugin = ["#"] if plain_suffix(path) == ".dat" and list(headings[:1]) == ["#"] else []
    for name in [*columns_called("NumCases", headings), *of_hugin]:
        if name in free:
            logging.getLogger("pgmweave").warning("Each row counts as often as %r says.", name)
            return name
    return None


def columns_called(name: str, headings: Collection[Name]) -> list[Name]:
    """Return the headings that are `name` in any letter case."""
    return [heading for heading in headings if fold(heading) == fold(name)]


def checked_weights(cells: pd.Series) -> Floats:
    """Return weights as floats, or name the first row whose weight is not one."""
    weights = numbers_in(cells)
    if len(wrong := np.flatnonzero(~((weights >= 0) & (weights < np.inf)))):
        row, cell = cells.index.tolist()[wrong[0]], cells.tolist()[wrong[0]]
        raise pw.QueryError(f"row {row!r}: a weight must be a number from 0, not {cell!r}")
    return weights


def frame_of_array(data: Any) -> pd.DataFrame:
    """Return a 2-D array as a frame with numbered columns."""
    try:
        if np.ndim(data) == 2:
            return pd.DataFrame(data)
    except ValueError:
        pass
    raise pw.QueryError(
        f"the data must be a DataFrame, a 2-D array or a file's path, not a {type(data).__name__}"
    )
