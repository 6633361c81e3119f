"""Keep track of which column each header of each file goes to."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import chain, takewhile

from headrace.batch import Batch, Header
from headrace.errors import Refused, quoted
from headrace.options import Options
from headrace.schema import assignment, names, positions
from headrace.schema.table import TableDefinition


@dataclass
class SourceLayout:
    """The headers that some batches share."""

    headers: tuple[Header, ...]
    source: str  # The first file that has them.
    ordered: bool  # False for the keys of records, whose order means nothing.


class Layouts:
    """Names the headers of each new layout as a later load would, in time linear in their count."""

    def __init__(self, table: TableDefinition, options: Options) -> None:
        self._table, self.options = table, options
        self.by_key: dict[Hashable, SourceLayout] = {}
        self._other_spellings: dict[Header, tuple[Header, ...]] = {}
        # Headers that clean alike, and the first layout to show that they are different columns.
        self._clashes: dict[tuple[Header, ...], SourceLayout] = {}
        self._loaded = assignment.without_old_renames(table.metadata.headers, table.columns)
        self._forget_names()

    def register(self, batch: Batch) -> bool:
        """Name a batch's headers, and say whether any of them is new to its layout."""
        if batch.from_records:
            for header, column in zip(batch.headers, batch.columns, strict=True):
                if column.other_spellings:
                    self._other_spellings[header] = column.other_spellings
        known = self.by_key.get(batch.layout)
        if known and known.headers == batch.headers:
            return False
        layout = known or SourceLayout(batch.headers, batch.source, not batch.from_records)
        layout.headers, self.by_key[batch.layout] = batch.headers, layout
        alike = tuple(chain.from_iterable(assignment.cleaning_alike(batch.headers)))
        is_new_clash = bool(alike) and alike not in self._clashes
        if alike:
            self._clashes.setdefault(alike, layout)
        if known or is_new_clash:
            # A new header can change the name of an older one, and so of any that came since.
            self._forget_names()
            self._name_clashes()
            for key in self.by_key:
                self._name(key)
        else:
            self._name(batch.layout)
        return True

    @property
    def remembered(self) -> dict[str, str]:
        """The columns by `names.header_key`, also for the keys that a reader joined to another."""
        joined = {
            names.header_key(other): self._remembered[names.header_key(header)]
            for header, others in self._other_spellings.items()
            for other in others
            # An element's own `position` has had a suffix added, which its other spellings lack.
            if names.snake(other.text) == names.snake(header.text)
        }
        return self._table.metadata.headers | self._remembered | joined

    def _forget_names(self) -> None:
        self.column_names: dict[Hashable, dict[Header, str]] = {}
        self.headers_of: dict[str, list[Header]] = {}  # By column, in the order first met.
        self._remembered = dict(self._loaded)  # Columns by `names.header_key`.
        self._clashing_columns: list[str] = []
        # The columns of the unnamed headers at the end of each layout, from the last backwards.
        self.unnamed_ends: set[tuple[str, ...]] = set()
        # Each layout is checked against those before it only once.
        self.unchecked: list[Hashable] = []
        self.checked_columns: set[str] = set()

    def mark_checked(self) -> None:
        self.unchecked, self.checked_columns = [], set(self.headers_of)

    def _name_clashes(self) -> None:
        """These are named first, so that the order of the files does not decide."""
        for alike in sorted(self._clashes) if len(self.by_key) > 1 else ():
            layout = self._clashes[alike]
            for header, name in zip(layout.headers, self._assign(layout), strict=True):
                if header in alike:
                    self._remembered[names.header_key(header)] = name
                    self._clashing_columns.append(name)

    def _assign(self, layout: SourceLayout) -> list[str]:
        columns = [*self._table.columns, *self._clashing_columns, *self.headers_of]
        return assignment.assign(
            layout.headers, columns, self._remembered, self.options, layout.ordered
        )

    def _refuse_a_shared_column(self, layout: SourceLayout) -> None:
        """The reader of JSON does this itself, since only it sees which keys a record has."""
        rename, loaded = self.options.rename, self._loaded
        renamed = {n for old in rename for n in names.positions_of(old, layout.headers)}
        holders: dict[str, Header] = {}
        for position, header in enumerate(layout.headers):
            name = loaded.get(names.header_key(header), "")
            if name not in self._table.columns or position in renamed or header.added:
                continue
            if (first := holders.setdefault(name, header)) != header:
                raise Refused(
                    f"{layout.source} has both {quoted(first.text)} and {quoted(header.text)}. "
                    f"Earlier loads had only one of them, and put either in {quoted(name)}.",
                    "Give each of the two its own column in `rename`.",
                )

    def _name(self, key: Hashable) -> None:
        layout = self.by_key[key]
        assigned = self._assign(layout)
        if layout.ordered and not self.options.replaces_table:
            self._refuse_a_shared_column(layout)
        if layout.ordered:
            assigned = positions.apply_renamed_columns(
                layout.source, layout.headers, assigned, self._table, self.options
            )
        self.column_names[key] = dict(zip(layout.headers, assigned, strict=True))
        for header, name in self.column_names[key].items():
            self._remembered[names.header_key(header)] = name
            if header not in self.headers_of.setdefault(name, []):
                self.headers_of[name].append(header)
        last_first = reversed(self.column_names[key].items())
        unnamed = takewhile(lambda pair: pair[0].unnamed, last_first)
        self.unnamed_ends.add(tuple(name for _, name in unnamed))
        self.unchecked.append(key)
