"""An option means the column that it names, and not one that is spelled much like it."""

import json
import re

import pytest

MERGE = {"mode": "merge", "key": ["id"]}


@pytest.mark.parametrize("mode", ["append", "replace"])
def test_a_rename_of_one_load_does_not_swap_the_next(pg, mode):
    pg.load("id,lat,lon\n1,59,10\n", "a.csv")
    pg.load("id,lat,lon\n2,10,59\n", "b.csv", rename={"lat": "lon", "lon": "lat"})
    pg.load("id,LAT,lon\n3,59,10\n", "c.csv", mode=mode)
    assert {row[1:] for row in pg.rows()} == {("59", "10")}


@pytest.mark.parametrize("second", [[{"name": "Ann"}], "name\nAnn\n", "name,company\nAnn,\n"])
def test_another_source_fills_the_column_of_its_own_name(pg, second):
    pg.sql("create table t (name text, company text)")
    pg.load("company\nBeta\n", "0.csv")
    pg.load("name\nAcme\n", "a.csv", rename={"name": "company"})
    pg.load(second)
    assert set(pg.rows()) == {(None, "Beta"), (None, "Acme"), ("Ann", None)}


def test_a_header_with_no_column_of_its_own_stays_where_it_was_renamed_to(pg):
    pg.load("Amt.,Name,name\n1,a,b\n", "a.csv", rename={"Amt.": "amount", "Name": "legal"})
    pg.load("Amt.,Name\n2,c\n", "b.csv")
    assert pg.rows() == [("1", "a", "b"), ("2", "c", None)]


@pytest.mark.parametrize(
    ("excluded", "kept"),
    [("Discount %", "Discount"), ("Discount", "Discount %"), ("_id", "id"), ("id", "_id")],
)
@pytest.mark.parametrize("as_csv", [True, False])
def test_exclude_spares_a_column_that_differs_in_its_marks(pg, excluded, kept, as_csv):
    source = f"{excluded},{kept}\n1,2\n" if as_csv else [{excluded: 1, kept: 2}]
    pg.load(source, exclude=[excluded])
    assert pg.rows() == [("2",)]


def test_exclude_takes_a_cleaned_name_and_every_case_of_it(pg):
    pg.load("n,Discount %,SSN,ssn\n1,2,3,4\n", exclude=["discount", "ssn"])
    assert pg.rows() == [("1",)]


def test_keys_that_no_record_has_both_of_are_not_joined_past_exclude(pg):
    pg.load([{"n": 1, "id": "a"}, {"n": 2, "_id": "secret"}], exclude=["_id"])
    assert pg.rows() == [("1", "a"), ("2", None)]


@pytest.mark.parametrize(("name", "kept"), [("_id", '"id": 2'), ("id", '"_id": 1')])
def test_exclude_tells_them_apart_inside_an_array(pg, name, kept):
    pg.load([{"lines": [{"_id": 1, "id": 2}]}], exclude=[f"lines.{name}"])
    assert pg.rows() == [(f"[{{{kept}}}]",)]


def test_rename_does_not_move_on_to_the_sibling_of_an_absent_column(pg):
    options = MERGE | {"rename": {"Discount %": "pct"}}
    pg.load("id,Discount,Discount %\n1,20,5\n", **options)
    pg.load("id,Discount\n1,30\n", **options)
    assert pg.rows() == [("1", "30", "5")]


def test_rename_refuses_a_header_that_has_lost_its_marks(pg):
    pg.load("id,Cost ($)\n1,20\n", "a.csv", rename={"Cost ($)": "price"})
    assert 'Did you mean "Cost"' in pg.refusal("id,Cost\n2,30\n", rename={"Cost ($)": "price"})


def test_deleted_when_does_not_move_on_to_the_sibling_of_an_absent_key(pg):
    options = MERGE | {"deleted_when": {"__deleted": True}}
    pg.load([{"id": 1, "__deleted": "false", "deleted": False}], **options)
    pg.load([{"id": 1, "deleted": True}], **options)
    assert pg.sql("select id, deleted from t") == [(1, True)]


@pytest.mark.parametrize(("kept", "excluded"), [("line1", "line2"), ("job", "dob")])
def test_an_excluded_key_may_be_absent_once_a_load_has_had_it(pg, kept, excluded):
    options = {"exclude": [f"person.{excluded}"]}
    pg.load([{"person": {kept: "a", excluded: "b"}}], **options)
    pg.load([{"person": {kept: "c"}}])
    pg.load([{"person": {kept: "d"}}], **options)
    assert pg.rows() == [("a",), ("c",), ("d",)]
    assert "Did you mean" in pg.refusal([{"person": {f"{excluded}s": "b"}}], **options)


@pytest.mark.parametrize("array", ["lineItems", "line_items"])
def test_a_childs_column_goes_by_any_spelling_of_its_array(pg, array):
    options = {"children": {"line_items": "l"}, "types": {f"{array}.price": "numeric(8,2)"}}
    pg.load([{"id": 1, "lineItems": [{"price": 1}]}], **MERGE, **options)
    assert pg.sql("select price::text from l") == [("1.00",)]


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("option", [{"exclude": ["Cut"]}, {"rename": {"Cut": "amount"}}])
def test_a_name_does_not_take_over_its_twin_on_a_day_without_it(pg, option, together):
    pg.file("n,Cut,Cut %\n1,20,5\n", "1.csv")
    if not together:
        pg.load(pg.folder / "*.csv", **option)
    pg.file("n,Cut %\n2,7\n", "2.csv")
    message = pg.refusal(pg.folder / "*.csv", **option)
    assert 'may or may not mean "Cut %"' in message
    column = "share" if together else re.search(r'the name "(\w+)"', message)[1]
    rename = option.get("rename", {}) | {"Cut %": column}
    pg.load(pg.folder / "*.csv", **option | {"rename": rename})
    assert pg.sql(f"select {column} from t order by n") == [(5,), (7,)]


def test_a_key_that_was_excluded_does_not_load_once_its_twin_appears(pg):
    pg.load([{"n": 1, "p": {"$email": "a"}}], exclude=["p.email"])
    later = [{"n": 2, "p": {"$email": "b"}}, {"n": 3, "p": {"email": None}}]
    assert 'may or may not mean "p.$email"' in pg.refusal(later, exclude=["p.email"])
    pg.load(later, exclude=["p.email", "p.$email"])
    assert pg.rows() == [("1",), ("2",), ("3",)]


def test_a_header_that_loses_its_mark_within_a_pattern_does_not_get_past_exclude(pg):
    pg.file("n,SSN*\n1,a\n", "1.csv")
    pg.file("n,SSN\n2,b\n", "2.csv")
    assert 'may or may not mean "SSN"' in pg.refusal(pg.folder / "*.csv", exclude=["SSN*"])


def test_a_cleaned_name_goes_on_excluding_a_column_that_was_once_loaded(pg):
    pg.load("n,Cut %\n1,5\n")
    for day in (2, 3):
        pg.load(f"n,Cut %\n{day},5\n", f"{day}.csv", exclude=["cut"])
    assert pg.rows() == [("1", "5"), ("2", None), ("3", None)]


def test_a_path_may_leave_out_some_of_its_marks(pg):
    options = MERGE | {"deleted_when": {"_m.op": "D"}}
    pg.load([{"id": n, "_m": {"$op": op}} for n, op in ((1, "I"), (2, "I"), (1, "D"))], **options)
    assert pg.sql("select id from t") == [(2,)]


def test_the_twin_of_an_excluded_key_is_flattened(pg):
    pg.load([{"_user": "x", "user": {"id": 1, "name": "Ann"}}], exclude=["_user"])
    assert list(pg.types()) == ["user_id", "user_name"]


TWINS = {"n": 1, "user": {"ssn": "secret"}, "_user": {"id": 1, "name": "Ann"}}


@pytest.mark.parametrize("name", ["_user", "$user"])
def test_so_is_a_twin_with_more_marks(pg, name):
    for _ in range(2):
        pg.load([{"user": TWINS["user"], name: TWINS["_user"]}], exclude=["user"])
    assert pg.rows() == [("1", "Ann")] * 2


def test_a_cleaned_name_excludes_an_object_that_has_no_twin(pg):
    for n in (1, 2):
        pg.load([{"n": n, "_user": {"ssn": "secret", "$id": n}}], exclude=["user"])
    assert pg.rows() == [("1",), ("2",)]


@pytest.mark.parametrize("together", [False, True])
def test_a_name_does_not_take_over_a_flattened_twin(pg, small_chunks, together):
    alone = {"n": 2, "_user": {"id": 2, "name": "Bo"}}
    if together:
        records = [alone] * 50 + [TWINS]
    else:
        pg.load([TWINS], exclude=["user"])
        records = [alone]
    source = pg.file("\n".join(map(json.dumps, records)), "a.ndjson")
    message = pg.refusal(source, exclude=["user"])
    assert 'may or may not mean "_user"' in message
    assert 'give "_user.id"' in message
    pg.load(source, exclude=["user"], rename={"_user.id": "user_id"})
    assert set(pg.rows()) == {("1", "1", "Ann"), ("2", "2", "Bo")}


def test_renaming_a_mark_of_deletion_does_not_let_its_object_past_exclude(pg):
    options = {"exclude": ["meta"], "rename": {"_meta.op": "op"}, "deleted_when": {"op": "D"}}
    for changes in ([(1, "I"), (2, "I"), (3, "I"), (1, "D")], [(3, "D")]):
        pg.load([{"id": n, "_meta": {"op": op, "by": "x"}} for n, op in changes], **MERGE | options)
    assert pg.rows() == [("2",)]
