"""Choosing among classifiers by cross-validation."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from scipy.special import softmax

import pgmweave as pw
from pgmweave.toolkit import Floats, Ints, Progress, check_options
from pgmweave_learn.estimators.calibration import Evidence, with_gaps
from pgmweave_learn.estimators.labelled import ClassModels, Labelled
from pgmweave_learn.estimators.linear import Conditional, ConditionalOnBags, Multinomial, NaiveBayes
from pgmweave_learn.estimators.per_class import Learned, Trees

_FOLDS = 5
_ENOUGH_HELD_OUT = 1400
_MOST_ROWS = 20_000
_LEAST_ROWS = 40
_PENALTIES = (5.0, 0.5, 0.03)
_TEMPERATURES = 2.0 ** np.arange(-4, 8)
_MIN_VARIANCES = (0.5, 0.05, 0.005)
# By how many standard errors the best candidate must beat the first, to take its place.
_CLEAR_LEAD = 1.2
# Trees with so many times the least loss are too far behind for refining to save them.
_HOPELESS = 1.6
# What a row counts for as it is, and with some cells hidden, as later rows' may be.
_VERSION_WEIGHTS = np.array([0.75, 0.25])


class Candidate(Protocol):
    def fit(self, rows: Labelled, rng: np.random.Generator, n_jobs: int | None) -> ClassModels: ...


def candidates(
    rows: Labelled, method: str, options: dict[str, Any], refine: bool
) -> list[Candidate]:
    """List the classifiers to try, the most trusted first."""
    # A word that is nearly always absent gains nothing from a narrow Gaussian.
    may_be_narrow = len(rows.data.families.reals) and not rows.data.is_sparse
    floors = _MIN_VARIANCES if may_be_narrow else _MIN_VARIANCES[:1]
    if method != "auto":
        learner = pw.installed().get(pw.LearnerSpec, method)
        check_options(learner, options)
        return [Learned(learner.factory, options, floor) for floor in floors]
    if options:
        raise pw.QueryError('options are for a named learner; the method "auto" takes none')
    found: list[Candidate] = []
    if rows.class_count == 1:
        return [NaiveBayes()]
    if rows.is_bag:
        found += [ConditionalOnBags(0.03), Multinomial()] if refine else [Multinomial()]
    if refine:
        found += [Conditional(1.0, True), *(Conditional(penalty, False) for penalty in _PENALTIES)]
    return [*found, NaiveBayes(), *(Trees(floor, False) for floor in floors)]


def choose(
    choices: list[Candidate],
    rows: Labelled,
    refine: bool,
    rng: np.random.Generator,
    n_jobs: int | None,
    progress: Progress,
) -> tuple[Candidate, Evidence | None]:
    """Return the best candidate, and what it said of the rows that were held out."""
    folds = list(_folds(rows))
    if not folds or rows.class_count == 1:
        return choices[0], None
    # Folds list their rows class by class, and a stream later forgets the first rows first.
    held_out = rows.take(np.concatenate([np.sort(its) for _, its in folds]))
    versions = [held_out.with_codes(codes) for codes in with_gaps(held_out.codes, rng)]
    places = np.split(np.arange(len(held_out)), np.cumsum([len(its) for _, its in folds[:-1]]))

    def scores(fit: list[ClassModels], count: int | None = None) -> list[Floats]:
        pairs = list(zip(fit, places, strict=True))
        return [
            np.vstack([it.scores(its.take(at)) for it, at in pairs]) for its in versions[:count]
        ]

    losses: list[Floats] = []
    tried, fits, mistakes = [], [], []
    truth, weights = held_out.labels, _VERSION_WEIGHTS[: len(versions)]
    for choice in _in_turn(choices if len(rows) >= _LEAST_ROWS else choices[:1], losses, refine):
        tried.append(choice)
        fits.append([choice.fit(rows.take(kept), rng, n_jobs) for kept, _ in folds])
        found = scores(fits[-1], len(weights))
        losses.append(weights @ [_brier_losses(its, truth) for its in found])
        wrong = [(its.argmax(axis=1) != truth).sum() for its in found]
        mistakes.append(wrong[0])
        progress(len(tried) / (len(choices) + 1))
        if not any(wrong):
            break
    best = np.argmin(np.where(np.array(mistakes) <= mistakes[0], np.sum(losses, axis=1), np.inf))
    gains = losses[0] - losses[best]
    chosen = int(best) if gains.sum() > _CLEAR_LEAD * np.linalg.norm(gains) else 0
    chosen = chosen if any(wrong) else -1
    return tried[chosen], Evidence.of(scores(fits[chosen]), [it.codes for it in versions], truth)


def _in_turn(choices: list[Candidate], losses: list[Floats], refine: bool) -> Iterator[Candidate]:
    """Refining trees takes most of the time, so only those with the least of `losses` get it."""
    yield from choices
    trees = {
        its.sum(): it for its, it in zip(losses, choices, strict=True) if isinstance(it, Trees)
    }
    if refine and trees and min(trees) < _HOPELESS * min(map(np.sum, losses)):
        yield replace(trees[min(trees)], refine=True)


def _brier_losses(scores: Floats, truth: Ints) -> Floats:
    """Return each row's squared error at the best temperature: a less noisy count of mistakes."""

    def losses(temperature: float) -> Floats:
        errors = softmax(scores / temperature, axis=1)
        errors[np.arange(len(truth)), truth] -= 1
        return np.asarray((errors**2).sum(axis=1))

    return min(map(losses, _TEMPERATURES), key=lambda rows: float(rows.sum()))


def _folds(rows: Labelled) -> Iterator[tuple[Ints, Ints]]:
    """Yield stratified splits until enough rows are held out. A class's first row never is."""
    share = min(_MOST_ROWS / len(rows), 1)
    firsts = [members[0] for members in rows.class_rows()]
    parts = [members[1 : int(share * len(members))] for members in rows.class_rows()]
    # The rows come shuffled, with copies side by side, so runs of them keep copies in one fold.
    runs = [(np.arange(len(part)) * _FOLDS // len(part) + at) for at, part in enumerate(parts)]
    rest, folds, count = np.concatenate(parts), np.concatenate(runs) % _FOLDS, 0
    for fold in np.unique(folds):
        if count < _ENOUGH_HELD_OUT:
            yield np.append(firsts, rest[folds != fold]), rest[folds == fold]
        count += (folds == fold).sum()
