"""`pgmweave track`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import pgmweave as pw
from pgmweave.cli import (
    check_replaceable,
    columns,
    force_option,
    load_model,
    memory_option,
    model_argument,
    named,
    named_variables,
    progress_bar,
    sheet_option,
    unwinding_on_termination,
)

if TYPE_CHECKING:
    import pandas as pd

    from pgmweave_dynamic.tracker import Tracker

_MOST_ROWS = 40
_NEW_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("track")
@model_argument
@click.argument(
    "table", type=click.Path(exists=True, dir_okay=False, path_type=Path), required=False
)
@click.option("--filter", is_flag=True, help="Posteriors given the steps so far (default).")
@click.option("--smooth", is_flag=True, help="Posteriors given all steps.")
@click.option("--forecast", type=click.IntRange(1), metavar="N", help="Posteriors of N more steps.")
@click.option("--decode", is_flag=True, help="Fill gaps with the most probable history.")
@click.option("--score", is_flag=True, help="Each sequence's log_probability.")
@click.option(
    "--sample", type=click.IntRange(1), metavar="N", help="Draw N steps, in place of reading TABLE."
)
@click.option("--seed", type=click.IntRange(0), help="By default, each run gives new draws.")
@click.option("--by", metavar="COLUMN", help="The column that tells sequences apart.")
@click.option(
    "--variable", "-v", multiple=True, metavar="VAR", help="Posteriors of this only; repeatable."
)
@click.option(
    "--keep",
    multiple=True,
    metavar="COLUMN",
    help="Pass on a column that looks like a variable, or whose dates are not those of the steps.",
)
@click.option("--output", "-o", type=_NEW_FILE, help="A .csv, .parquet or .xlsx file.")
@click.option("--plot", type=_NEW_FILE, help="Draw the posteriors as .svg, .png or .pdf.")
@force_option
@sheet_option
@memory_option
def command(
    path: Path, table: Path | None, output: Path | None, plot: Path | None, **options: Any
) -> None:
    """Follow a dynamic network through TABLE, which has a row for each step, oldest first.

    An empty cell is unobserved. Other columns, such as dates, are copied to the output.
    """
    from pgmweave.tables import write_table
    from pgmweave_dynamic.tracker import Tracker

    query = _query(options, table, plot)
    if output:
        if table and output.exists() and output.samefile(table):
            raise pw.QueryError(f"{output} is the table of steps; write the answers elsewhere")
        check_replaceable(output, options["force"])
    model = load_model(path)
    if not isinstance(model, pw.DynamicNetwork):
        raise pw.UnsupportedError(f"{path} is not a dynamic network; try pgmweave predict")
    with unwinding_on_termination():
        with progress_bar("Tracking") as progress:
            tracker = Tracker(model, max_memory=options["max_memory"], progress=progress)
            if table is None:
                answers = tracker.sample(options["sample"], options["seed"])
            else:
                answers = _answers(tracker, query, table, plot, options)
        if output:
            write_table(answers, output)
            click.echo(
                f"Wrote {len(answers):,} row{'s' * (len(answers) != 1)} to {output}", err=True
            )
        elif not plot:
            _print(answers)
    if plot:
        click.echo(f"Wrote {plot}", err=True)


def _query(options: dict[str, Any], table: Path | None, plot: Path | None) -> str:
    queries = ("filter", "smooth", "forecast", "decode", "score", "sample")
    query, *others = [name for name in queries if options[name]] or ["filter"]
    if others:
        raise click.UsageError(f"--{query} and --{others[0]} are separate questions; ask one")
    if (query == "sample") != (table is None):
        raise click.UsageError("give either TABLE or --sample")
    if query not in queries[:3] and (plot or options["variable"]):
        raise click.UsageError(f"--plot and --variable go with posteriors, not with --{query}")
    return query


def _answers(
    tracker: "Tracker", query: str, table: Path, plot: Path | None, options: dict[str, Any]
) -> "pd.DataFrame":
    import pandas as pd

    from pgmweave.batch import read_cases
    from pgmweave.tables import naming

    model, by, keep = tracker.model, options["by"], options["keep"]
    known = [*keep, *[by] * (by is not None)]
    frame = pd.concat(list(read_cases(model, table, known, options["sheet"], lambda _: None)))
    variables = named_variables(model, options["variable"])
    with naming(table):
        steps = tracker.sequences(frame, by and named("column", by, frame.columns), keep)
        if query == "decode":
            return tracker.decode(steps)
        if query == "score":
            logs = tracker.log_evidence(steps)
            return logs.reset_index() if by else pd.DataFrame({"log_probability": [logs]})
        if query == "forecast":
            posteriors = tracker.forecast(steps, options["forecast"], variables)
            labels = posteriors.index.to_frame()
        else:
            posteriors = getattr(tracker, query)(steps, variables)
            labels = frame[[name for name in frame if name == by or name not in model.positions]]
    if plot:
        if steps.keys is not None and len(steps.keys) > 1:
            raise pw.QueryError(f"--plot draws one sequence, and {table} has {len(steps.keys):,}")
        pw.plot(
            posteriors.set_axis(range(len(frame)) if query != "forecast" else labels["step"]), plot
        )
    headings = [f"P({name}={state})" for name, state in posteriors]
    if repeated := labels.columns.intersection(headings).tolist():
        raise pw.QueryError(f"the column {repeated[0]!r} has the name of an answer; rename it")
    return pd.concat([labels, posteriors.set_axis(headings, axis=1)], axis=1)


def _print(answers: "pd.DataFrame") -> None:
    last = answers.tail(_MOST_ROWS).astype(object)
    rows = [
        [f"{cell:.6g}" if isinstance(cell, float) else cell for cell in row]
        for row in last.where(last.notna(), "").itertuples(index=False)
    ]
    click.echo("\n".join(columns([list(answers.columns), *rows])))
    if len(rows) < len(answers):
        click.echo(f"These are the last of {len(answers):,} rows; --output writes them all.")
