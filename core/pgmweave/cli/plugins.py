"""`pgmweave plugins`."""

import click

from pgmweave.cli.output import columns
from pgmweave.registry import api
from pgmweave.registry.discovery import label


@click.command()
def plugins() -> None:
    """List what is installed, and what failed to load and why."""
    rows = [("Plugin", "Kind", "Name", "Summary")]
    for plugin in api.plugins():
        rows += [(plugin.name, label(type(it)), it.name, it.summary) for it in plugin.offers]
    click.echo("\n".join(columns(rows)))
    for plugin in api.plugins():
        if not plugin.ok:
            click.echo(f"Plugin {plugin.name} failed to load: {plugin.error}")
