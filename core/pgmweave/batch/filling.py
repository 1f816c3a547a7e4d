"""`predict` and `impute`: a table with its gaps filled."""

import math
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pgmweave.base.arrays import Floats, Name
from pgmweave.batch.blocks import for_each_block
from pgmweave.batch.cases import ArrayCases, FrameCases, cases_of, values_at
from pgmweave.batch.decoding import Completed, frame_of_blocks
from pgmweave.batch.impossible import check_policy, report_impossible
from pgmweave.batch.repeats import Distinct
from pgmweave.batch.states import labels, vocabulary
from pgmweave.models.model import Model
from pgmweave.queries.layouts import check_shape
from pgmweave.tables import as_pandas

#: From cases, and the rows that they are, to completed cases and each one's logarithm.
_Completer = Callable[[Floats, slice], tuple[Floats, Floats]]


def predict(engine: Any, table: Any, *, keep: Collection[Name], **options: Any) -> Any:
    cases = cases_of(engine.model, as_pandas(table), keep)
    return _fill(engine, cases, _once_each(engine, "compute_batch_map"), engine.model, **options)


def impute(
    engine: Any, table: Any, *, entropy: int | None, keep: Collection[Name], **options: Any
) -> Any:
    """Fill by means or, if there is `entropy`, by draws."""
    model, cases = engine.model, cases_of(engine.model, as_pandas(table), keep)
    if entropy is None:
        averaged = _quantities_with_states(model)
        complete = _only_gaps(engine, partial(_means, engine, averaged), averaged)
        filled = _fill(engine, cases, complete, _for_means(model, averaged), **options)
    else:
        # The first label keeps the partitions of one Dask table from sharing their draws.
        label = pd.util.hash_pandas_object(pd.Index(list(map(str, cases.index[:1])))).tolist()
        draw = _only_gaps(engine, partial(_draws, engine, [entropy, *label]), {})
        filled = _fill(engine, cases, draw, model, repeatable=True, **options)
    return _with_measurements(cases, filled) if isinstance(cases, FrameCases) else filled


def _draws(engine: Any, entropy: list[int], block: Floats, rows: slice) -> Any:
    return engine.compute_batch_draws(block, np.random.default_rng([*entropy, rows.start]))


def _only_gaps(engine: Any, complete: _Completer, averaged: dict[int, Floats]) -> _Completer:
    """Only score the rows that have no gap, which is several times less work."""

    def sparing(block: Floats, rows: slice) -> tuple[Floats, Floats]:
        is_whole = ~np.isnan(block).any(axis=1)
        if not is_whole.any():
            return complete(block, rows)
        filled, logs = np.array(block, order="F"), np.empty(len(block))
        for at, values in averaged.items():
            filled[:, at] = values_at(values, block[:, at])
        logs[is_whole] = engine.compute_batch_log_evidence(block[is_whole])
        if not is_whole.all():
            filled[~is_whole], logs[~is_whole] = complete(block[~is_whole], rows)
        return filled, logs

    return sparing


def _once_each(engine: Any, method: str) -> _Completer:
    def complete(block: Floats, _: slice) -> tuple[Floats, Floats]:
        distinct = Distinct(block)
        best, logs = getattr(engine, method)(distinct.cases)
        check_shape(engine, method, best, distinct.cases.shape, "the completed cases")
        return distinct.spread(best), distinct.spread(logs)

    return complete


def _quantities_with_states(model: Model) -> dict[int, Floats]:
    """Return the states' values of the variables that are discrete, yet have a mean."""
    typed = (model.positions[name] for name, column in model.column_types.items() if column.dtype)
    states = vocabulary(model).states
    return {at: states[at].numbers for at in typed if states[at].names and states[at].are_numbers}


def _means(
    engine: Any, averaged: dict[int, Floats], block: Floats, _: slice
) -> tuple[Floats, Floats]:
    model, filled = engine.model, np.empty(block.shape, order="F")
    posteriors, means, logs = engine.compute_batch_means(block)
    filled[:, model.cardinalities == 0] = means
    for at in np.flatnonzero(model.cardinalities).tolist():
        posterior = posteriors[:, model.state_slices[at]]
        filled[:, at] = posterior @ averaged[at] if at in averaged else posterior.argmax(1)
    return filled, logs


def _fill(
    engine: Any,
    cases: FrameCases | ArrayCases,
    complete: _Completer,
    written: Model,
    *,
    on_impossible: str,
    n_jobs: int,
    repeatable: bool = False,
) -> Any:
    """`complete` gives values, and not positions, for variables that `written` has as numeric."""
    check_policy(on_impossible)
    model, count = engine.model, cases.count
    impossible, width = np.empty(count, dtype=bool), len(model.variables)
    changed = np.flatnonzero(written.cardinalities < model.cardinalities).tolist()
    averaged = {at: vocabulary(model).states[at].numbers for at in changed}
    if isinstance(cases, ArrayCases):
        filled = cases.array.astype(np.float64)
        store = partial(cases.fill, filled, as_values=averaged)
    else:
        completed = Completed(written, count)
        store = partial(completed.store)

    def work(rows: slice) -> None:
        best, logs = complete(block := cases.block(rows), rows)
        if len(unanswered := np.flatnonzero(logs == -math.inf)):
            best[unanswered] = block[unanswered]
            for at, values in averaged.items():
                best[unanswered, at] = values_at(values, block[unanswered, at])
        store(rows, best)
        impossible[rows] = logs == -math.inf

    for_each_block(work, engine, count, 2 * width, n_jobs, count * width, repeatable)
    report_impossible(impossible, cases.index, on_impossible)
    if isinstance(cases, ArrayCases):
        return np.where(np.isnan(cases.array), filled, cases.array) if cases.unseen.rows else filled
    return _with_given_cells(cases, _filled_frame(cases, completed, gaps=on_impossible == "nan"))


def _for_means(model: Model, averaged: Collection[int]) -> Model:
    """Return the variables as they are written. Means of whole numbers are not whole."""
    if not model.column_types:
        return model
    states = dict(zip(model.variables, model.state_names, strict=True))
    states |= {model.variables[at]: () for at in averaged}
    types = {name: it for name, it in model.column_types.items() if "int" not in it.dtype.lower()}
    return Model(model.kind, states).with_column_types(types)


def _with_measurements(cases: FrameCases, filled: pd.DataFrame) -> pd.DataFrame:
    """Put back the numbers that stood for intervals, as text like the states beside them."""
    for position, column in cases.columns.items():
        if (
            vocabulary(cases.model).states[position].intervals
            and cases.arrays[column].dtype.kind in "iuf"
        ):
            given, cells = cases.frame.iloc[:, column].astype("string"), filled.iloc[:, column]
            filled.isetitem(column, given.where(given.notna().array, cells.astype("string").array))
    return filled


def _with_given_cells(cases: FrameCases, filled: pd.DataFrame) -> pd.DataFrame:
    """Put back what encoding lost: unseen categories, and the last digits of long numbers."""
    model = cases.model
    for position, column in cases.columns.items() if model.column_types else ():
        is_unseen = cases.unseen.rows.get(position)
        if is_unseen is None and _loses_nothing(cases.arrays[column], model.state_names[position]):
            continue
        given, cells = cases.frame.iloc[:, column], filled.iloc[:, column]
        if is_unseen is not None:
            merged = np.where(is_unseen, given.astype(object), cells.astype(object))
            is_open = isinstance(cells.dtype, pd.CategoricalDtype | pd.StringDtype)
            kind = "category" if isinstance(cells.dtype, pd.CategoricalDtype) else cells.dtype
            restored = pd.Series(merged, filled.index, object)
            filled.isetitem(column, restored.astype(kind) if is_open else restored.infer_objects())
        elif (
            isinstance(given.dtype, np.dtype) and given.dtype.kind in "iu" and cells.dtype == float
        ):
            filled.isetitem(column, given.copy())  # It can have no gaps.
        elif given.dtype.kind == cells.dtype.kind == "M" and "," in str(given.dtype):
            instants = pd.to_datetime(cells, utc=True).astype(given.dtype)
            filled.isetitem(column, given.where(given.notna().array, instants.array))
        elif not model.state_names[position] and given.dtype == cells.dtype:
            filled.isetitem(column, given.where(given.notna().array, cells.array))
    return filled


def _loses_nothing(cells: Any, states: Collection[Name]) -> bool:
    """Say whether these are floats, or states that are neither numbers nor times."""
    return cells.dtype.kind == "f" or (bool(states) and cells.dtype.kind not in "iuM")


def _filled_frame(cases: FrameCases, completed: Completed, gaps: bool) -> pd.DataFrame:
    """Return the table's own columns, completed, and then the variables that it lacked."""
    model, given, names = cases.model, cases.columns, cases.frame.columns.tolist()
    absent = [position for position in range(len(model.variables)) if position not in given]
    columns = np.empty(len(model.variables), np.int64)
    columns[[*given, *absent]] = [*given.values(), *range(len(names), len(names) + len(absent))]
    dtypes = {position: cases.arrays[column].dtype for position, column in given.items()}
    blocks = list(completed.blocks(columns, dtypes, gaps=gaps))
    for column in set(range(len(names))).difference(given.values()):
        cells = cases.arrays[column].copy()
        blocks.append((cells[None] if isinstance(cells, np.ndarray) else cells, np.array([column])))
    names += [model.variables[position] for position in absent]
    return frame_of_blocks(blocks, labels(names), cases.index)
