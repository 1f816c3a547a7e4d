"""Batch queries from file to file, a chunk at a time."""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from pgmweave.base.arrays import Name
from pgmweave.base.errors import QueryError
from pgmweave.base.files import FilePath
from pgmweave.batch.blocks import thread_count
from pgmweave.batch.case_files import kept_headings, other_columns, read_cases, with_column_types
from pgmweave.batch.engine import Engine
from pgmweave.tables import naming, table_writer
from pgmweave.tables.formats import format_of

# A table of few columns may have millions of rows in a chunk, and each gets a wide answer.
_ANSWER_CELLS = 2 << 20
# Printing numbers takes longer than computing them. Each writer holds one chunk of answers.
_MOST_WRITERS = 4


@dataclass(frozen=True, kw_only=True)
class Questions:
    """Which answers to write for each row, with the options of the engine's batch queries."""

    states: bool
    #: A way to impute, in place of the most probable states.
    how: Any = None
    seed: int | None = None
    probabilities: bool = False
    variables: Sequence[Name] | None
    score: bool = False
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
    width = len(model.variables) + questions.probabilities * int(model.state_starts[-1])
    step = max(_ANSWER_CELLS // max(width, 1), 1)
    threads = thread_count(questions.n_jobs)
    writers = min(threads, _MOST_WRITERS) if threads > 1 else 0
    questions = replace(questions, keep=kept_headings(model, questions.keep))
    tables = read_cases(model, source, questions.keep, sheet, progress)
    if (format_of(source, "csv"), format_of(target)) == ("xlsx", "parquet"):
        tables = with_column_types(model, tables)
    with table_writer(target, writers) as write, closing(tables), ThreadPoolExecutor(1) as reader:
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
    if questions.how:
        parts = [
            engine.impute(
                cases, questions.how, seed=questions.seed, on_impossible=policy, **options
            )
        ]
    elif questions.states:
        parts = [engine.predict(cases, on_impossible=policy, **options)]
    else:
        parts = [cases[other_columns(engine.model, cases)]]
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
