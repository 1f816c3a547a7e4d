"""Batch queries from file to file, a chunk at a time."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pgmweave.arrays import Name
from pgmweave.batch.blocks import thread_count
from pgmweave.engines import Engine
from pgmweave.errors import QueryError
from pgmweave.files import FilePath
from pgmweave.model import Model
from pgmweave.tables import naming, parse_numbers, read_chunks, table_writer

# A table of few columns may have millions of rows in a chunk, and each gets a wide answer.
_ANSWER_CELLS = 2 << 20
# Printing numbers takes longer than computing them. Each writer holds one chunk of answers.
_MOST_WRITERS = 4
_LISTED_COLUMNS = 10

_logger = logging.getLogger("pgmweave")


@dataclass(frozen=True, kw_only=True)
class Questions:
    """Which answers to write for each row, with the options of the engine's batch queries."""

    states: bool
    probabilities: bool
    variables: Sequence[Name] | None
    score: bool
    on_impossible: Any
    keep: Collection[Name]
    n_jobs: int


def predict_file(
    engine: Engine[Any],
    source: FilePath,
    target: FilePath,
    questions: Questions,
    sheet: str | None,
    progress: Callable[[float], object],
) -> int:
    """Write the answers for a table of cases, and return the number of rows."""
    model, written = engine.model, 0
    numbered = all(isinstance(variable, int) for variable in model.variables)
    chunks = read_chunks(
        source,
        model.variables,
        header=None if numbered else True,
        sheet=sheet,
        empty_rows=True,
        progress=progress,
    )
    width = len(model.variables) + questions.probabilities * int(model.state_starts[-1])
    step = max(_ANSWER_CELLS // max(width, 1), 1)
    threads = thread_count(questions.n_jobs)
    writers = min(threads, _MOST_WRITERS) if threads > 1 else 0
    tables = (_with_numbers(model, chunk, source) for chunk in _cases(model, chunks))
    with table_writer(target, writers) as write, closing(chunks), ThreadPoolExecutor(1) as reader:
        for cases in _read_ahead(tables, reader) if threads > 1 else tables:
            for start in range(0, max(len(cases), 1), step):
                with naming(source):
                    answers = _answers(engine, cases.iloc[start : start + step], questions)
                write(answers)
            written += len(cases)
    return written


def _read_ahead(
    tables: Iterator[pd.DataFrame], reader: ThreadPoolExecutor
) -> Iterator[pd.DataFrame]:
    """Read each table while the one before is answered; parsing takes as long as inference."""
    coming = reader.submit(lambda: next(tables, None))
    while (table := coming.result()) is not None:
        coming = reader.submit(lambda: next(tables, None))
        yield table


def _answers(engine: Engine[Any], cases: pd.DataFrame, questions: Questions) -> pd.DataFrame:
    options: dict[str, Any] = {"keep": questions.keep, "n_jobs": questions.n_jobs}
    policy = questions.on_impossible
    if questions.states:
        parts = [engine.predict(cases, on_impossible=policy, **options)]
    else:
        parts = [cases[_other_columns(engine.model, cases)]]
    if questions.probabilities:
        table = engine.predict_proba(cases, questions.variables, on_impossible=policy, **options)
        parts.append(table.set_axis([f"P({name}={state})" for name, state in table], axis=1))
    if questions.score:
        parts.append(engine.score_samples(cases, **options))
    answers = pd.concat(parts, axis=1)
    if answers.columns.has_duplicates:
        repeated = answers.columns[answers.columns.duplicated()][0]
        raise QueryError(f"the column {repeated!r} has the name of an answer; rename or remove it")
    return answers


def _other_columns(model: Model, cases: pd.DataFrame) -> list[Name]:
    return [name for name in cases.columns if name not in model.positions]


def _cases(model: Model, chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Leave out the rows of empty cells that are padding rather than cases with no evidence.

    Beside a column of identifiers they are all padding. Without one, answers are joined to cases
    by position, so the only padding is a run of them at the end.
    """
    held: list[pd.DataFrame] = []
    kept = 0
    for number, chunk in enumerate(chunks):
        others = _other_columns(model, chunk)
        if others and not number:
            listed = ", ".join(map(repr, others[:_LISTED_COLUMNS]))
            more = ", ..." if len(others) > _LISTED_COLUMNS else ""
            _logger.info("Not variables, so copied as they are: %s%s", listed, more)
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


def _with_numbers(model: Model, chunk: pd.DataFrame, source: FilePath) -> pd.DataFrame:
    """Read the text of numeric variables, whose commas only the file's own style explains."""
    comma, cases = chunk.attrs.get("decimal_comma", False), chunk.copy(deep=False)
    cases.attrs = {}
    for name in chunk.columns:
        is_numeric = name in model.positions and not model.states(name)
        if is_numeric and pd.api.types.is_string_dtype(chunk[name].dtype):
            cases[name] = parse_numbers(chunk[name], source, decimal_comma=comma)
    return cases
