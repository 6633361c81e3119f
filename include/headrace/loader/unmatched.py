"""Notice a name in `exclude`, `rename`, `deleted_when` or `children` that matches nothing."""

import difflib
from collections.abc import Collection, Iterable
from itertools import chain

from headrace.batch import Batch, Header
from headrace.errors import Refused, quoted
from headrace.loader.name_meanings import Marks, NameMeanings
from headrace.loader.steps import hiding, hiding_keys, inner_keys
from headrace.loader.steps.renaming import former_names, positions_after_renaming
from headrace.options import Options
from headrace.schema import names
from headrace.schema.table import TableMetadata


class NameTracker:
    """A misspelt name would let through what it was meant to stop, but a key may just be absent."""

    def __init__(self, options: Options, path: str = "", arrays: Collection[str] = ()) -> None:
        """`path` leads to this table's rows, and `arrays` lead from them to its child tables."""
        self._options, self._path, self._arrays = options, path, arrays
        self._layouts: dict[tuple[Header, ...], None] = {}
        self._has_fixed_headers = False
        self._found_inside_values: set[str] = set()
        self._holders: dict[str, set[Header]] = {}  # The columns that each name leads into.
        self._missed_in_objects: set[str] = set()
        self._with_json_values: set[Header] = set()
        self._new_in_children: dict[Header, None] = {}

    def see(self, batch: Batch) -> None:
        options = self._options
        if not (options.exclude or options.rename or options.deleted_when or self._arrays):
            return
        self._layouts[batch.headers] = None
        self._has_fixed_headers |= bool(batch.headers) and not batch.from_records
        columns = list(zip(batch.headers, batch.columns, strict=True))
        self._with_json_values |= {h for h, column in columns if column.declared == "jsonb"}
        marks = (old for new in options.deleted_when for old in former_names(new, options) or [new])
        lacking = (n for n in (*options.rename, *marks) if not names.positions_of(n, batch.headers))
        for name in {*options.exclude, *lacking} - self._found_inside_values:
            for header, column in columns:
                if hiding_keys.has_key(header, column, name):
                    self._found_inside_values.add(name)
                elif inner_keys.paths_into([name], header, column):
                    self._holders.setdefault(name, set()).add(header)
                    if inner_keys.may_hold_objects(column):
                        self._missed_in_objects.add(name)

    def see_inside_values(self, found: Iterable[str]) -> None:
        self._found_inside_values.update(found)

    def see_child(self, path: str, headers: Iterable[Header]) -> None:
        """Take note of a child table's new columns, which may have been named without its path."""
        self._new_in_children |= dict.fromkeys(Header((path, *h.path)) for h in headers)

    def _meanings(self) -> NameMeanings:
        return NameMeanings((headers, self._matches(headers)) for headers in self._layouts)

    def matched_names(self, metadata: TableMetadata) -> dict[str, list[Marks]]:
        return self._meanings().remembered(metadata, also=self._found_inside_values)

    def notes(self, metadata: TableMetadata) -> list[str]:
        """Refuses a name that looks like a mistake, and gives a note for each of the others."""
        self._meanings().check(self._options, metadata, f"{self._path}." if self._path else "")
        headers = tuple(dict.fromkeys(chain.from_iterable(self._layouts)))
        loaded_headers = metadata.headers
        matches = self._matches(headers)
        matched = set(chain.from_iterable(matches.values()))
        others = [header for position, header in enumerate(headers) if position not in matched]
        notes = []
        for (option, name), found in matches.items():
            if found or not headers:
                continue
            if option == "rename" and (under := _flattened_from(name, headers)):
                notes += self._on_renamed_object(name, under, others, loaded_headers)
                continue
            if self._is_inside_a_value(option, name):
                if (
                    option == "rename"
                    and self._options.rename[name] not in self._options.deleted_when
                ):
                    notes.append(
                        f"`rename` names {self._shown(name)}, which lies inside a value that is "
                        "not flattened, and so has no column to rename."
                    )
                continue
            problem = f"`{option}` names {self._shown(name)}, which the source does not have."
            suspects = [*others, *self._new_in_children]
            if option == "children":
                suspects = [header for header in others if header in self._with_json_values]
            elif option == "deleted_when":
                suspects = others
            # A column of plain or empty cells says nothing about the keys that its JSON will have.
            holders = set() if name in self._missed_in_objects else self._holders.get(name, set())
            for header in (each for each in suspects if each not in holders):
                was_loaded = names.header_key(header) in loaded_headers
                is_deeper = option == "exclude" and not was_loaded and _ends_with(header, name)
                if option == "deleted_when" and not was_loaded and _ends_with(header, name):
                    raise Refused(
                        problem,
                        f"Did you mean {self._shown(*header.path)}? If not, give that column a "
                        "name in `rename`.",
                    )
                is_known_apart = was_loaded and name in metadata.matched_names
                if is_deeper or (
                    not is_known_apart and _is_spelled_alike(name, header, was_loaded)
                ):
                    raise Refused(problem, f"Did you mean {self._shown(*header.path)}?")
            if self._has_fixed_headers and not (loaded_headers or holders):
                listed = ", ".join(header.text for header in headers)
                raise Refused(
                    problem,
                    f"Its columns are: {quoted(listed, 400)}. If only later files will have it, "
                    f"leave it out of `{option}` for the first load.",
                )
            if option != "children":  # The load says so itself when it creates the table.
                notes.append(problem)
        return notes

    def _is_inside_a_value(self, option: str, name: str) -> bool:
        former = former_names(name, self._options) if option == "deleted_when" else []
        return option != "children" and not self._found_inside_values.isdisjoint([name, *former])

    def _on_renamed_object(
        self, name: str, under: list[Header], others: list[Header], loaded_headers: Collection[str]
    ) -> list[str]:
        """A table that has these columns under their old names already goes on taking them."""
        if not (left := [header for header in under if header in others]):
            return []
        new, first = self._options.rename[name], left[0]
        depth = next(n for n in range(len(first.path)) if _starts_with(first, name, n))
        example = "_".join([new, *map(names.snake, first.path[depth:])])
        problem = f"`rename` names {self._shown(name)}, an object whose keys each get a column."
        advice = (
            f"Rename each of those, as in {self._shown(*first.path)} to {quoted(example)}. To keep "
            f"the object in one column, give {self._shown(new)} the type jsonb in `types`."
        )
        if not any(names.header_key(header) in loaded_headers for header in left):
            raise Refused(problem, advice)
        return [f"{problem} {advice}"]

    def _matches(self, headers: tuple[Header, ...]) -> dict[tuple[str, str], list[int]]:
        """For each option and each name in it, the positions of the headers that it means."""
        options, find = self._options, names.positions_of
        return {
            **{
                ("exclude", n): hiding.positions_to_exclude(n, headers, options)
                for n in options.exclude
            },
            # A source that has taken on the new name needs no renaming any more.
            **{
                ("rename", old): find(old, headers) or find(new, headers)
                for old, new in options.rename.items()
            },
            **{
                ("deleted_when", name): positions_after_renaming(name, headers, options)
                for name in options.deleted_when
                if name not in options.add
            },
            **{
                ("children", array): positions_after_renaming(array, headers, options)
                for array in self._arrays
            },
        }

    def _shown(self, *keys: str) -> str:
        return quoted(".".join(filter(None, (self._path, *keys))))


def _flattened_from(name: str, headers: Iterable[Header]) -> list[Header]:
    return [h for h in headers if any(_starts_with(h, name, n) for n in range(1, len(h.path)))]


def _starts_with(header: Header, name: str, depth: int) -> bool:
    return names.snake("_".join(header.path[:depth])) == names.snake(name) != ""


def _ends_with(header: Header, name: str) -> bool:
    return names.snake(header.path[-1]) == names.snake(name)


def _is_spelled_alike(name: str, header: Header, was_loaded: bool) -> bool:
    """A column that earlier loads took is suspect only if its name is just as long."""
    ours, theirs = names.snake(name), names.snake(header.text)
    if was_loaded and ours == theirs:
        return False  # It differs in its marks, as `id` does from `_id`.
    least_likeness = 0.6 if len(ours) < 5 else 0.8
    is_similar = difflib.SequenceMatcher(None, ours, theirs).ratio() >= least_likeness
    return is_similar and (not was_loaded or len(ours) == len(theirs))
