"""Refuse tables that stand side by side, whose rows would otherwise be joined by their line."""

import math
from collections import Counter
from itertools import groupby

from headrace.schema.names import is_left_out, snake
from headrace.sources.layout.labels import total_label
from headrace.sources.layout.rows import CellKind, Row, usual_kind
from headrace.sources.layout.sample import Sample

_FEWEST_ROWS = 2  # One row more or less on one side may be chance.
_KEY_NAMES = ("id", "key", "code", "no", "number", "year", "rank")


def check_no_side_table(sample: Sample, start: int) -> None:
    """An empty column may only space one table out, so it takes a second sign to refuse."""
    header, *below = sample.rows[start:]
    if len(header.filled) == max(len(row.cells) for row in sample.rows[start:]):
        return  # Every column has a name, so none is empty.
    groups = _groups_of_columns([header, *below])
    if len(groups) < 2:
        return
    names = _names(header, groups[-1].stop)
    gap = names[groups[0].stop]
    if is_left_out(gap, sample.options):
        return
    rows = [row for row in below if not row.is_lone and not row.is_comment]
    tables = [_rows_in(group, rows) for group in groups]
    if not _repeats_first_name(header, groups) and not _differ_in_length(header, groups, tables):
        return
    choices = []
    for group, table in zip(groups, tables, strict=True):
        if group.start not in header.filled and group is not groups[0]:
            choices.append(f"To load the cells from column {group.start + 1}, save them apart.")
            continue
        columns = ",".join(names[position] for position in group)
        choice = f"To load the table at column {group.start + 1}, set `columns` to {columns}"
        if table and _has_others_below(table[-1], group, rows):
            choice += f" and `lines` to {sample.selection.spell(header.line, table[-1].lines[-1])}"
        choices.append(choice)
    choices.append(f"If it is one table, leave out its empty column: set `exclude` to {gap}")
    raise sample.refusal(header, "tables stand side by side here", "\n".join(choices))


def _groups_of_columns(rows: list[Row]) -> list[range]:
    """The runs of two or more columns between those that are empty throughout."""
    filled = {position for row in rows for position in row.filled}
    runs = (
        list(run) for is_in, run in groupby(range(max(filled) + 1), filled.__contains__) if is_in
    )
    return [range(run[0], run[-1] + 1) for run in runs if len(run) > 1]


def _names(header: Row, width: int) -> list[str]:
    """What the option `columns` calls each column."""
    names, seen = [], Counter[str]()
    for position, cell in enumerate(header.cells + [""] * (width - len(header.cells))):
        name = snake(cell) or f"column_{position + 1}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return names


def _rows_in(group: range, rows: list[Row]) -> list[Row]:
    """The group's part of each row that has one, without totals."""
    parts = (Row(row.line, row.cells[group.start : group.stop], height=row.height) for row in rows)
    return [part for part in parts if part.filled and not total_label(part)]


def _has_others_below(last: Row, group: range, rows: list[Row]) -> bool:
    return any(row.line > last.line and not set(row.filled) <= set(group) for row in rows)


def _repeats_first_name(header: Row, groups: list[range]) -> bool:
    firsts = [header.cells[g.start].strip().casefold() for g in groups if g.start in header.filled]
    return groups[0].start in header.filled and firsts[0] in firsts[1:]


def _differ_in_length(header: Row, groups: list[range], tables: list[list[Row]]) -> bool:
    return any(
        _ends_early(table, tables)
        and _is_unbroken(table, tables, is_named=group.start in header.filled)
        and (group is groups[0] or _is_a_summary(header, group, table, tables))
        for group, table in zip(groups, tables, strict=True)
    )


def _ends_early(table: list[Row], tables: list[list[Row]]) -> bool:
    end = table[-1].line if table else math.inf
    return any(sum(row.line > end for row in other) >= _FEWEST_ROWS for other in tables)


def _is_unbroken(table: list[Row], tables: list[list[Row]], is_named: bool) -> bool:
    """Remarks beside a table skip some of its rows, or leave cells empty."""
    first = 0 if is_named else table[0].line
    beside = (row for row in max(tables, key=len) if first <= row.line <= table[-1].line)
    lines = {row.line for row in table if not row.is_lone}
    return len(lines) >= _FEWEST_ROWS and all(row.line in lines for row in beside)


def _is_a_summary(header: Row, group: range, table: list[Row], tables: list[list[Row]]) -> bool:
    """It is short and has labels of its own, unlike cells that the latest rows are yet to get."""
    if len(table) * 2 > max(map(len, tables)):
        return False
    name = snake(header.cells[group.start]) if group.start in header.filled else ""
    is_key = name.rpartition("_")[2] in _KEY_NAMES
    is_distinct = len({row.cells[0] for row in table}) == len(table)
    return is_distinct and (is_key or usual_kind(table, 0) is not CellKind.NUMBER)
