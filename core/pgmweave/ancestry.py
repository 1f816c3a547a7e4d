"""Ancestors in a directed acyclic graph, and which nodes have some in common."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, count
from typing import TypeAlias, TypeVar

from pgmweave.arrays import Name
from pgmweave.structure import topological_order

Parents: TypeAlias = Mapping[Name, Sequence[Name]]

_Node = TypeVar("_Node", bound=Name)


def with_ancestors(
    nodes: Iterable[_Node], parents_of: Callable[[_Node], Iterable[_Node]]
) -> list[_Node]:
    """Return `nodes` and then their ancestors, the nearest first."""
    reached = list(dict.fromkeys(nodes))
    seen = set(reached)
    for node in reached:
        for parent in parents_of(node):
            if parent not in seen:
                seen.add(parent)
                reached.append(parent)
    return reached


def ancestral_graph(parents: Parents, nodes: Iterable[Name]) -> dict[Name, Sequence[Name]]:
    """Return the part of a graph made of `nodes` and their ancestors, parents first."""
    graph = {node: parents[node] for node in with_ancestors(nodes, parents.__getitem__)}
    return {node: graph[node] for node in topological_order(graph)}


def forks_above(graph: Mapping[_Node, Sequence[_Node]]) -> Iterator[tuple[_Node, int, bool]]:
    """Yield each node, its forks, and whether two of its parents share one.

    Each topmost node with several children is a fork, and has a bit that its descendants inherit.
    Two paths that start at one node and then part therefore end in nodes that share a bit.
    `graph` must list parents first.
    """
    children_left = Counter(chain.from_iterable(graph.values()))
    # A mask can have a bit for every node, so it is kept only until the last child has read it.
    masks: dict[_Node, int] = {}
    bits = count()
    for node, parents in graph.items():
        forks, shared = 0, False
        for parent in parents:
            children_left[parent] -= 1
            inherited = masks[parent] if children_left[parent] else masks.pop(parent)
            shared = shared or bool(forks & inherited)
            forks |= inherited
        if children := children_left.get(node):
            masks[node] = forks = forks or (1 << next(bits) if children > 1 else 0)
        yield node, forks, shared


def with_related_parents(graph: Parents) -> set[Name]:
    """Return the nodes two of whose parents descend from one node. Others' are independent."""
    return {node for node, _, shared in forks_above(graph) if shared}
