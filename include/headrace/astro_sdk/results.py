"""What a `run_raw_sql` handler is given: a SQLAlchemy result, as in the SDK."""

from typing import Any

import pandas as pd
import psycopg
from psycopg.adapt import Buffer
from psycopg.types.json import set_json_loads
from psycopg.types.string import TextLoader
from sqlalchemy.engine.result import IteratorResult, SimpleResultMetaData

from headrace.frames import IntervalLoader, exact_json, from_result
from headrace.postgres.connection import Connection


class _IntervalOrText(IntervalLoader):
    def load(self, data: Buffer) -> Any:
        try:
            return super().load(data)
        except psycopg.DataError:
            return bytes(data).decode()


def exact_cursor(connection: Connection) -> psycopg.Cursor[Any]:
    """Its values are not rounded, and are of types that can be passed between tasks."""
    cursor = connection.cursor()
    cursor.adapters.register_loader("interval", _IntervalOrText)
    set_json_loads(exact_json, cursor)
    for info in cursor.adapters.types:
        if info.name.endswith(("range", "inet", "cidr")):
            cursor.adapters.register_loader(info.oid, TextLoader)
    return cursor


class Result(IteratorResult[Any]):
    def __init__(self, cursor: psycopg.Cursor[Any]) -> None:
        while cursor.nextset():  # Of several statements, the last one gives the result.
            pass
        self.cursor = cursor
        self.rowcount = cursor.rowcount
        self.returns_rows = cursor.description is not None
        self.is_empty = not self.returns_rows or cursor.rowcount == 0
        names = [column.name for column in cursor.description or ()]
        super().__init__(SimpleResultMetaData(names), iter(cursor if self.returns_rows else ()))

    def as_list(self) -> list[list[Any]] | None:
        return [list(row) for row in self] if self.returns_rows else None

    def as_frame(self) -> pd.DataFrame | None:
        return from_result(self.cursor) if self.returns_rows else None
