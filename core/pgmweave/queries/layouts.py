"""Refusing what a `compute_` method returns in the wrong layout, before it passes for an answer."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from pgmweave.base.arrays import Floats
from pgmweave.base.errors import ContractError
from pgmweave.models.model import Model
from pgmweave.queries.findings import Findings
from pgmweave.queries.results import BestFound, Estimate

# Wide enough for an engine that works in single precision.
_TOLERANCE = 1e-4


def check_shape(engine: object, method: str, found: Any, shape: tuple[int, ...], what: str) -> None:
    if not (isinstance(found, np.ndarray) and found.shape == shape):
        raise _broken(engine, method, f"an array shaped {shape}, {what}", found)


def split_estimate(engine: object, method: str, found: Any) -> tuple[Any, Floats | None]:
    """Return probabilities, and their errors if the engine states any."""
    if not isinstance(found, Estimate):
        return found, None
    check_shape(engine, method, found.errors, np.shape(found.values), "an error for each value")
    return found


def check_marginals(
    engine: object, flat: Any, findings: Findings, targets: Sequence[int] | None
) -> None:
    model, layout = findings.model, "with the posterior of variable i in `model.state_slices[i]`"
    check_shape(engine, "compute_marginals", flat, (model.state_starts.item(-1),), layout)
    if targets is None:
        positions = range(len(model.variables) - 1, -1, -1)
        free = (at for at in positions if model.state_names[at] and at not in findings.observed)
        last = next(free, None)
    else:
        last = max(targets, default=None)
    # Posteriors that are misplaced or not normalised show in the last, and a look at all would
    # cost as much as a small query.
    if last is not None and not abs(sum(flat[model.state_slices[last]].tolist()) - 1) < _TOLERANCE:
        cause = f"posteriors that sum to 1, {layout}"
        raise _broken(engine, "compute_marginals", cause, flat[model.state_slices[last]])


def check_joint(engine: object, values: Any, shape: list[int]) -> None:
    is_array = isinstance(values, np.ndarray | np.generic) and values.size == math.prod(shape)
    long_axes = [size for size in shape if size > 1]
    if not (is_array and (values.ndim < 2 or [n for n in values.shape if n > 1] == long_axes)):
        raise _broken(engine, "compute_joint", f"an array shaped {tuple(shape)}, or flat", values)
    if not abs(values.sum() - 1) < _TOLERANCE:
        raise _broken(engine, "compute_joint", "probabilities that sum to 1", values)


def checked_codes(engine: object, found: Any, model: Model, targets: Sequence[int]) -> Any:
    names, codes = model.state_names, found.codes if isinstance(found, BestFound) else found
    try:
        fits = not hasattr(codes, "keys") and len(codes) == len(targets)
        for at, code in zip(targets, codes if fits else (), strict=False):
            if not 0 <= code < len(names[at]) and names[at]:
                fits = False
    except (TypeError, ValueError):
        fits = False
    if not fits:
        wanted = f"the position of a state for each of its {len(targets)} targets, in their order"
        raise _broken(engine, "compute_map", wanted, codes)
    return codes


def check_log(engine: object, log: Any) -> None:
    number = log[()] if isinstance(log, np.ndarray) else log
    if not isinstance(number, float | Real) or math.isnan(number):
        raise _broken(engine, "compute_log_evidence", "one number, ln P(e)", log)


def _broken(engine: object, method: str, wanted: str, found: Any) -> ContractError:
    shape = f" shaped {found.shape}" if isinstance(found, np.ndarray) else ""
    return ContractError(
        f"{type(engine).__name__}.{method} must return {wanted}; it returned a "
        f"{type(found).__name__}{shape}: {found!r:.100}"
    )
