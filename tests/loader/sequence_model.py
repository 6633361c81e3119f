"""What the manual says that a table holds after a load, in plain Python and without Headrace."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import PurePosixPath


class MustRefuse(Exception):
    """The rules call for a refusal, which names the option of this remedy."""

    def __init__(self, **remedy):
        self.remedy = remedy


@dataclass(frozen=True)
class Content:
    """Two files have the same content if their text is the same."""

    text: str
    records: list = field(compare=False)
    header: list | None = field(default=None, compare=False)  # Only CSV has one.


def flat(record):
    """A record's cells that are not NULL. An array is kept as it is, for its child table."""
    row = {}
    for key, value in record.items():
        if isinstance(value, dict):
            row |= {f"{key}_{name}": cell for name, cell in flat(value).items()}
        elif value not in (None, []):
            row[key] = value
    return row


def day_of(path):
    return int(re.search(r"\d+", path)[0])


def name_of(path):
    return PurePosixPath(path).name.removesuffix(".gz")


def in_order_of_name(folder):
    return sorted(folder, key=lambda path: (path.partition("/")[0], day_of(path), len(path)))


class FileTable:
    """A table that one pattern feeds. A folder is a dict of contents by their path."""

    def __init__(self):
        self.truncate()

    def truncate(self):
        self.rows = []
        self.known = {}  # What each path has given, in the order of loading.
        self.remedy_for_doubt = None

    def truncate_and_insert(self, row):
        was_loaded = bool(self.known)
        self.truncate()
        self.rows = [row]
        self.remedy_for_doubt = {"again": True} if was_loaded else None

    def recreate_with_its_rows(self):
        if self.known:
            self.remedy_for_doubt = {"trust_ledger": True}

    def load(self, folder, options):
        if options["mode"] == "replace" and "within" not in options:
            self.truncate()
            self.replace(folder)
            return
        if self.remedy_for_doubt and not self.remedy_for_doubt.keys() <= options.keys():
            raise MustRefuse(**self.remedy_for_doubt)
        self.remedy_for_doubt = None
        self.write(folder, options)

    def replace(self, folder):
        for path in in_order_of_name(folder):
            self.rows += map(flat, folder[path].records)
            self.known[path] = [folder[path]]

    def copies(self, path, folder):
        return [other for other, given in self.known.items() if folder[path] in given]

    def has_moved(self, path, folder):
        namesakes = [p for p in self.copies(path, folder) if name_of(p) == name_of(path)]
        return bool(namesakes) and all(folder.get(p) != folder[path] for p in namesakes)

    def follow_moves(self, folder):
        """A file that has moved keeps its place."""
        for path in in_order_of_name(folder):
            if path not in self.known and self.has_moved(path, folder):
                old = self.copies(path, folder)[0]
                self.known = {path if p == old else p: given for p, given in self.known.items()}

    def new_or_changed(self, folder):
        return [p for p in in_order_of_name(folder) if folder[p] not in self.known.get(p, [])]


class Appends(FileTable):
    def write(self, folder, options):
        if options.get("again"):
            self.replace(folder)
            return
        for path in self.new_or_changed(folder):
            if not self.copies(path, folder):
                if path in self.known and options.get("changed_files") != "append":
                    raise MustRefuse(changed_files="append")
                self.rows += map(flat, folder[path].records)
            elif not self.has_moved(path, folder) and options.get("repeated_files") != "skip":
                raise MustRefuse(repeated_files="skip")
            self.known.setdefault(path, []).append(folder[path])


class Merges(FileTable):
    def write(self, folder, options):
        if options.get("again"):
            self.known, paths = {}, in_order_of_name(folder)
        else:
            self.follow_moves(folder)
            paths = self._paths_to_merge(folder)
        by_key = {row["id"]: row for row in self.rows}
        for path in paths:
            header = folder[path].header
            for record in folder[path].records:
                # A JSON record is whole, but a CSV file sets only the columns that it has.
                stored = by_key.get(record["id"], {}) if header else {}
                kept = {name: cell for name, cell in stored.items() if name not in header}
                by_key[record["id"]] = kept | flat(record)
            self.known.pop(path, None)
            self.known[path] = [folder[path]]
        self.rows = list(by_key.values())

    def _paths_to_merge(self, folder):
        """A changed file keeps its place and a late one takes its own. What follows comes again."""
        wanted, order = self.new_or_changed(folder), list(self.known)
        for path in reversed([path for path in wanted if path not in order]):
            later = [n for n, other in enumerate(order) if 0 < day_of(other) - day_of(path) <= 5]
            order.insert(min(later, default=len(self.known)), path)
        paths = order[min(map(order.index, wanted), default=len(order)) :]
        if not set(paths) <= set(folder):
            raise MustRefuse(again=True)
        return paths


class Slices(FileTable):
    """A replace within `day`, to which every file of a day adds its rows."""

    def write(self, folder, options):
        self.follow_moves(folder)
        changed = list(folder) if options.get("again") else self.new_or_changed(folder)
        contents = [each for p in changed for each in (folder[p], *self.known.get(p, []))]
        days = {record["day"] for content in contents for record in content.records}
        for path, (content,) in list(self.known.items()):
            if path not in folder and any(record["day"] in days for record in content.records):
                if not options.get("again"):
                    raise MustRefuse(again=True)
                del self.known[path]
        self.rows = [row for row in self.rows if row.get("day") not in days]
        self.rows += [flat(r) for each in folder.values() for r in each.records if r["day"] in days]
        self.known |= {path: [folder[path]] for path in changed}


def _by_key_and_time(changes):
    by_key = defaultdict(dict)
    for change in sorted(changes, key=lambda change: change["at"]):
        by_key[change["id"]][change["at"]] = change
    return [list(by_time.values()) for by_time in by_key.values()]


def _row_of(change):
    return flat({key: value for key, value in change.items() if key != "op"})


def latest_rows(changes):
    """A merge with `newest` and `deleted_when`."""
    return [_row_of(last) for *_, last in _by_key_and_time(changes) if last["op"] != "D"]


def all_versions(changes):
    """A history with `newest` and `deleted_when`."""
    return [
        _row_of(change | {"valid_from": change["at"], "valid_to": following.get("at")})
        for own in _by_key_and_time(changes)
        for change, following in zip(own, [*own[1:], {}], strict=True)
        if change["op"] != "D"
    ]


def _states(own, defaults):
    """The row after each change of one key, where a change sets only the columns that it has."""
    row = None
    for change in own:
        row = None if change["op"] == "D" else (row or defaults) | change
        yield row


def latest_cells(changes, defaults):
    """`latest_rows` for changes that lack columns."""
    last = ([*_states(own, defaults)][-1] for own in _by_key_and_time(changes))
    return [_row_of(row) for row in last if row]


def all_versions_of_cells(changes, defaults):
    """`all_versions` for changes that lack columns."""
    return all_versions(
        row or change
        for own in _by_key_and_time(changes)
        for change, row in zip(own, _states(own, defaults), strict=True)
    )
