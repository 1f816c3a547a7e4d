"""Names, numbers and gaps, however they were typed."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from decimal import Decimal
from typing import Any

from pgmweave.base.arrays import Name

# What R, Weka, Netica, Hugin, SQL, pandas and spreadsheets write for a missing value.
GAPS = frozenset({"", "?", "*", "na", "n/a", "#n/a", "<na>", "nan", "null"})
# Beside one of these, "*" is a rating or an operator.
_KIN_OF_A_STAR = frozenset({"**", "***", "****", "*****", "/"})

#: A number whose points may be a decimal point or set its thousands apart.
POINT_OR_THOUSANDS = r"[+-]?[1-9]\d{0,2}(?:\.\d{3})+"

_NUMBER = re.compile(r"([+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d{1,4})?)\s*(%?)")
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
# Thousands set apart in a way that cannot be read as decimals: 1,111.5 or 1.111,5 or 1 111.
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<mark>[,.\s'’])\d{3}(?:(?P=mark)\d{3})*(?P<decimals>(?!(?P=mark))[.,]\d+)?"
)
_PLAIN_SIGNS = str.maketrans("−－＋．，％", "--+.,%")


def cell_place(path: object, row: Name, column: Name) -> str:
    """Name a cell, to start an error message with."""
    return f"{path}: row {row}, column {column!r}"


def fold(name: object) -> str:
    """Return a name's text without regard to letter case, stray spaces or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def is_gap(text: str) -> bool:
    """Say whether a cell's text stands for a missing value."""
    return fold(text) in GAPS


def without_gaps(values: Collection[Name]) -> list[Name]:
    """Return those of a column's distinct values that do not stand for a missing one.

    Beside "EU" and "AS", "NA" is a code, and beside "**", "*" is a rating.
    """
    others = [value for value in values if not (isinstance(value, str) and is_gap(value))]
    if "*" in values and not _KIN_OF_A_STAR.isdisjoint(others):
        return [*others, "*"]
    are_codes = others and all(re.fullmatch("[A-Z]{2}", str(value)) for value in others)
    return [*others, "NA"] if are_codes and "NA" in values and "NO" not in others else others


def thousands_mark(text: str) -> str:
    """Return the character that beyond doubt sets a number's thousands apart, or ""."""
    match = _GROUPED.fullmatch(text)
    if not match:
        return ""
    mark = match["mark"]
    # Points alone may be an address or a version, and one comma may be a decimal comma.
    is_doubtful = mark == "." or (mark == "," and text.count(",") == 1)
    return "" if is_doubtful and not match["decimals"] else mark


def parse_number(text: object, *, decimal_comma: bool = False) -> float:
    """Read a finite number, with a decimal point or comma, grouped thousands, or as a percentage.

    Raises:
        ValueError: For anything else, and for the likes of "1,234" unless `decimal_comma` is set.
    """
    plain = str(text).strip().translate(_PLAIN_SIGNS)
    if mark := thousands_mark(plain):
        plain, decimal_comma = plain.replace(mark, ""), True
    if match := _NUMBER.fullmatch(plain):
        digits, percent = match.groups()
        if not decimal_comma and _THOUSANDS_OR_DECIMALS.fullmatch(digits):
            raise ValueError(
                f"{text!r} could be {digits.replace(',', '')} or {digits.replace(',', '.')}; "
                "write one of these"
            )
        digits = digits.replace(",", ".")
        number = float(Decimal(digits) / 100 if percent else digits)
        if math.isfinite(number):
            return number
    raise ValueError(f"{text!r} is not a finite number")


def number_or_none(text: object, *, decimal_comma: bool = False) -> float | None:
    """As `parse_number`, with None for what is not a number."""
    try:
        return parse_number(text, decimal_comma=decimal_comma)
    except ValueError:
        return None


class Spellings:
    """Finds one of some names: as it is, as text, in another letter case, or as an equal number.

    A spelling that fits two names equally well finds neither.
    """

    _KEYS: tuple[Callable[[Any], Hashable], ...] = (str, fold, number_or_none)

    def __init__(self, names: Iterable[Name]) -> None:
        self.names = tuple(names)
        self._exact = {name: position for position, name in enumerate(self.names)}
        self._loose: dict[object, dict[Hashable, int | None]] = {}

    def find(self, written: Name) -> int | None:
        """Return the position of the name that is meant, or None."""
        if written in self._exact:
            return self._exact[written]
        for key in self._KEYS:
            positions = self._positions_by(key)
            if (spelling := key(written)) in positions:
                return positions[spelling]
        return None

    def find_all(self, headings: Sequence[Name]) -> list[int | None]:
        """As `find` for each heading, but a name that is there exactly is not found loosely too."""
        found = list(map(self._exact.get, headings))
        taken = set(found)
        for at, position in enumerate(found if None in taken else ()):
            if position is None and (loose := self.find(headings[at])) not in taken:
                found[at] = loose
        return found

    def _positions_by(self, key: Callable[[Any], Hashable]) -> dict[Hashable, int | None]:
        if key not in self._loose:
            positions: dict[Hashable, int | None] = {}
            for position, spelling in enumerate(map(key, self.names)):
                if spelling is not None:
                    positions[spelling] = None if spelling in positions else position
            self._loose[key] = positions
        return self._loose[key]
