"""Splitting rows into blocks, and blocks over threads."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from weakref import WeakKeyDictionary

from pgmweave.arguments import check_jobs
from pgmweave.model import Model

# A block should stay in cache between encoding, inference and copying out, yet have enough rows
# that the Python calls per column do not count.
_BLOCK_BYTES = 4 << 20
_USUAL_ROWS = 1024
_LARGEST_BLOCK_BYTES = 64 << 20
# Whole multiples of this keep an engine's vector lanes full.
_ROW_STEP = 16
# Starting a thread and sharing the interpreter with it costs a good part of this.
_SECONDS_WORTH_A_THREAD = 1.5e-3

# How much processor time a row of each model took in its last table.
_SECONDS_PER_ROW: WeakKeyDictionary[Model, float] = WeakKeyDictionary()


def for_each_block(
    work: Callable[[slice], None], model: Model, rows: int, width: int, n_jobs: int
) -> None:
    """Call `work` on slices that cover `rows` rows of `width` floats; the first error is raised."""
    threads = thread_count(n_jobs)
    if not rows:
        return
    if threads > 1 and n_jobs < 0 and model in _SECONDS_PER_ROW:
        worthwhile = int(rows * _SECONDS_PER_ROW[model] / _SECONDS_WORTH_A_THREAD)
        threads = max(min(threads, worthwhile), 1)
    blocks = _blocks(rows, width, threads)
    threads, start = min(threads, len(blocks)), time.process_time()
    if threads == 1:
        for block in blocks:
            work(block)
    else:
        # On an error or an interrupt, `map` cancels the blocks that have not started.
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(work, blocks))
    _SECONDS_PER_ROW[model] = (time.process_time() - start) / rows


def _blocks(rows: int, width: int, threads: int) -> list[slice]:
    """Return slices of about one size, and as many for each thread."""
    row_bytes = 8 * max(width, 1)
    most = min(max(_BLOCK_BYTES // row_bytes, _USUAL_ROWS), _LARGEST_BLOCK_BYTES // row_bytes)
    count = threads * math.ceil(rows / max(most, 1) / threads)
    step = _ROW_STEP if rows >= count * _ROW_STEP else 1
    size = step * math.ceil(rows / count / step)
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def thread_count(n_jobs: int | None) -> int:
    check_jobs(n_jobs)
    count = int(n_jobs or 1)
    return count if count > 0 else max(_cores() + 1 + count, 1)


@cache
def _cores() -> int:
    # joblib heeds a container's CPU quota, which `os.cpu_count` does not.
    from joblib import cpu_count

    return int(cpu_count())
