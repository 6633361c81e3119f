"""What a reader needs to know about the target table in order to flatten nested objects."""

from collections.abc import Iterable
from enum import Enum, auto

KeyPath = tuple[str, ...]  # The keys that lead from a record to one of its values.


class ColumnKind(Enum):
    """What the table's column for a key can hold."""

    MISSING = auto()
    SINGLE_VALUES = auto()  # Numbers, times and the like.
    TEXT = auto()
    NESTED_VALUES = auto()  # JSON or a Postgres array.


class TableHints:
    """The answers when there is no table. `schema.nesting.hints_for` gives those of a real one."""

    def keeps_whole(self, path: KeyPath) -> bool:
        """Whether an object at this path is stored whole, in the key's own column."""
        return False

    def becomes_a_table(self, path: KeyPath) -> bool:
        """Whether an array's elements will be read as records, and so need no check beforehand."""
        return False

    def column_kind(self, path: KeyPath) -> ColumnKind:
        return ColumnKind.MISSING

    def has_columns_under(self, path: KeyPath) -> bool:
        """Whether the table has flattened columns of the object at this path."""
        return False

    def was_loaded(self, path: KeyPath) -> bool:
        """Whether earlier loads wrote the key's own column, so that this one must write it too."""
        return False

    def known_keys(self, path: KeyPath) -> list[str]:
        """The keys under this path whose columns earlier loads wrote."""
        return []

    def share_a_column(self, first: KeyPath, second: KeyPath) -> bool:
        """Whether a load with only the second key would fill the column of the first."""
        return False

    def superseded(self, earlier: Iterable[KeyPath], present: Iterable[KeyPath]) -> set[KeyPath]:
        """Those of the `earlier` paths whose column is written under another spelling of the key.

        Once `createdAt` has become `created_at`, clearing the old key would call for a new column.
        """
        return set()


class _FlattenNothing(TableHints):
    def keeps_whole(self, path: KeyPath) -> bool:
        return True


NO_TABLE = TableHints()
FLATTEN_NOTHING: TableHints = _FlattenNothing()
