"""The default learner on tables with numbers: recipes are weighed, then fitted to all the rows."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgmweave import Circuit, CircuitBuilder
from pgmweave.toolkit import Floats, part_of
from pgmweave_learn.data.dataset import Dataset
from pgmweave_learn.fitting.hidden_tree import FLAT, HiddenTree, Shape, step_cost
from pgmweave_learn.fitting.merging import merge_duplicates
from pgmweave_learn.fitting.tree_training import STEP_ROWS, em_steps
from pgmweave_learn.structure.mixing import mixture_weights
from pgmweave_learn.structure.task import Task

# Pairings, and hidden states as a multiple of the square root of the rows.
_RECIPES = ((0, 0.5), (0, 1.2), (1, 0.3), (1, 1.0), (2, 0.5), (2, 1.5), (FLAT, 2.0))
_MOST_STATES = 160
_CHECKS = (4, 8, 13, 20, 30)
# A recipe that still gains at the last check goes on for this long when it is fitted again.
_MOST_STEPS = 50
# What a step may cost, and all the trees that are kept, in the units of `step_cost`.
_STEP_WORK, _WORK = 1e8, 2e10
_FOLDS, _ENOUGH_HELD_OUT, _MOST_HELD_OUT = 5, 100, 2000
_MEMBERS, _MOST_EDGES = 32, 600_000


class Recipe(NamedTuple):
    pairings: int
    states: int


def mixed_trees(task: Task, effort: float) -> Circuit:
    data, folds = task.data, _folds(task)
    recipes = list(dict.fromkeys(_affordable(data, *recipe, effort) for recipe in _RECIPES))
    weights, steps = np.eye(len(recipes))[0], _CHECKS[:1] * len(recipes)
    if folds:
        trying = replace(task, progress=part_of(task.progress, 0, 0.4))
        scores, steps = zip(*trying.map(_try, [(it, folds, effort) for it in recipes]), strict=True)
        weights = mixture_weights(np.array(scores), np.zeros(len(scores), np.int64), 0)
    edges = weights @ [_edges(data, recipe) for recipe in recipes]
    work = weights @ [
        own * step_cost(data, *recipe, STEP_ROWS)
        for recipe, own in zip(recipes, steps, strict=True)
    ]
    count = math.ceil(effort**0.5 * min(_MEMBERS, _MOST_EDGES / edges, _WORK / work))
    picks = np.searchsorted(weights.cumsum(), (np.arange(count) + 0.5) / count)
    fitting = replace(task, progress=part_of(task.progress, 0.4, 1))
    trees = fitting.map(_fit, [(recipes[at], data, steps[at]) for at in picks])
    builder = CircuitBuilder()
    builder.sums([tree.add_to(builder, data.units) for tree in trees], 1 / count)
    return merge_duplicates(builder.build(task.states))


def _folds(task: Task) -> list[tuple[Dataset, Dataset]]:
    """Hold out runs of rows: they come shuffled, with the copies of a row side by side."""
    data, rows = task.data, np.arange(len(task.data))
    if task.validation_codes is not None:
        return [(data, Dataset.of(data.schema, task.validation_codes, data.units))]
    if not (size := min(len(data) // _FOLDS, _MOST_HELD_OUT)):
        return []
    folds = range(min(math.ceil(_ENOUGH_HELD_OUT / size), _FOLDS))
    return [(data.take(rows[rows // size != k]), data.take(rows[rows // size == k])) for k in folds]


def _affordable(data: Dataset, pairings: int, multiple: float, effort: float) -> Recipe:
    pairings = Shape.possible_pairings(data, pairings)
    states = min(math.ceil(multiple * math.sqrt(len(data))), _MOST_STATES)
    while states > 4 and step_cost(data, pairings, states, STEP_ROWS) > effort * _STEP_WORK:
        states = states * 3 // 4
    return Recipe(pairings, states)


def _edges(data: Dataset, recipe: Recipe) -> int:
    bins = sum(len(cells.cuts) for cells in data.units.cells) + int(data.families.starts[-1])
    return recipe.states * (bins + recipe.states * ((data.width - 1) >> recipe.pairings))


def _try(
    recipe: Recipe,
    folds: Sequence[tuple[Dataset, Dataset]],
    effort: float,
    rng: np.random.Generator,
) -> tuple[Floats, int]:
    """Return the held-out rows' scores, and the steps after which they were best."""
    runs, best, best_step = [], None, 0
    for pair in folds:
        shape = Shape.chow_liu(pair[0], recipe.pairings, rng)
        data, held_out = (rows.take(None, shape.variables) for rows in pair)
        runs.append((em_steps(shape, data, recipe.states, rng), held_out))
    for step in range(1, max(int(_CHECKS[-1] * min(effort**0.5, 1)), _CHECKS[0]) + 1):
        trees = [(next(steps), held_out) for steps, held_out in runs]
        if step in _CHECKS:
            scores = np.concatenate([tree.log_likelihoods(held_out) for tree, held_out in trees])
            if best is not None and scores.mean() < best.mean():
                break
            best, best_step = scores, step
    return np.asarray(best), _MOST_STEPS if best_step == _CHECKS[-1] else best_step


def _fit(recipe: Recipe, data: Dataset, steps: int, rng: np.random.Generator) -> HiddenTree:
    shape = Shape.chow_liu(data, recipe.pairings, rng)
    trees = em_steps(shape, data.take(None, shape.variables), recipe.states, rng)
    return next(itertools.islice(trees, steps - 1, None))
