"""Explain why a value is not read as a number or a date, and name the option that would read it."""

import re
from collections.abc import Iterable

from headrace.errors import quoted
from headrace.schema import currency, spellings
from headrace.schema.evidence import Evidence
from headrace.schema.matching import MOST_ODD_CELLS
from headrace.schema.patterns import OTHER

KEEP_AS_TEXT = "To keep the column's values as they are written, give it the type text in `types`."

_SHORT_YEAR = r"(\d\d?)([/.-])(\d\d?|[A-Za-z]{3})\2\d\d( .*)?"
_PERCENTAGE = r"[+-]?[\d.,]*\d\s?%"
_READ_AS_NUMBERS = "To read numbers, give the column the type numeric in `types`."


def for_markers(markers: Iterable[str]) -> str:
    listed = " and ".join(map(quoted, markers))
    return (
        f"If {listed} stands for a missing value, list it in `null_values`, along with any NA, "
        "N/A, NaN or null that the source has."
    )


def for_key_spellings(type_sql: str) -> str:
    """Only the user knows whether 1 and 1.0 are one key, so each choice comes with its result."""
    return (
        f"If equal values are the same key, give the column the type {type_sql} in `types`. "
        "Give it the type text only if each spelling is another key, which gets a row of its own."
    )


def for_bad_value(value: str, inferred: bool) -> str:
    """The next step for a cell that does not fit its column, or "" if none is known."""
    value = value.strip()
    if marker := spellings.classify(value[:100]).marker:
        return for_markers([marker])
    if (near_miss := _near_miss(value)) and (inferred or near_miss[1] != _READ_AS_NUMBERS):
        return f"It {near_miss[0]}. {near_miss[1]}"
    return KEEP_AS_TEXT if inferred else ""


def why_text(column: str, evidence: Evidence) -> str | None:
    """A note for a new column that looks typed, yet has to be text."""
    usual, odd_cells = evidence.majority(), evidence.odd_cells()
    other = evidence.examples.get(OTHER)
    if other and (near_miss := _near_miss(other.value)):
        return f"{other.at(column)} {near_miss[0]}, so the column is text. {near_miss[1]}"
    if not usual or odd_cells > MOST_ODD_CELLS or odd_cells * 2 > evidence.counts.total():
        return None

    if unusual := [pattern for pattern in evidence.examples if pattern not in usual]:
        others = sum(evidence.counts[pattern] for pattern in unusual) - 1
        keep = f"and {others} more keep" if others else "keeps"
        note = f"{evidence.examples[unusual[0]].at(column)} {keep} the column as text."
        markers = [pattern.marker for pattern in unusual if pattern.marker]
        return f"{note} {for_markers(markers)}" if markers else note

    proofs = [pattern for pattern in usual if pattern.proves]
    if contrary := [pattern for pattern in proofs if pattern.proves != proofs[0].proves]:
        example = evidence.examples[contrary[0]]
    elif doubtful := [each for each in usual if each.needs_amount or each.could_be_list]:
        example = evidence.examples[doubtful[0]]
        step = _READ_AS_NUMBERS
        if not doubtful[0].needs_amount:
            step = f"Other columns have points. {step}"
        return f"{example.at(column)} need not be a number, so the column is text. {step}"
    else:
        example = evidence.examples[usual[-1]]
    return f"{example.at(column)} is spelled unlike other values, so the column is text."


def _near_miss(value: str) -> tuple[str, str] | None:
    """Why a value that looks like a number or a date is neither, and what would make it one."""
    if len(value) > 100 or not any(character.isdigit() for character in value):
        return None
    if date := re.fullmatch(_SHORT_YEAR, value):
        patterns = " or ".join(_patterns_for(*date.groups("")))
        return "has no four-digit year", f"Give its pattern in `formats`, such as {patterns}."
    if re.fullmatch(_PERCENTAGE, value):
        return "is a percentage", "To read 12% as 0.12, give the column `formats` percent."
    if currency.amount_of(value):
        return "has a currency", _READ_AS_NUMBERS
    return None


def _patterns_for(first: str, mark: str, second: str, time: str) -> list[str]:
    """The `strptime` patterns that may read a date whose year comes last."""
    if second.isalpha():
        orders = ["%d %b"]
    elif int(second) > 12:
        orders = ["%m %d"]
    else:
        orders = ["%d %m"] if int(first) > 12 or mark == "." else ["%d %m", "%m %d"]
    clock = ""
    if ":" in time:
        clock = " %H:%M:%S" if time.count(":") > 1 else " %H:%M"
        if half := re.search(r"( ?)[AP]M", time, re.IGNORECASE):
            clock = f"{clock.replace('%H', '%I')}{half[1]}%p"
    return [f"{order} %y".replace(" ", mark) + clock for order in orders]
