"""Let a merge's late rows do what they would have done in their turn, where columns differ.

An older row gives the columns and arrays that all newer rows of its key have lacked. An older
deletion clears those that only rows from before it have given.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from psycopg import sql

from headrace.postgres.connection import compose, listed
from headrace.postgres.ledger.row_columns import DIGEST, TIME, RowColumns
from headrace.postgres.modes.base import ChildLink, RowCounts
from headrace.postgres.modes.keyed import KeyedMode
from headrace.postgres.stage import DELETES, POSITION, RowRange, equal_in

# The rows of a range have the same columns, so only a key's newest row and deletion matter.
_FIND_WINNERS = """
    select s.*, not {deletes} and coalesce(d.latest <= {time}, true) as "headrace#counts"
    from (select distinct on ({key}) *,
                 max({time}) filter (where {deletes}) over (partition by {key}) "headrace#deletion"
          from {arrivals} order by {key}, {time} desc, {position} desc) s
    left join (select key_digest, max(deleted_at) as latest from {deletions} d group by 1) d
        on d.key_digest = {digest_of_deletions}
"""

# A winner that is not late gives its columns in the merge itself, which also carries out a deletion
# that is not late.
_FIND_LATE = """
    select position as {position}, given as "headrace#given", is_late as "headrace#late",
           gives as "headrace#gives", clears as "headrace#clears"
    from (select {position} as position, max(e.newest) > {time} as is_late,
                 case when "headrace#counts" then {own} else {none} end as own,
                 bit_or(e.columns) as given,
                 bit_or(case when e.newest > {time} then e.columns else {none} end) as newer,
                 bit_or(case when e.newest <= "headrace#deletion" then e.columns else {none} end)
                     as deleted,
                 bit_or(case when e.newest > "headrace#deletion" then e.columns else {none} end)
                     as since_deleted
          from {winners} s join {entries} e on e.key_digest = {digest}
          group by {position}, {time}, "headrace#deletion", "headrace#counts"
          having max(e.newest) > least({time}, "headrace#deletion")) keys,
    lateral (select case when is_late then own & ~newer else {none} end,
                    deleted & ~since_deleted & ~(own & ~newer)) effect (gives, clears)
    where gives | clears <> {none}
"""

_FILL = """
    with updated as (
        update {table} t set ({names}) = row({values})
        from ({rows} s join {late} using ({position})) s where {equal} and {differs}
        returning s.{position}, "headrace#late") {forget_skipped}
    select count(distinct {position}) from updated where "headrace#late"
"""
# A row that a trigger turns away has given nothing.
_FORGET_SKIPPED = """
    , skipped as (delete from {winners} where {position} in (
        select s.{position} from ({rows} s join {late} using ({position})) s
        join {table} t on {equal} where {differs}
        except select {position} from updated))
"""

# Children that no row has given were put there by someone else, and so they stay.
_LIST_PARENTS = """
    insert into {parents}
    select {array}, {position}, {key}, case when {gives} then {time} else "headrace#deletion" end
    from {winners} s join {late} using ({position}) where {clears} or {gives} and {given}
    union all
    select {array}, {position}, {key}, {time} from {winners} s join {late} using ({position})
    where {gives} and not {given} and not exists (select from {child} t where {its_child})
"""

_FORGET_DELETED = """
    delete from {entries} e using {winners} s
    where e.key_digest = {digest} and e.newest <= "headrace#deletion"
"""

# An entry is of no use once newer ones have all its columns.
_USEFUL_ENTRIES = """
    (select key_digest, newest, columns, case when newer is null then hashes end as hashes,
            count(*) over (partition by key_digest) as entries
     from (select *, bit_or(columns) over (
                         partition by key_digest order by newest desc
                         rows between unbounded preceding and 1 preceding) as newer
           from {entries}) e
     where newer is null or columns & newer <> columns)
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
                          select '' as "headrace#array", 0::int8 as {position}, {key},
                                 {newest} as {time} from {table} with no data"""
            parts = {"position": POSITION, "key": listed(mode.key), "table": mode.target.sql}
            parts |= {"newest": sql.Identifier(self.row_columns.record.newest), "time": TIME}
            mode.transaction.queue(compose(template, parents=self._parents, **parts))

    def leaves_all_rows_whole(self, rows: RowRange) -> bool:
        """Whether these rows, which are all of the load, give every stored row every column."""
        mode, record = self.mode, self.row_columns.record
        if not rows.given.issuperset(record.columns):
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

    def merge(self, rows: RowRange, merge_the_others: Callable[[], RowCounts]) -> RowCounts:
        """The merge counts each late row as superseded, even one that has changed a stored row."""
        with self.row_columns.writing(rows, self.mode.is_current) as arrivals:
            updated = self._apply(rows, arrivals)
            counts = merge_the_others()
        counts.update(rows_updated=updated, rows_superseded=-updated)
        return counts

    def _apply(self, rows: RowRange, arrivals: sql.Identifier) -> int:
        mode, row_columns, transaction = self.mode, self.row_columns, self.mode.transaction
        parts: dict[str, sql.Composable] = {
            "arrivals": arrivals,
            "entries": row_columns.entries,
            "position": POSITION,
            "key": listed(mode.key),
            "digest": DIGEST,
            "time": TIME,
            "deletes": DELETES,
            "own": row_columns.bits(rows.given),
            "none": row_columns.bits(()),
        }
        parts["winners"] = mode.work_tables.fill("winners", self._find_winners(parts))
        parts["late"] = mode.work_tables.fill("late", compose(_FIND_LATE, **parts))
        updated = self._fill(rows, parts)
        transaction.queue(
            *(self._list_parents(array, parts) for array in self.arrays),
            compose(_FORGET_DELETED, **parts),
            row_columns.add(compose('{winners} where "headrace#counts"', **parts), rows),
        )
        return updated

    def _fill(self, rows: RowRange, parts: dict[str, sql.Composable]) -> int:
        mode = self.mode
        if not (values := self._values(rows)):
            return 0
        parts = parts | {
            "table": mode.target.sql,
            "names": listed(values),
            "values": listed(values.values()),
            "rows": rows.query,
            "equal": equal_in(mode.key),
            "differs": mode.differs(values),
        }
        forget = compose(_FORGET_SKIPPED if mode.target.facts.has_triggers else "", **parts)
        return int(mode.transaction.rows(compose(_FILL, forget_skipped=forget, **parts))[0][0])

    def _find_winners(self, parts: Mapping[str, sql.Composable]) -> sql.Composed:
        known = self.mode.deleted_keys
        template = "(select {digest} as key_digest, {time} as deleted_at from {arrivals} limit 0)"
        return compose(
            _FIND_WINNERS,
            deletions=known.query if known else compose(template, **parts),
            digest_of_deletions=known.digest if known else DIGEST,
            **parts,
        )

    def _conditions(self, name: str) -> dict[str, sql.Composable]:
        has = self.row_columns.has
        return {word: has(f'"headrace#{word}"', name) for word in ("gives", "given", "clears")}

    def _values(self, rows: RowRange) -> dict[str, sql.Composed]:
        row_columns, values = self.row_columns, {}
        for name in filter(row_columns.is_a_column, row_columns.record.columns):
            fill = "when {gives} then {new}" if name in rows.values else ""
            values[name] = compose(
                f"case {fill} when {{clears}} then {{default}} else {{old}} end",
                new=sql.Identifier("s", name),
                old=sql.Identifier("t", name),
                default=self.mode.target.default_of(name),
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
        """A query of each late row whose elements, if any, count: its position, key and time."""
        return compose(
            'select {position}, {key}, {time} from {parents} where "headrace#array" = {array}',
            position=POSITION,
            key=listed(self.mode.key),
            time=TIME,
            parents=self._parents,
            array=array,
        )

    def finish(self) -> None:
        useful = compose(_USEFUL_ENTRIES, entries=self.row_columns.entries)
        self.row_columns.keep(useful, is_needed=sql.SQL("entries > 1"))
