"""A pattern is one way to spell a value, together with what it says about the value's column.

Two patterns either exclude each other, or the earlier in `spellings.patterns_of` is a part of the
later and says no more about the column. So a column's type does not depend on the order of its
values.
"""

from dataclasses import dataclass
from typing import Literal

Family = Literal["number", "temporal", "boolean", "other"]


@dataclass(frozen=True)
class ValuePattern:
    """A convention is a decimal mark for numbers, and the order of day and month for dates."""

    family: Family
    type: str  # What a new column of such values becomes, by its name in `table.BUILT_IN`.
    regex: str = ""  # In the syntax that Python and RE2 share. Empty if no regex describes it.

    proves: str | None = None  # The only convention under which it can be read.
    ambiguous: bool = False  # Its value depends on the convention, as that of 1,234 does.
    usually: str | None = None  # The convention to assume for it when nothing proves one.
    whole_under: str | None = None  # The decimal mark under which it is a whole number.
    could_be_list: bool = False  # As "1,2" could be, in a file that commas separate.

    is_amount: bool = False  # Its decimals or thousands show that the column holds no codes.
    needs_amount: bool = False  # It is a number only beside amounts, as (5) and 612 345 678 are.
    accounting: bool = False  # It is negative by brackets or by a trailing minus.
    has_offset: bool = False  # It is a time with an offset from UTC.
    loses: str = ""  # What a typed column would lose, so that only `types` can ask for it.
    marker: str = ""  # The sign for a missing value that it matches, such as "***".
    style: str = ""  # The case of a boolean or the layout of a date, which one source keeps to.
    declared: bool = False  # The source gives the type, and no cell was looked at.

    arrow_parses: bool = False  # Arrow can parse it as it stands.
    shortcut: str = ""  # Which function in `quick.py` can prove it without the regex.

    def __hash__(self) -> int:
        # Python caches the hash of a string, and patterns are looked up for every batch.
        return hash(self.regex)

    def type_under(self, convention: str | None) -> str:
        return "bigint" if convention and convention == self.whole_under else self.type


OTHER = ValuePattern("other", "text")
# A cell with a NUL makes its row bad, and so says nothing about its column.
UNSTORABLE = ValuePattern("other", "")
BOOLEANS = tuple(
    ValuePattern("boolean", "boolean", regex, style=style, arrow_parses=True, shortcut=shortcut)
    for regex, style, shortcut in [
        ("true|false", "true", "bool"),
        ("True|False", "True", ""),
        ("TRUE|FALSE", "TRUE", ""),
        ("(?i:true|false)", "any case", ""),
    ]
)
