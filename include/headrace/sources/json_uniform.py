"""A shortcut for the usual chunk, whose records have only a few different sets of keys.

The pieces of text between the values, called a template, are taken from one record of each form.
The values of all the others then lie at known distances from their keys, so no Python object has
to be made for any of them. That takes about half the time of decoding the records. Arrays of
objects, such as the lines of orders, are matched in the same way if their elements have one form.

Keys are found by a plain search, which a string that looks like JSON can mislead. That does no
harm, since every byte is then compared with a template or checked as a value.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from headrace import arrays
from headrace.arrays import Mask, Numbers
from headrace.schema import quick
from headrace.sources import json_template
from headrace.sources.json_columns import JsonCells, KeyValues, UniformElements, ValuesByPath
from headrace.sources.json_group import RecordGroup
from headrace.sources.json_syntax import MAX_DEPTH, find_outside_strings
from headrace.sources.json_template import KEY_END, ObjectTemplate
from headrace.table_hints import KeyPath

_ARRAY_OF_OBJECTS, _SAMPLE_BYTES = re.compile(rb"\[\s*\{"), 1 << 16
# Beyond the first template, this many keys in all. With more, decoding is as quick.
_MOST_FURTHER_KEYS = 120


class _NotUniform(Exception):
    """The text has too many forms or a fault, and so must be decoded."""


class _Spans(NamedTuple):
    """Where some rows have their values at one path."""

    rows: Numbers
    starts: Numbers
    ends: Numbers


_SpansByPath = Iterator[tuple[KeyPath, _Spans]]


def split(group: RecordGroup) -> ValuesByPath | None:
    """The values of the group's records, by path. None if they must be decoded."""
    try:
        return _Matcher(group).records()
    except _NotUniform:
        return None


def _require(condition: object) -> None:
    if not condition:
        raise _NotUniform


class _Matcher:
    def __init__(self, group: RecordGroup) -> None:
        self._chunks = chunks = group.chunks
        self._data = data = b"".join(chunk.unchecked_text for chunk in chunks)
        self._one_record_a_line = any(chunk.values is None for chunk in chunks)
        self._keys = arrays.find_pair(data, KEY_END)
        has_keys_in_arrays = _ARRAY_OF_OBJECTS.search(data, 0, _SAMPLE_BYTES)
        self._levels = _arrays_around(self._keys, data) if has_keys_in_arrays else None

    def records(self) -> ValuesByPath:
        keys = self._keys_at(level=0)
        by_path: dict[KeyPath, list[_Spans]] = defaultdict(list)
        for path, spans in self._of_one_form(keys) or self._of_several_forms(keys):
            by_path[path].append(spans)
        return {
            path: self._checked(_in_order(parts), level=0, depth=len(path))
            for path, parts in by_path.items()
        }

    def _of_one_form(self, keys: Numbers) -> _SpansByPath | None:
        """If all records are like the first, their keys show where each ends without a search."""
        template = json_template.of_object(self._sample(0, self._chunks[0].first_size))
        if not template:
            raise _NotUniform
        if not len(keys) or len(keys) % template.keys:
            return None
        edges = _edges(template, keys.reshape(-1, template.keys))
        edges[-1] = np.append(edges[0, 1:], len(self._data)) - len(template.tail)
        if edges[0, 0] or not self._fits(template, edges).all():
            return None
        return _spans(template, np.arange(edges.shape[1]), edges)

    def _of_several_forms(self, keys: Numbers) -> _SpansByPath:
        bounds = np.concatenate([[0], *(chunk.sizes for chunk in self._chunks)]).cumsum()
        first_keys = keys.searchsorted(bounds)
        key_counts = np.diff(first_keys)
        _require(len(key_counts) and key_counts.min())
        keys_left = key_counts[0] + _MOST_FURTHER_KEYS
        _require(np.flatnonzero(np.bincount(key_counts)).sum() <= keys_left)
        unmatched = np.ones(len(key_counts), bool)
        while unmatched[first := unmatched.argmax()]:
            keys_left -= key_counts[first]
            template = json_template.of_object(self._sample(*bounds[first : first + 2]))
            if not template or template.keys != key_counts[first] or keys_left < 0:
                raise _NotUniform
            rows = np.flatnonzero(unmatched & (key_counts == template.keys))
            edges = _edges(template, _runs(keys, first_keys[rows], template.keys))
            edges[-1] = bounds[1:][rows] - len(template.tail)
            fits = (edges[0] == bounds[rows]) & self._fits(template, edges)
            if not fits.all():
                _require(fits[0])
                rows, edges = rows[fits], edges[:, fits]
            unmatched[rows] = False
            yield from _spans(template, rows, edges)

    def _keys_at(self, level: int) -> Numbers:
        """The ends of the keys that have this many arrays around them."""
        if self._levels is None:
            return self._keys[:0] if level else self._keys
        return self._keys.compress(self._levels == level)

    def _sample(self, start: int, end: int) -> bytes:
        text = self._data[start:end]
        _require(not self._one_record_a_line or len(text.splitlines()) == 1)
        return text

    def _fits(self, template: ObjectTemplate, edges: Numbers) -> Mask:
        fits = np.ones(edges.shape[1], bool)
        for piece, positions in zip([*template.leads, template.tail], edges, strict=True):
            fits &= _has_at(self._data, piece, positions)
        return fits

    def _checked(self, spans: _Spans, level: int, depth: int) -> KeyValues:
        """The values lie within `level` arrays, and within `depth` arrays and objects together."""
        _require(depth < MAX_DEPTH and (spans.starts < spans.ends).all())
        cells = JsonCells(self._data, spans.starts, spans.ends)
        if cells.any_starts(b"["):
            cells.elements = self._elements(cells, level + 1, depth + 1)
        _require(cells.elements or _are_plain(cells))
        return KeyValues(spans.rows, cells)

    def _elements(self, cells: JsonCells, level: int, depth: int) -> UniformElements | None:
        """None if the cells hold no key. Otherwise each must be null or an array of objects."""
        data, keys = self._data, self._keys_at(level)
        first_keys = keys.searchsorted(cells.starts)
        key_counts = keys.searchsorted(cells.ends) - first_keys
        if not (is_filled := key_counts > 0).any():
            return None
        _require(arrays.all_match(cells.select(~is_filled).spelled(), r"null|\[ *\]"))
        longest = key_counts.argmax()  # This array has a comma to show, if any has.
        template = json_template.of_array(self._sample(cells.starts[longest], cells.ends[longest]))
        if not template or (key_counts % template.element.keys).any():
            raise _NotUniform

        lengths = key_counts // template.element.keys
        rows, firsts = np.arange(lengths.sum()), lengths.cumsum() - lengths
        if key_counts.sum() < len(keys):  # The others belong to the arrays under another key.
            skipped = first_keys - firsts * template.element.keys
            keys = keys.take(np.arange(key_counts.sum()) + skipped.repeat(key_counts))
        edges = _edges(template.element, keys.reshape(len(rows), -1))
        firsts, filled = firsts[is_filled], cells.select(is_filled)
        lasts = np.append(firsts[1:], len(rows)) - 1
        ends = np.roll(edges[0], -1) - len(template.comma)
        ends[lasts] = filled.ends - len(template.closing)
        edges[-1] = ends - len(template.element.tail)
        _require(
            np.array_equal(edges[0, firsts], filled.starts + len(template.opening))
            and _has_at(data, template.opening, filled.starts).all()
            and _has_at(data, template.comma, np.delete(ends, lasts)).all()
            and _has_at(data, template.closing, ends[lasts]).all()
            and self._fits(template.element, edges).all()
        )
        values = {
            path: self._checked(spans, level, depth + len(path))
            for path, spans in _spans(template.element, rows, edges)
        }
        return UniformElements(values, lengths[~cells.starting(b"n")])


def _arrays_around(keys: Numbers, data: bytes) -> Numbers:
    """For each key, how many arrays it lies in."""
    raw, brackets = np.frombuffer(data, np.uint8), arrays.find_bytes(data, b"[]")
    if 2 * np.count_nonzero(raw.take(brackets) == ord("[")) != len(brackets):
        brackets = find_outside_strings(data, "[]")  # This is slower, and seldom differs.
    depths = np.append(0, np.where(raw.take(brackets) == ord("["), 1, -1).cumsum())
    counts = np.diff(keys.searchsorted(brackets), prepend=0, append=len(keys))
    return depths.astype(np.int8).repeat(counts)


def _runs(keys: Numbers, firsts: Numbers, length: int) -> Numbers:
    """A line for each of the `firsts`, with that key and those after it."""
    runs: Numbers = np.lib.stride_tricks.sliding_window_view(keys, length)[firsts]
    return runs


def _edges(template: ObjectTemplate, keys_by_object: Numbers) -> Numbers:
    """For each lead, where it should start in each object. The caller fills in the tail's line."""
    edges = np.empty((len(template.leads) + 1, len(keys_by_object)), np.int64)
    for line, (key, offset) in zip(edges, template.anchors, strict=False):
        np.subtract(keys_by_object[:, key], offset, out=line)
    return edges


def _spans(template: ObjectTemplate, rows: Numbers, edges: Numbers) -> _SpansByPath:
    for number, (path, lead) in enumerate(zip(template.paths, template.leads, strict=True)):
        yield path, _Spans(rows, edges[number] + len(lead), edges[number + 1])


def _in_order(parts: list[_Spans]) -> _Spans:
    if len(parts) == 1:
        return parts[0]
    rows, starts, ends = map(np.concatenate, zip(*parts, strict=True))
    order = rows.argsort(kind="stable")  # This kind only has to merge the sorted parts.
    return _Spans(rows.take(order), starts.take(order), ends.take(order))


def _has_at(data: bytes, piece: bytes, positions: Numbers) -> Mask | np.bool_:
    """At which of the positions `data` has `piece`."""
    last = len(data) - len(piece)
    windows: Numbers = np.ndarray(last + 1, f"V{len(piece)}", data, strides=(1,))
    is_inside = not len(positions) or 0 <= positions.min() <= positions.max() <= last
    within = positions if is_inside else positions.clip(0, last)
    found = windows[within]
    if is_inside and found.tobytes() == piece * len(positions):
        return np.True_
    matches: Mask = (found == np.void(piece)) & (within == positions)
    return matches


def _are_plain(cells: JsonCells) -> bool:
    """Whether every cell is a plain value, an array of them or {}. No decoder has checked that."""
    for word in (b"true", b"false", b"null"):
        if cells.any_starts(word[:1]):
            words = cells.starting(word[:1])
            starts, ends = cells.starts[words], cells.ends[words]
            if (ends - starts != len(word)).any() or not _has_at(cells.data, word, starts).all():
                return False
    if not cells.any_starts(b'"'):
        if cells.any_starts(b"tfn"):
            cells = cells.select(~cells.starting(b"tfn"))
        if not len(cells) or quick.are_numbers(cells.unquoted, wholes=True, points=True):
            return True
    elif cells.starting(b'"tfn').all():
        return _strings_are_valid(cells)
    return arrays.all_match(cells.spelled(), json_template.PLAIN_VALUE)


def _strings_are_valid(cells: JsonCells) -> bool:
    closed = np.frombuffer(cells.data, np.uint8).take(cells.ends - 1) == ord('"')
    if not np.array_equal(closed & (cells.ends - cells.starts > 1), cells.starting(b'"')):
        return False
    text = arrays.content(cells.unquoted)
    if text.min(initial=255) < ord(" "):
        return False
    if (text == ord('"')).any():
        has_quotes = arrays.count_in_each(cells.unquoted, b'"') > 0
        if (has_quotes & ~cells.with_escapes).any():
            return False
    try:
        return len(cells.unescaped) == len(cells)
    except (ValueError, msgspec.DecodeError):
        return False
