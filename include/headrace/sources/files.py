"""A file that a load can read more than once, wherever it came from."""

import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from io import BufferedReader, BytesIO, FileIO
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import IO

import xxhash

from headrace.errors import Refused, Unavailable
from headrace.options import Format
from headrace.scratch import Spool, is_disk_full
from headrace.sources import Stream, locations, packing
from headrace.sources.file_start import HEAD_BYTES, FileStart, start_of

_DOWNLOADS_AT_ONCE = 8
_MOST_FILES_IN_MEMORY = 2000  # Each is shorter than a head, so they take at most 32 MB.

Read = Callable[[int], bytes]


class NoFiles(Refused):
    """A path or pattern matches nothing."""


@dataclass(eq=False)
class File:
    name: str
    fetch: Callable[[], Path | str]  # Gives a local path, downloading the file first if need be.
    # The ledger knows the file by these. A pipe has none, and so is new each time.
    locations: tuple[str, ...] = ()
    location_in_format_1: str = ""
    # If it is equal to the one in the ledger, the content is too, and need not be read.
    fingerprint: str = ""
    is_local: bool = False
    format: Format | None = None  # Set for the files that we write ourselves.
    members_left_out: frozenset[int] = frozenset()  # The numbers of a zip's files not to read.
    status: os.stat_result | None = None  # As the load first saw it, on this machine.
    stays_in_memory: bool = False  # It is read from disk only once, however often it is opened.
    # It may not need reading, so if it cannot be unpacked, it is known by its stored bytes.
    may_be_damaged: bool = False
    rows_digest: str = ""  # A workbook gets one when it is read.

    _path: Path | str | None = None
    _stored: bytes | None = None
    # By the number of the member, or None for the file as it is stored.
    _digests: dict[int | None, str] = field(default_factory=dict)
    _start: FileStart | None = field(default=None, init=False)

    @property
    def path(self) -> Path | str:
        if self._path is None:
            self._path = self.fetch()
        if self.status is None:
            with reading(self.name):
                self.status = os.stat(self._path)  # noqa: PTH116
        return self._path

    @property
    def _first_status(self) -> os.stat_result:
        return self.status or os.stat(self.path)  # noqa: PTH116

    def open(self) -> BufferedReader:
        """This takes fewer system calls than `Path.open`, which thousands of files notice."""
        if not self.stays_in_memory:
            return BufferedReader(FileIO(self.path), HEAD_BYTES)
        if self._stored is None:
            with FileIO(self.path) as raw:
                self._stored = raw.readall()
        return BufferedReader(BytesIO(self._stored), HEAD_BYTES)

    @property
    def is_at_hand(self) -> bool:
        return self.is_local or self._path is not None

    @property
    def size(self) -> int:
        return self._first_status.st_size

    @property
    def digest(self) -> str:
        """The digest of the file as it is stored."""
        if None not in self._digests:
            with reading(self.name), self.open() as raw:
                self._read_to_end(raw.read, None)
        return self._digests[None]

    @property
    def start(self) -> FileStart:
        if self._start is None:
            try:
                self._start = start_of(
                    (number, self.digesting(read, number)(HEAD_BYTES))
                    for number, read in self.opened_contents()
                )
            except packing.Damaged:
                if not self.may_be_damaged:
                    raise
                self._start = start_of([(0, self.digest.encode())])
        return self._start

    @property
    def heads(self) -> list[str]:
        """A digest of the start of each of `contents`, which is quick to get and to look up."""
        return self.start.heads

    @property
    def contents(self) -> list[str]:
        """The digest of each file that is packed in this one, or else its own."""
        members = self.start.members
        if not self._digests.keys() >= set(members):
            try:
                for number, read in self.opened_contents():
                    self._read_to_end(read, number)
            except packing.Damaged:
                if not self.may_be_damaged:
                    raise
                self._digests |= dict.fromkeys(members, self.digest)
        return [self._digests[number] for number in members]

    def opened_contents(self) -> Iterator[tuple[int | None, Read]]:
        with reading(self.name), self.open() as raw:
            members = packing.members_of(self.name, raw)
            if members is None:
                raw.seek(0)
                yield None, raw.read
            for number, member in enumerate(members or ()):
                yield number, packing.unpacked(member.name, member.open)

    def _read_to_end(self, read: Read, member: int | None) -> None:
        read = self.digesting(read, member)
        while member not in self._digests:
            read(1 << 18)

    def digesting(self, source: Read, member: int | None = None) -> Read:
        """Wrap `source`, so that reading the file or a member to its end also gives its digest."""
        if self.stays_in_memory and member in self._digests:
            return source
        digest = xxhash.xxh3_128()

        def read(size: int) -> bytes:
            try:
                block = source(size)
            except OSError as error:
                raise _explained(error, self.name) from None
            digest.update(block)
            if len(block) < size:
                self._digests[member] = digest.hexdigest()
            return block

        return read

    def digest_of_start(self, size: int) -> str:
        digest = xxhash.xxh3_128()
        with reading(self.name), self.open() as raw:
            for done in range(0, size, 1 << 18):
                digest.update(raw.read(min(1 << 18, size - done)))
        return digest.hexdigest()

    def cut_to(self, size: int, spool: Spool) -> "File":
        """The file as it was when only this many of its bytes had been written."""
        with reading(self.name), self.open() as raw:
            (path := spool()).write_bytes(raw.read(size))
        return File(self.name, lambda: path, is_local=True)

    def check_unchanged(self) -> None:
        with suppress(FileNotFoundError):
            now = os.stat(self.path)  # noqa: PTH116
            if fingerprint_of(now) == fingerprint_of(self._first_status):
                return
        raise Unavailable(
            f"{self.name} changed while it was being loaded.", "Load it again once it is complete."
        )


def fingerprint_of(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


class reading:
    """Explains the errors of reading a file. As a generator it would cost small files a tenth."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OSError):
            raise _explained(error, self._name) from None


def _explained(error: OSError, name: str) -> Exception:
    if isinstance(error, FileNotFoundError):
        return NoFiles(f"There is no file {name}.", "Check the path.")
    if isinstance(error, PermissionError):
        return Refused(f"There is no permission to read {name}.")
    if is_disk_full(error):
        return error  # Only our own temporary files are written, so the source is not to blame.
    return Unavailable(f"Could not read {name}: {error.strerror or type(error).__name__}.")


def copied(stream: Stream, spool: Spool, location: str = "", fingerprint: str = "") -> File:
    """The stream as a file, which is copied to the temporary folder when it is first needed."""

    def fetch() -> Path:
        with (path := spool()).open("wb") as copy, reading(stream.name), stream.open() as source:
            shutil.copyfileobj(source, copy, 1 << 20)
        return path

    if stream.url:
        return File(stream.name, fetch, (locations.of_url(stream.url),), location)
    return File(stream.name, fetch, (location,) if location else (), fingerprint=fingerprint)


def written(name: str, spool: Spool, write: Callable[[IO[bytes]], object]) -> File:
    """A temporary file with the NDJSON that `write` puts into it."""
    # Each write to the disk hands the GIL to the threads that fetch, so there are few of them.
    with (path := spool()).open("wb", buffering=4 << 20) as out:
        write(out)
    return File(name, lambda: path, is_local=True, format="ndjson")


def keep_small_in_memory(files: list[File]) -> None:
    """A load opens a file to identify it and again to read it, which small files notice."""
    small = (file for file in files if file.status and file.status.st_size < HEAD_BYTES)
    for file in islice(small, _MOST_FILES_IN_MEMORY):
        file.stays_in_memory = True


def download(remote: list[File]) -> None:
    with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
        list(pool.map(attrgetter("path"), remote))
