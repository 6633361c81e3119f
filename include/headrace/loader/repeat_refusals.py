"""The refusals for a source whose rows the table has, or may have, already."""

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


def doubt(state: LedgerState, rows: str) -> Refused:
    return Refused(
        f"{state.target} has rows, but it was truncated or re-created after {rows} were loaded, "
        "so it may or may not still hold them.",
        "If they are gone, set `again` to load them anew. If they are there, set `trust_ledger`.",
    )
