"""A polars or Arrow table as a DataFrame over the same memory."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pgmweave.batch.decoding import frame_of_blocks
from pgmweave.tables.frames import GAPS_CONFIRMED, as_arrow, as_pandas
from pgmweave.tables.text import STRING_TYPES, TEXT


def viewed(table: Any) -> Any:
    """As `as_pandas`, but far quicker, for answers that do not show the cells' dtypes."""
    if (arrow := as_arrow(table)) is None:
        return table
    if _has_index(arrow):
        return as_pandas(arrow)
    blocks = [(_array(column), np.array([at])) for at, column in enumerate(arrow.columns)]
    frame = frame_of_blocks(blocks, pd.Index(arrow.column_names, object), pd.RangeIndex(len(arrow)))
    frame.attrs[GAPS_CONFIRMED] = True
    return frame


def _has_index(table: Any) -> bool:
    """Say whether the table came from a DataFrame whose rows were not simply numbered."""
    levels = (table.schema.pandas_metadata or {}).get("index_columns", ())
    plain = {"kind": "range", "name": None, "start": 0, "stop": len(table), "step": 1}
    return any(level != plain for level in levels)


def _array(column: Any) -> Any:
    if pa.types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)
    if column.type in STRING_TYPES:
        return pd.arrays.ArrowStringArray(column if column.type == TEXT else column.cast(TEXT))
    return pd.arrays.ArrowExtensionArray(column)
