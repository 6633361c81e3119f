"""`headrace history`: what the ledger remembers."""

import re
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path

import click
import msgspec

from headrace.cli import to_option
from headrace.cli.rejects import write_rejects
from headrace.cli.tables import print_table, shown
from headrace.dsn import resolve_dsn
from headrace.errors import Refused, UsageError
from headrace.postgres import health, history, ledger
from headrace.postgres.connection import Connection, connect, describe
from headrace.postgres.health import State
from headrace.postgres.history import Load, LoadFilter
from headrace.table_names import split_table

_DEFAULT_LIMIT = 20
_ABOUT_THE_ORIGINAL = ["encoding", "header", "lines", "format", "sheet", "records", "shape"]
_ABOUT_REPLACING = ["mode", "within", "slice-files", "max-shrink"]
_WHOLE_NUMBER = click.IntRange(0, 2**63 - 1)


@click.command("history")
@click.argument("load_id", metavar="[LOAD]", type=_WHOLE_NUMBER, required=False)
@click.option("--table", metavar="[SCHEMA.]NAME", help="Only this table's loads.")
@click.option("--status", type=click.Choice(history.STATUSES), help="Only loads that ended so.")
@click.option(
    "--limit",
    type=_WHOLE_NUMBER,
    metavar="N",
    help=f"How many loads or rejected rows to print; 0 for all. Default: {_DEFAULT_LIMIT}.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
@click.option(
    "--write-rejects",
    "path",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write LOAD's rejected rows as the source had them, to correct and load again.",
)
@click.option(
    "--prune",
    "days",
    type=click.IntRange(0, 36_500),
    metavar="DAYS",
    help="Delete loads older than this, with their rejected rows. Loaded files stay known.",
)
@click.option(
    "--check", is_flag=True, help="List the failed and late tables, and exit 1 if there are any."
)
@to_option
def command(
    load_id: int | None,
    table: str | None,
    status: str | None,
    limit: int | None,
    as_json: bool,
    path: Path | None,
    days: int | None,
    check: bool,
    to: str | None,
) -> None:
    """List past loads, or show one with its rejected rows.

    \b
      headrace history --table orders
      headrace history 12
      headrace history 12 --write-rejects fix.csv
      headrace history --check
      headrace history --prune 90
    """
    if path and (load_id is None or limit is not None or as_json):
        raise UsageError("--write-rejects needs a load's number, and takes no --limit or --json.")
    if days is not None and (load_id is not None or limit is not None or as_json):
        raise UsageError("--prune goes with --table and --status only.")
    if check and any(given is not None for given in (load_id, status, limit, days)):
        raise UsageError("--check goes with --table and --json only.")
    schema, name = (None, None) if table is None else split_table(table)
    selection = LoadFilter(id=load_id, table_schema=schema, table_name=name, status=status)
    limit = _DEFAULT_LIMIT if limit is None else limit or None
    opened = history.reading if days is None else connect
    with opened(resolve_dsn(to)) as connection:
        if days is not None:
            _prune(connection, selection, days)
        elif check:
            _check(connection, selection, as_json)
        elif load_id is None:
            _list(connection, selection, limit, as_json)
        elif path:
            _write(connection, _find(connection, selection), path, to)
        else:
            _show(connection, _find(connection, selection), limit, as_json)


def _loads(connection: Connection, selection: LoadFilter, limit: int | None) -> list[Load]:
    return history.loads(connection, selection, limit) if ledger.exists(connection) else []


def _find(connection: Connection, selection: LoadFilter) -> Load:
    if found := _loads(connection, selection, 1):
        return found[0]
    raise Refused(
        f"There is no load {selection.id} in {describe(connection)}.",
        "It may have been pruned. To list the loads, run: headrace history",
    )


def _list(connection: Connection, selection: LoadFilter, limit: int | None, as_json: bool) -> None:
    if selection.table_name is None:
        selection = selection.narrowed(scratch=False)
    loads = _loads(connection, selection, limit)
    if as_json:
        click.echo(msgspec.json.encode(loads))
    elif not loads:
        click.echo(f"No loads found in {describe(connection)}.")
    else:
        counts = ["read", "inserted", "updated", "deleted", "rejected"]
        headers = ["load", "started (UTC)", "status", "table", "mode", *counts, "seconds", "source"]
        print_table(headers, (_listed(load, counts) for load in loads))


def _listed(load: Load, counts: list[str]) -> list[object]:
    numbers = [f"{load.counts[name]:,}" for name in counts]
    about = [load.id, f"{load.started_at:%F %T}", load.status, load.table, load.mode]
    return [*about, *numbers, f"{load.seconds:.2f}", load.source]


def _check(connection: Connection, selection: LoadFilter, as_json: bool) -> None:
    tables = health.tables(connection, selection) if ledger.exists(connection) else []
    if not tables:  # A check of the wrong database or table must not pass for ever.
        raise Refused(
            f"There are no loads to check in {describe(connection)}.", "Check --to and --table."
        )
    troubles = [
        {
            "table": table.load.table,
            "state": table.state.value,
            "load": table.load.id,
            "reason": table.lateness or (table.load.error or "").split("\n")[0],
        }
        for table in tables
        if table.state in (State.FAILED, State.LATE)
    ]
    if as_json:
        click.echo(msgspec.json.encode(troubles))
    elif troubles:
        print_table(list(troubles[0]), (list(trouble.values()) for trouble in troubles))
    else:
        click.echo(f"No table is failed or late in {describe(connection)}.")
    if troubles:
        sys.exit(1)


def _show(connection: Connection, load: Load, limit: int | None, as_json: bool) -> None:
    rejects = history.rejects(connection, load, limit)
    if as_json:
        _print_json(load, rejects)
        return
    children = history.loads(connection, LoadFilter(parent_id=load.id))[::-1]
    for label, lines in _facts(load, children).items():
        for n, line in enumerate(lines):
            click.echo(f"{'' if n else label:9}{shown(line)}")
    if load.rows_rejected:
        click.echo()
        rows = ([r.source, r.line, r.column_name or "-", r.reason, r.record] for r in rejects)
        count = print_table(["source", "line", "column", "reason", "row"], rows)
        click.echo(f"({count:,} of {load.rows_rejected:,} rejected rows)")


def _facts(load: Load, children: list[Load]) -> dict[str, list[str]]:
    counts = ", ".join(f"{n:,} {name}" for name, n in load.counts.items() if n)
    index = "" if load.map_index in (None, -1) else f" [{load.map_index}]"
    return {
        "Load": [f"{load.id}, {load.status}"],
        "Started": [f"{load.started_at:%F %T} UTC, took {load.seconds:.2f} s"],
        "Source": [load.source],
        "Table": [f"{load.table} ({load.mode})"],
        "Task": [f"{load.dag_id}.{load.task_id}{index}, run {load.run_id}"] if load.dag_id else [],
        "Rows": [counts or "none"],
        "Parent": [f"load {load.parent_id}"] if load.parent_id else [],
        "Children": [f"{c.table}, {c.rows_read:,} rows (load {c.id})" for c in children],
        "Schema": load.schema_changes,
        "Notes": load.notes,
        "Check": [f"failed: {load.failed_check}"] if load.failed_check else [],
        "Error": load.error.split("\n") if load.error else [],
    }


def _print_json(load: Load, rejects: Iterable[history.Reject]) -> None:
    """The load's object with a `rejects` array, which is streamed because it can be huge."""
    out = sys.stdout.buffer
    out.write(msgspec.json.encode(load).removesuffix(b"}") + b',"rejects":[')
    for n, reject in enumerate(rejects):
        out.write((b"," if n else b"") + msgspec.json.encode(reject))
    out.write(b"]}\n")


def _write(connection: Connection, load: Load, path: Path, to: str | None) -> None:
    written = write_rejects(connection, load, path)
    click.echo(f"Wrote the rejected rows of load {load.id}. Correct them, then run:")
    parts = (load.table_schema, load.table_name)
    table = ".".join(p if p.isidentifier() else '"' + p.replace('"', '""') + '"' for p in parts)
    # Never the load's own `replace`, which would leave only the corrected rows in the table.
    mode = ["--mode", load.mode, "--key", "KEY"] if load.mode in ("merge", "history") else []
    database = ["--to", "DSN"] if to else []  # The address itself may hold a password.
    for file, values in written.items():
        added = [word for pair in values.items() for word in ("--add", _as_argument(*pair))]
        words = ["headrace", "load", str(file), "--table", table, *mode, *added, *database]
        click.echo("  " + shown(shlex.join(words)))
    flags = [*(_ABOUT_REPLACING if load.mode == "replace" else ()), *_ABOUT_THE_ORIGINAL]
    flags += sorted({f"add {name}" for values in written.values() for name in values})
    *others, last = (shown(f"--{flag}") for flag in flags)
    click.echo(f"Use the first load's other options too, except {', '.join(others)} and {last}.")
    if load.mode == "replace":
        click.echo("The rows are to be appended, since another replace would leave only them.")


def _as_argument(name: str, value: str) -> str:
    """`--add` would split some values at their commas, or read them as YAML."""
    is_plain = re.fullmatch(r"[\w ./-]+", name + value)
    return f"{name}={value}" if is_plain else msgspec.json.encode({name: value}).decode()


def _prune(connection: Connection, selection: LoadFilter, days: int) -> None:
    count = history.prune(connection, selection, days) if ledger.exists(connection) else 0
    click.echo(f"Pruned {count:,} load{'' if count == 1 else 's'} from {describe(connection)}.")
