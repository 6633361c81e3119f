"""Tell which values `add` took from the paths of a load's files, long after that load.

Corrected rows come in a file with another path, so they need those values as constants. The
ledger has no column for a load's options, so a note in the load's entry carries the rules.
"""

from collections.abc import Iterable

import msgspec

from headrace.loader.steps.adding import value_from_path
from headrace.options import AddedColumn, Options

_NOTE_START = "Added from each file's path: "


def notes_for(options: Options) -> list[str]:
    rules = {
        name: added.match for name, added in options.added_columns.items() if added.origin == "file"
    }
    return [_NOTE_START + msgspec.json.encode(rules).decode()] if rules else []


def values_for(path: str, notes: Iterable[str]) -> dict[str, str]:
    """By the names of their columns, the values that the load with these notes gave the path."""
    return {
        name: value
        for note in notes
        if note.startswith(_NOTE_START)
        for name, match in msgspec.json.decode(note.removeprefix(_NOTE_START)).items()
        if (value := value_from_path(AddedColumn(origin="file", match=match), path)) is not None
    }
