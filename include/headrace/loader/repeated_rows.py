"""Leave out of an append the rows that the table gets from another file.

Those are the first rows of a file that has grown, and all of a workbook that was saved again.
Saving a workbook changes its bytes throughout, so it is known by a digest of its rows.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import groupby

import numpy as np
import pyarrow as pa
import xxhash

from headrace import arrays
from headrace.arrays import Numbers
from headrace.batch import Batch, Column, Place, RowOrigins
from headrace.loader import file_entries, repeat_refusals, task_appends
from headrace.loader.known_files import KnownFiles
from headrace.loader.steps.adding import origins_of
from headrace.postgres.ledger.state import LoadedFile
from headrace.sources.files import File
from headrace.sources.json_numbering import with_distinct_lines


class RepeatedRows:
    def __init__(self, known: KnownFiles, files: list[File], lines: Mapping[str, int]) -> None:
        """`lines` says, by a file's name, how many of its first lines to leave out."""
        self._known, self._lines, options = known, lines, known.options
        self._arrays = {f.name for f in files if f.name in lines and f.start.is_json_array}
        self._workbooks = {
            f.name: f for f in files if options.ledger and f.locations and f.start.is_workbook
        }
        self._checks = (
            options.mode == "append" and not options.again and options.repeated_files != "append"
        )
        # They are looked up now, since batches are read in a thread that has no connection.
        self._loaded = known.workbooks() if self._checks and self._workbooks else {}

    def without(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        if self._arrays:
            batches = _with_a_line_for_each_record(batches)
        if self._lines:
            batches = (_after_lines(batch, self._lines, self._arrays) for batch in batches)
        return self._without_workbooks(batches) if self._workbooks else batches

    def _without_workbooks(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        met: dict[tuple[object, ...], File] = {}
        sizes: dict[str, set[int]] = defaultdict(set)  # Of the known sheets, by their first row.
        for digest in self._loaded:
            _note_size(digest, sizes)
        for file, group in groupby(batches, lambda batch: self._workbooks.get(batch.source)):
            if file is None:
                yield from group
                continue
            sheet = list(group)  # Its reader holds all of a sheet anyway.
            file.rows_digest = _digest(sheet, sum(batch.size for batch in sheet))
            yield from self._new_rows(file, sheet, sizes, met) if self._checks else sheet
            met.setdefault(self._with_values(file.rows_digest, file), file)
            _note_size(file.rows_digest, sizes)

    def _with_values(self, digest: str, file: File) -> tuple[object, ...]:
        return digest, *self._known.values_from(file.locations[0], file)

    def _new_rows(
        self,
        file: File,
        sheet: list[Batch],
        sizes: Mapping[str, set[int]],
        met: Mapping[tuple[object, ...], File],
    ) -> list[Batch]:
        """`met` has the earlier workbooks of this load."""
        known, options = self._known, self._known.options

        def holders(digest: str) -> list[str]:
            entries = known.standing_for(file, self._loaded.get(digest, []))
            twin = met.get(self._with_values(digest, file))
            return [entry.location for entry in entries] + ([twin.name] if twin else [])

        size = sum(batch.size for batch in sheet)
        originals = holders(file.rows_digest) if size else []
        versions = [version for version in known.versions_of(file) if not _had_no_rows(version)]
        if set(originals).isdisjoint(file.locations):
            if versions and size and options.changed_files == "fail":
                raise task_appends.changed(file.name)
            if originals and options.repeated_files == "fail":
                raise repeat_refusals.repeated(file, originals[0])
        if originals:
            return [_only(replace(batch, bad=[]), np.arange(0)) for batch in sheet]
        # What becomes of a workbook that has grown where it was is for `changed_files` to say.
        alike = () if versions else sizes.get(_first_row_and_size(file.rows_digest)[0], ())
        for count in sorted((count for count in alike if 0 < count < size), reverse=True):
            if originals := holders(_digest(sheet, count)):
                if options.repeated_files == "fail":
                    raise repeat_refusals.grown(file, originals[0])
                lines = np.concatenate([origins_of(batch).lines() for batch in sheet])
                return [_after_lines(batch, {file.name: int(lines[count - 1])}) for batch in sheet]
        return sheet


def _digest(sheet: list[Batch], count: int) -> str:
    """What a sheet of only the first `count` rows is known by: its first row, size and content."""
    return f"{_hash(sheet, 1)} {count} {_hash(sheet, count)}"


def _first_row_and_size(digest: str) -> tuple[str, int]:
    first_row, size, _ = digest.split()
    return first_row, int(size)


def _had_no_rows(entry: LoadedFile) -> bool:
    digest = file_entries.rows_digest_of(entry)
    return digest is not None and _first_row_and_size(digest)[1] == 0


def _note_size(digest: str, sizes: dict[str, set[int]]) -> None:
    first_row, size = _first_row_and_size(digest)
    sizes[first_row].add(size)


def _hash(sheet: list[Batch], count: int) -> str:
    # Two days' stock may differ only in the date above the table.
    digest = xxhash.xxh3_128(repr((sheet[0].titles, sheet[0].headers)).encode())
    for batch in sheet:
        for column in batch.columns if count > 0 else ():
            cells = column.values.slice(0, count).cast(pa.string())
            filled = cells.drop_null()
            digest.update(arrays.present(cells).tobytes())
            if len(filled):
                digest.update(arrays.lengths(filled).tobytes())
                digest.update(arrays.content(filled).data)
        count -= batch.size
    return digest.hexdigest()


def _with_a_line_for_each_record(batches: Iterable[Batch]) -> Iterator[Batch]:
    for are_records, group in groupby(batches, lambda batch: batch.from_records):
        yield from (with_distinct_lines if are_records else iter)(group)


def _after_lines(
    batch: Batch, lines: Mapping[str, int], json_arrays: Collection[str] = ()
) -> Batch:
    def file_of(source: str) -> str:
        """The one member of a zip has the zip's name before its own."""
        names = (name for name in lines if source.startswith(f"{name}/"))
        return source if source in lines else next(names, "")

    def is_new(place: Place) -> bool:
        """A new bad element of an array may share its line with the earlier ones."""
        name = file_of(place.source)
        return name in json_arrays or place.line > lines.get(name, 0)

    origins = origins_of(batch)
    counts = np.repeat([lines.get(file_of(each), 0) for each in origins.sources], origins.sizes)
    batch = replace(batch, bad=[row for row in batch.bad if is_new(row.place)])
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
