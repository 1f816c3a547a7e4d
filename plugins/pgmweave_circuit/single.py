"""Log-likelihoods of one case at a time, where setting up a job costs more than running it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pgmweave.arrays import Floats
from pgmweave.jit import entry_point
from pgmweave_circuit.jobs import Request, Runner
from pgmweave_circuit.sweep import sweep


class SingleCases:
    """Keeps its jobs between calls, and lends one to each thread that is calling."""

    def __init__(self, runner: Runner, request: Request) -> None:
        self._runner, self._request = runner, request
        self._idle: list[tuple[Floats, Callable[[], None], Floats]] = []

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": []}

    def log_likelihood(self, case: Floats) -> float:
        if self._runner.columns:
            return float(self._runner.run(self._request, case[None].astype(np.float64))[1][0])
        try:
            job = self._idle.pop()
        except IndexError:
            job = self._new_job()
        cells, run, logs = job
        cells[...] = case
        run()
        log: float = logs.item()
        self._idle.append(job)
        return log

    def _new_job(self) -> tuple[Floats, Callable[[], None], Floats]:
        cases = np.empty((1, len(self._runner.numbers.state_counts)))
        # The job's cells are a view of `cases`.
        arguments = self._runner.arguments(self._request, cases)
        return cases[0], partial(entry_point(sweep, *arguments), *arguments), arguments[2].logs
