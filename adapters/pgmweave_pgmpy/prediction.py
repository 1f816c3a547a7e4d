"""Batch replacements for a pgmpy model's `predict` and `predict_probability`."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

import pgmweave as pw
from pgmweave.arguments import random_generator
from pgmweave.arrays import Floats
from pgmweave.batch import decode_cases, encode_cases
from pgmweave.batch.decoding import frame_of
from pgmweave.batch.headings import match_columns


def predict(
    model: Any,
    data: pd.DataFrame,
    *,
    stochastic: bool = False,
    n_jobs: int = -1,
    seed: int | None = None,
) -> pd.DataFrame:
    """As `model.predict(data)`: fill each row's gaps and missing variables, jointly.

    They get their most probable states or, if `stochastic`, a draw from their posterior. Rows
    keep their order and index, and columns that are not variables pass through.
    """
    engine = pw.engine(model)
    given = _columns_of_variables(engine.model, data)
    # This also names any impossible rows, and lays out the result for the draws.
    filled = engine.predict(data, n_jobs=n_jobs)
    # Setting columns of the frame one at a time would be quadratic in their number.
    columns = [cells for _, cells in filled.items()]
    if stochastic:
        added = iter(range(data.shape[1], len(columns)))
        draws = _draws(engine, data, random_generator(seed))
        for position, (_, drawn) in enumerate(draws.items()):
            at = given[position] if position in given else next(added)
            columns[at] = drawn.astype(columns[at].dtype).set_axis(filled.index)
    # pgmpy adds plain columns, which unlike categoricals compare with any other.
    for at in range(data.shape[1], len(columns)):
        if isinstance(cells := columns[at].array, pd.Categorical):
            columns[at] = pd.Series(cells.categories.take(cells.codes), filled.index)
    return frame_of(columns, filled.columns.tolist(), filled.index)


def predict_probability(model: Any, data: pd.DataFrame, *, n_jobs: int = -1) -> pd.DataFrame:
    """As `model.predict_probability(data)`: a column VARIABLE_STATE for each missing variable."""
    engine = pw.engine(model)
    given = _columns_of_variables(engine.model, data)
    missing = [name for at, name in enumerate(engine.model.variables) if at not in given]
    if not missing:
        raise pw.QueryError("the data has a column for every variable, so none is left to predict")
    probabilities = engine.predict_proba(data, missing, n_jobs=n_jobs)
    probabilities.columns = [
        f"{variable}_{state}" for variable in missing for state in engine.model.states(variable)
    ]
    return probabilities


def _columns_of_variables(model: pw.Model, data: pd.DataFrame) -> dict[int, int]:
    if not isinstance(data, pd.DataFrame):
        raise pw.QueryError(f"data must be a pandas DataFrame, not {type(data)}")
    return match_columns(model, data, ())


def _draws(engine: pw.Engine[Any], data: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Draw once for every row, propagating once for each distinct row."""
    model, cases = engine.model, encode_cases(engine.model, data)
    for rows in _equal_rows(cases):
        evidence = {
            model.variables[position]: model.decode(position, cases[rows[0], position])
            for position in np.flatnonzero(~np.isnan(cases[rows[0]])).tolist()
        }
        cases[rows] = engine.compute_sample(pw.Findings(model, evidence), len(rows), rng)
    return decode_cases(model, cases)


def _equal_rows(cases: Floats) -> list[list[int]]:
    """Group the numbers of equal rows, in the order of their states, with gaps first."""
    groups = defaultdict(list)
    for number, row in enumerate(np.fmax(cases + 1, 0).astype(">u4")):
        groups[row.tobytes()].append(number)
    return [groups[key] for key in sorted(groups)]
