"""Every load option, declared once. The CLI, YAML, operators and docs derive from this."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta

from headrace import option_rules
from headrace.table_names import split_table
from headrace.validation import Strict, convert

ModeName = Literal["append", "replace", "merge", "history"]
DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal[".", ","]
Format = Literal["csv", "json", "ndjson", "parquet", "excel"]
Character = Annotated[str, Meta(pattern=r"^[!-~]$")]
Percentage = Annotated[str, Meta(pattern=r"^\d+(\.\d+)?%$")]


class AddedColumn(Strict, frozen=True):
    """One entry of the `add` option."""

    origin: Literal["file", "line", "load", "time"] | None = msgspec.field(
        default=None, name="from"
    )
    match: str | None = None
    constant: Any = None

    @property
    def describes_the_load(self) -> bool:
        """Whether it tells how a row arrived, so that a new value alone does not change the row."""
        return self.origin is not None and self.match is None


class Options(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """How to read a source and write it to a table."""

    mode: Annotated[
        ModeName,
        Meta(description="Add rows, swap the contents, upsert on `key`, or keep each version."),
    ] = "append"
    key: Annotated[list[str], Meta(description="The columns that identify a row.")] = []
    delete_missing: Annotated[
        bool, Meta(description="In a merge, remove rows that the source lacks.")
    ] = False
    within: Annotated[
        list[str],
        Meta(description="Delete only rows whose values in these columns occur in the source."),
    ] = []
    slice_files: Annotated[
        Literal["all", "latest"] | None,
        Meta(description="Which files of a pattern count when several hold one slice of `within`."),
    ] = None
    newest: Annotated[
        str | None, Meta(description="The column whose greatest value marks a key's latest row.")
    ] = None
    deleted_when: Annotated[
        dict[str, Any], Meta(description="The values that mark a row as deleting its key.")
    ] = {}
    keep_existing: Annotated[
        Literal["nothing", "values", "rows"],
        Meta(
            description="What a merge leaves alone: stored `values` where the source has NULL, "
            "or all `rows` that exist."
        ),
    ] = "nothing"
    allow_empty: Annotated[bool, Meta(description="Let a source with no rows empty the table.")] = (
        False
    )
    max_shrink: Annotated[
        Percentage | None,
        Meta(description="Fail if the table, or a slice, would lose more than this share of rows."),
    ] = None
    checks: Annotated[
        list[str], Meta(description="SQL conditions that the table must meet before the commit.")
    ] = []
    again: Annotated[bool, Meta(description="Load a file even if it was loaded before.")] = False
    trust_ledger: Annotated[
        bool,
        Meta(description="Keep what the ledger knows of a table that was truncated or re-created."),
    ] = False
    changed_files: Annotated[
        Literal["fail", "append"],
        Meta(description="What an append does with a known file whose content has changed."),
    ] = "fail"
    repeated_files: Annotated[
        Literal["fail", "skip", "append"],
        Meta(description="What becomes of a file that repeats another file or run."),
    ] = "fail"
    new_columns: Annotated[
        Literal["add", "ignore", "fail"],
        Meta(description="What to do with source columns that the table lacks."),
    ] = "add"
    renamed_columns: Annotated[
        Literal["new", "by_position", "fail", "fail_for_user_tables"],
        Meta(description="What to do with a file that fits the table but for some column names."),
    ] = "new"
    max_rejects: Annotated[
        Annotated[int, Meta(ge=0)] | Percentage,
        Meta(description="How many bad rows to set aside, as a count or a share such as `1%`."),
    ] = 0
    dry_run: Annotated[
        bool, Meta(description="Report what the load would do, and change nothing.")
    ] = False
    ledger: Annotated[
        bool, Meta(description="Keep the load's record in the `headrace` schema.")
    ] = True
    lock_timeout: Annotated[
        float, Meta(gt=0, le=86_400, description="Seconds to wait for a lock on the table.")
    ] = 30.0

    format: Annotated[
        Format | None, Meta(description="The file format, when its name and content mislead.")
    ] = None
    types: Annotated[
        dict[str, str] | Literal["text"],
        Meta(description="Postgres types for single columns, or `text` for all."),
    ] = {}
    formats: Annotated[
        dict[str, str],
        Meta(
            description="How single columns are written: a `strptime` pattern, `epoch_seconds`, "
            "`epoch_millis`, `excel_date` or `percent`."
        ),
    ] = {}
    names: Annotated[
        Literal["snake", "original", "lower", "upper"],
        Meta(description="Clean headers to snake_case, keep them, or change only their case."),
    ] = "snake"
    columns: Annotated[list[str], Meta(description="Load only these columns.")] = []
    exclude: Annotated[list[str], Meta(description="Leave these columns out.")] = []
    rename: Annotated[dict[str, str], Meta(description="New names for columns.")] = {}
    add: Annotated[
        dict[str, Any],
        Meta(description="More columns: a constant, or `from` the file, line, load or time."),
    ] = {}
    children: Annotated[
        dict[str, str], Meta(description="A table for each array whose elements become rows.")
    ] = {}
    delimiter: Annotated[
        str | None, Meta(description="The character between cells; `tab` for a tab.")
    ] = None
    quote: Annotated[Character, Meta(description="The character around a quoted cell.")] = '"'
    escape: Annotated[
        Character | None, Meta(description="The character before a quote, if it is not doubled.")
    ] = None
    encoding: Annotated[
        str | None, Meta(description="The text encoding, such as `cp1252`, if not UTF-8.")
    ] = None
    header: Annotated[
        Annotated[int, Meta(ge=1)] | Literal["none"] | None,
        Meta(description="The line that holds the column names, or `none`."),
    ] = None
    lines: Annotated[
        Annotated[int, Meta(ge=1)] | str | None,
        Meta(description="The lines or sheet rows of the table, as in `6:`, `:-2` or `1,4:40`."),
    ] = None
    total_rows: Annotated[
        Literal["skip", "keep"] | None,
        Meta(description="What to do with closing rows that are labelled as totals."),
    ] = None
    short_rows: Annotated[
        Literal["fail", "pad"], Meta(description="What to do with a row that has too few cells.")
    ] = "fail"
    nul: Annotated[
        Literal["fail", "drop"],
        Meta(description="What to do with NUL characters, which Postgres cannot store."),
    ] = "fail"
    null_values: Annotated[
        list[str] | None, Meta(description="The spellings that mean NULL, in every column.")
    ] = None
    date_order: Annotated[
        DateOrder | None, Meta(description="Whether 03/04/2025 has the day or the month first.")
    ] = None
    decimal: Annotated[DecimalMark | None, Meta(description="The decimal mark.")] = None
    timezone: Annotated[
        str | None, Meta(description="The zone of times without an offset, such as `Europe/Oslo`.")
    ] = None
    trim: Annotated[bool, Meta(description="Strip spaces around text.")] = False
    records: Annotated[
        str | None, Meta(description="The dotted path to the records in a JSON document.")
    ] = None
    shape: Annotated[
        Literal["record", "records", "columns", "rows", "keyed"] | None,
        Meta(description="How a JSON value is laid out as a table."),
    ] = None
    nesting: Annotated[
        str, Meta(min_length=1, description="What joins the keys of nested objects in a name.")
    ] = "_"
    nested_objects: Annotated[
        Literal["flatten", "keep"],
        Meta(description="Flatten objects, or keep each whole unless the table has its columns."),
    ] = "flatten"
    sheet: Annotated[str | None, Meta(description="The name of the Excel sheet to load.")] = None

    def __post_init__(self) -> None:
        option_rules.check(self)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Check options given by name, as Python callers and the command line give them."""
        lists = ("key", "within", "columns", "exclude", "checks")
        values = {
            name: [value] if name in lists and isinstance(value, str) else value
            for name, value in values.items()
            if value is not None or name not in cls.__struct_fields__  # None means the default.
        }
        return convert(values, cls)

    @property
    def separator(self) -> str | None:
        return "\t" if self.delimiter in ("tab", r"\t") else self.delimiter

    @property
    def matches_keys(self) -> bool:
        """Whether the mode updates the stored row that has a source row's key."""
        return self.mode in ("merge", "history")

    @property
    def replaces_table(self) -> bool:
        """Whether none of the table's earlier rows stays."""
        return self.mode == "replace" and not self.within

    @property
    def added_columns(self) -> dict[str, AddedColumn]:
        return {name: _added_column(name, given) for name, given in self.add.items()}

    @property
    def hides_columns(self) -> bool:
        """Whether some of the source's cells must reach no message and no part of the database."""
        return bool(self.columns or self.exclude)

    def child_tables(self, schema: str | None) -> dict[str, tuple[str | None, str]]:
        """Each child table's schema and name, by its path. Its parent's `schema` is the default."""
        tables = {path: split_table(table) for path, table in self.children.items()}
        return {path: (own or schema, name) for path, (own, name) in tables.items()}

    def rejects_allowed(self, rows_read: int) -> float:
        if isinstance(self.max_rejects, int):
            return self.max_rejects
        return float(self.max_rejects.removesuffix("%")) * rows_read / 100


def _added_column(name: str, given: Any) -> AddedColumn:
    if not isinstance(given, Mapping | list):
        return AddedColumn(constant=given)
    if isinstance(given, Mapping) and "from" in given and "constant" not in given:
        with suppress(msgspec.ValidationError):
            return msgspec.convert(given, AddedColumn)
    raise ValueError(
        f"`add` needs a plain value for {name!r}, or `from` with one of file, line, load and time"
    )
