"""Belief propagation in a tree of hidden variables, on a block of rows, by matrix products.

Beliefs and messages are single-precision arrays shaped (nodes, states, rows). Node 0 is the root,
parents come before children, and `transitions[node - 1]` is P(node's state | parent's state).
"""

import math

import numpy as np

from pgmweave.jit import inline, kernel, subkernel
from pgmweave.toolkit import Floats, Ints
from pgmweave_learn.data.families import Reals

# Keeps products clear of zero and of subnormal numbers, which are slow.
_FLOOR = np.float32(1e-14)
_LOG_FLOOR = np.float32(math.log(_FLOOR))
_TAYLOR = tuple(np.float32(1 / math.factorial(power) / 32**power) for power in range(9, -1, -1))


@kernel
def emit(coefficients: Reals, starts: Ints, block: Reals, beliefs: Reals) -> None:
    """Set each node's beliefs to the log-likelihoods of its own features of `block`."""
    for node in range(len(beliefs)):
        start, end = starts[node], starts[node + 1]
        np.dot(coefficients[start:end].T, block[start:end], beliefs[node])


@kernel
def collect(starts: Ints, block: Reals, posteriors: Reals, sums: Reals) -> None:
    """Set `sums` to each feature's sum over the rows, weighted by its node's posterior."""
    for node in range(len(posteriors)):
        start, end = starts[node], starts[node + 1]
        np.dot(block[start:end], posteriors[node].T, sums[start:end])


@kernel
def upward(
    parents: Ints, prior: Reals, transitions: Reals, beliefs: Reals, messages: Reals
) -> Floats:
    """Turn log-likelihoods into beliefs given all below, and return each row's log-likelihood."""
    rows = beliefs.shape[2]
    log_scale, scratch = np.zeros(rows), np.empty(rows, np.float32)
    for node in range(len(beliefs)):
        _exponentiate(beliefs[node], log_scale, scratch)
    for node in range(len(beliefs) - 1, 0, -1):
        np.dot(transitions[node - 1], beliefs[node], messages[node])
        _absorb(beliefs[parents[node]], messages[node], log_scale, scratch)
    for state in range(len(prior)):
        for row in range(rows):
            messages[0, state, row] = prior[state]
    _absorb(beliefs[0], messages[0], log_scale, scratch)
    return log_scale


@kernel
def downward(
    parents: Ints, transitions: Reals, beliefs: Reals, messages: Reals, pairs: Reals
) -> None:
    """Turn beliefs into posteriors, scaled as the root's are.

    `pairs` times `transitions` is then the expected count of each transition.
    """
    _, states, rows = beliefs.shape
    from_above = messages[0]
    for node in range(1, len(beliefs)):
        ratio, above, belief = messages[node], beliefs[parents[node]], beliefs[node]
        for state in range(states):
            for row in range(rows):
                ratio[state, row] = above[state, row] / ratio[state, row]
        np.dot(ratio, belief.T, pairs[node - 1])
        np.dot(transitions[node - 1].T, ratio, from_above)
        for state in range(states):
            for row in range(rows):
                belief[state, row] *= from_above[state, row]


@kernel
def normalise_rows(joint: Reals, intercepts: Reals) -> Floats:
    """Turn logs, plus `intercepts`, into each row's shares. Return the logs of the rows' totals."""
    log_totals = np.empty(len(joint))
    for at in range(len(joint)):
        row, peak, total = joint[at], np.float32(-1e38), np.float32(0)
        for column in range(len(row)):
            row[column] += intercepts[column]
            peak = row[column] if row[column] > peak else peak
        for column in range(len(row)):
            exponent = row[column] - peak
            row[column] = _exp(exponent if exponent > _LOG_FLOOR else _LOG_FLOOR)
            total += row[column]
        for column in range(len(row)):
            row[column] *= np.float32(1) / total
        log_totals[at] = peak + math.log(total)
    return log_totals


@inline
def _exp(exponent: np.float32) -> np.float32:
    """Return e to a power from -32 to 0, to five digits, by arithmetic that vectorises."""
    root = np.float32(0)
    for coefficient in _TAYLOR:
        root = root * exponent + coefficient
    for _ in range(5):
        root *= root
    return root


@subkernel
def _exponentiate(belief: Reals, log_scale: Floats, peaks: Reals) -> None:
    states, rows = belief.shape
    for row in range(rows):
        peaks[row] = belief[0, row]
    for state in range(1, states):
        for row in range(rows):
            peaks[row] = belief[state, row] if belief[state, row] > peaks[row] else peaks[row]
    for state in range(states):
        for row in range(rows):
            exponent = belief[state, row] - peaks[row]
            belief[state, row] = _exp(exponent if exponent > _LOG_FLOOR else _LOG_FLOOR)
    for row in range(rows):
        log_scale[row] += peaks[row]


@subkernel
def _absorb(belief: Reals, message: Reals, log_scale: Floats, totals: Reals) -> None:
    """Multiply a message into a belief, and normalise it."""
    states, rows = belief.shape
    for row in range(rows):
        totals[row] = 0
    for state in range(states):
        for row in range(rows):
            totals[row] += belief[state, row] * message[state, row]
    for row in range(rows):
        log_scale[row] += math.log(totals[row])
        totals[row] = np.float32(1) / totals[row]
    for state in range(states):
        for row in range(rows):
            belief[state, row] = belief[state, row] * message[state, row] * totals[row] + _FLOOR
