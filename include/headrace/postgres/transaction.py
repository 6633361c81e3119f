"""The one transaction of a load: its locks, its savepoints and its commit."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from functools import partial
from itertools import count
from typing import NamedTuple, Self

import psycopg
from psycopg import sql
from psycopg.pq import TransactionStatus
from psycopg.rows import TupleRow

from headrace.arrays import Numbers
from headrace.postgres import wire
from headrace.postgres.connection import Connection, compose, listed
from headrace.postgres.copy_writer import LargeMessageWriter

Statement = str | sql.Composable

# A load that is ahead of us is at work and not stuck, so we wait this many times `lock_timeout`.
PATIENCE_WITH_LOADS = 20
# New readers queue behind a request for an exclusive lock, so each request is kept short.
_EXCLUSIVE_WAIT_SECONDS, _EXCLUSIVE_PAUSE_SECONDS = 0.1, 0.4

_LOCK_DEFINITION = """
    begin
    if (select relkind in ('r', 'p') and has_table_privilege(oid, 'insert')
        from pg_class where oid = to_regclass({name})) then
        execute {statement};
    end if;
    end
"""


class StatementResult(NamedTuple):
    rows: list[TupleRow]
    rowcount: int


class CommitState(Enum):
    NOT_SENT = auto()
    SENT = auto()
    CONFIRMED = auto()
    UNKNOWN = auto()  # The connection broke before the server's answer came.


class LoadTransaction:
    """Rolls back when its block ends, unless `commit` was called.

    Statements whose results nobody needs are queued, and travel with the next one that is run.
    That keeps the number of round trips low for a distant server.
    """

    def __init__(self, connection: Connection, lock_timeout: float) -> None:
        self.connection = connection
        self.commit_state = CommitState.NOT_SENT
        self.round_trip_seconds = math.inf  # The quickest that the server has begun a COPY.
        self._lock_timeout = lock_timeout
        self._queued: list[Statement] = []
        self._numbers = count(1)

    def __enter__(self) -> Self:
        self.queue(
            # Each statement must see what the load ahead of us has committed.
            "begin isolation level read committed",
            # If our machine vanishes, the server should notice in a minute and not in two hours.
            "set local tcp_keepalives_idle = 30",
            "set local tcp_keepalives_interval = 10",
            "set local tcp_keepalives_count = 3",
            # Postgres overestimates our catalog queries, and would compile them for nothing.
            "set local jit = off",
            _set_lock_timeout(self._lock_timeout),
        )
        return self

    def __exit__(self, *_: object) -> None:
        if self.commit_state is CommitState.SENT and self.connection.broken:
            self.commit_state = CommitState.UNKNOWN
        if self.connection.info.transaction_status != TransactionStatus.IDLE:
            with suppress(psycopg.Error):  # A failed rollback must not hide the first error.
                self.connection.rollback()

    @property
    def is_usable(self) -> bool:
        """False after an error that no savepoint has undone."""
        return self.connection.info.transaction_status == TransactionStatus.INTRANS

    def queue(self, *statements: Statement) -> None:
        self._queued += statements

    def run(self, *statements: Statement) -> list[StatementResult]:
        """Send these statements behind the queue in one round trip, and return their results."""
        queued, self._queued = self._queued, []
        parts = [
            sql.SQL(part) if isinstance(part, str) else part for part in (*queued, *statements)
        ]
        if not parts:
            return []
        cursor = self.connection.execute(sql.SQL(";\n").join(parts))
        results = [
            StatementResult([] if each.description is None else each.fetchall(), each.rowcount)
            for each in cursor.results()
        ]
        return results[len(results) - len(statements) :]

    def rows(self, statement: Statement) -> list[TupleRow]:
        return self.run(statement)[0].rows

    def rowcount(self, statement: Statement) -> int:
        return self.run(statement)[0].rowcount

    def flushed_connection(self) -> Connection:
        """The connection with nothing left in the queue, for code that uses psycopg itself."""
        self.run()
        return self.connection

    def copy(
        self,
        table: sql.Composable,
        columns: Iterable[str],
        payloads: Iterable[Numbers],
        freeze: bool = False,
    ) -> int:
        """Send rows that `wire.encode` made, and return how many the table took."""
        template = "copy {table} ({columns}) from stdin (format binary, freeze {freeze})"
        statement = compose(template, table=table, columns=listed(columns), freeze=freeze)
        cursor = self.flushed_connection().cursor()
        asked_at = time.monotonic()
        with cursor.copy(statement, writer=LargeMessageWriter(cursor)) as copy:
            self.round_trip_seconds = min(self.round_trip_seconds, time.monotonic() - asked_at)
            copy.write(wire.SIGNATURE)
            for payload in payloads:
                copy.write(payload.data)
            copy.write(wire.TRAILER)
        return cursor.rowcount

    def temporary_name(self, purpose: str) -> sql.Identifier:
        return sql.Identifier("pg_temp", f"headrace_{purpose}_{next(self._numbers)}")

    def mark(self) -> Callable[[], None]:
        """Set a savepoint, and return the function that rolls back to it."""
        return partial(self._roll_back_to, self._set_savepoint())

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Undo the block's statements if it raises, and leave the transaction usable."""
        name = self._set_savepoint()
        try:
            yield
        except Exception:
            self._roll_back_to(name)
            raise
        self.queue(compose("release {name}", name=name))

    def _set_savepoint(self) -> sql.Identifier:
        name = sql.Identifier(f"headrace_{next(self._numbers)}")
        self.queue(compose("savepoint {name}", name=name))
        return name

    def _roll_back_to(self, name: sql.Identifier) -> None:
        # Whatever is still queued is sent first, since the savepoint itself may be among it.
        with suppress(psycopg.Error):
            self.run()
        with suppress(psycopg.Error):  # If the connection is lost, the first error says why.
            self.run(compose("rollback to {name}; release {name}", name=name))

    def lock_names(self, names: Iterable[str]) -> None:
        """Wait for other loads that use these names, which need not exist yet.

        Every load takes its locks in the same order, so that two loads cannot deadlock.
        """
        template = "select pg_advisory_xact_lock(hashtextextended({name}, 0))"
        self.queue(_set_lock_timeout(self._lock_timeout * PATIENCE_WITH_LOADS))
        self.queue(*(compose(template, name=f"headrace {name}") for name in sorted(names)))
        self.queue(_set_lock_timeout(self._lock_timeout))

    def lock_definition(self, name: str) -> None:
        """Keep others from altering the table between our reading it and our writing to it."""
        body = compose(_LOCK_DEFINITION, name=name, statement=f"lock {name} in row exclusive mode")
        self.queue(compose("do {body}", body=body.as_string(self.connection)))

    def block_writers(self, table: sql.Composable) -> None:
        self.queue(compose("lock table {table} in share row exclusive mode", table=table))

    def try_to_block_readers(self, table: sql.Composable) -> bool:
        """Take the exclusive lock, unless a reader keeps it from us for more than a moment."""
        try:
            self._request_exclusive_lock(table)
        except psycopg.errors.LockNotAvailable:
            if not self.is_usable:
                raise
            return False
        return True

    def block_readers(self, table: sql.Composable) -> None:
        """Take the exclusive lock, and let new readers pass while we wait for a long one."""
        deadline = time.monotonic() + self._lock_timeout
        while time.monotonic() + _EXCLUSIVE_PAUSE_SECONDS < deadline:
            if self.try_to_block_readers(table):
                return
            time.sleep(_EXCLUSIVE_PAUSE_SECONDS)
        self._request_exclusive_lock(table)

    def _request_exclusive_lock(self, table: sql.Composable) -> None:
        # This first lock holds up no reader, and its longer wait makes autovacuum give way.
        self.block_writers(table)
        with self.savepoint():
            self.run(
                _set_lock_timeout(min(_EXCLUSIVE_WAIT_SECONDS, self._lock_timeout)),
                compose("lock table {table} in access exclusive mode", table=table),
                _set_lock_timeout(self._lock_timeout),
            )

    def commit(self, *last: Statement) -> list[StatementResult]:
        """Run the `last` statements and commit, in one round trip."""
        self.commit_state = CommitState.SENT
        *results, _ = self.run(*last, "commit")
        self.commit_state = CommitState.CONFIRMED
        return results


def _set_lock_timeout(seconds: float) -> sql.Composed:
    return compose("set local lock_timeout = {ms}", ms=max(int(seconds * 1000), 1))
