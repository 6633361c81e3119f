"""The jobs to time: an input, the state of the database before, and the right result."""

from dataclasses import dataclass, field
from typing import Any, Literal

from contenders.job import TABLE

Kind = Literal["csv", "ndjson", "other", "frame_in", "frame_out", "merge", "api"]


@dataclass(frozen=True, eq=False)
class Workload:
    name: str
    kind: Kind
    file: str
    rows: str  # A query for what the table must hold afterwards. See truth.py.
    setup: str = ""
    options: dict[str, Any] = field(default_factory=dict)  # Headrace's.
    loaded_before: bool = False
    far: bool = False  # Reach the database through proxy.py.


def filled(query: str) -> str:
    return f"create table {TABLE} as {query}; alter table {TABLE} add primary key (id);"


def merged(old: str, new: str) -> str:
    kept = f"select * from ({old}) o where not exists (select from {new} n where n.id = o.id)"
    return f"{kept} union all table {new}"


MERGE = {"mode": "merge", "key": ["id"]}

NARROW = Workload("narrow", "csv", "narrow.csv", "table truth.narrow")
MIXED = Workload("mixed", "csv", "mixed.csv", "table truth.mixed")
TEXT = Workload("text", "csv", "text.csv", "table truth.text")
NESTED = Workload("nested", "ndjson", "nested.ndjson", "table truth.nested")
FILES = Workload("files", "csv", "small/*.csv", "table truth.small")
FRAME_IN = Workload("frame-in", "frame_in", "frame.parquet", "table truth.frame")
FRAME_OUT = Workload(
    "frame-out", "frame_out", "", FRAME_IN.rows, f"create table {TABLE} as {FRAME_IN.rows}"
)
UPSERT = Workload(
    "upsert",
    "merge",
    "upsert_delta.csv",
    merged("table truth.upsert_base", "truth.upsert_delta"),
    filled("table truth.upsert_base"),
    MERGE,
)
TRAPS = Workload("traps", "csv", "traps.csv", "table truth.traps")
API = Workload("api", "api", "api.ndjson", "table truth.api")
