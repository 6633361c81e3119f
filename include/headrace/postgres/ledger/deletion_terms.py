"""Which key and which `newest` a table's remembered deletions go by.

The ledger has only a digest of each deleted key and a value of `newest`, and neither means
anything under other columns.
"""

from headrace.errors import Refused, quoted
from headrace.postgres.connection import compose
from headrace.postgres.ledger.formats import using_the_ledger
from headrace.postgres.transaction import LoadTransaction
from headrace.schema.table import DeletionTerms, TableDefinition

_ANY_DELETION = "select from headrace.deleted_keys where table_id = {id} limit 1"


def settle(
    transaction: LoadTransaction,
    table: TableDefinition,
    wanted: DeletionTerms,
    record_id: int | None,
) -> DeletionTerms:
    """The terms for this load, with the key's columns in the order of the stored digests."""
    stored = table.metadata.deletion_terms
    if stored is None or record_id is None:
        return wanted  # Earlier releases noted no terms, so we take them to be unchanged.
    key = _after_renaming(stored.key, wanted.key, table)
    (newest,) = _after_renaming([stored.newest], [wanted.newest], table)
    has_same_clock = newest == wanted.newest and stored.family in (None, wanted.family)
    if set(key) == set(wanted.key) and has_same_clock:
        return DeletionTerms(key, newest, wanted.family)
    if not has_deletions(transaction, record_id):
        return wanted
    raise Refused(
        f"The ledger remembers deletions from {table} by the key {quoted(', '.join(stored.key))} "
        f"and by {quoted(stored.newest)} as `newest`, so it cannot apply them by other "
        "columns, or by another kind of value.",
        "Set `key` and `newest` as they were. Or forget those deletions, after which an older row "
        f"can bring its key back: DELETE FROM headrace.deleted_keys WHERE table_id = {record_id};",
    )


def has_deletions(transaction: LoadTransaction, record_id: int | None) -> bool:
    with using_the_ledger(transaction.connection):
        return bool(transaction.rows(compose(_ANY_DELETION, id=record_id)))


def _after_renaming(stored: list[str], wanted: list[str], table: TableDefinition) -> list[str]:
    """A column that is gone was renamed if the table has a wanted one that no load has filled."""
    unfilled = table.columns.keys() - {*table.metadata.headers.values(), *stored}
    gone = [name for name in stored if name not in table.columns]
    new = [name for name in wanted if name in unfilled]
    new_names = dict(zip(gone, new, strict=True)) if len(gone) == len(new) else {}
    return [new_names.get(name, name) for name in stored]
