"""Merge a child table, after moving each stored row to the place that its element has now.

A place is a parent and a position. An element is known by a unique key of the table, and without
one by all its values, and then by its inner arrays. A table in which nobody could tell one row from
another is merged by place.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import psycopg
from psycopg import sql

from headrace.errors import Refused, quoted
from headrace.postgres.connection import compose, listed
from headrace.postgres.modes.base import ChildLink, Destination, RowCounts
from headrace.postgres.modes.child_rows import ChildRows, equal_rows
from headrace.postgres.modes.inner_arrays import INNER, InnerArrays
from headrace.postgres.modes.merge import Merge
from headrace.postgres.slices import Slices
from headrace.postgres.stage import CHILD_BITS, POSITION, RowRange, equal_in

# `old` has the stored rows, and `new` the staged ones, at the places whose element is not the same.
# In `old`, the position is that of the staged row for its place, and `to` that of its own element.
# A row `lends` if rows beneath it must outlive it, since their elements may be under another now.
_FIND_DISPLACED = """
    create temporary table {old} on commit drop as
    select {stored_place}, {position}, null::int8 as "headrace#to", {stored_facts},
           {holds_more} as "headrace#holds", {lends} as "headrace#lends"
    from (select * from {table} t {with_stored_inner} where {in_slices}) t
    full join (select * from {rows} s {with_staged_inner}) s on {equal}
    where ({equal} and {is_same}) is not true;
    create temporary table {new} on commit drop as
    select {key}, {position}, {staged_facts} from (select * from {rows} s {with_staged_inner}) s
    where {position} in (select {position} from {old});
    delete from {old} where {first_key} is null;
    analyze {old}, {new}
"""

# Elements that are alike are paired in their order. A row whose other unique values change is
# rather written anew, since updated rows would run into each other's values.
_PAIR = """
    update {old} o set "headrace#to" = s.{position}
    from (select ctid as "headrace#row", *, {rank} from {old} where "headrace#to" is null) t
    join (select *, {rank} from {new} s where {is_unpaired}) s
         using ({scope}, "headrace#rank")
    where o.ctid = "headrace#row" and {applies}
          and (t."headrace#holds" or t."headrace#unique" = s."headrace#unique");
    analyze {old} ("headrace#to")
"""
_RANK = 'row_number() over (partition by {scope} order by {key}) as "headrace#rank"'
_IS_UNPAIRED = 'not exists (select from {old} o where o."headrace#to" = s.{position})'

# A row with no identity and no like element may have changed, or have given way to another.
# So may one whose identity a trigger could have rewritten as it was stored.
_SUM_UP = """
    select (select count(*) from {old} s where {is_gone}),
           count(*) filter (where "headrace#lends" and {is_gone}), count("headrace#to"), (
        select concat_ws(', ', {key}) from {old} t
        where "headrace#to" is null and "headrace#holds" and exists (
            select from {new} s where {same_parent} and {is_unpaired}
            and (not t."headrace#identified" or {has_triggers} and s.{position} = t.{position}))
        order by {key} limit 1)
    from {old} s
"""

# Where nothing depends on the answer, such a row stays for the new element at its place.
_IS_GONE = """
    "headrace#to" is null and ("headrace#identified" or {position} is null or not {is_unpaired})
"""
_GOES_NOW = """
    exists (select from {old} s where {is_its_row} and {is_gone} and not "headrace#lends")
"""

# Rows first go to spare positions, since a unique index would not let two of them change places.
# One that is gone but lends has no new position, and waits at its spare one until the end.
_LIST_MOVES = """
    create temporary table {moves} on commit drop as
    select {stored_place}, t."headrace#element", s.{position}, {new_place},
           (greatest((select max({last}::int8) from {table} t where {in_slices}),
                     (select max({last}::int8) from {new}))
            + row_number() over (partition by {new_parent}))::{position_type} as "headrace#spare"
    from (select * from {old} s
          where "headrace#to" is not null or "headrace#lends" and {is_gone}) t
    left join {new} s on s.{position} = "headrace#to"
    where ({equal}) is not true;
    analyze {moves}
"""

# The merge counts the others as it updates their values.
_COUNT_ONLY_MOVED = """
    select count(*) filter (where not {differs}) from {rows} s join {table} t on {equal}
    where {position} in (select {position} from {moves})
"""

Parts = dict[str, sql.Composable]


@dataclass
class ChildMerge(Merge):
    """Its key is a row's place, which ends with the position in the array."""

    descendants: Sequence["ChildMerge"] = ()  # In the order of `children`.
    _delete_lenders: sql.Composable | None = field(default=None, init=False)

    @cached_property
    def rows(self) -> ChildRows:
        return ChildRows(self)

    @property
    def follows_elements(self) -> bool:
        """Whether it matters which row an element gets."""
        family = (self, *self.descendants)
        return self.target.facts.has_pages and any(m.rows.are_more_than_values for m in family)

    def find_new_parents(self, main_key: list[str]) -> sql.Composed | None:
        """A query of the positions of the rows that take a child in use from the main row `t`."""
        own_key, identity, staged = self.options.within, self.rows.identity, self.rows.staged
        if not (staged and self.follows_elements and identity) or {*own_key} <= {*identity}:
            return None
        holds_more, lends = self._uses("c")
        return compose(
            """select s.{position} >> {bits} from {table} c join {rows} s on {same_element}
               where {is_its_child} and not ({stays}) and ({holds_more} or {lends})""",
            position=POSITION,
            bits=CHILD_BITS,
            table=self.target.sql,
            rows=staged.query,
            same_element=equal_rows("c", identity, "s", identity),
            is_its_child=equal_rows("c", own_key, "t", main_key),
            stays=equal_rows("s", own_key, "t", main_key),
            holds_more=holds_more,
            lends=lends,
        )

    def before_writing(self, staged: RowRange | None, slices: Slices | None) -> RowCounts:
        for mode in (self, *self.descendants) if slices and self.follows_elements else ():
            mode.rows.check_references_at_once()
        if not (staged and slices and self.follows_elements):
            return super().before_writing(staged, slices)
        self._block_writers()
        parts = self._parts(staged, slices)
        self._find_displaced(parts)
        self._pair(parts)
        ((gone, lending, paired, unclear),) = self.transaction.rows(compose(_SUM_UP, **parts))
        if unclear:
            raise self._cannot_tell(unclear)
        counts = self._delete(compose(_GOES_NOW, **parts)) if gone > lending else Counter()
        counts["rows_deleted"] += lending
        if paired or lending:
            counts["rows_updated"] = self._move(staged, parts, has_lenders=bool(lending))
        self.transaction.queue(compose("drop table {old}, {new}", **parts))
        return counts

    def finish(self, destination: Destination) -> list[sql.Composed]:
        if self._delete_lenders:
            self.transaction.run(self._delete_lenders)
        return super().finish(destination)

    @property
    def _identity(self) -> list[str]:
        return [name for name in self.rows.identity if name not in self.key]

    @property
    def _unique_values(self) -> list[str]:
        keys = self.target.facts.unique_keys
        return [name for name in self.rows.values if any(name in key for key in keys)]

    def _parts(self, staged: RowRange, slices: Slices) -> Parts:
        old, key = self.transaction.temporary_name("old"), self.key
        is_unpaired = compose(_IS_UNPAIRED, old=old, position=POSITION)
        # A stored position may be NULL, and a table without a unique index may repeat one.
        is_its_row = compose(
            '{parent} and t.{last} is not distinct from s.{last} and {it} = s."headrace#element"',
            parent=equal_in(key[:-1]),
            last=sql.Identifier(key[-1]),
            it=self._element("t"),
        )
        return {
            "table": self.target.sql,
            "rows": staged.query,
            "old": old,
            "new": self.transaction.temporary_name("new"),
            "position": POSITION,
            "key": listed(key),
            "stored_place": _of("t", key),
            "equal": equal_in(key),
            "same_parent": equal_in(key[:-1]),
            "in_slices": slices.hold_the_row,
            "is_its_row": is_its_row,
            "is_unpaired": is_unpaired,
            "has_triggers": sql.Literal(self.target.facts.has_triggers),
            "is_gone": compose(_IS_GONE, is_unpaired=is_unpaired, position=POSITION),
        }

    def _is_identified(self, row: str) -> sql.Composed:
        template = "num_nulls({identity}) = 0" if self._identity else "false"
        return compose(template, identity=_of(row, self._identity))

    def _element(self, row: str) -> sql.Composed:
        return compose(
            "case when {is_identified} then {by_identity} else {by_values} end",
            is_identified=self._is_identified(row),
            by_identity=self.rows.digest(row, self._identity),
            by_values=self.rows.digest(row, self.rows.values),
        )

    def _facts(self, row: str) -> sql.Composed:
        return compose(
            """{element} as "headrace#element", {is_identified} as "headrace#identified",
               {unique} as "headrace#unique", {inner} as "headrace#inner" """,
            inner=self._inner.digest(row),
            element=self._element(row),
            is_identified=self._is_identified(row),
            unique=self.rows.digest(row, self._unique_values),
        )

    @property
    def _inner(self) -> InnerArrays:
        stored = self.target.definition.columns
        if self._identity and all(stored[name].not_null for name in self._identity):
            return InnerArrays(self.key, [])
        return InnerArrays(self.key, [mode.rows for mode in self.descendants if mode.rows.staged])

    def _differs_in(self, names: Iterable[str]) -> sql.Composed:
        return self.differs({name: sql.Identifier("s", name) for name in names})

    def _find_displaced(self, parts: Parts) -> None:
        is_same = compose(
            """case when {is_identified} then not {unique_values}
                    else not {values} and {stored_inner} = {staged_inner} end""",
            is_identified=self._is_identified("t"),
            unique_values=self._differs_in(self._unique_values),
            values=self._differs_in(self.rows.values),
            stored_inner=self._inner.digest("t"),
            staged_inner=self._inner.digest("s"),
        )
        holds_more, lends = self._uses("t")
        self.transaction.queue(
            compose(
                _FIND_DISPLACED,
                stored_facts=self._facts("t"),
                staged_facts=self._facts("s"),
                with_stored_inner=self._inner.join(stored_in=parts["in_slices"]),
                with_staged_inner=self._inner.join(),
                holds_more=holds_more,
                lends=lends,
                is_same=is_same,
                first_key=sql.Identifier(self.key[0]),
                **parts,
            )
        )

    def _uses(self, row: str) -> tuple[sql.Composable, sql.Composable]:
        """The conditions that a stored row holds more than its values, and that it lends."""
        holds_more: list[sql.Composable] = [self.rows.holds_more(row)]
        lends: list[sql.Composable] = [sql.SQL("false")]
        for link, mode in zip(self.children, self.descendants, strict=True):
            beneath = compose(
                "exists (select from {table} d where {equal} and {holds_more})",
                table=link.target.sql,
                equal=equal_rows("d", link.parent_columns, row, self.key),
                holds_more=mode.rows.holds_more("d"),
            )
            # A row that is known wherever it is does not depend on which element is above it.
            is_free = mode.rows.identity and link.parent_columns[-1] not in mode.rows.identity
            (lends if is_free else holds_more).append(beneath)
        return listed(holds_more, " or "), listed(lends, " or ")

    def _pair(self, parts: Parts) -> None:
        """First within each parent, and then across parents as far as the identity reaches."""
        parent = self.key[:-1]
        passes = [(parent, "true")]
        if self._inner.tables:
            passes.insert(0, ([*parent, INNER], 'not t."headrace#identified"'))
        if self._identity and (reach := [n for n in parent if n in self.rows.identity]) != parent:
            passes.append((reach, 't."headrace#identified"'))
        for columns, applies in passes:
            scope = listed([*columns, "headrace#element"])
            rank = compose(_RANK, scope=scope, **parts)
            self.transaction.queue(
                compose(_PAIR, scope=scope, rank=rank, applies=sql.SQL(applies), **parts)
            )

    def _move(self, staged: RowRange, parts: Parts, has_lenders: bool) -> int:
        """Returns how many rows have changed in nothing but their place."""
        key, moves = self.key, self.transaction.temporary_name("moves")
        new_place = [f"headrace#place{number}" for number in range(len(key))]
        spare_place = [*new_place[:-1], "headrace#spare"]
        parent = [compose("coalesce(s.{it}, t.{it})", it=sql.Identifier(n)) for n in key[:-1]]
        named = zip([*parent, sql.Identifier("s", key[-1])], new_place, strict=True)
        list_moves = compose(
            _LIST_MOVES,
            moves=moves,
            new_place=listed(listed(pair, " as ") for pair in named),
            new_parent=listed(parent),
            last=sql.Identifier(key[-1]),
            position_type=sql.SQL(self.plan.columns[key[-1]].type.base_sql),
            **parts,
        )
        paired = compose("(select * from {it} where {to} is not null)", it=moves, to=POSITION)
        is_at_spare = equal_in(spare_place, key)
        self.transaction.queue(
            list_moves,
            self._with_descendants(moves, key, spare_place, parts["is_its_row"]),
            self._with_descendants(paired, spare_place, new_place, is_at_spare),
        )
        if has_lenders:
            template = "delete from {table} t using {moves} s where {it} and {position} is null"
            self._delete_lenders = compose(template, moves=moves, it=is_at_spare, **parts)
        differs = self.differs(self._new_values(staged))
        count = compose(_COUNT_ONLY_MOVED, moves=moves, differs=differs, **parts)
        try:
            return int(self.transaction.rows(count)[0][0])
        except psycopg.errors.CheckViolation as error:
            raise Refused(
                f"A row of {self.target} cannot move with its element, since that would break "
                f"the check {quoted(str(error.diag.constraint_name))}.",
                "Such a row first goes to a spare position after the last, so a check must allow "
                "positions up to twice the length of the array.",
            ) from None

    def _with_descendants(
        self, moves: sql.Composable, start: list[str], end: list[str], is_its_row: sql.Composable
    ) -> sql.Composed:
        """One statement moves them all, so that no foreign key finds them apart."""
        tables = [(ChildLink(self.target, self.key), is_its_row)]
        tables += [(child, equal_in(start, child.parent_columns)) for child in self.children]
        steps = (
            compose(
                "{step} as (update {table} t set ({place}) = row({end}) from {moves} s where {it})",
                step=sql.Identifier(f"step{number}"),
                table=link.target.sql,
                place=listed(link.parent_columns),
                end=_of("s", end),
                moves=moves,
                it=condition,
            )
            for number, (link, condition) in enumerate(tables)
        )
        return compose("with {steps} select", steps=listed(steps))

    def _cannot_tell(self, place: str) -> Refused:
        advice = (
            f"Create a unique index on {quoted(', '.join(self.key[:-1]))} and the columns that "
            "identify an element."
        )
        if self._identity and self.target.facts.has_triggers:
            advice = f"Make sure that no trigger rewrites {quoted(', '.join(self._identity))}."
        return Refused(
            f"The element at ({', '.join(self.key)}) = ({place}) in {self.target} has either "
            "changed or given way to another. That matters, since its row or one beneath it is "
            "referred to, or has a value that this load does not write.",
            f"{advice} If the element is gone, you may delete its row instead.",
        )


def _of(row: str, names: Iterable[str]) -> sql.Composed:
    return listed(sql.Identifier(row, name) for name in names)
