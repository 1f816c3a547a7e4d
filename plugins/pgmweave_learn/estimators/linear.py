"""Classifiers with one product of leaves for each class, whose log-odds are linear in the row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax

from pgmweave.toolkit import Floats
from pgmweave_learn.data.dataset import Dataset
from pgmweave_learn.data.families import REAL
from pgmweave_learn.estimators.labelled import ClassModels, Labelled
from pgmweave_learn.fitting.hidden_tree import HiddenTree

_ITERATIONS = 60
_MARGIN = 4.0
_NEWTON_STEPS = 12
_RIDGE = 0.01


@dataclass(frozen=True)
class NaiveBayes:
    def fit(self, rows: Labelled, rng: np.random.Generator, n_jobs: int | None) -> ClassModels:
        means = rows.data.families.fit(rows.class_sums(), 0.5)
        return _products(rows.data, means, rows.log_frequencies)


@dataclass(frozen=True)
class Multinomial:
    """Naive Bayes for texts, in which a text's length says nothing of its class."""

    def fit(self, rows: Labelled, rng: np.random.Generator, n_jobs: int | None) -> ClassModels:
        scales = _scales(rows.data)
        amounts = rows.class_sums()[rows.data.families.linear] * scales + 1
        slopes = np.log(amounts / amounts.sum(axis=0)) * scales
        return _with_log_odds(rows, slopes, rows.log_frequencies)


@dataclass(frozen=True)
class Conditional:
    """Maximise log P(class | row), less `penalty` times half the squares of the slopes."""

    penalty: float
    standardise: bool

    def fit(self, rows: Labelled, rng: np.random.Generator, n_jobs: int | None) -> ClassModels:
        data, linear = rows.data, rows.data.families.linear
        firsts = data.families.firsts[data.families.owners[linear]]
        observed = np.maximum(data.sums[firsts], 1)
        means = data.sums[linear] / observed
        spreads = np.sqrt(np.maximum(data.squares[linear] / observed - means**2, 1e-6))
        scales = 1 / spreads if self.standardise else np.ones(len(linear))
        # A gap, which is -1 on its variable's first feature, stands for the mean.
        filled = data.matrix[:, linear] - data.matrix[:, firsts] * means
        matrix = sparse.hstack([filled * scales, np.ones((len(data), 1))], "csr")
        # Centred features leave the intercept little to do, so that it may be penalised too.
        centre = np.append(means * scales, 0)
        # Two classes share one difference of slopes, half each.
        penalty = self.penalty * (2 if rows.class_count == 2 else 1)
        slopes = _ascend(matrix, centre, rows, penalty, 0)
        return _with_log_odds(rows, slopes[:-1] * scales[:, None], slopes[-1] - centre @ slopes)


@dataclass(frozen=True)
class ConditionalOnBags:
    """As `Conditional`, for texts: with a margin, and the same class for a text of any length."""

    penalty: float

    def fit(self, rows: Labelled, rng: np.random.Generator, n_jobs: int | None) -> ClassModels:
        data, scales = rows.data, _scales(rows.data)[:, 0]
        matrix = data.matrix[:, data.families.linear]
        if not (data.families.kinds == REAL).all():
            # Rare words may weigh more. Amounts that are not counts have been weighted already.
            texts = np.bincount(matrix.indices, minlength=len(scales))
            scales = scales * (np.log((1 + len(data)) / (1 + texts)) + 1)
        matrix = matrix * scales
        lengths = np.sqrt((matrix**2).sum(axis=1))
        lengths[lengths == 0] = 1
        matrix = sparse.csr_array(matrix / lengths[:, None])
        slopes = _ascend(matrix, np.zeros(len(scales)), rows, self.penalty, _MARGIN)
        slopes *= scales[:, None] / np.median(lengths)
        return _with_log_odds(rows, slopes, np.zeros(rows.class_count))


def _scales(data: Dataset) -> Floats:
    """Return, as a column, what turns each linear feature back into the users' units."""
    families = data.families
    return data.units.scale[families.positions[families.owners[families.linear]], None]


def _ascend(matrix: Any, centre: Floats, rows: Labelled, penalty: float, margin: float) -> Floats:
    """Return the best slopes on `matrix - centre`, shaped (features, classes), by L-BFGS."""
    if matrix.nnz > np.prod(matrix.shape) / 4 and not sparse.issparse(rows.codes):
        matrix = matrix.toarray()
    truth = np.arange(len(rows)), rows.labels

    def loss(flat: Floats) -> tuple[float, Floats]:
        slopes = flat.reshape(-1, rows.class_count)
        scores = matrix @ slopes - centre @ slopes
        scores[truth] -= margin
        logs = log_softmax(scores, axis=1)
        errors = np.exp(logs)
        errors[truth] -= 1
        gradient = matrix.T @ errors - np.outer(centre, errors.sum(axis=0))
        return penalty / 2 * flat @ flat - logs[truth].sum(), gradient.ravel() + penalty * flat

    start, options = np.zeros(len(centre) * rows.class_count), {"maxiter": _ITERATIONS, "maxcor": 6}
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    return np.asarray(found.x).reshape(-1, rows.class_count)


def _with_log_odds(rows: Labelled, slopes: Floats, intercepts: Floats) -> ClassModels:
    """Return the products and class weights whose posterior has exactly these log-odds.

    Adding a number to one feature's coefficient in every class leaves the slopes as they are, and
    moves the intercepts. Newton's method finds the smallest such shifts that let the class weights
    be the class frequencies, so that a row with features missing falls back on those.
    """
    families, linear = rows.data.families, rows.data.families.linear
    pooled = families.fit(rows.data.sums[:, None], 1.0)
    is_real = families.kinds[families.owners[linear], None] == REAL
    origin, variances = families.parameters(pooled), pooled[linear]
    frequencies = np.exp(rows.log_frequencies)[:, None]
    slopes = slopes - slopes @ frequencies
    # Means lie a slope times a variance apart, and must leave the column its own total variance.
    totals = np.exp(2 * origin[families.reals + 2, 0])
    between = (slopes**2 @ frequencies)[is_real]
    variances[is_real] = 2 * totals / (1 + np.sqrt(1 + 4 * totals * between))
    origin[families.reals + 2, 0] = np.log(variances[is_real]) / 2
    shifts = np.zeros((len(linear), 1))
    for _ in range(_NEWTON_STEPS):
        parameters = np.repeat(origin, rows.class_count, axis=1)
        parameters[linear] += (slopes + shifts) * np.where(is_real, variances, 1)
        means = families.means(parameters)
        log_weights = intercepts - families.coefficients(means)[families.firsts].sum(axis=0)
        excess = log_weights - rows.log_frequencies
        effects = means[linear] - means[linear].mean(axis=1, keepdims=True)
        curvature = effects.T @ (effects / variances) + _RIDGE * np.eye(rows.class_count)
        wanted = effects.T @ shifts - (excess - excess.mean())[:, None]
        step = effects @ np.linalg.solve(curvature, wanted) / variances - shifts
        shifts += np.where(is_real, step, step.clip(-1, 1))
    return _products(rows.data, means, log_weights)


def _products(data: Dataset, means: Floats, log_weights: Floats) -> ClassModels:
    trees = [HiddenTree.product(data.families, column[:, None].copy()) for column in means.T]
    return ClassModels(trees, log_weights)
