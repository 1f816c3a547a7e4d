"""Asking for marginals a few at a time, where asking for them together makes the tree wide.

An unobserved leaf marries its parents only for the sake of its own marginal. A diagnosis network
with hundreds of such leaves can be far too wide as a whole, though each one alone is easy.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from pgmweave.arrays import Bools, Ints
from pgmweave_hugin.costs import planning_cost
from pgmweave_hugin.problem import Source
from pgmweave_hugin.question import EVIDENCE, SOME_MARGINALS, Question


def barren_leaves(source: Source, relevant: Bools, above_findings: Bools) -> list[int]:
    """Return the `relevant` variables that have neither findings nor relevant children."""
    starts, members = source.tables.scopes
    is_parent = np.repeat(relevant, np.diff(starts))
    is_parent[starts[1:] - 1] = False
    leaves = relevant & ~above_findings
    leaves[members[is_parent]] = False
    return leaves.nonzero()[0].tolist()


def split(
    codes: Ints,
    leaves: Sequence[int],
    relevant: Callable[[Question], Bools],
    tree_size: Callable[[Question], float],
    budget: float,
) -> list[Question]:
    """Return questions for the marginals of `leaves` and all their ancestors; none if too costly.

    The leaves are halved until a group's tree is about as cheap as the evidence makes any tree.
    """
    planning = planning_cost(int(np.count_nonzero(relevant(EVIDENCE))))
    least = tree_size(EVIDENCE) + 4 * planning
    unanswered, parts, waiting = codes < 0, [], _halves(leaves)
    while waiting:
        group = waiting.pop()
        cost = tree_size(Question(SOME_MARGINALS, group)) + planning
        if len(group) > 1 and cost > least * math.sqrt(len(group)):
            waiting += _halves(group)
            cost = planning
        else:
            answered = relevant(Question(SOME_MARGINALS, group)) & unanswered
            unanswered &= ~answered
            parts.append(Question(SOME_MARGINALS, answered.nonzero()[0].tolist()))
        budget -= cost
        if budget < least * len(waiting):
            return []
    return parts


def _halves(group: Sequence[int]) -> list[Sequence[int]]:
    return [group[len(group) // 2 :], group[: len(group) // 2]]
