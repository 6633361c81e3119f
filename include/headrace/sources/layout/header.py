"""Tell the header from the titles, comments and details above it, and from data."""

from collections import Counter
from itertools import islice, pairwise, takewhile

from msgspec.structs import replace

from headrace.sources.layout.column_names import has_usual_names, is_usual_name
from headrace.sources.layout.rows import (
    VALUE_KINDS,
    YEAR,
    CellKind,
    Row,
    has_data_values,
    names_values,
    usual_kind,
)
from headrace.sources.layout.sample import Sample

_ROWS_COMPARED = 8
_MOST_DETAILS = 15  # More unmarked pairs of cells than this are a table of their own.
_POSITIONS = (["lat", "lon"], ["latitude", "longitude"])


def find_start(sample: Sample) -> int:
    """Which row starts the table: its header, or its first data row if it has no header."""
    rows = sample.rows
    if isinstance(sample.options.header, int):
        return 0
    if sample.options.header == "none":
        if sample.selection.has_start:
            return 0
        return next((i for i in range(len(rows)) if not is_title_above_data(rows, i)), 0)
    if sample.selection.has_start and not rows[0].is_lone:
        return 0
    if is_one_column(rows):
        return next((i for i, row in enumerate(rows) if not row.label.startswith("# ")), 0)

    if rows[0].is_placeholder and len(rows) > 2 and rows[1].is_lone:
        start = 1 + find_start(replace(sample, rows=rows[1:]))
        if is_proven(rows, start) and not rows[start].has_values:
            return start

    start = next(
        (i for i, row in enumerate(rows) if row.extent > 1 and not row.is_comment),
        0,
    )
    fullest = 0  # The most filled cells in a row above, comments and prose aside.
    for i, row in enumerate(rows):
        if not row.is_lone and _is_header_after_preamble(rows, i, fullest):
            start = i
        if not (row.is_comment or row.spaced):
            fullest = max(fullest, len(row.filled))
        # Details about a file seldom start with a number or a date, so the table has begun.
        if i > start + 2 and all(each.kind(0) in VALUE_KINDS for each in rows[i - 2 : i + 1]):
            break
    return start


def is_one_column(rows: list[Row]) -> bool:
    return all(len(row.cells) == 1 or row.is_comment for row in rows)


def is_proven(rows: list[Row], start: int) -> bool:
    """Whether the rows below show that this one is a header."""
    return names_values(rows[start], rows_below(rows, start))


def rows_below(rows: list[Row], start: int) -> list[Row]:
    """The first rows under a header, up to anything that may be another table or a footer."""
    header = rows[start]
    below: list[Row] = []
    for row in islice(rows, start + 1, start + 1 + 3 * _ROWS_COMPARED):
        if below and row.after_blank and not row.has_values and below[-1].has_values:
            break
        if not row.is_comment or (row.is_record_of(len(header.cells)) and not header.is_comment):
            below.append(row)
    return below[:_ROWS_COMPARED]


def is_title_above_data(rows: list[Row], i: int) -> bool:
    row, below = rows[i], [row for row in rows_below(rows, i) if not row.is_lone]
    if not below or row.kind(0) in VALUE_KINDS:
        return False
    too_narrow = len(row.cells) < len(below[-1].cells)
    if row.is_comment and len(row.cells) == len(below[-1].cells) and not row.is_lone:
        # A full row such as `# of orders,5` is data, unless it is prose or names the columns.
        is_set_apart = row.is_prose(below[0]) or rows[i + 1].after_blank
        return is_set_apart or names_values(row, below) or has_usual_names(row)
    return row.is_comment or (row.is_lone and (too_narrow or names_values(row, below)))


def _is_header_after_preamble(rows: list[Row], i: int, fullest: int) -> bool:
    header = rows[i]
    above = rows[i - 1]
    is_like_above = bool(i) and len(above.cells) == len(header.cells) and not header.after_blank
    if is_like_above and len(header.filled) <= fullest > 2:
        return False  # This settles most rows of a table at no cost.
    titles = takewhile(lambda row: row.is_lone or row.is_comment, reversed(rows[:i]))
    after_gap = header.after_blank or any(row.after_blank for row in titles)
    # A logger's first line may have more cells than its table, as no header would.
    is_wider = i == 1 and len(rows) > 2 and above.extent > len(header.cells) == len(rows[2].cells)
    is_wider = is_wider and above.has_values and not header.has_values
    if not is_wider and not all(_may_precede(row, header, after_gap) for row in islice(rows, i)):
        return False
    below = rows_below(rows, i)
    details = [
        row for row in rows[:i] if not (row.is_lone or row.is_comment or row.is_prose(header))
    ]
    if is_like_above and header.is_units and not above.is_lone:
        return False
    if _values_like_those_below(header, below) or _is_table(details, rows, i):
        return False
    fitting = sum(row.extent <= len(header.cells) <= len(row.cells) for row in below)
    if header.is_comment:
        is_prose = bool(below) and header.is_prose(below[0])
        return fitting * 2 > len(below) and below[0].has_values and not is_prose
    if names_values(header, below):
        too_narrow = all(row.extent > len(header.cells) for row in below)
        return not header.is_prose(below[0]) and not (
            details and too_narrow and not header.after_blank
        )
    if _is_header_itself(details, header, below):
        return False
    is_labelled = above.label.endswith(":") and len(above.filled) < len(header.filled)
    set_apart = header.after_blank or above not in details or is_labelled
    if not below:
        return set_apart and not header.has_values and not (details and header.spaced)
    return set_apart and fitting * 2 > len(below)


def _is_header_itself(details: list[Row], row: Row, below: list[Row]) -> bool:
    """Whether the one pair above `row`, a blank line away, is the header of a table of text."""
    if len(details) != 1 or details[0].has_values or details[0].label.endswith(":"):
        return False
    pair = details[0]
    if pair.filled != row.filled:
        return False
    is_double_spaced = bool(below) and all(each.after_blank for each in below)
    usual_above, usual_here = (sum(map(is_usual_name, each.names)) for each in (pair, row))
    if is_double_spaced:
        return usual_above >= usual_here
    # A detail's label, as in `Name,Ann`, is often a usual name, but its value is not.
    return usual_above > usual_here and is_usual_name(pair.names[-1])


def _may_precede(row: Row, header: Row, after_gap: bool) -> bool:
    """Whether `row` may be a title, a comment or a detail above the header."""
    if row.is_lone or row.is_comment or row.is_prose(header) or row.label.endswith(":"):
        return True
    filled, names = len(row.filled), len(header.filled)
    if filled < names:
        return filled == 2 or filled * 2 <= names or len(row.cells) < len(header.cells)
    if len(row.cells) != len(header.cells):
        return after_gap or not row.has_values
    return after_gap and filled == 2


def _is_table(details: list[Row], rows: list[Row], start: int) -> bool:
    """Whether the rows above a header are too much like a table to be skipped unasked."""
    details = [row for row in details if not row.label.endswith(":")]
    if len(details) > _MOST_DETAILS:
        return not (_are_settings(details) and len(rows[start].filled) > 2)
    if sum(row.kind(0) in VALUE_KINDS for row in details) > 1:
        return True
    if len(details) < 2:
        return False
    if _has_header_and_row(details, rows[start]):
        return True
    first, *rest = details
    if sum(len(row.filled) > 2 and row.has_values for row in rest) > 1 + first.has_values:
        return True
    rest = [row for row in rest if row.filled[0] == first.filled[0]]  # Less unlabelled sums.
    if first.has_values or not rest or not all(row.filled == first.filled for row in rest):
        return False
    as_wide = len(first.filled) == len(rows[start].filled)
    is_long = len(rest) > (2 if len(first.filled) == 2 else 1)
    if as_wide and not is_proven(rows, start):
        return True
    if len(rest) > 1 and all(map(is_usual_name, first.names)) and first.names[-1] != "value":
        return True  # Details have no header, except for one such as `Setting,Value`.
    return (as_wide or is_long) and any(
        {row.kind(position) for row in rest} in ({kind} for kind in VALUE_KINDS)
        for position in first.filled
    )


def _has_header_and_row(details: list[Row], later_header: Row) -> bool:
    """Whether one of them is a header with a row under it, which is enough for a table."""
    for index, (names, row) in enumerate(pairwise(details)):
        if row.after_blank or has_data_values(names) or not set(row.filled) <= set(names.filled):
            continue
        if names.names[:2] in _POSITIONS:
            is_header = False  # Weather services say in this way where the readings were taken.
        elif len(names.filled) > 2:
            is_header = row.has_values or has_usual_names(names)
        elif index and not names.after_blank:
            is_header = False  # It stands in a list of details.
        else:
            # Details are pairs too, but in those the names run down and not across.
            second = names.names[-1]
            is_name = is_usual_name(second) or second in later_header.names
            is_name = is_name and second != "value" and (row.has_values or has_usual_names(names))
            runs_across = is_name and not is_usual_name(row.label)
            is_header = runs_across or row.kind(row.filled[0]) in VALUE_KINDS
        if is_header:
            return True
    return False


def _are_settings(details: list[Row]) -> bool:
    """Whether each is a name with a value, and the values are too mixed to be a column."""
    if any(row.filled != [0, 1] or row.kind(0) is not CellKind.WORD for row in details):
        return False
    kinds = Counter(row.kind(1) for row in details)
    is_mixed = sum(kinds[kind] > 1 for kind in (CellKind.WORD, *VALUE_KINDS)) > 2
    return is_mixed and len({row.label for row in details}) == len(details)


def _values_like_those_below(row: Row, below: list[Row]) -> list[int]:
    """The positions of the values that stand above their like, unless they are headings."""
    like = [
        position
        for position in row.filled
        if row.kind(position) in VALUE_KINDS
        and usual_kind(below, position) in (CellKind.EMPTY, row.kind(position))
    ]

    def is_year_heading(position: int) -> bool:
        cells = [each.cells[position].strip() for each in below if position in each.filled]
        all_years = cells and all(map(YEAR.fullmatch, cells))
        return bool(YEAR.fullmatch(row.cells[position].strip())) and not all_years

    return [position for position in like if not is_year_heading(position)]


def looks_like_data(row: Row, below: list[Row]) -> bool:
    if len(row.cells) > 1 and row.cells == [str(i) for i in range(len(row.cells))]:
        return False  # pandas numbers the columns that have no names.
    like = _values_like_those_below(row, below)
    if not like or not names_values(row, below):
        return bool(like)
    # One word, such as "Pending" among dates, does not make a header of a row of amounts. But
    # whole numbers and a rising or falling series, as of depths, are common as headings.
    cells = [row.cells[position].strip() for position in like]
    if all(cell.lstrip("+-").isdigit() for cell in cells) or _is_series(cells):
        return False
    return len(like) >= sum(
        row.kind(p) is CellKind.WORD and usual_kind(below, p) in VALUE_KINDS for p in row.filled
    )


def _is_series(cells: list[str]) -> bool:
    try:
        numbers = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return False
    return len({a < b for a, b in pairwise(numbers)}) == 1
