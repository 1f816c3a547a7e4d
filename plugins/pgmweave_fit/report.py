"""Fitted networks, and what their fitting found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

import pgmweave as pw
from pgmweave.toolkit import Floats, Name

#: A table row with fewer cases than this was hardly touched.
FEW_CASES = 5
_LISTED = 8

_Fitted = TypeVar("_Fitted", bound=pw.Model)


@dataclass(frozen=True, repr=False, eq=False)
class FitReport:
    """How a network was fitted.

    Attributes:
        log_likelihoods: Of the possible cases: under the start, and then after each iteration.
        cases: The weight of the possible cases.
        impossible: The labels of the rows, or sequences, that the given zeros rule out.
        unobserved: The variables of which the data say nothing directly.
        ignored_columns: The columns that are not variables.
    """

    log_likelihoods: tuple[float, ...]
    converged: bool
    cases: float
    impossible: list[Name]
    unobserved: tuple[Name, ...]
    ignored_columns: tuple[Name, ...]
    _cases_by_table: Sequence[tuple[Any, Floats]]

    @property
    def log_likelihood(self) -> float:
        """That of the fitted network."""
        return self.log_likelihoods[-1]

    @property
    def iterations(self) -> int:
        return len(self.log_likelihoods) - 1

    @cached_property
    def thin_rows(self) -> pd.DataFrame:
        """The fitted table rows with under five cases, expected ones included; fewest first."""
        rows = [
            (table.variable, row, table.given(row), cases[row])
            for table, cases in self._cases_by_table
            for row in np.flatnonzero(cases < FEW_CASES).tolist()
        ]
        frame = pd.DataFrame(rows, columns=["variable", "row", "given", "cases"])
        return frame.sort_values("cases", kind="stable", ignore_index=True)

    @cached_property
    def thin_counts(self) -> dict[Name, int]:
        """How many of `thin_rows` each variable has, for those that have any."""
        counts: dict[Name, int] = {}
        for table, cases in self._cases_by_table:
            if thin := int((cases < FEW_CASES).sum()):
                counts[table.variable] = counts.get(table.variable, 0) + thin
        return counts

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> list[str]:
        steps = f"{self.iterations:,} iteration{'s' * (self.iterations != 1)}"
        lines = [
            f"{self.cases:,.10g} cases, log-likelihood {self.log_likelihood:,.2f}, "
            + (f"converged in {steps}" if self.converged else f"not converged after {steps}")
        ]
        listings: dict[str, Sequence[object]] = {
            "Impossible under the given tables, and left out": self.impossible,
            f"Table rows with under {FEW_CASES} cases": [
                f"{name} ({count:,})" for name, count in self.thin_counts.items()
            ],
            "Never observed": self.unobserved,
            "Columns that are not variables": self.ignored_columns,
        }
        return lines + [f"{title}: {some(items)}" for title, items in listings.items() if items]


@dataclass(frozen=True, repr=False, eq=False)
class LearnReport(FitReport):
    """How a network's graph was found, too.

    Attributes:
        bic: The log-likelihood of the best tables less half of ln(cases) for each free parameter.
            With gaps, the log-likelihood is that of the fitted tables.
        score: What the search maximised; with gaps, on the last completion of them.
        arcs: Each "parent" and "child", and what settles their "direction": "data", "given" for
            the constraints, or "open". After a bootstrap, "strength" is the share of resamples
            that join the two, and "agreement" the share of those that point this way.
        strengths: The same two shares, for every arc that any resample had.
    """

    variables: tuple[Name, ...]
    method: str
    bic: float
    score: float
    arcs: pd.DataFrame
    strengths: pd.DataFrame | None

    def _lines(self) -> list[str]:
        kinds = self.arcs["direction"].value_counts()
        return [
            f"{len(self.arcs):,} arcs (method {self.method}), BIC {self.bic:,.1f}; the data decide "
            f"the direction of {kinds.get('data', 0):,}, and leave {kinds.get('open', 0):,} open",
            *super()._lines(),
        ]


class FittedNetwork(pw.Network):
    """A network with the `report` of its fitting, and the `classes` that its nodes had."""

    report: FitReport
    classes: Mapping[Name, Name]


class FittedDynamicNetwork(pw.DynamicNetwork):
    """A dynamic network with the `report` of its fitting."""

    report: FitReport

    def with_parameters(self, parameters: Any) -> pw.DynamicNetwork:
        changed = super().with_parameters(parameters)
        del vars(changed)["report"]
        return recast(pw.DynamicNetwork, changed)


def recast(kind: type[_Fitted], model: pw.Model, **attributes: Any) -> _Fitted:
    """Return a model as another class, with more attributes."""
    twin = kind.__new__(kind)
    twin.__setstate__(vars(model) | attributes)
    return twin


def some(items: Sequence[object]) -> str:
    rest = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(map(str, items[:_LISTED])) + rest
