"""`pgmweave convert`."""

from pathlib import Path

import click

import pgmweave as pw
from pgmweave.cli import load_model, model_argument
from pgmweave.toolkit import format_of


@click.command()
@model_argument
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--from", "source", metavar="FORMAT", help="MODEL's format, if not its suffix's.")
@click.option("--to", "target", metavar="FORMAT", help="OUTPUT's format, if not its suffix's.")
def convert(path: Path, output: Path, source: str | None, target: str | None) -> None:
    """Write MODEL to OUTPUT in the format that its suffix names; .gz compresses.

    If that format needs it, a network is compiled into a circuit, or a circuit becomes a network
    with a hidden variable for each sum. What the format cannot hold is listed.
    """
    spec = format_of(output, target, pw.installed())
    model = given = load_model(path, source)
    if spec.write and model.kind not in (*spec.kinds, "diagram", "dynamic"):
        model = pw.convert(model, "circuit" if "circuit" in spec.kinds else "network")
        model = model.with_annotations(given.annotations)
    pw.save(model, output, target)
    hidden = len(model.variables) - len(given.variables)
    note = f", {hidden:,} of them hidden and standing for sums" if hidden else ""
    click.echo(f"Wrote {output}: {len(model.variables):,} variables{note}", err=True)
