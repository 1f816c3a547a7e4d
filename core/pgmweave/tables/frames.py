"""Tables that users hold in memory: other libraries' frames, and gaps that may be a lost state."""

from collections.abc import Collection
from typing import Any

import narwhals
import pandas as pd

from pgmweave.base.arrays import Name
from pgmweave.base.errors import QueryError

#: The key in `DataFrame.attrs` that says that its gaps are real.
GAPS_CONFIRMED = "gaps_confirmed"
#: The words that `pandas.read_csv` and `read_excel` turn into gaps unless told otherwise.
LOST_BY_PANDAS = frozenset(
    [
        "None",
        "NA",
        "N/A",
        "n/a",
        "NULL",
        "null",
        "NaN",
        "nan",
        "-NaN",
        "-nan",
        "<NA>",
        "#NA",
        "#N/A",
    ]
)


def as_pandas(table: Any) -> Any:
    """Return a polars, Arrow or similar table as a pandas DataFrame, and anything else as it is."""
    if (arrow := as_arrow(table)) is None:
        return table
    # As floats, long identifiers beside a gap would lose digits.
    frame = arrow.to_pandas(integer_object_nulls=True)
    frame.attrs[GAPS_CONFIRMED] = True
    return frame


def as_arrow(table: Any) -> Any:
    """Return a polars, Arrow or similar table as an Arrow table, and None for anything else."""
    # Looking the name up on a lazy frame itself would resolve its query.
    if isinstance(table, pd.DataFrame) or not hasattr(type(table), "schema"):
        return None
    wrapped = narwhals.from_native(table, pass_through=True)
    wrapped = wrapped.collect() if isinstance(wrapped, narwhals.LazyFrame) else wrapped
    if not isinstance(wrapped, narwhals.DataFrame):
        if not hasattr(table, "__arrow_c_stream__"):
            return None
        wrapped = narwhals.from_arrow(table, backend="pyarrow")
    return wrapped.to_arrow()


def confirm_gaps(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame, marked so that its missing values always count as unobserved."""
    if hasattr(type(frame), "map_partitions"):
        return frame.map_partitions(confirm_gaps)
    marked = as_pandas(frame).copy(deep=False)
    marked.attrs[GAPS_CONFIRMED] = True
    return marked


def check_gaps(frame: pd.DataFrame, column: int, states: Collection[Name]) -> None:
    """Refuse a column whose gaps may all be a state that pandas' readers take for a gap."""
    lost = [state for state in states if state in LOST_BY_PANDAS]
    if not lost or frame.attrs.get(GAPS_CONFIRMED):
        return
    cells = frame.iloc[:, column]
    shown = cells.cat.categories if isinstance(cells.dtype, pd.CategoricalDtype) else cells
    if (is_gap := cells.isna()).any() and not shown.isin(lost).any():
        row = cells.index[is_gap].tolist()[0]
        raise QueryError(
            f"the column {cells.name!r} has gaps, first in row {row!r}, and never the state "
            f"{lost[0]!r}, which pandas reads as a gap. Read the file with "
            "pgmweave.tables.read_table, or with keep_default_na=False; if they really are gaps, "
            "pass pgmweave.confirm_gaps(frame)"
        )
