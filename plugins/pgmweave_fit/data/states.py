"""The states that a table's columns show."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

import pgmweave as pw
from pgmweave.tables import NumberReader, Spellings, fold, is_gap, number_or_none, without_gaps
from pgmweave.toolkit import Name, check_keyed, whole_number
from pgmweave_fit.data.intervals import equal_shares, interval_states, numbers_in, usual_bins
from pgmweave_fit.data.source import Source

States = dict[Name, tuple[Name, ...]]

_LOG = logging.getLogger("pgmweave")

MOST_STATES = 10_000
# Numbers are states if there are only so many; or so many, and they count up one by one.
_MOST_LEVELS, _MOST_CODES = 6, 12
# So many quantiles stand for a chunk's measurements.
_QUANTILES = 256
# An identifier has more than so many values, in nearly as many rows.
_FEW_VALUES, _HARDLY_REPEATED = 20, 0.9
_TOTALS = ("total", "totals", "total:", "grand total")
# With "#" for its number, a quantity looks like "# mm" or "$#".
_DIGITS, _QUANTITY = re.compile(r"-?\d[\d.,]*"), re.compile(r"# ?[^#]+|[$€£¥] ?#")
_IDENTIFIER_HEADING = re.compile(r"(?i:(^|[\W_])(id|index|key)$|^unnamed)|[a-z](Id|ID)$")


def listed_states(given: Any, what: str) -> States:
    """Read an option that gives variables their states, or a number of states."""
    check_keyed(given := {} if given is None else given, what, pw.OptionError)
    states = {}
    for name, its in given.items():
        if isinstance(its, str | set | frozenset) or not isinstance(its, Iterable):
            count = whole_number(its, f"{what}[{name!r}], unless it lists states,")
            its = range(min(count, MOST_STATES + 1))
        states[name] = tuple(its)
        if len(states[name]) > MOST_STATES:
            raise pw.TooLargeError(f"{what} gives {name!r} over {MOST_STATES:,} states")
    return states


def states_shown(source: Source, names: Sequence[Name], bins: Any = None) -> States:
    """Return the states of those of `names` that have a column with something in it.

    Args:
        bins: How many intervals measurements get; or by column, that or the cut points.
    """
    by_name = bins if isinstance(bins, Mapping) else {}
    for name in by_name.keys() - set(names):
        raise pw.UnknownNameError.among("column without states", name, names, " in bins")
    usual = None if bins is None or bins is by_name else whole_number(bins, "bins", 2)
    columns = {name: _Column(name, by_name.get(name), bool(source.path)) for name in names}
    spellings, reader = Spellings(names), NumberReader(source.path or "the table")
    for table in source.first_reading():
        found = spellings.find_all(table.columns.tolist())
        for at, (heading, cells) in zip(found, table.items(), strict=True):
            if at is None:
                continue
            if _are_typed_measurements(cells):
                cells = pd.Series(reader.read(table, heading), cells.index)
            with source.naming():
                columns[names[at]].add(cells)
    with source.naming():
        return {name: its for name, column in columns.items() if (its := column.states(usual))}


class _Column:
    """Counts a column's values over the chunks of a table."""

    def __init__(self, name: Name, bins: Any, is_typed_by_hand: bool) -> None:
        self._name, self._bins, self._is_typed_by_hand = name, bins, is_typed_by_hand
        self._categories: dict[Name, None] = {}
        self._first_rows: dict[Name, Name] = {}
        self._counts: dict[Name, float] = {}
        self._quantiles: list[tuple[float, float]] = []
        self._last: Name = None

    def add(self, cells: pd.Series) -> None:
        if not len(cells):
            return
        if isinstance(cells.dtype, pd.CategoricalDtype) and self._bins is None:
            self._categories |= dict.fromkeys(cells.dtype.categories.tolist())
            if len(self._categories) > _FEW_VALUES:
                self._refuse_identifier(cells, pd.Index(cells.dropna().unique().tolist()))
            return
        if cells.dtype.kind in "mM":
            raise self._error(
                "holds times; leave it out (--drop), or make it numbers or text", cells.index[0]
            )
        try:
            indices, distinct = cells.factorize()
        except TypeError:
            raise self._error("holds cells that are not single values", cells.index[0]) from None
        counts = np.bincount(indices + 1, minlength=len(distinct) + 1)[1:]
        self._refuse_identifier(cells, distinct)
        if len(distinct):
            self._last = distinct[indices[-1 - np.argmax(indices[::-1] >= 0)]]
        if len(distinct) > _QUANTILES:
            is_number = np.isfinite(numbers := numbers_in(distinct))
            if 2 * is_number.sum() > len(distinct):
                self._summarise(numbers[is_number], counts[is_number])
                counts[is_number] = 0
        # Values are numbered as they first appear.
        firsts = np.maximum.accumulate(indices).searchsorted(kept := np.flatnonzero(counts))
        for value, count, row in zip(
            distinct[kept].tolist(), counts[kept], cells.index[firsts].tolist(), strict=True
        ):
            self._counts[value] = self._counts.get(value, 0) + count
            self._first_rows.setdefault(value, row)
        if len(self._counts) > MOST_STATES:
            self._check_size(len(self._counts) - np.isfinite(_numbers(self._counts)).sum())

    def states(self, usual: int | None) -> tuple[Name, ...]:
        if self._categories:
            self._check_size(len(self._categories))
            return tuple(self._categories)
        values = without_gaps(self._counts)
        if gaps := sorted(map(str, self._counts.keys() - values)):
            _LOG.info("In the column %r, these are read as gaps: %s", self._name, gaps)
        numbers = _numbers(values)
        is_number = np.isfinite(numbers)
        distinct, cases = np.unique(numbers[is_number]), sum(map(self._counts.__getitem__, values))
        is_measured = _are_measurements(distinct, cases) and 2 * len(distinct) > len(values)
        is_measured &= is_number.all() or len(distinct) > _MOST_CODES
        if self._quantiles or self._bins is not None or is_measured:
            for at in np.flatnonzero(~is_number):
                cause = f"holds measurements, but {values[at]!r} is not a finite number"
                raise self._error(cause, self._first_rows[values[at]])
            counted = zip(numbers, map(self._counts.__getitem__, values), strict=True)
            return self._intervals([*counted, *self._quantiles], usual)
        if is_number.all():
            by_number = dict(zip(numbers[::-1], values[::-1], strict=True))
            return tuple(_plain(by_number[number]) for number in sorted(by_number))
        self._check_size(len(values))
        if self._is_typed_by_hand:
            self._refuse_slips(values)
        self._refuse_respellings(values)
        return tuple(sorted(values, key=str))

    def _summarise(self, numbers: Any, counts: Any) -> None:
        order = np.argsort(numbers)
        below = np.cumsum(counts[order])
        middles = (np.arange(_QUANTILES) + 0.5) * below[-1] / _QUANTILES
        quantiles = numbers[order[below.searchsorted(middles)]]
        self._quantiles += [(value, below[-1] / _QUANTILES) for value in quantiles]

    def _intervals(self, counted: list[Any], usual: int | None) -> tuple[Name, ...]:
        what = f"bins[{self._name!r}]"
        if self._bins is None or isinstance(self._bins, Integral):
            if not counted:
                return ()
            values, groups = np.unique([value for value, _ in counted], return_inverse=True)
            counts = np.bincount(groups, [count for _, count in counted]).astype(float)
            bins = usual if self._bins is None else whole_number(self._bins, what, 2)
            return interval_states(equal_shares(values, counts, bins or usual_bins(counts.sum())))
        cuts = _numbers(self._bins) if np.ndim(self._bins) == 1 else np.full(1, np.nan)
        if not (np.diff(cuts) > 0).all() or np.isnan(cuts).any():
            raise pw.OptionError(f"{what} must be a number of bins, or ascending cut points")
        return interval_states(cuts[np.isfinite(cuts)].tolist())

    def _refuse_identifier(self, cells: pd.Series, distinct: pd.Index) -> None:
        is_few = len(distinct) <= _FEW_VALUES
        if is_few or self._bins is not None or len(distinct) <= _HARDLY_REPEATED * cells.count():
            return
        numbers = numbers_in(distinct)
        if 2 * np.isfinite(numbers).sum() > len(numbers):
            counts_up = np.ptp(numbers) + 1 == len(numbers) or (np.diff(numbers) > 0).all()
            is_counter = counts_up and len(numbers) == len(cells)
            is_named_so = _IDENTIFIER_HEADING.search(str(self._name))
            if not ((numbers == np.rint(numbers)).all() and (is_counter or is_named_so)):
                return
        raise self._error(
            f"looks like an identifier: it holds {distinct.tolist()[0]!r}, and hardly ever repeats "
            "a value. Leave it out (--drop), or give it states or bins",
            cells.first_valid_index(),
        )

    def _refuse_slips(self, values: list[Name]) -> None:
        """Stop at what would be a state only because of how it was typed."""
        units = {_DIGITS.sub("#", str(value)) for value in values}
        if len(values) > _FEW_VALUES and len(units) == 1 and _QUANTITY.fullmatch(min(units)):
            cause = f"has a unit in its cells, as in {values[0]!r}; leave only the numbers"
            raise self._error(
                f"{cause}, or list its states (--states)", self._first_rows[values[0]]
            )
        # Between other rows, "total" is a rare state, as of a loss or a block.
        for value in {*values[:1], self._last}.intersection(values):
            if fold(value) in _TOTALS and self._counts[value] == 1:
                cause = f"has {value!r} once; remove a row of totals, or list its states (--states)"
                raise self._error(cause, self._first_rows[value])

    def _refuse_respellings(self, values: list[Name]) -> None:
        """In a frame, letter case may tell states apart, as it does genotypes."""
        spellings: dict[str, Name] = {}
        for value in values:
            key = fold(value).rstrip(".") if self._is_typed_by_hand else str(value).strip()
            if (first := spellings.setdefault(key, value)) != value:
                raise self._error(
                    f"has {value!r} beside {first!r}; use one spelling or, if they differ, list "
                    "its states (--states)",
                    self._first_rows[value],
                )

    def _check_size(self, count: int) -> None:
        if count > MOST_STATES:
            raise pw.TooLargeError(f"the column {self._name!r} has over {MOST_STATES:,} states")

    def _error(self, cause: str, row: Any) -> pw.QueryError:
        row = row.item() if isinstance(row, np.generic) else row
        return pw.QueryError(f"row {row!r}: the column {self._name!r} {cause}")


def _are_typed_measurements(cells: pd.Series) -> bool:
    """Say whether text starts with many numbers, whose marks only the whole table explains."""
    if not isinstance(cells.dtype, pd.StringDtype):
        return False
    texts = [text for text in cells.array[:_QUANTILES].unique() if isinstance(text, str)]
    return len(texts) > _FEW_VALUES and all(
        is_gap(text) or number_or_none(text, decimal_comma=True) is not None for text in texts
    )


def _are_measurements(distinct: Any, cases: float) -> bool:
    if (np.diff(distinct) == 1).all():
        return len(distinct) > _MOST_CODES
    has_fractions = (distinct != np.rint(distinct)).any()
    return len(distinct) > _MOST_LEVELS or bool(has_fractions and 2 * len(distinct) > cases)


def _numbers(values: Iterable[Any]) -> Any:
    return numbers_in(pd.Index(list(values), dtype=object, tupleize_cols=False))


def _plain(number: Any) -> Name:
    """pandas turns whole numbers into floats where a column has a gap."""
    return int(number) if isinstance(number, float) and number.is_integer() else number
