"""A safe XML parser that can tell an element's line, and escaping for the writers."""

from collections.abc import Callable
from typing import NoReturn
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from pgmweave import FileFormatError, TooLargeError
from pgmweave_formats.draft import Draft
from pgmweave_formats.scanner import MAX_NESTING
from pgmweave_formats.words import Malformed, excerpt
from pgmweave_formats.writing import encode_lines

MAX_ELEMENTS = 1_000_000
_FIRST_PIECE = 1 << 15

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
#: A character that XML can hold and that parsers hand back unchanged.
CHARACTER = r"[^\x00-\x1f\ud800-\udfff\ufffd-\uffff]"

# JavaBayes wrote this before XML 1.0 made the declaration lower case.
_OLD_DECLARATION = b'<?XML VERSION="1.0"?>'


def parse(data: bytes, root_tag: str) -> tuple[Element, Draft]:
    """Return the root, with all tags in lower case, and a draft whose places are elements."""
    data = data.replace(_OLD_DECLARATION, b"", 1)
    if _has_too_many_elements(data):
        raise TooLargeError(f"holds more than the limit of {MAX_ELEMENTS:,} XML elements")
    builder, parser = ElementTree.TreeBuilder(), _parser()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    document = builder.start("document", {})
    _run(parser, data, lambda: _is_too_deep(document))
    root = document[0]

    lines: dict[Element, int] = {}

    def line_of(element: Element) -> int:
        """Elements do not know their lines, so the first error reads the file again."""
        if not lines:
            elements, found, again = list(root.iter()), [], _parser()
            again.StartElementHandler = lambda *_: found.append(again.CurrentLineNumber)
            _run(again, data, lambda: len(found) >= len(elements))
            lines.update(zip(elements, found, strict=False))
        return lines[element]

    draft = Draft(line_of)
    draft.place = root
    for element in root.iter():
        element.tag = element.tag.lower()
    level = [root]
    for _ in range(MAX_NESTING):
        if not (level := [child for element in filter(len, level) for child in element[:]]):
            break
    with draft.reading():
        if level:
            draft.place = level[0]
            raise Malformed(f"elements are nested more than {MAX_NESTING} deep")
        if root.tag != root_tag:
            raise Malformed(f"expected <{root_tag}>, found <{root.tag}>")
    return root, draft


def encode_document(lines: list[str]) -> bytes:
    """Return a file with these lines after the declaration, if `parse` would take it."""
    data = encode_lines([_DECLARATION, *lines])
    if _has_too_many_elements(data):
        raise TooLargeError(
            f"a file with over {MAX_ELEMENTS:,} XML elements could not be read back; write BIF"
        )
    return data


def _has_too_many_elements(data: bytes) -> bool:
    # An element takes at least three bytes.
    return len(data) > 3 * MAX_ELEMENTS and data.count(b"<") - data.count(b"</") > MAX_ELEMENTS


def _parser() -> "expat.XMLParserType":
    """ElementTree's own parser would expand entities."""

    def refuse_entity(name: str, *_: object) -> NoReturn:
        raise FileFormatError(
            f"line {parser.CurrentLineNumber}: the XML entity {excerpt(name)} is refused, "
            "because entities can expand without limit"
        )

    parser = expat.ParserCreate()
    parser.buffer_text = True
    # A long default in a DTD would otherwise be copied into every element.
    parser.specified_attributes = True
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    return parser


def _run(parser: "expat.XMLParserType", data: bytes, should_stop: Callable[[], bool]) -> None:
    """Parse in pieces that double, since expat scans an unfinished token again for each."""
    start, size = 0, _FIRST_PIECE
    try:
        while start <= len(data) and not should_stop():
            parser.Parse(data[start : start + size], start + size > len(data))
            start, size = start + size, 2 * size
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        if cause == expat.errors.XML_ERROR_NO_ELEMENTS:
            cause = "the file ends early"
        raise FileFormatError(f"line {error.lineno}: malformed XML: {cause}") from None
    except FileFormatError:
        raise
    except (LookupError, ValueError) as error:
        raise FileFormatError(f"line 1: cannot use the declared encoding: {error}") from None


def _is_too_deep(document: Element) -> bool:
    """Follow the elements that were opened last."""
    for _ in range(MAX_NESTING + 1):
        if not len(document):
            return False
        document = document[-1]
    return True


def children(parent: Element, *tags: str) -> list[Element]:
    return [child for child in parent[:] if child.tag in tags]


def texts(elements: list[Element]) -> list[str]:
    return list(map(_text, elements))


def only(parent: Element, tag: str, draft: Draft) -> Element:
    """Return the only child with this tag, and point the draft's errors at it."""
    found = parent.findall(tag)
    if len(found) != 1:
        draft.place = parent
        raise Malformed(f"<{parent.tag}> needs one <{tag}>, but has {len(found)}")
    draft.place = found[0]
    return found[0]


def text_of(parent: Element, tag: str, draft: Draft) -> str:
    return _text(only(parent, tag, draft))


def attribute(element: Element, name: str) -> str | None:
    """Return an attribute whose name is in any letter case."""
    for key, value in element.items():
        if key.lower() == name:
            return value
    return None


def _text(element: Element) -> str:
    return ("".join(element.itertext()) if len(element) else element.text or "").strip()


def escape(text: str) -> str:
    """Make text safe in an element or a quoted attribute."""
    return (
        text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")
    )
