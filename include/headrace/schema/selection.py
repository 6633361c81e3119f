"""Choose which of the source's columns are written."""

from collections.abc import Collection, Iterable, Mapping

from headrace.batch import Header
from headrace.errors import Refused, quoted
from headrace.options import Options
from headrace.schema import names
from headrace.schema.column_types import SourceColumn
from headrace.schema.layouts import Layouts
from headrace.schema.table import TableDefinition


def find_column(
    layouts: Layouts, name: str, option: str, among: Collection[str] | None = None
) -> str:
    """The column that an option means by `name`, which must be one of `among` if that is given."""
    found = names.find(name, layouts.headers_of)
    if layouts.headers_of and (found is None or (among is not None and found not in among)):
        hint = f"Its columns are: {quoted(', '.join(among or layouts.headers_of), 400)}."
        if option != "key" and (path := next(iter(layouts.options.children), None)):
            hint += f" A child's column goes by its path, as in {quoted(f'{path}.{name}')}."
        raise Refused(
            f"`{option}` names the column {quoted(name)}, which the source does not load.", hint
        )
    return found or name


def stored_column(table: TableDefinition, name: str) -> str | None:
    """The table's column that an option means, by its own name or by a header that filled it."""
    headers_of: dict[str, list[Header]] = {column: [] for column in table.columns}
    for key, column in table.metadata.headers.items():
        headers_of.get(column, []).append(names.header_of(key))
    return names.find(name, headers_of)


def find_columns(
    layouts: Layouts, table: TableDefinition, named: Iterable[str], option: str
) -> set[str]:
    """As `find_column`, but records may all lack a key for which the table has a column."""
    are_records = not any(layout.ordered for layout in layouts.by_key.values())
    return {
        find_column(layouts, name, option)
        for name in named
        if names.find(name, layouts.headers_of) or not (are_records and stored_column(table, name))
    }


def columns_to_write(
    layouts: Layouts, columns: Mapping[str, SourceColumn], table: TableDefinition, options: Options
) -> tuple[dict[str, SourceColumn], list[str]]:
    """The columns to write, and notes on those left out."""
    padding = _trailing_separators(layouts, columns, table) if options.header != "none" else set()
    written, notes = {}, ["Skipped an unnamed, empty last column."] if padding else []
    chosen = find_columns(layouts, table, options.columns, "columns")
    chosen |= {names.fit(name) for name in options.add}
    for name, source in columns.items():
        if name in padding or (options.columns and name not in chosen):
            continue
        column = table.columns.get(name)
        if column and column.always_identity and options.key and not source.is_key:
            notes.append(f"Rows that exist keep their {quoted(name)}, which is an identity.")
        if column and column.generated:
            notes.append(f"Left out column {quoted(name)}, which Postgres computes.")
        elif column or not table.exists or options.new_columns == "add":
            written[name] = source
        elif options.new_columns == "ignore":
            notes.append(f"Left out column {quoted(name)}, which the table lacks.")
        else:
            raise Refused(
                f"The source has a column {quoted(name)} that {table} lacks.",
                "If the table has it under another name, say so in `rename`. Otherwise add it to "
                "the table, or set `new_columns` to add or ignore.",
            )
    return written, notes


def check_overlap(
    layouts: Layouts, written: Collection[str], table: TableDefinition, options: Options
) -> None:
    """Refuse a file whose columns are all new: it is an error page, a stray, or has no header."""
    if not layouts.unchecked:
        return
    known = set() if options.replaces_table else set(table.columns)
    known |= layouts.checked_columns
    for key in layouts.unchecked:
        named = [name for header, name in layouts.column_names[key].items() if not header.added]
        loaded = {name for name in named if name in written}
        if named and (not loaded or (len(known) > 1 and not loaded & known)):
            raise Refused(
                f"{layouts.by_key[key].source} shares no column with the table: it has "
                f"{quoted(', '.join(named))}.",
                _advice_on_overlap(len(named), table, options),
            )
        known.update(named)
    layouts.mark_checked()


def _advice_on_overlap(width: int, table: TableDefinition, options: Options) -> str:
    fillable = [column for column in table.columns.values() if not column.generated]
    if options.header == "none" and width + len(options.add) == len(fillable):
        return "To fill the table's columns in their order, set `renamed_columns` to by_position."
    return "Check the file and `header`. If they are right, add a column of it first."


def _trailing_separators(
    layouts: Layouts, columns: Mapping[str, SourceColumn], table: TableDefinition
) -> set[str]:
    """The unnamed, empty columns that come from a separator at the end of each line."""
    found = set()
    for last_first in layouts.unnamed_ends:
        for name in last_first:
            if columns[name].evidence.counts or name in table.columns:
                break
            found.add(name)
    return found
