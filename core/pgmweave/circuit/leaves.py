"""The leaf families. Each class says how its parameters are stored and which are legal."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pgmweave.arrays import Floats, Name
from pgmweave.circuit.leaf import Leaf, family
from pgmweave.circuit.nodes import NodeKind, as_numbers
from pgmweave.errors import ModelError

#: How far from 1 a leaf's total mass may be. Models trained in float32 are this close.
MASS_TOLERANCE = 1e-5


def _whole(values: Floats) -> Any:
    return (values >= 0) & (values == np.floor(values))


def _normalised(masses: Floats) -> Any:
    return (masses >= 0).all(axis=1) & (np.abs(masses.sum(axis=1) - 1) <= MASS_TOLERANCE)


def _increasing(points: Floats) -> Any:
    return (np.diff(points) > 0).all(axis=1)


@family
class Indicator(Leaf):
    """1 if the variable is in `state`, otherwise 0. Stored as the state's position."""

    state: Name

    kind = NodeKind.INDICATOR
    requirement = "a state's position"
    _legal = staticmethod(_whole)

    def _parameter(self, name: str, given: Any) -> Any:
        return given


@family
class Categorical(Leaf):
    """One probability for each state."""

    probabilities: Sequence[float]

    kind = NodeKind.CATEGORICAL
    holds_lists = True
    requirement = "non-negative probabilities that sum to 1"
    _legal = staticmethod(_normalised)

    def row(self) -> Sequence[float]:
        return self.probabilities

    @classmethod
    def split(cls, rows: Floats) -> Sequence[Floats]:
        return [rows]

    @classmethod
    def has_width(cls, width: int) -> bool:
        return width > 0


class Bernoulli(Categorical):
    """Short for `Categorical(variable, [1 - p, p])`, which is what a circuit stores."""

    def __init__(self, variable: Name, p: float, *, label: Name = None) -> None:
        (p,) = as_numbers([p], f"the parameters of a leaf over {variable!r}")
        super().__init__(variable, (1 - p, p), label=label)


@family
class Gaussian(Leaf):
    """The normal density."""

    mean: float
    std: float

    kind = NodeKind.GAUSSIAN
    is_density = True
    requirement = "a finite mean and std > 0"
    _legal = staticmethod(lambda mean, std: std > 0)


@family
class LogNormal(Leaf):
    """The density of a variable whose logarithm is normal with this mean and std."""

    mean: float
    std: float

    kind = NodeKind.LOG_NORMAL
    is_density = True
    requirement = Gaussian.requirement
    _legal = staticmethod(Gaussian._legal)


@family
class Laplace(Leaf):
    """The density exp(-|x - mean| / scale) / (2 scale)."""

    mean: float
    scale: float

    kind = NodeKind.LAPLACE
    is_density = True
    requirement = "a finite mean and scale > 0"
    _legal = staticmethod(Gaussian._legal)


@family
class Exponential(Leaf):
    """The density rate · exp(-rate · x), from 0."""

    rate: float

    kind = NodeKind.EXPONENTIAL
    is_density = True
    requirement = "rate > 0"
    _legal = staticmethod(lambda rate: rate > 0)


@family
class Gamma(Leaf):
    """The density proportional to x^(shape - 1) · exp(-rate · x), from 0."""

    shape: float
    rate: float

    kind = NodeKind.GAMMA
    is_density = True
    requirement = "shape > 0 and rate > 0"
    _legal = staticmethod(lambda shape, rate: (shape > 0) & (rate > 0))


@family
class Uniform(Leaf):
    """A constant density from `low` to `high`, both included."""

    low: float
    high: float

    kind = NodeKind.UNIFORM
    is_density = True
    requirement = "low < high"
    _legal = staticmethod(lambda low, high: low < high)


@family
class Histogram(Leaf):
    """A density that spreads `probabilities[i]` evenly over [edges[i], edges[i + 1])."""

    edges: Sequence[float]
    probabilities: Sequence[float]

    kind = NodeKind.HISTOGRAM
    holds_lists = is_density = True
    requirement = "increasing edges and non-negative probabilities that sum to 1"
    _legal = staticmethod(lambda edges, masses: _increasing(edges) & _normalised(masses))

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.edges) != len(self.probabilities) + 1:
            raise ModelError(f"a histogram over {self.variable!r} needs one more edge than bins")

    @classmethod
    def split(cls, rows: Floats) -> Sequence[Floats]:
        return np.hsplit(rows, [rows.shape[1] // 2 + 1])

    @classmethod
    def has_width(cls, width: int) -> bool:
        return width >= 3 and width % 2 == 1


@family
class PiecewiseLinear(Leaf):
    """The density that joins `densities` at `points` by straight lines, and is 0 outside them."""

    points: Sequence[float]
    densities: Sequence[float]

    kind = NodeKind.PIECEWISE_LINEAR
    holds_lists = is_density = True
    requirement = "increasing points and non-negative densities that enclose an area of 1"

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.points) != len(self.densities):
            raise ModelError(f"a leaf over {self.variable!r} needs one density for each point")

    @classmethod
    def split(cls, rows: Floats) -> Sequence[Floats]:
        return np.hsplit(rows, 2)

    @classmethod
    def has_width(cls, width: int) -> bool:
        return width >= 4 and width % 2 == 0

    @staticmethod
    def _legal(points: Floats, densities: Floats) -> Any:
        area = np.trapezoid(densities, points, axis=1)
        return _increasing(points) & (densities >= 0).all(axis=1) & _normalised(np.c_[area])


@family
class Poisson(Leaf):
    """Counts with the mean `rate`."""

    rate: float

    kind = NodeKind.POISSON
    requirement = "rate >= 0"
    _legal = staticmethod(lambda rate: rate >= 0)


@family
class Binomial(Leaf):
    """The number of successes in `trials` tries, each with probability `p`."""

    trials: float
    p: float

    kind = NodeKind.BINOMIAL
    requirement = "a whole number of trials and 0 <= p <= 1"
    _legal = staticmethod(lambda trials, p: _whole(trials) & (p >= 0) & (p <= 1))


@family
class Geometric(Leaf):
    """`start` plus the number of failures before a success of probability `p`."""

    p: float
    start: float = 0

    kind = NodeKind.GEOMETRIC
    requirement = "0 < p <= 1 and a whole start"
    _legal = staticmethod(lambda p, start: (p > 0) & (p <= 1) & _whole(start))


@family
class NegativeBinomial(Leaf):
    """The number of failures before `successes` successes, each with probability `p`."""

    successes: float
    p: float

    kind = NodeKind.NEGATIVE_BINOMIAL
    requirement = "successes > 0 and 0 < p <= 1"
    _legal = staticmethod(lambda successes, p: (successes > 0) & (p > 0) & (p <= 1))


@family
class Hypergeometric(Leaf):
    """The number of marked items among `draws` taken from a `population` without replacement."""

    population: float
    marked: float
    draws: float

    kind = NodeKind.HYPERGEOMETRIC
    requirement = "whole numbers, with marked and draws at most the population"

    @staticmethod
    def _legal(population: Floats, marked: Floats, draws: Floats) -> Any:
        whole = _whole(population) & _whole(marked) & _whole(draws)
        return whole & (np.maximum(marked, draws) <= population)
