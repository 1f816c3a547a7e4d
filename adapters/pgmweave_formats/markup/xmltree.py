"""A safe XML parser that can tell an element's line, and elements as plain data for the writers."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache, partial
from typing import Any, NoReturn, TypeAlias
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from pgmweave import FileFormatError, TooLargeError
from pgmweave_formats.nodes.draft import REMARK, Draft
from pgmweave_formats.text.scanner import MAX_NESTING, decode
from pgmweave_formats.text.spelling import encode_lines
from pgmweave_formats.text.words import NOT_UTF8, Malformed, excerpt, is_garbled

MAX_ELEMENTS = 1_000_000
_TOO_DEEP = f"elements are nested more than {MAX_NESTING} deep"
_FIRST_PIECE = 1 << 15

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
#: A character that XML can hold and that parsers hand back unchanged.
CHARACTER = r"[^\x00-\x1f\ud800-\udfff\ufffd-\uffff]"
_UNSAFE = re.compile(r'[&<>"\x00-\x1f\ud800-\udfff\ufffe\uffff]')
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
_ESCAPES |= {space: f"&#{ord(space)};" for space in "\t\n\r"}

# JavaBayes wrote this before XML 1.0 made the declaration lower case.
_OLD_DECLARATION = b'<?XML VERSION="1.0"?>'
# pyAgrum 2.1 and 2.2 write comments with one dash.
_BAD_COMMENT = re.compile(rb"(?s)(<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:]]>|\Z))|<!-([^<>]*+)>")

#: An element as plain data: its tag, attributes, text and children. Loose text has no tag.
Tree: TypeAlias = tuple[str, Mapping[str, str], str, tuple[Any, ...]]


def parse(
    data: bytes, encoding: str | None, tags: Collection[str], root_tag: str, holder: str
) -> tuple[Element, Draft]:
    """Return the root, and a draft whose places are elements and which has the outer comments.

    The known `tags` are put in lower case. A comment in `holder` goes into the element after it.
    """
    if encoding:
        data = decode(data, encoding).encode(errors="replace")
    if _OLD_DECLARATION in data[:_FIRST_PIECE]:
        data = data.replace(_OLD_DECLARATION, b"", 1)
    if b"!" in data and re.search(rb"<!-[^-]", data):
        data = _BAD_COMMENT.sub(lambda it: it[1] or b"<!--%s -->" % it[2].strip(b"-"), data)
    if _has_too_many_elements(data):
        raise TooLargeError(f"holds more than the limit of {MAX_ELEMENTS:,} XML elements")
    new_parser = partial(_parser, "utf-8" if encoding else None)
    builder, parser, remarks = ElementTree.TreeBuilder(), new_parser(), []

    def add_remark(spelling: str) -> None:
        remarks.append(builder.start(REMARK, {}))
        builder.end(REMARK).text = spelling

    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    parser.CommentHandler = lambda text: add_remark(f"<!--{text}-->")
    parser.ProcessingInstructionHandler = lambda target, text: add_remark(f"<?{target} {text}?>")
    document = builder.start("document", {})
    _run(parser, data, lambda: _is_too_deep(document))
    root = next(element for element in document if element.tag != REMARK)

    lines: dict[Element, int] = {}

    def line_of(element: Element) -> int:
        """Elements do not know their lines, so the first error reads the file again."""
        if not lines:
            elements, found, again = (
                [it for it in root.iter() if it.tag != REMARK],
                [],
                new_parser(),
            )
            again.StartElementHandler = lambda *_: found.append(again.CurrentLineNumber)
            _run(again, data, lambda: len(found) >= len(elements))
            lines.update(zip(elements, found, strict=False))
        return lines.get(element, 1)

    draft = Draft(line_of)
    draft.place = root
    seen = filter(None, parser.intern)
    if lower := {name: name.lower() for name in seen if name not in tags and name.lower() in tags}:
        for element in root.iter():
            element.tag = lower.get(element.tag, element.tag)
    with draft.reading():
        if _is_too_deep(document):
            raise Malformed(_TOO_DEEP)
        if root.tag != root_tag:
            raise Malformed(f"expected <{root_tag}>, found <{root.tag}>")
    if remarks:
        draft.whole.keep(REMARK, "\n".join(texts(children(document, REMARK))))
        _settle_remarks(root, holder)
    return root, draft


def _settle_remarks(root: Element, holder: str) -> None:
    """Move comments out of the text that they interrupt, and into the nodes that they precede."""
    for parent in [element for element in root.iter() if len(element)]:
        settled: list[Element] = []
        for child in parent:
            inner = child[:]
            if inner and all(remark.tag == REMARK for remark in inner):
                child.text = "".join([child.text or "", *(remark.tail or "" for remark in inner)])
                del child[:]
                for remark in inner:
                    remark.tail = None
                settled += inner
            settled.append(child)
        parent[:] = settled
    for parent in root.findall(holder):
        settled, waiting = [], []
        for child in parent:
            if child.tag == REMARK:
                waiting.append(child)
            elif len(child):
                child[:0], waiting = waiting, []
                settled.append(child)
            else:
                settled.append(child)
        parent[:] = settled + waiting


def tree_of(element: Element, depth: int = 0) -> Tree:
    if not len(element):
        return element.tag, element.attrib, element.text or "", ()
    if depth > MAX_NESTING:
        raise Malformed(_TOO_DEEP)
    inner: list[Tree] = []
    for child in element:
        inner.append(tree_of(child, depth + 1))
        if child.tail and not child.tail.isspace():
            inner.append(("", {}, child.tail, ()))
    text = element.text if element.text and not element.text.isspace() else ""
    return element.tag, element.attrib, text, tuple(inner)


def trees_but(elements: Iterable[Element], tags: Collection[str]) -> list[Tree]:
    """Return the elements that have none of these tags."""
    return [tree_of(element) for element in elements if element.tag not in tags]


def spell_trees(trees: Iterable[Tree], indent: str) -> list[str]:
    """Return lines. Space is added only between elements that have no text around them."""
    lines = []
    for tag, attributes, text, inner in trees:
        start = f"{indent}<{tag}{spell_attributes(attributes)}"
        if tag in (REMARK, ""):
            lines.append(indent + (text if tag else escape(text)))
        elif not (text or inner):
            lines.append(f"{start} />")
        elif text or not all(child[0] for child in inner):
            lines.append(f"{start}>{escape(text)}{''.join(spell_trees(inner, ''))}</{tag}>")
        else:
            lines += [
                f"{start}>",
                *spell_trees(inner, indent and indent + "  "),
                f"{indent}</{tag}>",
            ]
    return lines


def spell_attributes(attributes: Mapping[str, str]) -> str:
    if not attributes:
        return ""
    return "".join([f' {key}="{escape(value)}"' for key, value in attributes.items()])


def encode_document(lines: Iterable[str | None]) -> bytes:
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


def _parser(encoding: str | None) -> "expat.XMLParserType":
    """ElementTree's own parser would expand entities."""

    def refuse_entity(name: str, *_: object) -> NoReturn:
        raise FileFormatError(
            f"line {parser.CurrentLineNumber}: the XML entity {excerpt(name)} is refused, "
            "because entities can expand without limit"
        )

    parser = expat.ParserCreate(encoding)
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
        elif is_garbled(decode(data[parser.ErrorByteIndex :][:8])[:1]):
            cause = NOT_UTF8
        raise FileFormatError(f"line {error.lineno}: malformed XML: {cause}") from None
    except FileFormatError:
        raise
    except (LookupError, ValueError) as error:
        raise FileFormatError(
            f"line 1: cannot use the declared encoding: {error}; "
            "name it with encoding= or --encoding"
        ) from None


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
    return [("".join(it.itertext()) if len(it) else it.text or "").strip() for it in elements]


def only(parent: Element, tag: str, draft: Draft) -> Element:
    """Return the only child with this tag, and point the draft's errors at it."""
    found = parent.findall(tag)
    if len(found) != 1:
        draft.place = parent
        raise Malformed(f"<{parent.tag}> needs one <{tag}>, but has {len(found)}")
    draft.place = found[0]
    return found[0]


def text_of(parent: Element, tag: str, draft: Draft) -> str:
    return texts([only(parent, tag, draft)])[0]


def attribute(element: Element, name: str) -> str | None:
    """Return an attribute whose name is in any letter case."""
    for key, value in element.items():
        if key.lower() == name:
            return value
    return None


# Most nodes share their states, and so their labels and records.
@lru_cache(256)
def escape(text: str) -> str:
    """Make text safe in an element or a quoted attribute. XML has no control characters."""
    return _UNSAFE.sub(lambda found: _ESCAPES.get(found[0], "\ufffd"), text)
