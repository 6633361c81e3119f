"""SQL for the values that a column already holds when a plan changes its type."""

from psycopg import sql

from headrace.options import Options
from headrace.postgres.connection import compose
from headrace.schema.plan import Plan
from headrace.schema.spellings import NULL_WORDS
from headrace.schema.table import JSONS, TEXTS, TableDefinition

_BLANKS = " \t\r\n"


def new_value(table: TableDefinition, plan: Plan, name: str, options: Options) -> sql.Composable:
    """The USING expression for a column in `plan.retyped`."""
    old, new = table.columns[name].type, plan.columns[name].type
    if name in table.metadata.all_null and new.base not in TEXTS:
        # The column holds only words such as NA. They are NULL in any type but text and JSON.
        template = "to_jsonb({column})::{type}" if new.base in JSONS else "null::{type}"
    elif new.base in TEXTS and old.family == "temporal":
        # The text of a date must not depend on the session's DateStyle.
        template = "replace(to_json({column}) #>> '{{}}', 'T', ' ')::{type}"
    elif (old.base, new.base) == ("date", "timestamptz"):
        template = "({column}::timestamp at time zone {zone})::{type}"
    else:
        template = "{column}::{type}"
    column, type_sql = sql.Identifier(name), sql.SQL(new.sql)
    return compose(template, column=column, type=type_sql, zone=options.timezone)


def holds_value(name: str, options: Options) -> sql.Composable:
    """The condition under which a row shows that a column in `all_null` has been filled since."""
    words = ["", *NULL_WORDS] if options.null_values is None else [""]
    template = "lower(btrim({column}::text, {blanks})) <> all ({words}::text[])"
    return compose(template, column=sql.Identifier(name), blanks=_BLANKS, words=words)
