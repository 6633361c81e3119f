"""Arrays are cut where a JSON parser would cut them, and anything else is left to a parser."""

import json
import random

import pytest

from headrace import arrays
from headrace.sources.json_elements import split_arrays

PIECES = ["[", "]", "{", "}", ",", '"', "\\", " ", "\n", "1", '"a":', "[]", '"é,]"']


def random_value(rng, depth=0):
    if depth < 3 and rng.random() < 0.5:
        items = [random_value(rng, depth + 1) for _ in range(rng.randrange(4))]
        return items if rng.random() < 0.5 else {f"k{n}": item for n, item in enumerate(items)}
    return rng.choice([1, None, "".join(rng.choices(PIECES, k=3))])


def parsed(elements):
    texts = iter(elements.texts.to_pylist())
    return [[json.loads(next(texts)) for _ in range(length)] for length in elements.lengths]


@pytest.mark.parametrize("spacing", [{}, {"separators": (",", ":")}, {"indent": 1}])
def test_arrays_give_their_elements(spacing):
    for seed in range(100):
        rng = random.Random(seed)
        lists = [[random_value(rng) for _ in range(rng.randrange(4))] for _ in range(5)]
        cells = arrays.strings(["x", *(json.dumps(each, **spacing) for each in lists)]).slice(1)
        assert parsed(split_arrays(cells)) == lists


@pytest.mark.parametrize(
    "cells",
    [
        *([text] for text in ("", "1", "{}", "[1}", "[1,]", "[,]", "[1,,2]", "[1][2]", "[1],[2]")),
        *(["[1", "2]"], ['["a]', '["b]'], ["[1]", ""], ["[1}[2]"], ["[1},{2]"], ["[1]}{"]),
    ],
)
def test_what_is_not_one_array_in_each_cell_is_not_cut(cells):
    assert split_arrays(arrays.strings(cells)) is None


def test_broken_text_never_passes_for_other_valid_arrays():
    accepted = 0
    for seed in range(4000):
        rng = random.Random(seed)
        cells = [f"[{''.join(rng.choices(PIECES, k=rng.randrange(4)))}]" for _ in range(2)]
        try:
            lists = (elements := split_arrays(arrays.strings(cells))) and parsed(elements)
        except json.JSONDecodeError:
            continue  # Reading the element would reject its parent.
        if lists:
            accepted += 1
            assert lists == list(map(json.loads, cells))
    assert accepted > 100
