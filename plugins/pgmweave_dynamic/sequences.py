"""A table with a row for each step, encoded, with each sequence's rows together."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pgmweave import DynamicNetwork, ImpossibleEvidenceError, QueryError, UnknownNameError
from pgmweave.batch import encode_cases, match_columns
from pgmweave.tables import as_pandas
from pgmweave.toolkit import Bools, Floats, Ints, Name, listed_names, ranges, starts_of
from pgmweave_dynamic.dates import check_order


@dataclass(frozen=True, eq=False)
class Sequences:
    """What `Tracker.sequences` returns, to be asked about many times.

    Attributes:
        cases: State positions or NaN, shaped (variables, steps).
        starts: Where each sequence starts among the steps, and then their number.
        keys: Each sequence's key, in order of first appearance; None for a lone sequence.
        table, keep: The table itself, and its columns that are not evidence.
        rows: Which of its rows each step is; None if they are in order.
    """

    cases: Floats
    starts: Ints
    keys: pd.Index | None
    table: pd.DataFrame
    keep: Collection[Name]
    rows: Ints | None = None

    @classmethod
    def of(
        cls, model: DynamicNetwork, table: Any, by: Name | None, keep: Collection[Name]
    ) -> "Sequences":
        table, kept = as_pandas(table), [*listed_names(keep), *[by] * (by is not None)]
        if isinstance(table, dict) or (isinstance(table, list) and all(map(_is_dict, table))):
            try:
                table = pd.DataFrame(table, dtype=object)
            except ValueError as error:
                raise QueryError(f"these are not the columns of a table: {error}") from None
        frame = table if isinstance(table, pd.DataFrame) else None
        labels = None if by is None else _key_column(frame, by)
        cases = np.ascontiguousarray(encode_cases(model, table, keep=kept).T)
        if frame is None:
            frame = pd.DataFrame(index=pd.RangeIndex(cases.shape[1]))
        found = cls(cases, starts_of([len(frame)]), None, frame, kept)
        if labels is not None:
            found = found._split(labels, by)
        evidence = match_columns(model, frame, kept).values() if frame.shape[1] else ()
        others = [at for at, name in enumerate(frame) if at not in evidence and name not in kept]
        check_order(frame.iloc[:, others], found.rows, found.is_first)
        return found

    def _split(self, labels: Any, by: Name) -> "Sequences":
        codes, keys = pd.factorize(labels)
        if (codes < 0).any():
            row = self.table.index[codes < 0].tolist()[0]
            raise QueryError(f"row {row!r} has no {by!r}, so it is in no sequence")
        found = replace(self, starts=starts_of(np.bincount(codes)), keys=keys.rename(by))
        if (np.diff(codes) >= 0).all():
            return found
        rows = np.argsort(codes, kind="stable")
        return replace(found, cases=self.cases.take(rows, 1), rows=rows)

    @cached_property
    def is_first(self) -> Bools:
        marks = np.zeros(self.starts[-1] + 1, bool)
        marks[self.starts] = True
        return marks[:-1]

    @cached_property
    def gaps(self) -> list[int]:
        """How many of each variable's cells are empty."""
        return [int(np.count_nonzero(np.isnan(cells))) for cells in self.cases]

    def totals(self, logs: Floats) -> Any:
        """Sum a number for each step: to a Series by key, or to a float for a lone sequence."""
        if self.keys is None:
            return float(logs.sum())
        return pd.Series(np.add.reduceat(logs, self.starts[:-1]), self.keys, name="log_probability")

    def in_table_order(self, by_step: Floats) -> Floats:
        return by_step if self.rows is None else by_step[np.argsort(self.rows)]

    def extended(self, steps: int) -> tuple["Sequences", Ints, pd.Index]:
        """Add empty steps to every sequence. Return where they are too, and their labels."""
        lengths = np.diff(self.starts)
        starts, added = starts_of(lengths + steps), np.full(len(lengths), steps)
        cases = np.full((len(self.cases), starts[-1]), math.nan)
        cases[:, ranges(starts[:-1], lengths)] = self.cases
        index = pd.Index(ranges(lengths, added), name="step")
        if self.keys is not None:
            index = pd.MultiIndex.from_arrays([self.keys.repeat(steps), index])
        return replace(self, cases=cases, starts=starts), ranges(starts[1:] - steps, added), index

    def check_possible(self, logs: Floats, starts: Ints) -> None:
        """Name the first step with a log of -inf. `starts` may be those of an extension."""
        if len(logs) and logs[at := int(logs.argmin())] == -math.inf:
            number = int(np.searchsorted(starts, at, "right")) - 1
            step = at - int(starts[number])
            row = self.starts[number] + step
            label = self.table.index[[row if self.rows is None else self.rows[row]]].tolist()[0]
            whose = "" if self.keys is None else f" of {self.keys.name}={self.keys[number]}"
            error = ImpossibleEvidenceError(
                f"the evidence becomes impossible (it has probability zero) at step {step}{whose}, "
                f"in row {label!r}"
            )
            error.rows = [label]
            raise error


def _key_column(frame: pd.DataFrame | None, by: Name) -> Any:
    """Return a column, or else a level of the index, as `groupby` would."""
    columns, levels = ([], []) if frame is None else (list(frame.columns), frame.index.names)
    if frame is None or by not in [*columns, *levels]:
        raise UnknownNameError.among("key column", by, [*columns, *filter(None, levels)])
    return frame.iloc[:, columns.index(by)] if by in columns else frame.index.get_level_values(by)


def _is_dict(row: object) -> bool:
    return isinstance(row, dict)
