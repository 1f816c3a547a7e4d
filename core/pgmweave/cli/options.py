"""Arguments that several commands share."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from os.path import isfile
from pathlib import Path
from typing import Any, TypeVar

import click

from pgmweave.base.arrays import Name
from pgmweave.base.errors import QueryError, UnknownNameError
from pgmweave.base.files import plain_suffix
from pgmweave.batch.engine import Engine
from pgmweave.models.model import Model
from pgmweave.queries.conditions import Between, OneOf
from pgmweave.queries.findings import Findings
from pgmweave.registry.api import engine
from pgmweave.registry.intervention import intervene
from pgmweave.registry.model_files import load, load_evidence, load_query

_Command = TypeVar("_Command", bound=Callable[..., Any])
_LOADING, _ENGINE = "pgmweave.loading", "pgmweave.engine"
_COMPARISON = re.compile(r"(.+?)([<>])=(.+)")


def _noted_option(group: str, name: str, **settings: Any) -> Callable[[_Command], _Command]:
    """Return an option that `load_model` or `chosen_engine` reads, and not the command itself."""

    def note(context: click.Context, option: click.Parameter, value: Any) -> None:
        if value is not None:
            context.meta.setdefault(group, {})[option.name] = value

    return click.option(name, expose_value=False, callback=note, **settings)


def _noted(group: str) -> dict[str, Any]:
    context = click.get_current_context(silent=True)
    return dict(context.meta.get(group, {})) if context else {}


def model_argument(command: _Command) -> _Command:
    """Add the argument MODEL as `path`, and the options with which `load_model` reads it."""
    path = click.Path(exists=True, dir_okay=False, path_type=Path)
    command = _noted_option(
        _LOADING, "--encoding", metavar="NAME", help="The model file's encoding, such as cp1252."
    )(command)
    command = _noted_option(
        _LOADING,
        "--names",
        type=click.Choice(["ids", "titles"]),
        help="Call nodes by their ids (default) or titles.",
    )(command)
    return click.argument("path", metavar="MODEL", type=path)(command)


def load_model(path: Path, format: str | None = None) -> Any:
    """Read the file that `model_argument` names."""
    return load(path, format, **_noted(_LOADING))


def engine_option(command: _Command) -> _Command:
    """Add --engine as `engine_name`, and the limits on time that `chosen_engine` passes to it."""
    command = _noted_option(
        _ENGINE, "--seconds", type=float, help="The time for --engine anytime."
    )(command)
    command = _noted_option(
        _ENGINE, "--max-seconds", type=float, help="Refuse an exact query estimated to take longer."
    )(command)
    return click.option(
        "--engine", "engine_name", metavar="NAME", help="By default, the best for the model."
    )(command)


evidence_option = click.option(
    "--evidence",
    "-e",
    multiple=True,
    metavar="VAR=STATE",
    help="An observation, such as a=yes, a=x|y, n=2..5 or n>=2, or a .evid file; repeatable.",
)
# Evidence that follows no option, and the rest of `-e a=1 b=2` in a command within a group.
more_evidence_argument = click.argument("more_evidence", nargs=-1, metavar="[VAR=STATE]...")
do_option = click.option(
    "--do", multiple=True, metavar="VAR=STATE", help="Set a variable by intervention; repeatable."
)
table_output_option = click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="A .csv, .parquet or .xlsx file.",
)
force_option = click.option("--force", is_flag=True, help="Replace the output if it exists.")
likelihood_option = click.option(
    "--likelihood",
    "-l",
    multiple=True,
    metavar="VAR=W1,W2,...",
    help="Virtual evidence: a weight for each state; repeatable.",
)
memory_option = click.option(
    "--max-memory", metavar="SIZE", help="The most memory to use, such as 2GiB."
)
sheet_option = click.option("--sheet", help="The worksheet of an xlsx file.")
jobs_option = click.option(
    "--jobs", "-j", type=int, default=-1, help="Threads; by default, one for each core."
)


def chosen_engine(model: Model, name: str | None, max_memory: str | None) -> Engine[Any]:
    """Build the engine that `engine_option` and `memory_option` ask for."""
    limit: dict[str, Any] = {} if max_memory is None else {"max_memory": max_memory}
    return engine(model, name, **limit, **_noted(_ENGINE))


def intervened(model: Model, texts: Iterable[str]) -> Model:
    """Return the model after what `do_option` asks for."""
    settings = parse_evidence(model, texts)
    return intervene(model, settings) if settings else model


def check_replaceable(output: Path, force: bool) -> None:
    """Refuse to write a table over a workbook, whose other sheets and formulas would be lost."""
    if plain_suffix(output) == ".xlsx" and output.exists() and not force:
        raise QueryError(f"{output} is a workbook, and may hold other work; --force replaces it")


def named(what: str, text: str, choices: Iterable[Name], where: str = "") -> Name:
    """Return the choice that is typed as `text`, in any letter case that leaves no doubt."""
    return _find(what, text, _by_text(choices), where)


def named_variables(model: Model, texts: Iterable[str]) -> list[Name] | None:
    """Return the distinct variables that a repeatable option names; None if it was not given."""
    typed, asked = _by_text(model.variables), list[Name]()
    for text in texts:
        is_file = text not in typed and plain_suffix(text) == ".query" and isfile(text)
        asked += load_query(text, model) if is_file else [_variable(model, text, typed)]
    return list(dict.fromkeys(asked)) or None


def _variable(model: Model, text: str, typed: dict[str, Name]) -> Name:
    try:
        return _find("variable", text, typed)
    except UnknownNameError:
        raise model.unknown_variable(text) from None


def _by_text(choices: Iterable[Name]) -> dict[str, Name]:
    return {str(choice): choice for choice in choices}


def _find(what: str, text: str, by_text: dict[str, Name], where: str = "") -> Name:
    for candidate in (text, text.strip()):
        if candidate in by_text:
            return by_text[candidate]
    alike = [key for key in by_text if key.casefold() == text.strip().casefold()]
    if len(alike) == 1:
        return by_text[alike[0]]
    raise UnknownNameError.among(what, text, by_text, where)


def parse_evidence(model: Model, texts: Iterable[str]) -> dict[Name, Any]:
    """Turn VAR=STATE texts, and the paths of evidence files, into evidence."""
    evidence: dict[Name, Any] = {}
    typed = _by_text(model.variables)
    for text in texts:
        found = load_evidence(text, model) if isfile(text) else _observation(model, text, typed)
        for variable, value in found.items():
            first = evidence.setdefault(variable, value)
            if (
                isinstance(first, Between)
                and isinstance(value, Between)
                and _are_opposite(first, value)
            ):
                lower, upper = (first, value) if first.high is None else (value, first)
                evidence[variable] = Between(lower.low, upper.high)
            elif first != value:
                raise QueryError(f"{variable!r} is given as both {first!r} and {value!r}")
    return evidence


def _are_opposite(first: Between, second: Between) -> bool:
    return {(it.low is None, it.high is None) for it in (first, second)} == {
        (True, False),
        (False, True),
    }


def parse_likelihoods(model: Model, texts: Iterable[str]) -> dict[Name, Any]:
    """Turn VAR=W1,W2,... texts into likelihoods. Two for one variable are multiplied."""
    likelihoods: dict[Name, Any] = {}
    typed = _by_text(model.variables)
    for text in texts:
        variable, listed = _split(model, text, typed, "a likelihood is written VAR=W1,W2,...")
        weights = Findings(model, None, {variable: listed.split(",")}).likelihoods
        likelihoods[variable] = likelihoods.get(variable, 1) * weights[model.index(variable)]
    return likelihoods


def _observation(model: Model, pair: str, typed: dict[str, Name]) -> dict[Name, Any]:
    usage = "evidence is written VAR=STATE, or is a file"
    if pair in typed:
        usage += " (to ask about several variables, give each its own -v)"
    if (
        (match := _COMPARISON.fullmatch(pair))
        and pair.partition("=")[0] not in typed
        and "=" not in match[1]
    ):
        name, sign, end = match.groups()
        return {_variable(model, name, typed): Between(end) if sign == ">" else Between(None, end)}
    variable, text = _split(model, pair, typed, usage)
    try:
        return {variable: _value(model, variable, text)}
    except (UnknownNameError, QueryError):
        if "|" in text:
            return {variable: OneOf([_value(model, variable, part) for part in text.split("|")])}
        if ".." in text:
            return {variable: Between(*(end.strip() or None for end in text.split("..", 1)))}
        raise


def _value(model: Model, variable: Name, text: str) -> Any:
    with suppress(UnknownNameError):
        if states := model.states(variable):
            return named("state", text, states)
    return model.decode(model.index(variable), model.encode(variable, text))


def _split(model: Model, pair: str, typed: dict[str, Name], usage: str) -> tuple[Name, str]:
    """Either side of VAR=VALUE may itself contain "="."""
    signs = [at for at, character in enumerate(pair) if character == "="]
    if not signs:
        raise QueryError(f"{usage}; got {pair!r}")
    split = next((at for at in signs if pair[:at] in typed), signs[0])
    return _variable(model, pair[:split], typed), pair[split + 1 :]
