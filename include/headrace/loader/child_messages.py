"""Make what is said about a child table name its columns as the options do, by their path.

A child table is planned and written like any other, by code that knows only its own columns.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from headrace.batch import Batch
from headrace.errors import Refused, quoted
from headrace.options import Options
from headrace.schema.plan import Plan
from headrace.schema.planner import Planner
from headrace.schema.table import ColumnType, TableDefinition

_BEFORE_A_NAME = re.compile(r"""\b(?:column|key|both|source's) (?=")"|(?<=" beside )\"""")
_SECOND_OF_BOTH = re.compile(r'\bboth "[^"]*" and "')
_OPTION_FOR_COLUMNS = re.compile("`(types|formats|rename|exclude|columns|children)`")


def with_path(message: str, path: str) -> str:
    prefix = quoted(f"{path}.")[1:-1]
    for pattern in (_SECOND_OF_BOTH, _BEFORE_A_NAME):
        message = pattern.sub(lambda found: found[0] + prefix, message)
    return message


@contextmanager
def naming_by_path(path: str) -> Iterator[None]:
    """For refusals about the table at `path`. Those about the main table stay as they are."""
    try:
        yield
    except Refused as error:
        if path and _OPTION_FOR_COLUMNS.search(str(error)):
            problem = with_path(error.problem, path)
            if problem == error.problem:
                error.hint += f" Options name this table's columns with {quoted(path + '.')} first."
            error.problem = problem
            error.args = (error.problem, error.hint)
        raise


class ChildPlanner(Planner):
    def __init__(
        self,
        table: TableDefinition,
        options: Options,
        requested: Mapping[str, ColumnType],
        path: str,
    ) -> None:
        super().__init__(table, options, requested)
        self._path = path

    def register(self, batch: Batch) -> bool:
        with naming_by_path(self._path):
            return super().register(batch)

    def plan(self) -> Plan:
        with naming_by_path(self._path):
            plan = super().plan()
        notes = [
            with_path(note, self._path) if _OPTION_FOR_COLUMNS.search(note) else note
            for note in plan.notes
        ]
        return replace(plan, notes=notes)
