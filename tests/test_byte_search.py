"""Searching a long text window by window gives what a plain search gives."""

import json
import random

import pytest

from headrace import arrays
from headrace.sources.csv_grammar import grammar_of
from headrace.sources.json_columns import JsonCells
from headrace.sources.json_syntax import find_brackets
from headrace.sources.text import count_lines, line_starts


@pytest.fixture(autouse=True)
def _short_windows(monkeypatch):
    monkeypatch.setattr(arrays, "WINDOW_BYTES", 8)
    monkeypatch.setattr(arrays, "_SHORT_BYTES", 8)


@pytest.mark.parametrize("size", [0, 1, 7, 8, 9, 16, 100])
def test_bytes_and_lines_are_found_across_windows(size):
    for seed in range(20):
        data = bytes(random.Random(seed).choices(b"ab\r\n", k=size))
        lines = [line for line in data.splitlines(keepends=True) if line[-1] in b"\r\n"]

        assert arrays.count_byte(data, b"a") == data.count(b"a")
        assert list(arrays.find_bytes(data, b"ab")) == [i for i in range(size) if data[i] in b"ab"]
        pairs = [i for i in range(size) if data[i : i + 2] == b"ab"]
        assert list(arrays.find_pair(data, b"ab")) == pairs
        assert count_lines(data) == len(lines)
        assert list(line_starts(data)) == [len(b"".join(lines[:n])) for n in range(len(lines) + 1)]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_quotes_are_judged_alike_at_every_position(line_end):
    grammar = grammar_of(",", False, '"', None)

    def sound_length(text):
        return grammar.sound_length(text + line_end, len(text + line_end))

    for size in range(1, 140):
        record = b"x" * size + b',"a ""b"",' + line_end + b'",""'
        whole = len(record + line_end)

        assert sound_length(record) == whole
        assert sound_length(record + line_end + b'1,"' + line_end * size) == whole
        assert sound_length(b'"' + b"x" * size) == 0
        assert sound_length(b"x" * size + b'"a"') is None
        assert sound_length(b'"' + b"x" * size + b'"a') is None


def test_a_window_of_json_cells_never_splits_one():
    values = [b"[1]", b"2", b'[{"a":"a long one"}]', b"[]", b"{}", b"[3]"]

    windows = list(JsonCells.of(values).windows())

    assert len(windows) > 2
    assert [cell for window in windows for cell in window.rstrip(b"\0").split(b"\0")] == values


@pytest.mark.parametrize(
    "cells", [["1.5", ".5", "10."], ["1.2.3", "45"], ["45", "1.2.3"], ["", "1..", "2.5"], ["7"]]
)
def test_the_first_point_of_each_cell_is_found(cells):
    column = arrays.strings(["0.1", *cells]).slice(1)

    assert list(arrays.find_in_each(column, b".")) == [cell.find(".") for cell in cells]


@pytest.mark.parametrize("backslashes", range(5))
def test_brackets_in_strings_stay_hidden_after_any_run_of_backslashes(backslashes):
    data = json.dumps(["\\" * backslashes, "\\" * backslashes + '"]', "\n[", []]).encode()

    assert list(find_brackets(data)[0]) == [0, len(data) - 3, len(data) - 2, len(data) - 1]


@pytest.mark.parametrize("length", [0, 61, 62, 63, 64, 127, 300])
def test_a_string_hides_its_brackets_however_many_words_of_bits_it_spans(length):
    data = json.dumps(["[" * length, "]" * length, {}]).encode()

    assert list(find_brackets(data)[0]) == [0, len(data) - 3, len(data) - 2, len(data) - 1]
