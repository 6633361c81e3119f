"""Keep a replace from loading rows twice, because two of the files that it reads hold them.

A replace writes into emptiness, so its files are judged as a first append would judge them.
"""

from collections.abc import Callable

from msgspec.structs import replace

from headrace.loader.append_choice import AppendChooser
from headrace.loader.known_files import FileChoice, KnownFiles
from headrace.options import Options
from headrace.postgres.ledger.state import LedgerState
from headrace.scratch import Spool
from headrace.sources.files import File


def may_double_rows(options: Options) -> bool:
    """A merge repeats no key, and `latest` takes each slice from one file."""
    is_wanted = options.again or options.repeated_files == "append"
    return options.mode == "replace" and options.slice_files != "latest" and not is_wanted


def as_first_append(files: list[File], known: KnownFiles) -> KnownFiles:
    """What an append of these files to an empty table would know. It asks Postgres nothing."""
    options = replace(known.options, mode="append", within=[], slice_files=None, max_shrink=None)
    blank = LedgerState(known.state.transaction, known.state.target)
    return KnownFiles(known.source, files, blank, options)


def choose(
    files: list[File], known: KnownFiles, has_rows: Callable[[File], bool], spool: Spool
) -> FileChoice:
    """Of two files with the same rows, the first counts."""
    if len(files) < 2:
        return FileChoice(list(files))
    return AppendChooser(as_first_append(files, known), has_rows, spool).choose(files)
