"""A child array reaches its table under every spelling of its key, and look-alikes stay out."""

import json
from itertools import permutations

import pytest

FAMILY = {"key": "id", "children": {"a.lines": "lines"}}
MERGE = {"mode": "merge", **FAMILY}
NESTED = {"id": 1, "a": {"lines": [{"n": 1}, {"n": 2}]}}
DOTTED = {"id": 2, "a.lines": [{"n": 3}]}
FLAT = {"id": 3, "a_lines": [{"n": 4}]}
ELEMENTS = [(1, 1, 1), (1, 2, 2), (2, 1, 3), (3, 1, 4)]


def ndjson(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def elements(pg):
    return pg.sql("select parent_id, position, n from lines order by 1, 2")


@pytest.mark.parametrize("records", list(permutations([NESTED, DOTTED, FLAT])))
@pytest.mark.parametrize("path", ["a.lines", "a_lines"])
def test_flat_and_nested_arrays_fill_one_table(pg, records, path):
    pg.load(ndjson(*records), "in.ndjson", key="id", children={path: "lines"})
    assert (elements(pg), list(pg.types())) == (ELEMENTS, ["id"])


@pytest.mark.parametrize("step", [1, -1])
def test_a_spelling_may_first_come_in_a_later_batch(pg, small_chunks, step):
    padding = [{"id": n, "a_lines": None} for n in range(10, 90)]
    pg.load(ndjson(*[FLAT, *padding, DOTTED, NESTED][::step]), "in.ndjson", **FAMILY)
    assert (elements(pg), list(pg.types())) == (ELEMENTS, ["id"])


def test_the_arrays_of_elements_are_joined_too(pg):
    record = {"id": 1, "items": [{"a": {"lines": [5]}}, {"a_lines": [6]}]}
    pg.load([record], key="id", children={"items": "items", "items.a.lines": "lines"})
    assert pg.sql("table lines order by 2") == [(1, 1, 1, 5), (1, 2, 1, 6)]


def test_an_array_is_joined_under_its_old_and_its_new_name(pg):
    records = [{"id": 1, "items": [{"n": 1}]}, {"id": 2, "lines": [{"n": 2}]}]
    pg.load(records, key="id", children={"lines": "lines"}, rename={"items": "lines"})
    assert (elements(pg), list(pg.types())) == ([(1, 1, 1), (2, 1, 2)], ["id"])


@pytest.mark.parametrize("name", ["a_lines", "a.lines"])
@pytest.mark.parametrize("run", [0, 80])
def test_a_record_with_both_arrays_is_refused_until_one_is_renamed(pg, small_chunks, name, run):
    earlier = [{"id": n, name: [9]} for n in range(10, 10 + run)]
    content = ndjson(*earlier, NESTED | {name: [9]})
    assert "`rename`" in pg.refusal(content, "in.ndjson", **FAMILY)
    pg.load(content, "in.ndjson", rename={name: "other"}, **FAMILY)
    assert elements(pg) == ELEMENTS[:2]
    assert pg.sql("select other from t") == [([9],)] * (run + 1)


def test_each_spelling_may_have_a_table_of_its_own(pg):
    children = {"a.lines": "lines", "a_lines": "other"}
    pg.load([NESTED], key="id", children=children)
    pg.load([FLAT, NESTED | FLAT | {"id": 4}], key="id", children=children)
    assert [row[0] for row in elements(pg)] == [1, 1, 4, 4]
    assert pg.sql("select parent_id, n from other order by 1") == [(3, 4), (4, 4)]


@pytest.mark.parametrize("value", [2, "two", {"self": "/1"}])
def test_a_like_key_that_holds_no_array_stays_a_column(pg, value):
    pg.load([NESTED | {"a_lines": value}, {"id": 2, "a_lines": value}], **FAMILY)
    assert elements(pg) == ELEMENTS[:2]
    assert pg.sql("select a_lines from t") == [(value,)] * 2


def test_a_flat_array_that_says_it_has_more_is_refused(pg):
    assert "more elements" in pg.refusal([NESTED, FLAT | {"a_lines_has_more": True}], **FAMILY)


def test_a_nested_array_is_not_left_inside_a_whole_value(pg):
    assert "lies inside" in pg.refusal([NESTED, FLAT], types={"a": "jsonb"}, **FAMILY)


def test_the_column_of_a_flat_array_is_cleared_when_it_gets_a_table(pg):
    pg.load([FLAT], mode="merge", key="id")
    pg.load([NESTED | {"id": 3}], **MERGE)
    assert (pg.rows(), elements(pg)) == ([("3", None)], [(3, 1, 1), (3, 2, 2)])
