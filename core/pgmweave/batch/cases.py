"""A table of cases as engines take it: floats, a column per variable, NaN where unobserved."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from pgmweave.base.arguments import listed_names
from pgmweave.base.array_columns import array_columns
from pgmweave.base.arrays import Floats, Name
from pgmweave.base.errors import PgmweaveError, QueryError, UnknownNameError
from pgmweave.batch.encoding.arrow import viewed
from pgmweave.batch.encoding.columns import column_arrays, encoders
from pgmweave.batch.encoding.headings import match_columns
from pgmweave.batch.encoding.unseen import Unseen
from pgmweave.batch.kernels import first_invalid
from pgmweave.batch.states import States, vocabulary
from pgmweave.models.model import Model
from pgmweave.tables import check_gaps
from pgmweave.tables.numbers import NumberReader
from pgmweave.tables.spelling import number_or_none

# Up to this many rows or cells, threads would only take turns at the calls for each column.
_ROWS_ENCODED_AT_ONCE, _CELLS_ENCODED_AT_ONCE = 256, 1 << 19


def encode_cases(model: Model, table: Any, *, keep: Collection[Name] = ()) -> Floats:
    """Return a DataFrame or 2-D array as state positions or values, shaped (rows, variables)."""
    cases = cases_of(model, table, keep)
    return cases.block(slice(0, cases.count))


def cases_of(model: Model, table: Any, keep: Collection[Name]) -> "FrameCases | ArrayCases":
    if isinstance(table := viewed(table), pd.DataFrame):
        if table.attrs and vocabulary(model).measured:
            table = with_numbers(model, table, NumberReader("the table"))
        return FrameCases(model, table, listed_names(keep))
    if getattr(table, "ndim", None) != 1 and hasattr(table, "columns"):
        # As an array it would lose its headings, and columns would be matched by position.
        raise QueryError(f"convert the {type(table).__name__} to pandas first, with .to_pandas()")
    try:
        array = np.asarray(table)
    except ValueError as error:
        raise QueryError(f"cases must be a DataFrame or a 2-D array: {error}") from None
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        shape = f" of {array.dtype} shaped {array.shape}" if array.ndim else ""
        raise QueryError(
            "cases must be a DataFrame, or a 2-D array of numbers with NaN for unobserved; "
            f"got a {type(table).__name__}{shape}"
        )
    if np.ma.is_masked(table):
        array = np.where(table.mask, np.nan, array)
    return ArrayCases(model, array)


def with_numbers(model: Model, frame: pd.DataFrame, reader: NumberReader) -> pd.DataFrame:
    """Read the text of numeric variables, whose marks only the file's own style explains."""
    cases, measured = frame.copy(deep=False), vocabulary(model).measured
    for name, dtype in frame.dtypes.items() if frame.columns.is_unique else ():
        is_text = (
            name in measured and pd.api.types.is_string_dtype(dtype) and _holds_text(frame[name])
        )
        if is_text and not _names_states(frame[name], measured[name]):
            cases[name] = reader.read(frame, name)
    return cases


def _names_states(cells: pd.Series, states: States) -> bool:
    """Say whether a column for intervals holds their names, and not only measurements."""
    if not states.names:
        return False
    first = cells.dropna().head(1).tolist()
    is_number = first and number_or_none(first[0], decimal_comma=True) is not None
    return not is_number or bool(cells.isin(list(map(str, states.names))).any())


def _holds_text(cells: pd.Series) -> bool:
    return pd.api.types.infer_dtype(cells) in ("string", "empty")


class FrameCases:
    """A DataFrame whose cells are states.

    Attributes:
        columns: The column number of each variable that has one, keyed by its position.
        arrays: The cells of every column, by its number.
    """

    def __init__(self, model: Model, frame: pd.DataFrame, keep: Collection[Name]) -> None:
        self.model, self.frame, self.count = model, frame, len(frame)
        self.unseen = Unseen(model, self.count)
        # The result takes this index, and its name can be changed in place.
        self.index = frame.index.view()
        self.columns, self.arrays = match_columns(model, frame, keep), column_arrays(frame)
        for position in self.columns.keys() & vocabulary(model).mistakable_for_gaps:
            check_gaps(frame, self.columns[position], model.state_names[position])
        cells = {position: self.arrays[column] for position, column in self.columns.items()}
        self._encoders = list(encoders(cells, vocabulary(model).states.tolist()))
        most = max(_ROWS_ENCODED_AT_ONCE, _CELLS_ENCODED_AT_ONCE / max(len(model.variables), 1))
        is_short = self.count <= most
        self._whole = self._encode(slice(0, self.count)) if is_short else None

    def block(self, rows: slice) -> Floats:
        """Return some rows encoded, column-major."""
        return self._encode(rows) if self._whole is None else np.asfortranarray(self._whole[rows])

    def _encode(self, rows: slice) -> Floats:
        by_variable = np.empty((len(self.model.variables), rows.stop - rows.start))
        if len(self.columns) < len(by_variable):
            by_variable.fill(np.nan)
        for encode in self._encoders:
            encode(rows, by_variable)
        self.unseen.leave_out(rows, by_variable.T)
        invalid = np.isinf(by_variable.T)
        if invalid.any():
            row, position = np.argwhere(invalid)[0].tolist()
            cells = self.frame.iloc[:, self.columns[position]].iloc[rows.start + row :].head(1)
            label, cell = cells.index.tolist()[0], cells.tolist()[0]
            if dtype := self.model.time_dtype(self.model.variables[position]):
                place = f"row {label!r}, column {cells.name!r}"
                raise QueryError(f"{place}: {cell!r} is not a {dtype}, or its ISO text")
            raise _bad_cell(label, cells.name, cell, self.model.state_names[position])
        return by_variable.T


class ArrayCases:
    """A 2-D array of numbers: the states themselves where those are numbers, else their positions.

    `array_columns` says which column is which variable.
    """

    def __init__(self, model: Model, array: Any) -> None:
        self.model, self.array, self.count = model, array, len(array)
        self.unseen = Unseen(model, self.count)
        words, width = vocabulary(model), array.shape[1]
        self.columns = np.array(array_columns(model.variables, width), np.int64)
        self._in_order = self.columns.tolist() == list(range(width))
        given = len(self.columns)
        self._renumbered = {at: its for at, its in words.state_numbers.items() if at < given}
        if array.dtype.kind == "b":
            self._renumbered = self._renumbered | dict.fromkeys(
                words.true_first - {given}, np.array([1.0, 0])
            )
        elif doubtful := words.true_first & self._renumbered.keys():
            raise QueryError(
                f"the states of {model.variables[min(doubtful)]!r} are (True, False), so 1 in an "
                "array could be True or the second state; pass booleans or a DataFrame"
            )

    @property
    def index(self) -> pd.Index:
        return pd.RangeIndex(self.count)

    def block(self, rows: slice) -> Floats:
        given = self.array[rows] if self._in_order else self.array[rows][:, self.columns]
        cases: Floats = given.astype(np.float64, order="C")
        if cases.shape[1] < len(self.model.variables):
            cases = np.column_stack([cases, np.full(len(cases), np.nan)])
        for position, values in self._renumbered.items():
            codes = pd.Index(values).get_indexer(cases[:, position])
            cases[:, position] = np.where(np.isnan(cases[:, position]), np.nan, codes)
        self.unseen.leave_out(rows, cases)
        sizes = self.model.cardinalities
        row, position = first_invalid(cases, sizes.astype(np.float64))
        if row >= 0:
            choices = self._renumbered.get(position, np.arange(sizes[position])).tolist()
            column, cell = int(self.columns[position]), given[row, position].item()
            raise _bad_cell(rows.start + row, column, cell, choices)
        return cases

    def fill(self, filled: Floats, rows: slice, cases: Floats, as_values: Collection[int]) -> None:
        """Write encoded cases into `filled`, which is laid out as the array is."""
        filled[rows, slice(None) if self._in_order else self.columns] = cases[
            :, : len(self.columns)
        ]
        for position, values in self._renumbered.items():
            if position not in as_values:
                filled[rows, self.columns[position]] = values_at(values, cases[:, position])


def values_at(values: Floats, codes: Floats) -> Floats:
    """Return the values of the states at these positions; NaN stays a gap."""
    found: Floats = np.append(values, np.nan)[np.fmax(codes, -1).astype(np.int64)]
    return found


def _bad_cell(row: Name, column: Name, cell: Any, states: Collection[Name]) -> PgmweaveError:
    place = f"row {row!r}, column {column!r}"
    if not states:
        return QueryError(f"{place}: {cell!r} is not a finite number")
    return UnknownNameError(f"{place}: {UnknownNameError.among('state', cell, states)}")
