"""Refuse an option's name that means a header in one source and passes it over in another.

`id` means `_id` only where no `id` stands beside it, so the columns that happen to arrive would
otherwise decide what is excluded or renamed.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from headrace.batch import Header
from headrace.errors import Refused, quoted
from headrace.loader.steps.renaming import is_renamed
from headrace.options import Options
from headrace.schema import names
from headrace.schema.table import TableMetadata

Marks = tuple[str, ...]
Matches = Mapping[tuple[str, str], list[int]]  # By option and name, the positions of its headers.


@dataclass
class _Meaning:
    meant: set[Header] = field(default_factory=set)
    passed_over: set[Header] = field(default_factory=set)
    beside_a_match: set[Header] = field(default_factory=set)


class NameMeanings:
    def __init__(self, layouts: Iterable[tuple[tuple[Header, ...], Matches]]) -> None:
        self._meanings: dict[tuple[str, str], _Meaning] = {}
        for headers, matches in layouts:
            for (option, name), found in matches.items():
                meaning = self._meanings.setdefault((option, name), _Meaning())
                meant = {headers[position] for position in found}
                others = {h for h in headers if _is_alike(option, name, h)} - meant
                meaning.meant |= meant
                meaning.passed_over |= others
                meaning.beside_a_match |= others if meant else set()

    def remembered(self, metadata: TableMetadata, also: Iterable[str]) -> dict[str, list[Marks]]:
        """What the ledger should hold of the names that have matched, and of those in `also`."""
        known = {name: set[Marks]() for name in also}
        known |= {name: set(marks) for name, marks in metadata.matched_names.items()}
        for (_, name), meaning in self._meanings.items():
            if meaning.meant:
                known.setdefault(name, set()).update(_marks(name, h) for h in meaning.meant)
        return {name: sorted(marks) for name, marks in sorted(known.items())}

    def check(self, options: Options, metadata: TableMetadata, prefix: str) -> None:
        """`prefix` is what the options write before this table's names."""
        for (option, name), meaning in self._meanings.items():
            for header in (
                _in_doubt(option, name, meaning, metadata) if option != "children" else ()
            ):
                spelled, path = _spelled(name, header), ".".join(header.path)
                if spelled not in (name, *options.exclude) and not is_renamed(spelled, options):
                    column = metadata.headers.get(names.header_key(header))
                    raise Refused(
                        f"`{option}` names {quoted(prefix + name)}, which may or may not mean "
                        f"{quoted(prefix + spelled)}.",
                        f"If it does, name that in `{option}` too. If it is another column, give "
                        f"{'it' if path == spelled else quoted(prefix + path)} "
                        f"{f'the name {quoted(column)}' if column else 'a name'} in `rename`.",
                    )


def _in_doubt(
    option: str, name: str, meaning: _Meaning, metadata: TableMetadata
) -> Iterable[Header]:
    earlier = metadata.matched_names.get(name, [])
    for header in sorted(meaning.passed_over):
        is_apart = header in meaning.beside_a_match or names.header_key(header) in metadata.headers
        was_meant = header in meaning.meant or _marks(name, header) in earlier
        if was_meant or (meaning.meant and not is_apart):
            yield header
    for header in sorted(meaning.meant):
        is_other = _marks(name, header) not in (names.marks(name), *earlier)
        is_alike = _is_alike(option, name, header)
        if earlier and is_other and is_alike and names.header_key(header) in metadata.headers:
            yield header


def _is_alike(option: str, name: str, header: Header) -> bool:
    """Only `exclude` covers the columns that are flattened from the object that it names."""
    if option == "exclude":
        return names.part_spelled_like(name, header) is not None
    return names.snake(header.text) == names.snake(name)


def _spelled(name: str, header: Header) -> str:
    return names.part_spelled_like(name, header) or ".".join(header.path)


def _marks(name: str, header: Header) -> Marks:
    return names.marks(_spelled(name, header))
