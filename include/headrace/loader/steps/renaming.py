"""Find a column by its new name before the planner has applied `rename`."""

from collections.abc import Sequence

from headrace.batch import Header
from headrace.options import Options
from headrace.schema import names


def former_names(name: str, options: Options) -> list[str]:
    return [old for old, new in options.rename.items() if new == name]


def positions_after_renaming(name: str, headers: Sequence[Header], options: Options) -> list[int]:
    former = former_names(name, options)
    renamed = [position for old in former for position in names.positions_of(old, headers)]
    return renamed or without_renamed_twins(
        name, names.positions_of(name, headers), headers, options
    )


def without_renamed_twins(
    name: str, positions: list[int], headers: Sequence[Header], options: Options
) -> list[int]:
    """Once `rename` names `_id` or a key in it, no other option means that key by `id`."""

    def is_renamed_twin(header: Header) -> bool:
        part = names.part_spelled_like(name, header)
        return bool(part and names.marks(part) != names.marks(name) and is_renamed(part, options))

    return [position for position in positions if not is_renamed_twin(headers[position])]


def is_renamed(path: str, options: Options) -> bool:
    """A key that is renamed for `deleted_when` may well lie in an object that is excluded."""
    return path in options.rename or any(
        old.startswith(f"{path}.") and new not in options.deleted_when
        for old, new in options.rename.items()
    )
