"""Choose the separator that explains a CSV file's rows, and name the dialects that none does."""

import re
from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from headrace.errors import Refused, quoted
from headrace.sources.csv_advice import one_column_advice
from headrace.sources.csv_fixed_widths import has_fixed_widths, is_packed, words_stray
from headrace.sources.csv_grammar import grammar_of
from headrace.sources.csv_split import ROWS_EXAMINED, NumberedLines, SplitSample, split_rows
from headrace.sources.layout.column_names import has_usual_names
from headrace.sources.layout.note_wording import is_row_count
from headrace.sources.layout.rows import VALUE_KINDS, CellKind, Row, kind_of, names_values
from headrace.sources.layout.sample import Sample, first_rows

SEPARATORS = ",;\t|"


def choose_separator(blank: Sample, lines: NumberedLines, given: str | None) -> SplitSample | None:
    """`blank` is a sample with no rows yet. The result is None if every line is blank."""
    options, text = blank.options, "".join(text for _, text in lines)

    def split(separator: str, quote: str = options.quote) -> SplitSample:
        grammar = grammar_of(
            separator, separator == " " and _is_aligned(lines), quote, options.escape
        )
        rows = first_rows(split_rows(lines, grammar))
        return SplitSample(replace(blank, rows=rows, separator=separator), grammar)

    present = [mark for mark in SEPARATORS if mark in text and mark != options.quote]
    splits = [each for each in map(split, given or present or ",") if each.sample.rows]
    if not splits:
        return None
    if plausible := [each for each in splits if each.is_plausible()]:
        chosen = _best(plausible, lines)
        if not given:
            _check_commas_separate(chosen, lines)
            _check_not_resaved(chosen)
            _check_not_one_column(chosen, lines)
    else:
        chosen = split(given or ",")
        if not chosen.sample.rows:
            return None
        if options.header is None:
            _check_not_empty_table(chosen, text)
            chosen.start = next(
                (i for i, r in enumerate(chosen.sample.rows) if not r.is_comment), 0
            )
        if not given:
            _check_no_other_separator(chosen, lines)
    if options.quote == '"' and "'" in text and '"' not in text:
        _check_not_single_quoted(chosen, lambda: split(chosen.sample.separator, "'"))
    return chosen


def _best(splits: list[SplitSample], lines: NumberedLines) -> SplitSample:
    if len(splits) == 1:
        return splits[0]
    most = max(each.explained for each in splits)

    in_quoted_cells = {
        line
        for each in splits
        for row in each.body
        for line in range(row.line + 1, row.line + row.height)
    }

    def merit(each: SplitSample) -> tuple[int, ...]:
        return (
            each.header.line not in in_quoted_cells,
            not all(row.is_lone for row in each.sample.rows),
            each.explained * 2 > most,
            each.is_proven and len(each.header.cells) in {len(r.cells) for r in each.body[:3]},
            not each.splits_text(lines),
            each.explained,
            -each.header.line,
            each.sample.separator == "\t",  # Unlike the others, a tab is hardly ever part of text.
            len(each.header.cells),
        )

    first, second, *_ = sorted(splits, key=merit, reverse=True)
    if merit(first) == merit(second):
        both = " or by ".join(quoted(each.sample.separator) for each in (first, second))
        hint = "Name the separator in `delimiter`."
        raise first.sample.refusal(first.header, f"the cells could be separated by {both}", hint)
    return first


def _check_commas_separate(split: SplitSample, lines: NumberedLines) -> None:
    """Columns of fixed widths may hold commas, in amounts or in names such as `Lee, Ann`."""
    if split.is_proven or not any("  " in text for _, text in lines[:ROWS_EXAMINED]):
        return
    texts = _texts(split.sample.rows, lines)
    are_padded = any(" ," in text or ",  " in text for text in texts)
    if split.splits_text(lines) and not are_padded and has_fixed_widths(texts):
        raise _fixed_widths(split, "If commas do separate them, set `delimiter` to ,")


def _check_not_resaved(split: SplitSample) -> None:
    """A spreadsheet that expects semicolons keeps each line whole, and may add empty cells."""
    rows = [split.header, *split.body[:ROWS_EXAMINED]]
    if split.sample.separator == "," and all(row.cells[-1].endswith(";;") for row in rows):
        raise split.sample.refusal(
            split.header,
            "every line ends in semicolons, as if a spreadsheet had opened and saved the file",
            "Load the file as it was exported, or remove the semicolons.\n"
            "To keep them in the last column, set `delimiter` to ,",
        )


def _texts(rows: list[Row], lines: NumberedLines) -> list[str]:
    """The first lines as they are written, without comments and blank lines."""
    wanted = {row.line for row in [r for r in rows if not r.is_comment][:ROWS_EXAMINED]}
    return [text.rstrip("\r\n") for line, text in lines if line in wanted]


def _fixed_widths(split: SplitSample, otherwise: str) -> Refused:
    return split.sample.refusal(
        next(row for row in split.sample.rows if not row.is_comment),
        "the columns seem to have fixed widths, and Headrace reads only cells with a separator",
        f"Export the file again with a separator, such as a comma.\n{otherwise}",
    )


def _check_not_empty_table(split: SplitSample, text: str) -> None:
    """The last row may be a header under a title, or the only row under a header."""
    sample, last = split.sample, split.header
    first = next((row for row in sample.rows if not row.is_comment), last)
    if first.line >= last.line or split.below or last.is_lone or last.spaced or last.has_values:
        return
    otherwise = f"If it is the header, set `header` to {first.line}."
    if len(first.cells) == 1:
        otherwise = f"If the file has one column, {one_column_advice(text)}"
    hint = f"If it is a title above a table with no rows, set `header` to {last.line}.\n{otherwise}"
    raise sample.refusal(first, "this may be a title or the header", hint, [last])


def _check_not_one_column(split: SplitSample, lines: NumberedLines) -> None:
    """A name above rows such as `Smith, John` or `12,5` may be the header of one column."""
    sample, header = split.sample, split.header
    above = sample.rows[split.start - 1]
    if not split.start or header.after_blank or split.is_proven or above.is_comment:
        return
    if has_usual_names(header):
        return
    short_name = split.start == 1 and len(above.cells) == 1 and len(above.label.split()) == 1
    in_text = split.splits_text(lines) and (header.spaced or header.has_values)
    if sample.options.header is None and len(above.cells) == 1 and (short_name or in_text):
        advice = one_column_advice("".join(text for _, text in lines))
        title = "none" if header.has_values else header.line
        hint = f"If the file has one column, {advice}\nIf it is a title, set `header` to {title}."
        raise sample.refusal(above, "this may be a title or the header", hint, [header])


def _check_no_other_separator(split: SplitSample, lines: NumberedLines) -> None:
    """Refuse one column whose lines plainly have several."""
    rows = [row for row in split.sample.rows if not row.is_comment][:ROWS_EXAMINED]
    if rows and is_row_count(rows[-1].label):
        rows.pop()  # A database client's count has no separator, or else spaces that mean nothing.
    texts = [",".join(row.cells).strip() for row in rows]
    if len(texts) < 2 or all(kind_of(text) is CellKind.TEMPORAL for text in texts[1:]):
        return
    keep_whole = f"To load it as one column, {one_column_advice(''.join(texts))}"

    def refuse(problem: str, hint: str) -> None:
        raise split.sample.refusal(rows[0], problem, f"{hint}\n{keep_whole}")

    for mark in dict.fromkeys(re.findall(r"[^\w\s'\"()./@&%$#?-]|[\t\x1c-\x1f]", texts[0])):
        is_in_link = mark == ":" and "://" in texts[0]
        if (
            mark.isascii()
            and not is_in_link
            and _have_one_width([text.split(mark) for text in texts])
        ):
            if mark in SEPARATORS:
                refuse("each whole line is in quotes", "Export the file again without them.")
            problem = f"the cells seem to be separated by {quoted(mark)}"
            refuse(problem, f"To split them, set `delimiter` to {quoted(mark)[1:-1]}")

    written = _texts(rows, lines)
    is_fixed = has_fixed_widths(written)
    if is_fixed and words_stray(written):
        raise _fixed_widths(split, keep_whole)
    words = [Row(row.line, text.split()) for row, text in zip(rows, texts, strict=True)]
    gaps = [{gap.end() for gap in re.finditer(r"\S  +(?=\S)", text)} for text in written]
    spread = sum(map(bool, gaps[1:])) * 2 >= len(gaps)
    for i, (header, *below) in enumerate(words[i:] for i in range(min(len(words) - 1, 10))):
        all_values = all(kind in VALUE_KINDS for row in below for kind in row.kinds)
        is_table = names_values(header, below) or (spread and (not i or all_values))
        is_table = is_table or (not i and len(header.cells) > 3 and all_values)
        if is_table and _have_one_width([row.cells for row in (header, *below)]):
            start = f" and `lines` to {header.line}:" if i else ""
            may_be_named_in_comment = not i and split.sample.rows[0].is_comment
            if CellKind.WORD not in header.kinds and not may_be_named_in_comment:
                start += " and `header` to none"
            hint = f'To split them, set `delimiter` to " "{start}'
            refuse("the cells seem to be separated by spaces", hint)
    has_padded_names = spread and len(rows) > 2 and bool(gaps[0])
    if is_fixed or has_padded_names:
        raise _fixed_widths(split, keep_whole)
    if split.sample.options.header is None and is_packed(written):
        raise _fixed_widths(split, "To load it as one column, set `header` to none")


def _have_one_width(rows: list[list[str]]) -> bool:
    return len(rows[0]) > 1 and all(len(row) == len(rows[0]) for row in rows)


def _is_aligned(lines: NumberedLines) -> bool:
    """Whether runs of spaces line the columns up, as against marking empty cells."""
    texts = [text.rstrip("\r\n") for _, text in lines if text.strip() and text[0] != "#"]
    by_runs = Counter(len(text.split()) for text in texts[:ROWS_EXAMINED])
    by_spaces = Counter(text.count(" ") + 1 for text in texts[:ROWS_EXAMINED])
    return max(by_runs.values(), default=0) >= max(by_spaces.values(), default=0)


def _check_not_single_quoted(split: SplitSample, requoted: Callable[[], SplitSample]) -> None:
    def all_quoted(rows: list[Row]) -> bool:
        cells = [row.cells[p].strip() for row in rows for p in row.filled]
        words = [cell for cell in cells if kind_of(cell) is CellKind.WORD]
        return bool(words) and all(len(cell) > 1 and cell[0] == cell[-1] == "'" for cell in words)

    body = split.body[:ROWS_EXAMINED]
    misfits = any(len(row.cells) > len(split.header.cells) for row in body)
    if (
        all_quoted([split.header])
        or all_quoted(body)
        or (misfits and requoted().explained > split.explained)
    ):
        raise split.sample.refusal(
            split.header,
            "the cells seem to be in single quotes",
            "To take them off, set `quote` to '\n"
            "To keep them, set `quote` to a character that the file lacks.",
        )
