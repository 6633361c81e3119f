"""Compare a loaded table with the rows that it should hold."""

import re
from dataclasses import dataclass

import psycopg
from psycopg import Connection

_AS_GOOD = {"int2": "int8", "int4": "int8", "varchar": "text"}


@dataclass(frozen=True)
class Finding:
    mark: str = ""
    detail: str = ""


EXACT, RETYPED, CHANGED, FAILED = "", "†", "✗", "failed"


class Expected:
    """The rows of a query, as a count and a sum of row hashes, so that their order is free."""

    def __init__(self, db: Connection, query: str) -> None:
        self._db = db
        self.types = _types(db, f"({query}) q")
        self._fingerprint = self._hash(f"({query}) q", list(self.types))

    def compare(self, table: str) -> Finding:
        found = _types(self._db, table)
        # Each tool joins the steps of a JSON path in its own way.
        by_letters = {_letters(name): name for name in found}
        if missing := [name for name in self.types if _letters(name) not in by_letters]:
            return Finding(CHANGED, f"no column {', '.join(missing)}")
        names = [by_letters[_letters(name)] for name in self.types]
        retyped = ", ".join(
            f"`{name}` as {found[name]}"
            for name, wanted in zip(names, self.types.values(), strict=True)
            if found[name] != wanted
        )
        try:
            rows, digest = self._hash(table, names)
        except (psycopg.DataError, psycopg.errors.CannotCoerce) as error:
            return Finding(CHANGED, str(error).splitlines()[0])
        if rows != self._fingerprint[0]:
            return Finding(CHANGED, f"{rows:,} rows instead of {self._fingerprint[0]:,}")
        if digest != self._fingerprint[1]:
            return Finding(CHANGED, retyped or "values differ")
        return Finding(RETYPED, retyped) if retyped else Finding()

    def _hash(self, rows: str, names: list[str]) -> tuple[int, int]:
        # 1.50 equals 1.5. Every other value must match bit for bit once it has the right type.
        values = ", ".join(
            f'trim_scale("{name}"::numeric)' if wanted == "numeric" else f'"{name}"::{wanted}'
            for name, wanted in zip(names, self.types.values(), strict=True)
        )
        digest = f"('x' || left(md5(record_send(row({values}))), 8))::bit(32)::int"
        return self._db.execute(f"select count(*), sum({digest}) from {rows}").fetchall()[0]


def _types(db: Connection, rows: str) -> dict[str, str]:
    columns = db.execute(f"select * from {rows} limit 0").description or []
    names = {column.name: db.adapters.types[column.type_code].name for column in columns}
    return {column: _AS_GOOD.get(name, name) for column, name in names.items()}


def _letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())
