"""From a model, what is observed and what is asked, to the programs that kernels run."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from pgmweave import check_memory
from pgmweave.toolkit import Ints, with_ancestors
from pgmweave_dynamic.planning.layout import FACTOR, OPERATION, READING, ROUTINE, SELECTOR, Program
from pgmweave_dynamic.planning.tables import Table, Tables
from pgmweave_dynamic.planning.tree import FUTURE, UNIT, Product, Scope, StepTree
from pgmweave_hugin import Hypergraph

_PAST = 2
# A product's entries are numbers, their logarithms, and two offsets that are copied once.
_BYTES_PER_ENTRY = 40


class Question(NamedTuple):
    """What a plan is made for. Variables are given by position.

    Attributes:
        given: The variables observed at every step. They only pick parts of tables.
        seen: The others that are observed at some step.
        targets: Whose posteriors to give, side by side.
        optional: Those of `given` that have gaps after all. No table but their own holds them, so
            a gap picks ones.
    """

    kind: Literal["filter", "smooth", "counts", "trace", "decode"]
    given: frozenset[int]
    seen: frozenset[int]
    targets: tuple[int, ...] = ()
    optional: frozenset[int] = frozenset()


class Part(NamedTuple):
    """The plan for some variables that are independent of the others.

    Attributes:
        places: Where among the numbers each input is. Inputs start the memory.
        room: The length of the memory.
        belief: The length of the belief that is carried from step to step.
        work: About how many multiplications a step takes.
        is_chain: Whether the kernels of `chain` can run it.
    """

    program: Program
    places: Ints
    room: int
    belief: int
    work: int
    is_chain: bool


def plan(tables: Tables, question: Question, max_memory: float | None) -> list[Part]:
    count = len(tables.steps[0])

    def family(variable: int, steps: Any = tables.steps) -> set[int]:
        scopes = (table.scope for step in steps for table in step[variable])
        return {at % count for scope in scopes for at in scope if at < 2 * count}

    is_partial = question.kind in ("filter", "smooth")
    needed = [*question.given, *question.seen, *question.targets] if is_partial else range(count)
    kept = with_ancestors(needed, family)
    graph = Hypergraph([(family(at) - question.given) | {at} for at in kept])
    scopes = (table.scope for at in kept for table in tables.steps[0][at])
    carried = {at - count for scope in scopes for at in scope if count <= at < 2 * count}
    carried -= question.given
    groups: list[list[int]] = [[]]
    for component, _ in graph.components_without(frozenset()):
        if carried.isdisjoint(component):
            groups[0] += component
        else:
            groups.append(component)
    return [
        _Writer(tables, question, group, carried.intersection(group), max_memory).part()
        for group in groups
        if group
    ]


class _Writer:
    """Lays out one part's tables in memory, and writes its operations as records."""

    def __init__(
        self,
        tables: Tables,
        question: Question,
        variables: list[int],
        carried: set[int],
        max_memory: float | None,
    ) -> None:
        self._tables, self._question, self._variables = tables, question, variables
        self._count, self._carried = len(tables.steps[0]), tuple(sorted(carried))
        self._max_memory, self._belief = max_memory, tables.entries(self._carried)
        self._check(4 * self._belief)
        self._inputs: list[Ints] = [tables.unit]
        self._room, self._work = 1, 0
        self._addresses: list[int] = []
        self._offsets: tuple[list[Any], list[Any]] = [], []
        self._offset_count = 0
        self._operations: list[tuple[int, ...]] = []
        self._selectors: list[tuple[int, ...]] = []
        self._readings: list[tuple[int, ...]] = []
        self._factors: list[tuple[int, int]] = []
        self._transposed = 0

    def part(self) -> Part:
        leaves = [self._leaves(is_first) for is_first in (False, True)]
        routines = [(*self._routine(*its), *self._chain(*its[:2])) for its in leaves]
        lefts, rights = map(np.concatenate, self._offsets)
        program = Program(
            np.array(routines, ROUTINE),
            np.array(self._operations, OPERATION),
            np.array(self._selectors, SELECTOR),
            np.array(self._readings, READING),
            np.array(self._factors, FACTOR),
            lefts,
            rights,
            np.array(self._addresses, np.uint64),
        )
        sizes = self._room, self._belief, self._work
        return Part(program, np.concatenate(self._inputs), *sizes, self._is_chain)

    @cached_property
    def _is_chain(self) -> bool:
        """Say whether one variable is hidden, has a past that only it uses, and has a sensor."""
        hidden, steps = set(self._variables) - self._question.given, self._tables.steps
        if self._question.kind in ("counts", "trace") or hidden != {*self._carried}:
            return False
        if len(hidden) != 1 or any(len(step[at]) > 1 for step in steps for at in self._variables):
            return False
        (own,) = hidden
        users = [at for at in self._variables if self._count + own in steps[0][at][0].scope]
        return users == [own] and len(self._variables) > 1

    def _chain(self, leaves: list[Scope], slots: dict[int, int]) -> tuple[int, ...]:
        """List a chain's vectors, and return their range and the slots of its matrix."""
        start, matrix = len(self._factors), 0
        for leaf in range(_PAST + 1, len(leaves)) if self._is_chain else ():
            if len(leaves[leaf]) > 1:
                matrix = slots[leaf]
            else:
                self._factors.append((slots[leaf], len(leaves[leaf])))
        return start, len(self._factors), matrix, self._transposed

    def _check(self, entries: int) -> None:
        detail = f"a step carries the joint states of {len(self._carried)} hidden variables"
        check_memory(_BYTES_PER_ENTRY * entries, "one step", self._max_memory, detail)

    def _slot(self, address: int) -> int:
        self._addresses.append(address)
        return len(self._addresses) - 1

    def _allocate(self, entries: int) -> int:
        self._room += entries
        return self._slot(self._room - entries)

    def _leaves(self, is_first: bool) -> tuple[list[Scope], dict[int, int], tuple[int, int]]:
        """Store a step's inputs. Return the leaves, their slots, and their selectors' range."""
        past = () if is_first else tuple([self._count + at for at in self._carried])
        scopes, slots = [self._carried, (), past], {UNIT: self._slot(0)}
        start = len(self._selectors)
        for variable in self._variables:
            for table in self._tables.steps[is_first][variable]:
                scope, slots[len(scopes)] = self._store(table)
                scopes.append(scope)
                if len(scope) > 1 and self._is_chain:
                    self._transposed = self._store(table, backwards=True)[1]
            if variable in self._question.seen:
                size = self._tables.sizes[variable]
                places = self._tables.indicator(variable)
                slots[len(scopes)] = self._selected(places, [(variable, size, size)])
                scopes.append((variable,))
        return scopes, slots, (start, len(self._selectors))

    def _store(self, table: Table, backwards: bool = False) -> tuple[Scope, int]:
        """Store a table with its given variables slowest, so that their states select a block."""
        sizes, count = self._tables.sizes, self._count
        scope = [at for at in table.scope if sizes[at] > 1]
        given = [at for at in scope if at < 2 * count and at % count in self._question.given]
        is_optional = table.scope[-1] in self._question.optional
        given.sort(key=lambda at: at != table.scope[-1])
        free = [at for at in scope if at not in given][:: -1 if backwards else 1]
        order = (*given, *free)
        places = table.places.reshape([sizes[at] for at in scope])
        places = places.transpose(list(map(scope.index, order))).ravel()
        strides = self._strides(order)
        if is_optional:
            places = np.append(places, self._tables.unit.repeat(strides[given[0]]))
        choices = [(at, strides[at], sizes[at]) for at in given]
        return tuple(free), self._selected(places, choices)

    def _selected(self, places: Ints, choices: list[tuple[int, int, int]]) -> int:
        """Add an input. Each choice is a variable, its stride, and the code for an empty cell."""
        self._inputs.append(places)
        source = self._allocate(len(places))
        for variable, stride, unseen in choices:
            lag, column = divmod(variable, self._count)
            self._selectors.append((slot := self._slot(0), source, column, lag, stride, unseen))
            source = slot
        return source

    def _routine(
        self, leaves: list[Scope], slots: dict[int, int], selectors: tuple[int, int]
    ) -> tuple[int, ...]:
        tree, kind = StepTree(self._tables.sizes, leaves), self._question.kind
        belief, earlier = tree.outside[FUTURE], tree.outside[_PAST]
        readings = list(self._plan_readings(tree, leaves, slots))
        wanted = [table for table, _, _ in readings]
        goes_back = kind in ("smooth", "counts") and bool(leaves[_PAST])
        forward = tree.needed([belief])
        backward = tree.needed([*wanted, *[earlier] * goes_back], at_hand=belief)
        made = {FUTURE, _PAST, *(product.out for product in (*forward, *backward))}
        summed = (self._tables.entries(self._summed(tree, it)) for it in (*forward, *backward))
        self._check(self._room + sum(map(tree.size, made)) + sum(summed))
        slots = slots | {table: self._allocate(tree.size(table)) for table in sorted(made)}
        bounds = [len(self._operations)]
        for products in (forward, backward):
            self._operations += [self._operation(tree, product, slots) for product in products]
            bounds.append(len(self._operations))
        self._readings += [(slots[table], size, place) for table, size, place in readings]
        ends = len(self._readings) - len(readings), len(self._readings)
        links = (slots.get(table, slots[_PAST]) for table in (_PAST, belief, FUTURE, earlier))
        return *selectors, *bounds, *ends, *links, goes_back

    def _plan_readings(
        self, tree: StepTree, leaves: list[Scope], slots: dict[int, int]
    ) -> Iterator[tuple[int, int, int]]:
        """Yield what the backward pass reads: a table, a size, and where its result goes."""
        question, sizes = self._question, self._tables.sizes
        if question.kind == "counts":
            for leaf in range(_PAST + 1, len(leaves)):
                table = tree.product(leaf, tree.outside[leaf], leaves[leaf])
                yield table, tree.size(table), slots[leaf]
        elif question.kind in ("trace", "decode"):
            last = {scope[-1]: leaf for leaf, scope in enumerate(leaves) if scope and leaf > _PAST}
            for variable in set(self._variables) - question.given:
                yield last[variable], sizes[variable], variable
        else:
            holders = {
                at: it for it in sorted(tree.forward, key=tree.size)[::-1] for at in tree.scopes[it]
            }
            holders |= dict.fromkeys(self._carried, FUTURE)
            own, column = set(self._variables) - question.given, 0
            for variable in question.targets:
                if variable in own:
                    holder = holders[variable]
                    table = tree.product(holder, tree.outside[holder], (variable,))
                    yield table, sizes[variable], self._slot(column)
                column += sizes[variable]

    def _summed(self, tree: StepTree, product: Product) -> Scope:
        out, left, right = map(tree.scopes.__getitem__, product)
        return tuple(sorted({*left, *right}.difference(out)))

    def _operation(self, tree: StepTree, product: Product, slots: dict[int, int]) -> Any:
        scopes = tree.scopes[product.out], self._summed(tree, product)
        shapes = [[self._tables.sizes[at] for at in scope] for scope in scopes]
        for table, offsets in zip(product[1:], self._offsets, strict=True):
            entries = np.arange(tree.size(table), dtype=np.uint32)
            strides = self._strides(tree.scopes[table])
            for scope, shape in zip(scopes, shapes, strict=True):
                moves = [entries.itemsize * strides.get(at, 0) for at in scope]
                offsets.append(np.ndarray(shape, np.uint32, entries, 0, moves).ravel())
        start, (cells, terms) = self._offset_count, map(math.prod, shapes)
        self._offset_count += cells + terms
        self._work += 10 + cells * terms
        return *map(slots.__getitem__, product), start, start + cells, self._offset_count

    def _strides(self, scope: Scope) -> dict[int, int]:
        strides, stride = {}, 1
        for variable in reversed(scope):
            strides[variable] = stride
            stride *= self._tables.sizes[variable]
        return strides
