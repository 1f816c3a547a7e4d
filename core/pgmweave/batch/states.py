"""How each variable's states look in a DataFrame, in both directions."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgmweave.base.arrays import Floats, Name
from pgmweave.models.model import Model
from pgmweave.tables.frames import LOST_BY_PANDAS
from pgmweave.tables.intervals import Interval, has_ranges, holding, intervals_of
from pgmweave.tables.spelling import Spellings, fold, is_gap, number_or_none
from pgmweave.tables.times import seconds_in

# The code of a cell that its variable cannot take. No state or numeric value is infinite.
INVALID = math.inf
_PLAIN_TYPES = frozenset({str, int, float, bool})


def labels(names: Sequence[Name]) -> pd.Index:
    """Return names as an index that keeps tuples whole and leaves mixed types as they are."""
    alike = len(set(map(type, names))) == 1
    return pd.Index(list(names), dtype=None if alike else object, tupleize_cols=False)


class States:
    """One variable's states; none for a numeric variable."""

    def __init__(self, names: tuple[Name, ...], time_dtype: str, ranges: tuple[Name, ...]) -> None:
        self.names, self.time_dtype, self._ranges = names, time_dtype, ranges
        self._spellings = Spellings(names)
        self._exact = {name: code for code, name in enumerate(names)}

    def code(self, cell: Any) -> float:
        """Return a cell's state position or value, NaN for a gap, or `INVALID`."""
        if type(cell) in _PLAIN_TYPES and cell == cell and cell in self._exact:
            return self._exact[cell]
        if cell is None or pd.isna(cell) is True:
            return math.nan
        if not pd.api.types.is_hashable(cell):
            return INVALID
        if self.time_dtype:
            return self._seconds(cell)
        code = self._spellings.find(cell) if self.names else number_or_none(cell)
        if code is None and type(cell) is float and _fits_single_precision(cell):
            # Arrow and `tolist` widen a float32, so that 0.1 comes as 0.10000000149.
            code = self._spellings.find(np.float32(cell))
        if code is None and self.intervals and (number := number_or_none(cell)) is not None:
            code = self.holding(np.array([number]))[0]
        if code is not None:
            return code
        return math.nan if isinstance(cell, str) and is_gap(cell) else INVALID

    def _seconds(self, cell: Any) -> float:
        if isinstance(cell, str) and is_gap(cell):
            return math.nan
        seconds = seconds_in(cell, self.time_dtype)
        return INVALID if seconds is None else seconds

    def codes(self, cells: Sequence[Any]) -> Floats:
        """Return the code of each of some distinct cells and then NaN, for pandas' index -1."""
        return np.array([*map(self.code, cells), math.nan])

    def holding(self, numbers: Floats) -> Floats:
        """Return the codes of the intervals that hold these numbers."""
        found = holding(self.intervals, numbers)
        return np.where(found >= 0, found, np.where(np.isnan(numbers), math.nan, INVALID))

    @cached_property
    def intervals(self) -> tuple[Interval | None, ...]:
        """What each state spans, if some state is a range of numbers; otherwise empty."""
        return found if has_ranges(found := intervals_of(self._ranges)) else ()

    @cached_property
    def index(self) -> pd.Index:
        return labels(self.names)

    @cached_property
    def categories(self) -> pd.CategoricalDtype | None:
        """The dtype that holds these states, unless pandas takes one of them for a gap."""
        return None if self.index.hasnans else pd.CategoricalDtype(self.index)

    @cached_property
    def are_text(self) -> bool:
        return all(isinstance(name, str) for name in self.names)

    @cached_property
    def are_numbers(self) -> bool:
        return self.index.dtype.kind in "biuf"

    @cached_property
    def numbers(self) -> Floats | None:
        """The states as floats, if all are numbers or spell them."""
        numbers = [
            float(name) if isinstance(name, bool | np.bool_) else number_or_none(name)
            for name in self.names
        ]
        return None if None in numbers else np.array(numbers, dtype=np.float64)


class Vocabulary:
    """A model's variables and states. Variables with the same states share one `States`.

    Attributes:
        states: Each variable's `States`, in an array.
    """

    def __init__(self, model: Model) -> None:
        self.variables = Spellings(model.variables)
        # Types are part of the key because (0, 1) == (False, True).
        keys = [
            (
                names,
                model.time_dtype(variable),
                model.interval_names(variable),
                tuple(map(type, names)),
            )
            for variable, names in zip(model.variables, model.state_names, strict=True)
        ]
        distinct = {key: States(*key[:3]) for key in dict.fromkeys(keys)}
        self.states = np.fromiter(map(distinct.__getitem__, keys), object, len(keys))
        self.is_numeric = model.cardinalities == 0
        self._state_texts: dict[object, Any] = {}
        self._last_headings: tuple[tuple[int, ...] | None, Any] = None, None

    @cached_property
    def index(self) -> pd.Index:
        return labels(self.variables.names)

    @cached_property
    def folded(self) -> list[str]:
        return list(map(fold, self.variables.names))

    @cached_property
    def measured(self) -> dict[Name, States]:
        """The variables whose cells may be measurements: the numeric, and those of intervals."""
        named = zip(self.variables.names, self.states, strict=True)
        return {
            name: its for name, its in named if its.intervals or not (its.names or its.time_dtype)
        }

    @cached_property
    def mistakable_for_gaps(self) -> set[int]:
        """The variables with a state that pandas reads as a gap."""
        return {
            at for at, its in enumerate(self.states) if not LOST_BY_PANDAS.isdisjoint(its.names)
        }

    @cached_property
    def true_first(self) -> set[int]:
        """The variables whose states are true and then false, as booleans or as a file has them."""
        spelt = (tuple(map(fold, its.names)) if len(its.names) == 2 else () for its in self.states)
        return {at for at, names in enumerate(spelt) if names == ("true", "false")}

    @cached_property
    def state_numbers(self) -> dict[int, Floats]:
        """By position, the states of variables whose states are numbers other than 0, 1, ..."""
        return {
            position: values
            for position, values in enumerate(states.numbers for states in self.states)
            if values is not None and values.tolist() != list(range(len(values)))
        }

    @cached_property
    def state_objects(self) -> NDArray[np.object_]:
        """For each variable in turn, NaN for a gap and then its states."""
        return np.fromiter(chain(*((np.nan, *states.names) for states in self.states)), object)

    def state_texts(self, dtype: pd.StringDtype) -> Any:
        """As `state_objects`, in a dtype for text. A state that is not text is a gap."""
        if dtype not in self._state_texts:
            texts = [name if isinstance(name, str) else None for name in self.state_objects]
            self._state_texts[dtype] = pd.array(texts, dtype)
        return self._state_texts[dtype]

    def headings(self, targets: tuple[int, ...]) -> pd.MultiIndex:
        """Return (variable, state) for each state of the variables at these positions."""
        asked, headings = self._last_headings
        if asked != targets:
            variables = [self.variables.names[at] for at in targets for _ in self.states[at].names]
            states = [state for at in targets for state in self.states[at].names]
            # `from_arrays` would sort the names, which fails on tuples of unequal length.
            codes, names = zip(*map(pd.factorize, map(labels, (variables, states))), strict=True)
            headings = pd.MultiIndex(list(map(labels, names)), codes, names=["variable", "state"])
            self._last_headings = targets, headings
        # An index's names can be changed in place.
        return headings.view()


def _fits_single_precision(number: float) -> bool:
    with np.errstate(over="ignore"):
        return float(np.float32(number)) == number


_VOCABULARIES: WeakKeyDictionary[Model, Vocabulary] = WeakKeyDictionary()


def vocabulary(model: Model) -> Vocabulary:
    """Return a model's vocabulary, which is worked out once."""
    if model not in _VOCABULARIES:
        _VOCABULARIES[model] = Vocabulary(model)
    return _VOCABULARIES[model]


def state_headings(model: Model, positions: Sequence[int]) -> pd.MultiIndex:
    """Return the columns of `predict_proba` for the variables at these positions."""
    return vocabulary(model).headings(tuple(positions))
