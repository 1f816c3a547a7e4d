"""Drawing sequences with no evidence, parents first. This needs no belief, however wide."""

import numpy as np

from pgmweave import DynamicNetwork
from pgmweave.jit import interpreted_at_first, leaf_kernel
from pgmweave.toolkit import Floats, Ints, check_interrupt, starts_of, topological_order
from pgmweave_dynamic.planning.tables import Tables

_BLOCK_DRAWS = 1 << 17


def draw_sequences(
    model: DynamicNetwork, steps: int, sequences: int, rng: np.random.Generator
) -> Ints:
    """Return state positions shaped (sequences * steps, variables)."""
    tables = Tables(model, expanded=False)
    ordered, bounds = [], [0]
    for step in tables.steps:
        by_child = {table.scope[-1]: table for its in step for table in its}
        graph = {child: table.scope[:-1] for child, table in by_child.items()}
        ordered += [by_child[child] for child in topological_order(graph)]
        bounds.append(len(ordered))
    layout = (
        np.array(bounds),
        np.array(tables.sizes),
        np.concatenate([table.scope for table in ordered]),
        starts_of([len(table.scope) for table in ordered]),
        starts_of([len(table.places) for table in ordered]),
    )
    numbers = tables.numbers(model)[np.concatenate([table.places for table in ordered])]
    codes = np.zeros((sequences * steps, len(model.variables)), np.int64)
    length = max(_BLOCK_DRAWS // len(ordered), 1)
    for start in range(0, len(codes), length):
        check_interrupt()
        chances = rng.random((min(length, len(codes) - start), len(ordered)))
        states, block = np.zeros(len(tables.sizes), np.int64), codes[start : start + length]
        _draw_block(layout, numbers, chances, start, steps, codes[start - 1], states, block)
    return codes


@interpreted_at_first
@leaf_kernel
def _draw_block(
    layout: tuple[Ints, ...],
    numbers: Floats,
    chances: Floats,
    start: int,
    steps: int,
    before: Ints,
    states: Ints,
    codes: Ints,
) -> None:
    bounds, sizes, members, scope_starts, table_starts = layout
    count = codes.shape[1]
    for row in range(len(codes)):
        for variable in range(count):
            states[count + variable] = codes[row - 1, variable] if row else before[variable]
        kind = 0 if (start + row) % steps else 1
        for table in range(bounds[kind], bounds[kind + 1]):
            last = scope_starts[table + 1] - 1
            child, situation = members[last], 0
            for parent in members[scope_starts[table] : last]:
                situation = situation * sizes[parent] + states[parent]
            first, share = table_starts[table] + situation * sizes[child], 0.0
            for state in range(sizes[child]):
                if share <= chances[row, table] and numbers[first + state] > 0:
                    states[child], share = state, share + numbers[first + state]
        for variable in range(count):
            codes[row, variable] = states[variable]
