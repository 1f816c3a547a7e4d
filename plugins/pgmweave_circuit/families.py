"""The mathematics of the leaf families. Functions take an array per parameter, a leaf per entry.

A leaf's log density is `gain · base(x, *shape) + offset + slope · (x - centre)`. Where a family has
no form of its own in the kernels, leaves over one variable that have the same shape share the base,
which is the costly part. So a layer of Poisson, binomial or gamma leaves computes it once.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln, xlog1py, xlogy

from pgmweave.arrays import Floats, Ints
from pgmweave.circuit import NodeKind
from pgmweave_circuit.segments import interpolate

_LOG_ROOT_TAU = np.log(2 * np.pi) / 2
_TINY = np.finfo(float).tiny


class Tilt(NamedTuple):
    shape: tuple[Floats, ...]
    slope: Any = 0.0
    offset: Any = 0.0
    centre: Any = 0.0
    gain: Any = 1.0


class Formulas(NamedTuple):
    """`base` takes `x` shaped (rows, leaves); `draw` takes a generator first."""

    base: Callable[..., Floats]
    mode: Callable[..., Floats]
    draw: Callable[..., Any]
    tilt: Callable[..., Tilt] = lambda *parameters: Tilt(parameters)

    def log_density(self, x: Floats, *parameters: Floats) -> Floats:
        """Evaluate each leaf at its own entry of `x`."""
        tilt = self.tilt(*parameters)
        rise = np.where(x == tilt.centre, 0.0, tilt.slope * (x - tilt.centre))
        return np.asarray(tilt.gain * self.base(x[None], *tilt.shape)[0] + tilt.offset + rise)


def _within(support: Any, logs: Any) -> Floats:
    return np.where(support, logs, -np.inf)


def _is_count(x: Floats) -> Any:
    return (x >= 0) & (x == np.floor(x))


def _log_choose(n: Any, k: Any) -> Floats:
    return _within(_is_count(k) & (k <= n), gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))


def _pick(table: Floats, columns: Ints) -> Floats:
    """Return `table[leaf, columns[..., leaf]]`."""
    return table[np.arange(len(table)), columns]


def _draw_states(rng: Generator, masses: Floats) -> Ints:
    """Draw one position from each row of `masses`."""
    totals = masses.cumsum(axis=1)
    return np.asarray((totals <= rng.random((len(masses), 1)) * totals[:, -1:]).sum(axis=1))


def _gaussian(x: Floats, mean: Floats, std: Floats) -> Floats:
    return np.asarray(-0.5 * ((x - mean) / std) ** 2 - np.log(std) - _LOG_ROOT_TAU)


def _categorical(x: Floats, probabilities: Floats) -> Floats:
    is_state = _is_count(x) & (x < probabilities.shape[1])
    return _within(is_state, np.log(_pick(probabilities, np.where(is_state, x, 0).astype(int))))


def _histogram(x: Floats, edges: Floats, masses: Floats) -> Floats:
    heights = masses / np.diff(edges)
    return np.log(interpolate(x, edges, heights, heights, closed=False))


def _histogram_mode(edges: Floats, masses: Floats) -> Floats:
    # The left edge belongs to the bin, and is a whole number if the bins hold counts.
    return _pick(edges, (masses / np.diff(edges)).argmax(axis=1))


def _draw_histogram(rng: Generator, edges: Floats, masses: Floats) -> Floats:
    bins = _draw_states(rng, masses)
    return rng.uniform(_pick(edges, bins), _pick(edges, bins + 1))


def _piecewise(x: Floats, points: Floats, densities: Floats) -> Floats:
    return np.log(interpolate(x, points, densities[:, :-1], densities[:, 1:], closed=True))


def _draw_piecewise(rng: Generator, points: Floats, densities: Floats) -> Floats:
    # Each segment is a mixture of a falling and a rising triangle.
    widths = np.diff(points)
    areas = np.hstack([densities[:, :-1] * widths, densities[:, 1:] * widths])
    rising, segments = np.divmod(_draw_states(rng, areas), widths.shape[1])
    left, right = _pick(points, segments), _pick(points, segments + 1)
    return rng.triangular(left, np.where(rising, right, left), right)


def _tilt_binomial(trials: Floats, p: Floats) -> Tilt:
    # Centred on the likelier end, the offset stays finite when p is 0 or 1.
    centre = np.where(p > 0.5, trials, 0)
    offset = xlogy(centre, p) + xlog1py(trials - centre, -p)
    return Tilt((trials,), np.log(p) - np.log1p(-p), offset, centre)


def _gamma(x: Floats, sign: Floats) -> Floats:
    # For a shape under 1 the density has a pole at 0, which is taken at the next float.
    return _within(x >= 0, xlogy(sign, np.where((x == 0) & (sign < 0), _TINY, x)))


def _tilt_gamma(shape: Floats, rate: Floats) -> Tilt:
    # The gain must be positive, to keep a base of -inf as it is.
    gain = np.where(shape == 1, 1.0, np.abs(shape - 1))
    return Tilt((np.sign(shape - 1),), -rate, shape * np.log(rate) - gammaln(shape), gain=gain)


def _hypergeometric(x: Floats, population: Floats, marked: Floats, draws: Floats) -> Floats:
    ways = _log_choose(marked, x) + _log_choose(population - marked, draws - x)
    return ways - _log_choose(population, draws)


def _draw_hypergeometric(rng: Generator, *parameters: Floats) -> Any:
    population, marked, draws = np.array(parameters, dtype=np.int64)
    return rng.hypergeometric(marked, population - marked, draws)


FORMULAS: dict[int, Formulas] = {
    NodeKind.INDICATOR: Formulas(
        base=lambda x, state: _within(x == state, 0.0),
        mode=lambda state: state,
        draw=lambda rng, state: state,
    ),
    NodeKind.CATEGORICAL: Formulas(
        base=_categorical,
        mode=lambda probabilities: probabilities.argmax(axis=1),
        draw=_draw_states,
    ),
    NodeKind.GAUSSIAN: Formulas(base=_gaussian, mode=lambda mean, std: mean, draw=Generator.normal),
    NodeKind.LOG_NORMAL: Formulas(
        base=lambda x, mean, std: _within(x > 0, _gaussian(np.log(x), mean, std) - np.log(x)),
        mode=lambda mean, std: np.maximum(np.exp(mean - std**2), _TINY),
        draw=Generator.lognormal,
    ),
    NodeKind.LAPLACE: Formulas(
        base=lambda x, mean, scale: -np.abs(x - mean) / scale - np.log(2 * scale),
        mode=lambda mean, scale: mean,
        draw=Generator.laplace,
    ),
    NodeKind.EXPONENTIAL: Formulas(
        base=lambda x: _within(x >= 0, 0.0),
        tilt=lambda rate: Tilt((), -rate, np.log(rate)),
        mode=np.zeros_like,
        draw=lambda rng, rate: rng.exponential(1 / rate),
    ),
    NodeKind.GAMMA: Formulas(
        base=_gamma,
        tilt=_tilt_gamma,
        mode=lambda shape, rate: np.maximum(shape - 1, 0) / rate,
        draw=lambda rng, shape, rate: rng.gamma(shape, 1 / rate),
    ),
    NodeKind.UNIFORM: Formulas(
        base=lambda x, low, high: _within((x >= low) & (x <= high), -np.log(high - low)),
        mode=lambda low, high: (low + high) / 2,
        draw=Generator.uniform,
    ),
    NodeKind.HISTOGRAM: Formulas(base=_histogram, mode=_histogram_mode, draw=_draw_histogram),
    NodeKind.PIECEWISE_LINEAR: Formulas(
        base=_piecewise,
        mode=lambda points, densities: _pick(points, densities.argmax(axis=1)),
        draw=_draw_piecewise,
    ),
    NodeKind.POISSON: Formulas(
        base=lambda x: _within(_is_count(x), -gammaln(x + 1)),
        tilt=lambda rate: Tilt((), np.log(rate), -rate),
        mode=np.floor,
        draw=Generator.poisson,
    ),
    NodeKind.BINOMIAL: Formulas(
        base=lambda x, trials: _log_choose(trials, x),
        tilt=_tilt_binomial,
        mode=lambda trials, p: np.minimum(np.floor((trials + 1) * p), trials),
        draw=lambda rng, trials, p: rng.binomial(trials.astype(np.int64), p),
    ),
    NodeKind.GEOMETRIC: Formulas(
        base=lambda x, start: _within(_is_count(x - start), 0.0),
        tilt=lambda p, start: Tilt((start,), np.log1p(-p), np.log(p), start),
        mode=lambda p, start: start,
        draw=lambda rng, p, start: rng.geometric(p) - 1 + start,
    ),
    NodeKind.NEGATIVE_BINOMIAL: Formulas(
        base=lambda x, count: _within(_is_count(x), gammaln(x + count) - gammaln(x + 1)),
        tilt=lambda count, p: Tilt((count,), np.log1p(-p), count * np.log(p) - gammaln(count)),
        mode=lambda count, p: np.floor(np.maximum(count - 1, 0) * (1 - p) / p),
        draw=Generator.negative_binomial,
    ),
    NodeKind.HYPERGEOMETRIC: Formulas(
        base=_hypergeometric,
        mode=lambda population, marked, draws: (draws + 1) * (marked + 1) // (population + 2),
        draw=_draw_hypergeometric,
    ),
}
