"""Noticing a table that is not in order of time, such as one with the newest row first."""

import re
from typing import Any

import numpy as np
import pandas as pd

from pgmweave import QueryError
from pgmweave.toolkit import Bools, Ints

_ISO_DATE = re.compile(r"\d{4}-\d\d")


def check_order(table: pd.DataFrame, rows: Ints | None, is_first: Bools) -> None:
    """Refuse dates that go back within a sequence, unless the index's or a column's go forward.

    `rows` and `is_first` are as in `Sequences`.
    """
    levels = [
        (name or "the index", table.index.get_level_values(at))
        for at, name in enumerate(table.index.names)
    ]
    backwards = []
    for name, cells in [*levels, *table.items()]:
        if (dates := _dates(cells)) is None:
            continue
        order = np.arange(len(table)) if rows is None else rows
        is_dated = dates.notna()[order]
        order, sequences = order[is_dated], is_first.cumsum()[is_dated]
        moves = np.diff(dates.asi8[order]) * (np.diff(sequences) == 0)
        if (moves < 0).any():
            backwards.append((table.index[order[1:][moves < 0]].tolist()[0], name))
        elif moves.any():
            return
    for row, name in backwards:
        raise QueryError(
            f"row {row}: {name!r} goes back in time. Sort the rows, oldest first; tell sequences "
            "apart with `by`; or, if that column does not date the steps, name it in `keep`"
        )


def _dates(cells: Any) -> Any:
    """Return dates, or ISO text, as a `DatetimeIndex`; None for anything else."""
    if cells.dtype.kind == "M":
        return pd.DatetimeIndex(cells)
    if cells.dtype.kind != "O" or not (present := pd.Index(cells).dropna()).size:
        return None
    if not _ISO_DATE.match(str(present[0])):
        return None
    return pd.to_datetime(pd.Index(cells).astype(str), format="ISO8601", utc=True, errors="coerce")
