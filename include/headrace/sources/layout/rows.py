"""Rows of text cells, and what their cells look like."""

import re
from enum import Enum, auto
from functools import cached_property, lru_cache

from msgspec import Struct

from headrace.schema.spellings import NULL_WORDS


class CellKind(Enum):
    """A loose reading that tells labels from values. It decides no column's type."""

    EMPTY = auto()
    MISSING = auto()  # A stand-in for a value, such as NA or a dash.
    NUMBER = auto()
    TEMPORAL = auto()
    BOOLEAN = auto()
    WORD = auto()


VALUE_KINDS = (CellKind.NUMBER, CellKind.TEMPORAL, CellKind.BOOLEAN)
YEAR = re.compile(r"(?:19|20)\d\d")

_SIGN = "[-+\N{MINUS SIGN}(]?"
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr)"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?i:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_TEMPORAL = (
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\.?"
    r"(?:[T ,]+\d\d?[:.]\d\d(?:[:.]\d\d)?[\d.,]* ?[A-Za-z+-]?[\w:/]*| (?:-|to|as of) .*)?"
    r"|\d{4}(?:[-/]\d\d|-?[QMW]\d\d?)"
    r"|\d+:\d\d[\d:.]*(?: ?[APap][Mm])?"
    rf"|(?:\d\d?[-/. ]+)?{_MONTH}[-/, ]+\d{{1,4}}(?:[-/, ]+\d.*)?"
)
_NUMBER = (
    rf"{_SIGN}\s?{_CURRENCY}?\s?{_SIGN}[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+)?(?:%|{_CURRENCY})?[-)]?"
)
_MISSING_WORDS = {*NULL_WORDS, "none", "nil", "n.a.", "inf", "+inf", "-inf", "\\n"}
_MISSING_MARK = r"[\W_]+|#[A-Z/0]{3,}[!?]?"
_IS_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d)?").fullmatch
_COMMENT = re.compile(r"#(?:\s|#)|//\s")
_UNIT = (
    r"[(\[].{1,30}[)\]]|[%‰°$€£¥].{0,4}|USD|EUR|GBP|CHF|UTC|(?i:deg(?:rees?)?[ _]?\w{0,9})"
    r"|(?:[kcmnµμMGhd]?(?:m|g|s|l|L|W|Wh|V|A|J|N|Pa|Hz|bar|mol|B)|K|C|F|h|t|min|sec|ft|in|mi|lbs?"
    r"|kn|mph|psi|rpm|pp[mb]|pcs|dB)(?:\^?-?[123²³])?(?:[/ ]\w{1,4}(?:\^?-?[123])?)*"
    r"|(?i:years|days|hours|minutes|seconds|met(?:er|re)s|lit(?:er|re)s|percent|celsius|knots)"
)
_RULE = r"[-=+_ ]{2,}|:?-+:|:-+|\*{6,}"  # Fewer stars stand for a missing value.
_PAGE = r"(?:page|seite|página|pagina):? \d+(?: ?(?:of|von|de|sur|van|/) ?\d+)?"
_LONGEST_VALUE = 60


def kind_of(cell: str) -> CellKind:
    cell = cell.strip()
    if not cell:
        return CellKind.EMPTY
    if cell.isdigit():
        return CellKind.NUMBER
    return _kind_by_spelling(cell) if len(cell) <= _LONGEST_VALUE else CellKind.WORD


@lru_cache(maxsize=1024)
def _kind_by_spelling(cell: str) -> CellKind:
    """The usual spellings are tried first, so that most files never need the long patterns."""
    lower = cell.lower()
    if lower in ("true", "false"):
        return CellKind.BOOLEAN
    if lower in _MISSING_WORDS or (not cell[0].isalnum() and re.fullmatch(_MISSING_MARK, cell)):
        return CellKind.MISSING
    if cell.removeprefix("-").replace(".", "", 1).isdecimal():
        return CellKind.NUMBER
    if _IS_ISO_DATE(cell):
        return CellKind.TEMPORAL
    starts_with_word = len(cell) > 3 and cell[:4].isalpha() and not lower.startswith(_MONTHS)
    if starts_with_word or not any(map(str.isdigit, cell)):
        return CellKind.WORD
    if re.fullmatch(_TEMPORAL, cell):
        return CellKind.TEMPORAL
    return CellKind.NUMBER if re.fullmatch(_NUMBER, cell) else CellKind.WORD


def is_unit(cell: str) -> bool:
    return re.fullmatch(_UNIT, cell.strip()) is not None


def is_phrase(cell: str) -> bool:
    """Whether it is several words, and not a code with a space in it, as `K1A 0B1` is."""
    if " " not in cell.strip():
        return False
    return not any(map(str.isdigit, cell)) or re.search(r"[^\W\d_]{4}", cell) is not None


class Row(Struct, dict=True):
    """A row that is not blank."""

    line: int
    cells: list[str]
    after_blank: bool = False  # The line above it is blank.
    spaced: bool = False  # A space follows each of its separators, as one follows a comma in prose.
    height: int = 1  # How many lines it takes.

    @cached_property
    def filled(self) -> list[int]:
        """The positions of the cells that hold more than spaces."""
        return [position for position, cell in enumerate(self.cells) if cell.strip()]

    @cached_property
    def kinds(self) -> list[CellKind]:
        return list(map(kind_of, self.cells))

    @cached_property
    def names(self) -> list[str]:
        """The filled cells, as they are compared with a header's."""
        return [self.cells[position].strip('\ufeff" \t').casefold() for position in self.filled]

    def kind(self, position: int) -> CellKind:
        return kind_of(self.cells[position]) if position < len(self.cells) else CellKind.EMPTY

    @property
    def lines(self) -> range:
        return range(self.line, self.line + self.height)

    @property
    def label(self) -> str:
        """The first cell that is filled."""
        return self.cells[self.filled[0]].strip() if self.filled else ""

    @property
    def extent(self) -> int:
        """The number of cells, without the empty ones at the end."""
        return self.filled[-1] + 1 if self.filled else 0

    @property
    def is_lone(self) -> bool:
        return len(self.filled) <= 1

    @property
    def is_comment(self) -> bool:
        """Whether it starts as one does. A cell of several lines, such as Markdown, is none."""
        label = self.label
        is_marked = bool(_COMMENT.match(label)) or (self.is_lone and label.startswith("#"))
        return is_marked and "\n" not in label and "\r" not in label

    def is_record_of(self, width: int) -> bool:
        """Whether it has a table's cells and values among them, whatever its first cell says."""
        is_as_wide = self.extent <= width <= len(self.cells)
        return is_as_wide and not self.is_lone and not self.spaced and self.has_values

    @property
    def has_values(self) -> bool:
        return any(kind_of(cell) in VALUE_KINDS for cell in self.cells)

    @property
    def is_units(self) -> bool:
        if any(map(str.isdigit, self.cells)):
            return False  # This spares most rows of data the pattern of units.
        units = [is_unit(self.cells[position]) for position in self.filled]
        others = [p for p, unit in zip(self.filled, units, strict=True) if not unit]
        return any(units) and all(self.kinds[p] is CellKind.MISSING for p in others)

    @property
    def is_rule(self) -> bool:
        """Whether it is a line of dashes, such as database clients print under a header."""
        return all(re.fullmatch(_RULE, name) for name in self.names)

    @property
    def has_page_number(self) -> bool:
        return any(re.fullmatch(_PAGE, name) for name in self.names)

    @property
    def is_placeholder(self) -> bool:
        """Whether it is the `Column1,Column2` that Excel puts above text that it imports."""
        return all(cell == f"Column{number}" for number, cell in enumerate(self.cells, 1))

    def is_prose(self, header: "Row") -> bool:
        """Whether it is a sentence that was split at its commas."""
        return self.spaced and not header.spaced and len(" ".join(self.cells).split()) > 3


def usual_kind(rows: list[Row], position: int) -> CellKind:
    """The kind of value that at least half of a column's cells are, or else WORD or EMPTY."""
    kinds = [row.kind(position) for row in rows]
    known: list[CellKind] = [
        kind for kind in kinds if kind not in (CellKind.EMPTY, CellKind.MISSING)
    ]
    if not known:
        return CellKind.EMPTY
    commonest = max(VALUE_KINDS, key=known.count)
    return commonest if known.count(commonest) * 2 >= len(known) else CellKind.WORD


def has_data_values(row: Row) -> bool:
    """Whether it has values other than years, which often head columns."""
    if not row.has_values:
        return False
    cells = (row.cells[p].strip() for p in row.filled if row.kind(p) is not CellKind.WORD)
    return row.kind(0) is not CellKind.WORD or not all(map(YEAR.fullmatch, cells))


def names_values(row: Row, below: list[Row]) -> bool:
    """Whether a word in `row` stands above numbers or dates, which is the mark of a header."""
    return any(
        row.kind(position) is CellKind.WORD and usual_kind(below, position) in VALUE_KINDS
        for position in row.filled
    )


def are_pairs(rows: list[Row]) -> bool:
    """Whether each has a name of its own, and the values are too mixed to be one column."""
    pairs = [row for row in rows if not row.is_lone]
    if any(row.filled != [0, 1] or row.kind(0) is not CellKind.WORD for row in pairs):
        return False
    texts = {row.cells[1] for row in pairs if row.kind(1) is CellKind.WORD}
    words = [text for text in texts if text.strip()[0].isalpha()]
    values = [row for row in pairs if row.kind(1) in VALUE_KINDS]
    is_mixed = len(values) > 1 and len(words) > max(1, len(pairs) // 5)
    return is_mixed and len({row.label for row in pairs}) == len(pairs)
