"""A network with its evidence entered, and without the states that zeros rule out."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from pgmweave import Findings, Network
from pgmweave.toolkit import Floats, Ints

# A noisy-MAX node is written out if its table is no larger than this.
_SMALL_TABLE = 1 << 10


class Factor(NamedTuple):
    """A table of logarithms, with an axis for each variable of its scope."""

    scope: tuple[int, ...]
    logs: Floats


class Noisy(NamedTuple):
    """A noisy-MAX node. `leak` and `effects` are distributions over levels, the mildest first."""

    parents: tuple[int, ...]
    child: int
    levels: Ints  # Of each of the child's states.
    leak: Floats
    effects: list[Floats]

    def log_chance(self, codes: list[int]) -> float:
        """Nothing passes the child's level, and something reaches it. This form cannot cancel."""
        level = self.levels[codes[self.child]]
        acting = (effect[codes[at]] for at, effect in zip(self.parents, self.effects, strict=True))
        rows = np.array([self.leak, *acting])
        within = rows[:, : level + 1].sum(1)
        if not within.all():
            return -math.inf
        with np.errstate(divide="ignore"):
            none_reaches = np.log1p(-rows[:, level] / within).sum()
            return float(np.log(within).sum() + np.log(-np.expm1(none_reaches)))


@dataclass(frozen=True)
class Problem:
    """A product of factors over the variables 0, 1, ...

    Attributes:
        positions: Where each variable is in the network.
        domains: Each one's remaining states. A variable with only one is in no `Factor`.
        constant: The log of all that is left out.
        sweep: An elimination order worth trying, if one is known.
    """

    positions: list[int]
    domains: list[Ints]
    factors: list[Factor]
    noisy: list[Noisy]
    constant: float
    sweep: list[int] | None = None

    @property
    def sizes(self) -> list[int]:
        return [len(domain) for domain in self.domains]

    @property
    def links(self) -> int:
        """How large the lowered problem's graph is."""
        scopes = sum(len(factor.scope) for factor in self.factors)
        return len(self.domains) + scopes + sum(4 * len(node.parents) for node in self.noisy)

    def places(self, network: Network) -> Ints:
        """Return where each remaining state is among all of the network's."""
        codes = np.concatenate([np.empty(0, np.int64), *self.domains])
        return np.asarray(codes + network.state_starts[self.positions].repeat(self.sizes))

    def score(self, states: Ints) -> float:
        """Return the log weight of a full assignment."""
        codes = states.tolist()
        terms = [logs[tuple(codes[at] for at in scope)] for scope, logs in self.factors]
        terms += [node.log_chance(codes) for node in self.noisy]
        return self.constant + math.fsum(terms)

    def lowered(self) -> "Problem":
        """Return the same sum without noisy nodes: each becomes a chain of running maxima.

        Unlike `pgmweave_hugin.lowered`, this comes after the evidence has removed most nodes and
        states, and its chains follow an order in which a beam can search.
        """
        if not self.noisy:
            return self
        domains, factors = list(self.domains), list(self.factors)
        # The causes of the most nodes are eliminated last, so that a search decides them first.
        degrees = Counter(parent for node in self.noisy for parent in node.parents)
        turns = [(degrees[at], at, 1) for at in range(len(domains))]
        for node in self.noisy:
            count = int(node.levels.max()) + 1
            links = sorted(
                zip(node.parents, node.effects, strict=True), key=lambda link: turns[link[0]]
            )
            chain = [*range(len(domains), len(domains) + len(links)), node.child]
            domains += [np.arange(count)] * len(links)
            factors.append(Factor((chain[0],), _log(node.leak[:count])))
            for index, (parent, effect) in enumerate(links):
                steps = _steps(effect[:, :count])
                steps = steps[..., node.levels] if index == len(links) - 1 else steps
                factors.append(Factor((chain[index], parent, chain[index + 1]), _log(steps)))
                turns.append((degrees[parent], parent, 0))
        factors = [_squeezed(factor) for factor in factors]
        sweep = sorted(range(len(domains)), key=turns.__getitem__)
        return replace(self, domains=domains, factors=factors, noisy=[], sweep=sweep)


def reduced(network: Network, findings: Findings, positions: Iterable[int]) -> Problem:
    """Return the problem over `positions`, which in a Bayesian network include their ancestors.

    Raises:
        ImpossibleEvidenceError: If the zeros leave some variable no state.
    """
    kept = sorted(positions)
    number = {position: index for index, position in enumerate(kept)}
    counts = network.cardinalities.tolist()
    domains = [np.arange(counts[position]) for position in kept]
    for position, code in findings.observed.items():
        domains[number[position]] = np.array([code])
    factors = [Factor((number[at],), _log(its)) for at, its in findings.likelihoods.items()]
    noisy, factored = [], {network.index(name): node for name, node in network.noisy.items()}
    spared = np.zeros(network.state_starts[-1])
    for index in kept if network.is_bayesian else range(len(network.scopes)):
        scope = tuple(number[position] for position in network.scopes[index])
        if (node := factored.get(index)) is None:
            shape = [counts[position] for position in network.scopes[index]]
            varying = tuple(at for at, size in zip(scope, shape, strict=True) if size > 1)
            table = network.table(index).reshape([size for size in shape if size > 1])
            factors.append(Factor(varying, _log(table)))
            continue
        mildest_first = slice(None, None, -1 if node.descending else 1)
        levels = np.arange(counts[index])[mildest_first]
        rows, ends = node.rows[:, mildest_first], list(accumulate(node.sizes, initial=1))
        if levels[domains[scope[-1]]].any():
            effects = [rows[start:end] for start, end in pairwise(ends)]
            noisy.append(Noisy(scope[:-1], scope[-1], levels, rows[0], effects))
        else:
            # A negative finding is a factor for each parent.
            firsts = network.state_starts[list(network.scopes[index][:-1])]
            places = np.repeat(firsts - ends[:-1], node.sizes) + np.arange(1, len(rows))
            spared[places] += _log(rows[1:, 0])
            factors.append(Factor((), _log(rows[0, 0])))
    for position in kept if factored else ():
        if (logs := spared[network.state_slices[position]]).any():
            factors.append(Factor((number[position],), logs))
    if not _prune(domains, factors):
        raise findings.impossible()
    factors = [_squeezed(_restricted(factor, domains)) for factor in factors]
    large = []
    for whole in noisy:
        part = _restricted_node(whole, domains)
        if math.prod(map(len, part.effects)) * len(part.leak) <= _SMALL_TABLE:
            factors.append(_expanded(part))
        else:
            large.append(part)
    constant = math.fsum(float(logs) for scope, logs in factors if not scope)
    if constant == -math.inf:
        raise findings.impossible()
    return Problem(kept, domains, _merged(factors), large, constant)


def _prune(domains: list[Ints], factors: list[Factor]) -> bool:
    """Drop the states that some factor never allows, and say whether every variable keeps one."""
    pending = {index for index, (_, logs) in enumerate(factors) if logs.min() == -math.inf}
    users = defaultdict(list)
    for index in pending:
        for variable in factors[index].scope:
            users[variable].append(index)
    while pending:
        scope, logs = _restricted(factors[pending.pop()], domains)
        allowed = np.argwhere(logs > -math.inf)
        if not len(allowed):
            return False
        for variable, used in zip(scope, allowed.T.tolist(), strict=True):
            if len(states := set(used)) < len(domains[variable]):
                domains[variable] = domains[variable][sorted(states)]
                pending.update(users[variable])
    return True


def _restricted(factor: Factor, domains: list[Ints]) -> Factor:
    scope, logs = factor
    for axis, variable in enumerate(scope):
        if len(domains[variable]) < logs.shape[axis]:
            logs = logs.take(domains[variable], axis)
    return Factor(scope, logs)


def _restricted_node(node: Noisy, domains: list[Ints]) -> Noisy:
    """Keep the remaining states, and count a parent that has only one as part of the leak."""
    leak, links = node.leak, {}
    for parent, effect in zip(node.parents, node.effects, strict=True):
        if len(domains[parent]) > 1:
            links[parent] = effect[domains[parent]]
        else:
            leak = leak @ _steps(effect[domains[parent]])[:, 0]
    return Noisy(
        tuple(links), node.child, node.levels[domains[node.child]], leak, [*links.values()]
    )


def _expanded(node: Noisy) -> Factor:
    """Only add and multiply: a difference would round a rare middle state to a false zero."""
    table = node.leak
    for effect in node.effects:
        table = np.tensordot(table, _steps(effect), 1)
    return _squeezed(Factor((*node.parents, node.child), _log(table[..., node.levels])))


def _steps(effect: Floats) -> Floats:
    """Return a running maximum's chances, by its level before, a parent's state, and its next."""
    levels = np.arange(effect.shape[1])
    before = levels[:, None, None]
    return np.where(levels == before, effect.cumsum(1), effect * (levels > before))


def _squeezed(factor: Factor) -> Factor:
    scope, logs = factor
    if 1 not in logs.shape:
        return factor
    varying = tuple(at for at, size in zip(scope, logs.shape, strict=True) if size > 1)
    return Factor(varying, logs.squeeze())


def _merged(factors: list[Factor]) -> list[Factor]:
    """Add up the factors that have the same scope, and leave out the constants."""
    tables: dict[tuple[int, ...], Floats] = {}
    for scope, logs in factors:
        if scope:
            tables[scope] = tables[scope] + logs if scope in tables else logs
    return [Factor(*item) for item in tables.items()]


@np.errstate(divide="ignore")
def _log(values: Floats) -> Floats:
    return np.asarray(np.log(values))
