"""What a file's entry in the ledger says about its content, and how a file compares with it."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from headrace.postgres.ledger.state import LoadedFile
from headrace.sources import packing
from headrace.sources.files import File

WORKBOOK = "workbook"  # Among an entry's heads, it stands before the digest of a workbook's rows.


def recorded_heads(file: File) -> list[str]:
    """The file's heads, followed by what else a later load needs to know it by."""
    if file.rows_digest:
        return [*file.heads, WORKBOOK, file.rows_digest]
    if file.start.short_size and file.start.first_lines:
        return [*file.heads, f"{file.start.short_size} bytes {file.start.first_lines[-1]}"]
    return file.heads


def rows_digest_of(entry: LoadedFile) -> str | None:
    """Only a workbook has one."""
    return entry.heads[-1] if entry.heads and WORKBOOK in entry.heads else None


def is_same(file: File, entry: LoadedFile) -> bool:
    """Whether the content is equal once unpacked. Packing a file again gives other bytes."""
    if entry.heads is None:
        return entry.digest == file.digest or [entry.digest] == file.contents
    return entry.heads[: len(file.heads)] == file.heads and entry.contents == file.contents


def contents_of(entry: LoadedFile) -> list[str]:
    return [entry.digest] if entry.contents is None else entry.contents


def digests_by_head(holders: Iterable[LoadedFile | File]) -> dict[str, set[str]]:
    digests = defaultdict(set)
    for holder in holders:
        for head, digest in zip(holder.heads or (), holder.contents or (), strict=False):
            digests[head].add(digest)
    return digests


def unpacked_locations(file: File) -> set[str]:
    packed = (each for each in file.locations if each.endswith(packing.SUFFIXES))
    return set(map(packing.name_before_packing, packed))


def has_name_of(file: File, entry: LoadedFile) -> bool:
    paths = map(packing.name_before_packing, (file.name, entry.location))
    return len({PurePosixPath(path).name for path in paths}) == 1
