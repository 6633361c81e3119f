"""The keys that a load's records have had so far, as a tree, and the columns that they call for."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import msgspec

from headrace.batch import Header, check_width
from headrace.table_hints import ColumnKind, KeyPath, TableHints

# What a struct holds for a key that its object lacks. No decoded value starts with a space.
ABSENT = msgspec.Raw(b" ")
_UNFIT_FOR_A_FIELD = re.compile(r'[\\"\x00-\x1f]')


class KeyNode:
    """One key path. The root stands for the record itself.

    Objects at the path fill the columns of its children, and all other values its own column.
    Where a value goes therefore never depends on what other records hold.
    """

    def __init__(self, hints: TableHints, path: KeyPath = (), parent: "KeyNode | None" = None):
        self.path, self.parent, self._hints = path, parent, hints
        self._root: KeyNode = parent._root if parent else self
        self.leaves = 1  # Only the root keeps count.
        self.children: dict[str, KeyNode] = {}
        self.keeps_whole = bool(path) and hints.keeps_whole(path)
        self.becomes_a_table = hints.becomes_a_table(path)
        # An object that is stored whole still fills those flattened columns that the table has.
        self.is_inside_whole: bool = bool(parent and (parent.keeps_whole or parent.is_inside_whole))
        self.opens_objects = (
            hints.has_columns_under(path) if self.keeps_whole or self.is_inside_whole else True
        )
        self.is_seen = False  # A good record had the key, or the table has a column to clear.
        self.has_values = False  # A good record had the key.
        self.has_other_values = False  # Some record had a value that is not an object or null.
        self.has_empty_objects = False
        self.is_sparse = False  # Each object has few of the children's keys.

    def child(self, key: str, source: str) -> "KeyNode":
        if key not in self.children:
            # Each leaf will be a column. Counting them now refuses a vast record at once.
            self._root.leaves += bool(self.children)
            check_width(self._root.leaves, source)
            self.children[key] = KeyNode(self._hints, (*self.path, key), self)
            self.forget_struct()
        return self.children[key]

    def wants(self, key: str) -> bool:
        """Whether values under this key can have any column."""
        if key in self.children or not (self.keeps_whole or self.is_inside_whole):
            return True
        path = (*self.path, key)
        has_column = self._hints.column_kind(path) is not ColumnKind.MISSING
        return has_column or self._hints.has_columns_under(path)

    def mark_seen(self, source: str) -> None:
        """Note that a record has this key, so that all the table's columns under it are written."""
        if self.is_seen:
            return
        self.is_seen = True
        if self.parent:
            self.parent.mark_seen(source)
            for key in self._hints.known_keys(self.path):
                self.child(key, source).mark_seen(source)
            self.parent.forget_struct()

    def mark_other_values(self) -> None:
        if not self.has_other_values:
            self.has_other_values = True
            self.forget_struct()

    @property
    def is_flattened(self) -> bool:
        return any(child.is_seen for child in self.children.values())

    @property
    def stores_empty_objects(self) -> bool:
        """Whether `{}`, which fills no flattened column, goes to the key's own if it has one."""
        can_be_json = (ColumnKind.MISSING, ColumnKind.NESTED_VALUES)
        return self.has_empty_objects and self._hints.column_kind(self.path) in can_be_json

    @property
    def header(self) -> Header:
        return Header(self.path, flattens=not self.keeps_whole)

    def descendants(self) -> Iterator["KeyNode"]:
        for child in self.children.values():
            if child.is_seen:
                yield child
                yield from child.descendants()

    def has_own_column(self) -> bool:
        if self.is_inside_whole and self._hints.column_kind(self.path) is ColumnKind.MISSING:
            return False
        if self.has_other_values or not self.is_flattened or self._hints.was_loaded(self.path):
            return True
        return self.keeps_whole

    @cached_property
    def struct(self) -> type[msgspec.Struct] | None:
        """A type that the objects here decode into, several times as fast as into dicts.

        It has a field for each child, in order. The field is the child's own struct if that key has
        only ever held objects, so that one pass decodes every level, and otherwise raw JSON.
        """
        is_partial = self.keeps_whole or self.is_inside_whole
        if is_partial or self.is_sparse or any(map(_UNFIT_FOR_A_FIELD.search, self.children)):
            return None
        fields: list[tuple[str, Any, Any]] = [
            (f"f{number}", child.nested_struct | None, False)
            if child.nested_struct
            else (f"f{number}", msgspec.Raw, ABSENT)
            for number, child in enumerate(self.children.values())
        ]
        keys = {field[0]: key for field, key in zip(fields, self.children, strict=True)}
        return msgspec.defstruct(
            "Object", fields, rename=keys, forbid_unknown_fields=True, gc=False
        )

    @cached_property
    def decoder(self) -> msgspec.json.Decoder[Any] | None:
        return msgspec.json.Decoder(self.struct) if self.struct else None

    @property
    def nested_struct(self) -> type[msgspec.Struct] | None:
        """The type of this key's field in its parent's struct, unless that is raw JSON."""
        return self.struct if self.is_flattened and not self.has_other_values else None

    def forget_struct(self) -> None:
        vars(self).pop("struct", None)
        vars(self).pop("decoder", None)
        if self.parent:
            self.parent.forget_struct()
