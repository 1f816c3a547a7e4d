"""A directed graph with whatever states and CPTs are known so far."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from pgmweave.arguments import check_keyed
from pgmweave.arrays import Floats, Name
from pgmweave.errors import ModelError, UnsupportedError, hint
from pgmweave.report import Finding

if TYPE_CHECKING:
    from pgmweave.network import Network

_Node = TypeVar("_Node", bound=Name)


@dataclass(frozen=True)
class Structure:
    """A Bayesian network that may still lack states or CPTs: `pw.convert(graph, "structure")`.

    Attributes:
        parents: Every node's parents, in order. The graph is checked to be acyclic.
        states: The states of the nodes that have them.
        cpts: The tables of the nodes that have them, laid out as in `Network.cpt`.
        attributes: The node attributes of a networkx graph.
    """

    parents: Mapping[Name, tuple[Name, ...]]
    states: Mapping[Name, tuple[Name, ...]] = field(default_factory=dict)
    cpts: Mapping[Name, Floats] = field(default_factory=dict)
    attributes: Mapping[Name, Mapping[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_keyed(self.parents, "parents", ModelError)
        if problems := list(graph_problems(self.parents)):
            raise ModelError.of(problems)

    @classmethod
    def from_network(cls, network: "Network") -> "Structure":
        return cls(
            {variable: network.parents(variable) for variable in network.variables},
            dict(zip(network.variables, network.state_names, strict=True)),
            {variable: network.cpt(variable) for variable in network.variables},
        )

    @classmethod
    def from_networkx(cls, graph: Any) -> "Structure":
        """Read a directed graph. A node's `states` attribute, if any, names its states."""
        if not graph.is_directed():
            raise UnsupportedError("a Bayesian network needs a directed graph (networkx.DiGraph)")
        attributes = dict(graph.nodes(data=True))
        return cls(
            {node: tuple(graph.predecessors(node)) for node in graph},
            states_in(attributes),
            attributes=attributes,
        )


def states_in(attributes: Mapping[Name, Mapping[str, Any]]) -> dict[Name, tuple[Name, ...]]:
    """Return the states of the nodes that have the attribute `states`."""
    given = {node: data["states"] for node, data in attributes.items() if "states" in data}
    for node, names in given.items():
        # "TF" lists two states, but "yes,no", as a graph file would hold it, does not list six.
        if not isinstance(names, Iterable) or (isinstance(names, str) and not names.isalnum()):
            raise ModelError(f"the attribute 'states' of {node!r} must list names, not {names!r}")
        # A set of strings changes its order from one process to the next.
        if isinstance(names, set | frozenset) and any(isinstance(name, str) for name in names):
            given[node] = sorted(names, key=str)
    return {node: tuple(names) for node, names in given.items()}


def topological_order(parents: Mapping[_Node, Sequence[_Node]]) -> list[_Node]:
    """Order nodes with parents first. Nodes on or below a cycle are left out."""
    waiting = dict.fromkeys(parents, 0)
    children: dict[_Node, list[_Node]] = {node: [] for node in parents}
    for node, its_parents in parents.items():
        for parent in its_parents:
            if parent in children:
                children[parent].append(node)
                waiting[node] += 1
    order = [node for node, count in waiting.items() if not count]
    for node in order:
        for child in children[node]:
            waiting[child] -= 1
            if not waiting[child]:
                order.append(child)
    return order


def graph_problems(parents: Mapping[Name, Sequence[Name]]) -> Iterator[Finding]:
    """Yield unknown parents, repeated parents and cycles."""
    unknown = itertools.count()
    # A node listed after all its ancestors is on no cycle, so only the others need sorting.
    in_order: set[Name] = set()
    others = {}
    for node, its_parents in parents.items():
        if in_order.issuperset(its_parents):
            in_order.add(node)
        else:
            others[node] = its_parents
            if isinstance(its_parents, str) and not parents.keys() >= set(its_parents):
                cause = f"the parents of {node!r} must be a list, such as [{its_parents!r}]"
                yield Finding(node, (its_parents,), cause)
                continue
            for parent in its_parents:
                if parent not in parents:
                    cause = f"{node!r} has the unknown parent {parent!r}"
                    yield Finding(node, (parent,), cause + hint(parent, parents, next(unknown)))
        if len(its_parents) > 1 and len(set(its_parents)) < len(its_parents):
            yield Finding(node, tuple(its_parents), f"{node!r} lists a parent twice")
    if others and len(order := topological_order(others)) < len(others):
        for node in order:
            del others[node]
        yield from _cycles(others)


def _cycles(stuck: Mapping[Name, Sequence[Name]]) -> Iterator[Finding]:
    """Walk upwards among nodes that each have a stuck parent, so every walk ends in a cycle."""
    seen: set[Name] = set()
    for node in stuck:
        walk = []
        while node not in seen:
            seen.add(node)
            walk.append(node)
            node = next(parent for parent in stuck[node] if parent in stuck)
        if node in walk:
            cycle = walk[walk.index(node) :][::-1]
            path = " -> ".join(map(repr, [node, *cycle]))
            yield Finding(node, tuple(cycle), f"the graph has a cycle: {path}")
