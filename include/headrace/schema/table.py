"""A target table as the planner sees it, and what the ledger remembers about it."""

from dataclasses import dataclass, field
from typing import Literal

import msgspec

from headrace.schema.patterns import Family

INTEGER_BITS = {"int2": 16, "int4": 32, "int8": 64}
FLOATS = ("float4", "float8")
TEXTS = ("text", "varchar", "bpchar", "citext", "name")
JSONS = ("json", "jsonb")
TEMPORALS = ("date", "timestamp", "timestamptz")


@dataclass(frozen=True)
class ColumnType:
    """`sql` is the type as declared. `base` and `modifier` are those beneath any domains."""

    sql: str
    base: str
    modifier: int = -1
    labels: tuple[str, ...] | None = None  # Of an enum.
    base_sql: str = ""  # The base type as SQL, without a modifier.
    element: "ColumnType | None" = None  # Of an array or a range.
    fields: "tuple[ColumnType, ...]" = ()  # Of a composite type.

    @property
    def family(self) -> Family:
        if self.base in (*INTEGER_BITS, *FLOATS, "numeric", "money"):
            return "number"
        if self.base in TEMPORALS:
            return "temporal"
        return "boolean" if self.base == "bool" else "other"


# The types that a new column can get from its values.
BUILT_IN = {
    name: ColumnType(sql, base, base_sql=sql)
    for name, sql, base in [
        ("text", "text", "text"),
        ("bigint", "bigint", "int8"),
        ("numeric", "numeric", "numeric"),
        ("double precision", "double precision", "float8"),
        ("boolean", "boolean", "bool"),
        ("date", "date", "date"),
        ("timestamp", "timestamp without time zone", "timestamp"),
        ("timestamptz", "timestamp with time zone", "timestamptz"),
        ("time", "time without time zone", "time"),
        ("interval", "interval", "interval"),
        ("uuid", "uuid", "uuid"),
        ("bytea", "bytea", "bytea"),
        ("jsonb", "jsonb", "jsonb"),
    ]
}
TEXT = BUILT_IN["text"]
VALID_FROM, VALID_TO = "valid_from", "valid_to"  # The columns that a history fills itself.


@dataclass(frozen=True)
class TableColumn:
    type: ColumnType
    generated: bool = False
    always_identity: bool = False  # An identity that no UPDATE may set.
    not_null: bool = False
    has_dependents: bool = False  # A view, index, constraint or default depends on it.
    obstacles: tuple[str, ...] = ()  # What would make Postgres refuse to change its type.


class SpellingRange(msgspec.Struct, array_like=True):
    """The values in one group that keys of one form have had. `key_spellings.py` explains both."""

    group: str
    form: str
    low: float
    high: float
    example: str


class ColumnHistory(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What earlier loads showed about a column, and its stored values no longer do."""

    typed_by: Literal["values", "user"] | None = None  # A source's own type counts as the user's.
    respelled: bool = False  # Some value is printed in another way than it was written.
    has_amounts: bool = False  # Some value had decimals or thousands separators.
    awaits_amounts: bool = False  # It is text only because no value had them.
    convention: str | None = None  # The decimal mark or date order that its values were read with.
    convention_assumed: bool = False
    currency: str | None = None
    key_spellings: list[SpellingRange] = []
    styles: list[str] = []  # Those of its values' patterns, in case it becomes a key.


class DeletionTerms(msgspec.Struct):
    """The columns by which the ledger remembers a table's deletions."""

    key: list[str]  # In the order in which they go into a digest.
    newest: str
    family: Family | None = None  # That of `newest`, which earlier releases did not note.


class ColumnRecord(msgspec.Struct):
    """The columns that a table's rows have had under `newest`. An array is spelled `[path]`."""

    key: list[str]  # In the order in which they go into a digest.
    newest: str
    family: Family  # That of `newest`.
    of_table: list[str] = []  # All the table's columns, by which a renamed one is recognised.
    columns: list[str] = []  # In the order of the bits in `headrace.row_columns`.
    # Whenever columns were added: the greatest `newest` that was stored, and the columns till then.
    earlier: list[tuple[str, list[str]]] = []
    are_mixed: bool = False  # Some stored row may have lacked one of the columns.


class TableMetadata(msgspec.Struct, kw_only=True):
    """Stored as JSON in `headrace.tables`."""

    created: bool = False
    columns: dict[str, str] = {}  # The columns that Headrace created, with the type it gave them.
    # Those of them whose type is still open, because no load has brought a value yet.
    all_null: list[str] = msgspec.field(default_factory=list, name="vacant")
    # Columns typed from a JSON key's plain values or arrays. Its objects get columns of their own.
    flattening: list[str] = []
    headers: dict[str, str] = {}  # The column of each header, by `names.header_key`.
    # The names in options such as `exclude` that a source has had, and which are thus no typos.
    # Each has the `names.marks` of the headers that it meant.
    matched_names: dict[str, list[tuple[str, ...]]] = {}
    date_order: str | None = None
    decimal: str | None = None
    # For each decimal mark and date order, where it holds. `notations.py` explains them.
    notations: dict[str, list[str]] = {}
    histories: dict[str, ColumnHistory] = {}
    parent: tuple[str, str] | None = None  # Of a child table: its parent's schema and name.
    dated_by: str | None = None  # Of a history: its `newest` column, or "" for the loads' times.
    deletion_terms: DeletionTerms | None = None
    column_record: ColumnRecord | None = None


@dataclass
class TableDefinition:
    schema: str
    name: str
    exists: bool = False
    columns: dict[str, TableColumn] = field(default_factory=dict)
    metadata: TableMetadata = field(default_factory=TableMetadata)
    # The Python codec of the database's encoding, or None if it stores any character.
    encoding: str | None = None

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"

    @property
    def quoted_name(self) -> str:
        return f"{sql_name(self.schema)}.{sql_name(self.name)}"

    def is_ours(self, name: str) -> bool:
        """Whether Headrace made this column, and nobody has retyped it since."""
        return self.metadata.columns.get(name) == self.columns[name].type.sql

    def may_widen(self, name: str) -> bool:
        """Whether the column is ours, and Postgres would let us change its type."""
        return self.is_ours(name) and not self.columns[name].obstacles

    def may_retype_or_drop(self, name: str) -> bool:
        """Whether the column is ours, and nothing at all depends on it."""
        return self.may_widen(name) and not self.columns[name].has_dependents


def sql_name(name: str) -> str:
    """An identifier for a statement that a message suggests."""
    return '"' + name.replace('"', '""') + '"'
