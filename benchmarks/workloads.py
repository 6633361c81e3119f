"""The jobs to time: an input, the state of the database before, and the right result."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from contenders.job import CHILD_TABLE, TABLE

# What tells a peer which of its routes to take.
Kind = Literal[
    "csv", "ndjson", "children", "other", "frame_in", "frame_out", "api",
    "first_merge", "merge", "replace",
]  # fmt: skip


@dataclass(frozen=True, eq=False)
class Workload:
    name: str
    title: str
    kind: Kind
    file: str
    rows: str  # A query for what the table must hold afterwards. See truth.py.
    setup: str = ""
    options: dict[str, Any] = field(default_factory=dict)  # Headrace's.
    size: float = 1  # Multiplies --scale.
    earlier: dict[str, Any] | None = None  # The options of an untimed load that comes first.
    far: bool = False  # Reach the database through proxy.py.
    collated: bool = False  # The database sorts text as English does, and not by its bytes.

    def variant(self, name: str, title: str, **changes: Any) -> "Workload":
        return replace(self, name=name, title=title, **changes)


def filled(query: str, key: str = "id") -> str:
    return f"create table {TABLE} as {query}; alter table {TABLE} add primary key ({key});"


def customers(name: str, key: str = "id") -> str:
    indexes = f"create index on {TABLE} (email); create index on {TABLE} (updated_at)"
    return f"{filled(f'table truth.{name}', key)} {indexes}"


def merged(old: str, new: str) -> str:
    kept = f"select * from ({old}) o where not exists (select from {new} n where n.id = o.id)"
    return f"{kept} union all table {new}"


def first_load(name: str, title: str, extension: Literal["csv", "ndjson"] = "csv") -> Workload:
    return Workload(name, title, extension, f"{name}.{extension}", f"table truth.{name}")


MERGE = {"mode": "merge", "key": ["id"]}
ADDED = {name: {"from": name} for name in ("file", "line", "load")} | {"region": "emea"}

NARROW = first_load("narrow", "CSV, 3 columns")
MIXED = first_load("mixed", "CSV, 16 columns")
TEXT = first_load("text", "CSV, long text")
TRAPS = first_load("traps", "CSV, types that change in the last row")
FILES = Workload("files", "Many small CSV files", "csv", "small/*.csv", "table truth.small")
NESTED = first_load("nested", "JSON, the same keys throughout", "ndjson")
EVENTS = first_load("events", "JSON events whose keys vary", "ndjson")
ORDERS = first_load("orders", "JSON orders with arrays", "ndjson")
CHILDREN = ORDERS.variant(
    "children",
    "JSON orders into two tables",
    kind="children",
    rows="""select id, updated_at, note, customer_id, customer_login, customer_url, ship_to_city,
            ship_to_zip, l.*
        from truth.orders, rows from (
            jsonb_to_recordset(lines) as (sku text, quantity bigint, price numeric)
        ) with ordinality l (sku, quantity, price, position)""",
    options={"key": ["id"], "children": {"lines": CHILD_TABLE}},
)
API = Workload("api", "A paged API", "api", "api.ndjson", "table truth.api")
FRAME_IN = Workload(
    "frame-in", "From a DataFrame", "frame_in", "frame.parquet", "table truth.frame"
)
FRAME_OUT = FRAME_IN.variant(
    "frame-out",
    "Into a DataFrame",
    kind="frame_out",
    setup=f"create table {TABLE} as {FRAME_IN.rows}",
)

FIRST_MERGE = Workload(
    "first-merge", "First merge", "first_merge", "day1.csv", "table truth.day1", options=MERGE
)
SYNC = Workload(
    "sync",
    "Sync, 2% of rows differ",
    "merge",
    "day2.csv",
    "table truth.day2",
    customers("day1"),
    MERGE | {"delete_missing": True},
)
REPLACE = SYNC.variant(
    "replace", "Replace, 2% of rows differ", kind="replace", options={"mode": "replace"}
)
COLLATED = REPLACE.variant("replace-collated", "Replace, English collation", collated=True)
UPSERT = Workload(
    "upsert",
    "Upsert, 20% of rows differ",
    "merge",
    "upsert_delta.csv",
    merged("table truth.upsert_base", "truth.upsert_delta"),
    filled("table truth.upsert_base"),
    MERGE,
)
