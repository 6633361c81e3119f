"""Send encoded rows with COPY."""

import selectors
from collections.abc import Iterable

from psycopg import sql

from headrace.arrays import Numbers
from headrace.postgres import wire
from headrace.postgres.connection import Connection, compose, listed

_MESSAGE_BYTES = 1 << 20


def copy_rows(
    connection: Connection,
    table: sql.Composable,
    columns: Iterable[str],
    payloads: Iterable[Numbers],
    freeze: bool = False,
) -> int:
    template = "copy {table} ({columns}) from stdin (format binary, freeze {freeze})"
    statement = compose(template, table=table, columns=listed(columns), freeze=freeze)
    cursor, libpq = connection.cursor(), connection.pgconn
    with cursor.copy(statement) as copy, selectors.DefaultSelector() as socket:
        socket.register(libpq.socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
        copy.write(wire.SIGNATURE)
        for payload in payloads:
            for start in range(0, len(payload), _MESSAGE_BYTES):
                if not libpq.put_copy_data(payload[start : start + _MESSAGE_BYTES].data):
                    raise MemoryError
                # Left alone, libpq would queue without limit whatever the server can't take yet.
                while libpq.flush():
                    socket.select()
                    libpq.consume_input()
        copy.write(wire.TRAILER)
    return cursor.rowcount
