"""Blocks of `key = value;`, of which Hugin's and Netica's files are made."""

import re
from collections.abc import Iterator

from pgmweave_formats.draft import Draft
from pgmweave_formats.scanner import MAX_NESTING, WORD, Scanner, span
from pgmweave_formats.words import STRING, Malformed

_STRING = re.compile(STRING)
_ITEM = re.compile(rf'{STRING}|[^"()]++')
# Nearly every statement is this, with the closing brace after the last.
_ASSIGNMENT = re.compile(rf"\s*+({WORD})\s*+={span(';{}=')};(\s*+}})?")
_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b"()"))
_NEEDED_ONCE = ("states", "parents", "data", "probs")


class Attributes:
    """A block whose opening brace was just taken. Blocks within it are skipped."""

    def __init__(self, scanner: Scanner, draft: Draft) -> None:
        self._draft = draft
        self._place = draft.place
        self._values: dict[str, tuple[int, str]] = {}
        is_closed = False
        while not is_closed:
            if plain := _ASSIGNMENT.match(scanner.text, scanner.at):
                key, value, is_closed = plain[1].lower(), plain[2], bool(plain[3])
                place, scanner.at = plain.start(1), plain.end()
            elif key := scanner.keyword():
                place, value = scanner.start, take_value(scanner, is_formula=key == "model_data")
            else:
                return
            if value is not None:
                if key in self._values and key in _NEEDED_ONCE:
                    raise scanner.error(f"{key!r} is given twice", place)
                self._values[key] = (place, value)

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def text(self, key: str) -> str:
        """Return a value, or "", and point the draft's errors at it."""
        self._draft.place, value = self._values.get(key, (self._place, ""))
        return value.strip()

    def items(self, key: str) -> str:
        """Return the items of a list, however nested, without its brackets."""
        text = self.text(key)
        if text.rfind("(") == 0 and text.find(")") == len(text) - 1:
            return text[1:-1]
        if '"' not in text:
            check_brackets(text)
            return text.replace("(", " ").replace(")", " ")
        check_brackets(_STRING.sub("", text))
        return " ".join(_ITEM.findall(text))


def take_value(scanner: Scanner, *, is_formula: bool = False) -> str | None:
    """Take the rest of a statement: return its value, or skip its block and return None."""
    assigned = scanner.accept("=")
    # Outside a formula, a second equals sign shows that a semicolon is missing.
    value = scanner.before(";{}" if is_formula else ";{}=")
    end = scanner.token()
    if end == "{":
        scanner.skip_block()
        return None
    if end != ";" or not assigned:
        raise scanner.unexpected("';'" if assigned else "'key = value;'", end)
    return value


def check_brackets(text: str) -> None:
    """Peel off the innermost pairs until none is left."""
    brackets = text.encode().translate(None, _ALL_BUT_BRACKETS)
    for _ in range(MAX_NESTING + 1):
        if not brackets:
            return
        if b"()" not in brackets:
            raise Malformed("the brackets do not match")
        brackets = brackets.replace(b"()", b"")
    raise Malformed(f"brackets are nested more than {MAX_NESTING} deep")
