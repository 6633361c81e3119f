"""`headrace stop`: stop the embedded Postgres."""

import click

from headrace.local.postgres import embedded


@click.command("stop")
def command() -> None:
    """Stop the embedded Postgres. Its data is kept, and the next use starts it again."""
    server = embedded()
    if server.stop():
        click.echo(f"Stopped the embedded Postgres. Its data is in {server.folder}.")
    else:
        click.echo("The embedded Postgres is not running.")
