"""Read an API again before a load deletes a row on the word of pages that may have shifted.

A record that is deleted during the paging pulls another onto a page that has been read. Often
nothing shows that, so a stored row goes only if two readings in a row lack it.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import compress, islice
from pathlib import Path
from typing import Any

import numpy as np
import psycopg
from msgspec import Raw
from psycopg import sql

from headrace import dotted_paths
from headrace.arrays import Numbers
from headrace.errors import Unavailable
from headrace.loader.inputs.base import Peek
from headrace.options import Options
from headrace.postgres.connection import compose, listed
from headrace.postgres.ledger.state import LedgerState
from headrace.schema import names
from headrace.schema.table import VALID_TO, TableDefinition
from headrace.sources.files import File

_MOST_READINGS = 3
_MOST_FIELDS_TO_TRY = 4
_BLOCK_BYTES = 1 << 20

# The columns that tell rows apart, each with its path in a record. If there are none, each row
# stands for its own number, so that only the counts are compared.
Identity = Mapping[str, str]


def confirmed(
    file: File,
    read_again: Callable[[], File],
    can_combine: Callable[[], bool],
    table: TableDefinition,
    options: Options,
    peek: Peek,
) -> File:
    """Records that leave out no row of the table by mistake. `file` is the first reading.

    `can_combine` says whether the latest reading covers all that an earlier one may have.
    """
    identity, found = _identify(file, table, options)
    stored = peek(partial(_stored, identity=identity, options=options))
    if stored is not None and np.isin(stored, found).all():
        return file
    for _ in range(_MOST_READINGS - 1):
        earlier, found_earlier = file, found
        found = _fetched(file := read_again(), identity)
        is_missed = ~np.isin(found_earlier, found)
        if stored is not None:
            is_missed &= np.isin(found_earlier, stored)
        if not is_missed.any():
            return file
    # A busy API never rests. A field that merely differs in all records may change, and so would
    # let one record pass for two.
    if not (_is_lasting(identity, options) and can_combine()):
        raise Unavailable(
            f"Records of {file.name} went missing in each of {_MOST_READINGS} readings. A deletion "
            "shifts the pages, so rows that still exist might have been deleted with them.",
            "Try again when the data is at rest, or use the API's `cursor` paging. If the records "
            "have no `id`, a merge with a `key` and `delete_missing` works too.",
        )
    with earlier.open() as lines, Path(file.path).open("ab") as out:
        out.writelines(compress(lines, is_missed))
    return replace(file, status=None)  # The file has a new size.


def _is_lasting(identity: Identity, options: Options) -> bool:
    key = [names.find(name, dict.fromkeys(identity, ())) for name in options.key]
    return list(identity) in (["id"], ["uuid"]) or (bool(key) and all(key))


def _identify(file: File, table: TableDefinition, options: Options) -> tuple[Identity, Numbers]:
    """The `key`, or else a field that differs in all records, and its hash in each record."""
    with file.open() as lines:
        first = Raw(lines.readline().strip() or b"{}")
    paths = {names.snake(key): key for key in dotted_paths.members(first)}
    paths |= {name: ".".join(names.header_of(h).path) for h, name in table.metadata.headers.items()}
    paths = {
        name: path
        for name, path in paths.items()
        if name in table.columns and bytes(dotted_paths.find(first, path) or b"{")[:1] not in b"[{"
    }
    columns = dict.fromkeys(paths, ())
    key = [names.find(name, columns) or "" for name in options.key]
    if key and all(key):
        identity = {name: paths[name] for name in key}
        return identity, _fetched(file, identity)
    for name in islice(sorted(paths, key=lambda name: name != "id"), _MOST_FIELDS_TO_TRY):
        found = _fetched(file, {name: paths[name]})
        if len(np.unique(found)) == len(found):
            return {name: paths[name]}, found
    return {}, _fetched(file, {})


def _fetched(file: File, identity: Identity) -> Numbers:
    with file.open() as lines:
        if not identity:
            return np.arange(sum(1 for _ in lines))
        blocks = ([*map(Raw, block)] for block in iter(partial(lines.readlines, _BLOCK_BYTES), []))
        columns = (
            [dotted_paths.find_in_each(b, path) for path in identity.values()] for b in blocks
        )
        return _hashes(row for block in columns for row in zip(*block, strict=True))


def _stored(state: LedgerState, identity: Identity, options: Options) -> Numbers | None:
    """The hash of each row that the table holds, or None if the role may not read them."""
    table = state.target.definition
    if not table.exists:
        return np.arange(0)
    rows: sql.Composable = state.target.sql
    if options.mode == "history" and VALID_TO in table.columns:
        rows += compose(" where {end} is null", end=sql.Identifier(VALID_TO))
    texts = listed(sql.Identifier(name) + sql.SQL("::text") for name in identity)
    try:
        if not identity:
            return np.arange(state.transaction.rows(sql.SQL("select count(*) from ") + rows)[0][0])
        cursor = state.transaction.flushed_connection().cursor()
        query = compose("copy (select {texts} from {rows}) to stdout", texts=texts, rows=rows)
        with cursor.copy(query) as copy:
            return _hashes(copy.rows())
    except psycopg.errors.InsufficientPrivilege:
        return None


def _hashes(rows: Iterable[Iterable[Any]]) -> Numbers:
    """A value that Postgres spells otherwise than the API only costs a second reading."""
    return np.fromiter((hash(tuple(map(str, row))) for row in rows), np.int64)
