"""Evidence that leaves a variable more than one value."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmweave.base.arrays import Floats, Name
from pgmweave.base.errors import QueryError
from pgmweave.models.model import Model
from pgmweave.tables.intervals import Interval, intervals_of


@dataclass(frozen=True, init=False)
class OneOf:
    """The variable is in one of these states, or has one of these values."""

    choices: tuple[Any, ...]

    def __init__(self, choices: Iterable[Any]) -> None:
        if isinstance(choices, str) or not isinstance(choices, Iterable):
            raise QueryError(f"OneOf takes a list of states, not {choices!r}")
        object.__setattr__(self, "choices", tuple(choices))


@dataclass(frozen=True)
class Between:
    """The variable lies from `low` to `high`, both included. None leaves an end open."""

    low: Any = None
    high: Any = None

    def __str__(self) -> str:
        start = "" if self.low is None else f" from {self.low}"
        return f"the range{start} up" + ("" if self.high is None else f" to {self.high}")


def allowed_states(model: Model, variable: Name, condition: Any) -> Floats:
    """Return 1 for each state of a discrete variable that meets a condition, and 0 for others."""
    states = model.states(variable)
    if not isinstance(condition, Between):
        choices = condition.choices if isinstance(condition, OneOf) else [condition]
        codes = [model.encode(variable, it) for it in choices]
        return np.isin(range(len(states)), codes).astype(np.float64)
    ends = _ends(variable, condition, lambda end: float(end))
    allowed, intervals = [], intervals_of(model.interval_names(variable))
    joins = {it.low for it in intervals if it} & {
        it.high for it in intervals if it and it.low < it.high
    }
    for state, interval in zip(states, intervals, strict=True):
        if interval is None:
            raise QueryError(f"the state {state!r} of {variable!r} is not a number; use OneOf")
        if (is_inside := _is_inside(interval, *ends, joins)) is None:
            raise QueryError(f"{condition} cuts through the state {state!r} of {variable!r}")
        allowed.append(is_inside)
    return np.array(allowed, np.float64)


def allowed_ranges(model: Model, variable: Name, condition: Any) -> Floats:
    """Return the disjoint ranges that a condition leaves a numeric variable, as rows of ends."""
    if isinstance(condition, Between):
        return np.array([_ends(variable, condition, lambda end: model.encode(variable, end))])
    choices = condition.choices if isinstance(condition, OneOf) else [condition]
    points = np.unique(np.array([model.encode(variable, it) for it in choices], np.float64))
    return np.column_stack([points, points])


def overlap(first: Floats, second: Floats) -> Floats:
    """Return the ranges that lie in one of each of two lists."""
    lows = np.maximum.outer(first[:, 0], second[:, 0])
    highs = np.minimum.outer(first[:, 1], second[:, 1])
    return np.column_stack([lows[lows <= highs], highs[lows <= highs]])


def _ends(variable: Name, between: Between, as_number: Any) -> tuple[float, float]:
    given = zip((between.low, between.high), (-math.inf, math.inf), strict=True)
    try:
        low, high = (far if end is None or end == far else as_number(end) for end, far in given)
    except QueryError:
        raise
    except (TypeError, ValueError):
        low = high = math.nan
    if not low <= high:
        raise QueryError(f"{between} for {variable!r} needs two numbers, the lower first")
    return low, high


def _is_inside(interval: Interval, low: float, high: float, joins: set[float]) -> bool | None:
    """None if only part of it is. A point where two stretches join has no mass of its own."""
    if low <= interval.low and interval.high <= high:
        return True
    first, last = max(low, interval.low), min(high, interval.high)
    is_mere_touch = first == last and (not interval.holds(first) or (first in joins and low < high))
    return False if first > last or is_mere_touch else None
