"""Write a load's rejected rows to files that can be corrected and loaded again."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from headrace.errors import Refused, UsageError
from headrace.postgres import history
from headrace.postgres.connection import Connection
from headrace.spreadsheet import holds_formula

_CSV_ENDINGS = (".csv", ".tsv", ".txt")
_JSON_ENDINGS = (".ndjson", ".jsonl")


def write_rejects(
    connection: Connection, load: history.Load, path: Path
) -> dict[Path, dict[str, str]]:
    """Write all the files or none, and return each with the values that `add` must give its rows.

    Rows share a file if they have the same header, and got the same values from their paths.
    """
    from headrace.loader import path_columns  # The loader is slow to import.

    groups = defaultdict(list)
    for source, header in history.reject_sources(connection, load):
        groups[header, tuple(path_columns.values_for(source, load.notes).items())].append(source)
    if not groups:
        raise Refused(f"Load {load.id} has no rejected rows.", "No file was written.")
    paths, written = _paths(path, [header for header, _ in groups]), {}
    with ExitStack() as undo:
        for target, ((header, values), sources) in zip(paths, groups.items(), strict=True):
            _write(target, history.original_lines(connection, load, header, sources), undo)
            written[target] = dict(values)
        undo.pop_all()
    return written


def _paths(path: Path, headers: list[str | None]) -> list[Path]:
    endings = _JSON_ENDINGS if set(headers) == {None} else _CSV_ENDINGS
    if path.suffix.lower() not in endings:
        raise UsageError(
            f"{path} would not load again, because its name does not say what it holds.",
            f"End the name in {' or '.join(endings)}.",
        )
    if len(headers) == 1:
        return [path]
    return [
        path.with_name(f"{path.stem}-{n}{'.ndjson' if header is None else path.suffix}")
        for n, header in enumerate(headers, 1)
    ]


def _write(path: Path, lines: Iterable[str], undo: ExitStack) -> None:
    opens_in_spreadsheet = path.suffix.lower() in (".csv", ".tsv")
    try:
        # An existing file may hold someone's corrections, so it is never overwritten.
        with path.open("x", encoding="utf-8", newline="") as out:
            undo.callback(path.unlink)
            for line in lines:
                if opens_in_spreadsheet and holds_formula(line):
                    raise Refused(
                        "A rejected row has a cell that a spreadsheet would run as a formula.",
                        "No file was written. End the name in .txt, which loads as CSV too, "
                        "and correct the rows in a text editor.",
                    )
                out.write(line)
    except OSError as error:
        raise Refused(
            f"Could not write {path}: {error.strerror}.",
            "No file was written. Choose another name.",
        ) from None
