"""Microsoft's DSC format, as MSBN and bnlearn write it. It is BIF with numbered rows."""

from pgmweave import Network
from pgmweave_formats.bif import read_type
from pgmweave_formats.draft import Draft
from pgmweave_formats.rows import add_cpt, scan_block
from pgmweave_formats.scanner import C_COMMENTS, STATEMENT, Scanner


def read(data: bytes) -> Network:
    scanner = Scanner(data, C_COMMENTS)
    draft, blocks = Draft(scanner.line_of), []
    scanner.accept("belief")
    scanner.expect("network")
    if not scanner.accept("{"):
        scanner.name("the network's name")
    else:
        scanner.skip_block()
    with draft.reading():
        while token := scanner.token():
            draft.place, keyword = scanner.start, token.lower()
            if keyword == "node":
                _read_node(scanner, draft)
            elif keyword == "probability":
                blocks.append(scan_block(scanner))
            elif keyword == "{":
                scanner.skip_block()
            elif keyword != "properties":
                raise scanner.unexpected("'node' or 'probability'", token)
        for block in blocks:
            add_cpt(draft, scanner.text, block, numbered=True)
    return draft.network()


def _read_node(scanner: Scanner, draft: Draft) -> None:
    name = scanner.name()
    scanner.expect("{")
    states: list[str] = []
    while keyword := scanner.keyword():
        if keyword == "type":
            if not scanner.accept("="):
                scanner.expect(":")
            states = read_type(scanner, name)
        else:
            scanner.take(STATEMENT)
    draft.declare(name, states)
