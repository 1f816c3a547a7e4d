"""One step as a contraction tree, which runs forward to the next step and backward to the last.

The beliefs that come in and go out are leaves like any table. The hugin planner gives the order.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pgmweave_hugin import elimination_order

Scope = tuple[int, ...]

#: The first two leaves: the weight of the future, and the number 1.
FUTURE, UNIT = 0, 1


class Product(NamedTuple):
    """Multiply two tables, and sum into a third the variables that it lacks."""

    out: int
    left: int
    right: int


class StepTree:
    """Products over numbered tables, of which the first are the leaves.

    Args:
        sizes: Each variable's number of states.
        leaves: The scopes of `FUTURE`, `UNIT` and the step's tables.

    Attributes:
        scopes: Every table's variables, slowest first.
        products: In an order in which they can run.
        outside: For each table of the forward pass, the product of all the leaves not within it.
            So `outside[FUTURE]` is the belief that goes out.
        forward: The tables of the forward pass, leaves included.
    """

    def __init__(self, sizes: Sequence[int], leaves: list[Scope]) -> None:
        self._sizes, self.scopes = sizes, list(leaves)
        self.products: list[Product] = []
        self._neighbours: dict[int, dict[int, Scope]] = defaultdict(dict)
        self._join_leaves()
        self._orient()

    def size(self, table: int) -> int:
        return math.prod(map(self._sizes.__getitem__, self.scopes[table]))

    def product(self, left: int, right: int, scope: Scope) -> int:
        """Add a product, and return its table."""
        self.products.append(Product(len(self.scopes), left, right))
        self.scopes.append(scope)
        return len(self.scopes) - 1

    def needed(self, results: list[int], at_hand: int | None = None) -> list[Product]:
        """Return the products that some tables take, if one more need not be computed."""
        wanted, kept = set(results), []
        for product in reversed(self.products):
            if product.out in wanted and product.out != at_hand:
                wanted.update(product)
                kept.append(product)
        return kept[::-1]

    def _join_leaves(self) -> None:
        """Join the leaves two at a time into a tree with no root, noting what each edge carries."""
        live = {leaf: set(scope) for leaf, scope in enumerate(self.scopes) if leaf != UNIT}
        holders: dict[int, set[int]] = defaultdict(set)
        for leaf, variables in live.items():
            for variable in variables:
                holders[variable].add(leaf)
        names = iter(range(-1, -3 * len(self.scopes), -1))

        def size(node: int) -> tuple[int, int]:
            return math.prod(map(self._sizes.__getitem__, live[node])), node

        def join(*nodes: int) -> int:
            joined, variables = next(names), set[int]()
            for node in nodes:
                scope = live.pop(node)
                edge = self.scopes[node] if node >= 0 else tuple(sorted(scope))
                self._neighbours[node][joined] = self._neighbours[joined][node] = edge
                variables |= scope
            live[joined] = {at for at in variables if holders[at].difference(nodes)}
            for variable in variables:
                holders[variable].difference_update(nodes)
                holders[variable].update([joined] if variable in live[joined] else [])
            return joined

        def fold(nodes: list[int]) -> None:
            joined, *others = sorted(nodes, key=size)
            for node in others:
                joined = join(joined, node)

        for leaf in [it for it in live if any(len(holders[at]) == 1 for at in live[it])]:
            join(leaf)
        # A finding goes into a small table over its variable, and not later into the belief.
        limit = size(FUTURE)[0]
        for node in [it for it in live if len(live[it]) == 1 and it != FUTURE]:
            if len(live.get(node, ())) == 1 and (hosts := holders[min(live[node])] - {node}):
                host = min(hosts, key=size)
                if size(host)[0] < limit:
                    join(node, host)
        for variable in elimination_order(self._sizes, self.scopes):
            if holders[variable]:
                fold(list(holders[variable]))
        fold(list(live))

    def _orient(self) -> None:
        """Hang the tree from `FUTURE`, and write its products upward and then downward."""
        above, order = dict[int, int](), [FUTURE]
        for node in order:
            for other in self._neighbours[node].keys() - {above.get(node)}:
                above[other] = node
                order.append(other)
        tables = {node: node for node in order if node >= 0}
        for node in reversed(order):
            if node < 0:
                below = [tables[it] for it in self._neighbours[node] if it != above[node]]
                scope = self._neighbours[node][above[node]]
                left, right = (*below, UNIT, UNIT)[:2]
                is_same = len(below) == 1 and {*self.scopes[left]} == {*scope}
                # The belief that goes out needs a table of its own, with the axes of `FUTURE`.
                if above[node] == FUTURE and (left in above or self.scopes[left] != scope):
                    is_same = False
                tables[node] = left if is_same else self.product(left, right, scope)
        belief = tables[order[1]]
        self.forward = [it for product in self.products for it in product if it != UNIT]
        self.outside = {FUTURE: belief, belief: FUTURE}
        for out, left, right in self.products[::-1]:
            for table, sibling in ((left, right), (right, left)):
                if table != UNIT:
                    self.outside[table] = self.product(
                        self.outside[out], sibling, self.scopes[table]
                    )
