"""Go through a whole file for rows that are not data: skip the plain ones, and refuse doubt."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from headrace.sources.layout.blocks import Block
from headrace.sources.layout.body import TableBody
from headrace.sources.layout.sample import IF_IT_IS_DATA, Sample
from headrace.sources.layout.sums import has_total_labels
from headrace.sources.layout.totals import Totals, find_totals
from headrace.sources.layout.walk import LONGEST_FOOTER, Findings, RowWalk

_KEEP_TOTALS = "To load them as data, set `total_rows` to keep."


@dataclass
class ExtraRows:
    skipped: dict[int, str]  # What each is, by its line.
    hints: dict[int, str]  # For bad rows that may not be data.

    def notes(self, name: str, unit: str) -> Iterator[str]:
        for what in dict.fromkeys(self.skipped.values()):
            first, *rest = sorted(line for line, each in self.skipped.items() if each == what)
            more = f" and {len(rest):,} more" if rest else ""
            yield f"Skipped {what}: {name}, {unit} {first}{more}."


def find_extra_rows(
    sample: Sample, body: TableBody, blocks: Callable[[], Iterable[Block]]
) -> ExtraRows:
    """`blocks` reads the rows under the header, once more each time that it is called."""
    walk, choice, has_labels = RowWalk(sample, body), sample.options.total_rows, False
    for block in blocks():
        walk.through(block)
        has_labels = has_labels or (choice == "skip" and has_total_labels(body, block))
        if walk.tables.is_full:
            break
    found = walk.finish()
    extra = ExtraRows(found.skipped, _check_strays(sample, found, walk.tables.first_line))
    if choice != "keep" and (has_labels or found.totals or body.subtotals):
        totals = find_totals(body, blocks, found.totals, sample.rows)
        _check_totals(sample, totals)
        extra.skipped |= {total.row.line: "totals" for total in totals.found}
    return extra


def _check_strays(sample: Sample, found: Findings, first_line: int) -> dict[int, str]:
    """Refuses odd rows that would load. Returns the advice for those that will be bad rows."""
    last = found.footer[0].line - 1 if found.footer else math.inf
    left_out = [*found.strays, *found.short_headings][:LONGEST_FOOTER]
    lines = sample.selection.spell(first_line, last, [n for row in left_out for n in row.lines])
    if found.footer and sample.selection.ranges[-1][1] == math.inf and lines.endswith(f":{last}"):
        # Counting from the end suits next month's file too.
        lines = f"{lines.removesuffix(str(last))}{int(last) - found.last_line}"
    if found.strays:
        hint = f"To leave out such rows, set `lines` to {lines}\n{IF_IT_IS_DATA}"
        problem = "this looks like a heading or a footer, not like data"
        raise sample.refusal(found.strays[0], problem, hint, found.strays[:3])
    return {
        row.line: f"If it is a {what}, set `lines` to {lines} to leave it out."
        for what, rows in (("heading", found.short_headings), ("footer", found.footer))
        for row in rows
    }


def _check_totals(sample: Sample, totals: Totals) -> None:
    """Refuses the totals that are not plain, and with `skip` only those that may be data."""
    selection, may_skip = sample.selection, sample.options.total_rows == "skip"
    if totals.unsettled and not (may_skip and selection.has_end):
        left_out = [line for row in totals.unsettled[:LONGEST_FOOTER] for line in row.lines]
        lines = selection.spell(selection.ranges[0][0], without=left_out)
        if not selection.has_start and lines.startswith("1:"):
            lines = lines[1:]  # A start would say that line 1 is the header, and it may be a title.
        hint = f"To leave out such rows, set `total_rows` to skip and `lines` to {lines}\n"
        if may_skip:
            hint = f"To leave out such rows too, set `lines` to {lines}\n"
        raise sample.refusal(
            totals.unsettled[0],
            "this is labelled as a total, but its figures do not prove that it is one",
            hint + (IF_IT_IS_DATA if may_skip else _KEEP_TOTALS),
            totals.unsettled[:3],
        )
    doubtful = [total.row for total in totals.found if not total.is_plain]
    if doubtful and not may_skip:
        raise sample.refusal(
            doubtful[0],
            "this looks like a total, but it is not plainly the sum of the whole table",
            f"To leave out such rows, set `total_rows` to skip. {_KEEP_TOTALS}",
            [total.row for total in totals.found[-3:]],
        )
