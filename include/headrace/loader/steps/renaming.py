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
    """Once `rename` names `_id`, no other option means that key by `id`."""
    twins = {
        old
        for old in options.rename
        if names.snake(old) == names.snake(name) and names.marks(old) != names.marks(name)
    }
    return [position for position in positions if ".".join(headers[position].path) not in twins]
