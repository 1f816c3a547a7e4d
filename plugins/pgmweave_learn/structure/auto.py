"""The default learner: a search among recipes, whose best models are mixed on validation rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from pgmweave import Circuit, CircuitBuilder
from pgmweave.toolkit import Floats, part_of, positive_number
from pgmweave_learn.data.dataset import Dataset
from pgmweave_learn.fitting.hidden_tree import HiddenTree
from pgmweave_learn.structure.mixing import MOST_PARAMETERS, Member, mixture_weights
from pgmweave_learn.structure.numeric import mixed_trees
from pgmweave_learn.structure.recipes import (
    TOLERANCE,
    ContinuousRecipe,
    HiddenTreeRecipe,
    IdSpnRecipe,
    Recipe,
    Trial,
)
from pgmweave_learn.structure.task import Task

# The slowest come first, so that the threads end together. Continuous mixtures wait for a score
# to beat, since they are slow and can be given up early.
_OPENINGS: list[list[Recipe]] = [
    [
        IdSpnRecipe(depth=0),
        HiddenTreeRecipe(pairings=2, states=64, smoothing=0.5),
        HiddenTreeRecipe(pairings=1, states=32, smoothing=0.3),
        HiddenTreeRecipe(pairings=0, states=8, smoothing=0.3),
        HiddenTreeRecipe(pairings=3, states=16, smoothing=5),
    ],
    [ContinuousRecipe(links=1 / 4, decay=8), ContinuousRecipe(links=1, decay=8)],
]
_STAGES = len(_OPENINGS) + 2
# A recipe with less weight in the mixture is not followed up.
_LEAST_WEIGHT = 0.1
_NEARLY_FULL = 0.75 * MOST_PARAMETERS


def auto(task: Task, *, effort: float = 1.0) -> Circuit:
    """Try some recipes, then the neighbours of the two that weigh most, and at last those again."""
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
        trial = replace(trial, to_beat=max(member.scores.mean() for member in members))
        recipes = _next_recipes(stage, tried, weights[1:], trial)
        progress = part_of(task.progress, stage / _STAGES, (stage + 1) / _STAGES)
        members += replace(task, progress=progress).map(_train, [(it, trial) for it in recipes])
        tried += recipes
        sizes = np.array([member.size for member in members])
        weights = mixture_weights(
            np.array([member.scores for member in members]), sizes, TOLERANCE * data.width
        )
        if stage >= len(_OPENINGS) and sizes @ (weights > 0) > _NEARLY_FULL:
            break
    task.progress(1)
    roots = [members[at].add_to(builder) for at in np.flatnonzero(weights)]
    return builder.build(task.states, builder.sums(roots, weights[weights > 0]))


def _next_recipes(stage: int, tried: list[Recipe], weights: Floats, trial: Trial) -> list[Recipe]:
    ranked = [
        tried[at] for at in np.argsort(-weights, kind="stable") if weights[at] > _LEAST_WEIGHT
    ]
    best = ranked[:2]
    nearby = [near for recipe in best for near in recipe.neighbours()]
    wanted = _OPENINGS[stage] if stage < len(_OPENINGS) else nearby
    possible = dict.fromkeys(recipe.within(trial) for recipe in wanted)
    new = [recipe for recipe in possible if recipe and recipe not in tried]
    return [*best, *new[:2]] if stage == _STAGES - 1 else new


def _train(recipe: Recipe, trial: Trial, rng: np.random.Generator) -> Member:
    return recipe.train(trial, rng)
