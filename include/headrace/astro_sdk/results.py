"""What a `run_raw_sql` handler is given: a SQLAlchemy result, as in the SDK."""

from typing import Any

import pandas as pd
import psycopg
from sqlalchemy.engine.result import IteratorResult, SimpleResultMetaData

from headrace.frames import from_result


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
