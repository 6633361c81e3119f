"""Let a merge's late rows do what they would have done in their turn, where columns differ.

An older row gives the columns and arrays that all newer rows of its key have lacked. An older
deletion clears those that only rows from before it have given.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from psycopg import sql

from headrace.postgres.connection import compose, listed
from headrace.postgres.ledger.row_columns import DIGEST, TIME, RowColumns
from headrace.postgres.modes.base import ChildLink, RowCounts
from headrace.postgres.modes.keyed import KeyedMode
from headrace.postgres.stage import DELETES, POSITION, RowRange, equal_in

# The rows of a range have the same columns, so only a key's newest row and deletion matter.
_FIND_WINNERS = """
    create temporary table {winners} on commit drop as
    select *, not ({deletes} or {is_deleted}) as "headrace#counts"
    from (select distinct on ({key}) *,
                 max({time}) filter (where {deletes}) over (partition by {key}) "headrace#deletion"
          from {arrivals} order by {key}, {time} desc, {position} desc) s;
    analyze {winners}
"""
_IS_DELETED = """
    exists (select from {deletions} d where d.key_digest = {digest} and d.deleted_at > s.{time})
"""

# A winner that is not late gives its columns in the merge itself. A deletion before it is then left
# to the merge too, unless it has come after a newer row.
_FIND_LATE = """
    create temporary table {late} on commit drop as
    select position as {position}, given as "headrace#given", is_late as "headrace#late",
           case when is_late then own & ~newer else {none} end as "headrace#gives",
           deleted & ~since_deleted & ~(own & ~newer) as "headrace#clears"
    from (select {position} as position, max(e.newest) > {time} as is_late,
                 not {deletes} and {digest} in ({outdone}) as has_late_deletion,
                 case when "headrace#counts" then {own} else {none} end as own,
                 bit_or(e.columns) as given,
                 bit_or(case when e.newest > {time} then e.columns else {none} end) as newer,
                 bit_or(case when e.newest <= "headrace#deletion" then e.columns else {none} end)
                     as deleted,
                 bit_or(case when e.newest > "headrace#deletion" then e.columns else {none} end)
                     as since_deleted
          from {winners} s join {entries} e on e.key_digest = {digest}
          where "headrace#deletion" is not null or {digest} in (
              select {digest} from {winners} join {entries} e on e.key_digest = {digest}
              where e.newest > {time})
          group by {position}, {digest}, {time}, {deletes}, "headrace#counts") keys
    where is_late or has_late_deletion;
    delete from {late} where "headrace#gives" | "headrace#clears" = {none};
    analyze {late}
"""
_KEYS_OF_OUTDONE_DELETIONS = """
    select {digest} from (
        select *, max({time}) over (partition by {digest} order by {position}) as "headrace#so far"
        from {arrivals} where {digest} in (select {digest} from {arrivals} where {deletes})) s
    where {deletes} and {time} < "headrace#so far"
"""

_FILL = """
    with updated as (
        update {table} t set ({names}) = row({values})
        from ({rows} s join {late} using ({position})) s where {equal} and {differs}
        returning s.{position}, "headrace#late")
    select count(distinct {position}) from updated where "headrace#late"
"""

_LIST_PARENTS = """
    insert into {parents} select {array}, {position}, {key}
    from {winners} s join {late} using ({position})
    where {clears} or {gives} and ({given} or not exists (select from {child} t where {its_child}))
"""

_FORGET_DELETED = """
    delete from {entries} e using {winners} s
    where e.key_digest = {digest} and e.newest <= "headrace#deletion"
"""

# An entry is of no use once newer ones have all its columns, or if it says only what is usual.
_USEFUL_ENTRIES = """
    (select * from (
         select *, count(*) over (partition by key_digest) as entries from (
             select *, bit_or(columns) over (
                 partition by key_digest order by newest desc
                 rows between unbounded preceding and 1 preceding) as newer
             from {united} e) e
         where newer is null or columns & newer <> columns) e
     where entries > 1 or columns <> {usual})
"""

_FIND_ROW_THAT_STAYS = """
    select from {table} t left join {rows} s on {equal}
    where s.{newest} < t.{newest} or {position} is null and {missing_rows_stay} limit 1
"""


@dataclass
class LateRows:
    mode: KeyedMode
    row_columns: RowColumns
    arrays: Mapping[str, ChildLink]  # The tables of the arrays that `row_columns` names.

    def __post_init__(self) -> None:
        mode = self.mode
        self._parents = mode.transaction.temporary_name("late_parents")
        if self.arrays:
            template = """create temporary table {parents} on commit drop as
                          select '' as "headrace#array", 0::int8 as {position}, {key} from {table}
                          with no data"""
            parts = {"position": POSITION, "key": listed(mode.key), "table": mode.target.sql}
            mode.transaction.queue(compose(template, parents=self._parents, **parts))

    def leaves_all_rows_whole(self, rows: RowRange) -> bool:
        """Whether these rows, which are all of the load, give every stored row every column."""
        mode, record = self.mode, self.row_columns.record
        if not (rows.given and rows.given.issuperset(record.columns)):
            return False
        query = compose(
            _FIND_ROW_THAT_STAYS,
            table=mode.target.sql,
            rows=rows.query,
            equal=equal_in(mode.key),
            newest=sql.Identifier(record.newest),
            position=POSITION,
            missing_rows_stay=bool(mode.options.within or not mode.options.delete_missing),
        )
        return not mode.transaction.rows(query)

    def apply(self, rows: RowRange) -> RowCounts:
        """This comes before the rows are merged, which counts each late one as superseded."""
        mode, row_columns, transaction = self.mode, self.row_columns, self.mode.transaction
        parts: dict[str, sql.Composable] = {
            "arrivals": row_columns.recall(rows, mode.is_current),
            "winners": transaction.temporary_name("winners"),
            "late": transaction.temporary_name("late"),
            "entries": row_columns.entries,
            "position": POSITION,
            "key": listed(mode.key),
            "digest": DIGEST,
            "time": TIME,
            "deletes": DELETES,
            "own": row_columns.bits(rows.given or ()),
            "none": row_columns.bits(()),
        }
        transaction.queue(
            compose(_FIND_WINNERS, is_deleted=self._is_deleted, **parts),
            compose(_FIND_LATE, outdone=compose(_KEYS_OF_OUTDONE_DELETIONS, **parts), **parts),
            *(self._list_parents(array, parts) for array in self.arrays),
            compose(_FORGET_DELETED, **parts),
            row_columns.add(compose('{winners} where "headrace#counts"', **parts), rows),
        )
        updated = 0
        if values := self._values(rows):
            statement = compose(
                _FILL,
                table=mode.target.sql,
                names=listed(values),
                values=listed(values.values()),
                rows=rows.query,
                equal=equal_in(mode.key),
                differs=mode.differs(values),
                **parts,
            )
            ((updated,),) = transaction.rows(statement)
        transaction.queue(compose("drop table {arrivals}, {winners}, {late}", **parts))
        return Counter(rows_updated=updated, rows_superseded=-updated)

    @property
    def _is_deleted(self) -> sql.Composable:
        if not (deletions := self.mode.deleted_keys):
            return sql.SQL("false")
        return compose(_IS_DELETED, deletions=deletions.query, digest=deletions.digest, time=TIME)

    def _conditions(self, name: str) -> dict[str, sql.Composable]:
        has = self.row_columns.has
        return {word: has(f'"headrace#{word}"', name) for word in ("gives", "given", "clears")}

    def _values(self, rows: RowRange) -> dict[str, sql.Composed]:
        """A value that no row has given was put there by someone else, and so it stays."""
        target, values = self.mode.target, {}
        for name in self.row_columns.record.columns:
            if name not in self.mode.plan.columns and name not in target.definition.columns:
                continue
            fill = "when {gives} and ({given} or {is_unset}) then {new}"
            values[name] = compose(
                f"""case {fill if name in rows.values else ""}
                         when {{clears}} then {{default}} else {{old}} end""",
                new=sql.Identifier("s", name),
                old=sql.Identifier("t", name),
                default=target.default_of(name),
                is_unset=target.is_unset("t", name),
                **self._conditions(name),
            )
        return values

    def _list_parents(self, array: str, parts: Mapping[str, sql.Composable]) -> sql.Composed:
        child = self.arrays[array]
        return compose(
            _LIST_PARENTS,
            parents=self._parents,
            array=array,
            child=child.target.sql,
            its_child=equal_in(self.mode.key, child.parent_columns),
            **self._conditions(array),
            **parts,
        )

    def parents(self, array: str) -> sql.Composed:
        """A query of the position and key of each late row whose elements, if any, now count."""
        template = 'select {position}, {key} from {parents} where "headrace#array" = {array}'
        key = listed(self.mode.key)
        return compose(template, position=POSITION, key=key, parents=self._parents, array=array)

    def finish(self) -> None:
        row_columns = self.row_columns
        parts = {"united": row_columns.united, "usual": row_columns.usual()}
        row_columns.keep(compose(_USEFUL_ENTRIES, **parts))
