"""Marginal MAP: likely starts, each improved one variable at a time. Nothing is proven."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from pgmweave import BestFound, Findings, ImpossibleEvidenceError, TooLargeError
from pgmweave_anytime.budget import Budget
from pgmweave_anytime.queries.evidence import log_evidence
from pgmweave_anytime.queries.posteriors import Posterior
from pgmweave_anytime.queries.survey import undecided
from pgmweave_hugin import HuginEngine

_STARTS = 8


def marginal_map(
    findings: Findings,
    targets: Sequence[int],
    budget: Budget,
    rng: np.random.Generator,
    exact: HuginEngine | None,
) -> BestFound:
    """`exact` does the sums given the targets. If it cannot, scores are estimates."""
    posterior = Posterior(findings, targets, budget.share(0.4), rng)
    flat, draws = posterior.likely_draws(_STARTS)
    upper = posterior.survey.upper
    del posterior
    modes = [int(flat[findings.model.state_slices[at]].argmax()) for at in targets]
    starts = dict.fromkeys(map(tuple, [modes, *(draw[list(targets)].tolist() for draw in draws)]))
    best: tuple[float, Sequence[int]] = -math.inf, ()
    for number, start in enumerate(starts):
        states, score = dict(zip(targets, start, strict=True)), None
        if exact:
            with suppress(TooLargeError):
                score = _climb(findings, states, exact, budget)
        if score is None:
            exact, part = None, budget.share(1 / min(3, len(starts) - number))
            score = log_evidence(findings.observing(states), part, rng).estimate
            score += findings.observing(states).log_weight - findings.log_weight
        best = max(best, (score, tuple(states.values())))
        if best[0] > -math.inf and not budget.left:
            break
    if best[0] == -math.inf:
        raise undecided()
    return BestFound(best[1], best[0], upper, exact=False)


def _climb(findings: Findings, states: dict[int, int], exact: HuginEngine, budget: Budget) -> float:
    """Move each of `states` to its mode given the others, while that helps; return the score."""
    slices, has_moved = findings.model.state_slices, True
    try:
        while has_moved:
            has_moved = False
            for target, state in states.items():
                if not budget.left:
                    break
                others = {at: code for at, code in states.items() if at != target}
                chances = exact.compute_marginals(findings.observing(others), [target])[
                    slices[target]
                ]
                if chances.max() > chances[state] * (1 + 1e-9):
                    states[target], has_moved = int(chances.argmax()), True
        given = findings.observing(states)
        return exact.compute_log_evidence(given) + given.log_weight - findings.log_weight
    except ImpossibleEvidenceError:
        return -math.inf
