"""Judge a row of words right under the header: units, more of the header, or data."""

import re
from itertools import compress, takewhile

from headrace.errors import Refused
from headrace.sources.layout.body import TableBody
from headrace.sources.layout.column_names import is_stand_in, is_usual_name, may_name_values
from headrace.sources.layout.rows import YEAR, CellKind, Row, is_unit
from headrace.sources.layout.sample import IF_IT_IS_DATA, Sample

_SHORTEST_RULE = 2  # More dashes than this are seldom typed for a missing value.


def belongs_to_header(row: Row, sample: Sample, body: TableBody) -> str | None:
    """What the row is called in the report if it plainly does. If it only may, it is refused."""
    if not body.header or row.has_values:
        return None
    if body.width == 1:
        return "a rule" if _underlines_one_name(row, body.header, sample) else None
    if row.is_rule and not (row.is_lone and body.fits(row)):
        return "a rule"
    if row.is_units and _stands_above_values(row, body) and not _may_be_values(row):
        return "units"
    if not sample.selection.has_end and _may_be_second_header(row, body.header, sample, body):
        raise _refusal(row, body.header, sample, body)
    return None


def _underlines_one_name(row: Row, header: Row, sample: Sample) -> bool:
    """Dashes may also stand for a missing value, but a rule is as long as the name, and unique."""
    if not re.fullmatch("-+|=+", row.label):
        return False
    if any(each.line > row.line and each.label == row.label for each in sample.rows):
        return False
    if len(row.label) >= max(len(header.label), _SHORTEST_RULE):
        return True
    if len(row.label) > _SHORTEST_RULE and not sample.selection.has_end:
        lines = sample.selection.spell(header.line, without=row.lines)
        hint = f"To leave it out, set `lines` to {lines}\n{IF_IT_IS_DATA}"
        raise sample.refusal(row, "this may be a line under the header or a value", hint)
    return False


def _may_be_values(units: Row) -> bool:
    """Whether they may as well be sizes or grades, as `L` may, or say that a value is missing."""
    cells = [units.cells[p].strip() for p in units.filled if units.kind(p) is CellKind.WORD]
    are_letters = all(len(cell) == 1 and (cell.isupper() or len(cells) == 1) for cell in cells)
    return bool(cells) and (are_letters or all(is_stand_in(cell.strip("()[]")) for cell in cells))


def _stands_above_values(units: Row, body: TableBody) -> bool:
    """A letter such as C or m is a unit only where it stands above numbers."""
    over_values = [p for p in units.filled if p in body.typed and is_unit(units.cells[p])]
    if not over_values:
        return False
    in_text = any(position not in body.typed for position in units.filled)
    return len(over_values) > 1 or not in_text or all(name[0] in "([" for name in units.names)


def _may_be_second_header(row: Row, header: Row, sample: Sample, body: TableBody) -> bool:
    words = body.misplaced_words(row)
    if len(words) != 1:
        return not all(is_stand_in(row.cells[position]) for position in words)
    # One word among numbers, as in `Ann,unknown`, is ordinary data unless something else is odd.
    return (
        is_unit(row.cells[words[0]])
        or len(set(row.names)) > len(set(header.names))
        or (row.filled[0] > 0 and bool(body.lacks(row)))
        or body.shares_a_name(row)
        or body.lacks_digits(row)
        or _is_only_word(row, words[0], sample)
    )


def _is_only_word(row: Row, position: int, sample: Sample) -> bool:
    """Whether a column of values has a word only here, where a second name would stand."""
    options, later = sample.options, [each for each in sample.rows if each.line > row.line]
    if options.max_rejects or options.types or row.is_lone:
        return False
    return may_name_values(row.cells[position]) and not any(
        each.kind(position) is CellKind.WORD for each in later
    )


def _refusal(row: Row, header: Row, sample: Sample, body: TableBody) -> Refused:
    """Offers each row of the header as the names, the one with the most different names first."""

    def is_not_data(later: Row) -> bool:
        is_detail = len(later.filled) <= 2 and 0 in body.misplaced_words(later)
        # A last row of the header may name the columns that the rows above leave blank.
        # pandas gives the name of the index a row of its own.
        may_be_names = not later.is_lone or later.label.islower() or is_usual_name(later.label)
        fills_in = may_be_names and later.filled[0] < min(header.filled[0], row.filled[0])
        return is_detail or (bool(fills_in or body.misplaced_words(later)) and not later.has_values)

    more = list(takewhile(is_not_data, (each for each in sample.rows if each.line > row.line)))
    rows = [header, row, *more]
    between = [each for each in sample.rows if header.line < each.line < row.line]
    # Titles under the first row show that it only stands in for names, as `Column1` does.
    has_titles = any(each.is_lone for each in between)
    choices = []
    for names in sorted(rows, key=lambda r: (has_titles and r is header, -_count_names(r)))[:3]:
        others = [line for each in (*rows, *between) if each is not names for line in each.lines]
        lines = sample.selection.spell(names.line, without=others)
        choices.append(f"To name the columns by {sample.unit} {names.line}, set `lines` to {lines}")
    problem = "this looks like units or a second header, not like data"
    return sample.refusal(row, problem, "\n".join([*choices, IF_IT_IS_DATA]), rows[:6])


def _count_names(row: Row) -> int:
    """Numbers name nothing, as on a line about a logger, and nor do the letters A, B, C."""
    is_name = (row.kind(p) is CellKind.WORD or YEAR.fullmatch(row.cells[p]) for p in row.filled)
    names = set(compress(row.names, is_name))
    return len(names) - all(len(name) == 1 for name in names)
