"""What all leaves have in common: how their parameters are taken, stored and checked."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np

from pgmweave.arrays import Bools, Floats, Name
from pgmweave.circuit.nodes import Node, as_numbers
from pgmweave.errors import ModelError

_Leaf = TypeVar("_Leaf", bound="Leaf")

#: The class of each kind of leaf.
FAMILIES: dict[int, type["Leaf"]] = {}


@dataclass(frozen=True, eq=False)
class Leaf(Node):
    """A distribution over one variable.

    A circuit stores a leaf as one row of numbers: its parameters, in the order of its arguments.

    Attributes:
        parameter_names: Those arguments.
        holds_lists: Whether they are lists rather than numbers.
        is_density: False if the leaf gives probabilities of states or of whole numbers.
        requirement: What `accepts` asks for, in words.
    """

    variable: Name

    parameter_names: ClassVar[tuple[str, ...]]
    holds_lists: ClassVar[bool] = False
    is_density: ClassVar[bool] = False
    requirement: ClassVar[str]

    def __post_init__(self) -> None:
        if not isinstance(self.variable, Hashable):
            raise ModelError(f"a leaf is over one variable, which cannot be {self.variable!r}")
        for name in self.parameter_names:
            vars(self)[name] = self._parameter(name, getattr(self, name))

    def _parameter(self, name: str, given: Any) -> Any:
        if self.holds_lists:
            return as_numbers(given, f"the {name} of a leaf over {self.variable!r}")
        try:
            return float(given)
        except (TypeError, ValueError):
            raise ModelError(
                f"the {name} of a leaf over {self.variable!r} must be a number, not {given!r}"
            ) from None

    def row(self) -> Sequence[Any]:
        """Return the parameters as they are stored."""
        values = [getattr(self, name) for name in self.parameter_names]
        return sum(values, ()) if self.holds_lists else values

    @classmethod
    def from_row(cls, variable: Name, row: Sequence[Any], label: Name = None) -> Self:
        """Invert `row`."""
        parts = cls.split(np.fromiter(row, object)[None])
        return cls(variable, *(part[0] for part in parts), label=label)

    @classmethod
    def split(cls, rows: Floats) -> Sequence[Floats]:
        """Cut stored rows, shaped (leaves, width), into one array per parameter."""
        return list(rows.T)

    @classmethod
    def has_width(cls, width: int) -> bool:
        """Say whether a stored row can be this long."""
        return width == len(cls.parameter_names)

    @classmethod
    def accepts(cls, rows: Floats) -> Bools:
        """Say which stored rows, shaped (leaves, width), describe a distribution."""
        with np.errstate(all="ignore"):
            return np.asarray(np.isfinite(rows).all(axis=1) & cls._legal(*cls.split(rows)))

    @staticmethod
    def _legal(*parameters: Any, **named: Any) -> Any:
        raise NotImplementedError


@dataclass_transform(frozen_default=True, eq_default=False)
def family(cls: type[_Leaf]) -> type[_Leaf]:
    """Make a class's annotations its parameters, and list it in `FAMILIES`."""
    cls.parameter_names = tuple(cls.__annotations__)
    FAMILIES[cls.kind] = dataclass(frozen=True, eq=False)(cls)
    return cls
