"""Swap the table's rows for the source's, and keep everything that was built on the table."""

from collections import Counter
from dataclasses import dataclass, field

from psycopg import sql

from headrace.errors import Refused
from headrace.options import Options
from headrace.postgres import indexes
from headrace.postgres.connection import compose
from headrace.postgres.indexes import DroppedIndex
from headrace.postgres.modes.base import Destination, EarlierLoads, Mode, Preparation, RowCounts
from headrace.postgres.slices import Slices
from headrace.postgres.stage import RowRange

# Below this size, dropping and building indexes costs more than it saves.
_BYTES_WORTH_REINDEXING = 4 << 20


@dataclass
class Replace(Mode):
    _dropped_indexes: list[DroppedIndex] = field(default_factory=list)

    @classmethod
    def earlier_loads(cls, options: Options) -> EarlierLoads:
        return EarlierLoads.SLICES_REPLACED if options.within else EarlierLoads.REPLACED

    def can_copy(self) -> bool:
        """Which slices go is known only once all the rows have been seen."""
        return not self.options.within

    def prepare(self, copying: bool) -> Preparation:
        target, transaction = self.target, self.transaction
        if not target.definition.exists:
            return super().prepare(copying)
        self._refuse_to_delete_from_a_view()
        self._refuse_if_referred_to()
        if self.options.within:
            return Preparation(Destination.STAGE)
        # Only COPY FREEZE can follow TRUNCATE without older snapshots finding the table empty.
        if copying and self._may_truncate() and self._blocks_readers():
            counted, _ = transaction.run(
                compose("select count(*) from {table}", table=target.sql),
                compose("truncate {table}", table=target.sql),
            )
            # A trigger or a foreign key might need an index while the rows go in.
            is_large = target.facts.bytes >= _BYTES_WORTH_REINDEXING
            if is_large and target.facts.is_owner and target.rows_stay_in_place:
                self._dropped_indexes = indexes.drop_rebuildable(transaction, target)
            destination, deleted = Destination.FRESH_TABLE, counted.rows[0][0]
        else:
            self._block_writers()
            deleted = transaction.rowcount(compose("delete from {table}", table=target.sql))
            self._refuse_if_rows_remain()
            destination = Destination.TABLE if copying else Destination.STAGE
        return Preparation(destination, Counter(rows_deleted=deleted), emptied=True)

    def before_writing(self, staged: RowRange | None, slices: Slices | None) -> RowCounts:
        if not slices:
            return Counter()
        self._block_writers()
        return self._delete(slices.hold_the_row)

    def finish(self, destination: Destination) -> list[sql.Composed]:
        if self._dropped_indexes:
            indexes.rebuild(self.transaction, self.target, self._dropped_indexes)
        return super().finish(destination)

    def _refuse_if_referred_to(self) -> None:
        if others := self.outside_referrers:
            raise Refused(
                f"{self.target} cannot be replaced, because {', '.join(others)} refers to it.",
                "Merge into it instead.",
            )

    def _blocks_readers(self) -> bool:
        """Rather than wait for a long reader we delete the rows, where DELETE is allowed."""
        facts = self.target.facts
        if facts.may_delete and not facts.needs_replica_identity:
            return self.transaction.try_to_block_readers(self.target.sql)
        self.transaction.block_readers(self.target.sql)
        return True

    def _refuse_if_rows_remain(self) -> None:
        if not (self.target.facts.watches_deletes and self.target.facts.may_select):
            return
        if self.transaction.rows(compose("select from {table} limit 1", table=self.target.sql)):
            raise Refused(
                f"{self.target} cannot be replaced, because a trigger or rule keeps its old rows.",
                "Merge into it with `delete_missing` instead.",
            )

    def _may_truncate(self) -> bool:
        """Whether TRUNCATE is allowed, and nothing would notice that it was not a DELETE."""
        facts = self.target.facts
        allowed = facts.kind == "r" and facts.may_truncate and facts.may_select
        noticed = facts.watches_deletes or facts.referenced_by or facts.publishes_no_truncate
        return allowed and not noticed and not self.options.dry_run
