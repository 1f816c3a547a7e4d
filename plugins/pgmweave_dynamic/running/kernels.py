"""Repeating one step's program along the rows of a table, forward and backward.

Tables live in one `memory`, and are known by slots in `addresses`. Observations move the addresses
of the inputs. `cases` has a row for each variable, and `is_first` marks the steps that start a
sequence. Row i of `beliefs` is the belief before step `start + i`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pgmweave.jit import inline, leaf, leaf_kernel
from pgmweave.toolkit import Bools, Floats, Ints
from pgmweave_dynamic.planning.layout import Program

#: Sums of probabilities, sums of their logarithms, and maxima of their logarithms.
PLAIN, LOGS, MAXIMA = 0, 1, 2
#: While every number is 0 or above this, no product of three can underflow.
TINY = 1e-95


class Steps(NamedTuple):
    """Some consecutive steps of a table, and the beliefs before and after each."""

    cases: Floats
    is_first: Bools
    start: int
    beliefs: Floats


@inline
def _multiply(program: Program, operation: Any, memory: Floats) -> bool:
    """Run an operation on probabilities, and say whether a result came close to underflow."""
    lefts, rights, addresses = program.left_offsets, program.right_offsets, program.addresses
    left, right = addresses[operation.left], addresses[operation.right]
    out, cells, terms, end = (
        addresses[operation.out],
        operation.cells,
        operation.terms,
        operation.end,
    )
    is_tiny, last = False, end - np.uint64(1)
    for cell in range(cells, terms):
        left_cell, right_cell = left + lefts[cell], right + rights[cell]
        total = memory[left_cell] * memory[right_cell]
        if last > terms:
            total += memory[left_cell + lefts[last]] * memory[right_cell + rights[last]]
            for term in range(terms + np.uint64(1), last):
                total += memory[left_cell + lefts[term]] * memory[right_cell + rights[term]]
        memory[out + np.uint64(cell) - cells] = total
        is_tiny |= (total > 0) & (total < TINY)
    return is_tiny


@inline
def _log_term(program: Program, operation: Any, memory: Floats, cell: Any, term: Any) -> float:
    lefts, rights, addresses = program.left_offsets, program.right_offsets, program.addresses
    left = addresses[operation.left] + lefts[cell] + lefts[term]
    log: float = memory[left] + memory[addresses[operation.right] + rights[cell] + rights[term]]
    return log


@leaf
def _add_logs(program: Program, operation: Any, memory: Floats, mode: int) -> None:
    out = program.addresses[operation.out]
    for cell in range(operation.cells, operation.terms):
        peak = -math.inf
        for term in range(operation.terms, operation.end):
            peak = max(peak, _log_term(program, operation, memory, cell, term))
        if mode == LOGS and peak > -math.inf and operation.end > operation.terms + np.uint64(1):
            total = 0.0
            for term in range(operation.terms, operation.end):
                total += math.exp(_log_term(program, operation, memory, cell, term) - peak)
            peak += math.log(total)
        memory[out + np.uint64(cell) - operation.cells] = peak


@inline
def _run(program: Program, first: Any, end: Any, memory: Floats, mode: int) -> bool:
    is_tiny = False
    for at in range(first, end):
        if mode == PLAIN:
            is_tiny |= _multiply(program, program.operations[at], memory)
        else:
            _add_logs(program, program.operations[at], memory, mode)
    return is_tiny


@inline
def _load(source: Floats, memory: Floats, address: Any) -> None:
    for at in range(len(source)):
        memory[address + np.uint64(at)] = source[at]


@inline
def select(program: Program, steps: Steps, row: int) -> Any:
    """Enter a step's observations, and return its routine."""
    step = steps.start + row
    routine = program.routines[1 if steps.is_first[step] else 0]
    for at in range(routine.selectors, routine.selectors_end):
        selector = program.selectors[at]
        cell = steps.cases[selector.variable, np.uint64(step) - selector.lag]
        code = selector.unseen if math.isnan(cell) else np.uint64(int(cell))
        program.addresses[selector.slot] = (
            program.addresses[selector.source] + code * selector.stride
        )
    return routine


@inline
def _begin(program: Program, steps: Steps, row: int, memory: Floats) -> Any:
    """As `select`, and enter the belief before the step too."""
    routine = select(program, steps, row)
    if not steps.is_first[steps.start + row]:
        _load(steps.beliefs[row], memory, program.addresses[routine.past])
    return routine


@inline
def _normalise(source: Floats, target: Floats, mode: int) -> float:
    """Copy a table so that it sums to 1, unless it is all zero. Return the sum, or its log."""
    if mode == PLAIN:
        total = 0.0
        for at in range(len(target)):
            total += source[at]
        scale = 1 / total if total else 0.0
        for at in range(len(target)):
            target[at] = source[at] * scale
        return total
    return _normalise_logs(source, target, mode)


@leaf
def _normalise_logs(source: Floats, target: Floats, mode: int) -> float:
    peak = -math.inf
    for at in range(len(target)):
        peak = max(peak, source[at])
    if mode == LOGS and peak > -math.inf:
        total = 0.0
        for at in range(len(target)):
            total += math.exp(source[at] - peak)
        peak += math.log(total)
    for at in range(len(target)):
        target[at] = source[at] - peak if peak > -math.inf else peak
    return peak


@leaf_kernel
def run_forward(program: Program, steps: Steps, memory: Floats, mode: int, totals: Floats) -> bool:
    """Fill in the beliefs, and each step's log probability. False if plain is unsafe."""
    for row in range(len(totals)):
        routine = _begin(program, steps, row, memory)
        if _run(program, routine.forward, routine.backward, memory, mode):
            return False
        belief = memory[program.addresses[routine.belief] :]
        total = _normalise(belief, steps.beliefs[row + 1], mode)
        totals[row] = np.log(total) if mode == PLAIN else total
    return True


class Results(NamedTuple):
    """Each step's readings are written `stride` further on; or, with `weights`, summed."""

    sums: Floats
    stride: int
    weights: Floats


@leaf_kernel
def run_backward(
    program: Program, steps: Steps, memory: Floats, mode: int, future: Floats, results: Results
) -> bool:
    """Take the readings, while `future` moves from after the last step to before the first."""
    size, is_summed = len(future), len(results.weights) > 0
    if is_summed:
        results.sums.fill(0.0)
    for row in range(len(steps.beliefs) - 2, -1, -1):
        routine = _begin(program, steps, row, memory)
        _load(steps.beliefs[row + 1], memory, program.addresses[routine.belief])
        _load(future, memory, program.addresses[routine.future])
        if _run(program, routine.backward, routine.backward_end, memory, mode):
            return False
        for at in range(routine.readings, routine.readings_end):
            reading = program.readings[at]
            shares = memory[program.addresses[reading.slot] :][: reading.size]
            _normalise(shares, shares, mode)
            sums = results.sums[np.int64(program.addresses[reading.place]) + row * results.stride :]
            for cell in range(len(shares)):
                share = shares[cell] if mode == PLAIN else math.exp(shares[cell])
                sums[cell] = sums[cell] + results.weights[row] * share if is_summed else share
        if routine.goes_back:
            _normalise(memory[program.addresses[routine.earlier] :], future, mode)
        else:
            for cell in range(size):
                future[cell] = 1.0 if mode == PLAIN else 0.0
    return True


@leaf
def _pick_term(program: Program, operation: Any, memory: Floats, cell: Any, chance: float) -> Any:
    """Return the largest term of a cell; or, for a `chance` from 0 to 1, draw one."""
    total = memory[program.addresses[operation.out] + cell - operation.cells]
    picked, peak, share = operation.terms, -math.inf, 0.0
    for term in range(operation.terms, operation.end):
        log = _log_term(program, operation, memory, cell, term)
        if chance < 0 and log > peak:
            picked, peak = np.uint64(term), log
        elif 0 <= share <= chance and log > -math.inf:
            picked, share = np.uint64(term), share + math.exp(log - total)
    return picked


@leaf
def _pick_cell(logs: Floats, chance: float) -> int:
    picked, share = 0, 0.0
    for cell in range(len(logs)):
        if chance < 0 and logs[cell] > logs[picked]:
            picked = cell
        elif 0 <= share <= chance and logs[cell] > -math.inf:
            picked, share = cell, share + math.exp(logs[cell])
    return picked


@leaf_kernel
def trace_back(
    program: Program, steps: Steps, memory: Floats, chances: Floats, picks: Ints, states: Floats
) -> None:
    """Fill in the most probable `states`; or draw them, if there are `chances` for each step.

    `picks` has the chosen cell of each slot, and last that of the next step's past, or -1.
    """
    mode = LOGS if chances.size else MAXIMA
    lefts, rights = program.left_offsets, program.right_offsets
    for row in range(len(steps.beliefs) - 2, -1, -1):
        routine = _begin(program, steps, row, memory)
        _run(program, routine.forward, routine.backward, memory, mode)
        if picks[-1] < 0:
            picks[-1] = _pick_cell(
                steps.beliefs[row + 1], chances[row, -1] if chances.size else -1.0
            )
        picks[routine.belief] = picks[-1]
        for at in range(np.int64(routine.backward) - 1, np.int64(routine.forward) - 1, -1):
            operation = program.operations[at]
            cell = operation.cells + np.uint64(picks[operation.out])
            chance = chances[row, at] if chances.size else -1.0
            term = _pick_term(program, operation, memory, cell, chance)
            picks[operation.left] = lefts[cell] + lefts[term]
            picks[operation.right] = rights[cell] + rights[term]
        for at in range(routine.readings, routine.readings_end):
            reading = program.readings[at]
            states[reading.place, steps.start + row] = picks[reading.slot] % np.int64(reading.size)
        picks[-1] = -1 if steps.is_first[steps.start + row] else picks[routine.past]
