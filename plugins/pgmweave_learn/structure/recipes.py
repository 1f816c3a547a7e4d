"""The models that the default learner tries on rows without cells, and how each is trained."""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TypeVar

import numpy as np

from pgmweave.toolkit import Bools, Floats
from pgmweave_learn.data.batching import endless_batches
from pgmweave_learn.data.dataset import Dataset
from pgmweave_learn.data.dependence import MAX_COMPARED
from pgmweave_learn.data.encoding import Codes
from pgmweave_learn.data.families import DISCRETE
from pgmweave_learn.fitting.continuous.forests import Forest, linkable
from pgmweave_learn.fitting.continuous.mixture import ContinuousMixture
from pgmweave_learn.fitting.hidden_tree import BLOCK_ROWS, HiddenTree, Shape, step_cost
from pgmweave_learn.fitting.tree_training import Ascent, em_step, seeded
from pgmweave_learn.structure import id_spn
from pgmweave_learn.structure.mixing import Member

#: A gain under this many nats for each variable is no gain.
TOLERANCE = 3e-5

# What one hidden tree may cost, in the units of `step_cost`.
_TREE_WORK = 2.5e10
_LEAST_STEPS, _MOST_STEPS = 120, 2000
_STEPS_BETWEEN_CHECKS = 40
_EM_STEPS = 4
_RATE = 0.2
_ROWS_PER_STATE = 8

# What each phase of a continuous mixture may cost: steps times logits times points.
_MIXTURE_WORK = 1e8
_POINTS_IN_TRAINING, _MOST_POINTS, _ROWS_PER_POINT = 1024, 4096, 8
_MOST_EDGES = 480_000
_CHECKS, _SETTLING_CHECKS = 8, 5
# A mixture that trails by this share of the best score at its first check is given up.
_HOPELESS = 0.06

_MOST_NETWORK_CELLS = 1 << 24

_Model = TypeVar("_Model", HiddenTree, ContinuousMixture)


@dataclass(frozen=True)
class Trial:
    """The rows that recipes learn from, and those that score them, as features and as codes."""

    data: Dataset
    held_out: Dataset
    codes: Codes
    effort: float
    to_beat: float = -np.inf

    @property
    def has_gaps(self) -> Bools:
        """For each variable, whether some row lacks it."""
        observed = (self.data.sums + self.held_out.sums)[self.data.families.firsts]
        return np.asarray(observed < len(self.data) + len(self.held_out))

    @property
    def is_comparable(self) -> bool:
        """Whether the variables are discrete, not all constant, and few enough to compare."""
        families = self.data.families
        fits = 1 < len(families) <= MAX_COMPARED and 0 < len(families.linear) <= 2 * MAX_COMPARED
        return bool(fits and (families.kinds == DISCRETE).all())


@dataclass(frozen=True)
class HiddenTreeRecipe:
    """A tree whose hidden variables have `states` states, and 2 ** `pairings` columns each."""

    pairings: int
    states: int
    smoothing: float

    def neighbours(self) -> list["HiddenTreeRecipe"]:
        return [
            replace(self, states=2 * self.states),
            replace(self, smoothing=self.smoothing / 4),
            replace(self, pairings=self.pairings - 1 if self.pairings else 1),
        ]

    def within(self, trial: Trial) -> "HiddenTreeRecipe":
        """Shrink the recipe until the rows and the work allowed are enough to train it."""
        data, states, work = trial.data, self.states, trial.effort * _TREE_WORK
        pairings = Shape.possible_pairings(data, self.pairings)
        while states > 2 and (
            states * _ROWS_PER_STATE > len(data)
            or _LEAST_STEPS * step_cost(data, pairings, states, BLOCK_ROWS) > work
        ):
            states //= 2
        return replace(self, pairings=pairings, states=states)

    def train(self, trial: Trial, rng: np.random.Generator) -> Member:
        shape = Shape.chow_liu(trial.data, self.pairings, rng)
        data, held_out = (rows.take(None, shape.variables) for rows in (trial.data, trial.held_out))
        tree = seeded(shape, data, self.states, rng)
        for _ in range(_EM_STEPS):
            tree = em_step(tree, data, max(self.smoothing, 1.0), rng)
        cost = step_cost(data, self.pairings, self.states, BLOCK_ROWS)
        checks = trial.effort * min(_TREE_WORK / cost, _MOST_STEPS) / _STEPS_BETWEEN_CHECKS
        trees = islice(self._ascend(tree, data, rng), max(int(checks), 1))
        tree, scores = _best(tree, tree.log_likelihoods(held_out), trees, held_out, patience=2)
        return Member(scores, tree.size, partial(tree.add_to, units=data.units))

    def _ascend(
        self, tree: HiddenTree, data: Dataset, rng: np.random.Generator
    ) -> Iterator[HiddenTree]:
        ascent = Ascent(tree)
        for step, rows in enumerate(endless_batches(len(data), BLOCK_ROWS, rng), 1):
            smoothing = self.smoothing * len(rows) / len(data)
            ascent.step(ascent.tree.counts(data, rows), _RATE, smoothing)
            if step % _STEPS_BETWEEN_CHECKS == 0:
                yield ascent.average()


@dataclass(frozen=True)
class ContinuousRecipe:
    """A continuous mixture of forests that have this share of a tree's `links`."""

    links: float
    decay: float

    def neighbours(self) -> list["ContinuousRecipe"]:
        return [
            replace(self, links=min(4 * self.links, 1)),
            replace(self, links=self.links / 4),
            replace(self, decay=self.decay / 4),
        ]

    def within(self, trial: Trial) -> "ContinuousRecipe | None":
        if not trial.is_comparable:
            return None
        return self if linkable(trial.data, trial.has_gaps).size > 1 else replace(self, links=0)

    def train(self, trial: Trial, rng: np.random.Generator) -> Member:
        """Train the decoder, then the points that are kept, then both, each while it gains."""
        data, held_out = trial.data, trial.held_out
        forest = Forest.chow_liu(data, trial.has_gaps, self.links, rng)
        kept = min(_MOST_POINTS, _MOST_EDGES // forest.size, int(trial.effort * len(data)) + 1)
        fresh = min(_POINTS_IN_TRAINING, kept, len(data) // _ROWS_PER_POINT + 1)
        model = ContinuousMixture.around(forest, data, kept, self.decay, rng)
        work = _MIXTURE_WORK / len(model.layers[-1])

        def paced(points: int, most: int, checks: int) -> int:
            return max(int(trial.effort * min(work / points, most) / checks), 1)

        models = model.integrating(data, paced(fresh, 1000, _CHECKS), fresh, rng)
        scores = (model := next(models)).log_likelihoods(held_out)
        if scores.mean() > trial.to_beat * (1 + _HOPELESS):
            model, scores = _best(model, scores, islice(models, _CHECKS - 1), held_out)
            for with_decoder in (False, True):
                models = model.settling(data, paced(kept, 200, _SETTLING_CHECKS), with_decoder, rng)
                model, scores = _best(model, scores, islice(models, _SETTLING_CHECKS), held_out)
        return Member(scores, model.size, model.add_to)


@dataclass(frozen=True)
class IdSpnRecipe:
    """ID-SPN at one of its depths. At 0 it is a single leaf."""

    depth: int

    def neighbours(self) -> list["IdSpnRecipe"]:
        return [IdSpnRecipe(self.depth + 1)]

    def within(self, trial: Trial) -> "IdSpnRecipe | None":
        return self if trial.is_comparable else None

    def train(self, trial: Trial, rng: np.random.Generator) -> Member:
        data, price = trial.data, id_spn.PRICE / trial.effort
        data = data.take(np.arange(0, len(data), -(-len(data) * data.width // _MOST_NETWORK_CELLS)))
        circuit, scores = id_spn.grow(
            data, trial.codes, id_spn.fewest_rows(data, self.depth), price, id_spn.SMOOTHING, rng
        )
        return Member(scores, circuit.edge_count, operator.methodcaller("graft", circuit))


Recipe = HiddenTreeRecipe | ContinuousRecipe | IdSpnRecipe


def _best(
    start: _Model, scores: Floats, later: Iterable[_Model], held_out: Dataset, patience: int = 1
) -> tuple[_Model, Floats]:
    """Return the best model and its scores, once `patience` in a row have gained nothing."""
    best, stalls = start, 0
    for model in later:
        latest = model.log_likelihoods(held_out)
        if (gain := latest.mean() - scores.mean()) > 0:
            best, scores = model, latest
        stalls = 0 if gain > TOLERANCE * held_out.width else stalls + 1
        if stalls == patience:
            break
    return best, scores
