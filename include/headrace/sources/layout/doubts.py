"""Tell whether a row that starts as a comment or a note does may be data all the same."""

import re
from enum import Enum, auto

from headrace.sources.layout.body import TableBody
from headrace.sources.layout.column_names import is_stand_in
from headrace.sources.layout.note_wording import NOTE_START, PLAIN_NOTE, SENTENCE
from headrace.sources.layout.rows import CellKind, Row
from headrace.sources.layout.sample import Sample

_NUMBER_OF = r"(?i)# of\b"


class Verdict(Enum):
    COMMENT = auto()
    DATA = auto()
    IN_DOUBT = auto()


def judge_comment(row: Row, sample: Sample, body: TableBody) -> Verdict:
    """Comments are not written cell by cell, so a row that has the table's cells is seldom one."""
    will_be_padded = sample.options.short_rows == "pad" and 1 < row.extent <= body.width
    if body.width == 1 or not (body.fits(row) or will_be_padded):
        return Verdict.COMMENT
    misplaced = [p for p in body.misplaced_words(row) if not is_stand_in(row.cells[p])]
    if re.match(_NUMBER_OF, row.label) and row.filled[0] not in misplaced:
        return Verdict.DATA
    if _is_prose(row, body) or len(misplaced) == len(body.typed) > 1:
        return Verdict.COMMENT
    has_comments = body.header is not None and any(
        each.is_comment for each in sample.rows if each.line < body.header.line
    )
    if row.is_lone:
        # A spreadsheet fills a comment's line up with empty cells, but data may have those too.
        is_worded_so = re.match(PLAIN_NOTE, row.label.lstrip("#/ "))
        is_plain = misplaced or has_comments or body.is_set_apart(row) or is_worded_so
        return Verdict.COMMENT if is_plain else Verdict.IN_DOUBT
    return Verdict.IN_DOUBT if misplaced or has_comments or not body.fits(row) else Verdict.DATA


def note_may_be_data(note: Row, set_apart: bool, sample: Sample, body: TableBody) -> bool:
    """`set_apart` says that a blank line, a total or a plain note lies between it and the data."""
    if body.width == 1 or not body.fits(note) or note.is_rule or note.has_page_number:
        return False
    is_detail = note.label.endswith(":") and len(note.filled) <= 2
    if is_detail or body.typed.get(note.filled[0]) is CellKind.TEMPORAL:
        return False
    text = ",".join(note.cells[position] for position in note.filled).strip()
    is_out_of_place = note.filled[0] in body.typed
    if is_out_of_place and (re.match(NOTE_START, text) or re.search(SENTENCE, text)):
        return False
    if _has_cells_like_data(note, body):
        return not set_apart or not body.lacks(note)
    if set_apart or re.match(PLAIN_NOTE, text) or _explains_a_star(note, sample):
        return False
    return not is_out_of_place or len(text.split()) <= 2


def _is_prose(row: Row, body: TableBody) -> bool:
    """Whether it is a sentence that was split at its commas, unlike the table's other rows."""
    others = [*body.others(row), *([body.header] if body.header else [])]
    return bool(others) and all(map(row.is_prose, others))


def _has_cells_like_data(note: Row, body: TableBody) -> bool:
    """Whether a cell after its first has the kind of value that its column has."""
    return not _is_prose(note, body) and any(
        note.kind(position) is body.typed.get(position, CellKind.WORD)
        for position in note.filled[1:]
    )


def _explains_a_star(note: Row, sample: Sample) -> bool:
    above = (row for row in sample.rows if row.line < note.line)
    return note.label[0] == "*" and any(name.endswith("*") for row in above for name in row.names)
