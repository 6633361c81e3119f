"""Which Postgres table an SDK `Table` stands for."""

import hashlib
import re
from typing import Any

from airflow.sdk import Asset, get_current_context
from astro import settings
from astro.table import BaseTable, Metadata, Table

from headrace.airflow.assets import table_asset
from headrace.errors import UsageError

UNNAMED = "_tmp_unnamed"

_PLAIN = r"[^\W\d][\w$]*"
_QUOTED = r'"(?:[^"]|"")+"'
_DOTTED = re.compile(rf"({_PLAIN}|{_QUOTED})\.({_PLAIN}|{_QUOTED})")
_random_name = BaseTable._create_unique_table_name


def draw_name(table: BaseTable, prefix: str = "") -> str:
    """A placeholder while the DAG is parsed. The task that uses the table gives the real name."""
    try:
        get_current_context()
    except RuntimeError:
        return UNNAMED
    return str(_random_name(table, prefix))


def temporary_name(dag_id: str, run_id: str, task_id: str, map_index: int, role: str) -> str:
    """The same for every try of a task instance, and different for every other one."""
    digest = hashlib.sha256(repr((dag_id, run_id, task_id, map_index, role)).encode())
    label = re.sub(r"[^a-z0-9]+", "_", task_id.lower())[-30:]
    return f"_tmp_{label}_{digest.hexdigest()[:24]}"


def identifier(text: str, fold: bool = True) -> str:
    """Read a name as SQL does, since the SDK put names into SQL as they were given."""
    if re.fullmatch(_QUOTED, text):
        return text[1:-1].replace('""', '"')
    return text.lower() if fold and re.fullmatch(_PLAIN, text) else text


def address(table: BaseTable, fold: bool = True) -> tuple[str | None, str]:
    """The exact schema, if the table names one, and the exact name."""
    if table.metadata.schema:
        return identifier(table.metadata.schema, fold), identifier(table.name, fold)
    if dotted := _DOTTED.fullmatch(table.name):
        return identifier(dotted[1], fold), identifier(dotted[2], fold)
    return None, identifier(table.name, fold)


def spellings(table: BaseTable) -> list[BaseTable]:
    """With its capitals, as some of the SDK's operators took it, and then as SQL reads it."""
    if (exact := address(table, fold=False)) == address(table):
        return [table]
    schema, name = (part and '"' + part.replace('"', '""') + '"' for part in exact)
    return [changed(table, name=name, metadata=Metadata(schema, table.metadata.database)), table]


def in_schema(table: BaseTable, schema: str | None = None) -> BaseTable:
    """The table, put in `schema` or else the SDK's default one, unless it names its own."""
    if address(table)[0]:
        return table
    metadata = Metadata(schema or settings.POSTGRES_SCHEMA, table.metadata.database)
    return changed(table, metadata=metadata)


def changed(table: BaseTable, **changes: Any) -> BaseTable:
    """A copy, since one `Table` object may be shared by several tasks."""
    fields = ("name", "conn_id", "metadata", "columns", "temp")
    return Table(**{name: getattr(table, name) for name in fields} | changes)


def asset_of(table: BaseTable) -> Asset:
    """The Asset that tasks emit when they write this table, for `schedule=[...]`."""
    if table.temp:
        raise UsageError("A temporary table has no Asset.", "Give the table a name.")
    return table_asset(address(in_schema(table)))
