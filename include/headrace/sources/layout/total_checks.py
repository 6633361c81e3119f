"""Refuse the totals that cannot be skipped, with the options that settle them."""

import math
from collections.abc import Iterable

from headrace.sources.layout.labels import total_label
from headrace.sources.layout.rows import Row
from headrace.sources.layout.sample import IF_IT_IS_DATA, Sample
from headrace.sources.layout.selection import Selection
from headrace.sources.layout.totals import Totals
from headrace.sources.layout.walk import LONGEST_FOOTER, Findings

_KEEP_TOTALS = "To load them as data, set `total_rows` to keep."
SKIP_OR_KEEP = f"To leave out such rows, set `total_rows` to skip. {_KEEP_TOTALS}"


def check_subtotals(sample: Sample, rows: list[Row]) -> None:
    if sample.options.total_rows != "skip":
        problem = "this has no label, but looks like a subtotal of a group of rows"
        if total_label(rows[0]):
            problem = "this looks like a total, in a table that has subtotals"
        raise sample.refusal(rows[0], problem, SKIP_OR_KEEP, rows[:3])


def _spell_from_top(
    selection: Selection, last: float = math.inf, without: Iterable[int] = ()
) -> str:
    lines = selection.spell(selection.ranges[0][0], last, without)
    # A start would say that line 1 is the header, and it may be a title.
    return lines[1:] if not selection.has_start and lines.startswith("1:") else lines


def check_totals(sample: Sample, totals: Totals, found: Findings) -> None:
    """Refuses the totals that are not plain, and with `skip` only those that may be data."""
    selection, may_skip = sample.selection, sample.options.total_rows == "skip"
    if totals.overcounted and not (may_skip and selection.has_end):
        raise sample.refusal(
            totals.overcounted,
            "the rows add up to a multiple of this total, so some may be subtotals of the others",
            "If this is a pivot table, save it in tabular form or without subtotals, "
            "or give `lines` only the header and the rows to load.\n"
            "If every other row is data, set `total_rows` to skip and `lines` to "
            f"{_spell_from_top(selection, found.last_line)}\n{_KEEP_TOTALS}",
        )
    if totals.unsettled and not (may_skip and selection.has_end):
        left_out = [line for row in totals.unsettled[:LONGEST_FOOTER] for line in row.lines]
        lines = _spell_from_top(selection, without=left_out)
        hint = f"To leave out such rows, set `total_rows` to skip and `lines` to {lines}\n"
        if may_skip:
            hint = f"To leave out such rows too, set `lines` to {lines}\n"
        sign = "is labelled as" if total_label(totals.unsettled[0]) else "has the place of"
        raise sample.refusal(
            totals.unsettled[0],
            f"this {sign} a total, but its figures do not prove that it is one",
            hint + (IF_IT_IS_DATA if may_skip else _KEEP_TOTALS),
            totals.unsettled[:3],
        )
    inner_line = found.inner_total.line if found.inner_total else None
    doubtful = [t.row for t in totals.found if not t.is_plain or t.row.line == inner_line]
    if doubtful and not may_skip:
        raise sample.refusal(
            doubtful[0],
            "this looks like a total, but it is not plainly the sum of the whole table",
            SKIP_OR_KEEP,
            [total.row for total in totals.found[-3:]],
        )
