"""Columns of text in Arrow: tidying them, and keeping them from running as formulas."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()
STRING_TYPES = (TEXT, pa.string(), pa.string_view())

# The first bytes, in UTF-8, of every kind of space.
_SPACES = b" \t\n\r\v\f\xc2\xe1\xe2\xe3"
_FORMULA = r"'*\s*[=+\-@]"
_HARMLESS = r"^(?:[+-]?[\d.,]+(?:[eE][+-]?\d+)?%?|[+\-/]+)$"


class Typed(str):
    """The text of a workbook's number, date or boolean, which remembers the cell."""

    value: Any
    number_format: str


def may_hold(column: Any, characters: bytes) -> bool:
    """Say, far quicker than a look at each cell, whether any of these bytes may be in a column."""
    contents = (chunk.buffers()[2].to_pybytes() for chunk in column.chunks if len(chunk))
    return any(character in content for content in contents for character in characters)


def stripped(column: Any) -> Any:
    """Drop the spaces around each cell; a cell with nothing else becomes null."""
    if not may_hold(column, _SPACES):
        return column
    column = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.equal(column, ""), None, column)


def escaped(column: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if not may_hold(column, b"=+-@"):
        return column
    is_formula = pc.and_not(
        pc.match_substring_regex(column, f"^{_FORMULA}"),
        pc.match_substring_regex(column, _HARMLESS),
    )
    return pc.if_else(is_formula, pc.utf8_replace_slice(column, 0, 0, "'"), column)


def unescaped(column: Any) -> Any:
    """Invert `escaped`."""
    if not may_hold(column, b"'"):
        return column
    is_marked = pc.match_substring_regex(column, f"^'{_FORMULA}")
    return pc.if_else(is_marked, pc.utf8_slice_codeunits(column, 1), column)
