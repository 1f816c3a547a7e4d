"""Kernels for a part with one hidden variable, as in a hidden Markov model.

Such a step is one matrix and a few vectors, which take less time than interpreting its operations
does. Each kernel stands in for its namesake in `kernels`, and reads the same program.
"""

import math
from typing import Any

import numpy as np

from pgmweave.jit import inline, leaf_kernel
from pgmweave.toolkit import Floats, Ints
from pgmweave_dynamic.planning.layout import Program
from pgmweave_dynamic.running.kernels import PLAIN, TINY, Results, Steps, select

# Dividing holds up the next step, so a vector's sum is left to drift this far from 1.
_DRIFT = 1e-15


@inline
def _add_term(total: float, left: float, right: float, mode: int) -> float:
    if mode == PLAIN:
        return total + left * right
    return left + right if left + right > total else total


@inline
def _times(matrix: Floats, vector: Floats, out: Floats, mode: int) -> float:
    """Multiply a flat square matrix by a vector into `out`, and return about the sum of that.

    Rows go in pairs, which share the vector's loads. An odd last one is its own partner.
    """
    size, total = np.uint64(len(out)), 0.0
    for pair in range((len(out) + 1) // 2):
        upper, lower = np.uint64(2 * pair), np.uint64(min(2 * pair + 1, len(out) - 1))
        first = second = 0.0 if mode == PLAIN else -math.inf
        for at in range(size):
            first = _add_term(first, matrix[upper * size + np.uint64(at)], vector[at], mode)
            second = _add_term(second, matrix[lower * size + np.uint64(at)], vector[at], mode)
        out[upper], out[lower] = first, second
        total += first + second
    return total


@inline
def _weigh(program: Program, routine: Any, memory: Floats, vector: Floats) -> float:
    """Multiply by the step's vectors. Return the sum, or NaN if a result is close to underflow."""
    total = 0.0
    for at in range(routine.factors, routine.factors_end):
        factor = program.factors[at]
        address, total, least = program.addresses[factor.slot], 0.0, 1.0
        for state in range(np.uint64(len(vector))):
            vector[state] = product = vector[state] * memory[address]
            total, address = total + product, address + factor.stride
            least = product if product < least else least
        for state in range(len(vector) if least < TINY else 0):
            if 0 < vector[state] < TINY:
                return math.nan
    return total


@inline
def _divide(vector: Floats, total: float) -> None:
    scale = 1 / total if total else 0.0
    for state in range(len(vector)):
        vector[state] *= scale


@leaf_kernel
def run_forward(program: Program, steps: Steps, memory: Floats, mode: int, totals: Floats) -> bool:
    for row in range(len(totals)):
        routine, belief = select(program, steps, row), steps.beliefs[row + 1]
        if steps.is_first[steps.start + row]:
            belief[:] = 1.0 if mode == PLAIN else 0.0
        else:
            matrix = memory[program.addresses[routine.transposed] :]
            _times(matrix, steps.beliefs[row], belief, mode)
        if mode != PLAIN:
            totals[row] = _weigh_logs(program, routine, memory, belief)
            continue
        total, totals[row] = _weigh(program, routine, memory, belief), 0.0
        if math.isnan(total):
            return False
        if total < _DRIFT or row + 1 == len(totals) or steps.is_first[steps.start + row + 1]:
            _divide(belief, total)
            totals[row] = np.log(total)
    return True


@inline
def _weigh_logs(program: Program, routine: Any, memory: Floats, logs: Floats) -> float:
    """Add the step's vectors, and then take away and return the largest result."""
    for at in range(routine.factors, routine.factors_end):
        factor = program.factors[at]
        for state in range(np.uint64(len(logs))):
            logs[state] += memory[program.addresses[factor.slot] + np.uint64(state) * factor.stride]
    peak = -math.inf
    for state in range(len(logs)):
        peak = logs[state] if logs[state] > peak else peak
    for state in range(len(logs) if peak > -math.inf else 0):
        logs[state] -= peak
    return peak


@leaf_kernel
def run_backward(
    program: Program, steps: Steps, memory: Floats, mode: int, future: Floats, results: Results
) -> bool:
    size, later = len(future), program.routines[0]
    column = np.int64(program.addresses[program.readings[0].place])
    weighed = memory[program.addresses[later.future] :][:size]
    for row in range(len(steps.beliefs) - 2, -1, -1):
        routine, belief = select(program, steps, row), steps.beliefs[row + 1]
        total = 0.0
        for state in range(size):
            total += belief[state] * future[state]
        scale, shares = 1 / total, results.sums[column + row * results.stride :]
        for state in range(size):
            weighed[state], shares[state] = future[state], belief[state] * future[state] * scale
        if not routine.goes_back:
            future[:] = 1.0
        elif math.isnan(_weigh(program, routine, memory, weighed)):
            return False
        else:
            total = _times(memory[program.addresses[routine.matrix] :], weighed, future, PLAIN)
            if not _DRIFT < total < 1 / _DRIFT:
                _divide(future, total)
    return True


@leaf_kernel
def trace_back(
    program: Program, steps: Steps, memory: Floats, chances: Floats, picks: Ints, states: Floats
) -> None:
    state, size = picks[-1], steps.beliefs.shape[1]
    for row in range(len(steps.beliefs) - 2, -1, -1):
        routine = select(program, steps, row)
        state = steps.beliefs[row + 1].argmax() if state < 0 else state
        states[program.readings[routine.readings].place, steps.start + row] = state
        if steps.is_first[steps.start + row]:
            state = -1
            continue
        moves = memory[np.int64(program.addresses[routine.transposed]) + state * size :]
        peak = -math.inf
        for before in range(size):
            log = steps.beliefs[row, before] + moves[before]
            state, peak = (before, log) if log > peak else (state, peak)
    picks[-1] = state
