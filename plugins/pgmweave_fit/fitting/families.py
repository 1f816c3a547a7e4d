"""The tables that gaps leave open, as a network of their own; the others are just counted."""

import math
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import cache
from threading import Event
from typing import Any

import numpy as np

import pgmweave as pw
from pgmweave.toolkit import Bools, Floats, Ints, ranges
from pgmweave_fit.data.source import Codes
from pgmweave_hugin import GapElimination, Plan

# A piece of rows takes about so many multiplications, and has at most so many cells.
_PIECE_WORK, _PIECE_CELLS = 1e8, 1 << 17
# Past this, planning each case with its evidence costs less than one plan for all.
_MOST_SHARED_WORK = 2e6
# Far more than that work takes. It keeps the planner from a long search for a tree of no use here.
_MOST_SHARED_SECONDS = 1
# A plan does so many multiplications in the time that it takes to look up one entry.
_WORK_PER_LOOKUP = 4
# Cutting a case's tables down to its gaps takes as long as so many lookups for each member.
_LOOKUPS_PER_MEMBER = 10
# Eliminating them takes at least so many for each member, times the share of gaps.
_LOOKUPS_PER_GAP = 70


class Families:
    """A network's families, for cases whose gaps are all among the `uncertain` variables.

    Each open family gets its own copy of a parent that is always observed. That cuts the loops
    through it, so the network may be as wide as it likes there.

    Attributes:
        entries: Where the open tables are among the network's parameters.
    """

    def __init__(self, network: pw.Network, uncertain: Bools) -> None:
        self._network, self.uncertain = network, uncertain
        is_open = np.logical_or.reduceat(
            uncertain[network.scope_members], network.scope_starts[:-1]
        )
        is_open[list(map(network.index, network.noisy))] = True
        self._settled, opened = np.flatnonzero(~is_open).tolist(), np.flatnonzero(is_open)
        starts = network.parameter_starts
        self.entries = ranges(starts[opened], np.diff(starts)[opened])
        if len(opened):
            self._plan_for(opened.tolist())

    def settled_entries(self, codes: Codes) -> Iterator[tuple[slice, Ints]]:
        """Yield the span of each table that the cases settle, and the entry that each uses."""
        network = self._network
        for table in self._settled:
            first, *others = network.scopes[table]
            entries = codes[first].astype(np.int64)
            for member in others:
                entries *= network.cardinalities[member]
                entries += codes[member]
            yield slice(*network.parameter_starts[table : table + 2]), entries

    def pieces(self, rows: int) -> Iterator[slice]:
        """Split cases so that threads can share them, and Ctrl-C is soon heard."""
        work = self._plan.work if self._plan else self._budget or _MOST_SHARED_WORK
        most = max(min(_PIECE_WORK / (work + 1), _PIECE_CELLS / len(self._columns)), 16)
        size = max(math.ceil(rows / max(math.ceil(rows / most), 1)), 1)
        return (slice(start, start + size) for start in range(0, rows, size))

    def passes(self, parameters: Floats, back: bool, stopped: Event) -> Any:
        """Return what takes codes and weights, and gives each case's log and the open counts."""
        numbers = np.concatenate([parameters[self.entries], self._of_copies])
        shared = self._plan and self._plan.with_values(numbers)
        engine = cache(lambda: pw.engine(self._part.with_parameters(numbers)))
        by_gaps = self._by_gaps.with_values(numbers) if self._budget else None
        most_gaps = self._budget / _LOOKUPS_PER_GAP / len(self._part.scope_members)

        def run(codes: Codes, weights: Floats) -> tuple[Floats, Any]:
            cases = self._as_floats.take(codes[self._columns], mode="wrap").T
            if by_gaps and (not shared or np.isnan(cases).mean() < most_gaps):
                counts, logs = by_gaps.counts(cases, weights * back, self._budget)
                cases, weights = cases[np.isnan(logs)], weights[np.isnan(logs)]
            else:
                logs, counts = np.full(len(cases), math.nan), np.zeros(len(numbers))
            if not len(cases):
                pass
            elif not shared:
                logs[np.isnan(logs)] = _one_by_one(engine(), cases, weights, counts, stopped)
            elif back:
                gradient = shared.backward(cases, row_weights=weights)
                logs[np.isnan(logs)] = gradient.log_evidence
                counts += gradient.counts
            else:
                logs[np.isnan(logs)] = shared.forward(cases)
            return logs + self._log_of_copies, counts[: len(self.entries)]

        return run

    def _plan_for(self, opened: list[int]) -> None:
        network, sizes = self._network, self._network.cardinalities.tolist()
        columns, places = list(opened), {variable: at for at, variable in enumerate(opened)}
        parents: dict[Any, list[int]] = {at: [] for at in range(len(opened))}
        for at, variable in enumerate(opened):
            for parent in network.scopes[variable][:-1]:
                parents[at].append(places[parent] if self.uncertain[parent] else len(columns))
                columns += [] if self.uncertain[parent] else [parent]
        copied = [sizes[variable] for variable in columns[len(opened) :]]
        tables = [network.noisy.get(name) or network.cpt(name) for name in network.names(opened)]
        tables += [np.full(size, 1 / size) for size in copied]
        states: dict[Any, range] = {at: range(sizes[column]) for at, column in enumerate(columns)}
        self._part = pw.Network(states, parents, dict(enumerate(tables)))
        self._columns, self._of_copies = columns, self._part.parameters[len(self.entries) :]
        self._log_of_copies = sum(map(math.log, copied))
        self._as_floats = np.append(np.arange(float(max(sizes))), np.nan)
        self._plan: Plan | None = None
        with suppress(pw.TooLargeError):
            # A noisy plan may search again for each case, which needs the usual limit.
            limit: Any = {} if self._part.noisy else {"max_seconds": _MOST_SHARED_SECONDS}
            engine: Any = pw.engine(self._part, **limit)
            plan = engine.plan()
            self._plan = plan if plan.work <= _MOST_SHARED_WORK else None
        budget = (self._plan.work if self._plan else _MOST_SHARED_WORK) / _WORK_PER_LOOKUP
        is_worth_trying = budget > _LOOKUPS_PER_MEMBER * len(self._part.scope_members)
        self._budget = budget if is_worth_trying and not self._part.noisy else 0.0
        if self._budget:
            self._by_gaps = GapElimination(self._part)


def _one_by_one(
    engine: Any, cases: Floats, weights: Floats, counts: Floats, stopped: Event
) -> Floats:
    """Plan each case with its evidence; add to the counts, and return the logs."""
    logs = np.empty(len(cases))
    for row, case in enumerate(cases.tolist()):
        if stopped.is_set():
            raise CancelledError
        evidence = {at: int(code) for at, code in enumerate(case) if code == code}
        gradient = engine.plan(evidence).backward(row_weights=weights[row])
        logs[row] = gradient.log_evidence
        counts += gradient.counts
    return logs
