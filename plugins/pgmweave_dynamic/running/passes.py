"""Running a part's program over a table, a block of steps at a time.

A block runs in plain numbers, and again in logarithms if any came near underflow. Between blocks
all is logarithms. Where the beliefs of all steps would not fit, only each block's first is kept.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from pgmweave import check_memory, memory_limit
from pgmweave.jit import interpreted_at_first
from pgmweave.toolkit import ALWAYS_AVAILABLE, Bools, Floats, Ints, check_interrupt
from pgmweave_dynamic.planning.program import Part
from pgmweave_dynamic.running import chain, kernels
from pgmweave_dynamic.running.kernels import LOGS, MAXIMA, PLAIN, TINY, Results, Steps

# A block takes about so many multiplications, which is well under a second even in logarithms.
_BLOCK_WORK, _BLOCK_ENTRIES = 5e7, 1 << 16
_MOST_KEPT_BYTES = 1 << 28
_NONE = np.empty(0)


class Block(NamedTuple):
    steps: Steps
    is_plain: bool

    def in_logs(self) -> Steps:
        return (
            self.steps._replace(beliefs=_log(self.steps.beliefs)) if self.is_plain else self.steps
        )

    def last(self) -> Floats:
        belief: Floats = self.steps.beliefs[-1]
        return _log(belief) if self.is_plain else belief.copy()


class Machine:
    """A part with numbers and memory of its own, for one thread."""

    def __init__(self, part: Part, numbers: Floats, maximise: bool = False) -> None:
        self.part, self._maximise = part, maximise
        self._program = part.program._replace(addresses=part.program.addresses.copy())
        self._plain = np.ones(part.room)
        self._plain[: len(part.places)] = numbers[part.places]
        self._logs = _log(self._plain)
        self._may_be_plain = not maximise and _is_safe(self._logs)

    @property
    def _kernels(self) -> Any:
        return chain if self.part.is_chain else kernels

    @interpreted_at_first
    def forward(
        self, cases: Floats, is_first: Bools, rows: range, belief: Floats
    ) -> tuple[Block, Floats]:
        """Return the beliefs over some steps, and the log probability of each given its past."""
        steps = Steps(cases, is_first, rows.start, np.empty((len(rows) + 1, len(belief))))
        totals = np.empty(len(rows))
        if self._may_be_plain and _is_safe(belief):
            steps.beliefs[0] = np.exp(belief)
            if self._kernels.run_forward(self._program, steps, self._plain, PLAIN, totals):
                return Block(steps, is_plain=True), totals
        steps.beliefs[0] = belief
        if self._maximise:
            self._kernels.run_forward(self._program, steps, self._logs, MAXIMA, totals)
        else:
            kernels.run_forward(self._program, steps, self._logs, LOGS, totals)
        return Block(steps, is_plain=False), totals

    @interpreted_at_first
    def backward(self, block: Block, future: Floats, results: Results) -> Floats:
        """Take a block's readings, and return the future as seen from before it."""
        if block.is_plain and _is_safe(future):
            plain = np.exp(future)
            if self._kernels.run_backward(
                self._program, block.steps, self._plain, PLAIN, plain, results
            ):
                return _log(plain)
        future = future.copy()
        kernels.run_backward(self._program, block.in_logs(), self._logs, LOGS, future, results)
        return future

    @interpreted_at_first
    def trace(self, block: Block, cell: int, chances: Floats, states: Floats) -> int:
        """Fill in a block's states, given the cell of its last belief. Return that of its first."""
        picks: Ints = np.full(len(self._program.addresses) + 1, cell)
        self._kernels.trace_back(self._program, block.in_logs(), self._logs, chances, picks, states)
        return int(picks[-1])


class Pass:
    """The forward pass of a machine over a whole table, from which backward passes start.

    Args:
        share: How much of the memory it may take to keep beliefs for a way back.
        logs: Gets the log probability of each step's evidence given its past added to it.
        advance: Is told each piece of work done.
    """

    def __init__(
        self,
        machine: Machine,
        cases: Floats,
        is_first: Bools,
        max_memory: float | None,
        share: float,
        logs: Floats,
        advance: Callable[[float], object],
    ) -> None:
        self._machine, self._table, self._advance = machine, (cases, is_first), advance
        part, count = machine.part, len(is_first)
        length = max(int(_BLOCK_WORK / (part.work + part.belief)), 1)
        needed = 8 * part.belief * count
        is_small = not share or (max_memory is None and needed <= ALWAYS_AVAILABLE * share)
        room = needed if is_small else share * min(memory_limit(max_memory) / 2, _MOST_KEPT_BYTES)
        if needed > room or not share:
            # Short blocks use the same memory again, which is also quicker than new memory.
            between = math.isqrt(count) if share else 1
            length = min(length, max(between, _BLOCK_ENTRIES // part.belief))
            needed = 8 * part.belief * (3 * min(length, count) + bool(share) * count // length)
            check_memory(needed, f"a pass over {count:,} steps", max_memory)
        self._saved: list[tuple[range, Block | Floats]] = []
        belief = np.zeros(part.belief)
        for start in range(0, count, length):
            rows = range(start, min(start + length, count))
            block, totals = machine.forward(*self._table, rows, belief)
            logs[start : rows.stop] += totals
            if share:
                self._saved.append((rows, block if 8 * part.belief * count <= room else belief))
            belief = block.last()
            self._done(rows)

    def write_posteriors(self, posteriors: Floats) -> None:
        """Fill in this part's columns."""
        future = np.zeros(self._machine.part.belief)
        for rows, block in self._backwards() if len(self._machine.part.program.readings) else ():
            cells = posteriors[rows.start : rows.stop].reshape(-1)
            future = self._machine.backward(
                block, future, Results(cells, posteriors.shape[1], _NONE)
            )

    def add_counts(self, weights: Floats, counts: Floats) -> None:
        """Add how often each of the model's parameters is expected to be used."""
        places, future = self._machine.part.places, np.zeros(self._machine.part.belief)
        for rows, block in self._backwards():
            results = Results(np.empty(len(places)), 0, weights[rows.start : rows.stop])
            future = self._machine.backward(block, future, results)
            counts += np.bincount(places, results.sums, len(counts))[: len(counts)]

    def write_states(self, states: Floats, rng: np.random.Generator | None) -> None:
        """Fill in this part's hidden states: the most probable, or a draw."""
        cell, width = -1, len(self._machine.part.program.operations) + 1
        for rows, block in self._backwards():
            chances = rng.random((len(rows), width)) if rng else np.empty((0, 0))
            cell = self._machine.trace(block, cell, chances, states)

    def _backwards(self) -> Iterator[tuple[range, Block]]:
        while self._saved:
            rows, saved = self._saved.pop()
            if not isinstance(saved, Block):
                saved, _ = self._machine.forward(*self._table, rows, saved)
            yield rows, saved
            self._done(rows)

    def _done(self, rows: range) -> None:
        check_interrupt()
        self._advance(len(rows) * self._machine.part.work)


def _log(numbers: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(numbers)


def _is_safe(logs: Floats) -> bool:
    return not ((logs > -math.inf) & (logs < math.log(TINY))).any()
