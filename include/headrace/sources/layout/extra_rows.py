"""Go through a whole file for rows that are not data: skip the plain ones, and refuse doubt."""

import math
import re
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, replace

from headrace.errors import Refused
from headrace.sources.layout.blocks import Block
from headrace.sources.layout.body import TableBody
from headrace.sources.layout.label_search import find_likely_totals
from headrace.sources.layout.labels import has_count_phrase, stated_counts, total_label
from headrace.sources.layout.rows import CellKind, Row
from headrace.sources.layout.sample import IF_IT_IS_DATA, Sample
from headrace.sources.layout.subtotals import Subtotals, find_subtotals
from headrace.sources.layout.summary_rows import find_bare_rows, find_group_rows, find_labelled_rows
from headrace.sources.layout.sums import ColumnSums, has_total_labels
from headrace.sources.layout.total_checks import SKIP_OR_KEEP, check_subtotals, check_totals
from headrace.sources.layout.totals import Totals, find_totals
from headrace.sources.layout.walk import LONGEST_FOOTER, Findings, RowWalk

_GOODS = ("trailer", "footer", "t")  # A right count alone does not show that these are no items.

Blocks = Callable[[], Iterable[Block]]


@dataclass
class ExtraRows:
    skipped: dict[int, str]  # What each is, by its line.
    hints: dict[int, str]  # For bad rows that may not be data.

    def notes(self, name: str, unit: str) -> Iterator[str]:
        for what in dict.fromkeys(self.skipped.values()):
            first, *rest = sorted(line for line, each in self.skipped.items() if each == what)
            more = f" and {len(rest):,} more" if rest else ""
            yield f"Skipped {what}: {name}, {unit} {first}{more}."


def find_extra_rows(sample: Sample, body: TableBody, blocks: Blocks) -> ExtraRows:
    """`blocks` reads the rows under the header, once more each time that it is called."""
    found, has_labels = _walk(sample, body, blocks)
    may_skip = sample.options.total_rows != "keep" and not sample.selection.has_end
    if may_skip and (extra := _with_trailer(sample, body, blocks, found)):
        return extra
    return _settle(sample, body, blocks, found, has_labels)


def _walk(sample: Sample, body: TableBody, blocks: Blocks) -> tuple[Findings, bool]:
    """Also returns whether there are labels among the data that may be those of subtotals."""
    walk, choice, has_labels = RowWalk(sample, body), sample.options.total_rows, False
    for block in blocks():
        walk.through(block)
        has_labels = (
            has_labels
            or bool(find_likely_totals(body, block.columns).any())
            or (choice == "skip" and has_total_labels(body, block))
        )
        if walk.tables.is_full:
            break
    return walk.finish(), has_labels


def _settle(
    sample: Sample, body: TableBody, blocks: Blocks, found: Findings, has_labels: bool
) -> ExtraRows:
    extra = ExtraRows(found.skipped, _check_strays(sample, found))
    keeps_totals = sample.options.total_rows == "keep"
    may_have_footer = bool(found.under_total) and not sample.selection.has_end
    totals = Totals()
    if (has_labels or found.totals or body.subtotals) and (may_have_footer or not keeps_totals):
        totals = find_totals(body, blocks, found.totals, sample.rows)
    if may_have_footer:
        closing = (t.row.line for t in totals.found if t.sums_all)
        end = min((line for line in closing if line >= found.footer_start), default=math.inf)
        _refuse_footer(sample, found, [row for row in found.under_total if row.line > end])
    if keeps_totals:
        return extra
    if subtotals := _proven_subtotals(body, blocks, found, totals):
        check_subtotals(sample, subtotals.rows)
        extra.skipped |= {row.line: "totals" for row in subtotals.rows}
        totals = totals.below(subtotals.last_line)
    check_totals(sample, totals, found)
    extra.skipped |= {total.row.line: "totals" for total in totals.found}
    return extra


def _proven_subtotals(
    body: TableBody, blocks: Blocks, found: Findings, totals: Totals
) -> Subtotals | None:
    """Each shape costs a reading, so only those are tried that the table has been seen to have."""
    shapes = [find_labelled_rows] if totals.labels > 1 else []
    shapes += [shape for shape in (find_group_rows, find_bare_rows) if shape in found.shapes]
    outer = {row.line for row in found.totals}
    for shape in shapes:
        subtotals = find_subtotals(body, blocks(), shape)
        # A single row that opens or closes the table is judged as any total is.
        if subtotals and (len(subtotals.rows) > 1 or subtotals.rows[0].line not in outer):
            return subtotals
    return None


def _with_trailer(
    sample: Sample, body: TableBody, blocks: Blocks, found: Findings
) -> ExtraRows | None:
    """The extra rows of a file that states its number of rows, or None if it does not."""
    trailer = found.trailer
    if not trailer or sum(row.label == trailer.label for row in sample.rows) > 1:
        return None

    def other_rows() -> Iterator[Block]:
        return (block.without(trailer.line) for block in blocks())

    is_letter = len(trailer.label) == 1  # Banks mark their trailer with a T, as data may be marked.
    stands_out = body.lacks(trailer) or (
        trailer.label.isupper() and not any(row.label.isupper() for row in body.others(trailer))
    )
    is_out_of_place = not body.fits(trailer) or body.misplaced_words(trailer)
    is_unlike_data = is_out_of_place or (stands_out and not is_letter)
    # "Total rows" may be a sum, so it is judged as other totals are unless it is the count.
    is_evident = (has_count_phrase(trailer) or is_unlike_data) and not total_label(trailer)
    try:
        rest, has_labels = _walk(sample, body, other_rows)
        rest.last_line = found.last_line
        extra = _settle(sample, body, other_rows, rest, has_labels)
    except Refused:
        if is_evident:
            raise
        return None  # A total may add up once this row is counted as data.
    counts, rows = stated_counts(trailer), rest.records - len(extra.skipped)
    count_at = next((position for position in counts if counts[position] == rows), None)
    figures = [
        trailer.cells[position]
        for position in trailer.filled
        if position != count_at and trailer.kind(position) is CellKind.NUMBER
    ]
    has_count = count_at is not None
    is_right = has_count and _are_sums(figures, body, other_rows, extra.skipped)
    # A row of data easily matches a column of zeros, or the only other row.
    sums_are_a_sign = rows != 1 and any(re.search("[1-9]", figure) for figure in figures)
    may_be_goods = trailer.label.lower() in _GOODS and not sums_are_a_sign
    if not is_evident and (not is_right or may_be_goods):
        # Some programs count the header, or the header and the trailer.
        if not is_letter and not {rows, rows + 1, rows + 2}.isdisjoint(counts.values()):
            _refuse_footer(sample, found, [trailer])
        return None
    if not is_right and sample.options.total_rows != "skip":
        fault = "its other figures are not their sums" if has_count else f"the table has {rows:,}"
        problem = f"this looks like a count of the rows, but {fault}"
        raise sample.refusal(trailer, problem, SKIP_OR_KEEP)
    extra.skipped[trailer.line] = "a count of the rows"
    return extra


def _are_sums(figures: list[str], body: TableBody, blocks: Blocks, skipped: Container[int]) -> bool:
    """Whether each is a column's sum. A trailer's figures need not stand in their columns."""
    if not figures:
        return True
    table = ColumnSums(body, [], ())
    for block in blocks():
        table.add(block)
    for row, *_ in table.labelled:
        if row.line in skipped:
            table.sums = table.sums.plus(table.sums_of(row), -1)
    return all(map(table.is_a_sum, figures))


def _refuse_footer(sample: Sample, found: Findings, rows: list[Row]) -> None:
    """Refuses the `rows`, if there are any, with the `lines` that leave them out."""
    closing = [row for row in rows if row.line > found.last_data_line]
    footer = sorted([*found.footer, *closing], key=lambda row: row.line)
    _check_strays(sample, replace(found, strays=rows, footer=footer))


def _check_strays(sample: Sample, found: Findings) -> dict[int, str]:
    """Refuses odd rows that would load. Returns the advice for those that will be bad rows."""
    last = found.footer[0].line - 1 if found.footer else math.inf
    left_out = [*found.strays, *found.short_headings][:LONGEST_FOOTER]
    lines = sample.selection.spell(
        found.first_line, last, [n for row in left_out for n in row.lines]
    )
    if found.footer and sample.selection.ranges[-1][1] == math.inf and lines.endswith(f":{last}"):
        # Counting from the end suits next month's file too.
        lines = f"{lines.removesuffix(str(last))}{int(last) - found.last_line}"
    if found.strays:
        hint = f"To leave out such rows, set `lines` to {lines}\n{IF_IT_IS_DATA}"
        problem = "this looks like a heading or a footer, not like data"
        if found.strays[0].is_comment:
            problem = "this may be a comment or data"
        raise sample.refusal(found.strays[0], problem, hint, found.strays[:3])
    return {
        row.line: f"If it is a {what}, set `lines` to {lines} to leave it out."
        for what, rows in (("heading", found.short_headings), ("footer", found.footer))
        for row in rows
    }
