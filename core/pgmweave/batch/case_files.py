"""Reading a file of cases for a model, a chunk at a time."""

import logging
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing, suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pgmweave.base.arrays import Name
from pgmweave.base.files import FilePath
from pgmweave.batch.cases import with_numbers
from pgmweave.models.model import Model
from pgmweave.tables import read_chunks
from pgmweave.tables.numbers import NumberReader
from pgmweave.tables.text import Typed

_LISTED_COLUMNS = 10

_logger = logging.getLogger("pgmweave")


def read_cases(
    model: Model,
    source: FilePath,
    keep: Collection[Name],
    sheet: str | None,
    progress: Callable[[float], object],
) -> Generator[pd.DataFrame, None, None]:
    """Yield one or more tables that the batch queries take, indexed by row number."""
    numbered = all(isinstance(variable, int) for variable in model.variables)
    chunks = read_chunks(
        source,
        dict.fromkeys([*model.variables, *keep]),
        header=None if numbered else True,
        sheet=sheet,
        empty_rows=True,
        progress=progress,
        text=model.positions,
    )
    with closing(chunks):
        reader = NumberReader(source)
        for chunk in _without_padding(model, chunks):
            yield with_numbers(model, chunk, reader)


def with_column_types(
    model: Model, chunks: Iterator[pd.DataFrame]
) -> Generator[pd.DataFrame, None, None]:
    """Give the other columns of a workbook the one type that all their cells have, if any.

    That shows only in the last row, so the whole sheet is held.
    """
    held = list(chunks)
    for name in other_columns(model, held[0]):
        cells = pd.concat([chunk[name] for chunk in held])
        present = cells.dropna().tolist()
        if not (present and all(isinstance(cell, Typed) for cell in present)):
            continue
        # Arrow would take booleans and dates for the numbers beside them.
        kinds = {type(cell.value) for cell in present}
        if len(kinds) == 1 or kinds == {int, float}:
            with suppress(pa.ArrowInvalid, OverflowError):
                values = pa.array([getattr(cell, "value", None) for cell in cells])
                typed = pd.Series(pd.arrays.ArrowExtensionArray(values), cells.index)
                for chunk in held:
                    chunk[name] = typed.loc[chunk.index]
    yield from held


def other_columns(model: Model, cases: pd.DataFrame) -> list[Name]:
    return [name for name in cases.columns if name not in model.positions]


def kept_headings(model: Model, typed: Collection[Name]) -> list[Name]:
    """Spell the kept columns as a file's reader may, and leave out the variables' own names."""
    # Readers of text strip a heading's spaces, and a numbered variable is typed as text.
    variables, texts = set(map(str, model.variables)), list(map(str, typed))
    return [name for name in (*texts, *map(str.strip, texts)) if name not in variables]


def _without_padding(model: Model, chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Leave out the rows of empty cells that are padding rather than cases with no evidence.

    Beside a column of identifiers they are all padding. Without one, answers are joined to cases
    by position, so the only padding is a run of them at the end.
    """
    held: list[pd.DataFrame] = []
    kept = 0
    for number, chunk in enumerate(chunks):
        others = other_columns(model, chunk)
        if others and not number:
            listed = ", ".join(map(repr, others[:_LISTED_COLUMNS]))
            more = ", ..." if len(others) > _LISTED_COLUMNS else ""
            _logger.info("Not variables, so not evidence: %s%s", listed, more)
        has_cells = _has_cells(chunk)
        if others:
            yield chunk if has_cells.all() else chunk[has_cells]
            continue
        end = int(np.flatnonzero(has_cells).max(initial=-1)) + 1
        if end:
            kept += sum(map(len, held)) + end - int(has_cells.sum())
            yield from held
            held = []
        yield chunk.iloc[:end]
        if end < len(chunk):
            held.append(chunk.iloc[end:])
    if (trailing := sum(map(len, held))) == 1:
        kept += 1
        yield from held
    elif trailing:
        _logger.info("Left out the %d rows of empty cells at the end.", trailing)
    if kept:
        _logger.info("Rows of empty cells, answered as cases with no evidence: %d.", kept)


def _has_cells(chunk: pd.DataFrame) -> Any:
    has_cells = np.zeros(len(chunk), dtype=bool)
    for _, cells in chunk.items():
        has_cells |= ~cells.array.isna()
        if has_cells.all():
            break
    return has_cells
