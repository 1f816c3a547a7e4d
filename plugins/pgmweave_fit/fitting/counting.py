"""Counts and expected counts of a network's entries: EM's E-step."""

import math
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice
from threading import Event
from typing import Any

import joblib
import numpy as np
import pandas as pd

import pgmweave as pw
from pgmweave.toolkit import ALWAYS_AVAILABLE, Bools, Floats, Name
from pgmweave_fit.data.source import Block, Codes
from pgmweave_fit.fitting.families import Families
from pgmweave_fit.fitting.prior import log_likelihood

_PIECES_PER_THREAD = 4


class Counter(ExitStack):
    """Takes cases once, and then gives their counts under any numbers with the same zeros.

    What is observed is counted at once. Only cases with gaps are kept: on disk, if they are many.

    Attributes:
        cases: The weight of the possible cases.
        impossible: The labels of the others.
        observed: Whether each variable was seen in any case.
    """

    def __init__(self, network: pw.Network, start: Floats, n_jobs: int | None) -> None:
        super().__init__()
        self._network, self._start, self._threads = network, start, joblib.effective_n_jobs(n_jobs)
        self._pool = self.enter_context(ThreadPoolExecutor(self._threads))
        # The pool waits for its threads, so after Ctrl-C they are told first.
        self._stopped = Event()
        self.callback(self._stopped.set)
        self._kept = self.enter_context(tempfile.SpooledTemporaryFile(ALWAYS_AVAILABLE))  # noqa: SIM115
        self._settled = np.zeros(len(network.parameters))
        self.observed = np.zeros(len(network.variables), bool)
        self._complete = self._with_gaps = Families(network, self.observed.copy())
        self._owners: list[Families] = []
        self.cases, self.impossible = 0.0, list[Name]()

    @property
    def is_complete(self) -> bool:
        """Whether the counts are the same under any numbers."""
        return not self._owners

    def add(self, block: Block) -> None:
        """Take some cases, but for those that are impossible under the start."""
        block = block.take(block.weights > 0)
        gaps = block.codes < 0
        self.observed |= ~gaps.all(axis=1)
        if ((uncertain := gaps.any(axis=1)) & ~self._with_gaps.uncertain).any():
            self._with_gaps = Families(self._network, uncertain | self._with_gaps.uncertain)
        has_gaps = np.asarray(gaps.any(axis=0))
        for families, rows in ((self._complete, ~has_gaps), (self._with_gaps, has_gaps)):
            if rows.any():
                self._add(families, block.take(rows))

    def counts(self, parameters: Floats, back: bool = True) -> tuple[Floats, float]:
        """Return the expected counts, which are right only with `back`, and the log-likelihood."""
        counts, total = self._settled.copy(), log_likelihood(self._settled, parameters)
        self._kept.seek(0)
        pieces: Any = ((families, *pickle.load(self._kept)) for families in self._owners)
        for families, weights, logs, found in self._run(pieces, parameters, back):
            counts[families.entries] += found
            total += float((weights * logs).sum())
        return counts, total

    def one_case(self) -> Floats:
        """Return the expected counts of a case of which nothing is observed."""
        engine: Any = pw.engine(self._network)
        return np.array(engine.plan().backward().counts)

    def _add(self, families: Families, block: Block) -> None:
        if not self._start.all():
            possible = self._are_possible(families, block)
            self.impossible += block.labels[~possible].tolist()
            block = block.take(possible)
        self.cases += float(block.weights.sum())
        for span, entries in families.settled_entries(block.codes):
            self._settled[span] += np.bincount(entries, block.weights, span.stop - span.start)
        if len(families.entries) and len(block.weights):
            codes, weights = _without_repeats(block, self._network.cardinalities)
            for rows in families.pieces(len(weights)):
                pickle.dump((codes[:, rows], weights[rows]), self._kept)
                self._owners.append(families)

    def _are_possible(self, families: Families, block: Block) -> Bools:
        (codes, weights, _), start = block, self._start
        possible = np.ones(len(weights), bool)
        if not start[families.entries].all():
            pieces = ((families, codes[:, it], weights[it]) for it in families.pieces(len(weights)))
            logs = [its for _, _, its, _ in self._run(pieces, start, back=False)]
            possible = np.concatenate(logs) > -math.inf
        for span, entries in families.settled_entries(codes):
            if not start[span].all():
                possible &= start[span][entries] > 0
        return possible

    def _run(
        self, pieces: Iterable[tuple[Families, Codes, Floats]], parameters: Floats, back: bool
    ) -> Iterator[tuple[Families, Floats, Floats, Floats]]:
        """Yield each piece's families, weights, logs and counts, in order."""
        passes: dict[Families, Any] = {}

        def work(piece: tuple[Families, Codes, Floats]) -> Any:
            families, codes, weights = piece
            return families, weights, *passes[families](codes, weights)

        pieces = iter(pieces)
        while some := list(islice(pieces, _PIECES_PER_THREAD * self._threads)):
            for families in {piece[0] for piece in some} - passes.keys():
                passes[families] = families.passes(parameters, back, self._stopped)
            is_shared = len(some) > 1 and self._threads > 1
            yield from self._pool.map(work, some) if is_shared else map(work, some)


def _without_repeats(block: Block, sizes: Any) -> tuple[Codes, Floats]:
    """Merge equal cases, where the variables are so few that a case fits in one number."""
    seen = np.flatnonzero(block.codes.max(axis=1) >= 0)
    if not len(seen) or np.log2(sizes[seen] + 1).sum() > 60 or len(seen) > 31:
        return block.codes, block.weights
    groups, distinct = pd.factorize(np.ravel_multi_index(block.codes[seen] + 1, sizes[seen] + 1))
    firsts = np.maximum.accumulate(groups).searchsorted(np.arange(len(distinct)))
    return block.codes[:, firsts], np.bincount(groups, block.weights).astype(float)
