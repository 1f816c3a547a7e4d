"""`pgmweave explain`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

import pgmweave as pw
from pgmweave import cli
from pgmweave.toolkit import Name


@click.command("explain")
@cli.model_argument
@cli.more_evidence_argument
@cli.evidence_option
@cli.likelihood_option
@click.option("--target", "-t", required=True, metavar="VAR=STATE", help="The answer to explain.")
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a report with pictures, as one .html file.",
)
@click.option(
    "--candidate", multiple=True, metavar="VAR", help="Rank only these tests; repeatable."
)
@click.option("--cost", multiple=True, metavar="VAR=COST", help="A test's cost; repeatable.")
@click.option(
    "--variable",
    "-v",
    multiple=True,
    metavar="VAR",
    help="A variable that the best explanations cover; repeatable.",
)
@click.option("-k", type=click.IntRange(1), default=5, help="How many explanations; by default 5.")
@click.option(
    "--share",
    type=click.FloatRange(0, min_open=True),
    default=0.1,
    help="By what share of its value each table entry moves; by default 0.1.",
)
@click.option("--odds", is_flag=True, help="Move each entry's odds, and not its probability.")
@click.option(
    "--goal",
    type=click.FloatRange(0, 1),
    help="List changes that give the target this probability.",
)
@click.option("--rows", type=click.IntRange(1), default=8, help="Rows of each table; by default 8.")
@cli.engine_option
@cli.memory_option
def command(path: Path, output: Path | None, rows: int, **given: Any) -> None:
    """Say what each finding does, what to test next, what explains it, and what it rests on."""
    from pgmweave_explain.report import check_page_name, explain

    if output:
        check_page_name(output)
    model = cli.load_model(path)
    if "=" not in given["target"]:
        name = cli.named("variable", given["target"], model.variables)
        states = ", ".join(map(str, model.states(name))) or "none, since it is numeric"
        raise click.UsageError(f"--target is written VAR=STATE; the states of {name} are {states}")
    [(target, state)] = cli.parse_evidence(model, [given["target"]]).items()
    if isinstance(state, pw.OneOf | pw.Between):
        raise click.UsageError(f"--target names one state; got {given['target']!r}")
    diagnosis = explain(
        cli.chosen_engine(model, given["engine_name"], given["max_memory"]),
        target,
        state,
        cli.parse_evidence(model, [*given["evidence"], *given["more_evidence"]]),
        likelihoods=cli.parse_likelihoods(model, given["likelihood"]),
        candidates=cli.named_variables(model, given["candidate"]),
        costs=dict(_costs(model, given["cost"])) or None,
        variables=cli.named_variables(model, given["variable"]),
        scale="odds" if given["odds"] else "probability",
        **{name: given[name] for name in ("k", "share", "goal")},
    )
    click.echo(diagnosis.text(rows))
    if output:
        diagnosis.save(output, rows)
        click.echo(f"\nWrote {output}")


def _costs(model: pw.Model, texts: Iterable[str]) -> Iterable[tuple[Name, float]]:
    for text in texts:
        name, _, number = text.rpartition("=")
        try:
            cost = float(number)
        except ValueError:
            raise click.UsageError(f"--cost is written VAR=NUMBER; got {text!r}") from None
        yield cli.named("variable", name, model.variables), cost
