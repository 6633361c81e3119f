"""Refuse a table whose stored versions a history's new ones would not fit in with."""

from headrace.errors import Refused, quoted
from headrace.options import Options
from headrace.postgres.catalog import TargetTable
from headrace.postgres.connection import compose, listed
from headrace.postgres.stage import RowRange, equal_in
from headrace.postgres.transaction import LoadTransaction
from headrace.schema.table import VALID_FROM, VALID_TO

_FIND_OPEN_END = """
    select max(valid_to)::text from {table} t where exists (select from {rows} s where {equal})
    group by {key} having max(valid_to) >= '2099-01-01' and count(valid_to) = count(*) limit 1
"""


def refuse_another_clock(target: TargetTable, options: Options) -> None:
    """Versions that were dated in one way cannot be put in order with those dated in another."""
    table = target.definition
    if VALID_FROM not in table.columns or not table.is_ours(VALID_FROM):
        return
    stored = table.columns[VALID_FROM].type
    if not options.newest:
        is_same = stored.base == "timestamptz"
    else:
        newest = table.columns.get(options.newest)
        is_same = newest is not None and stored.base == newest.type.base
    earlier = table.metadata.dated_by
    if earlier is not None and target.facts.has_pages:
        may_be_renamed = bool(earlier and options.newest) and earlier not in table.columns
        is_same = is_same and (may_be_renamed or earlier == (options.newest or ""))
    if not is_same:
        clock = quoted(options.newest) if options.newest else "the time of a load"
        raise Refused(
            f"The versions in {table} were not dated by {clock}, so new ones would not fit in.",
            "Set `newest` as it was for the earlier loads, or keep this history in another table.",
        )


def refuse_open_ends(
    transaction: LoadTransaction, target: TargetTable, rows: RowRange, key: list[str]
) -> None:
    """Other tools end a current version in the year 9999, which we would take for a closed one."""
    table, end = target.definition, target.definition.columns.get(VALID_TO)
    if not end or table.is_ours(VALID_TO) or not end.type.base.startswith(("date", "timestamp")):
        return
    query = compose(
        _FIND_OPEN_END, table=target.sql, rows=rows.query, equal=equal_in(key), key=listed(key)
    )
    for (value,) in transaction.rows(query):
        raise Refused(
            f"{table} has versions that last until {value}, but a history marks its current "
            f"versions with a NULL in {quoted(VALID_TO)}.",
            "Set such ends to NULL, or keep this history in another table.",
        )
