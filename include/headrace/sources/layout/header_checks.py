"""Refuse a header that is in doubt, with the options that settle it."""

import re

from headrace.sources.layout.column_names import has_identifiers, has_usual_names, is_usual_name
from headrace.sources.layout.header import (
    is_one_column,
    is_proven,
    is_title_above_data,
    looks_like_data,
    rows_below,
)
from headrace.sources.layout.rows import are_pairs
from headrace.sources.layout.sample import Sample
from headrace.sources.layout.side_tables import check_no_side_table

_NAMES_OF_NAMES = r"(?i)(?:attribute|field|indicator|item|key|measure|metric|parameter|setting)s?"
_YEARS = r"(?<!\d)(?:19|20)\d\d(?:[-/]\d\d\Z)?(?!\d)"


def check_header(sample: Sample, start: int) -> None:
    if sample.options.header == "none":
        return
    if sample.options.header is None:
        _check_not_data(sample, start)
        _check_not_a_pair(sample, start)
    _check_names_every_column(sample, start)
    if not sample.selection.has_start:
        _check_title_is_not_header(sample, start)
        _check_no_group_headings(sample, start)
    check_no_side_table(sample, start)


def _check_not_data(sample: Sample, start: int) -> None:
    rows, row = sample.rows, sample.rows[start]
    below = rows_below(rows, start)
    is_like_text_below = (
        has_identifiers(row, below)
        and not is_proven(rows, start)
        and not any(map(is_usual_name, row.cells))
    )
    if not is_like_text_below and not looks_like_data(row, below):
        return
    if start and rows[start - 1].is_lone and all(each.extent < 3 for each in rows[start:]):
        _check_title_is_not_header(sample, start)
    is_header = f"If this {sample.unit} is the header, set `header` to {row.line}."
    for i, later in enumerate(rows[start + 1 : -1], start + 1):
        if len(later.filled) >= len(row.filled) and not later.has_values and is_proven(rows, i):
            lines = sample.selection.spell(later.line)
            hint = f"To load the table from {sample.unit} {later.line}, set `lines` to {lines}"
            raise sample.refusal(row, "this is not like a header", f"{hint}\n{is_header}", [later])
    while start and rows[start - 1].is_comment and not is_title_above_data(rows, start - 1):
        start -= 1
    lines = f" and `lines` to {sample.selection.spell(rows[start].line)}" if start else ""
    hint = f"If there is no header, set `header` to none{lines}\n{is_header}"
    raise sample.refusal(row, "this looks like data, not like a header", hint)


def _check_not_a_pair(sample: Sample, start: int) -> None:
    """A list of names with their values, as instruments write, often has no header."""
    row, *below = sample.rows[start:]
    if row.filled != [0, 1] or not _is_code_or_figure(row.cells[1].strip()):
        return
    if re.fullmatch(_NAMES_OF_NAMES, row.label) or not are_pairs(below):
        return
    options = "`header` to none"
    if start:
        options += f" and `lines` to {sample.selection.spell(row.line)}"
    if len({len(each.cells) for each in (row, *below) if not each.is_lone}) > 1:
        options += " and `short_rows` to pad"
    hint = (
        f"To load each name and its value as a row, set {options}\n"
        f"If this {sample.unit} is the header, set `header` to {row.line}."
    )
    raise sample.refusal(row, "this looks like a name and its value, not like a header", hint)


def _is_code_or_figure(cell: str) -> bool:
    """Whether it has more digits than a column's name, such as `CO2` or `Q1 2024`, would."""
    rest = re.sub(_YEARS, "", cell)
    return sum(map(str.isdigit, rest)) > 2 or re.fullmatch(r"[-+]?\d[\d.,]*", rest) is not None


def _check_names_every_column(sample: Sample, start: int) -> None:
    """Which column lacks its name cannot be known, so the names are never moved to fit."""
    header, below = sample.rows[start], rows_below(sample.rows, start)
    wider = [row for row in below if row.extent > len(header.cells)]
    if len(header.cells) == 1 or len(wider) <= max(len(below) // 2, 1):
        return
    if len({len(row.cells) for row in below}) > 1:
        return  # They are ragged rows, which are reported one by one.
    lines = sample.selection.spell(below[0].line)
    raise sample.refusal(
        header,
        f"the header has {len(header.cells)} names, but the rows have {len(wider[0].cells)} cells",
        "If a name is missing, add it to the file, or load the rows without names: "
        f"set `header` to none and `lines` to {lines}\n"
        "If a cell holds the separator, as an amount may hold a comma, it must be in quotes.",
        wider[:1],
    )


def _check_title_is_not_header(sample: Sample, start: int) -> None:
    rows, header = sample.rows, sample.rows[start]
    if is_one_column(rows):
        _check_one_column(sample, start)
    if header.label.endswith(":") and rows[start + 1 :] and not is_proven(rows, start):
        hint = "Give the header's line number in `header`, or none if there is no header."
        raise sample.refusal(header, "this looks like a label, not like a header", hint)
    if not start or is_proven(rows, start) or header.after_blank:
        return
    above, below = rows[start - 1], rows_below(rows, start)
    if above.is_comment:
        fits = len(above.cells) == len(header.cells) and not above.is_lone
        in_doubt = fits and not above.is_prose(header)
    elif above.is_lone and len(header.cells) == 2 and above.filled == [1]:
        in_doubt = True  # pandas writes the header of a Series so.
    else:
        one_word = above.is_lone and len(rows[0].label.split()) == 1 and not rows[1].after_blank
        one_word = one_word and not has_usual_names(header)
        in_doubt = one_word or sum(row.is_lone for row in below) * 2 > len(below)
    if in_doubt:
        hint = (
            f"If it is a title, set `header` to {header.line}. "
            f"If it is the header, set `header` to {above.line}."
        )
        raise sample.refusal(above, "this may be a title or the header", hint, [header])


def _check_one_column(sample: Sample, start: int) -> None:
    first, *rest = sample.rows[start:]
    if len(rest) < 2 or any(row.after_blank for row in rest[1:]) or rest[0].has_values:
        return
    if len(first.label.split()) > 1 and rest[0].after_blank:
        hint = (
            f"If it is a title, set `header` to {rest[0].line}. "
            f"If it is the header, set `header` to {first.line}."
        )
        raise sample.refusal(first, "this may be a title or the header", hint)


def _check_no_group_headings(sample: Sample, start: int) -> None:
    """Headings over groups of columns are skipped only if the names below do without them."""
    header, above = sample.rows[start], sample.rows[start - 1]
    if not start or header.after_blank or above.is_comment or above.is_prose(header):
        return
    if above.filled == list(range(len(above.filled))):
        return  # A title, or a label with its value.
    if len(set(header.names)) < len(header.names) or not set(above.filled) <= set(header.filled):
        lines = sample.selection.spell(header.line)
        hint = f"To name the columns by {sample.unit} {header.line} alone, set `lines` to {lines}"
        raise sample.refusal(above, "the header takes two rows", hint, [header])
