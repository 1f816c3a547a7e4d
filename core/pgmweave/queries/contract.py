"""The contract of an inference engine for a single case."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from pgmweave.base.arrays import Floats, Name
from pgmweave.base.errors import ImpossibleEvidenceError, QueryError, UnsupportedError
from pgmweave.base.memory import check_table, memory_limit
from pgmweave.models.model import Model
from pgmweave.queries.findings import Evidence, Findings, Likelihoods
from pgmweave.queries.layouts import (
    check_joint,
    check_log,
    check_marginals,
    checked_codes,
    split_estimate,
)
from pgmweave.queries.results import Assignment, BestFound, Estimate, Joint, Marginals

ModelType = TypeVar("ModelType", bound=Model)

QUERIES = frozenset({"marginals", "joint", "map", "log_evidence", "sample"})
_IMPOSSIBLE = -math.inf


class SingleQueries(Generic[ModelType]):
    """The part of `Engine` that answers for one case.

    The public methods check and translate names. An engine implements the `compute_` methods of
    the queries it can answer. They speak of variables and states by position, their `targets` are
    distinct and unobserved, and they raise `findings.impossible()` when P(e) = 0.
    """

    #: Whether the `compute_` methods heed `Findings.ranges`.
    takes_ranges = False
    #: `pw.engine` sets it for an engine whose record is not `exact`.
    approximates = False

    def __init__(self, model: ModelType, *, max_memory: float | str | None = None) -> None:
        self.model = model
        self.max_memory = None if max_memory is None else memory_limit(max_memory)
        self._discrete = [
            (position, model.variables[position], model.state_slices[position])
            for position in np.flatnonzero(model.cardinalities).tolist()
        ]

    @property
    def capabilities(self) -> frozenset[str]:
        """The queries that this engine implements."""
        methods = {query: f"compute_{query}" for query in QUERIES}
        return frozenset(
            query
            for query, method in methods.items()
            if getattr(type(self), method) is not getattr(SingleQueries, method)
        )

    def marginals(
        self,
        evidence: Evidence = None,
        variables: Iterable[Name] | None = None,
        likelihoods: Likelihoods = None,
    ) -> Marginals:
        """Return the posterior of each of `variables`; by default, of all unobserved ones."""
        findings = self._possible_findings(evidence, likelihoods)
        observed = findings.observed
        result = Marginals()
        result.findings = findings
        if variables is None:
            flat, errors = self._checked_marginals(findings, None)
            for position, name, part in self._discrete:
                if position not in observed:
                    result[name] = flat[part]
        else:
            asked = self.discrete_positions(variables)
            targets = [at for at in asked if at not in observed]
            flat, errors = self._checked_marginals(findings, targets)
            for position in asked:
                # A view would keep the room for all the other variables alive.
                posterior = flat[self.model.state_slices[position]].copy()
                if position in observed:
                    posterior[:] = np.arange(len(posterior)) == observed[position]
                result[self.model.variables[position]] = posterior
        if errors is not None:
            result.exact = False
            for name, posterior in result.items():
                if (at := self.model.index(name)) not in observed and len(posterior) > 1:
                    result.errors[name] = float(errors[self.model.state_slices[at]].max())
        return result

    def joint(
        self, variables: Iterable[Name], evidence: Evidence = None, likelihoods: Likelihoods = None
    ) -> Joint:
        """Return the joint posterior of `variables`, with its axes in the order given."""
        model, findings = self.model, self._possible_findings(evidence, likelihoods)
        asked, observed = self.discrete_positions(variables), findings.observed
        targets = [at for at in asked if at not in observed]
        states = tuple([model.state_names[at] for at in asked])
        shape = tuple(map(len, states))
        check_table(shape, "the joint", self.max_memory)
        values, errors = split_estimate(
            self, "compute_joint", self.compute_joint(findings, targets)
        )
        check_joint(self, values, [len(model.state_names[at]) for at in targets])
        if len(targets) < len(asked):
            where = tuple(observed.get(position, slice(None)) for position in asked)
            padded = np.zeros(shape)
            padded[where] = values.reshape(padded[where].shape)
            values = padded
        result = Joint(tuple([model.variables[at] for at in asked]), states, values.reshape(shape))
        if errors is not None:
            result.exact, result.error = False, float(errors.max())
        return result

    def map(
        self,
        evidence: Evidence = None,
        variables: Iterable[Name] | None = None,
        likelihoods: Likelihoods = None,
    ) -> Assignment:
        """Return the jointly most probable states of `variables`, summing out the others.

        By default these are all unobserved variables, which gives the MPE.
        """
        model, findings = self.model, self._possible_findings(evidence, likelihoods)
        names, decode, observed = model.variables, model.decode, findings.observed
        asked = range(len(names)) if variables is None else self.positions(variables)
        targets = [at for at in asked if at not in observed]
        found, result = self.compute_map(findings, targets), Assignment()
        codes = checked_codes(self, found, model, targets)
        if isinstance(found, BestFound):
            result.searched, result.exact = True, found.exact
            result.log_score = found.log_score + findings.log_weight
            result.upper_bound = max(found.upper_bound, found.log_score) + findings.log_weight
        elif not self.is_map_exact(findings, targets):
            result.exact = False
        if variables is not None and len(targets) < len(asked):
            known = dict(zip(targets, codes, strict=True)) | observed
            targets, codes = list(asked), [known[position] for position in asked]
        for index, at in enumerate(targets):
            result[names[at]] = decode(at, codes[index])
        result.log_scorer = partial(self._log_score, findings, targets, codes)
        result.log_normaliser = partial(self._log_evidence, findings)
        return result

    def log_evidence(self, evidence: Evidence = None, likelihoods: Likelihoods = None) -> float:
        """Return ln P(e), or ln Z(e) for a Markov network; -inf for impossible evidence."""
        return self._log_evidence(Findings(self.model, evidence, likelihoods))

    def log_evidence_bounds(
        self, evidence: Evidence = None, likelihoods: Likelihoods = None
    ) -> tuple[float, float]:
        """Return two numbers between which `log_evidence` is sure to lie.

        They are equal for an exact engine. An approximate one has none unless it overrides this.
        """
        if self.approximates:
            return -math.inf, math.inf
        log = self.log_evidence(evidence, likelihoods)
        return log, log

    def _log_score(self, findings: Findings, targets: Sequence[int], codes: Sequence[Any]) -> float:
        return self._log_evidence(findings.observing(dict(zip(targets, codes, strict=True))))

    def _log_evidence(self, findings: Findings) -> float:
        if findings.log_weight == _IMPOSSIBLE:
            return _IMPOSSIBLE
        self._check_ranges(findings)
        try:
            log = self.compute_log_evidence(findings)
        except ImpossibleEvidenceError:
            return _IMPOSSIBLE
        check_log(self, log)
        return float(log) + findings.log_weight

    def describe(self) -> dict[str, str]:
        """Return facts about the engine's plan as labelled lines, which `pgmweave info` prints."""
        return {}

    def positions(self, variables: Iterable[Name]) -> list[int]:
        """Return the positions of distinct variables. A lone string is one variable."""
        try:
            names = (variables,) if isinstance(variables, str) else iter(variables)
        except TypeError:
            raise QueryError(f"variables must be a list of names, not {variables!r}") from None
        positions = [self.model.index(name) for name in names]
        if len(set(positions)) < len(positions):
            repeated = self.model.variables[Counter(positions).most_common(1)[0][0]]
            raise QueryError(f"the variable {repeated!r} is asked for twice")
        return positions

    def discrete_positions(self, variables: Iterable[Name]) -> list[int]:
        """As `positions`, refusing numeric variables."""
        positions = self.positions(variables)
        for position in positions if len(self._discrete) < len(self.model.variables) else ():
            if not self.model.state_names[position]:
                name = self.model.variables[position]
                raise QueryError(f"{name!r} is numeric, so it has no table of probabilities")
        return positions

    def compute_marginals(
        self, findings: Findings, targets: Sequence[int] | None
    ) -> Floats | Estimate:
        """Return a new array laid out by `model.state_starts`, filled for `targets` (None: all)."""
        raise self._unsupported("marginals")

    def compute_joint(self, findings: Findings, targets: Sequence[int]) -> Floats | Estimate:
        """Return the normalised joint of `targets`, flat or shaped, the last running fastest."""
        raise self._unsupported("joint")

    def compute_map(self, findings: Findings, targets: Sequence[int]) -> Sequence[Any] | BestFound:
        """Return the position of each target's state in their most probable joint assignment."""
        raise self._unsupported("map")

    def is_map_exact(self, findings: Findings, targets: Sequence[int]) -> bool:
        """Say whether `compute_map` is sure to be right for this query."""
        return True

    def compute_log_evidence(self, findings: Findings) -> float:
        """Return ln P(e), which may be -inf."""
        raise self._unsupported("log_evidence")

    def compute_sample(self, findings: Findings, n: int, rng: np.random.Generator) -> Any:
        """Return state positions or values, shaped (n, variables), observed ones included."""
        raise self._unsupported("sample")

    def _checked_marginals(
        self, findings: Findings, targets: Sequence[int] | None
    ) -> tuple[Floats, Floats | None]:
        found = self.compute_marginals(findings, targets)
        flat, errors = split_estimate(self, "compute_marginals", found)
        check_marginals(self, flat, findings, targets)
        return flat, errors

    def _possible_findings(self, evidence: Evidence, likelihoods: Likelihoods) -> Findings:
        findings = Findings(self.model, evidence, likelihoods)
        if findings.log_weight == _IMPOSSIBLE:
            raise findings.impossible()
        self._check_ranges(findings)
        return findings

    def _check_ranges(self, findings: Findings) -> None:
        if findings.ranges and not self.takes_ranges:
            raise UnsupportedError(f"{type(self).__name__} takes no range for a numeric variable")

    def _unsupported(self, query: str) -> UnsupportedError:
        return UnsupportedError(
            f"{type(self).__name__} cannot answer {query}; it answers "
            + ", ".join(sorted(self.capabilities))
        )
