"""What judges a table before a load may commit, such as `checks` and `max_shrink`."""

import re
from decimal import Decimal

import psycopg
from psycopg import sql

from headrace.errors import Refused, quoted
from headrace.postgres.connection import compose, explain, listed
from headrace.postgres.modes.base import Mode, RowCounts
from headrace.postgres.slices import Slices
from headrace.postgres.stage import equal_in
from headrace.schema.table import VALID_FROM, VALID_TO, TableMetadata

_COMPARISON = re.compile(r"(.+?)\s*(?:[<>=!]=?|<>|\sbetween\s)", re.IGNORECASE | re.DOTALL)

SliceSizes = dict[str, int]


class CheckFailed(Refused):
    def __init__(self, problem: str, hint: str, check: str = "") -> None:
        super().__init__(problem, hint)
        self.check = check


def refuse_to_spoil_a_history(mode: Mode, metadata: TableMetadata) -> None:
    """A merge would overwrite every version of a key, and an append would end none."""
    if mode.options.mode == "history" or mode.options.replaces_table:
        return
    ours = metadata.columns.keys() & mode.target.definition.columns.keys()
    from_sources = {*metadata.headers.values(), *mode.plan.columns}
    if {VALID_FROM, VALID_TO} <= ours - from_sources:
        raise Refused(
            f"{mode.target} keeps a history, which `mode` {mode.options.mode} would spoil.",
            f"Set `mode` to history. To give the history up, delete the rows that have a "
            f"{VALID_TO}, and drop that column.",
        )


def refuse_repeated_parents(mode: Mode) -> None:
    """A child row names its parent only by the key, so two parents would share their children."""
    key = mode.plan.key
    is_known_to_be_unique = mode.has_indexed_the_key or mode.target.is_unique_in(key)
    if not mode.children or mode.options.matches_keys or is_known_to_be_unique:
        return
    template = """select concat_ws(', ', {key}) from {table} where num_nulls({key}) = 0
                  group by {key} having count(*) > 1 limit 1"""
    query = compose(template, table=mode.target.sql, key=listed(key))
    for (value,) in mode.transaction.rows(query):
        raise Refused(
            f"Several rows of {mode.target} would have the key {quoted(value)}, "
            "so nothing would tell which of them a child row belongs to.",
            "To keep the last of them, set `mode` to merge. To keep all, name more columns in "
            "`key`, such as ones that `add` takes from the load, the file and the line.",
        )


def run_checks(mode: Mode) -> None:
    """An aggregate of no rows is NULL, which is why that passes in an empty table."""
    for check in mode.options.checks:
        try:
            failed = _first(
                mode, "ok from (select ({it}) from {table}) c (ok) where ok is not true", check
            )
        except (psycopg.ProgrammingError, psycopg.DataError) as error:
            problem = f"The check {quoted(check, 200)} cannot be run: {explain(error)}."
            hint = "A check is a condition, as in: select CONDITION from the table."
            raise CheckFailed(problem, hint, check) from None
        if failed is None:
            continue
        may_be_empty = failed[0] is None or mode.options.allow_empty
        if may_be_empty and _first(mode, "from {table}", check) is None:
            continue
        raise CheckFailed(
            f"The check {quoted(check, 200)} failed{_evidence(mode, check)}.",
            "Correct the source, or change `checks`.",
            check,
        )


def _first(mode: Mode, template: str, condition: str) -> tuple[object, ...] | None:
    query = compose(
        f"select {template} limit 1",
        table=mode.target.sql,
        shown=listed(_shown_columns(mode)),
        it=sql.SQL(f"\n{condition}\n"),
    )
    # A binary result needs the extended protocol, in which a query cannot hold a second statement.
    return mode.transaction.flushed_connection().execute(query, binary=True).fetchone()


def _shown_columns(mode: Mode) -> list[str]:
    """Earlier loads may have stored a column that this one must keep out of its messages."""
    stored = () if mode.options.hides_columns else mode.target.definition.columns
    return [n for n in dict.fromkeys([*stored, *mode.plan.columns]) if n not in mode.plan.dropped]


def _evidence(mode: Mode, check: str) -> str:
    """The row that fails a condition on rows, or else the figure that an aggregate compares."""
    row = (
        "(select to_json(r.*) from (select {shown}) r)::text from {table} where ({it}) is not true"
    )
    attempts = [(" for the row ", row, check)]
    if compared := _COMPARISON.match(check):
        figure = "coalesce(({it})::text, 'NULL') from {table}"
        attempts.append((f": {compared[1]} is ", figure, compared[1]))
    for lead, template, text in attempts:
        try:
            with mode.transaction.savepoint():
                found = _first(mode, template, text)
        except psycopg.Error:
            if not mode.transaction.is_usable:
                raise
        else:
            return f"{lead}{quoted(str(found[0]), 400)[1:-1]}" if found else ""
    return ""


def slice_sizes(mode: Mode, slices: Slices | None) -> SliceSizes:
    if not (slices and mode.options.max_shrink):
        return {}
    query = compose(
        """select concat_ws(', ', {columns}), count(*) from {slices} s
           join {table} t on {equal} and {is_current} group by {columns}""",
        columns=listed(sql.Identifier("s", name) for name in slices.columns),
        slices=slices.table,
        table=mode.target.sql,
        equal=equal_in(slices.columns),
        is_current=mode.is_current,
    )
    return dict(mode.transaction.rows(query))


def limit_shrinking(
    mode: Mode, counts: RowCounts, slices: Slices | None, sizes_before: SliceSizes
) -> None:
    if not (limit := mode.options.max_shrink) or not counts["rows_deleted"]:
        return
    if slices:
        now = slice_sizes(mode, slices)
        sizes = {
            f"The slice {quoted(name)} of {mode.target}": (size, now.get(name, 0))
            for name, size in sizes_before.items()
        }
    elif (lost := counts["rows_deleted"] - counts["rows_inserted"]) > 0:
        template = "select count(*) from {table} t where {is_current}"
        query = compose(template, table=mode.target.sql, is_current=mode.is_current)
        ((size,),) = mode.transaction.rows(query)
        sizes = {str(mode.target): (size + lost, size)}
    else:
        return
    for what, (before, after) in sizes.items():
        if (before - after) * 100 > before * Decimal(limit.removesuffix("%")):
            raise Refused(
                f"{what} would shrink from {before:,} rows to {after:,}, "
                f"which is more than the {limit} that `max_shrink` allows.",
                "Check that the source is complete. If it is, raise `max_shrink` for this load.",
            )
