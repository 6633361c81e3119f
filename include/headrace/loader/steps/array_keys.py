"""Find the columns that hold a child table's array, under any spelling of its key.

Records may have `a.lines` flat, as `a_lines`, or nested. As with a plain column, these are one key
unless a record has both.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw

from headrace import arrays
from headrace.batch import Batch, Column, Header
from headrace.errors import Refused, quoted
from headrace.loader.steps import hiding, inner_keys
from headrace.loader.steps.inner_keys import DamagedJson, LeadsIntoArray
from headrace.loader.steps.renaming import former_names
from headrace.options import Options
from headrace.schema import names


class ArrayKey(NamedTuple):
    """An array that `children` names, and what the options say about keys that look like it."""

    path: str  # It starts at the parent's row.
    all_arrays: Collection[str]  # The paths of all the parent's child arrays.
    options: Options  # Those of the parent.
    parent_path: str = ""  # Where the parent's rows lie in the source's records.

    def from_record(self, path: str) -> str:
        """A path in the parent's row, as the options spell it."""
        return f"{self.parent_path}.{path}" if self.parent_path else path

    def has_null_holder(self, batch: Batch) -> bool:
        """Whether some row has null for an object around the array: `cart`, for `cart.lines`."""
        holders = [
            path.rsplit(".", n)[0]
            for path in former_names(self.path, self.options) or [self.path]
            for n in range(1, path.count(".") + 1)
        ]
        return any(_has_null_at(holder, batch) for holder in holders)

    def positions(self, headers: Sequence[Header]) -> list[int]:
        """The headers that may mean the array, with the one that is spelled most like it first."""
        rename = self.options.rename
        former = former_names(self.path, self.options)
        exact = [tuple(name.split(".")) for name in former or [self.path]]
        cleaned = {names.snake(name) for name in (self.path, *former)} - {""}
        # A key that has a name or a table of its own is another key.
        others = {*rename, *self.all_arrays} - {*former, self.path}
        if rename.get(self.path, self.path) != self.path:
            others.add(self.path)
        named = [n for name in (*former, self.path) for n in names.positions_of(name, headers)]
        alike = [n for n, header in enumerate(headers) if names.snake(header.text) in cleaned]
        found = [
            n
            for n in dict.fromkeys([*named, *alike])
            if headers[n].path in exact or ".".join(headers[n].path) not in others
        ]
        return sorted(found, key=lambda n: headers[n].path not in exact)


class ArrayColumns:
    """Remembers which keys have turned out to be the array, and which are something else."""

    def __init__(self, key: ArrayKey) -> None:
        self._key = key
        self._joined: set[Header] = set()
        self._apart: set[Header] = set()

    def find(self, batch: Batch) -> list[int]:
        """The positions of the array's columns. No row has a value in more than one of them."""
        candidates = self._key.positions(batch.headers)
        found = candidates[:1]
        # Each row of a CSV file has all of its headers, so those are never one key.
        for position in candidates[1:] if batch.from_records else ():
            header, column = batch.headers[position], batch.columns[position]
            has_value = arrays.present(column.values)
            taken = np.any([arrays.present(batch.columns[n].values) for n in found], axis=0)
            is_plain = has_value.any() and not _any_starts(column, "[{")
            if (has_value & taken).any() or (is_plain and header not in self._joined):
                self._apart.add(header)
            if header not in self._apart:
                found.append(position)
            elif header in self._joined or _any_starts(column, "["):
                raise self._two_keys(batch, header)
        self._joined |= {
            batch.headers[n] for n in found if batch.columns[n].values.null_count < batch.size
        }
        return found

    def _two_keys(self, batch: Batch, other: Header) -> Refused:
        name = quoted(self._key.from_record(".".join(other.path)))
        array = quoted(self._key.from_record(self._key.path))
        return Refused(
            f"{batch.source} has the key {name} beside {array}, and `children` could mean either.",
            f"To keep {name} as a column, give it a name of its own in `rename`.",
        )


def _has_null_at(path: str, batch: Batch) -> bool:
    under = hiding.excluded_positions(path, batch.headers)
    if not batch.from_records:
        under = [n for n in under if names.snake(batch.headers[n].text) == names.snake(path)]
    if not under:
        return False
    is_empty = ~np.any([arrays.present(batch.columns[n].values) for n in under], axis=0)
    if not batch.from_records:
        return bool(is_empty.any())
    # In the columns, a null looks like an absent key. Only the record's text tells them apart.
    paths: inner_keys.Paths = {names.snake(path): []}
    for row in np.flatnonzero(is_empty).tolist():
        if "null" in (record := batch.locate(row).record):
            with suppress(DamagedJson, LeadsIntoArray):
                if inner_keys.value_at(Raw(record), paths) == Raw("null"):
                    return True
    return False


def _any_starts(column: Column, characters: str) -> bool:
    if not pa.types.is_string(column.values.type):
        return False
    return any(pc.any(pc.starts_with(column.values, each)).as_py() for each in characters)
