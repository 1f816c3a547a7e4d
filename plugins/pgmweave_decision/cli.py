"""`pgmweave decide`."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

import pgmweave as pw
from pgmweave.cli import (
    columns,
    console,
    evidence_option,
    load_model,
    memory_option,
    model_argument,
    more_evidence_argument,
    named,
    parse_evidence,
)
from pgmweave.toolkit import Ints, Name
from pgmweave_decision.information import value_of_information
from pgmweave_decision.solution import Solution, solve

_MOST_ROWS = 50
_BLOCK_ROWS = 4096


@click.command("decide")
@model_argument
@more_evidence_argument
@evidence_option
@click.option(
    "--limited-memory/--full-memory",
    default=None,
    help="Whether a decision knows only its parents; by default, as the file means.",
)
@click.option(
    "--value-of", multiple=True, metavar="VAR", help="What knowing this is worth; repeatable."
)
@click.option("--distribution", is_flag=True, help="Print the distribution of total utility.")
@click.option("--resolution", type=float, help="As --distribution, rounding utilities to this.")
@click.option("--json", "as_json", is_flag=True, help="Print the answer, uncut, as JSON.")
@memory_option
def command(
    path: Path,
    more_evidence: tuple[str, ...],
    evidence: tuple[str, ...],
    value_of: tuple[str, ...],
    distribution: bool,
    resolution: float | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Print the best policies of an influence diagram, and what each option is worth.

    Give a decision that is already taken as evidence.
    """
    diagram = load_model(path)
    if not isinstance(diagram, pw.InfluenceDiagram):
        raise pw.UnsupportedError(f"{path} has no decision or utility node; try pgmweave query")
    given = parse_evidence(diagram, [*evidence, *more_evidence])
    asked = [named("chance variable", text, diagram.chance) for text in value_of]
    with console(stderr=True).status("Solving"):
        solution = solve(diagram, given, **options)
        answer: dict[str, Any] = {
            "expected_utility": solution.expected_utility,
            "exact": solution.exact,
        }
        tables = {str(it): _Situations(solution, it) for it in diagram.decisions}
        if asked:
            worth = {str(it): value_of_information(diagram, it, given, **options) for it in asked}
            answer["value_of_information"] = worth
        if distribution or resolution is not None:
            shares = solution.utility_distribution(resolution).items()
            answer["distribution"] = [{"utility": x, "probability": p} for x, p in shares]
    for text in (_json if as_json else _lines)(answer, tables):
        click.echo(text)


class _Situations:
    """A decision's tables. They can be very long, so only the rows asked for become objects."""

    def __init__(self, solution: Solution, decision: Name) -> None:
        diagram, names = solution.diagram, solution.relevant(decision)
        self._states = {str(name): diagram.states(name) for name in names}
        self._options = list(map(str, diagram.states(decision)))
        self._choices = solution.policy(decision).iloc[:, 0].to_numpy()
        self._worth = solution.utilities(decision).to_numpy()
        self.shares = solution.situations(decision).to_numpy()
        self.possible = np.flatnonzero(~np.isnan(self._worth).all(axis=1))

    def described(self, rows: Ints) -> Iterator[dict[str, Any]]:
        # The leading 1 serves a decision that knows nothing.
        codes = np.transpose(np.unravel_index(rows, [1, *map(len, self._states.values())]))[:, 1:]
        parts = codes, self._choices[rows], self.shares[rows], self._worth[rows]
        for states, choice, share, worth in zip(*(it.tolist() for it in parts), strict=True):
            known = zip(self._states.items(), states, strict=True)
            options = zip(self._options, worth, strict=True)
            yield {
                "given": {name: its[code] for (name, its), code in known},
                "probability": share,
                "choose": choice,
                "utilities": {it: x for it, x in options if not math.isnan(x)},
            }


def _json(answer: dict[str, Any], tables: dict[str, _Situations]) -> Iterator[str]:
    """Yield the answer in pieces, with a line for each situation."""
    encode = json.JSONEncoder(default=str).encode
    yield "{"
    yield from (f"  {encode(key)}: {encode(value)}," for key, value in answer.items())
    yield '  "decisions": {'
    for number, (decision, situations) in enumerate(tables.items(), 1):
        yield f"    {encode(decision)}: ["
        count = len(situations.possible)
        for start in range(0, count, _BLOCK_ROWS):
            block = situations.described(situations.possible[start : start + _BLOCK_ROWS])
            lines = ",\n".join(f"      {encode(it)}" for it in block)
            yield lines + "," * (start + _BLOCK_ROWS < count)
        yield "    ]" + "," * (number < len(tables))
    yield "  }\n}"


def _lines(answer: dict[str, Any], tables: dict[str, _Situations]) -> Iterator[str]:
    doubt = "" if answer["exact"] else " (these policies are not proven best)"
    yield f"Expected utility: {answer['expected_utility']:.10g}{doubt}"
    for decision, situations in tables.items():
        yield from ["", *columns([["Decision:", decision]]), *_policy_lines(situations)]
    if worth := answer.get("value_of_information"):
        rows = [(name, f"{value:.8g}") for name, value in worth.items()]
        yield from ["", *columns([("Knowing", "Is worth"), *rows])]
    if shares := answer.get("distribution"):
        rows = [(f"{it['utility']:.10g}", f"{it['probability']:.6g}") for it in shares]
        yield from ["", *columns([("Utility", "Probability"), *rows])]


def _policy_lines(situations: _Situations) -> Iterator[str]:
    chosen = possible = situations.possible
    if len(possible) > _MOST_ROWS:
        chosen = possible[np.argsort(-situations.shares[possible], kind="stable")[:_MOST_ROWS]]
    shown = list(situations.described(chosen))
    options = [f"If {option}" for option in shown[0]["utilities"]]
    rows = [[*shown[0]["given"], "Probability", "Choose", *options]]
    for it in shown:
        worth = (f"{value:.8g}" for value in it["utilities"].values())
        rows.append([*it["given"].values(), f"{it['probability']:.4g}", it["choose"], *worth])
    yield from columns(rows)
    if len(shown) < len(possible):
        yield f"These are the likeliest of {len(possible):,} situations; --json lists all."
