"""What calamine does not tell about an .xlsx sheet, searched for in the sheet's XML."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self
from xml.etree import ElementTree

CellAddress = tuple[int, int]  # Row and column, both from 0.
MergedRange = tuple[CellAddress, CellAddress]

_PIECE_BYTES = 1 << 18  # Each piece is searched several times, so it should fit the CPU's cache.
_ADDRESS = rb"([A-Z]{1,3})(\d+)"
_MERGE = re.compile(rb'mergeCell ref="%b:%b"' % (_ADDRESS, _ADDRESS))
# A cell's tag from its address on, unless it closes itself, as a cell with only a style does.
_CELL = rb' r="%b"([^>]*+)(?<!/)>\s*+' % _ADDRESS
_FILLED = re.compile(_CELL + rb"<(?!/)")
_FORMULA_ELEMENT = rb"<(?:\w+:)?f\b[^>]*+(?:(?<=/)>|>[^<]*+<[^>]*+>)\s*+"
_VALUE_TAG = rb"<(?:\w+:)?v\b[^>]*+>"
_FORMULA = re.compile(rb"%b%b(?:%b([^<]*+))?" % (_CELL, _FORMULA_ELEMENT, _VALUE_TAG))
_EARLY_SERIAL = re.compile(rb"%b(?:%b)?%b(-[\d.eE+-]+|60)<" % (_CELL, _FORMULA_ELEMENT, _VALUE_TAG))
_FORMULA_TAG = re.compile(rb"f[ >/](?<=[<:]f.)")
# Only the cells beyond column Z are found one by one, which most sheets have none of.
_FAR_COLUMN = re.compile(rb' r="(?=[A-Z]{2})' + _FILLED.pattern.removeprefix(b' r="'))


@dataclass
class SheetMarkup:
    merged: list[MergedRange] = field(default_factory=list)
    unsaved_formulas: list[CellAddress] = field(default_factory=list)
    last_row: CellAddress = (0, 0)  # A filled cell in the last row that has one.
    last_column: CellAddress = (0, 0)


class XlsxMarkup:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = {name.lower().replace("\\", "/"): name for name in archive.namelist()}

    @classmethod
    def of(cls, archive: zipfile.ZipFile | None) -> Self | None:
        """None for a workbook in another format."""
        markup = cls(archive) if archive else None
        return markup if markup and "xl/workbook.xml" in markup._members else None

    def _elements(self, member: str, tag: str) -> list[ElementTree.Element]:
        root = ElementTree.fromstring(self._archive.read(self._members[member]))
        return root.findall(f".//{{*}}{tag}")

    def _is_set(self, tag: str, attribute: str) -> bool:
        return any(
            e.get(attribute) in ("1", "true") for e in self._elements("xl/workbook.xml", tag)
        )

    @cached_property
    def counts_from_1904(self) -> bool:
        return self._is_set("workbookPr", "date1904")

    @cached_property
    def _sheet_members(self) -> dict[str, str]:
        links = self._elements("xl/_rels/workbook.xml.rels", "Relationship")
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        return {
            sheet.get("name", ""): posixpath.normpath(posixpath.join("/xl", targets[value]))[1:]
            for sheet in self._elements("xl/workbook.xml", "sheet")
            for key, value in sheet.items()
            if key.endswith("}id") and value in targets
        }

    def _pieces(self, sheet: str) -> Iterator[bytes]:
        """The sheet's XML, cut only at the ends of rows."""
        if not (member := self._members.get(self._sheet_members.get(sheet, "").lower())):
            return
        rest = b""
        with self._archive.open(member) as xml:
            while more := xml.read(max(_PIECE_BYTES, len(rest))):
                rest += more
                end = rest.rfind(b"row>") + 1
                yield rest[:end]
                rest = rest[end:]
        yield rest

    def search(self, sheet: str) -> SheetMarkup:
        found, zeros, has_results = SheetMarkup(), [], False
        for xml in self._pieces(sheet):
            if b"mergeCell" in xml:
                found.merged += [(_address(*m[:2]), _address(*m[2:])) for m in _MERGE.findall(xml)]
            for column, row, _ in _FAR_COLUMN.findall(xml):
                found.last_column = max(
                    found.last_column, _address(column, row), key=lambda a: a[1]
                )
            found.last_row = max(found.last_row, _last_filled(xml))
            for cell in _FORMULA.finditer(xml) if _FORMULA_TAG.search(xml) else ():
                column, row, attributes, result = cell.groups()
                if result is None or (not result and b't="str"' not in attributes):
                    found.unsaved_formulas.append(_address(column, row))
                elif result == b"0" and not has_results:
                    zeros.append(_address(column, row))
                else:
                    has_results = True
        # XlsxWriter saves 0 for every formula, and asks the spreadsheet to work them out.
        if zeros and not has_results and self._is_set("calcPr", "fullCalcOnLoad"):
            found.unsaved_formulas += zeros
        return found

    def count_cells(self, sheet: str, enough: float) -> int:
        """How many cells have a value. Counting stops soon after there are `enough`."""
        cells = 0
        for xml in self._pieces(sheet):
            cells += (xml.count(b"v>") + xml.count(b"is>")) // 2
            if cells >= enough:
                break
        return cells

    def early_serials(self, sheet: str) -> dict[CellAddress, float]:
        """The stored numbers that calamine cannot turn into the right date."""
        cells = (cell for xml in self._pieces(sheet) for cell in _EARLY_SERIAL.findall(xml))
        return {_address(column, row): float(number) for column, row, _, number in cells}


def _last_filled(xml: bytes) -> CellAddress:
    for start in (max(len(xml) - 20_000, 0), 0):
        if cells := _FILLED.findall(xml, start):
            return _address(*cells[-1][:2])
    return (0, 0)


def _address(letters: bytes, row: bytes) -> CellAddress:
    column = 0
    for letter in letters:
        column = column * 26 + letter - ord("A") + 1
    return int(row) - 1, column - 1


def spell_address(address: CellAddress) -> str:
    row, column = address
    letters, column = "", column + 1
    while column:
        column, letter = divmod(column - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{row + 1}"
