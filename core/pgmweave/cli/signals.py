"""Stopping cleanly when the process is told to end."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# From `kill`, `timeout` or a job scheduler, and from a terminal that closes.
_ENDINGS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """Exit by an exception, as Ctrl-C does, so that a half-written file is removed."""
    with ExitStack() as stack:
        for ending in _ENDINGS if threading.current_thread() is threading.main_thread() else ():
            # Under `nohup`, a hang-up must stay ignored.
            if signal.getsignal(ending) is signal.SIG_DFL:
                signal.signal(ending, lambda number, _: sys.exit(128 + number))
                stack.callback(signal.signal, ending, signal.SIG_DFL)
        yield
