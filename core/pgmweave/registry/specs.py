"""The records that plugins register. They compute nothing: heavy imports go inside factories."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Spec:
    """A named thing that a plugin offers. Users choose it by name."""

    name: str
    summary: str


@dataclass(frozen=True, kw_only=True)
class EngineSpec(Spec):
    """`factory(model, **options)` returns an `Engine`.

    Attributes:
        kinds: The models it takes: any of "bayesian", "markov" and "circuit".
        capabilities: The queries it answers, from `QUERIES`.
        exact: False for an approximate engine, which is never chosen by default.
        reference: True for an engine that `crosscheck` compares the others with.
        priority: Among exact engines for a kind of model, the highest is the default.
    """

    factory: Callable[..., Any]
    kinds: Collection[str]
    capabilities: Collection[str]
    exact: bool = True
    reference: bool = False
    priority: int = 0


@dataclass(frozen=True, kw_only=True)
class ValidatorSpec(Spec):
    """`factory(model, **options)` returns a `Report`. The highest priority is the default."""

    factory: Callable[..., Any]
    kinds: Collection[str]
    priority: int = 0


@dataclass(frozen=True, kw_only=True)
class GeneratorSpec(Spec):
    """`factory(structure, **options)` returns a `Network` with every CPT filled in."""

    factory: Callable[..., Any]


@dataclass(frozen=True, kw_only=True)
class ConverterSpec(Spec):
    """`factory(model, **options)` turns the representation `source` into `target`.

    `recognises(obj)` says whether an object is a `source`, without importing its library. Where
    several converters recognise an object, the highest priority names it.
    """

    factory: Callable[..., Any]
    source: str
    target: str
    recognises: Callable[[object], bool] | None = None
    priority: int = 0


@dataclass(frozen=True, kw_only=True)
class FormatSpec(Spec):
    """`read(data)` parses bytes into a model, and `write(model)` returns bytes.

    `read_evidence(data, model)` parses an evidence file into a dict of variable to state, and
    `read_query(data, model)` a query file into a list of variables. `read_options` says which of
    `load`'s keywords "encoding" and "names" are passed on to `read`. `lost(model)` lists in words
    what `write` would leave out; without it, every annotation counts as lost.
    Core opens the file, handles gzip, writes atomically and puts the path in front of errors.
    """

    suffixes: Collection[str]
    kinds: Collection[str]
    read: Callable[..., Any] | None = None
    write: Callable[..., bytes] | None = None
    read_evidence: Callable[..., Any] | None = None
    read_query: Callable[..., Any] | None = None
    lost: Callable[..., Sequence[str]] | None = None
    read_options: Collection[str] = ()

    def losses(self, model: Any) -> Sequence[str]:
        """List what this format cannot hold of a model."""
        if self.lost:
            return self.lost(model)
        notes = model.annotations
        lost = [] if notes.is_blank else ["titles, comments and layout"]
        return lost + ["experience counts"] * any(note.experience for note in notes.values())


@dataclass(frozen=True, kw_only=True)
class LearnerSpec(Spec):
    """`factory` learns a `Circuit`; `pgmweave_learn` documents its arguments."""

    factory: Callable[..., Any]


@dataclass(frozen=True, kw_only=True)
class PlotterSpec(Spec):
    """`factory(obj, **options)` draws the objects that it `recognises`."""

    factory: Callable[..., Any]
    recognises: Callable[[object], bool]


@dataclass(frozen=True, kw_only=True)
class CommandSpec(Spec):
    """`command` is the address of a click command, as "module:name"; it is imported when run."""

    command: str


@dataclass(frozen=True, kw_only=True)
class WarmUpSpec(Spec):
    """`factory()` runs a plugin on small inputs, for `pgmweave compile`."""

    factory: Callable[[], object]
