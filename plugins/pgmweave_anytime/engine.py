"""The engine `anytime`."""

import itertools
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, cast

import numpy as np

import pgmweave as pw
from pgmweave import BestFound, Engine, Estimate, Findings, Network, TooLargeError
from pgmweave.jit import stop_interpreting
from pgmweave.toolkit import (
    Evidence,
    Floats,
    Likelihoods,
    check_keyed,
    positive_number,
    random_generator,
)
from pgmweave_anytime.budget import Budget, started
from pgmweave_anytime.queries import posteriors
from pgmweave_anytime.queries.evidence import LogEvidence, log_evidence
from pgmweave_anytime.queries.marginal_map import marginal_map
from pgmweave_anytime.queries.most_probable import most_probable
from pgmweave_anytime.queries.survey import undecided
from pgmweave_hugin import HuginEngine

# The exact engine may plan for this share of the time. Its estimates are rough.
_EXACT_SHARE, _QUICK_SHARE = 0.8, 0.05
# The rest is for putting the answer together.
_WORKING_SHARE = 0.96
# Approximating gets this much, however late the exact engine gave up.
_LEAST_SHARE = 0.25
_REMEMBERED_CASES = 64
# A joint's running sums, with their temporaries.
_COPIES_OF_A_JOINT = 32


class Chance(float):
    """A probability, with an estimate of its absolute `error`: 0 if it is exact."""

    error = 0.0


class AnytimeEngine(Engine[Network]):
    """Exact where that fits the budget, and otherwise approximate, with a stated error.

    Args:
        seconds: The time for each query.
        max_memory: The most that one query may take, in bytes or as text such as "2GiB".
        seed: Of the samplers. How far they get depends on the machine, so answers still vary.
        try_exact: Whether to try the exact engine first.
        use_toulbar2: Whether to use toulbar2 for an MPE, if it is installed.
    """

    approximates = True
    clock = staticmethod(time.monotonic)

    def __init__(
        self,
        model: Any,
        seconds: float = 10,
        *,
        max_memory: float | str | None = None,
        seed: int | None = 0,
        try_exact: bool = True,
        use_toulbar2: bool = True,
    ) -> None:
        super().__init__(pw.convert(model, "network"), max_memory=max_memory)
        self.seconds = positive_number(seconds, "seconds")
        random_generator(seed)
        self._seed, self._try_exact, self._use_toulbar2 = seed, try_exact, use_toulbar2
        self._exact, self._quick = (
            cast(
                HuginEngine,
                pw.engine(self.model, "hugin", max_memory=self.max_memory, max_seconds=limit),
            )
            for limit in (_EXACT_SHARE * self.seconds, _QUICK_SHARE * self.seconds)
        )
        self._totals: dict[Any, LogEvidence] = {}

    def probability(
        self, event: Mapping[Any, Any], evidence: Evidence = None, likelihoods: Likelihoods = None
    ) -> Chance:
        """Return the posterior probability of an event, as a float that has an `error`."""
        start = self.clock()
        if self._try_exact:
            with suppress(TooLargeError):
                return Chance(self._exact.probability(event, evidence, likelihoods))
        given, asked = self._possible_findings(evidence, likelihoods), Findings(self.model)
        check_keyed(event, "an event")
        for variable, condition in event.items():
            asked.narrow(variable, condition)
        with self._rest(start) as (budget, rng):
            values, errors = posteriors.probability(given, asked, budget, rng)
        chance = Chance(values[0])
        chance.error = float(errors[0])
        return chance

    def log_evidence_bounds(
        self, evidence: Evidence = None, likelihoods: Likelihoods = None
    ) -> tuple[float, float]:
        """Return two numbers between which ln P(e) is sure to lie."""
        findings = Findings(self.model, evidence, likelihoods)
        if findings.log_weight == -math.inf:
            return -math.inf, -math.inf
        lower, _, upper = self._total(findings)
        return lower + findings.log_weight, upper + findings.log_weight

    def describe(self) -> dict[str, str]:
        return {"Budget": f"{self.seconds:g} s for each query"}

    def compute_marginals(
        self, findings: Findings, targets: Sequence[int] | None
    ) -> Floats | Estimate:
        start = self.clock()
        if self._try_exact:
            with suppress(TooLargeError):
                return self._exact.compute_marginals(findings, targets)
        asked = range(len(self.model.variables)) if targets is None else targets
        with self._rest(start) as (budget, rng):
            return posteriors.marginals(findings, asked, budget, rng)

    def compute_joint(self, findings: Findings, targets: Sequence[int]) -> Floats | Estimate:
        start = self.clock()
        if self._try_exact:
            with suppress(TooLargeError):
                return self._exact.compute_joint(findings, targets)
        entries = math.prod(self.model.cardinalities[list(targets)].tolist())
        pw.check_memory(8 * _COPIES_OF_A_JOINT * entries, "estimating the joint", self.max_memory)
        with self._rest(start) as (budget, rng):
            return posteriors.joint(findings, targets, budget, rng)

    def compute_map(self, findings: Findings, targets: Sequence[int]) -> Sequence[int] | BestFound:
        start = self.clock()
        is_mpe = len(targets) + len(findings.observed) == len(self.model.variables)
        if self._try_exact:
            # An MPE's long exact attempt comes later, so that toulbar2 need not wait for it.
            with suppress(TooLargeError):
                return (self._quick if is_mpe else self._exact).compute_map(findings, targets)
        with self._rest(start) as (budget, rng):
            if is_mpe:
                exact = self._exact if self._try_exact else None
                return most_probable(findings, targets, budget, rng, exact, self._use_toulbar2)
            return marginal_map(findings, targets, budget, rng, self._quick)

    def compute_log_evidence(self, findings: Findings) -> float:
        total = self._total(findings)
        if total.estimate == -math.inf < total.upper:
            raise undecided()
        return total.estimate

    def compute_sample(self, findings: Findings, n: int, rng: np.random.Generator) -> Any:
        try:
            return self._exact.compute_sample(findings, n, rng)
        except TooLargeError as error:
            raise TooLargeError(
                "exact draws given this evidence do not fit within seconds and max_memory, and "
                "approximate ones could state no error; raise the limits, or ask for marginals"
            ) from error

    def compute_batch_log_evidence(self, cases: Floats) -> Floats:
        if self._try_exact:
            with suppress(TooLargeError):
                return self._exact.compute_batch_log_evidence(cases)
        return super().compute_batch_log_evidence(cases)

    def compute_batch_marginals(
        self, cases: Floats, targets: Sequence[int]
    ) -> tuple[Floats, Floats]:
        if self._try_exact:
            with suppress(TooLargeError):
                return self._exact.compute_batch_marginals(cases, targets)
        return super().compute_batch_marginals(cases, targets)

    def compute_batch_map(self, cases: Floats) -> tuple[Floats, Floats]:
        if self._try_exact:
            with suppress(TooLargeError):
                return self._quick.compute_batch_map(cases)
        return super().compute_batch_map(cases)

    def _total(self, findings: Findings) -> LogEvidence:
        """It is remembered, so that a case's estimate and bounds cost one query, and agree."""
        weights = frozenset((at, its.tobytes()) for at, its in findings.likelihoods.items())
        key = frozenset(findings.observed.items()), weights
        total = self._totals.get(key) or self._new_total(findings)
        self._totals = dict([*self._totals.items(), (key, total)][-_REMEMBERED_CASES:])
        return total

    def _new_total(self, findings: Findings) -> LogEvidence:
        start = self.clock()
        if self._try_exact:
            try:
                return LogEvidence(*[self._exact.compute_log_evidence(findings)] * 3)
            except pw.ImpossibleEvidenceError:
                return LogEvidence(*[-math.inf] * 3)
            except TooLargeError:
                pass
        with self._rest(start) as (budget, rng):
            return log_evidence(findings, budget, rng)

    @contextmanager
    def _rest(self, start: float) -> Iterator[tuple[Budget, np.random.Generator]]:
        """Yield what the exact engine has left of the budget. Loading kernels does not count."""
        left = max(
            _WORKING_SHARE * self.seconds - (self.clock() - start), _LEAST_SHARE * self.seconds
        )
        warm_up()
        with started(left, pw.memory_limit(self.max_memory), self.clock) as budget:
            yield budget, random_generator(self._seed)


@cache
def warm_up() -> None:
    """Compile or load every kernel, on a network too wide for a few bytes."""
    stop_interpreting()
    names = range(5)
    parents: Any = {0: [], 1: [0], 2: [0], 3: [1, 2], 4: [3]}
    cpts: Any = {child: np.full((2 ** len(its), 2), 0.5) for child, its in parents.items()}
    findings = Findings(Network(dict.fromkeys(names, (0, 1)), parents, cpts), {3: 0})
    # The clock ticks at each look, so that every stage is reached however long compiling takes.
    budget = Budget(0.1, 1.0, itertools.count(0, 0.001).__next__)
    posteriors.marginals(findings, names, budget, random_generator(0))
