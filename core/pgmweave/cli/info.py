"""`pgmweave info`."""

import json
from pathlib import Path
from typing import Any

import click
import numpy as np

from pgmweave.base.errors import OptionError, PgmweaveError, QueryError
from pgmweave.cli.options import (
    chosen_engine,
    engine_option,
    load_model,
    memory_option,
    model_argument,
)
from pgmweave.cli.output import columns
from pgmweave.models.network import Network


@click.command()
@model_argument
@click.option("--variables", "listed", is_flag=True, help="List every variable with its states.")
@click.option("--json", "as_json", is_flag=True, help="Print the facts as JSON.")
@engine_option
@memory_option
def info(
    path: Path, listed: bool, as_json: bool, engine_name: str | None, max_memory: str | None
) -> None:
    """Print a model's size, and what inference on it will cost."""
    model = load_model(path)
    facts = _facts(model)
    try:
        # The engine of a diagram would solve it first, and a process has no last step.
        has_plan = engine_name is not None or model.kind not in ("diagram", "dynamic")
        plan = chosen_engine(model, engine_name, max_memory).describe() if has_plan else {}
    except PgmweaveError as error:
        # A model that the default engine refuses still has a size.
        if engine_name is not None or isinstance(error, OptionError | QueryError):
            raise
        plan = {"Inference": str(error)}
    states = dict(zip(model.variables, model.state_names, strict=True)) if listed else {}
    if as_json:
        listing = {"states": {str(name): its for name, its in states.items()}} if listed else {}
        click.echo(json.dumps({**facts, "inference": plan, **listing}, indent=2, default=str))
        return
    rows = [
        (name.replace("_", " ").capitalize(), f"{value:,}" if isinstance(value, int) else value)
        for name, value in facts.items()
    ]
    lines = columns([*rows, *((name[:1].upper() + name[1:], plan[name]) for name in plan)])
    if listed:
        texts = [(name, ", ".join(map(str, its)) or "(numeric)") for name, its in states.items()]
        lines += ["", *columns([("Variable", "States"), *texts])]
    click.echo("\n".join(lines))


def _facts(model: Any) -> dict[str, Any]:
    if model.kind == "diagram":
        nodes = {"decisions": len(model.decisions), "utilities": len(model.utilities)}
        memory = {"limited_memory": "yes" if model.limited_memory else "no"}
        return _facts(model.network) | {"kind": model.kind} | nodes | memory
    facts = {
        "kind": model.kind,
        "variables": len(model.variables),
        "most_states": int(model.cardinalities.max(initial=0)),
    }
    if model.kind == "dynamic":
        return facts | {
            "carried_to_next_step": len(model.carried),
            "table_entries": len(model.parameters),
        }
    if not isinstance(model, Network):
        numeric = int(np.sum(model.cardinalities == 0))
        sizes = {"nodes": model.node_count, "edges": model.edge_count}
        return facts | {"numeric_variables": numeric} | sizes
    widths = np.diff(model.scope_starts)
    if model.is_bayesian:
        facts |= {"arcs": int(np.sum(widths - 1)), "most_parents": int(widths.max(initial=1)) - 1}
    else:
        facts |= {"factors": len(widths), "widest_factor": int(widths.max(initial=0))}
    zeros = int(np.sum(model.parameters == 0))
    return facts | {"table_entries": len(model.parameters), "zero_entries": zeros}
