"""Give each record its own number, also where several share a line, as in a compact array."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from headrace.batch import Batch, RowOrigins


def with_distinct_lines(batches: Iterable[Batch]) -> Iterator[Batch]:
    """A record that starts on the same line as the one before it counts as a line further down."""
    last_lines: dict[str, int] = {}  # By source.
    for batch in batches:
        assert batch.origins
        sources, sizes, lines = batch.origins()
        numbers = lines().copy()
        for source, own in zip(sources, np.split(numbers, np.cumsum(sizes)), strict=False):
            steps = np.arange(1, len(own) + 1)
            own[:] = np.maximum.accumulate(np.maximum(own - steps, last_lines.get(source, 0)))
            own += steps
            last_lines[source] = int(own[-1])
        yield replace(batch, origins=partial(RowOrigins, sources, sizes, numbers.view))
