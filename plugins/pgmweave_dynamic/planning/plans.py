"""The plans that a model's structure has needed so far."""

from functools import cached_property, lru_cache
from typing import Any

from pgmweave import DynamicNetwork
from pgmweave_dynamic.planning.program import Part, Question, plan
from pgmweave_dynamic.planning.tables import Tables

_KEPT_PLANS = 16


class Plans:
    """Plans hold none of the model's numbers, so models that differ only in those share them."""

    def __init__(self, model: DynamicNetwork, max_memory: float | None) -> None:
        self._model, self._max_memory = model, max_memory
        self._tables = lru_cache(2)(lambda expanded: Tables(model, expanded))
        self._parts = lru_cache(_KEPT_PLANS)(self._plan)
        self._constants = frozenset(at for at, size in enumerate(model.cardinalities) if size == 1)

    def __reduce__(self) -> Any:
        return Plans, (self._model, self._max_memory)

    def of(self, question: Question) -> tuple[Tables, list[Part]]:
        given, seen = question.given | self._constants, question.seen - self._constants
        return self._parts(question._replace(given=given, seen=seen))

    @cached_property
    def sensors(self) -> frozenset[int]:
        """The variables with a plain table, on which nothing depends."""
        model = self._model
        parents = {it for name in model.variables for it in model.parents(name)}
        parents.update(*map(model.first.parents, model.variables))
        others = {*parents, *model.carried, *model.noisy, *model.first.noisy}
        return frozenset(map(model.index, set(model.variables) - others)) - self._constants

    def _plan(self, question: Question) -> tuple[Tables, list[Part]]:
        # The links of a noisy-MAX chain would have to be summed out of a maximum.
        tables = self._tables(question.kind == "decode")
        return tables, plan(tables, question, self._max_memory)
