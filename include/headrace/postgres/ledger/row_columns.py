"""Which columns a key's rows have had, so that an older row can give those that newer ones lacked.

An entry says that at one value of `newest`, the key had a row with certain columns. Those are a
string of bits, in the order of `ColumnRecord.columns`. A stored row without an entry has had all
the columns of its time, so rows that all have the same columns need no entries.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from psycopg import sql

from headrace.postgres import canonical, comparison
from headrace.postgres.catalog import TargetTable
from headrace.postgres.connection import compose, listed
from headrace.postgres.ledger.by_key import rows_of_keys
from headrace.postgres.stage import DELETES, POSITION, RowRange, equal_in
from headrace.postgres.transaction import LoadTransaction
from headrace.postgres.work_tables import WorkTables
from headrace.schema.plan import Plan
from headrace.schema.table import ColumnRecord

DIGEST, TIME = sql.Identifier("headrace#digest"), sql.Identifier("headrace#time")

_CREATE = """
    create temporary table {entries} (
        key_digest uuid, newest {type}, columns varbit, hashes int[], unique (key_digest, newest)
    ) on commit drop;
    create temporary table {recalled} (like {entries}) on commit drop
"""

# OFFSET makes Postgres compute each digest only once.
_ARRIVALS = """
    select s.* from (select {position}, {key}, {digest_of_row} as {digest}, {newest} as {time},
                            {row_deletes} as {deletes}
                     from {rows} s offset 0) s {filter}
"""

# Most rows change no entry: they repeat a current row's time with no new column, or have all the
# columns, as all their key's rows from then on have.
_ONLY_NEWS = """
    left join {table} t on {equal} and t.{newest} = s.{time} and {is_current}
    left join {known} e on (e.key_digest, e.newest) = ({digest}, {time})
    left join (select distinct key_digest from {known}) known on known.key_digest = {digest}
    where {deletes} or exists (select from {entries} e where e.key_digest = {digest}) or case
        when t.{newest} is not null then coalesce(e.columns, {usual_then}) & {own} <> {own}
        else {own} & {usual_then} <> {all} or known.key_digest is not null end
"""

# Entries that are newer than all the stored rows of their key describe rows that are gone. A value
# that someone else has put into a row counts as that row's own, so no older row can change it.
_RECALL = """
    with found as (
        insert into {recalled} select * from {known}
        where key_digest in (select {digest} from {keys} except select key_digest from {recalled})
        returning *)
    insert into {entries} table found;
    analyze {entries};
    delete from {entries} e
    using (select {digest}, max(t.{newest}) as latest
           from {keys} s left join {table} t on {equal} group by 1) s
    where e.key_digest = {digest} and (e.newest <= latest) is not true;
    insert into {entries}
    select distinct on (1, 2) {digest}, t.{newest}, coalesce(e.columns, {usual}) | {put_by_others}
    from {keys} s join {table} t on {equal} and t.{newest} is not null
    left join {entries} e on (e.key_digest, e.newest) = ({digest}, t.{newest})
    order by 1, 2
    on conflict (key_digest, newest) do update set columns = excluded.columns
    where {entries}.columns <> excluded.columns;
    analyze {entries}
"""
_IS_PUT_BY_OTHERS = """
    case when e.hashes[{number}] is null then not {is_unset}
         else e.hashes[{number}] is distinct from {hash} end
"""

_ADD = """
    insert into {entries} as e select distinct {digest}, {time}, {bits} from {arrivals}
    on conflict (key_digest, newest) do update set columns = e.columns | excluded.columns;
    analyze {entries}
"""

_NOTE_VALUES = """
    update {entries} e set hashes = {hashes} from {keys} s join {table} t on {equal}
    where (e.key_digest, e.newest) = ({digest}, t.{newest}) and e.hashes is distinct from {hashes}
"""

_EXTEND = """
    update headrace.row_columns set columns = columns::bit({size}) | {more}
    where table_id = {id} and columns::bit({size}) & {had} = {had}
"""

_SAVE = """
    create temporary table {changed} on commit drop as
    select distinct key_digest from (table {kept} union all table {recalled}) e
    group by key_digest, newest, columns, hashes having count(*) = 1;
    analyze {changed}, {kept};
    delete from headrace.row_columns
    where table_id = {table_id} and key_digest = any(array(
        select key_digest from {recalled} intersect table {changed}));
    insert into headrace.row_columns select {table_id}, key_digest, {as_text}, columns, hashes
    from {kept} join {changed} using (key_digest)
"""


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
        self._work_tables = WorkTables(transaction)
        self.entries = transaction.temporary_name("entries")
        self._parts: dict[str, sql.Composable] = {
            **{name: transaction.temporary_name(name) for name in ("recalled", "kept", "changed")},
            "entries": self.entries,
            "id": sql.Literal(record_id),
            "size": sql.Literal(len(record.columns)),
        }
        transaction.queue(compose(_CREATE, type=sql.SQL(self._type.base_sql), **self._parts))

    def bits(self, columns: Collection[str]) -> sql.Composed:
        digits = "".join(str(int(name in columns)) for name in self.record.columns)
        return compose("{digits}::varbit", digits=digits)

    def has(self, bits: str, name: str) -> sql.Composed:
        """The condition that the string of bits, which is SQL of ours, includes the column."""
        number = self.record.columns.index(name)
        return compose("get_bit({bits}, {number}) = 1", bits=sql.SQL(bits), number=number)

    def usual(self, time: sql.Composable) -> sql.Composed:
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

    def extend(self, had: Collection[str], more: Collection[str]) -> None:
        """Let the stored entries with all of some columns count as having had more."""
        if self.record_id is not None:
            parts = {"had": self.bits(had), "more": self.bits(more)}
            self._transaction.queue(compose(_EXTEND, **parts, **self._parts))

    @contextmanager
    def writing(self, rows: RowRange, is_current: sql.Composable) -> Iterator[sql.Identifier]:
        """Within the block, each stored row of a key that these rows may affect has an entry.

        It gives a temporary table of those rows' position, key, `DIGEST`, `TIME` and `DELETES`.
        """
        transaction, key, newest = self._transaction, self.record.key, self.record.newest
        digest = comparison.digest(self._target, "s", [self._plan.columns[name] for name in key])
        fill = self._work_tables.fill
        parts = self._parts | {
            "known": fill("known", self._in_the_ledger(rows, digest)),
            "table": self._target.sql,
            "rows": rows.query,
            "position": POSITION,
            "key": listed(key),
            "equal": equal_in(key),
            "digest": DIGEST,
            "digest_of_row": digest,
            "time": TIME,
            "newest": sql.Identifier(newest),
            "deletes": DELETES,
            "row_deletes": rows.deletes,
            "is_current": is_current,
            "usual": self.usual(sql.Identifier("t", newest)),
            "usual_then": self.usual(TIME),
            "own": self.bits(rows.given),
            "all": self.bits(self.record.columns),
        }
        # Of a key's several rows, even one that changes no entry may outdo the others.
        parts["filter"] = compose(_ONLY_NEWS if rows.has_distinct_keys else "", **parts)
        parts["arrivals"] = arrivals = fill("arrivals", compose(_ARRIVALS, **parts))
        keys = compose("select distinct {key}, {digest} from {arrivals}", **parts)
        parts["keys"] = fill("keys", keys)
        transaction.queue(compose(_RECALL, put_by_others=self._put_by_others, **parts))
        yield arrivals
        transaction.queue(compose(_NOTE_VALUES, hashes=self._hashes, **parts))

    def _in_the_ledger(self, rows: RowRange, digest: sql.Composable) -> sql.Composed:
        if self.record_id is None:
            return compose("select * from {entries} limit 0", entries=self.entries)
        newest = canonical.from_text(sql.Identifier("newest"), self._type)
        template = "key_digest, {newest} as newest, columns::bit({size}), hashes"
        columns = compose(template, newest=newest, **self._parts)
        return rows_of_keys("row_columns", columns, self.record_id, rows, digest)

    def is_a_column(self, name: str) -> bool:
        """As opposed to an array, or to a column that has been dropped."""
        return name in self._plan.columns or name in self._target.definition.columns

    def _hash(self, name: str) -> sql.Composable:
        if not self.is_a_column(name):
            return sql.SQL("null::int")
        column = self._plan.columns.get(name) or self._target.definition.columns[name]
        text = canonical.as_text(sql.Identifier("t", name), column.type)
        return compose('hashtext({text} collate "C")', text=text)

    @property
    def _hashes(self) -> sql.Composed:
        """Those of the stored row `t` in the columns that its entry `e` lacks, if it has any."""
        template = "case when not {has} then {hash} end"
        hashes = [
            compose(template, has=self.has("e.columns", name), hash=self._hash(name))
            for name in self.record.columns
        ]
        template = "nullif(array[{hashes}], array_fill(null::int, array[{size}]))"
        return compose(template, hashes=listed(hashes), size=len(hashes))

    @property
    def _put_by_others(self) -> sql.Composed:
        """The columns in which the stored row `t` is not as its entry `e` left it."""
        conditions = (
            compose(
                f"({_IS_PUT_BY_OTHERS})::int",
                number=number,
                is_unset=self._target.is_unset("t", name) if self.is_a_column(name) else True,
                hash=self._hash(name),
            )
            for number, name in enumerate(self.record.columns, 1)
        )
        return compose("array_to_string(array[{all}], '')::varbit", all=listed(conditions))

    def add(self, arrivals: sql.Composable, rows: RowRange) -> sql.Composed:
        """The statement that notes the columns of some arrivals from this range."""
        parts = {"digest": DIGEST, "time": TIME, "bits": self.bits(rows.given)}
        return compose(_ADD, entries=self.entries, arrivals=arrivals, **parts)

    def forget(self) -> None:
        """Say that every stored row has had every column, so that later loads need no entries."""
        self.record.earlier, self.record.are_mixed = [], False

    def keep(self, entries: sql.Composable, is_needed: sql.Composable) -> None:
        """Say which entries the ledger is to have. A usual one stays only if it is needed."""
        statement = compose(
            """create temporary table {kept} on commit drop as
               select key_digest, newest, columns, hashes from {useful} e
               where columns <> {usual} or hashes is not null or {is_needed}""",
            useful=entries,
            usual=self.usual(sql.Identifier("newest")),
            is_needed=is_needed,
            **self._parts,
        )
        if not (self._transaction.rowcount(statement) or self.record.earlier or self.record_id):
            self.forget()

    def save(self, table_id: sql.Composable) -> sql.Composed:
        as_text = canonical.as_text(sql.Identifier("newest"), self._type)
        return compose(_SAVE, table_id=table_id, as_text=as_text, **self._parts)
