"""Planning and running a query without returning to Python, whose calls can cost more than both."""

import math

import numpy as np

from pgmweave.arrays import Floats, Ints
from pgmweave.jit import kernel
from pgmweave_hugin.assembly import outline_of, write_program
from pgmweave_hugin.problem import Source, reduce, relevant_tables
from pgmweave_hugin.propagation import propagate
from pgmweave_hugin.question import MAX_JOINTS
from pgmweave_hugin.traceback import trace
from pgmweave_hugin.triangulation import QUERY_EFFORT, eliminate


@kernel
def plan_and_run(
    source: Source,
    rule: int,
    given_ranks: Ints,
    most_entries: float,
    most_bytes: float,
    goal: int,
    asked: Ints,
    codes: Ints,
    weights: Floats,
    mode: int,
    results: Floats,
    best: Ints,
) -> float:
    """Return ln P(e), or NaN if the tree passes a limit or `mode` is not enough.

    Unless it is empty, `best` (variables, 1) gets the most probable states.
    """
    tables, maximise = source.tables, goal == MAX_JOINTS
    problem = reduce(source, goal, asked, codes, relevant_tables(source, goal, asked, codes))
    if not problem.possible:
        return -math.inf
    states, scopes, stages = problem.states, problem.inputs, problem.stages
    found = eliminate(states, scopes, rule, QUERY_EFFORT, stages, given_ranks, 1.0, most_entries)
    if found.entries > most_entries:
        return math.nan
    outline = outline_of(problem, found)
    if outline.needed > most_bytes:
        return math.nan
    # Not a constant, for which numba would compile the kernels a second time.
    memory, no = np.empty(outline.entries), goal < 0
    steps, loops, offsets, layout, inputs, slots, cells = write_program(
        tables, problem, outline, not maximise, memory, no
    )
    program = steps, loops, offsets, layout, inputs, slots, cells
    log_total = propagate(*program, weights, mode, maximise, codes, memory, results)
    if len(best) and log_total > -math.inf:
        remaining = problem.domains.states
        shape = outline.forest, outline.one, found.order, tables.state_starts, remaining
        trace(*shape, memory, best.shape[1], no, not maximise, np.empty((0, 0)), best)
    return log_total
