"""Find the files that paths, patterns and URLs mean."""

import glob
import os
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from pathlib import Path
from stat import S_ISLNK, S_ISREG
from typing import IO, Any
from urllib.parse import urlsplit

from headrace.errors import Refused, Unavailable, UsageError
from headrace.scratch import Spool
from headrace.sources import Files, Stream, locations
from headrace.sources.files import File, NoFiles, copied, fingerprint_of, reading
from headrace.sources.locations import LocalPaths, as_text, is_url, is_web, shown

_NUMBER = re.compile(r"([0-9]+)")


def find(files: Files, spool: Spool) -> list[File]:
    """Each pattern's files in order of name. A file that two patterns match is listed once."""
    found: dict[object, File] = {}
    for position, pattern in enumerate(files.patterns):
        with reading(shown(pattern)):
            matches = _matches(pattern, files, spool)
        if not matches:
            raise NoFiles(f"No file matches {shown(pattern)}.", "Check the path.")
        for file in matches:
            # Two URLs may share a location and still be two files, and two pipes have no location.
            found.setdefault(pattern if is_web(pattern) else file.locations or position, file)
    return list(found.values())


def expand(files: Files) -> list[str]:
    """The names of the files that the patterns match."""
    return [file.name for file in find(files, spool=_no_spool)]


def _no_spool() -> Path:
    raise AssertionError("Listing files fetches none")


def is_pattern(files: Files) -> bool:
    return len(files.patterns) > 1 or has_wildcards(files)


def has_wildcards(files: Files) -> bool:
    return any(
        glob.has_magic(pattern) and not is_web(pattern) and not os.path.lexists(pattern)
        for pattern in files.patterns
    )


def is_local(files: Files) -> bool:
    """Whether the files can be read at once, with no network or pipe to wait for."""
    return files.filesystem is None and all(
        pattern != "-" and not is_url(pattern) and not Path(pattern).is_fifo()
        for pattern in files.patterns
    )


def name_order(name: str) -> tuple[list[str | int], str]:
    """A sort key under which day9.csv comes before day10.csv, and a.csv before a (1).csv."""
    parts = _NUMBER.split(locations.without_extensions(name))
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], name


def _in_name_order(names: Collection[str]) -> list[str]:
    """A folder that holds them all is left out of the keys, which thousands of files notice."""
    folders = {name.rpartition("/")[0] for name in names}
    shared = len(folders.pop()) if len(folders) == 1 else 0
    return sorted(names, key=lambda name: name_order(name[shared:]))


def has_left(files: Files, location: str, file: File) -> bool:
    """Whether the content of `file` is provably no longer at `location`."""
    if not is_url(location):
        path = LocalPaths(files).path_of(location)
        there = File(location, lambda: path)
        return not (
            path.is_file() and there.heads == file.heads and there.contents == file.contents
        )
    pattern = files.patterns[0]
    if is_web(location) or urlsplit(location)[:2] != urlsplit(file.name)[:2]:
        return False
    with _store_errors(location):
        return not _filesystem(pattern, files.filesystem).exists(location.partition("#")[0])


def exists_in_store(url: str, files: Files) -> bool:
    with reading(shown(url)), _store_errors(shown(url)):
        return bool(_filesystem(url, files.filesystem).exists(url))


def _matches(pattern: str, files: Files, spool: Spool) -> list[File]:
    if pattern == "-":
        return [copied(Stream("standard input", lambda: nullcontext(sys.stdin.buffer)), spool)]
    if is_web(pattern) and files.filesystem is None:
        return [_on_the_web(pattern, spool)]
    if files.filesystem is not None or is_url(pattern):
        return _in_a_store(pattern, _filesystem(pattern, files.filesystem), spool)
    return _on_this_machine(pattern.removeprefix("file://"), LocalPaths(files), spool)


def _on_this_machine(pattern: str, paths: LocalPaths, spool: Spool) -> list[File]:
    path = Path(pattern).expanduser()
    if path.is_dir():
        raise Refused(f"{pattern} is a folder.", f"Name its files, as in '{path / '*.csv'}'.")
    if path.exists() and not path.is_file():  # This is a pipe.
        return [copied(Stream(pattern, lambda: path.open("rb")), spool)]
    names = [str(path)] if path.exists() else glob.glob(str(path), recursive=True)  # noqa: PTH207
    real_folder = cache(lambda folder: os.path.realpath(folder).rstrip("/"))

    # A pattern may match thousands of files, so each gets one `stat` and no Path.
    found = []
    for name in _in_name_order(names):
        folder, slash, base = name.rpartition("/")
        real = f"{real_folder(folder + slash)}/{base}"
        try:
            status = os.lstat(real)
        except FileNotFoundError:  # It has been moved away since it was listed.
            continue
        if S_ISLNK(status.st_mode):
            with reading(as_text(name)):  # To pass over a broken link would lose its file's rows.
                status = os.stat(real := os.path.realpath(real))  # noqa: PTH116
        if S_ISREG(status.st_mode):
            known_as, fingerprint = paths.locations(real), fingerprint_of(status)
            file = File(as_text(name), partial(str, real), known_as, fingerprint=fingerprint)
            file.is_local, file.status = True, status
            found.append(file)
    return found


def _on_the_web(url: str, spool: Spool) -> File:
    def fetch() -> Path:
        from headrace.sources.web import download_to

        download_to(path := spool(), url, shown(url))
        return path

    return File(shown(url), fetch, (locations.of_url(url),), locations.of_url_in_format_1(url))


def _filesystem(pattern: str, given: Any) -> Any:
    import fsspec

    if "::" in pattern.partition("://")[0] or pattern.count("://") > 1:
        raise UsageError("Chained URLs are not read.", "Give the file's own address.")
    try:
        return given or fsspec.url_to_fs(pattern)[0]
    except (ImportError, ValueError) as error:
        raise UsageError(f"Cannot read {shown(pattern)}: {error}") from None


def _in_a_store(pattern: str, filesystem: Any, spool: Spool) -> list[File]:
    path = filesystem._strip_protocol(pattern)
    with _store_errors(shown(pattern)):
        filesystem.invalidate_cache()
        try:
            listing = {path: filesystem.info(path)}
        except FileNotFoundError:
            listing = filesystem.glob(path, detail=True)

    @contextmanager
    def open_remote(path: str, name: str) -> Iterator[IO[bytes]]:
        with _store_errors(name), filesystem.open(path, "rb") as file:
            yield file

    found = []
    host = urlsplit(shown(pattern)).netloc
    for path in _in_name_order(listing):
        if listing[path]["type"] == "file":
            name = filesystem.unstrip_protocol(path)
            location = name if host in name else f"{name}#{host}"
            stream = Stream(name, partial(open_remote, path, name))
            found.append(copied(stream, spool, location, listing[path].get("ETag", "")))
    return found


@contextmanager
def _store_errors(name: str) -> Iterator[None]:
    """Each object store's client has errors of its own, whose text may hold credentials."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise Unavailable(
            f"Could not read {name}: {type(error).__name__}.",
            "Check the address and the credentials.",
        ) from None
