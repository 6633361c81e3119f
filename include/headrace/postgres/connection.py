"""Open connections, and turn Postgres's errors into ours without leaking the password."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from selectors import EVENT_READ, DefaultSelector
from threading import Timer
from typing import Any

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import TupleRow

from headrace.errors import HeadraceError, Refused, Unavailable, UsageError

Connection = psycopg.Connection[TupleRow]

# A retry may help after a lost connection, a deadlock, a lack of resources, a lock that was not
# free, a shutdown, an I/O error, or a write to a standby that is about to be promoted.
_TRANSIENT_STATES = ("08", "40", "53", "55P03", "57", "58", "25006")
_IDLE_SECONDS = 5
_DEFAULTS = {"connect_timeout": "15", "keepalives_idle": "30", "application_name": "headrace"}


@contextmanager
def connect(dsn: str) -> Iterator[Connection]:
    """An autocommit connection. Postgres errors raised inside the block become ours."""
    connection = _open(dsn)
    try:
        yield connection
    except psycopg.Error as error:
        raise translate(error) from None
    finally:
        connection.close()


class Database:
    """Connects on demand, so that a load can hang up while it waits for a slow source."""

    def __init__(self, dsn: str) -> None:
        self._dsn = dsn
        self._connection: Connection | None = None
        self._timer: Timer | None = None  # It runs while the connection is released.

    def connection(self) -> Connection:
        if self._timer:
            self._stop_timer()
            if self._connection is not None and _was_dropped(self._connection):
                self._hang_up()
        if self._connection is None:
            self._connection = _open(self._dsn)
        return self._connection

    def release(self) -> None:
        """Hang up unless the connection is wanted again soon, since a login takes round trips."""
        self._stop_timer()
        self._timer = Timer(_IDLE_SECONDS, self._hang_up)
        self._timer.start()

    def close(self) -> None:
        self._stop_timer()
        self._hang_up()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()
            self._timer = None

    def _hang_up(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None


def _was_dropped(connection: Connection) -> bool:
    """A server speaks unasked to an idle session only to end it."""
    with DefaultSelector() as selector:
        selector.register(connection.fileno(), EVENT_READ)
        return bool(selector.select(timeout=0))


def _open(dsn: str) -> Connection:
    try:
        given = conninfo_to_dict(dsn)
    except psycopg.Error:
        given = {}
    # libpq's own messages repeat what it could not parse, which may be part of the password.
    address = f"{given.get('host')}{given.get('dbname')}"
    if not given or "@" in address or str(given.get("port", "")).strip("0123456789,"):
        raise UsageError(
            "The database address is not valid.",
            "Write it as postgresql://user:password@host:5432/database, "
            "with special characters in the password percent-encoded.",
        )
    settings = {**_DEFAULTS, **given, "client_encoding": "utf8"}
    try:
        return psycopg.connect(autocommit=True, prepare_threshold=None, **settings)  # type: ignore[arg-type]
    except psycopg.Error as error:
        reason = str(error).strip().splitlines()[0]
        raise Unavailable(
            f"Could not connect to Postgres: {reason}",
            "Check that the server is running, and check the address and login.",
        ) from None


def compose(template: str, **parts: Any) -> sql.Composed:
    """Fill a template of ours. Whatever is not SQL already goes in as a literal."""
    return sql.SQL(template).format(**parts)


def listed(parts: Iterable[str | sql.Composable], separator: str = ", ") -> sql.Composed:
    """Join pieces of SQL. Strings are names."""
    return sql.SQL(separator).join(sql.Identifier(p) if isinstance(p, str) else p for p in parts)


def blames_a_row(error: psycopg.Error) -> bool:
    """Whether a row's value, or a constraint, policy, size limit or trigger, caused the error."""
    by_policy = error.diag.source_function == "ExecWithCheckOptions"
    return by_policy or (error.sqlstate or "").startswith(("22", "23", "54000", "P0"))


def codec_of(connection: Connection) -> str | None:
    """The Python codec of the database's encoding, or None if it stores any character."""
    name = connection.info.parameter_status("server_encoding") or "UTF8"
    if name in ("UTF8", "SQL_ASCII", "EUC_TW", "MULE_INTERNAL"):  # Python lacks the last two.
        return None
    return name.replace("WIN", "cp").replace("KOI8", "koi8_").lower()


def storable(text: str, codec: str | None) -> str:
    """The text with a visible stand-in for each character that the database cannot hold."""
    text = text.replace("\0", "\N{SYMBOL FOR NULL}")
    return text.encode(codec or "utf-8", "backslashreplace").decode(codec or "utf-8")


def describe(connection: Connection) -> str:
    info = connection.info
    return f"{info.dbname} on {info.host}:{info.port}"


def explain(error: psycopg.Error) -> str:
    """Postgres's message and detail, without the statement that caused it."""
    message = error.diag.message_primary or str(error).strip().split("\n")[0]
    detail = error.diag.message_detail
    return f"{message} ({detail.rstrip('.')})" if detail else message


def translate(error: psycopg.Error) -> HeadraceError:
    state = error.sqlstate or ""
    if isinstance(error, psycopg.errors.LockNotAvailable):
        return Unavailable(
            "Another session held a lock on the table for too long.",
            "Try again when it has finished, or raise `lock_timeout`.",
        )
    lost_connection = not state and isinstance(error, psycopg.OperationalError)
    if lost_connection or state.startswith(_TRANSIENT_STATES):
        return Unavailable(f"Postgres was interrupted: {explain(error)}", "Try again.")
    if isinstance(error, psycopg.errors.InsufficientPrivilege):
        return Refused(
            f"Postgres refused: {explain(error)}.",
            "An append needs INSERT, a merge also SELECT and UPDATE, and a replace DELETE. "
            "Only a table's owner can add columns; `new_columns` can leave them out.",
        )
    return Refused(f"Postgres refused: {explain(error)}.", error.diag.message_hint or "")
