"""The Bayesian Interchange Format (Cozman 1998), as JavaBayes, bnlearn and MSBN write it."""

import re
from itertools import product

from pgmweave import Network
from pgmweave_formats.draft import Draft, refusal
from pgmweave_formats.rows import add_cpt, scan_block
from pgmweave_formats.scanner import C_COMMENTS, TITLE, Phrase, Scanner, span
from pgmweave_formats.words import STRING, Malformed, parse_count, split_names
from pgmweave_formats.writing import (
    Rule,
    encode_lines,
    flat_tables,
    quote,
    spell_names,
    spell_nested,
)

_COUNT = Phrase("[", span("]{};"), "]")
_STATES = Phrase(r"\s*+=?", "{", span("}{;"), "}")
_NEEDS_NO_QUOTES = re.compile(r"[\w.+-]+")
_WORD = Rule(lambda name: name if _NEEDS_NO_QUOTES.fullmatch(name) else quote(name))
# pgmpy writes the states that pandas.cut makes, such as (0.5, 2.0], without quotes.
_END = r"-?(?:inf|\d[\d.e+-]*+)"
_HALF_OPEN = rf"\({_END}, {_END}\]|\[{_END}, {_END}\)"
_LISTS_INTERVALS = re.compile(rf"\{{\s*+(?:{_HALF_OPEN})")
_INTERVAL = re.compile(rf"({STRING}?)|{_HALF_OPEN}")


def read(data: bytes) -> Network:
    scanner = Scanner(data, C_COMMENTS)
    if _LISTS_INTERVALS.search(scanner.text):
        scanner.text = _INTERVAL.sub(lambda found: found[1] or quote(found[0]), scanner.text)
    draft, blocks = Draft(scanner.line_of), []
    with draft.reading():
        while token := scanner.token():
            draft.place, keyword = scanner.start, token.lower()
            if keyword == "variable":
                _read_variable(scanner, draft)
            elif keyword == "probability":
                blocks.append(scan_block(scanner))
            elif keyword == "network":
                scanner.take(TITLE)
                scanner.skip_block()
            else:
                raise scanner.unexpected("'network', 'variable' or 'probability'", token)
        for block in blocks:
            add_cpt(draft, scanner.text, block)
    return draft.network()


def _read_variable(scanner: Scanner, draft: Draft) -> None:
    names = split_names(scanner.take(TITLE)[1])
    if len(names) != 1:
        raise Malformed("expected one name after 'variable'; a name with spaces needs quotes")
    states: list[str] = []
    while keyword := scanner.keyword():
        if keyword == "type" and not states:
            states = read_type(scanner, names[0])
        elif keyword == "property":
            scanner.before(";}")
        else:
            raise scanner.unexpected("'property' or '}'" if states else "'type'", keyword)
    draft.declare(names[0], states)


def read_type(scanner: Scanner, name: str) -> list[str]:
    """Take `discrete [2] {yes, no}`, in which DSC has an equals sign, and return the states."""
    kind = scanner.name("'discrete'").lower()
    if kind in ("continuous", "decision", "utility"):
        raise refusal(name, kind)
    if kind != "discrete":
        raise scanner.unexpected("'discrete'", kind)
    count = parse_count(scanner.take(_COUNT)[1].strip(), "a number of states")
    listed = scanner.take(_STATES)
    states = split_names(listed[1], count)
    if len(states) != count:
        cause = f"{name!r} declares {count} states but lists {len(states)}"
        raise scanner.error(cause, listed.start(1))
    return states


def write(network: Network) -> bytes:
    names, states = spell_names(network, _WORD, _WORD)
    lines = ["network unknown {\n}"]
    for name, its_states in zip(names, states, strict=True):
        listed = f"[ {len(its_states)} ] {{ {', '.join(its_states)} }}"
        lines.append(f"variable {name} {{\n  type discrete {listed};\n}}")
    for (*parents, child), table in zip(network.scopes, flat_tables(network), strict=True):
        rows = spell_nested(table.reshape(-1, len(states[child])))[2:-2].replace(",", ", ")
        if not parents:
            given, body = "", f"table {rows}"
        else:
            given = " | " + ", ".join([names[parent] for parent in parents])
            labels = map(", ".join, product(*[states[parent] for parent in parents]))
            body = "(" + ";\n  (".join(map(") ".join, zip(labels, rows.split("], ["), strict=True)))
        lines.append(f"probability ( {names[child]}{given} ) {{\n  {body};\n}}")
    return encode_lines(lines)
