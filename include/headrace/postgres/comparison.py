"""SQL that tells whether writing a value would change what a table stores."""

from collections.abc import Iterable

from psycopg import sql

from headrace.postgres import canonical
from headrace.postgres.catalog import TargetTable
from headrace.postgres.connection import compose, listed
from headrace.schema.plan import ColumnPlan
from headrace.schema.table import INTEGER_BITS, TEMPORALS

_ONE_SPELLING = {*INTEGER_BITS, *TEMPORALS, "bool", "uuid", "bytea"}


def equal_means_identical(target: TargetTable, column: ColumnPlan) -> bool:
    """False where equal values can be stored differently, as 3.1 and 3.10 are."""
    base = column.type.base
    if base in ("text", "varchar"):
        return column.name not in target.facts.loose_collations
    return base in _ONE_SPELLING or (base == "numeric" and column.type.modifier >= 0)


def is_identified_by_bytes(target: TargetTable, column: ColumnPlan) -> bool:
    """Whether converted values are equal in the table only if their bytes are."""
    return column.type.base != "numeric" and equal_means_identical(target, column)


def digest(target: TargetTable, row: str, columns: Iterable[ColumnPlan]) -> sql.Composed:
    """A uuid that is the same for rows whose values in these columns are equal in the table."""
    texts = []
    for column in columns:
        text = canonical.as_text(sql.Identifier(row, column.name), column.type)
        ignores_case = column.name in target.facts.loose_collations
        texts.append(compose("lower({text})", text=text) if ignores_case else text)
    return compose('md5(row({texts})::text collate "C")::uuid', texts=listed(texts))


def differs(target: TargetTable, column: ColumnPlan, value: sql.Composable) -> sql.Composed:
    """The condition that `value` is not exactly what the row `t` holds in the column."""
    if equal_means_identical(target, column):
        template = "{stored} is distinct from {value}"
    elif column.type.base == "numeric":
        template = "({stored} is distinct from {value} or scale({stored}) <> scale({value}))"
    else:  # This compares bytes, so it also serves types that have no equality, such as json.
        template = "record_image_ne(row({stored}::{type}), row({value}::{type}))"
    stored = sql.Identifier("t", column.name)
    return compose(template, stored=stored, value=value, type=sql.SQL(column.type.sql))
