"""Which column of a table is which variable."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from pgmweave.arrays import Bools, Name
from pgmweave.batch.states import INVALID, States, vocabulary
from pgmweave.errors import QueryError, UnknownNameError, suggest
from pgmweave.model import Model

# How alike a heading and a variable must be for the one to pass for a misspelling of the other.
_ALIKE_BY_NAME = 0.8
# A heading less alike passes for one if its cells are states of one of the nearest variables.
_LOOKALIKES_INSPECTED = 3
_CELLS_INSPECTED = 1000


def match_columns(model: Model, frame: pd.DataFrame, keep: Collection[Name]) -> dict[int, int]:
    """Return the column number of each variable that has one, keyed by the variable's position.

    Raises:
        UnknownNameError: If a column outside `keep` looks like a variable that has no column,
            or if no column is a variable.
    """
    headings = frame.columns.tolist()
    columns = _variable_columns(model, headings, keep)
    if len(columns) == len(headings):
        return columns
    others = sorted(set(range(len(headings))).difference(columns.values()))
    others = [column for column in others if headings[column] not in keep]
    if others:
        absent = np.ones(len(model.variables), bool)
        absent[list(columns)] = False
        for column in others if absent.any() else ():
            _refuse_misspelling(model, absent, frame, column, headings[column])
        if not columns:
            first = headings[others[0]]
            raise UnknownNameError(
                f"no column is a variable of the model; instead of {first!r}, "
                + suggest(first, model.variables)
            )
    return columns


def _variable_columns(
    model: Model, headings: Sequence[Name], keep: Collection[Name]
) -> dict[int, int]:
    columns: dict[int, int] = {}
    for column, position in enumerate(vocabulary(model).variables.find_all(headings)):
        heading = headings[column]
        if position is None or (heading in keep and heading not in model.positions):
            continue
        if columns.setdefault(position, column) != column:
            raise QueryError(
                f"the columns {headings[columns[position]]!r} and {heading!r} both stand "
                f"for the variable {model.variables[position]!r}"
            )
    return columns


def _refuse_misspelling(
    model: Model, absent: Bools, frame: pd.DataFrame, column: int, heading: Name
) -> None:
    words = vocabulary(model)
    for likeness, position in words.lookalikes.nearest(heading, absent, _LOOKALIKES_INSPECTED):
        if likeness >= _ALIKE_BY_NAME or (
            not absent.all() and _holds_states(frame.iloc[:, column], words.states[position])
        ):
            raise UnknownNameError(
                f"the column {heading!r} is not a variable, but looks like "
                f"{model.variables[position]!r}, which has no column; rename it, or name it "
                "in keep= (--keep) if it is not evidence"
            )


def _holds_states(cells: pd.Series, states: States) -> bool:
    codes = states.codes(cells.dropna().head(_CELLS_INSPECTED).map(str).unique())
    return bool(states.names) and bool((codes < INVALID).sum() > (codes == INVALID).sum())
