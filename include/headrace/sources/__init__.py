"""What can be loaded besides a path, a URL, a DataFrame, an Arrow table or a list of records."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol, runtime_checkable


@dataclass(frozen=True)
class Files:
    """Paths, URLs or glob patterns, on an fsspec `filesystem` that carries the credentials.

    Local files under `root` are also known by their path from there, so that it may move.
    """

    patterns: Sequence[str]
    filesystem: Any = None
    root: Path | None = None


@dataclass(frozen=True)
class Stream:
    """A file that can be read only once. `name` is shown and recorded, so it holds no secret."""

    name: str
    open: Callable[[], AbstractContextManager[IO[bytes]]]


@dataclass(frozen=True)
class Query:
    """A SELECT on the target database, whose rows never leave the server."""

    sql: str
    parameters: Mapping[str, Any] | None = None
    name: str = "query"


@runtime_checkable
class Feed(Protocol):
    """Records from an API, with a cursor that commits together with the rows."""

    @property
    def name(self) -> str:
        """Shown and recorded, so it holds no secret."""

    @property
    def cursor_key(self) -> str | None:
        """Names this feed's cursor within the table, or None if it is not incremental."""

    def fetch(self, cursor: str | None, out: IO[bytes]) -> str | None:
        """Write the records from `cursor` on as NDJSON, and return the next cursor."""
