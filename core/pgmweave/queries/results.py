"""What queries return."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pgmweave.base import html
from pgmweave.base.arrays import Floats, Name
from pgmweave.base.errors import PgmweaveError
from pgmweave.queries.findings import Findings

if TYPE_CHECKING:
    import pandas as pd


class Estimate(NamedTuple):
    """From `compute_marginals` or `compute_joint`: probabilities, and each one's absolute error."""

    values: Floats
    errors: Floats


class BestFound(NamedTuple):
    """From a `compute_map` that searches: states, their log score, and a bound on all others'.

    Like `compute_log_evidence`, it leaves out `Findings.log_weight`. `exact` means proven.
    """

    codes: Sequence[Any]
    log_score: float
    upper_bound: float
    exact: bool


class Marginals(dict[Name, Floats]):
    """Each variable's posterior, as an array in state order.

    Attributes:
        exact: False if the engine could only approximate them.
        errors: Then, for each variable, an estimate of its largest absolute error.
    """

    findings: Findings
    exact = True

    @cached_property
    def errors(self) -> dict[Name, float]:
        return dict.fromkeys(self, 0.0)

    def to_frame(self) -> "pd.DataFrame":
        """Return one row per state, with the columns variable, state and probability.

        If they are not `exact`, each variable's `error` follows.
        """
        import pandas as pd

        rows = [
            (variable, state, probability)
            for variable, posterior in self.items()
            for state, probability in zip(
                self.findings.model.states(variable), posterior, strict=True
            )
        ]
        frame = pd.DataFrame(rows, columns=["variable", "state", "probability"], dtype=object)
        if not self.exact:
            frame["error"] = [self.errors[variable] for variable, _, _ in rows]
        return frame.astype({"probability": float})

    def _repr_html_(self) -> str:
        model, given = self.findings.model, self.findings.described()
        rows = (
            [
                "" if code else variable,
                state,
                *_cells(its[code], 0 if self.exact else self.errors[variable]),
            ]
            for variable, its in self.items()
            for code, state in enumerate(model.states(variable))
        )
        title = f"Posteriors given {html.listed(given)}" if given else "Marginals with no evidence"
        count = sum(map(len, self.values()))
        return html.table(title, ["variable", "state", "probability", ""], rows, count)


@dataclass(eq=False)
class Joint:
    """A joint posterior. `numpy.asarray(joint)` has one axis per variable, in the order asked."""

    variables: tuple[Name, ...]
    states: tuple[tuple[Name, ...], ...]
    values: Floats
    #: False if the engine could only approximate it; `error` then estimates by how much.
    exact: bool = True
    error: float = 0.0

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype=dtype, copy=copy)

    def to_frame(self) -> "pd.DataFrame":
        """Return the column `probability`, indexed by the variables' states."""
        import pandas as pd

        levels = [pd.Index(states, tupleize_cols=False) for states in self.states]
        index = pd.MultiIndex.from_product(levels, names=self.variables) if levels else None
        return pd.DataFrame({"probability": self.values.ravel()}, index=index)

    def _repr_html_(self) -> str:
        rows = (
            [*states, *_cells(probability, self.error)]
            for states, probability in zip(product(*self.states), self.values.flat, strict=True)
        )
        headings = [*self.variables, "probability", ""]
        return html.table("Joint posterior", headings, rows, self.values.size)


class Assignment(dict[Name, Name]):
    """The most probable states. Their numbers cost a query each, made when first asked for.

    Attributes:
        exact: False if the engine could only approximate them.
        log_score: ln P(states, evidence); unnormalised in a Markov network.
        probability: P(states | evidence); a density if some of them are continuous.
        upper_bound: No states have a higher `log_score`.
        searched: Whether they come from a search, so that `probability` may be an estimate even
            if they are `exact`.
    """

    exact: bool = True
    searched = False
    log_scorer: Callable[[], float]
    log_normaliser: Callable[[], float]

    @cached_property
    def log_score(self) -> float:
        return self.log_scorer()

    @cached_property
    def probability(self) -> float:
        ratio = float(np.exp(self.log_score - self.log_normaliser()))
        # An estimate of P(e) may fall below a score, though P(e) cannot.
        return min(ratio, 1.0) if self.searched else ratio

    @cached_property
    def upper_bound(self) -> float:
        return self.log_score if self.exact else math.inf

    def __getstate__(self) -> dict[str, Any]:
        # The scorers hold an engine, so a copy gets their numbers instead.
        for name in ("log_score", "probability") if "log_scorer" in vars(self) else ():
            with suppress(PgmweaveError):
                getattr(self, name)
        return {name: value for name, value in vars(self).items() if not callable(value)}

    def _repr_html_(self) -> str:
        title = "Most probable states" + ("" if self.exact else " (approximate)")
        return html.table(title, ["variable", "state"], self.items(), len(self))


def _cells(probability: float, error: float) -> tuple[str, str]:
    margin = f" ± {html.percent(error)}" if error else ""
    return html.bar(probability), html.percent(probability) + margin
