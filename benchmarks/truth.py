"""What each input really holds, as tables in the schema `truth`, read without Headrace's code."""

import io
from collections.abc import Iterable
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet
from psycopg import Connection


def _columns(declaration: str) -> dict[str, str]:
    return dict(column.split() for column in declaration.split(","))


_PEOPLE = _columns("id bigint, name text, age bigint")
_ACCOUNTS = _PEOPLE | _columns("balance numeric, updated_at timestamp")

# By the name of the file or folder. A dot is a step into a JSON object.
COLUMNS = {
    **dict.fromkeys(("narrow", "small", "ten", "thousand", "sheet"), _PEOPLE),
    **dict.fromkeys(("upsert_base", "upsert_delta"), _ACCOUNTS),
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


def _declaration(name: str) -> str:
    columns = COLUMNS[name].items()
    return ", ".join(f"{path.replace('.', '_')} {type_name}" for path, type_name in columns)


def load(db: Connection, name: str, folder: Path) -> None:
    """Have Postgres parse an input into `truth.<name>`, unless it has already."""
    table = f"truth.{name}"
    if db.execute("select to_regclass(%s)", [table]).fetchone() != (None,):
        return
    db.execute(f"create unlogged table {table} ({_declaration(name)})")
    if (path := folder / f"{name}.ndjson").exists():
        _copy_json(db, table, path, COLUMNS[name])
    elif (path := folder / f"{name}.parquet").exists():
        copy_parquet(db, table, path)
    else:
        files = [*folder.glob(f"{name}.csv"), *folder.glob(f"{name}/*.csv")]
        _copy(db, table, "format csv, header match", map(Path.read_bytes, files))
    db.execute(f"vacuum analyze {table}")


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
