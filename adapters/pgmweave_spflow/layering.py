"""Grouping a circuit's sums and products into layers, each to become the channels of one module."""

from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np

from pgmweave import Circuit
from pgmweave.circuit import PRODUCT, SUM


class Layering:
    """Layers of a complete, decomposable circuit.

    Nodes share a layer if they are alike and feed the same inputs of the same layers. So a layer
    has one scope, and whoever uses it uses all of it.

    Attributes:
        children: Each node's children; a product's are ordered by their first variable.
        layer_of: Each node's layer; -1 for a leaf. Parents' layers have the lower numbers.
        layers: Each layer's nodes, in the order in which its first user asks for them.
    """

    def __init__(self, circuit: Circuit) -> None:
        self._kinds = circuit.kinds.tolist()
        starts, children = circuit.child_starts.tolist(), circuit.children.tolist()
        self.children = [children[start:end] for start, end in pairwise(starts)]
        self.layer_of = [-1] * circuit.node_count
        self.layers: list[list[int]] = []
        self._group(self._scopes(circuit))
        self._order()

    def inputs(self, layer: int) -> list[list[int]]:
        """Return what a layer reads: the distinct children of sums, or each factor of products."""
        children = [self.children[node] for node in self.layers[layer]]
        if self._kinds[self.layers[layer][0]] == SUM:
            return [list(dict.fromkeys(child for its in children for child in its))]
        return list(map(list, zip(*children, strict=True)))

    def _scopes(self, circuit: Circuit) -> list[int]:
        """Order each product's children. Return each node's scope, as a sum of random keys."""
        rng = np.random.default_rng(0)
        keys = [int.from_bytes(rng.bytes(16)) for _ in circuit.variables]
        first_variables = circuit.leaf_variables.tolist()
        scopes = [keys[variable] for variable in first_variables]
        for node, children in enumerate(self.children):
            if self._kinds[node] == PRODUCT:
                children.sort(key=first_variables.__getitem__)
                scopes[node] = sum(map(scopes.__getitem__, children))
            elif children:
                scopes[node] = scopes[children[0]]
            if children:
                first_variables[node] = first_variables[children[0]]
        return scopes

    def _group(self, scopes: list[int]) -> None:
        users: dict[int, set[tuple[int, int]]] = defaultdict(set)
        numbers: dict[Any, int] = {}
        for node, children in reversed(list(enumerate(self.children))):
            if not children:
                continue
            is_product = self._kinds[node] == PRODUCT
            split = tuple(map(scopes.__getitem__, children)) if is_product else ()
            layer = numbers.setdefault((frozenset(users.pop(node, ())), split), len(numbers))
            self.layer_of[node] = layer
            for factor, child in enumerate(children):
                if self.children[child]:
                    users[child].add((layer, factor if is_product else 0))
        self.layers = [[] for _ in numbers]

    def _order(self) -> None:
        root = len(self.children) - 1
        placed = {root}
        if self.layers:
            self.layers[0].append(root)
        for layer in range(len(self.layers)):
            for wanted in self.inputs(layer):
                for node in wanted:
                    if self.children[node] and node not in placed:
                        placed.add(node)
                        self.layers[self.layer_of[node]].append(node)
