"""What queries return."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmweave import notebook
from pgmweave.arrays import Floats, Name
from pgmweave.findings import Findings

if TYPE_CHECKING:
    import pandas as pd


class Marginals(dict[Name, Floats]):
    """Each variable's posterior, as an array in state order."""

    __slots__ = ("findings",)
    findings: Findings

    def to_frame(self) -> "pd.DataFrame":
        """Return one row per state, with the columns variable, state and probability."""
        import pandas as pd

        rows = [
            (variable, state, probability)
            for variable, posterior in self.items()
            for state, probability in zip(
                self.findings.model.states(variable), posterior, strict=True
            )
        ]
        frame = pd.DataFrame(rows, columns=["variable", "state", "probability"], dtype=object)
        return frame.astype({"probability": float})

    def _repr_html_(self) -> str:
        return notebook.marginals_html(self)


@dataclass(eq=False)
class Joint:
    """A joint posterior. `numpy.asarray(joint)` has one axis per variable, in the order asked."""

    variables: tuple[Name, ...]
    states: tuple[tuple[Name, ...], ...]
    values: Floats

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype=dtype, copy=copy)

    def to_frame(self) -> "pd.DataFrame":
        """Return the column `probability`, indexed by the variables' states."""
        import pandas as pd

        levels = [pd.Index(states, tupleize_cols=False) for states in self.states]
        index = pd.MultiIndex.from_product(levels, names=self.variables) if levels else None
        return pd.DataFrame({"probability": self.values.ravel()}, index=index)

    def _repr_html_(self) -> str:
        return notebook.joint_html(self)


class Assignment(dict[Name, Name]):
    """The most probable states. `exact` is false if the engine could only approximate them."""

    exact: bool = True

    def _repr_html_(self) -> str:
        return notebook.assignment_html(self)
