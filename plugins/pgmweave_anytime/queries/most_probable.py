"""The MPE: toulbar2 in its own process, and meanwhile the exact engine, a beam and annealing."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np
from joblib import cpu_count

from pgmweave import BestFound, Findings, MissingExtraError, TooLargeError
from pgmweave.toolkit import Ints
from pgmweave_anytime.buckets.beam import Beam, have_met, is_affordable
from pgmweave_anytime.budget import Budget
from pgmweave_anytime.chains.annealing import Annealer
from pgmweave_anytime.chains.particles import FIRST_COUNT, Particles
from pgmweave_anytime.estimates import FAILED
from pgmweave_anytime.problem import Problem, reduced
from pgmweave_anytime.queries.posteriors import Posterior
from pgmweave_anytime.queries.survey import undecided
from pgmweave_hugin import HuginEngine
from pgmweave_toulbar2 import Search

# If toulbar2 must share one core with our own search, that stops after this share of the time.
_OWN_SHARE = 0.4
_FIRST_SWEEPS, _TRIES = 16, 30
# Cooling from this power only climbs to the nearest peak.
_GREEDY, _GREEDY_SWEEPS = 10.0, 2


class _Record:
    """The best assignment so far, always scored here in float64."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.states = problem, np.zeros(len(problem.domains), np.int64)
        self.score, self.is_proven = problem.score(self.states), False
        self.upper = problem.constant + math.fsum(logs.max() for _, logs in problem.factors)

    def offer(self, states: Ints) -> None:
        if (score := self.problem.score(states)) >= self.score:
            self.states, self.score = states, score

    def offer_codes(self, codes: Sequence[int]) -> None:
        """As `offer`, for states numbered as in the network."""
        pairs = zip(self.problem.domains, codes, strict=True)
        self.offer(np.array([domain.searchsorted(code) for domain, code in pairs], np.int64))

    def bound(self, upper: float) -> None:
        self.upper = min(self.upper, upper)

    @property
    def is_settled(self) -> bool:
        return self.is_proven or have_met(self.score, self.upper)


def most_probable(
    findings: Findings,
    targets: Sequence[int],
    budget: Budget,
    rng: np.random.Generator,
    exact: HuginEngine | None,
    use_toulbar2: bool,
) -> BestFound:
    network: Any = findings.model
    record = _Record(problem := reduced(network, findings, range(len(network.variables))))
    with ExitStack() as stack:
        search = None
        if use_toulbar2 and not problem.noisy:
            with suppress(MissingExtraError):
                job = problem.sizes, problem.factors, budget.left, budget.memory
                search = stack.enter_context(Search(*job))
        if exact:
            with suppress(TooLargeError):
                codes = list(exact.compute_map(findings, targets))
                known = dict(zip(targets, codes, strict=True)) | findings.observed
                record.offer_codes([known[at] for at in problem.positions])
                return BestFound(codes, record.score, record.score, exact=True)
        own = _beside(search, budget) if search else budget
        if problem.noisy:
            _start_from_draws(record, findings, budget.share(0.4), rng)
        steps = _improvements(record, findings, own, rng)
        for _ in steps:
            if record.is_settled or not own.left or (search and search.is_done):
                break
        if search and not record.is_settled:
            outcome = search.finish(budget.clock)
            if outcome.states is not None:
                record.offer(np.array(outcome.states, np.int64))
            record.bound(problem.constant + outcome.upper_bound)
            record.is_proven = outcome.is_proven
    while not record.is_settled and budget.left:
        next(steps)
    if record.score == -math.inf:
        raise findings.impossible() if record.upper == -math.inf else undecided()
    codes = [int(problem.domains[at][record.states[at]]) for at in targets]
    return BestFound(codes, record.score, record.upper, record.is_settled)


def _beside(search: Search, budget: Budget) -> Budget:
    """Return the budget for our own search, which runs out as soon as toulbar2 has a proof."""

    def clock() -> float:
        return budget.end if search.is_done and search.finish().is_proven else budget.clock()

    return replace(budget.share(1.0 if cpu_count() > 1 else _OWN_SHARE), clock=clock)


def _improvements(
    record: _Record, findings: Findings, budget: Budget, rng: np.random.Generator
) -> Iterator[None]:
    """Improve the record without end, and yield often."""
    problem, seconds = record.problem, budget.left
    annealer, starts = Annealer(problem, rng), _starts(record, findings, budget, rng)
    next(starts)
    record.offer(annealer.cool(record.states, _GREEDY, _GREEDY_SWEEPS, budget))
    if not problem.noisy and is_affordable(problem, budget):
        # A rough beam first, so that an easy problem is settled without waiting for a fine one.
        for share in (0.02, 0.4):
            beam = Beam(problem, budget.share(share, 0.8), rng, maximise=True)
            for lower, upper in beam.brackets(budget.share(min(3 * share, 0.6))):
                if lower > record.score:
                    record.offer(beam.path())
                record.bound(upper)
                yield
            del beam
    sweeps = _FIRST_SWEEPS
    while True:
        next(starts)
        start = budget.clock()
        record.offer(annealer.cool(record.states, math.exp(rng.uniform(-2.5, 1)), sweeps, budget))
        if budget.clock() - start < seconds / _TRIES / 2:
            sweeps = min(2 * sweeps, annealer.longest)
        yield


def _starts(
    record: _Record, findings: Findings, budget: Budget, rng: np.random.Generator
) -> Iterator[None]:
    """Until some state is consistent, draw along the arcs, which no zero but evidence can stop."""
    if findings.model.kind == "bayesian" and record.score == -math.inf:
        particles = Particles(record.problem, findings, 0.1 * budget.memory, rng)
        count = FIRST_COUNT
        while record.score == -math.inf:
            start = budget.clock()
            if (run := particles.run(count, 1)) is not FAILED:
                record.offer(run.draws[:, 0])
            if budget.clock() - start < budget.left / _TRIES:
                count = min(2 * count, particles.most)
            yield
    yield from repeat(None)


def _start_from_draws(
    record: _Record, findings: Findings, budget: Budget, rng: np.random.Generator
) -> None:
    """With noisy nodes a beam cannot maximise. It can draw, and its sum bounds the maximum."""
    problem = record.problem
    posterior = Posterior(findings, problem.positions, budget, rng)
    with suppress(TooLargeError):
        for codes in posterior.likely_draws(4)[1]:
            record.offer_codes(codes.tolist())
    record.bound(posterior.survey.upper)
