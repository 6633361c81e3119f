"""Two ways to go through a source's batches: ahead of the writing, and again for bad rows."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

from headrace.batch import BadRow
from headrace.loader.table_batch import BatchGroup
from headrace.postgres.writer import RefusedRow

Groups = Callable[[], Iterator[BatchGroup]]  # Each call reads the source from its start.


def read_ahead(groups: Iterator[BatchGroup], most: int) -> Generator[BatchGroup, None, None]:
    """Read up to `most` batches ahead in a thread, so that Postgres does not hold up reading."""
    with ThreadPoolExecutor(1, "headrace-reader") as thread:
        ahead = deque(thread.submit(next, groups, None) for _ in range(most))
        while (group := ahead.popleft().result()) is not None:
            ahead.append(thread.submit(next, groups, None))
            yield group


def located(refused: list[RefusedRow], groups: Groups) -> Iterator[list[BadRow]]:
    """Read the source again to find the lines of the rows that Postgres refused."""
    if not refused:
        return
    waiting, position = deque(refused), 0
    for main, *_ in groups():
        found = []
        while waiting and waiting[0].position < position + main.batch.size:
            row = waiting.popleft()
            found.append(main.rejected(row.position - position, row.reason, row.column))
        yield found
        position += main.batch.size
        if not waiting:
            return
