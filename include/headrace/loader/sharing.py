"""Share each batch of the source among the tables of a load."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from headrace import arrays, dotted_paths
from headrace.arrays import Mask
from headrace.batch import Batch, Place
from headrace.loader.child_messages import naming_by_path
from headrace.loader.family import FamilyMember
from headrace.loader.steps import adding, column_steps, deleting, hiding, marking
from headrace.loader.steps.adding import LoadFacts
from headrace.loader.steps.array_keys import ArrayKey
from headrace.loader.steps.shown_rows import ShownArray, ShownRows
from headrace.loader.table_batch import BatchGroup, TableBatch
from headrace.loader.unmatched import NameTracker
from headrace.postgres.stage import DELETES_NAME, SOURCE_NUMBER_NAME
from headrace.schema import names

if TYPE_CHECKING:
    from headrace.loader.steps.splitting import ArraySplitter, Split


class BatchSharer:
    """Turns each batch of the source into one for each table."""

    def __init__(
        self, members: list[FamilyMember], facts: LoadFacts, numbers_sources: bool
    ) -> None:
        self._members, self._facts, self._options = members, facts, members[0].options
        self._steps = [column_steps(m.state.definition(), m.options, facts) for m in members]
        self.trackers = [NameTracker(m.options, m.path, m.own_arrays) for m in members]
        self._splitters = [_splitter_for(member, members) for member in members[1:]]
        self._hides_columns = any(member.options.hides_columns for member in members)
        # Each source's number, if rows are to be marked with it.
        self.source_numbers: dict[str, int] | None = {} if numbers_sources else None

    @property
    def marks(self) -> list[str]:
        wanted = {
            DELETES_NAME: self._options.deleted_when,
            SOURCE_NUMBER_NAME: self.source_numbers is not None,
        }
        return [name for name, is_wanted in wanted.items() if is_wanted]

    def share(self, batch: Batch) -> BatchGroup:
        group, deletes = [TableBatch(batch)], np.zeros(batch.size, bool)
        if self._options.deleted_when:
            group[0].batch, deletes = marking.deleting_rows(batch, self._options, self._facts)
            group[0].marks[DELETES_NAME] = arrays.from_numpy(deletes)
        if (numbers := self.source_numbers) is not None:
            origins = adding.origins_of(batch)
            own = [numbers.setdefault(source, len(numbers)) for source in origins.sources]
            marks = np.repeat(np.array(own, np.int64), origins.sizes)
            group[0].marks[SOURCE_NUMBER_NAME] = arrays.from_numpy(marks)
        as_read, with_arrays, splits = [batch], [self._run_steps(group, 0)], {}
        table = self._members[0].state.definition()
        group[0].batch = deleting.without_unused_cells(
            group[0].batch, deletes, table, self._options
        )
        for number, splitter in enumerate(self._splitters, 1):
            parent = self._members[number].parent or 0
            splits[number] = split = splitter.split(group[parent], as_read[parent])
            self.trackers[number].see_inside_values(splitter.excluded_in_values)
            group[parent] = split.rest
            group.append(split.child)
            as_read.append(split.child.batch)
            with_arrays.append(self._run_steps(group, number))
        if self._hides_columns:
            main = group[0]
            if splits:  # An array holds its elements' hidden cells.
                main.batch = hiding.showing_only(main.batch, self._shown_positions(0, main.batch))
            main.locate_reject = self._locator(lambda: self._shown(0, with_arrays, splits), deletes)
        return group

    def _run_steps(self, group: BatchGroup, position: int) -> Batch:
        member = self._members[position]
        self.trackers[position].see(group[position].batch)
        with naming_by_path(member.path):
            batch = group[position].batch = self._steps[position](group[position].batch)
        if position:
            own = batch.headers[len(member.position_names) :]
            loaded = member.state.metadata.headers
            new = (header for header in own if names.header_key(header) not in loaded)
            self.trackers[0].see_child(member.path, new)
        return batch

    def _locator(self, show: Callable[[], ShownRows], deletes: Mask) -> Callable[[int], Place]:
        """Spells a rejected row without its hidden cells. No work is done until there is one."""
        shown = cache(show)

        @cache
        def still_deletes() -> Mask:
            batch, positions = shown().batch, shown().positions
            hidden = set(range(len(batch.headers))).difference(positions)
            visible = hiding.without_columns(batch, hidden)
            return marking.deleting_rows(visible, self._options, self._facts)[1]

        def locate(row: int) -> Place:
            place = shown().locate(row)
            # Loaded again without its mark, the row would write the key that it is to delete.
            return place.without_record() if deletes[row] and not still_deletes()[row] else place

        return locate

    def _shown(self, number: int, batches: list[Batch], splits: dict[int, "Split"]) -> ShownRows:
        """The rows of one table, with its children's arrays still in them."""
        batch = batches[number]
        positions, rebuilt = set(self._shown_positions(number, batch)), {}
        for child, split in splits.items():
            if self._members[child].parent != number or not split.headers:
                continue
            own = [batch.headers.index(header) for header in split.headers]
            if any(m.options.hides_columns for m in _branch(self._members[child], self._members)):
                elements = self._shown(child, batches, splits)
                rebuilt[own[0]] = ShownArray(elements, split.parent_rows, split.not_split)
                positions.difference_update(own)
            else:
                positions.update(own)
        return ShownRows(batch, sorted({*positions, *rebuilt}), rebuilt)

    def _shown_positions(self, number: int, batch: Batch) -> list[int]:
        member = self._members[number]
        positions = list(range(len(batch.headers)))
        if member.options.columns:
            with naming_by_path(member.path):
                table = member.state.definition()
                positions = hiding.chosen_positions(batch, table, member.options)
        first_own = len(member.position_names)
        return [n for n in positions if n >= first_own and not batch.headers[n].added]


def _branch(member: FamilyMember, members: list[FamilyMember]) -> list[FamilyMember]:
    """A child table, and all those whose arrays lie within its elements."""
    return [each for each in members if dotted_paths.remainder(each.path, member.path) is not None]


def _splitter_for(member: FamilyMember, members: list[FamilyMember]) -> "ArraySplitter":
    # It needs the JSON reader, whose import would slow down every small load of CSV.
    from headrace.loader.steps.splitting import ArraySplitter, HiddenInElements

    reserved = {f"parent_{names.snake(name)}" for name in members[0].options.key}
    parent, branch = members[member.parent or 0], _branch(member, members)
    key = ArrayKey(member.array, parent.own_arrays, parent.options, parent.path)
    excluded = [
        f"{each.path}.{name}".removeprefix(f"{member.path}.")
        for each in branch
        for name in each.options.exclude
    ]
    hidden = HiddenInElements(excluded, any(each.options.hides_columns for each in branch))
    return ArraySplitter(key, list(member.position_names), reserved, member.hints, hidden)
