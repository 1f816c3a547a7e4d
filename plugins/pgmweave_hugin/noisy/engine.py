"""The engine `hugin` for a network with noisy-MAX nodes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, wraps
from typing import Any

import numpy as np

from pgmweave import Engine, Findings, ImpossibleEvidenceError, Network, TooLargeError, convert
from pgmweave.toolkit import Evidence, Floats, Ints, Likelihoods, Name
from pgmweave_hugin.engine import HuginEngine
from pgmweave_hugin.noisy.case import Case
from pgmweave_hugin.noisy.diagnosis import Diagnosis
from pgmweave_hugin.noisy.lowering import Lowering, kept_for
from pgmweave_hugin.noisy.plan import NoisyPlan, widened
from pgmweave_hugin.noisy.source import Source
from pgmweave_hugin.order.by_parts import elimination_order
from pgmweave_hugin.order.hypergraph import Hypergraph
from pgmweave_hugin.order.junction_tree import JunctionTree, junction_tree
from pgmweave_hugin.queries.arguments import checked_fixed

# A tree of up to so many entries for each variable is cheaper than lowering each case.
_NARROW = 2000
# A graph's treewidth is at least its edges for each vertex.
_MOST_ARCS_EACH = 12
# Tables this small are expanded for an MPE, which then has no links to sum out.
_SMALL_TABLE = 1 << 12
# So many unobserved leaves may each widen a query's tree by their chain.
_MOST_CHAINED_LEAVES = 2
# A MAP over causes with more joint states is searched for, and one table this large is refused.
_MOST_ELIMINATED_BITS, _HOPELESS_BITS = 18, 36
# So many joint states of unobserved wide nodes are tried one by one.
_MOST_TRIED_BITS = 4
_WIDEST_CLIQUE = 64
_DERIVED = ("_source", "_whole", "_is_narrow", "_last")


@wraps(HuginEngine, assigned=(), updated=())
def hugin_engine(model: Any, **options: Any) -> Engine[Network]:
    """Return the engine that suits a network. The options are those of `HuginEngine`."""
    network: Network = convert(model, "network")
    return (NoisyEngine if network.noisy else HuginEngine)(network, **options)


class NoisyEngine(Engine[Network]):
    """`HuginEngine` on a lowered network: the whole if that is narrow, else one for each case."""

    _last: tuple[bytes, Lowering, HuginEngine] | None = None

    def __init__(
        self, network: Network, *, order: Iterable[Name] | None = None, **options: Any
    ) -> None:
        self._order, self._options = None if order is None else tuple(order), options
        # This checks the options, and expands nothing until it is asked.
        self._expanded = HuginEngine(network, order=self._order, **options)
        super().__init__(network, max_memory=self._expanded.max_memory)
        self.max_seconds, self.n_jobs = self._expanded.max_seconds, self._expanded.n_jobs

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _DERIVED}

    @property
    def tree(self) -> JunctionTree:
        """The junction tree of the whole lowered network, links included."""
        self._check_skeleton()
        return self._whole[1].tree

    def plan(self, evidence: Evidence = None, variables: Iterable[Name] | None = None) -> NoisyPlan:
        """As `HuginEngine.plan`, with numbers laid out as the network's `parameters`."""
        source, fixed, whole = self._source, checked_fixed(Findings(self.model, evidence)), None
        asked = None if variables is None else self.positions(variables)
        counted = ~source.marked(()) if asked is None else source.marked(asked)
        if self._is_narrow:
            lowering, engine = self._whole
            whole = (
                lowering,
                engine.plan(evidence, None if asked is None else self.model.names(asked)),
            )
        return NoisyPlan(source, fixed, counted, whole, self._engine_of)

    def describe(self) -> dict[str, str]:
        nodes = self.model.noisy.values()
        most = max(len(node.sizes) for node in nodes)
        facts = {"Noisy-MAX nodes": f"{len(nodes):,}, kept factored, with up to {most:,} parents"}
        if self._is_narrow:
            return facts | self._whole[1].describe()
        return facts | {"Junction tree": "one for each case; each positive finding can double it"}

    def clique_marginals(
        self, evidence: Evidence = None, likelihoods: Likelihoods = None
    ) -> tuple[list[Floats], float]:
        """Calibrate `tree`: return a table for each clique, scaled to sum to 1, and ln P(e)."""
        Findings(self.model, evidence, likelihoods)
        self._check_skeleton()
        return self._whole[1].clique_marginals(evidence, likelihoods)

    def ranked_causes(
        self, evidence: Evidence, variables: Iterable[Name], likelihoods: Likelihoods = None
    ) -> Iterator[dict[Name, Name]] | None:
        """Return the possible states of many independent causes, the most probable first.

        None means that the causes are few, or that the integer program does not suit the case.
        """
        model, targets = self.model, self.positions(variables)
        findings = self._possible_findings(evidence, likelihoods)
        free = [at for at in targets if at not in findings.observed]
        if np.log2(model.cardinalities[free]).sum() <= _MOST_ELIMINATED_BITS:
            return None
        diagnosis = Diagnosis.of(findings, self._lowering(findings, free), free, self.max_memory)
        if diagnosis is None:
            return None
        return (
            {model.variables[at]: model.decode(at, x) for at, x in zip(targets, codes, strict=True)}
            for codes in diagnosis.ranked(targets, self.max_seconds)
        )

    def compute_marginals(self, findings: Findings, targets: Sequence[int] | None) -> Floats:
        source = self._source
        asked = ~source.marked(findings.observed) if targets is None else source.marked(targets)
        leaves = np.empty(0, np.int64)
        if not self._is_narrow:
            given = source.marked([*findings.observed, *findings.likelihoods])
            is_leaf = asked & source.is_noisy & ~given & ~source.ancestors(asked | given)
            if np.count_nonzero(is_leaf) > _MOST_CHAINED_LEAVES:
                leaves, asked = np.flatnonzero(is_leaf), asked & ~is_leaf
        others = np.flatnonzero(asked).tolist()
        case = self._case(findings, [*others, *source.parents_of(leaves).tolist()])
        # These come first, since they may be refused.
        posteriors = case.leaf_marginals(leaves.tolist()) if len(leaves) else []
        flat = case.marginals(others)
        for leaf, posterior in zip(leaves, posteriors, strict=True):
            flat[self.model.state_slices[leaf]] = posterior
        return flat

    def compute_joint(self, findings: Findings, targets: Sequence[int]) -> Floats:
        return self._case(findings, targets).joint(targets)

    def compute_map(self, findings: Findings, targets: Sequence[int]) -> Sequence[int]:
        if self._expands_for_map:
            return self._expanded.compute_map(findings, targets)
        source, bits = self._source, np.zeros(len(self.model.variables))
        bits[list(targets)] = np.log2(self.model.cardinalities[list(targets)])
        lowering = self._lowering(findings, targets)
        chained = np.array(lowering.chained, np.int64)
        if bits[np.unique(source.parents_of(chained))].sum() > _MOST_ELIMINATED_BITS and (
            diagnosis := Diagnosis.of(findings, lowering, targets, self.max_memory)
        ):
            return next(diagnosis.ranked(targets, self.max_seconds))
        widths = {node: bits[list(self.model.scopes[node])].sum() for node in lowering.chained}
        asked = [node for node in widths if bits[node]]
        if (
            asked
            and bits[asked].sum() <= _MOST_TRIED_BITS
            and max(widths.values()) > _MOST_ELIMINATED_BITS
        ):
            return self._best_of_each_state(asked[0], findings, targets)
        for node, width in widths.items():
            if width > _HOPELESS_BITS:
                raise TooLargeError(
                    f"maximising over the parents of {self.model.variables[node]!r} needs a table "
                    f"of about 2^{width:.0f} entries. Ask about fewer, or only about independent "
                    "causes of findings that are in their mildest or most severe states, or try "
                    "the engine anytime"
                )
        return Case(findings, lowering, self._engine_of(lowering)).most_probable(targets)

    def compute_log_evidence(self, findings: Findings) -> float:
        return self._case(findings, ()).log_evidence()

    def compute_sample(self, findings: Findings, n: int, rng: np.random.Generator) -> Ints:
        return self._lowered_case(findings, ()).sample(n, rng)

    def compute_batch_log_evidence(self, cases: Floats) -> Floats:
        if not self._is_narrow:
            return super().compute_batch_log_evidence(cases)
        return self.compute_batch_marginals(cases, ())[1]

    def compute_batch_marginals(
        self, cases: Floats, targets: Sequence[int]
    ) -> tuple[Floats, Floats]:
        if not self._is_narrow:
            return super().compute_batch_marginals(cases, targets)
        engine, logs = self._whole[1], np.empty(len(cases))
        posteriors = np.empty((self.model.cardinalities[list(targets)].sum(), len(cases))).T
        for rows, block in widened(cases, len(engine.model.variables)):
            posteriors[rows], logs[rows] = engine.compute_batch_marginals(block, targets)
        return posteriors, logs

    def compute_batch_map(self, cases: Floats) -> tuple[Floats, Floats]:
        if self._expands_for_map:
            return self._expanded.compute_batch_map(cases)
        return super().compute_batch_map(cases)

    def _best_of_each_state(
        self, node: int, findings: Findings, targets: Sequence[int]
    ) -> list[int]:
        """Find a MAP by observing one of its variables in every way."""
        others, candidates = [at for at in targets if at != node], []
        for code in range(self.model.cardinalities[node]):
            with suppress(ImpossibleEvidenceError):
                codes = self.compute_map(findings.observing({node: code}), others)
                best = findings.observing({node: code, **dict(zip(others, codes, strict=True))})
                candidates.append((self.compute_log_evidence(best) + best.log_weight, best))
        log, best = max(candidates, key=lambda it: it[0], default=(-math.inf, findings))
        if log == -math.inf:
            raise findings.impossible()
        return [best.observed[at] for at in targets]

    def _case(self, findings: Findings, targets: Sequence[int]) -> Case:
        if self._is_narrow:
            return Case(findings, *self._whole)
        return self._lowered_case(findings, targets)

    def _lowered_case(self, findings: Findings, targets: Sequence[int]) -> Case:
        """Lowering often costs more than the query, and a case is usually asked several things."""
        source, last = self._source, self._last
        codes, needed = (
            source.codes(findings.observed),
            source.marked([*targets, *findings.likelihoods]),
        )
        # These two settle the lowering, so no answer depends on what was asked before.
        key = codes.tobytes() + kept_for(source, codes, needed, needed).tobytes()
        if last is None or last[0] != key:
            lowering = self._lowering(findings, targets)
            self._last = last = key, lowering, self._engine_of(lowering)
        return Case(findings, *last[1:])

    def _lowering(self, findings: Findings, targets: Sequence[int]) -> Lowering:
        source = self._source
        needed = source.marked([*targets, *findings.likelihoods])
        return Lowering.of_case(
            source, source.codes(findings.observed), needed, needed, self.model.parameters
        )

    def _check_skeleton(self) -> None:
        """Refuse a whole tree if even the bare arcs have none, which is far quicker to find out."""
        arcs = [(parent, scope[-1]) for scope in self.model.scopes for parent in scope[:-1]]
        with suppress(TooLargeError):
            order = elimination_order(self.model.cardinalities, arcs, "min-degree")
            cliques = Hypergraph([*arcs, *zip(order)]).junction_tree(order)
            if max(len(clique.members) for clique in cliques) <= _WIDEST_CLIQUE:
                return
        raise TooLargeError(
            "no junction tree holds all of this network's noisy nodes at once; each query gets one "
            "for its own findings"
        )

    def _engine_of(self, lowering: Lowering) -> HuginEngine:
        return HuginEngine(lowering.network, order=lowering.order, **self._options)

    @cached_property
    def _source(self) -> Source:
        return Source(self.model)

    @cached_property
    def _whole(self) -> tuple[Lowering, HuginEngine]:
        given = None if self._order is None else list(map(self.model.index, self._order))
        lowering = Lowering.whole(self._source, given)
        order = None if given is None else lowering.order
        return lowering, HuginEngine(lowering.network, order=order, **self._options)

    @cached_property
    def _is_narrow(self) -> bool:
        variables = len(self.model.variables)
        if len(self.model.scope_members) <= (_MOST_ARCS_EACH + 1) * variables:
            with suppress(TooLargeError):
                self._check_skeleton()
                network = self._whole[1].model
                tree = junction_tree(network, "min-weight")
                return tree.total_entries <= _NARROW * len(network.variables)
        return False

    @cached_property
    def _expands_for_map(self) -> bool:
        return (
            max(node.size for node in self.model.noisy.values()) <= _SMALL_TABLE and self._is_narrow
        )
