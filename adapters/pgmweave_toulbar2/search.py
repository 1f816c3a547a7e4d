"""One run of toulbar2, in a process that is watched from a thread of this one."""

import importlib.util
import json
import math
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple, Self

import numpy as np
import psutil

from pgmweave import require
from pgmweave.toolkit import Floats, check_interrupt

#: toulbar2 counts in whole units of 10^-DIGITS.
DIGITS = 7
_POLL, _GRACE = 0.02, 0.5
# The signal of toulbar2's own timer, on which it stops and reports. Windows can only end it.
_TIME_IS_UP = getattr(signal, "SIGVTALRM", signal.SIGTERM)
# What the interpreter and the library take before any problem is loaded.
_IDLE_BYTES = 48 << 20


class Outcome(NamedTuple):
    """What toulbar2 found.

    Attributes:
        states: Its best assignment, if it has one.
        upper_bound: On the sum of the logs; -inf if every assignment is proven impossible.
        is_proven: Whether the search ended. Each table may then hide 2 × 10^-7 of a better score.
        failure: Which limit stopped it, or what else went wrong.
    """

    states: list[int] | None = None
    upper_bound: float = math.inf
    is_proven: bool = False
    failure: str = ""


def check_installed() -> None:
    """Raise `MissingExtraError` unless toulbar2 is there, without loading it into this process."""
    if importlib.util.find_spec("pytoulbar2") is None:
        require("pytoulbar2", "toulbar2")


class Search:
    """Maximises a sum of tables of logs, in the background. Leaving its `with` block ends it.

    Args:
        sizes: Each variable's number of states.
        factors: Pairs of variables and a table of logs, the last variable running fastest.
        seconds, max_memory: At either limit, it stops with the best so far.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        factors: Iterable[tuple[Sequence[int], Floats]],
        seconds: float,
        max_memory: float = math.inf,
    ) -> None:
        check_installed()
        self._end, self._max_memory = time.monotonic() + seconds, max_memory
        self._outcome, self._ended, self._cause = Outcome(), threading.Event(), ""
        with tempfile.TemporaryFile() as job:
            self._ceiling = _write(job, sizes, list(factors), seconds)
            job.seek(0)
            # In a session of its own, a terminal's Ctrl-C reaches only us.
            self._process = subprocess.Popen(
                [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))],
                stdin=job,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        threading.Thread(target=self._watch, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._ended.wait()

    @property
    def is_done(self) -> bool:
        return self._ended.is_set()

    def finish(self, tick: Callable[[], object] = lambda: None) -> Outcome:
        """Wait for a proof or a limit, calling `tick` now and then."""
        while not self._ended.wait(_POLL):
            check_interrupt()
            tick()
        return self._outcome

    def _watch(self) -> None:
        try:
            self._outcome = self._read(self._reply())
        finally:
            self._ended.set()

    def _reply(self) -> bytes:
        process = self._process
        while time.monotonic() < self._end and self._resident() <= self._max_memory + _IDLE_BYTES:
            with suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=_POLL)[0]
        self._cause = "allow more " + ("max_memory" if time.monotonic() < self._end else "seconds")
        process.send_signal(_TIME_IS_UP)
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=_GRACE)[0]
        process.kill()
        return process.communicate()[0]

    def _resident(self) -> int:
        with suppress(psutil.Error):
            return int(psutil.Process(self._process.pid).memory_info().rss)
        return 0

    def _read(self, reply: bytes) -> Outcome:
        if self._ceiling == -math.inf:
            return Outcome(None, -math.inf, is_proven=True)
        try:
            found = json.loads(reply)
        except ValueError:
            crash = f"toulbar2 ended with the status {self._process.returncode}"
            return Outcome(failure=self._cause or crash)
        bound = self._ceiling - found["bound"]
        return Outcome(found["states"], bound, found["is_proven"], self._cause)


def _write(
    job: IO[bytes],
    sizes: Sequence[int],
    factors: list[tuple[Sequence[int], Floats]],
    seconds: float,
) -> float:
    """Write costs for the worker, and return the score at which they are zero.

    Costs are rounded down, so that toulbar2's bound holds for the true numbers too.
    """
    tops = [float(np.max(logs)) for _, logs in factors]
    posted = [
        (*its, top) for its, top in zip(factors, tops, strict=True) if its[0] and top > -math.inf
    ]
    scopes = [list(map(int, scope)) for scope, _, _ in posted]
    # Its own limit, in CPU time, ends the worker even if this process is killed.
    limit = math.ceil(min(seconds, 1e8)) + 1
    header = {"sizes": list(map(int, sizes)), "scopes": scopes, "digits": DIGITS, "seconds": limit}
    job.write(json.dumps(header).encode() + b"\n")
    for _, logs, top in posted:
        job.write((np.floor((top - logs) * 10**DIGITS) / 10**DIGITS).tobytes())
    return math.fsum(tops)
