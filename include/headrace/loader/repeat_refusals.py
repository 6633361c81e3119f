"""The refusals for a source whose rows the table has, or may have, already."""

from collections.abc import Mapping

from headrace.errors import Refused
from headrace.postgres.ledger.state import LedgerState
from headrace.sources.files import File


def repeated(file: File, original: str, partly: bool = False) -> Refused:
    original = "that address with other parameters" if original == file.name else original
    return Refused(
        f"{'A file in ' * partly}{file.name} has the same content as {original}, "
        "so its rows would be loaded twice.",
        "Set `repeated_files` to skip, or to append if the rows really occur again.",
    )


def grown(file: File, original: str) -> Refused:
    return Refused(
        f"{file.name} begins with all of {original}, so those rows would be loaded twice.",
        "Set `repeated_files` to skip, which loads only the rows after them, or to append if the "
        "rows really occur again.",
    )


def from_another_run(file: File, original: str, values: Mapping[str, str]) -> Refused:
    shown = ", ".join(f"{name} = {value}" for name, value in values.items())
    known = "is unchanged since it" if original in file.locations else f"equals {original}, which"
    return Refused(
        f"{file.name} {known} was loaded for {shown}. Now `add` gives its rows another value, "
        "so they would be in the table twice.",
        "Set `repeated_files` to append if each run loads all the files that are there, or to "
        "skip if a file belongs only to the run that first found it.",
    )


def reverting(file: File, original: str, later: str) -> Refused:
    return Refused(
        f"{file.name} has the same content as {original}, so it would undo {later}.",
        "Set `repeated_files` to skip, or to append if the earlier rows really apply again.",
    )


def later_file_gone(file: File, later: str) -> Refused:
    return Refused(
        f"{file.name} comes before {later}, which was merged already and is "
        "now gone, so merging it might undo newer values.",
        "Put that file back; or set `newest` to the column that tells which row is newer; "
        "or set `again` to merge the files that are there, in order of name.",
    )


def doubt(state: LedgerState, rows: str) -> Refused:
    return Refused(
        f"{state.target} has rows, but it was truncated or re-created after {rows} were loaded, "
        "so it may or may not still hold them.",
        "If they are gone, set `again` to load them anew. If they are there, set `trust_ledger`.",
    )
