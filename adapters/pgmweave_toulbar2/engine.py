"""The engine `toulbar2`."""

import math
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import pgmweave as pw
from pgmweave import BestFound, Engine, Findings, Network
from pgmweave.toolkit import Floats, positive_number
from pgmweave_toulbar2.search import Outcome, Search, check_installed

# An entry here, in the worker's list, and in toulbar2's tables.
_BYTES_PER_ENTRY = 64


class Toulbar2Engine(Engine[Network]):
    """The MPE by branch and bound. It is `exact` if the search ends within `seconds`."""

    def __init__(
        self, model: Any, seconds: float = 60, *, max_memory: float | str | None = None
    ) -> None:
        check_installed()
        super().__init__(pw.convert(model, "network"), max_memory=max_memory)
        self.seconds = positive_number(seconds, "seconds")

    def compute_map(self, findings: Findings, targets: Sequence[int]) -> BestFound:
        sizes = self.model.cardinalities.tolist()
        if len(targets) + len(findings.observed) < len(sizes):
            raise pw.UnsupportedError("toulbar2 cannot sum variables out; the engine 'anytime' can")
        entries = sum(math.prod(sizes[at] for at in scope) for scope in self.model.scopes)
        pw.check_memory(_BYTES_PER_ENTRY * entries, "writing out the tables", self.max_memory)
        free = {at: number for number, at in enumerate(at for at in targets if sizes[at] > 1)}
        factors, memory = list(self._factors(findings, free)), pw.memory_limit(self.max_memory)
        with Search([sizes[at] for at in free], factors, self.seconds, memory) as search:
            outcome = self._wait_for(search)
        if outcome.upper_bound == -math.inf:
            raise findings.impossible()
        if (states := outcome.states) is None:
            raise pw.TooLargeError(
                "no state that is consistent with the evidence was found in time, nor a proof that "
                f"there is none; {outcome.failure or 'allow more seconds'}"
            )
        score = math.fsum(logs[tuple(states[at] for at in scope)] for scope, logs in factors)
        codes = [states[free[at]] if at in free else 0 for at in targets]
        return BestFound(codes, score, outcome.upper_bound, outcome.is_proven)

    def _wait_for(self, search: Search) -> Outcome:
        if threading.current_thread() is not threading.main_thread():
            return search.finish()
        from pgmweave.cli import progress_bar

        start = time.monotonic()
        with progress_bar("Searching") as show:
            return search.finish(lambda: show((time.monotonic() - start) / self.seconds))

    def _factors(
        self, findings: Findings, free: dict[int, int]
    ) -> Iterator[tuple[list[int], Floats]]:
        """Yield each table's logs over the `free` variables, by their numbers."""
        model, sizes = self.model, self.model.cardinalities.tolist()
        tables = [(scope, model.table(index)) for index, scope in enumerate(model.scopes)]
        for scope, table in [*tables, *(((at,), its) for at, its in findings.likelihoods.items())]:
            axes = [at for at in scope if sizes[at] > 1]
            where = tuple(findings.observed.get(at, slice(None)) for at in axes)
            with np.errstate(divide="ignore"):
                logs = np.asarray(np.log(table.reshape([sizes[at] for at in axes])[where]))
            yield [free[at] for at in axes if at in free], logs
