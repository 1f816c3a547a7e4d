"""`Tracker`: the queries on a dynamic network."""

import copy
import math
from collections.abc import Callable, Collection, Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pgmweave import DynamicNetwork, QueryError, check_memory, convert, memory_limit
from pgmweave.batch import decode_cases, match_columns, state_headings
from pgmweave.toolkit import Floats, Name, listed_names, random_generator, whole_number
from pgmweave_dynamic.planning.plans import Plans
from pgmweave_dynamic.planning.program import Question
from pgmweave_dynamic.running.passes import Machine, Pass
from pgmweave_dynamic.running.sampling import draw_sequences
from pgmweave_dynamic.sequences import Sequences
from pgmweave_dynamic.stream import Stream

Variables = Iterable[Name] | None


class Tracker:
    """Exact inference over time, in time linear in the steps. Safe to call from several threads.

    A `frame` has a row for each step, in order, and a column for any of the variables; an empty
    cell is unobserved. `by` names a column that tells several sequences apart, and `keep` the
    columns that are not evidence, though they look like a misspelt variable.

    Args:
        max_memory: The most that one query may take, in bytes or as text such as "2GiB".
        progress: Is told what share of a query is done.
    """

    def __init__(
        self,
        model: Any,
        *,
        max_memory: float | str | None = None,
        progress: Callable[[float], object] | None = None,
    ) -> None:
        self.model: DynamicNetwork = convert(model, "dynamic")
        self.max_memory = None if max_memory is None else memory_limit(max_memory)
        self._plans, self._progress = Plans(self.model, self.max_memory), progress

    def filter(
        self,
        frame: Any,
        variables: Variables = None,
        *,
        by: Name = None,
        keep: Collection[Name] = (),
    ) -> pd.DataFrame:
        """Return each step's posteriors given the evidence up to it, as `predict_proba` does."""
        return self._frame("filter", self.sequences(frame, by, keep), variables)

    def smooth(
        self,
        frame: Any,
        variables: Variables = None,
        *,
        by: Name = None,
        keep: Collection[Name] = (),
    ) -> pd.DataFrame:
        """Return each step's posteriors given all the evidence, as `predict_proba` does."""
        return self._frame("smooth", self.sequences(frame, by, keep), variables)

    def forecast(
        self,
        frame: Any,
        steps: int,
        variables: Variables = None,
        *,
        by: Name = None,
        keep: Collection[Name] = (),
    ) -> pd.DataFrame:
        """Return the posteriors of so many steps after the last, indexed by key and step."""
        past, targets = self.sequences(frame, by, keep), self._targets(variables)
        steps = whole_number(steps, "steps", 0)
        self._check_rows(steps * (len(past.starts) - 1))
        whole, rows, index = past.extended(steps)
        posteriors = self._posteriors("filter", whole, targets, past)[rows]
        return pd.DataFrame(posteriors, index, state_headings(self.model, targets), copy=False)

    def decode(self, frame: Any, *, by: Name = None, keep: Collection[Name] = ()) -> pd.DataFrame:
        """Return the frame completed by the most probable history of all that is unobserved."""
        return self._completed(self.sequences(frame, by, keep), None)

    def draw(
        self, frame: Any, seed: int | None = None, *, by: Name = None, keep: Collection[Name] = ()
    ) -> pd.DataFrame:
        """Return the frame completed by one history drawn from the posterior."""
        return self._completed(self.sequences(frame, by, keep), random_generator(seed))

    def log_evidence(self, frame: Any, *, by: Name = None, keep: Collection[Name] = ()) -> Any:
        """Return ln P(e), or with `by` a Series of it by key; -inf for impossible evidence."""
        sequences = self.sequences(frame, by, keep)
        return sequences.totals(self._forward("filter", sequences, goes_back=False)[1])

    def sample(
        self, steps: int, seed: int | None = None, *, sequences: int | None = None
    ) -> pd.DataFrame:
        """Draw a sequence; or several, which the column "sequence" tells apart."""
        steps = whole_number(steps, "steps", 0)
        count = 1 if sequences is None else whole_number(sequences, "sequences", 0)
        self._check_rows(steps * count)
        codes = draw_sequences(self.model, steps, count, random_generator(seed))
        frame = decode_cases(self.model, codes)
        if sequences is not None:
            if "sequence" in self.model.positions:
                raise QueryError("'sequence' is a variable, so it cannot number the sequences")
            frame.insert(0, "sequence", np.arange(count).repeat(steps))
        return frame

    def stream(self, variables: Variables = None) -> Stream:
        """Start a sequence whose evidence comes one step at a time."""
        return Stream(self.model, self._plans, self._targets(variables))

    def sequences(self, frame: Any, by: Name = None, keep: Collection[Name] = ()) -> Sequences:
        """Encode a frame once. Every query takes the result in its place."""
        return frame if isinstance(frame, Sequences) else Sequences.of(self.model, frame, by, keep)

    def counts(
        self,
        frame: Any,
        *,
        by: Name = None,
        keep: Collection[Name] = (),
        weights: ArrayLike | None = None,
    ) -> tuple[Floats, Any]:
        """Return the expected counts, laid out as the model's `parameters`, and `log_evidence`.

        `weights` has a number for each sequence. An impossible sequence adds nothing.
        """
        sequences = self.sequences(frame, by, keep)
        lengths = np.diff(sequences.starts)
        shares = np.ones(len(lengths)) if weights is None else np.asarray(weights)
        is_usable = shares.shape == lengths.shape and shares.dtype.kind in "biuf"
        if not (is_usable and np.isfinite(shares).all()):
            raise QueryError(f"weights must be {len(lengths):,} finite numbers, one a sequence")
        passes, logs = self._forward("counts", sequences)
        totals, counts = sequences.totals(logs), np.zeros(len(self.model.parameters))
        by_step = np.where(np.asarray(totals) > -math.inf, shares.astype(float), 0).repeat(lengths)
        for its in passes:
            its.add_counts(by_step, counts)
        return counts, totals

    def with_parameters(self, parameters: ArrayLike) -> Self:
        """Return a tracker of the model with other numbers, which plans nothing again."""
        twin = copy.copy(self)
        twin.model = self.model.with_parameters(parameters)
        return twin

    def _targets(self, variables: Variables) -> tuple[int, ...]:
        names = self.model.variables if variables is None else listed_names(variables)
        return tuple(map(self.model.index, names))

    def _check_rows(self, rows: int) -> None:
        needed = 16 * rows * (len(self.model.variables) + 2)
        check_memory(needed, f"a table of {rows:,} steps", self.max_memory)

    def _forward(
        self, kind: Any, sequences: Sequences, targets: tuple[int, ...] = (), goes_back: bool = True
    ) -> tuple[list[Pass], Floats]:
        """Return each part's forward pass, and each step's log probability given its past."""
        gaps, count = sequences.gaps, len(sequences.is_first)
        given = frozenset(at for at, its in enumerate(gaps) if not its)
        seen = frozenset(at for at, its in enumerate(gaps) if 0 < its < count)
        optional = frozenset[int]()
        if seen and kind in ("filter", "smooth"):
            optional = seen.intersection(self._plans.sensors).difference(targets)
        question = Question(kind, given | optional, seen - optional, targets, optional)
        tables, parts = self._plans.of(question)
        whole, done = (1 + goes_back) * count * sum(part.work for part in parts), 0.0

        def advance(work: float) -> None:
            nonlocal done
            done += work
            if self._progress:
                self._progress(done / whole)

        numbers, passes, logs = tables.numbers(self.model), [], np.zeros(count)
        table, beliefs = (sequences.cases, sequences.is_first), sum(it.belief for it in parts)
        for part in parts:
            machine, share = Machine(part, numbers, kind == "decode"), part.belief / beliefs
            passes.append(Pass(machine, *table, self.max_memory, share * goes_back, logs, advance))
        return passes, logs

    def _posteriors(
        self, kind: str, sequences: Sequences, targets: tuple[int, ...], original: Sequences
    ) -> Floats:
        sizes, count = self.model.cardinalities[list(targets)].tolist(), len(sequences.is_first)
        needed = 8 * count * sum(sizes) * (1 + (sequences.rows is not None))
        advice = "ask for fewer variables"
        check_memory(needed, f"the result for {count:,} steps", self.max_memory, advice)
        passes, logs = self._forward(kind, sequences, targets)
        original.check_possible(logs, sequences.starts)
        posteriors, column = np.zeros((count, sum(sizes))), 0
        for its in passes:
            its.write_posteriors(posteriors)
        for position, size in zip(targets, sizes, strict=True):
            if size == 1:
                posteriors[:, column] = 1
            elif not sequences.gaps[position]:
                posteriors[np.arange(count), column + sequences.cases[position].astype(int)] = 1
            column += size
        return posteriors

    def _frame(self, kind: str, sequences: Sequences, variables: Variables) -> pd.DataFrame:
        targets = self._targets(variables)
        posteriors = sequences.in_table_order(self._posteriors(kind, sequences, targets, sequences))
        headings = state_headings(self.model, targets)
        return pd.DataFrame(posteriors, sequences.table.index.view(), headings, copy=False)

    def _completed(self, sequences: Sequences, rng: np.random.Generator | None) -> pd.DataFrame:
        passes, logs = self._forward("trace" if rng else "decode", sequences)
        sequences.check_possible(logs, sequences.starts)
        states = np.fmax(sequences.cases, 0)
        for its in passes:
            its.write_states(states, rng)
        table, found = sequences.table, decode_cases(self.model, sequences.in_table_order(states.T))
        columns = match_columns(self.model, table, sequences.keep)
        completed = table.copy()
        for position, column in columns.items():
            completed.isetitem(column, found.iloc[:, position].array)
        absent = [at for at in range(found.shape[1]) if at not in columns]
        return pd.concat([completed, found.iloc[:, absent].set_axis(table.index)], axis=1)


def warm_up() -> None:
    """Run every kernel."""
    rows = [[0.5, 0.5], [0.5, 0.5]]
    model = DynamicNetwork(
        {0: (0, 1), 1: (0, 1)}, {1: [0]}, {0: rows, 1: rows}, {0: [0]}, {0: rows[0]}
    )
    tracker = Tracker(model)
    tracker.sample(2)
    for query in (tracker.smooth, tracker.decode):
        for last in (0, math.nan):
            query(np.array([[math.nan, 0], [math.nan, last]]))
