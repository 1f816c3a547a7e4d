"""Loading and saving, through the registered formats."""

import logging
import os
from collections.abc import Callable
from functools import partial
from typing import Any

from pgmweave.base.arrays import Name
from pgmweave.base.errors import FileFormatError, PgmweaveError, UnknownNameError, UnsupportedError
from pgmweave.base.files import FilePath, plain_suffix, read_bytes, write_bytes
from pgmweave.models.model import Model
from pgmweave.registry.api import native
from pgmweave.registry.discovery import Registry, installed
from pgmweave.registry.specs import FormatSpec

_NAMES = ("ids", "titles")


def load(
    path: FilePath,
    format: str | None = None,
    *,
    encoding: str | None = None,
    names: str = "ids",
    registry: Registry | None = None,
) -> Any:
    """Read a model. The suffix names the format, and .gz is unpacked.

    Args:
        encoding: Of a text file that is not in UTF-8, nor in what its XML declares.
        names: "titles" calls each variable by its title, where it has one.
    """
    spec = format_of(path, format, registry or installed())
    if spec.read is None:
        cause = "holds evidence, not a model" if spec.read_evidence else "can only be written"
        cause = "holds a query, not a model" if spec.read_query else cause
        raise UnsupportedError(f"{path}: the {spec.name} format {cause}")
    if names not in _NAMES:
        raise UnknownNameError.among("choice of names", names, _NAMES)
    given = {"encoding": encoding, "names": names}
    model = _parse(path, partial(spec.read, **{key: given[key] for key in spec.read_options}))
    if isinstance(model, Model) and not model.annotations.is_blank:
        return model.with_annotations(model.annotations.read_from(os.path.abspath(path)))
    return model


def load_evidence(
    path: FilePath, model: Any, format: str | None = None, *, registry: Registry | None = None
) -> dict[Name, Name]:
    """Read an evidence file, such as UAI's .evid, as a dict of `model`'s variables and states."""
    spec = format_of(path, format, registry or installed())
    if spec.read_evidence is None:
        raise UnsupportedError(f"{path}: the {spec.name} format holds a model, not evidence")
    return dict(_parse(path, spec.read_evidence, native(model, registry=registry)))


def load_query(
    path: FilePath, model: Any, format: str | None = None, *, registry: Registry | None = None
) -> list[Name]:
    """Read which of `model`'s variables a file, such as UAI's .query, asks about."""
    spec = format_of(path, format, registry or installed())
    if spec.read_query is None:
        raise UnsupportedError(f"{path}: the {spec.name} format does not hold a query")
    return list(_parse(path, spec.read_query, native(model, registry=registry)))


def save(
    model: Any, path: FilePath, format: str | None = None, *, registry: Registry | None = None
) -> None:
    """Write a model atomically. The suffix names the format, and .gz is compressed.

    A warning lists what the format cannot hold. Saving over the file that the model came from is
    refused if any of it would be lost.
    """
    spec = format_of(path, format, registry or installed())
    model = native(model, registry=registry)
    if spec.write is None or model.kind not in spec.kinds:
        formats = (registry or installed()).all(FormatSpec)
        fitting = [next(iter(f.suffixes)) for f in formats if f.write and model.kind in f.kinds]
        raise UnsupportedError(
            f"{path}: cannot write a {model.kind} model as {spec.name}; use {', '.join(fitting)}"
        )
    lost = spec.losses(model)
    if lost and _is_same_file(path, model.annotations.source):
        raise UnsupportedError(
            f"{path}: saving over it as {spec.name} would lose {', '.join(lost)}; name a new file"
        )
    write_bytes(path, spec.write(model))
    if lost:
        logging.getLogger("pgmweave").warning(
            "Not kept in %s, as %s cannot hold them: %s", path, spec.name, "; ".join(lost)
        )


def _is_same_file(path: FilePath, other: str) -> bool:
    return os.path.isfile(other) and os.path.isfile(path) and os.path.samefile(path, other)


def _parse(path: FilePath, read: Callable[..., Any], *arguments: Any) -> Any:
    data = read_bytes(path)
    try:
        return read(data, *arguments)
    except PgmweaveError as error:
        error.args = (f"{path}: {error}",)
        raise


def format_of(path: FilePath, name: str | None, registry: Registry) -> FormatSpec:
    """Return the format of this name, or else the one that the path's suffix names."""
    if name is not None:
        return registry.get(FormatSpec, name)
    formats, found = registry.all(FormatSpec), plain_suffix(path)
    for spec in formats:
        if found in spec.suffixes:
            return spec
    known = ", ".join(sorted(suffix for spec in formats for suffix in spec.suffixes))
    raise FileFormatError(f"{path}: cannot tell the format from the name; known suffixes: {known}")
