"""What each input really holds, as tables in the schema `truth`, read without Headrace's code."""

import io
import re
from collections.abc import Iterable
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet
from psycopg import Connection


def _columns(declaration: str, under: str = "") -> dict[str, str]:
    columns = map(str.split, re.split(r",\s", declaration))
    return {under + name: type_name for name, type_name in columns}


_PEOPLE = _columns("id bigint, name text, age bigint")
# Money has a scale in the tables that exist before a job: DuckDB writes floats to a plain numeric.
_ACCOUNTS = _PEOPLE | _columns("balance numeric(18,2), updated_at timestamp")
_CUSTOMERS = _columns(
    """id text, email text, name text, city text, zip text, plan text, balance numeric(18,2),
    orders bigint, active boolean, updated_at timestamptz"""
)
_USER = "id bigint, login text, url text"
_TICKET = """number bigint, title text, labels jsonb, created_at timestamptz,
    closed_at timestamptz, body text"""
_PAYLOAD = """ref text, size bigint, commits jsonb, action text, comment.id bigint,
    comment.body text, amount numeric, currency text, refunded boolean"""

# By the name of the file or folder. A dot is a step into a JSON object.
COLUMNS = {
    **dict.fromkeys(("narrow", "small", "ten", "thousand", "sheet"), _PEOPLE),
    **dict.fromkeys(("upsert_base", "upsert_delta"), _ACCOUNTS),
    **dict.fromkeys(("day1", "day2", "shuffled", "changed"), _CUSTOMERS),
    **dict.fromkeys(("numbered1", "numbered2"), _CUSTOMERS | {"id": "bigint"}),
    "events": {
        **_columns("id bigint, type text, public boolean, created_at timestamptz"),
        **_columns(_USER, "actor."),
        **_columns(_USER, "org."),
        **_columns(_PAYLOAD, "payload."),
        **_columns(_USER, "payload.comment.user."),
        **_columns(_TICKET, "payload.ticket."),
        **_columns(_USER, "payload.ticket.user."),
        **_columns(_USER, "payload.ticket.assignee."),
    },
    "orders": {
        **_columns("id bigint, updated_at timestamptz, lines jsonb, note text"),
        **_columns(_USER, "customer."),
        **_columns("city text, zip text", "ship_to."),
    },
    "mixed": _columns(
        """trip_id bigint, vendor_id bigint, pickup_at timestamp, dropoff_at timestamp,
        passengers bigint, distance numeric, pickup_location bigint, dropoff_location bigint,
        payment text, fare numeric, tip numeric, total numeric, shared boolean, zone text,
        zip text, service_date date"""
    ),
    "text": _columns("id bigint, created_at timestamp, title text, body text, stars bigint"),
    "nested": _columns(
        """id bigint, created_at timestamptz, customer.id bigint, customer.name text,
        customer.address.city text, customer.address.zip text, payment.amount numeric,
        payment.items bigint, payment.paid boolean"""
    ),
    "frame": _columns(
        """id bigint, name text, zone text, quantity bigint, score float8, ratio float8,
        active boolean, seen_at timestamp"""
    ),
    "traps": _columns(
        """id bigint, late_zero text, late_float numeric, late_text text, late_big numeric,
        late_digits numeric, country text"""
    ),
    "api": _columns(
        "id bigint, name text, balance numeric, updated_at timestamptz, address.zip text"
    ),
    "wide": {f"c{i}": ("bigint", "numeric", "text", "timestamp")[i % 4] for i in range(300)},
}
COLUMNS["wide_numbered"] = {"id": "bigint"} | {
    name: kind.replace("numeric", "numeric(18,2)") for name, kind in COLUMNS["wide"].items()
}
_FILES = {
    **{name: f"{name}.ndjson" for name in ("nested", "events", "orders", "api")},
    "frame": "frame.parquet",
    "small": "small/*.csv",
}


def _declaration(name: str) -> str:
    columns = COLUMNS[name].items()
    return ", ".join(f"{path.replace('.', '_')} {type_name}" for path, type_name in columns)


def files_of(sql: str) -> dict[str, str]:
    """The tables of `truth` that some SQL names, and the input of each."""
    return {name: _FILES.get(name, f"{name}.csv") for name in re.findall(r"truth\.(\w+)", sql)}


def load(db: Connection, name: str, path: Path) -> None:
    """Have Postgres parse an input into `truth.<name>`."""
    table = f"truth.{name}"
    db.execute(f"create unlogged table {table} ({_declaration(name)})")
    if path.suffix == ".ndjson":
        _copy_json(db, table, path, COLUMNS[name])
    elif path.suffix == ".parquet":
        copy_parquet(db, table, path)
    else:
        files = sorted(path.parent.glob(path.name))
        _copy(db, table, "format csv, header match", map(Path.read_bytes, files))
    db.execute(f"analyze {table}")


def copy_parquet(db: Connection, table: str, path: Path) -> None:
    as_csv = io.BytesIO()
    pyarrow.csv.write_csv(pyarrow.parquet.read_table(path), as_csv)
    _copy(db, table, "format csv, header match", [as_csv.getvalue()])


def _copy_json(db: Connection, table: str, path: Path, columns: dict[str, str]) -> None:
    db.execute("create temporary table lines (line jsonb)")
    _copy(db, "lines", r"format csv, quote e'\x01', delimiter e'\x02'", [path.read_bytes()])
    values = ", ".join(
        f"(line #>> '{{{steps.replace('.', ',')}}}')::{type_name}"
        for steps, type_name in columns.items()
    )
    db.execute(f"insert into {table} select {values} from lines; drop table lines")


def _copy(db: Connection, table: str, options: str, files: Iterable[bytes]) -> None:
    for content in files:
        with db.cursor().copy(f"copy {table} from stdin ({options})") as copy:
            copy.write(content)
