"""The order of the files in a merge `within` slices, where a key may move to another slice.

As in any merge, a file keeps its place, so the files after it are merged again. Their own slices
are not replaced for that.
"""

from collections import defaultdict
from collections.abc import Mapping
from math import inf, nextafter

from headrace.loader import file_series, repeat_refusals
from headrace.loader.known_files import KnownFiles
from headrace.options import Options
from headrace.postgres.ledger.state import LoadedFile
from headrace.postgres.slices import SliceName
from headrace.schema import names
from headrace.sources.files import File

SlicesByFile = Mapping[File, set[SliceName]]


def matters(options: Options) -> bool:
    """If the key has all the columns of `within`, no two slices can share a key."""
    may_move = not set(map(names.snake, options.key)).issuperset(map(names.snake, options.within))
    return options.matches_keys and may_move and options.keep_existing != "rows"


class SliceOrder:
    def __init__(
        self,
        arrivals: Mapping[File, float],
        new: list[File],
        gone: list[LoadedFile],
        known: KnownFiles,
    ) -> None:
        """`arrivals` has each file's place in order of arrival, which is infinite for a new one."""
        self._arrivals, self._gone, self._options = arrivals, gone, known.options
        self._late = file_series.places_of_late_files(new, known, known.all_entries)

    def place(self, file: File) -> float:
        return self._late.get(file, self._arrivals[file])

    def to_merge_again(self, earliest: File, slices: SlicesByFile) -> dict[SliceName, list[File]]:
        """By their slices, the files whose rows must come after those of `earliest`."""
        last: dict[SliceName, File | LoadedFile] = {}
        if self._options.slice_files == "latest":
            last = {name: file for file in self._arrivals for name in slices[file]}
            for entry in self._gone:
                for name in entry.slices or ():
                    holder = last.get(name)
                    if not isinstance(holder, File) or self._arrivals[holder] < (entry.place or 0):
                        last[name] = entry

        is_decided = self._options.newest or self._options.again
        for entry in () if is_decided else self._gone:
            counts = entry.slices is None or any(last.get(n, entry) is entry for n in entry.slices)
            if counts and (entry.place or 0) > self.place(earliest):
                raise repeat_refusals.later_file_gone(earliest, entry.location)
        later = defaultdict(list)
        for file in self._arrivals:
            for name in slices[file] if self.place(file) > self.place(earliest) else ():
                if last.get(name, file) is file:
                    later[name].append(file)
        return later

    def places_of_late_files(self, slices: SlicesByFile) -> dict[File, float]:
        """A late file stays after those that had its slices before it came, as `latest` needs."""
        places: dict[File, float] = {}
        taken: dict[SliceName, float] = defaultdict(float)
        for entry in self._gone if self._late else ():
            taken |= dict.fromkeys(entry.slices or (), entry.place or 0)
        for file in self._arrivals if self._late else ():
            place = self.place(file)
            if file in self._late and self._options.slice_files == "latest":
                place = max([place, *(nextafter(taken[name], inf) for name in slices[file])])
            if file in self._late and place < inf:
                places[file] = place
            taken |= {name: max(place, taken[name]) for name in slices[file]}
        return places
