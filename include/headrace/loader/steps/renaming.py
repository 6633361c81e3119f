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
    return renamed or names.positions_of(name, headers)
