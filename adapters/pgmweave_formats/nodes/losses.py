"""What a format cannot hold of a model, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from pgmweave import Annotation, InfluenceDiagram, Model, Network
from pgmweave_formats.nodes.outline import Dialect, nodes_of, remembered

_FIELDS = {
    "title": "titles",
    "comment": "comments",
    "position": "positions",
    "experience": "experience counts (.net and .dne keep them)",
}
# These are an `Annotation`'s own fields again, or follow from the model.
_REPEATED = {"title", "label", "comment", "hr_desc", "position", "kind", "discrete", "chance"}
_REPEATED |= {"states", "numstates", "node", "inputs", "outputs"}
_WORDS = {
    "interior": "colours",
    "outline": "colours",
    "font": "fonts",
    "textbox": "text boxes",
    "submodel": "submodels",
    "cases": "saved cases",
    "equation": "equations",
    "model_data": "equations",
    "model_nodes": "equations",
    "levels": "state values",
    "state_values": "state values",
    "statetitles": "state labels",
    "visual": "display settings",
    "data": "policies",
    "policy": "policies",
    "belief": "saved beliefs",
    "evidence": "findings",
    "mau": "mau nodes (their weights are multiplied into the utilities)",
}


def losses(dialect: Dialect, model: Model) -> list[str]:
    whole = model.annotations.whole
    notes = [*model.annotations.items(), (None, whole)]
    lost = [
        words
        for field, words in _FIELDS.items()
        if field not in dialect.holds
        and any(getattr(note, field) not in ("", None, name) for name, note in notes)
    ]
    for _, note in notes:
        lost += _foreign(note, dialect.name)
    for kept in whole.kept.values():
        lost += kept.get("_lost", ())
    if not isinstance(model, Network) or model.noisy:
        nodes = nodes_of(model)
        if any(it.noisy and not dialect.stays_noisy(it.noisy, it.note) for it in nodes):
            lost.append("the form of noisy-MAX nodes (their whole tables are written)")
        is_limited = isinstance(model, InfluenceDiagram) and model.limited_memory
        if is_limited and not dialect.limited_memory and any(remembered(nodes).values()):
            lost.append("limited memory (only pgmweave reads our note of it)")
    return list(dict.fromkeys(lost))


def _foreign(note: Annotation, format: str) -> Iterator[str]:
    for source, kept in (*note.kept.items(), *note.kept_of_table.items()):
        if source != format:
            yield from (_in_words(key) for key in _keys(kept) if key not in _REPEATED)
            if "\ufffd" in note.title + note.comment:
                yield "letters that are not UTF-8 (name the file's encoding to keep them)"


def _keys(kept: Mapping[str, Any]) -> Iterator[str]:
    """A list of XML elements goes by their tags."""
    for key, value in kept.items():
        if not key.startswith("_"):
            is_elements = isinstance(value, list) and all(type(it) is tuple for it in value)
            names = [tree[0] for tree in value] if is_elements else [key]
            yield from filter(None, (name.lstrip("#=") for name in names))


def _in_words(key: str) -> str:
    if key.startswith("hr"):
        return "Hugin's settings and state descriptions"
    return "remarks in the file's text" if "remarks" in key else _WORDS.get(key, key)
