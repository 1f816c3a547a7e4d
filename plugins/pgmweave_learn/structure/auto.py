"""The default learner: a search among recipes, whose best models are mixed on validation rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from pgmweave import Circuit, CircuitBuilder
from pgmweave.toolkit import Floats, part_of, positive_number
from pgmweave_learn.data.dataset import Dataset
from pgmweave_learn.fitting.hidden_tree import HiddenTree
from pgmweave_learn.structure.mixing import Member, mixture_weights
from pgmweave_learn.structure.numeric import mixed_trees
from pgmweave_learn.structure.recipes import (
    TOLERANCE,
    ContinuousRecipe,
    HiddenTreeRecipe,
    NetworkRecipe,
    Recipe,
    Trial,
)
from pgmweave_learn.structure.task import Task

# The slowest come first, so that the threads end together.
_OPENING: list[Recipe] = [
    NetworkRecipe(),
    ContinuousRecipe(links=0.25, decay=8),
    HiddenTreeRecipe(pairings=2, states=64, smoothing=0.5),
    HiddenTreeRecipe(pairings=1, states=32, smoothing=0.3),
    HiddenTreeRecipe(pairings=0, states=8, smoothing=0.3),
    HiddenTreeRecipe(pairings=3, states=16, smoothing=5),
]
_STAGES = 3
# A recipe with less weight in the mixture is not followed up.
_LEAST_WEIGHT = 0.15


def auto(task: Task, *, effort: float = 1.0) -> Circuit:
    """Try some recipes, the neighbours of the two that weigh most, then those two again."""
    positive_number(effort, "effort")
    if task.data.units.cells:
        return mixed_trees(task, effort)
    (data, codes), builder = task.split(), CircuitBuilder()
    product = HiddenTree.product(data.families, data.families.fit(data.sums[:, None], 1.0))
    add_product = partial(product.add_to, units=data.units)
    if not codes.shape[0]:
        return builder.build(task.states, add_product(builder))
    trial = Trial(data, Dataset.of(data.schema, codes, data.units), codes, effort)
    members = [Member(product.log_likelihoods(trial.held_out), product.size, add_product)]
    tried: list[Recipe] = []
    weights = np.ones(1)
    for stage in range(_STAGES):
        recipes = _next_recipes(stage, tried, weights[1:], trial)
        progress = part_of(task.progress, stage / _STAGES, (stage + 1) / _STAGES)
        members += replace(task, progress=progress).map(_train, [(it, trial) for it in recipes])
        tried += recipes
        scores, sizes, _ = zip(*members, strict=True)
        weights = mixture_weights(np.array(scores), np.array(sizes), TOLERANCE * data.width)
    roots = [members[at].add_to(builder) for at in np.flatnonzero(weights)]
    return builder.build(task.states, builder.sums(roots, weights[weights > 0]))


def _next_recipes(stage: int, tried: list[Recipe], weights: Floats, trial: Trial) -> list[Recipe]:
    ranked = [
        tried[at] for at in np.argsort(-weights, kind="stable") if weights[at] > _LEAST_WEIGHT
    ]
    # Only a recipe with no chance in it has no neighbours, and a second run would add nothing.
    best = [recipe for recipe in ranked if recipe.neighbours()][:2]
    if stage == _STAGES - 1:
        return best
    wanted = [near for recipe in best for near in recipe.neighbours()] if stage else _OPENING
    possible = dict.fromkeys(recipe.within(trial) for recipe in wanted)
    return [recipe for recipe in possible if recipe and recipe not in tried]


def _train(recipe: Recipe, trial: Trial, rng: np.random.Generator) -> Member:
    return recipe.train(trial, rng)
