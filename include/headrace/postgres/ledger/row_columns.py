"""Which columns a key's rows have had, so that an older row can give those that newer ones lacked.

An entry says that at one value of `newest`, the key had a row with certain columns. Those are a
string of bits, in the order of `ColumnRecord.columns`. A stored row without an entry has had all
the columns of its time, so rows that all have the same columns need no entries.
"""

from collections.abc import Collection

from psycopg import sql

from headrace.postgres import canonical, comparison
from headrace.postgres.catalog import TargetTable
from headrace.postgres.connection import compose, listed
from headrace.postgres.stage import DELETES, POSITION, RowRange, equal_in
from headrace.postgres.transaction import LoadTransaction
from headrace.schema.plan import Plan
from headrace.schema.table import ColumnRecord

DIGEST, TIME = sql.Identifier("headrace#digest"), sql.Identifier("headrace#time")
_NEWEST = sql.Identifier("newest")

_CREATE = """
    create temporary table {entries} (key_digest uuid, newest {type}, columns varbit)
    on commit drop;
    create index on {entries} using hash (key_digest);
    create temporary table {recalled} (key_digest uuid, newest text, columns varbit) on commit drop
"""

_LIST_ARRIVALS = """
    create temporary table {arrivals} on commit drop as
    select s.* from (select {position}, {key}, {digest_of_row} as {digest}, {newest} as {time},
                            {row_deletes} as {deletes}
                     from {rows} s offset 0) s {filter};
    analyze {arrivals}
"""

# Most rows change no entry: they repeat a current row's time with no new column, or have all the
# columns, as all their key's rows from then on have. OFFSET above computes each digest only once.
_ONLY_NEWS = """
    left join {table} t on {equal} and t.{newest} = s.{time} and {is_current}
    left join (select key_digest, {typed} as newest, columns from headrace.row_columns
               where table_id = {id}) e on (e.key_digest, e.newest) = ({digest}, {time})
    where {deletes} or exists (select from {entries} e where e.key_digest = {digest}) or case
        when t.{newest} is not null
        then coalesce(e.columns::bit({size}), {usual_then}) & {own} <> {own}
        else {own} & {usual_then} <> {all} or exists (
            select from headrace.row_columns e where (table_id, key_digest) = ({id}, {digest})) end
"""

_RECALL = """
    with found as (
        insert into {recalled}
        select key_digest, newest, columns from headrace.row_columns e
        where table_id = {id} and key_digest in (
            select {digest} from {arrivals} except select key_digest from {recalled})
        returning *)
    insert into {entries} select key_digest, {typed}, columns::bit({size}) from found
"""

# Entries that are newer than all the stored rows of their key describe rows that are gone. With NOT
# EXISTS in place of EXCEPT, Postgres would read the growing table again for each row that it adds.
_MATCH_STORED_ROWS = """
    create temporary table {stored} on commit drop as
    select distinct {digest} as key_digest, t.{newest} as newest
    from {arrivals} s left join {table} t on {equal};
    analyze {stored}, {entries};
    delete from {entries} e
    where key_digest in (select key_digest from {stored}) and not exists (
        select from {stored} t where t.key_digest = e.key_digest and t.newest >= e.newest);
    insert into {entries} select *, {usual} from (
        select * from {stored} where newest is not null
        except select key_digest, newest from {entries}
               where key_digest in (select key_digest from {stored})) t;
    drop table {stored};
    analyze {entries}
"""

_UNITED = """
    (select key_digest, newest, bit_or(columns) as columns from {entries} group by 1, 2)
"""

_EXTEND = """
    update headrace.row_columns set columns = columns::bit({size}) | {more}
    where table_id = {id} and columns::bit({size}) & {had} = {had}
"""

_SAVE = """
    delete from headrace.row_columns e using {recalled} r
    where table_id = {table_id} and (e.key_digest, e.newest) = (r.key_digest, r.newest)
          and not exists (select from {kept} k where {is_same});
    insert into headrace.row_columns select {table_id}, * from {kept} k
    where not exists (select from {recalled} r where {is_same})
"""
_IS_SAME = "(k.key_digest, k.newest, k.columns) = (r.key_digest, r.newest, r.columns)"


class RowColumns:
    """The entries of this load's keys wait in a temporary table, until `StateWriter` saves them."""

    def __init__(
        self,
        transaction: LoadTransaction,
        target: TargetTable,
        plan: Plan,
        record: ColumnRecord,
        record_id: int | None,
    ) -> None:
        """`record_id` is None if the ledger has no entries that still count."""
        self._transaction, self._target, self._plan = transaction, target, plan
        self.record, self.record_id = record, record_id
        self._type = plan.columns[record.newest].type
        self.entries = transaction.temporary_name("entries")
        self._kept = transaction.temporary_name("kept")
        self._parts = {
            "entries": self.entries,
            "recalled": transaction.temporary_name("recalled"),
            "id": record_id,
            "size": len(record.columns),
        }
        transaction.queue(compose(_CREATE, type=sql.SQL(self._type.base_sql), **self._parts))

    def bits(self, columns: Collection[str]) -> sql.Composed:
        digits = "".join(str(int(name in columns)) for name in self.record.columns)
        return compose("{digits}::varbit", digits=digits)

    def has(self, bits: str, name: str) -> sql.Composed:
        """The condition that the string of bits, which is SQL of ours, includes the column."""
        number = self.record.columns.index(name)
        return compose("get_bit({bits}, {number}) = 1", bits=sql.SQL(bits), number=number)

    def extend(self, had: Collection[str], more: Collection[str]) -> None:
        """Let the stored entries with all of some columns count as having had more."""
        if self.record_id is not None:
            parts = {"had": self.bits(had), "more": self.bits(more)}
            self._transaction.queue(compose(_EXTEND, **parts, **self._parts))

    def recall(self, rows: RowRange, is_current: sql.Composable) -> sql.Identifier:
        """Gather the entries of the keys that these rows may affect, one for each stored row too.

        Returns a temporary table of those rows' position, key, `DIGEST`, `TIME` and `DELETES`.
        """
        transaction, key, columns = self._transaction, self.record.key, self._plan.columns
        arrivals = transaction.temporary_name("arrivals")
        parts = self._parts | {
            "arrivals": arrivals,
            "stored": transaction.temporary_name("stored"),
            "table": self._target.sql,
            "rows": rows.query,
            "position": POSITION,
            "key": listed(key),
            "equal": equal_in(key),
            "digest": DIGEST,
            "digest_of_row": comparison.digest(self._target, "s", (columns[n] for n in key)),
            "time": TIME,
            "newest": sql.Identifier(self.record.newest),
            "deletes": DELETES,
            "is_current": is_current,
            "row_deletes": rows.deletes,
            "typed": canonical.from_text(_NEWEST, self._type),
            "usual": self.usual(),
            "usual_then": self.usual(TIME),
            "own": self.bits(rows.given or ()),
            "all": self.bits(self.record.columns),
        }
        # Of a key's several rows, even one that changes no entry may outdo the others.
        parts["filter"] = compose(_ONLY_NEWS if rows.has_distinct_keys else "", **parts)
        recall = [_RECALL] if self.record_id is not None else []
        templates = [_LIST_ARRIVALS, *recall, _MATCH_STORED_ROWS]
        transaction.queue(*(compose(template, **parts) for template in templates))
        return arrivals

    def add(self, arrivals: sql.Composable, rows: RowRange) -> sql.Composed:
        """The statement that notes the columns of some arrivals from this range."""
        template = "insert into {entries} select {digest}, {time}, {bits} from {arrivals}"
        parts = {"digest": DIGEST, "time": TIME, "bits": self.bits(rows.given or ())}
        return compose(template, entries=self.entries, arrivals=arrivals, **parts)

    @property
    def united(self) -> sql.Composed:
        """A subquery of the entries, with one for each key and time."""
        return compose(_UNITED, entries=self.entries)

    def usual(self, time: sql.Composable = _NEWEST) -> sql.Composed:
        """The columns that a stored row of this time has had, if it has no entry."""
        cases = (
            compose(
                "when {time} <= {until} then {bits}",
                time=time,
                until=canonical.from_text(sql.Literal(until), self._type),
                bits=self.bits(columns),
            )
            for until, columns in self.record.earlier
        )
        template = "(case {cases} else {all} end)" if self.record.earlier else "{all}"
        return compose(template, cases=listed(cases, " "), all=self.bits(self.record.columns))

    def forget(self) -> None:
        """Say that every stored row has had every column, so that later loads need no entries."""
        self.record.earlier, self.record.are_mixed = [], False

    def keep(self, entries: sql.Composable) -> None:
        """Say which entries of this load's keys the ledger is to have."""
        statement = compose(
            """create temporary table {kept} on commit drop as
               select key_digest, {text} as newest, columns from {entries} entries""",
            kept=self._kept,
            text=canonical.as_text(_NEWEST, self._type),
            entries=entries,
        )
        if not (self._transaction.rowcount(statement) or self.record.earlier or self.record_id):
            self.forget()

    def save(self, table_id: sql.Composable) -> sql.Composed:
        parts = {"kept": self._kept, "table_id": table_id, "is_same": sql.SQL(_IS_SAME)}
        template = "analyze {kept}, {recalled};" + _SAVE
        return compose(template, **parts, **self._parts)
