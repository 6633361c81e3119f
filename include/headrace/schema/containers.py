"""Take arrays, ranges and composite values apart, so that each part can be checked.

Postgres reads these types from text for us, and would round or cut a part without a word. Text
that cannot be taken apart here is text that Postgres refuses too.
"""

import json
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace import arrays
from headrace.arrays import Numbers
from headrace.schema.table import ColumnType
from headrace.schema.textual import READ_EXACTLY

_JSON_ARRAY = re.compile(r"\s*\[(?![\d:\[\]-]*=)")
_ELEMENT = re.compile(r'\s*((?:"(?:[^"\\]|\\.)*"|\\.|[^{},"\\])+?)\s*(?=[,}])', re.DOTALL)
_FIELD = re.compile(r'[(,]((?:"(?:[^"\\]|\\.)*"|\\.|[^,)"\\])*)', re.DOTALL)
_QUOTED_OR_ESCAPED = re.compile(r'"((?:[^"\\]|\\.|"")*)"|\\(.)', re.DOTALL)
_ESCAPE = re.compile(r'\\(.)|"(")', re.DOTALL)


def parts(cells: pa.Array, type_: ColumnType) -> Iterator[tuple[ColumnType, pa.Array, Numbers]]:
    """Each kind of part that Postgres could change: its type, its values and the row of each."""
    if (element := type_.element) and _could_change(element):
        has_no_punctuation = element.family != "other" or element.base in ("time", "timetz")
        if has_no_punctuation or type_.base != "array":
            yield element, *_split_at_punctuation(cells)
        else:
            yield element, *_gathered(element, [_elements(text) for text in cells.to_pylist()])
    if any(map(_could_change, type_.fields)):
        records = [_fields(text) for text in cells.to_pylist()]
        for position, field in enumerate(type_.fields):
            if _could_change(field):
                values = [record[position : position + 1] for record in records]
                yield field, *_gathered(field, values)


def _could_change(type_: ColumnType) -> bool:
    if type_.element or type_.fields:
        return any(map(_could_change, filter(None, [type_.element, *type_.fields])))
    rounds = type_.family in ("number", "temporal") or type_.base in READ_EXACTLY
    return rounds or type_.modifier >= 0 or type_.base in ("name", "jsonb", "interval")


def _split_at_punctuation(cells: pa.Array) -> tuple[pa.Array, Numbers]:
    lists = pc.split_pattern_regex(cells, r'[\s"]*[{}\[\](),][\s"]*')
    values = lists.flatten()
    absent = arrays.matches(values, "(?i:null|empty|)")
    return arrays.only(values, ~absent), arrays.to_numpy(pc.list_parent_indices(lists), np.int64)


def _gathered(type_: ColumnType, by_row: list[list[str | None]]) -> tuple[pa.Array, Numbers]:
    found = [(row, part) for row, each in enumerate(by_row) for part in each if part is not None]
    values = arrays.strings([part.encode(errors="replace").decode() for _, part in found])
    if type_.family != "other":
        values = pc.utf8_trim_whitespace(values)
    return values, np.array([row for row, _ in found], np.int64)


def _elements(text: str | None) -> list[str | None]:
    if text is None:
        return []
    if _JSON_ARRAY.match(text):
        try:
            listed = json.loads(text, parse_int=str, parse_float=str)
        except (ValueError, RecursionError):
            return []
        return [each for each in listed if isinstance(each, str)]
    spelled = _ELEMENT.findall(text)
    return [_unquoted(each) for each in spelled if each.strip().upper() not in ("NULL", "")]


def _fields(text: str | None) -> list[str | None]:
    return [_unquoted(each) if each else None for each in _FIELD.findall(text or "")]


def _unquoted(text: str) -> str:
    return _QUOTED_OR_ESCAPED.sub(lambda found: found[2] or _ESCAPE.sub(r"\1\2", found[1]), text)
