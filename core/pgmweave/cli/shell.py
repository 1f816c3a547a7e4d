"""The command group: finds subcommands in the registry, and turns errors into messages."""

import atexit
import gc
import logging
import pkgutil
import signal
from collections.abc import Iterator
from os.path import exists
from typing import Any, cast

import click

from pgmweave.base.errors import PgmweaveError
from pgmweave.jit.interpreter import expect_one_job
from pgmweave.registry.discovery import installed
from pgmweave.registry.specs import CommandSpec


class _Failure(click.ClickException):
    # Status 1 is for checks that ran and found something.
    exit_code = 2


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


def _with_options_repeated(command: click.Command, words: list[str]) -> Iterator[str]:
    """Spell `--do a=1 b=2` as `--do a=1 --do b=2`. Left bare, b=2 would pass for evidence."""
    options = {
        name: it for it in command.params if isinstance(it, click.Option) for name in it.opts
    }
    continued, values_due = None, 0
    for word in words:
        if values_due:
            values_due -= 1
        elif word.startswith("-"):
            name = word.partition("=")[0] if word.startswith("--") else word[:2]
            option = options.get(name)
            takes_pairs = option and option.multiple and "=" in (option.metavar or "")
            continued = name if takes_pairs else None
            values_due = option.nargs if option and name == word and not option.is_flag else 0
        elif continued and "=" in word and not exists(word):
            yield continued
        else:
            continued = None
        yield word


class _PluginCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(spec.name for spec in installed().all(CommandSpec))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        spec = installed().get(CommandSpec, cmd_name)
        try:
            return cast(click.Command, pkgutil.resolve_name(spec.command))
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise _Failure(f"the command {cmd_name!r} failed to load: {cause}") from error

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        return name, command, list(_with_options_repeated(command, rest)) if command else rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        # Summaries come from the records, so that help imports no command.
        with formatter.section("Commands"):
            formatter.write_dl(sorted((s.name, s.summary) for s in installed().all(CommandSpec)))

    def invoke(self, ctx: click.Context) -> Any:
        logger, notices = logging.getLogger("pgmweave"), _Notices()
        logger.setLevel(logging.INFO)
        logger.propagate = False
        logger.addHandler(notices)
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            # click would give status 1, as if a check had found something.
            click.echo("\nAborted!", err=True)
            ctx.exit(128 + signal.SIGINT)
        except BrokenPipeError:
            raise
        except (PgmweaveError, OSError, MemoryError) as error:
            raise _Failure(str(error) or type(error).__name__) from error
        finally:
            logger.removeHandler(notices)
            logger.propagate = True


@click.group(cls=_PluginCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="pgmweave")
def main() -> None:
    """Exact inference, validation and learning for Bayesian and sum-product networks."""
    # Collecting numba's objects on the way out would take a quarter of a query's time.
    atexit.register(gc.freeze)
    expect_one_job()
