"""Choose a workbook's sheet, and read its cells as the workbook stores them."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

import python_calamine as calamine

from headrace.errors import Refused, quoted
from headrace.sources import ods_markup
from headrace.sources.xlsx_markup import MergedRange, SheetMarkup, XlsxMarkup, spell_address

# calamine takes 32 bytes for every cell in the rectangle around the filled ones.
_MOST_EMPTY_CELLS = 2_000_000
_MOST_EMPTY_CELLS_FOR_EACH_FILLED = 100
_LAST_DAY_OF_FEBRUARY_1900 = date(1900, 2, 28)
_VISIBLE = calamine.SheetVisibleEnum.Visible
_FALSE_LEAP_DAY = 60  # Excel counts a 29 February 1900, which never was.


class SeveralSheets(Refused):
    """The user has to choose a sheet."""

    titles: Sequence[str] = ()


class BadCell(NamedTuple):
    shown: str
    reason: str
    hint: str


_UNSAVED_FORMULA = BadCell(
    "#FORMULA",
    "the formula has no saved result",
    "Open the workbook in a spreadsheet program and save it, so that its formulas are worked out.",
)
_NO_SUCH_DATE = BadCell(
    "#DATE", "the cell's number is no date or time that can be read", "Type the value as text."
)


@dataclass
class Sheet:
    """`columns` all have the same length, and hold "" for an empty cell."""

    name: str
    top: int  # The first row and column, from 0.
    left: int
    columns: list[list[Any]]
    merged: list[MergedRange]
    is_one_of_several: bool
    may_have_bad_cells: bool = False


def read_sheet(path: Path, name: str, wanted: str | None) -> Sheet | None:
    """The sheet called `wanted`, or else the one that holds a table. None if it is empty."""
    try:
        with ExitStack() as stack:
            book = calamine.CalamineWorkbook.from_filelike(stack.enter_context(path.open("rb")))
            archive = (
                stack.enter_context(zipfile.ZipFile(path)) if zipfile.is_zipfile(path) else None
            )
            return _chosen_sheet(book, archive, name, wanted)
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, ParseError) as error:
        raise Refused(f"{name} cannot be read as a workbook: {error}.") from None


def _chosen_sheet(
    book: calamine.CalamineWorkbook, archive: zipfile.ZipFile | None, name: str, wanted: str | None
) -> Sheet | None:
    """Sheets of one column are taken for notes, if just one other holds a table."""
    titles = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == calamine.SheetTypeEnum.WorkSheet
        and (sheet.name.lower() == wanted.lower() if wanted else sheet.visible == _VISIBLE)
    ]
    choices = f"Name one in `sheet`: {', '.join(map(quoted, book.sheet_names))}."
    if wanted and not titles:
        raise Refused(f"{name} has no sheet {quoted(wanted)}.", choices)
    tables: list[tuple[calamine.CalamineSheet, SheetMarkup]] = []
    notes = tables.copy()
    for sheet, found in _filled_sheets(book, archive, titles, name):
        (tables if sheet.width > 1 or found.unsaved_formulas else notes).append((sheet, found))
        if len(tables) > 1:
            break
    if len(tables or notes) > 1:
        refusal = SeveralSheets(f"{name} has several sheets with data.", choices)
        refusal.titles = titles
        raise refusal
    if not (tables or notes):
        return None
    sheet, found = (tables or notes)[0]
    top, left = sheet.start or (0, 0)
    cells = list(chain.from_iterable(sheet.to_python(preserve_errors=True)))
    columns = [cells[position :: sheet.width] for position in range(sheet.width)]
    result = Sheet(sheet.name, top, left, columns, found.merged, bool(tables and notes))
    _restore_early_dates(result, XlsxMarkup.of(archive))
    _mark_unsaved_formulas(result, found)
    return result


def _filled_sheets(
    book: calamine.CalamineWorkbook, archive: zipfile.ZipFile | None, titles: list[str], name: str
) -> Iterator[tuple[calamine.CalamineSheet, SheetMarkup]]:
    markup = XlsxMarkup.of(archive)
    for title in titles:
        if markup:
            found = markup.search(title)
            _check_not_too_sparse(markup, title, found, name)
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        elif archive and "content.xml" in archive.namelist():
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
            found = SheetMarkup(ods_markup.merged_ranges(archive, title))
        else:
            sheet = book.get_sheet_by_name(title, load_merged_cells=True)
            found = SheetMarkup(sheet.merged_cell_ranges)
        if sheet.start:
            yield sheet, found


def _check_not_too_sparse(markup: XlsxMarkup, title: str, found: SheetMarkup, name: str) -> None:
    height, width = found.last_row[0] + 1, max(found.last_row[1], found.last_column[1]) + 1
    if (area := height * max(width, 26)) <= _MOST_EMPTY_CELLS:
        return
    needed = area / _MOST_EMPTY_CELLS_FOR_EACH_FILLED
    if (filled := markup.count_cells(title, needed)) < needed:
        far = found.last_row if height > 2 * filled else found.last_column
        raise Refused(
            f"{name}, sheet {quoted(title)}: the cell {spell_address(far)} lies so far from the "
            f"others that the sheet has over {_MOST_EMPTY_CELLS:,} empty cells.",
            "Clear that cell, or copy the table to a new sheet.",
        )


def _restore_early_dates(sheet: Sheet, markup: XlsxMarkup | None) -> None:
    """calamine gives only the time of day for a date before the workbook's first day."""
    serials = None
    for position, column in enumerate(sheet.columns, sheet.left):
        types = set(map(type, column))
        has_dates = not types.isdisjoint((date, datetime))
        if time not in types and not (has_dates and _LAST_DAY_OF_FEBRUARY_1900 in column):
            continue
        sheet.may_have_bad_cells = True
        if serials is None:
            serials = markup.early_serials(sheet.name) if markup else {}
        for index, cell in enumerate(column):
            serial = serials.get((sheet.top + index, position))
            if type(cell) is time and markup and serial is not None and serial <= -1:
                column[index] = _date_before_first_day(serial, markup.counts_from_1904)
                has_dates = True
            elif serial is not None and _is_misread(cell, serial):
                column[index] = _NO_SUCH_DATE
        if has_dates:  # A time among dates is day 0, which Excel shows as 0 January 1900.
            column[:] = [_NO_SUCH_DATE if type(cell) is time else cell for cell in column]


def _is_misread(cell: Any, serial: float) -> bool:
    if type(cell) is time:
        return serial < 0
    return cell == _LAST_DAY_OF_FEBRUARY_1900 and serial == _FALSE_LEAP_DAY


def _date_before_first_day(serial: float, counts_from_1904: bool) -> date | BadCell:
    day_zero = datetime(1904, 1, 1) if counts_from_1904 else datetime(1899, 12, 30)
    try:
        moment = day_zero + timedelta(milliseconds=round(serial * 86_400_000))
    except OverflowError:
        return _NO_SUCH_DATE
    return moment.date() if moment.time() == time() else moment


def _mark_unsaved_formulas(sheet: Sheet, found: SheetMarkup) -> None:
    """They may lie outside the rectangle of values, which then grows to hold them."""
    if not found.unsaved_formulas:
        return
    sheet.may_have_bad_cells = True
    rows, columns = zip(*found.unsaved_formulas, strict=True)
    above, before = max(sheet.top - min(rows), 0), max(sheet.left - min(columns), 0)
    sheet.top, sheet.left = sheet.top - above, sheet.left - before
    height = max(above + len(sheet.columns[0]), max(rows) + 1 - sheet.top)
    after = max(columns) + 1 - sheet.left - before - len(sheet.columns)
    empty: list[list[Any]] = [[]]
    grown = ([""] * above + each for each in empty * before + sheet.columns + empty * after)
    sheet.columns = [column + [""] * (height - len(column)) for column in grown]
    for row, column in found.unsaved_formulas:
        sheet.columns[column - sheet.left][row - sheet.top] = _UNSAVED_FORMULA
