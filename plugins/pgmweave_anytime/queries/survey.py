"""Running each sampler on a problem, giving the time to the best, and comparing them."""

import math
from collections.abc import Callable

import numpy as np

from pgmweave import Estimate, Findings, TooLargeError
from pgmweave.toolkit import Floats
from pgmweave_anytime.buckets.beam import FIRST_WIDTH, Beam, is_affordable
from pgmweave_anytime.budget import Budget
from pgmweave_anytime.chains.annealing import Annealer
from pgmweave_anytime.chains.particles import FIRST_COUNT, Particles
from pgmweave_anytime.estimates import FAILED, Pool, Run
from pgmweave_anytime.problem import Problem

_FIRST_SWEEPS = 16
# Runs are kept short enough for about this many to fit: errors are judged from their spread.
_RUNS, _FEWEST_RUNS = 100, 40
# While under this share of them count, fewer and longer runs are better.
_EVEN_WEIGHTS = 0.5
# About what measured pools show, times the root of their effective runs.
_NOISE_OF_ONE_RUN = 0.7
# By Markov's inequality, an unbiased estimate is this much too high, in logs, once in a hundred.
_FLUKE = math.log(100)


def undecided() -> TooLargeError:
    return TooLargeError(
        "no state that is consistent with the evidence was found in time, nor a proof that there "
        "is none; allow more seconds or max_memory"
    )


class _Sampler:
    """A source of runs, whose `effort` doubles while that pays. Each effort has its own pool.

    One that `grows` gains from effort even when its runs' weights are already even.
    """

    def __init__(self, run: Callable[[int], Run], effort: int, most: int, grows: bool) -> None:
        self._run, self.effort, self._most, self._grows = run, min(effort, most), most, grows
        self.pool, self.seconds, self._quickest = Pool(), 0.0, math.inf

    def work(self, whole: Budget, share: float, read: Callable[[Run], Floats]) -> None:
        left = whole.left
        budget = whole.share(share)
        while True:
            if self._should_double(left):
                self.effort = min(2 * self.effort, self._most)
                self.seconds, self._quickest = 0.0, math.inf
                self.pool = self.pool.successor()
            start, run = budget.clock(), self._run(self.effort)
            values = run.marginals if run is FAILED else read(run)
            self.pool.add(run.log_weight, values, run.draws.shape[1])
            self.seconds += (took := budget.clock() - start)
            self._quickest = min(self._quickest, took)
            left -= took
            if budget.left <= self._quickest:
                return

    def _should_double(self, left: float) -> bool:
        pool, runs = self.pool, left / (2 * self._quickest + 1e-9)
        if self.effort >= self._most:
            return False
        if pool.runs >= 8 and pool.effective_runs < _EVEN_WEIGHTS * pool.runs:
            return runs > _FEWEST_RUNS
        return self._grows and runs > _RUNS


class Survey:
    """What is known of one problem's sum.

    Args:
        draw_work: What it costs the reader to use one draw, in table look-ups.
        most_draws: The most that the reader has room for at once.

    Attributes:
        lower, upper: Bounds on the log of the sum.
    """

    def __init__(
        self,
        problem: Problem,
        findings: Findings,
        budget: Budget,
        rng: np.random.Generator,
        draw_work: int = 0,
        most_draws: int = 1,
    ) -> None:
        self._problem, self._findings, self._budget = problem, findings, budget
        self._annealer = annealer = Annealer(problem, rng)
        self.lower, self.upper = -math.inf, annealer.bound
        self._beam: Beam | None = None
        self._samplers: list[_Sampler] = []

        def draws(work: int) -> int:
            return min(most_draws, max(16, work // (draw_work + 4 * len(problem.domains) + 1)))

        if is_affordable(problem, preparing := budget.share(0.4, 0.72)):
            self._beam = beam = Beam(problem.lowered(), preparing, rng)
            self._narrow(-math.inf, beam.bound)

            def search(width: int) -> Run:
                return beam.run(width, draws(4 * width * beam.stops))

            # Past the widest beam, more effort still buys more draws.
            most = max(beam.widest, most_draws)
            self._samplers.append(_Sampler(search, FIRST_WIDTH, most, grows=True))

        def anneal(sweeps: int) -> Run:
            return annealer.run(sweeps, draws(sweeps * annealer.work // 4))

        self._samplers.append(_Sampler(anneal, _FIRST_SWEEPS, annealer.longest, grows=False))
        if findings.model.kind == "bayesian":
            particles = Particles(problem, findings, 0.1 * budget.memory, rng)
            self._narrow(-math.inf, particles.bound)

            def weigh(count: int) -> Run:
                return particles.run(count, draws(count * particles.work // 4))

            self._samplers.append(_Sampler(weigh, FIRST_COUNT, particles.most, grows=True))

    def bracket(self, share: float) -> None:
        """Spend up to a share of the time on the bounds."""
        if self._beam:
            for found in self._beam.brackets(self._budget.share(share)):
                self._narrow(*found)
        else:
            start = np.zeros(len(self._problem.domains), np.int64)
            states = self._annealer.cool(start, 0.1, _FIRST_SWEEPS, self._budget.share(share))
            self._narrow(self._problem.score(states), math.inf)

    def sample(self, read: Callable[[Run], Floats]) -> None:
        """Spend all the time that is left. `read` gives the probabilities wanted of a run."""
        budget = self._budget

        def witness(run: Run) -> Floats:
            if self.lower == -math.inf:
                self.lower = self._problem.score(run.draws[:, 0])
            return read(run)

        for sampler in self._samplers:
            sampler.work(budget, 0.12, witness)
        for share in (0.15, 0.2, 0.3, 0.5, 1.0):
            if budget.left:
                min(self._samplers, key=self._cost).work(budget, share, witness)
        if not self._pools() and self._beam and self.lower > -math.inf:
            # Only the bracket found a state. As a lone run, it gets the widest errors.
            run = self._beam.heaviest()
            self._samplers[0].pool.add(run.log_weight, read(run))

    def posterior(self) -> Estimate:
        """Return the best estimate, with wider errors if another contradicts it."""
        if not (pools := sorted(self._pools(), key=self._rank)):
            raise undecided()
        (values, errors), *others = map(self._estimate, pools)
        # Another sampler can only have found weight for which the upper bound leaves room.
        most = errors - math.expm1(
            min(0, pools[0].log_total - pools[0].log_total_error - self.upper)
        )
        for other in others:
            gaps = np.abs(values - other.values)
            excess = gaps - errors - other.errors
            errors = np.where(excess > 0, gaps + other.errors, errors + excess.max(initial=0))
        return Estimate(values, np.minimum.reduce([errors, most, np.maximum(values, 1 - values)]))

    def log_total(self) -> float:
        """Return the best estimate within the bounds; -inf if no state was found."""
        pools = self._pools()
        best = min(pools, key=self._rank, default=Pool())
        return min(max(best.log_total, self.lower), self.upper)

    def _narrow(self, lower: float, upper: float) -> None:
        self.lower, self.upper = max(self.lower, lower), min(self.upper, upper)
        if self.upper == -math.inf:
            raise self._findings.impossible()

    def _pools(self) -> list[Pool]:
        return [pool for sampler in self._samplers if (pool := sampler.pool.best()).successes]

    def _missed(self, pool: Pool) -> float:
        """Return how much of the weight a pool has plainly not seen, in logs."""
        known = [it.log_total - min(it.log_total_error, _FLUKE) for it in self._pools()]
        return max(
            0.0, max(self.lower, *known) - pool.log_total - min(pool.log_total_error, _FLUKE)
        )

    def _estimate(self, pool: Pool) -> Estimate:
        values, errors = pool.estimate()
        return Estimate(values, errors - 2 * math.expm1(-self._missed(pool)))

    def _rank(self, pool: Pool) -> tuple[float, float]:
        """Order pools by their noise or, if that cannot be told, by the weight they have found."""
        return pool.noise + self._missed(pool), -pool.log_total

    def _cost(self, sampler: _Sampler) -> tuple[float, float]:
        """Return what a sampler's noise would be if it got all the time that is left."""
        if not (pool := sampler.pool.best()).successes:
            return math.inf, sampler.seconds
        # Where it cannot be told yet, a hopeful guess earns the sampler a longer trial.
        noise = min(pool.noise, _NOISE_OF_ONE_RUN / math.sqrt(pool.effective_runs))
        spent = sampler.seconds + 1e-9
        return noise * math.sqrt(spent / (spent + self._budget.left)) + self._missed(pool), spent
