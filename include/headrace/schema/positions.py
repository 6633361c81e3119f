"""Notice a file that has the table's columns in their order, but other names for some."""

from collections.abc import Sequence

from headrace.batch import Header
from headrace.errors import Refused, quoted
from headrace.options import Options
from headrace.schema.table import VALID_FROM, VALID_TO, TableDefinition


def apply_renamed_columns(
    source: str,
    headers: Sequence[Header],
    by_name: list[str],
    table: TableDefinition,
    options: Options,
) -> list[str]:
    """The column of each header, given those that matching by name has found or would add."""
    if options.renamed_columns == "new":
        return by_name
    by_position = [name for name, column in table.columns.items() if not column.generated]
    if options.mode == "history":
        by_position = [name for name in by_position if name not in (VALID_FROM, VALID_TO)]
    if len(by_position) != len(by_name):
        return by_name
    differing = [place for place, name in enumerate(by_name) if name != by_position[place]]
    # A known name in another place shows that the order is not the table's.
    if any(by_name[place] in table.columns for place in differing):
        return by_name
    if options.renamed_columns == "by_position":
        return by_position
    for place in differing:
        # Our own columns came from an earlier file, and files do gain and lose columns.
        if options.renamed_columns == "fail" or not table.is_ours(by_position[place]):
            raise Refused(
                f"{source} has {quoted(headers[place].text)} in the place where {table} has "
                f"{quoted(by_position[place])}.",
                "If they are one column, set `renamed_columns` to by_position. If not, set it "
                "to new.",
            )
    return by_name
