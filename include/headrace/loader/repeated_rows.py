"""Leave out of an append the rows that the table gets from another file.

Those are the first lines of a file that has grown, and all of a workbook that was saved again.
Saving a workbook changes its bytes throughout, so it is known by a digest of its rows.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import groupby

import numpy as np
import pyarrow as pa
import xxhash

from headrace import arrays
from headrace.arrays import Numbers
from headrace.batch import Batch, Column, RowOrigins
from headrace.loader import known_files
from headrace.loader.known_files import KnownFiles
from headrace.loader.steps.adding import origins_of
from headrace.sources.files import File


class RepeatedRows:
    def __init__(self, known: KnownFiles, files: list[File], lines: Mapping[str, int]) -> None:
        """`lines` says, by a file's name, how many of its first lines to leave out."""
        self._known, self._lines, options = known, lines, known.options
        self._workbooks = {
            f.name: f for f in files if options.ledger and f.locations and f.is_workbook
        }
        self._checks = (
            options.mode == "append" and not options.again and options.repeated_files != "append"
        )
        # They are looked up now, since batches are read in a thread that has no connection.
        self._loaded = known.workbooks() if self._checks and self._workbooks else {}

    def without(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        if self._lines:
            batches = (_after_lines(batch, self._lines) for batch in batches)
        return self._without_workbooks(batches) if self._workbooks else batches

    def _without_workbooks(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        met: dict[tuple[object, ...], File] = {}
        for file, group in groupby(batches, lambda batch: self._workbooks.get(batch.source)):
            if file is None:
                yield from group
                continue
            sheet = list(group)  # Its reader holds all of a sheet anyway.
            file.rows_digest = _digest(sheet)
            values = self._known.values_from(file.locations[0], file)
            twin = met.setdefault((file.rows_digest, *values), file)
            if self._checks and any(batch.size for batch in sheet) and self._repeats(file, twin):
                sheet = [_only(replace(batch, bad=[]), np.arange(0)) for batch in sheet]
            yield from sheet

    def _repeats(self, file: File, twin: File) -> bool:
        entries = self._known.standing_for(file, self._loaded.get(file.rows_digest, []))
        originals = [entry.location for entry in entries] + [twin.name] * (twin is not file)
        is_in_place = not set(originals).isdisjoint(file.locations)
        if originals and not is_in_place and self._known.options.repeated_files == "fail":
            raise known_files.repeated(file, originals[0])
        return bool(originals)


def _digest(sheet: list[Batch]) -> str:
    digest = xxhash.xxh3_128(repr(sheet[0].headers).encode())
    for column in (column for batch in sheet for column in batch.columns):
        cells = column.values.cast(pa.string())
        filled = cells.drop_null()
        digest.update(arrays.present(cells).tobytes())
        if len(filled):
            digest.update(arrays.lengths(filled).tobytes())
            digest.update(arrays.content(filled).data)
    return digest.hexdigest()


def _after_lines(batch: Batch, lines: Mapping[str, int]) -> Batch:
    def left_out(source: str) -> int:
        """The one member of a zip has the zip's name before its own."""
        names = (name for name in lines if source.startswith(f"{name}/"))
        return lines.get(source) or lines.get(next(names, ""), 0)

    origins = origins_of(batch)
    counts = np.repeat(list(map(left_out, origins.sources)), origins.sizes)
    bad = [row for row in batch.bad if row.place.line > left_out(row.place.source)]
    batch = replace(batch, bad=bad)
    return _only(batch, np.flatnonzero(origins.lines() > counts)) if counts.any() else batch


def _only(batch: Batch, rows: Numbers) -> Batch:
    taken, origins = arrays.from_numpy(rows), origins_of(batch)

    def part_of(column: Column) -> Column:
        json = column.json
        return replace(
            column,
            values=column.values.take(taken),
            literal=None if column.literal is None else column.literal[rows],
            json=cache(lambda: json().take(taken)) if json else None,
            elements=None,
        )

    sizes = np.diff(rows.searchsorted(np.cumsum([0, *origins.sizes]))).tolist()
    return replace(
        batch,
        columns=list(map(part_of, batch.columns)),
        size=len(rows),
        locate=lambda row: batch.locate(int(rows[row])),
        skipped=batch.skipped + batch.size - len(rows),
        origins=lambda: RowOrigins(origins.sources, sizes, lambda: origins.lines()[rows]),
    )
