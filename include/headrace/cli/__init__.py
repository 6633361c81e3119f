"""The `headrace` command. Each subcommand is the `command` of the module named after it."""

import re
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Any, cast

import click

from headrace.errors import HeadraceError, UsageError

COMMANDS = (
    "load",
    "run",
    "probe",
    "sql",
    "history",
    "migrate",
    "init",
    "demo",
    "up",
    "airflow",
    "stop",
    "env",
)

to_option = click.option(
    "--to",
    metavar="DSN",
    help="The database. Default: HEADRACE_DSN, else the embedded Postgres.",
)


def with_flags(message: str) -> str:
    """Spell the options that a message names as they are typed on the command line."""
    from headrace.options import Options

    names = "|".join(("to", *Options.__struct_fields__))
    return re.sub(f"`({names})`", lambda found: "--" + found[1].replace("_", "-"), message)


class _Commands(click.Group):
    """Imports only the subcommand that runs, which keeps start-up short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"headrace.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HeadraceError as error:
            click.echo(with_flags(str(error)), err=True)
            sys.exit(2 if isinstance(error, UsageError) else 1)


@click.group(cls=_Commands)
@click.version_option(package_name="headrace")
def main() -> None:
    """Load files and API JSON into Postgres: exact values, one transaction, COPY speed."""
    # A scheduler may start us in a locale that cannot spell the data.
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8", errors=sys.stdout.errors)
