"""`pgmweave query`."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import click
import numpy as np

from pgmweave.base.arrays import Name
from pgmweave.base.errors import QueryError, TooLargeError, UnsupportedError
from pgmweave.batch.engine import Engine
from pgmweave.cli.options import (
    chosen_engine,
    do_option,
    engine_option,
    evidence_option,
    intervened,
    likelihood_option,
    load_model,
    memory_option,
    model_argument,
    more_evidence_argument,
    named_variables,
    parse_evidence,
    parse_likelihoods,
)
from pgmweave.cli.output import bar, columns
from pgmweave.models.model import Model
from pgmweave.queries.distribution import Distribution
from pgmweave.queries.findings import Evidence, Findings, Likelihoods
from pgmweave.queries.results import Marginals

_SHARES = (0.05, 0.5, 0.95)


@click.command()
@model_argument
@more_evidence_argument
@evidence_option
@likelihood_option
@do_option
@click.option(
    "--variable",
    "-v",
    multiple=True,
    metavar="VAR",
    help="Ask about this one only, or those in a .query file; repeatable.",
)
@click.option(
    "--event",
    multiple=True,
    metavar="VAR=STATE",
    help="Give the probability that all of these hold; written as evidence is.",
)
@click.option("--map", "as_map", is_flag=True, help="Give the jointly most probable states.")
@click.option(
    "--bounds",
    is_flag=True,
    help="Give only the probability of the evidence, with bounds if it is an estimate.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
@engine_option
@memory_option
def query(
    path: Path,
    more_evidence: tuple[str, ...],
    evidence: tuple[str, ...],
    likelihood: tuple[str, ...],
    do: tuple[str, ...],
    variable: tuple[str, ...],
    event: tuple[str, ...],
    as_map: bool,
    bounds: bool,
    as_json: bool,
    engine_name: str | None,
    max_memory: str | None,
) -> None:
    """Print the posterior of every unobserved variable of a network or circuit."""
    model = intervened(load_model(path), do)
    observed = parse_evidence(model, [*evidence, *more_evidence])
    likelihoods = parse_likelihoods(model, likelihood)
    asked = named_variables(model, variable)
    engine = chosen_engine(model, engine_name, max_memory)
    given = observed, likelihoods
    if event and (as_map or asked):
        raise QueryError("--event is a question of its own; leave out --map and -v")
    if bounds and (event or as_map or asked):
        raise QueryError("--bounds is a question of its own; leave out --event, --map and -v")
    if bounds:
        answer, lines = _evidence(engine, *given)
    elif event:
        answer, lines = _event(engine, event, *given)
    else:
        answer, lines = (_most_probable if as_map else _posteriors)(engine, asked, *given)
    # An engine that had to approximate or search would spend its time again on what was not asked.
    is_quick = answer.get("exact", True) and "upper_bound" not in answer
    if "log_evidence" in engine.capabilities and is_quick and not bounds:
        more, its_lines = _evidence(engine, *given)
        answer |= more
        lines += ["", *its_lines] if observed or likelihoods or model.kind == "markov" else []
    click.echo(json.dumps(answer, indent=2, default=str) if as_json else "\n".join(lines))


def _event(
    engine: Engine[Any], event: tuple[str, ...], evidence: Evidence, likelihoods: Likelihoods
) -> tuple[dict[str, Any], list[str]]:
    chance = engine.probability(parse_evidence(engine.model, event), evidence, likelihoods)
    answer, line = {"probability": chance}, f"P({', '.join(event)} | e) = {chance:.6g}"
    if error := getattr(chance, "error", 0):
        return answer | {"exact": False, "error": error}, [f"{line} ± {error:.2g}"]
    return answer, [line]


def _most_probable(
    engine: Engine[Any], asked: list[Name] | None, evidence: Evidence, likelihoods: Likelihoods
) -> tuple[dict[str, Any], list[str]]:
    best = engine.map(evidence, asked, likelihoods)
    answer: dict[str, Any] = {"map": _by_text(best), "exact": best.exact}
    lines = [*columns([("Variable", "State"), *best.items()]), ""]
    if best.searched or not best.exact:
        lines.append("These states are " + ("proven best." if best.exact else "approximate."))
    with suppress(UnsupportedError, TooLargeError):
        answer["log_score"] = best.log_score
        if best.searched and best.upper_bound < math.inf:
            answer["upper_bound"] = best.upper_bound
            lines.append(f"No states have a log score over {best.upper_bound:.6g}.")
        lines.append(f"Their log score, with the evidence: {best.log_score:.6g}")
        if best.searched:
            return answer, lines
        answer["probability"] = best.probability
        are_states = all(map(engine.model.states, best))
        measure = "P(these states | e)" if are_states else "Their density given e"
        lines.append(f"{measure} = {best.probability:.6g}")
    return answer, lines


def _posteriors(
    engine: Engine[Any], asked: list[Name] | None, evidence: Evidence, likelihoods: Likelihoods
) -> tuple[dict[str, Any], list[str]]:
    model = engine.model
    numeric = [name for name in asked or model.variables if not model.states(name)]
    if asked is None:
        observed = Findings(model, evidence).observed
        numeric = [
            name for name in numeric if engine.takes_ranges and model.index(name) not in observed
        ]
    discrete = asked and [name for name in asked if model.states(name)]
    marginals = engine.marginals(evidence, discrete, likelihoods)
    tables = {
        name: _by_text(dict(zip(model.states(name), posterior.tolist(), strict=True)))
        for name, posterior in marginals.items()
    }
    answer: dict[str, Any] = {"marginals": _by_text(tables)}
    lines = columns(list(_posterior_rows(model, marginals))) if tables or not numeric else []
    if not marginals.exact:
        answer |= {"exact": False, "errors": _by_text(marginals.errors)}
        lines += ["", "These probabilities are approximate; ± is each variable's estimated error."]
    if numeric:
        summaries = {
            name: _summary(engine.distribution(name, evidence, likelihoods)) for name in numeric
        }
        answer["numbers"] = _by_text(summaries)
        rows = [
            (name, *(f"{x:.6g}" if isinstance(x, float) else x for x in its.values()))
            for name, its in summaries.items()
        ]
        lines += [""] * bool(lines) + columns(
            [("Variable", "Mean", "Std", "5%", "50%", "95%"), *rows]
        )
    return answer, lines


def _summary(distribution: Distribution) -> dict[str, Any]:
    model, (mean, variance) = distribution.findings.model, distribution.moments()
    position, quantiles = (
        model.index(distribution.variable),
        distribution.quantiles(np.array(_SHARES)),
    )
    spread = math.sqrt(variance)
    return {
        "mean": model.decode(position, mean),
        "std": timedelta(seconds=round(spread))
        if model.time_dtype(distribution.variable)
        else spread,
        **{
            f"{share:.0%}": model.decode(position, x)
            for share, x in zip(_SHARES, quantiles, strict=True)
        },
    }


def _by_text(mapping: dict[Name, Any]) -> dict[str, Any]:
    texts = {str(name): value for name, value in mapping.items()}
    if len(texts) < len(mapping):
        raise QueryError(f"two of the names {list(mapping)} print alike")
    return texts


def _posterior_rows(model: Model, marginals: Marginals) -> Iterator[tuple[object, ...]]:
    yield "Variable", "State", "Probability", ""
    for variable, posterior in marginals.items():
        for row, (state, share) in enumerate(zip(model.states(variable), posterior, strict=True)):
            # Only an impossible state is shown as zero.
            number = f"{share:.2e}" if 0 < share < 1e-4 else f"{share:.6f}"
            number += "" if marginals.exact else f" ± {marginals.errors[variable]:.2g}"
            yield "" if row else variable, state, number, bar(share)


def _evidence(
    engine: Engine[Any], evidence: Evidence, likelihoods: Likelihoods
) -> tuple[dict[str, Any], list[str]]:
    log = engine.log_evidence(evidence, likelihoods)
    ends = engine.log_evidence_bounds(evidence, likelihoods) if engine.approximates else (log, log)
    name = "Z(e)" if engine.model.kind == "markov" else "P(e)"
    plain = f"{name} = {math.exp(log):.6g}, " if abs(log) < 700 else ""
    # JSON has no infinity.
    answer: dict[str, Any] = {"log_evidence": log if math.isfinite(log) else None}
    lines = [f"{plain}ln {name} = {log:.6g}"]
    if ends[0] < ends[1]:
        answer["log_evidence_bounds"] = [end if math.isfinite(end) else None for end in ends]
        lines.append(f"That is an estimate; ln {name} lies from {ends[0]:.6g} to {ends[1]:.6g}.")
    return answer, lines
