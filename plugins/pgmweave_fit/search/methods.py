"""A search with its options, on cases that may have gaps, and on resamples of them."""

from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import joblib
import numpy as np

from pgmweave.toolkit import Floats, Ints, Progress, part_of
from pgmweave_fit.data.source import Codes
from pgmweave_fit.search.climbing import climb
from pgmweave_fit.search.completion import Completion
from pgmweave_fit.search.constraints import Constraints
from pgmweave_fit.search.orders import search_orders
from pgmweave_fit.search.scores import Arcs, Scores
from pgmweave_fit.search.trees import best_tree

METHODS = ("orders", "hill-climbing", "chow-liu", "tan")
TREES = METHODS[2:]
SCORES = ("bic", "bdeu")

# The searches of structural EM, and how many of the last are made in full.
_ROUNDS, _FULL_ROUNDS = 8, 3


class Found(NamedTuple):
    """A graph and its score; where there were gaps, also tables for EM to start from."""

    arcs: Arcs
    score: float
    tables: list[Floats] | None = None


class _Switch:
    """The progress of a resample, which ends it after Ctrl-C: joblib leaves its threads running."""

    is_off = False

    def __call__(self, done: float) -> None:
        if self.is_off:
            raise CancelledError


@dataclass(frozen=True)
class Search:
    """The options of `learn_network` that bear on the graph."""

    sizes: Ints
    constraints: Constraints
    method: str
    score: str
    sample_size: float
    target: int | None
    effort: float

    def run(self, codes: Codes, rng: np.random.Generator, progress: Progress) -> Found:
        if codes.min() >= 0:
            return self._of_complete(codes, 1, rng, progress, self.effort)
        completion = Completion(codes, self.sizes, rng)
        for number in range(_ROUNDS):
            effort = self.effort * (number >= _ROUNDS - _FULL_ROUNDS) / 2
            its = part_of(progress, number / _ROUNDS, (number + 1) / _ROUNDS)
            found = self._of_complete(completion.codes, completion.copies, rng, its, effort)
            tables = completion.redraw(found.arcs)
        return found._replace(tables=tables)

    def shares(
        self,
        codes: Codes,
        count: int,
        rng: np.random.Generator,
        n_jobs: int | None,
        progress: Progress,
    ) -> Floats:
        """Return the share of `count` resamples of the rows whose graph has each arc."""
        # joblib scatters bare array arguments to Dask's workers, where they are lost with a worker.
        job = joblib.delayed(partial(self._of_resample, codes, switch := _Switch()))
        seeds, total = rng.integers(1 << 62, size=count).tolist(), np.zeros((len(codes),) * 2)
        # Results in turn are needed only to report progress, and not every backend gives them.
        streams = joblib.parallel.get_active_backend()[0].supports_return_generator
        parallel = joblib.Parallel(
            n_jobs, prefer="threads", return_as="generator" if streams else "list"
        )
        try:
            for done, arcs in enumerate(parallel(map(job, seeds)), 1):
                total += arcs
                progress(done / count)
        finally:
            switch.is_off = True
        return total / count

    def _of_resample(self, codes: Codes, progress: Progress, seed: int) -> Arcs:
        rng, rows = np.random.default_rng(seed), codes.shape[1]
        resample = np.asarray(codes.take(rng.integers(rows, size=rows), axis=1))
        return self.run(resample, rng, progress).arcs

    def _of_complete(
        self, codes: Codes, copies: int, rng: np.random.Generator, progress: Progress, effort: float
    ) -> Found:
        kind = "likelihood" if self.method in TREES else self.score
        scores = Scores(codes, self.sizes, kind, self.sample_size, 1 / copies)
        if self.method in TREES:
            arcs = best_tree(scores, self.constraints, self.target, progress)
        elif self.method == "orders":
            arcs = search_orders(scores, self.constraints, rng, progress, effort)
        else:
            arcs = climb(scores, self.constraints, progress)
        return Found(arcs, scores.total(arcs))
