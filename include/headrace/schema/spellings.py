"""Tell which pattern a cell has. Inference, conversion and messages all ask here."""

import re
from functools import cache, lru_cache

from headrace.batch import Dialect
from headrace.schema import number_patterns, temporal_patterns
from headrace.schema.patterns import BOOLEANS, OTHER, UNSTORABLE, ValuePattern

NOT_FINITE, INFINITY = number_patterns.NOT_FINITE, number_patterns.INFINITY

NULL_WORDS = ("na", "n/a", "nan", "null")
TRUE_WORDS = ("true", "t", "yes", "y", "on", "1")
FALSE_WORDS = ("false", "f", "no", "n", "off", "0")

# Signs that often stand for a missing value. They are never NULL unless `null_values` says so,
# because a dash can as well mean zero, and stars a figure that is withheld.
_MARKER = re.compile(
    r"([-.*?:_/#\N{EN DASH}\N{EM DASH}\N{HORIZONTAL ELLIPSIS}])\1{0,11}"
    r"|\\N|#N/A|<NA>|NaT|None|none|NONE|nil|n\.a\.?|N\.A\.?|n\.d\.|k\.A\.|\(X\)|\.[a-z]"
)

# These cheap tests spare most text the long regexes, and us the time to compile them.
_LOOKS_LIKE = {
    "boolean": re.compile("[tTfF]"),
    "number": re.compile(r"[\d.,eE '()+-]+\Z|[+-]?(?i:inf|nan)", re.ASCII),
    "temporal": re.compile(r"\d{4}[/.-]\d+[/.-]\d|\w+\.?[ /.-]\w+[.,]*[ /.-]\d{4}", re.ASCII),
}


@cache
def patterns_of(dialect: Dialect, decimal: str | None) -> tuple[ValuePattern, ...]:
    """The patterns that count in a dialect, in the order to try them, given `decimal`."""
    iso = temporal_patterns.iso()
    if dialect == "text":
        return ()
    if dialect == "json":
        return tuple(iso)
    if dialect == "literal":
        return (*BOOLEANS, *number_patterns.LITERALS, *iso)
    numbers = number_patterns.as_people_write(dialect, decimal)
    return (*BOOLEANS, *numbers, *iso, *temporal_patterns.local())


@lru_cache(maxsize=1024)
def classify(value: str, dialect: Dialect = "other", decimal: str | None = None) -> ValuePattern:
    if "\0" in value:
        return UNSTORABLE
    if _MARKER.fullmatch(value):
        return ValuePattern("other", "text", re.escape(value), marker=value)
    families = {family for family, test in _LOOKS_LIKE.items() if test.match(value)}
    if "temporal" in families and re.match(r"\d+([/.-])\d+\1\d{4}|\d{4}[/-]\d", value):
        families.discard("number")
    for pattern in patterns_of(dialect, decimal) if families else ():
        if pattern.family in families and re.fullmatch(pattern.regex, value, re.ASCII):
            return pattern
    return OTHER
