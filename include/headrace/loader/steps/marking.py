"""Find the rows that `deleted_when` marks as deleting their key."""

import re
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw

from headrace import arrays
from headrace.arrays import Mask
from headrace.batch import BadRow, Batch, Column, Header
from headrace.errors import Refused, quoted
from headrace.loader.steps import hiding_keys, inner_keys
from headrace.loader.steps.adding import LoadFacts, added_column
from headrace.loader.steps.inner_keys import DamagedJson
from headrace.loader.steps.renaming import former_names, positions_after_renaming
from headrace.options import Options
from headrace.schema.spellings import FALSE_WORDS, TRUE_WORDS

_DAMAGED = "it holds damaged JSON, in which `deleted_when` cannot find its key"
_WHOLE_NUMBER = r"^(-?[0-9]+)\.0+$"


def deleting_rows(batch: Batch, options: Options, facts: LoadFacts) -> tuple[Batch, Mask]:
    """The batch, which now knows the rows whose mark is unreadable, and the rows that delete.

    This comes before the other steps, so that the marking column may be excluded.
    """
    batch = replace(batch, unreadable=dict(batch.unreadable))
    deletes = np.ones(batch.size, bool)
    for name, wanted in options.deleted_when.items():
        found = _marking_cells(name, batch, options, facts) if batch.size else []
        if not found:
            deletes[:] = False
            continue
        cells = reduce(pc.coalesce, (each.cast(pa.string()) for each in found))
        spelled = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
        # A program that keeps a column with gaps as floats writes 1 as 1.0.
        spelled = pc.replace_substring_regex(spelled, _WHOLE_NUMBER, r"\1")
        deletes &= arrays.to_mask(pc.is_in(spelled, arrays.strings(_spellings(wanted))))
    return batch, deletes


def _marking_cells(name: str, batch: Batch, options: Options, facts: LoadFacts) -> list[pa.Array]:
    """Each place where a row may have the mark. The first that has a value counts."""
    if name in options.add:
        return [added_column(name, options.added_columns[name], batch, facts).values]
    spellings = former_names(name, options) or [name]
    positions = positions_after_renaming(name, batch.headers, options)[:1]
    own = [batch.columns[n].values for n in positions]
    is_exact = any(".".join(batch.headers[n].path) in spellings for n in positions)
    if is_exact and not any("." in each for each in spellings):
        return own
    inner = [
        _cells_inside(spellings, header, column, batch)
        for header, column in zip(batch.headers, batch.columns, strict=True)
        if inner_keys.paths_into(spellings, header, column)
    ]
    return [*own, *inner] if is_exact else [*inner, *own]


def _cells_inside(spellings: list[str], header: Header, column: Column, batch: Batch) -> pa.Array:
    """The key's values in objects that are not flattened, being excluded or stored whole."""
    paths, outer = inner_keys.paths_into(spellings, header, column), ".".join(header.path)
    texts: list[str | None] = [None] * batch.size
    rows = np.flatnonzero(arrays.present(column.values)).tolist()
    for row, cell in zip(rows, column.values.drop_null().to_pylist(), strict=True):
        try:
            texts[row] = inner_keys.as_text(inner_keys.value_at(Raw(cell), paths))
        except (DamagedJson, RecursionError):
            batch.unreadable[row] = BadRow(batch.locate(row).without_record(), _DAMAGED, outer)
        except inner_keys.LeadsIntoArray:
            if hiding_keys.has_key_in(cell, inner_keys.dotted(paths)):
                raise Refused(
                    f"`deleted_when` names {quoted(spellings[0])}, which lies inside an array, "
                    "so a row has no one value for it.",
                    "Name a key of the record itself, or of an object in it.",
                ) from None
    has_value = np.array([text is not None for text in texts], bool)
    return arrays.only(arrays.strings([text or "" for text in texts]), has_value)


def _spellings(wanted: Any) -> list[str]:
    spellings: list[str] = []
    for value in wanted if isinstance(wanted, list) else [wanted]:
        text = re.sub(_WHOLE_NUMBER, r"\1", str(value).strip().lower())
        spellings += {"true": TRUE_WORDS, "false": FALSE_WORDS}.get(text, [text])
    return spellings
