"""The slice of a file whose path gives every column of `within`, whatever rows it has."""

from msgspec.structs import replace

from headrace.batch import Header
from headrace.loader import run_constants
from headrace.loader.inputs.item_values import as_stored
from headrace.loader.steps.adding import value_from_path
from headrace.options import AddedColumn, Options
from headrace.postgres import slices
from headrace.postgres.ledger.state import LedgerState
from headrace.postgres.slices import SliceName
from headrace.schema import names
from headrace.sources.files import File, reading
from headrace.sources.packing import Damaged, members_of

PathValues = tuple[str, ...]  # One for each column of `within`, as the path spells it.


class PathSlices:
    def __init__(self, state: LedgerState, options: Options) -> None:
        self._state, self._options = state, options
        usable = {
            name: added
            for name, added in options.added_columns.items()
            if added.origin == "file" or added.constant is not None
        }
        found = [names.find(name, dict.fromkeys(usable, ())) for name in options.within]
        # It is empty if the rows have a say in their slice.
        self._columns = {name: usable[name] for name in found if name} if all(found) else {}

    def values_in(self, path: str) -> PathValues | None:
        values = [_value(added, path) for added in self._columns.values()]
        return tuple(map(str, values)) if values and None not in values else None

    def values_of(self, file: File) -> PathValues | None:
        """The members of a zip have paths of their own, which must all agree."""
        if not self._columns or not file.start.is_packed:
            return self.values_in(file.name)
        try:
            with reading(file.name), file.open() as raw:
                found = {self.values_in(each.name) for each in members_of(file.name, raw) or ()}
        except Damaged:
            return self.values_in(file.name)
        return found.pop() if len(found) == 1 else None

    def slices_of(self, file: File) -> set[SliceName]:
        """The file's one slice, or none if it is not known or the table could not hold it."""
        if (values := self.values_of(file)) is None:
            return set()
        table, texts = self._state.definition(), {}
        options = replace(self._options, decimal=".")  # That option describes only the cells.
        for name, value in zip(self._columns, values, strict=True):
            column = names.find(name, dict.fromkeys(table.columns, ())) or name
            (text,) = as_stored([value], Header((name,), added=True), column, table, options)
            if text is None:
                return set()
            texts[column] = text
        types = {column: table.columns[column].type for column in texts}
        return {slices.canonical_name(self._state.transaction, texts, types)}


def _value(added: AddedColumn, path: str) -> str | None:
    return value_from_path(added, path) if added.origin else run_constants.as_text(added.constant)
