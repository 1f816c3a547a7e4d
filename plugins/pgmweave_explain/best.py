"""The most probable explanations of the evidence."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import pandas as pd

import pgmweave as pw
from pgmweave.pictures import BarChart, percent
from pgmweave.toolkit import Evidence, Likelihoods, Name, whole_number
from pgmweave_explain.case import Case, tracked
from pgmweave_explain.display import ROWS, Shown, Span, Table
from pgmweave_explain.ranking import Ranked, by_queries, on_the_tree
from pgmweave_hugin import HuginEngine

_SHOWN_STATES = 60
# What an explanation holds for each variable: its own entry, and the parts that wait behind it.
_BYTES_EACH = 200


class Explanations(Shown, list[pw.Assignment]):
    """Results like those of `map`, best first, each with its `probability` and `log_score`."""

    def to_frame(self) -> pd.DataFrame:
        """Return a row of states for each, indexed by its probability."""
        index = pd.Index([it.probability for it in self], name="probability")
        return pd.DataFrame(list(map(dict, self)), index)

    def summary(self, rows: int = ROWS) -> Table:
        shown, count = self[:rows], len(self[0])
        lines = [
            [at + 1, percent(it.probability), Span(0, it.probability), self._words(at)]
            for at, it in enumerate(shown)
        ]
        note = (
            f"The likeliest joint states of {count:,} variable{'s' * (count != 1)}. Those listed "
            f"hold {percent(sum(it.probability for it in shown))} of the probability."
        )
        headings = ["Rank", "Probability", "", "States"]
        return Table("The best explanations", note, headings, lines, len(self) - len(lines))

    def chart(self, rows: int = ROWS) -> BarChart:
        bars = [(self._words(at), [it.probability]) for at, it in enumerate(self[:rows])]
        return BarChart(bars, axis="probability given the evidence")

    def _words(self, at: int) -> str:
        """Spell out the first, with the states in doubt ahead, and only what differs in others."""
        first = self[0]
        if at:
            names = [name for name, state in self[at].items() if state != first[name]]
        else:
            names = sorted(first, key=lambda name: all(it[name] == first[name] for it in self))
        words = [f"{name}={self[at][name]}" for name in names[:_SHOWN_STATES]]
        words += [f"and {len(names) - _SHOWN_STATES:,} more"] * (len(names) > _SHOWN_STATES)
        return "as 1, but " * bool(at) + ", ".join(words)


def explanations(
    model: Any,
    evidence: Evidence = None,
    k: int = 5,
    variables: Iterable[Name] | None = None,
    *,
    likelihoods: Likelihoods = None,
) -> Explanations:
    """Return the `k` most probable joint states of `variables`, summing out the others.

    By default these are all unobserved discrete variables. There are fewer if fewer are
    possible.
    """
    case, k = Case.of(model, evidence, likelihoods), whole_number(k, "k")
    if variables is None:
        discrete = filter(case.model.states, case.model.variables)
        variables = [name for name in discrete if not case.is_observed(name)]
    names = case.names(variables)
    k = min(k, math.prod(len(case.model.states(name)) for name in names))
    size = _BYTES_EACH * k * len(names)
    pw.check_memory(size, f"a list of {k:,} explanations", case.engine.max_memory)
    with case.naming_contradictions():
        steps = tracked(range(k), "Ranking explanations")
        found = [best for _, best in zip(steps, _ranked(case, names), strict=False)]
    log_total, result = case.log_evidence(), Explanations()
    for log_score, states in sorted(found, key=lambda best: -best[0]):
        result.append(best := pw.Assignment(states))
        best.log_score, best.probability = log_score, min(math.exp(log_score - log_total), 1.0)
    return result


def _ranked(case: Case, variables: list[Name]) -> Ranked:
    """Use the engine's own search, or the junction tree where nothing is left to sum out."""
    if not variables or not isinstance(case.model, pw.Network):
        return by_queries(case, variables)
    search = getattr(case.engine, "ranked_causes", None)
    if search and (found := search(case.evidence, variables, case.likelihoods)):
        return ((replace(case, evidence=case.evidence | it).log_evidence(), it) for it in found)
    part = case.above(variables) if case.model.is_bayesian else case
    unasked = set(part.model.variables).difference(variables)
    if isinstance(part.engine, HuginEngine) and all(map(part.is_observed, unasked)):
        with suppress(pw.TooLargeError):
            ranked = on_the_tree(part.engine, part, variables)
            return chain([next(ranked)], ranked)
    return by_queries(case, variables)
