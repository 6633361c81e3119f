"""A JSON key that is spelled in several ways gives the same table however the loads are split."""

import json

import pytest

OLD, NEW = {"n": 1, "userId": 7}, {"n": 2, "user_id": "x\ny"}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    ("keys", "options", "columns"),
    [
        (["userId", "user_id", "UserID", "userId"], {}, ["user_id"]),
        (["userId", "user_id"], {"names": "original"}, ["userId"]),
        (["userId", "user_id"], {"rename": {"user_id": "who"}}, ["who"]),
        (["userId", "user_id"], {"rename": {"userId": "a", "user_id": "b"}}, ["a", "b"]),
        (["+1", "-1"], {}, ["plus_1", "minus_1"]),
        (["user", "users"], {}, ["user", "users"]),
    ],
)
def test_one_load_gives_the_table_that_several_give(pg, keys, options, columns):
    records = [{"n": n, key: n + 10} for n, key in enumerate(keys)]
    for n, record in enumerate(records):
        pg.load(lines(record), f"{n}.ndjson", **options)
    in_several = pg.types(), pg.rows()
    pg.reset()
    pg.load(lines(*records), "all.ndjson", **options)
    assert (pg.types(), pg.rows()) == in_several
    assert list(pg.types()) == ["n", *columns]


@pytest.mark.parametrize("run", [1, 40])
def test_all_spellings_decide_the_type_in_any_batch(pg, small_chunks, run):
    pg.load(lines(*[OLD] * run, *[NEW] * run, OLD), "in.ndjson")
    assert pg.types() == {"n": "bigint", "user_id": "text"}
    assert pg.column() == ["7"] * run + ["x\ny"] * run + ["7"]


def test_nested_keys_are_joined_too(pg):
    pg.load(lines({"homeTown": {"zipCode": 1}}, {"home_town": {"zip_code": 2}}), "in.ndjson")
    assert (list(pg.types()), pg.column()) == (["home_town_zip_code"], ["1", "2"])


def test_options_see_every_spelling(pg):
    records = [
        {"Id": 1, "lineItems": [1]},
        {"id": 2, "line_items": [2], "Op": "U"},
        {"id": 3, "op": "U"},
        {"Id": 3, "Op": "D"},
    ]
    options = {"deleted_when": {"op": "D"}, "children": {"line_items": "items"}}
    pg.load(lines(*records), "in.ndjson", mode="merge", key=["id"], **options)
    assert pg.rows("id") == [("1", None), ("2", "U")]
    assert pg.sql("select parent_id, value from items order by 1") == [(1, 1), (2, 2)]


def test_keys_that_stand_in_one_record_stay_two_columns(pg):
    pg.load(lines({"id": 1, "_id": None}, {"_id": 2}), "a.ndjson")
    pg.load(lines({"id": 3}, {"_id": 4}), "b.ndjson")
    assert pg.sql("select id, id_2 from t") == [(1, None), (None, 2), (3, None), (None, 4)]


def test_a_record_with_both_is_refused_once_they_share_a_column(pg, small_chunks):
    both = {"n": 3, "userId": 8, "user_id": "z"}
    apart = {"rename": {"userId": "user_id", "user_id": "user_name"}}
    in_one = lines(OLD, NEW, *[OLD] * 200, both)
    assert "`rename`" in pg.refusal(in_one, "in.ndjson")
    pg.load(in_one, "in.ndjson", **apart)
    assert pg.rows()[1::201] == [("2", None, "x\ny"), ("3", "8", "z")]

    pg.reset()
    pg.load(lines(OLD), "a.ndjson")
    pg.load(lines({"n": 2, "user_id": 9}), "b.ndjson")
    assert "`rename`" in pg.refusal(lines(both), "c.ndjson")
    pg.load(lines(both), "c.ndjson", **apart)
    assert pg.rows()[-1] == ("3", "8", "z")


FLAT, NESTED = {"n": 1, "a_b": 7}, {"n": 2, "a": {"b": 8}}


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("records", "options", "columns"),
    [
        ([FLAT, NESTED], {}, {"a_b"}),
        ([{"n": 1, "a_b": 7, "a": {"c": 9}}, NESTED], {}, {"a_b", "a_c"}),
        ([{"n": 1, "a_b": {"c": 7}}, {"n": 2, "a": {"bC": 8}}], {}, {"a_b_c"}),
        ([FLAT, NESTED], {"nesting": "__"}, {"a_b", "a__b"}),
        ([FLAT, NESTED], {"rename": {"a_b": "flat", "a.b": "deep"}}, {"flat", "deep"}),
    ],
)
def test_a_flat_and_a_nested_key_give_one_table_in_any_split(pg, records, options, columns, step):
    def table():
        return pg.types(), pg.sql("select to_jsonb(t) from t order by n")

    for n, record in enumerate(records[::step]):
        pg.load(lines(record), f"{n}.ndjson", **options)
    in_several = table()
    pg.reset()
    pg.load(lines(*records[::step]), "all.ndjson", **options)
    assert table() == in_several
    assert pg.types().keys() == {"n", *columns}


@pytest.mark.parametrize("records", [(FLAT, NESTED), (NESTED, FLAT)])
def test_an_excluded_object_is_not_joined_to_a_flat_key(pg, records):
    pg.load(lines(*records), "in.ndjson", exclude=["a"])
    assert pg.rows("n") == [("1", "7"), ("2", None)]


def test_an_exclude_that_lacks_its_path_is_still_noticed(pg):
    assert '"a.b"' in pg.refusal(lines(FLAT, NESTED), "in.ndjson", exclude=["b"])


@pytest.mark.parametrize("options", [{}, {"nesting": "__"}])
def test_a_flat_and_a_nested_key_fill_the_users_own_column(pg, options):
    pg.sql("create table t (n int, a_b int)")
    pg.load(lines(NESTED), "a.ndjson", **options)
    pg.load(lines(FLAT, NESTED), "b.ndjson", **options)
    assert pg.rows("n") == [("1", "7"), ("2", "8"), ("2", "8")]


def test_a_flat_and_a_nested_key_of_one_record_stay_two_columns(pg):
    pg.load(lines(NESTED | FLAT, NESTED), "a.ndjson")
    pg.load(lines(FLAT, NESTED), "b.ndjson")
    assert pg.sql("select a_b, a_b_2 from t") == [(7, 8), (None, 8), (7, None), (None, 8)]


def test_a_header_that_is_a_nested_columns_exact_name_fills_it(pg):
    pg.load(lines(NESTED), "a.ndjson", nesting="__")
    pg.load("n,a__b\n3,9\n", nesting="__")
    assert pg.rows("n") == [("2", "8"), ("3", "9")]


@pytest.mark.parametrize("run", [0, 200])
@pytest.mark.parametrize(
    ("first", "second", "rename"),
    [
        ({"userId": 7}, {"user_id": 8}, {"userId": "user_id", "user_id": "other"}),
        ({"a_b": 7}, {"a": {"b": 8}}, {"a_b": "a_b", "a.b": "other"}),
    ],
)
def test_a_later_load_knows_the_spellings_that_one_load_joined(
    pg, small_chunks, first, second, rename, run
):
    pg.load(lines(first, *[first] * run, second), "a.ndjson")
    assert "`rename`" in pg.refusal(lines(first | second), "b.ndjson")
    pg.load(lines(first | second), "b.ndjson", rename=rename)
    assert pg.rows()[-1] == ("7", "8")


def test_a_child_table_knows_the_spellings_that_one_load_joined(pg):
    options = {"mode": "merge", "key": ["id"], "children": {"items": "items"}}
    pg.load(lines({"id": 1, "items": [OLD, NEW]}), "a.ndjson", **options)
    assert "`rename`" in pg.refusal(lines({"id": 2, "items": [OLD | NEW]}), "b.ndjson", **options)


@pytest.mark.parametrize("keys", [("Position", "position"), ("parentId", "parent_id")])
def test_an_elements_spellings_leave_the_columns_that_we_add_alone(pg, keys):
    options = {"mode": "merge", "key": ["id"], "children": {"items": "items"}}
    for n in (1, 2):
        pg.load(lines({"id": n, "items": [{keys[0]: 7}, {keys[1]: 8}]}), f"{n}.ndjson", **options)
    rows = pg.sql(f"select parent_id, position, {keys[1]}_2 from items order by 1, 2")
    assert rows == [(1, 1, 7), (1, 2, 8), (2, 1, 7), (2, 2, 8)]
