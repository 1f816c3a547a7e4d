"""A plain network that stands for a factored one.

A noisy-MAX node becomes a chain: the leak's state, then the most severe so far after each cause.
No table is negative, so nothing cancels, as it does in Quickscore. Every entry is a sum of
parameters, so derivatives carry back.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from pgmweave import Findings, Network, convert
from pgmweave.toolkit import Bools, Floats, Ints, Name, starts_of
from pgmweave_hugin.noisy.absorption import Absorption
from pgmweave_hugin.noisy.source import UNOBSERVED, Source
from pgmweave_hugin.noisy.sweep import sweep


@dataclass(frozen=True, slots=True)
class Link:
    """An auxiliary variable: a node's state after so many causes, or if negative its witness."""

    node: Name
    causes: int

    def __repr__(self) -> str:
        return f"{self.node}/{self.causes}"


class _Terms(NamedTuple):
    """A table of `size` entries: the parameter at each of `sources` adds to one of `targets`."""

    size: int
    targets: Ints
    sources: Ints


class Lowering:
    """Some of a network's variables, in their order, then the chains' links, then the witnesses.

    Args:
        source: The network.
        kept: The variables that remain, with the parents of all that follow.
        chained: The noisy nodes that become chains. Any other that is kept must be observed.
        codes: The observations to build in.
        absorption: What the nodes that factorise come to.
        causes: The order in which chains take their causes; by default, a `sweep`.

    Attributes:
        places: Where each kept variable is in `network`.
        observed: The states of the auxiliary variables that are observed.
    """

    def __init__(
        self,
        source: Source,
        kept: Bools,
        chained: Bools,
        codes: Ints,
        absorption: Absorption,
        causes: Sequence[int] | None = None,
    ) -> None:
        self.source, self.absorption = source, absorption
        self.kept, self.places = np.flatnonzero(kept), kept.cumsum() - 1
        self.observed: dict[int, int] = {}
        network, places = source.network, self.places.tolist()
        self._counts, self._starts = (
            network.cardinalities.tolist(),
            network.parameter_starts.tolist(),
        )
        self._sizes = network.cardinalities[self.kept].tolist()
        self._parents: dict[int, tuple[int, ...]] = {}
        self._tables: dict[int, tuple[_Terms, int]] = {}
        self._links: list[Link] = []
        self._before: dict[int, list[int]] = {place: [] for place in range(len(self.kept))}
        self._certain: dict[int, int] = {}
        for at in np.flatnonzero(kept & ~source.is_noisy).tolist():
            self._parents[places[at]] = tuple([places[it] for it in network.scopes[at][:-1]])
            self._tables[places[at]] = (
                _copy(self._starts[at + 1] - self._starts[at]),
                self._starts[at],
            )
        for at in np.flatnonzero(kept & source.is_noisy & (codes != UNOBSERVED)).tolist():
            self._certain[places[at]] = int(codes[at])
            self._tables[places[at]] = _blank(self._counts[at]), 0
        self.chained: list[int] = np.flatnonzero(chained).tolist()
        parents = {at: network.scopes[at][:-1] for at in self.chained}
        if causes is None:
            is_free = (codes == UNOBSERVED).tolist()
            free = {at: [it for it in its if is_free[it]] for at, its in parents.items()}
            causes = [*np.flatnonzero(kept & (codes != UNOBSERVED)).tolist(), *sweep(free)]
        self._causes = [places[cause] for cause in causes]
        ranks = {cause: rank for rank, cause in enumerate(causes)}
        for node in parents:
            self._add_chain(node, int(codes[node]), ranks, places)
        first_witness = len(self._sizes)
        for number, parent in enumerate(absorption.parents.tolist(), 1):
            self._links.append(Link(network.variables[parent], -number))
            self.observed[len(self._sizes)] = 0
            self._parents[len(self._sizes)] = (places[parent],)
            self._tables[len(self._sizes)] = _blank(2 * self._counts[parent]), 0
            self._sizes.append(2)
        self._join_tables(first_witness)

    @classmethod
    def whole(cls, source: Source, causes: Sequence[int] | None = None) -> "Lowering":
        """Lower every node, for any evidence."""
        codes, nothing = source.codes({}), np.empty(0, np.int64)
        absorption = Absorption(source, nothing, codes, source.network.parameters)
        return cls(source, np.ones(len(codes), bool), source.is_noisy, codes, absorption, causes)

    @classmethod
    def of_case(
        cls, source: Source, codes: Ints, needed: Bools, counted: Bools, parameters: Floats
    ) -> "Lowering":
        """Lower what matters to some observations and the `needed` variables.

        The tables of the `counted` variables matter too, since their rows need not sum to 1.
        """
        is_seen, kept = codes != UNOBSERVED, kept_for(source, codes, needed, counted)
        noisy = source.is_noisy & (is_seen | counted | kept)
        factorises = noisy & np.where(is_seen, codes == source.mildest, ~kept)
        absorption = Absorption(source, np.flatnonzero(factorises), codes, parameters)
        return cls(source, kept, noisy & ~factorises, codes, absorption)

    @cached_property
    def network(self) -> Network:
        """The plain network."""
        model, kept = self.source.network, self.kept.tolist()
        names = [*model.names(kept), *self._links]
        states = [*(model.state_names[at] for at in kept), *map(range, self._sizes[len(kept) :])]
        values = self.values(model.parameters)
        tables = [values[start:end] for start, end in pairwise(self._table_starts.tolist())]
        parents = {names[at]: [names[it] for it in its] for at, its in self._parents.items()}
        return Network(
            dict(zip(names, states, strict=True)), parents, dict(zip(names, tables, strict=True))
        )

    @property
    def order(self) -> tuple[Name, ...]:
        """An elimination order that sweeps the causes, each after the links that lead up to it."""
        turns = dict.fromkeys([*self._causes, *range(len(self.kept))])
        swept = [it for cause in turns for it in (*self._before[cause], cause)]
        return self.network.names([*self.observed, *swept])

    def findings(self, given: Findings) -> Findings:
        """Translate findings for `network`."""
        findings, seen = Findings(self.network), given.observed
        findings.observed = {
            place: seen[at] for place, at in enumerate(self.kept.tolist()) if at in seen
        } | self.observed
        findings.likelihoods = {int(self.places[at]): it for at, it in given.likelihoods.items()}
        return findings

    def values(self, parameters: Floats) -> Floats:
        """Return the plain network's numbers."""
        room = self._table_starts[-1]
        values = np.bincount(self._targets, parameters[self._sources], room).astype(np.float64)
        values[self._ones] = 1
        values[self._witnesses :: 2] = self.absorption.weights
        values[self._witnesses + 1 :: 2] = 1 - self.absorption.weights
        return values

    def add_derivatives(self, of_values: Floats, cases: float, sums: Floats) -> None:
        """Add those in the parameters to `sums`, given those in `values` over so many `cases`."""
        np.add.at(sums, self._sources, of_values[self._targets])
        self.absorption.add_derivatives(of_values[self._witnesses :: 2], cases, sums)

    def _add_chain(self, node: int, code: int, ranks: dict[int, int], places: list[int]) -> None:
        count, is_descending = self._counts[node], bool(self.source.is_descending[node])
        levels = _levels(count, code)
        steps = sorted(self._effects(node), key=lambda step: ranks[step[0]])
        first = len(self._sizes)
        # An observed node is left out of its chain, which ends in an observed link.
        chain = list(range(first, first + len(steps) + (code != UNOBSERVED)))
        self._sizes += [levels[-1] + 1] * len(chain)
        self._links += [Link(self.source.network.variables[node], at) for at in range(len(chain))]
        if code == UNOBSERVED:
            chain.append(places[node])
        else:
            self.observed[chain[-1]] = levels[code]
        self._tables[chain[0]] = _leak(levels), self._starts[node]
        for (cause, start), (before, after) in zip(steps, pairwise(chain), strict=True):
            self._parents[after] = before, places[cause]
            self._tables[after] = _step(levels, self._counts[cause], is_descending), start
            self._before[places[cause]].append(before)

    def _effects(self, node: int) -> Iterator[tuple[int, int]]:
        """Yield each parent, and where its effect starts among the parameters."""
        start = self._starts[node] + self._counts[node]
        for parent in self.source.network.scopes[node][:-1]:
            yield parent, start
            start += self._counts[parent] * self._counts[node]

    def _join_tables(self, first_witness: int) -> None:
        tables, offsets = zip(*map(self._tables.get, range(len(self._sizes))), strict=True)
        sizes, targets, sources = zip(*tables, strict=True)
        self._table_starts, lengths = starts_of(sizes), list(map(len, targets))
        self._targets = np.concatenate(targets) + self._table_starts[:-1].repeat(lengths)
        self._sources = np.concatenate(sources) + np.repeat(offsets, lengths)
        self._ones = [self._table_starts[place] + code for place, code in self._certain.items()]
        self._witnesses = self._table_starts[first_witness]


def kept_for(source: Source, codes: Ints, needed: Bools, counted: Bools) -> Bools:
    """Mark the variables that `Lowering.of_case` keeps."""
    matters = needed | (codes != UNOBSERVED) | counted
    kept: Bools = needed | (matters & ~source.is_noisy) | source.ancestors(matters)
    kept[source.root] = True  # Or nothing might be left.
    return kept


def lowered(model: Any) -> Network:
    """Return a network with no noisy-MAX node, in which the model's variables come first.

    Summing out the others gives the model's distribution. Maximising over them gives no MPE of it.
    """
    network: Network = convert(model, "network")
    return Lowering.whole(Source(network)).network if network.noisy else network


def evidence_of(findings: Findings) -> dict[Name, Name]:
    model = findings.model
    return {model.variables[at]: model.decode(at, code) for at, code in findings.observed.items()}


@lru_cache(256)
def _levels(count: int, code: int) -> tuple[int, ...]:
    """Return a link's state for each of its node's. Of an observed one, only the side counts."""
    if code == UNOBSERVED:
        return tuple(range(count))
    return tuple((code > 0) + (state > code) - (state < code) for state in range(count))


def _copy(size: int) -> _Terms:
    entries = np.arange(size)
    return _Terms(size, entries, entries)


@lru_cache(256)
def _blank(size: int) -> _Terms:
    return _copy(0)._replace(size=size)


@lru_cache(256)
def _leak(levels: tuple[int, ...]) -> _Terms:
    return _Terms(levels[-1] + 1, np.array(levels), np.arange(len(levels)))


@lru_cache(256)
def _step(levels: tuple[int, ...], causes: int, is_descending: bool) -> _Terms:
    """Return the terms of a table over the link before, the cause's state and the link after."""
    width = levels[-1] + 1
    before, cause, effect = np.indices((width, causes, len(levels))).reshape(3, -1)
    after = (np.minimum if is_descending else np.maximum)(before, np.take(levels, effect))
    targets = (before * causes + cause) * width + after
    return _Terms(width * causes * width, targets, cause * len(levels) + effect)
