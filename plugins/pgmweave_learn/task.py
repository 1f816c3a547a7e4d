"""What a learner is given, and how it spreads work over joblib."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, TypeAlias, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from pgmweave.arguments import random_generator
from pgmweave.arrays import Floats, Name
from pgmweave_learn.batching import dense_blocks
from pgmweave_learn.dataset import Dataset
from pgmweave_learn.encoding import Codes

_Result = TypeVar("_Result")

#: Called with the share of the work that is done.
Progress: TypeAlias = Callable[[float], object]


def ignore(done: float) -> None:
    """Show no progress."""


@dataclass(frozen=True)
class Task:
    """The checked data and settings of one call of `learn_spn`."""

    data: Dataset
    codes: Codes
    validation_codes: Codes | None = None
    rng: np.random.Generator = field(default_factory=np.random.default_rng)
    n_jobs: int | None = 1
    progress: Progress = ignore

    @property
    def states(self) -> dict[Name, tuple[Name, ...]]:
        """Each variable's states, in column order; none for a numeric variable."""
        return dict(self.data.schema.states)

    def cases(self) -> Floats:
        """Return the training rows as a dense array of state positions, values and NaN."""
        return np.vstack(list(dense_blocks(self.codes)))

    def map(self, work: Callable[..., _Result], jobs: Sequence[Iterable[Any]]) -> list[_Result]:
        """Return `work(*job, rng)` for each job, with a generator of its own, run on joblib."""
        return run_jobs(work, jobs, self.rng, self.n_jobs, self.progress)


def run_jobs(
    work: Callable[..., _Result],
    jobs: Sequence[Iterable[Any]],
    rng: np.random.Generator,
    n_jobs: int | None,
    progress: Progress = ignore,
) -> list[_Result]:
    """As `Task.map`. The jobs run on threads, unless the caller has chosen a joblib backend."""
    # joblib scatters bare array arguments to Dask's workers, where they are lost with a worker.
    calls = [
        joblib.delayed(_run_alone)(partial(work, *job, own))
        for job, own in zip(jobs, rng.spawn(len(jobs)), strict=True)
    ]
    # Results in turn are needed only to report progress, and not every backend gives them.
    return_as = "list" if progress is ignore else "generator"
    parallel = joblib.Parallel(n_jobs, prefer="threads", return_as=return_as)
    results = []
    with one_blas_thread():
        for result in parallel(calls):
            results.append(result)
            progress(len(results) / len(jobs))
    return results


def one_blas_thread() -> Any:
    """Return a context without BLAS threads, which slow small products and reorder their sums."""
    return _thread_pools().limit(limits=1, user_api="blas")


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """Return the callback for a stage that takes the work from `start` to `end`."""
    return ignore if progress is ignore else lambda done: progress(start + done * (end - start))


def generator(seed: Any) -> np.random.Generator:
    """Return a generator that can spawn others, from anything that seeds numpy."""
    return np.random.default_rng(random_generator(seed).integers(1 << 63))


def _run_alone(work: Callable[[], _Result]) -> _Result:
    with one_blas_thread():
        return work()


@cache
def _thread_pools() -> Any:
    # numba's matrix products use SciPy's BLAS, which must be loaded to be found.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()
