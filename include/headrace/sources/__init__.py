"""What can be loaded besides a path, a URL, a DataFrame, an Arrow table or a list of records."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from types import MappingProxyType
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

from headrace.errors import Refused, UsageError
from headrace.options import Options
from headrace.table_hints import TableHints

if TYPE_CHECKING:
    from headrace.batch import Dialect


@dataclass(frozen=True)
class Files:
    """Paths, URLs or glob patterns, on an fsspec `filesystem` that carries the credentials.

    Local files under `root` are also known by their path from there, so that it may move.
    `root_name` is put before that path.
    """

    patterns: Sequence[str]
    filesystem: Any = None
    root: Path | None = None
    root_name: str = ""


@dataclass(frozen=True)
class Stream:
    """A file that can be read only once. `name` is shown and recorded, so it holds no secret."""

    name: str
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    url: str = field(default="", repr=False)  # If it has one, the ledger knows the file by it.


@dataclass(frozen=True)
class Query:
    """A SELECT on the target database, whose rows never leave the server."""

    sql: str
    parameters: Mapping[str, Any] | None = None
    name: str = "query"


class Fetched(NamedTuple):
    """What a feed knows once it has written its records."""

    cursor: str | None = None
    # The feed cannot prove that it has every record, so a load that shrinks the table raises this.
    if_table_shrinks: Refused | None = None
    # The keys whose strings are cells of CSV, and so are read as a file's would be.
    dialects: "Mapping[str, Dialect]" = MappingProxyType({})
    # A deletion between two pages would have hidden a record, and nothing would show it.
    may_have_shifted: bool = False


@runtime_checkable
class Feed(Protocol):
    """Records from an API, with a cursor that commits together with the rows."""

    @property
    def name(self) -> str:
        """Shown and recorded, so it holds no secret."""

    @property
    def identities(self) -> Sequence[str]:
        """What the ledger may know this feed by: its own key, then the one of ledger format 1."""

    @property
    def incremental(self) -> bool:
        """Whether it takes and gives a cursor."""

    def fetch(
        self, cursor: str | None, out: IO[bytes], options: Options, hints: TableHints
    ) -> Fetched:
        """Write the records from `cursor` on as NDJSON."""


def check_can_resume(options: Options) -> None:
    """Refuse the loads for which a feed must not go on from a cursor."""
    if not options.matches_keys or options.delete_missing:
        raise UsageError(
            "`incremental` needs `mode` merge or history, without `delete_missing`: "
            "each run sees some records again, and most not at all."
        )
    if not options.ledger:
        raise UsageError("`incremental` needs the `ledger`, which keeps the cursor.")


ItemValue = str | int | Decimal | None
Item = tuple[ItemValue, ...]


class Items(NamedTuple):
    """The things for each of which a feed is fetched, such as repositories or days."""

    names: tuple[str, ...]
    rows: list[Item]
    # The names whose values tell one item's rows from another's in the table.
    slice_names: tuple[str, ...] = ()
    # The two names are a first and a last day, so an item may cover those of earlier loads.
    are_windows: bool = False
    # The names by which the ledger knows an item. A secret may change, so it is seldom among them.
    identity_names: tuple[str, ...] = ()
    secret_names: tuple[str, ...] = ()  # None of these is loaded.
    withheld_names: tuple[str, ...] = ()  # The secrets that no option leaves out already.

    def are_told_apart_by(self, names: Sequence[str]) -> bool:
        positions = list(map(self.names.index, names))
        # As in a request, 1 and "1" are one value.
        distinct = {tuple(str(item[position]) for position in positions) for item in self.rows}
        return len(distinct) == len(self.rows)


@dataclass
class FetchedItems:
    """What a feed knows once it has written the records of all its items."""

    cursors: list[str | None]  # One for each item.
    moved: bytearray = field(default_factory=bytearray)  # Whether each of them has changed.
    skipped: dict[int, int] = field(default_factory=dict)  # The HTTP status, by item's position.
    if_table_shrinks: Refused | None = None
    # How many records each item has that gave cause for `if_table_shrinks`, by its position.
    full_pages: dict[int, int] = field(default_factory=dict)
    dialects: "Mapping[str, Dialect]" = field(default_factory=dict)
    may_have_shifted: bool = False  # As in `Fetched`, for any of the items.

    @property
    def note_on_skipped(self) -> str:
        counts = sorted(Counter(self.skipped.values()).items())
        causes = ", ".join(f"{count:,} with status {status}" for status, count in counts)
        return f"Items skipped: {len(self.skipped):,} of {len(self.cursors):,} ({causes})."


@runtime_checkable
class FeedPerItem(Protocol):
    """A `Feed` that is fetched once for each of many items. Each item has its own cursor."""

    @property
    def name(self) -> str: ...

    @property
    def identities(self) -> Sequence[str]: ...

    @property
    def incremental(self) -> bool: ...

    @property
    def query(self) -> str | None:
        """A SELECT that lists the items, for the loader to run on the target's database."""

    def items(self, queried: Items | None, options: Options) -> Items:
        """The items, given the result of `query` if there is one."""

    def cursor_key(self, items: Items, item: Item) -> str:
        """What the ledger knows this item's cursor by."""

    def fetch_each(
        self,
        items: Items,
        cursors: list[str | None],
        out: IO[bytes],
        options: Options,
        hints: TableHints,
    ) -> FetchedItems:
        """Write each item's records as NDJSON, with the item's names as further keys.

        The cursors are moved in place, since the old and the new together would take much memory.
        """
