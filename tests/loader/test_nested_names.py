"""Options that name a key inside an object or an array, and what happens where they meet."""

import csv
import io
import json

import pandas as pd
import pytest

import headrace

MERGE = {"mode": "merge", "key": "id"}
FAMILY = MERGE | {"children": {"lines": "lines"}}
DELETES = MERGE | {"deleted_when": {"meta.op": "D"}}


def as_csv(*rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def rejected(pg):
    return [record for (record,) in pg.sql("select record from headrace.rejects order by line")]


def ledger(pg):
    return str([pg.sql(f"table headrace.{name}") for name in ("loads", "rejects", "tables")])


def change(id_, op):
    return {"id": id_, "name": "Ann", "meta": {"Op": op, "at": 1}}


@pytest.mark.parametrize("source", [list, pd.DataFrame])
@pytest.mark.parametrize(
    "options",
    [
        {"exclude": ["meta"]},
        {"exclude": ["meta.op"], "nested_objects": "keep"},
        {"nested_objects": "keep"},
        {"types": {"meta": "jsonb"}},
        {"columns": ["id", "name"], "nested_objects": "keep"},
        {"exclude": ["meta"], "deleted_when": {"meta_op": "D", "meta.at": 1}},
        {"exclude": ["meta"], "deleted_when": {"op": "D"}, "rename": {"meta.op": "op"}},
    ],
)
def test_a_mark_inside_an_object_that_is_not_flattened_deletes(pg, source, options):
    pg.load(source([change(1, "I"), change(2, "I")]), **DELETES | options)
    report = pg.load(source([change(1, "D"), {"id": 3, "name": "Bo"}]), **DELETES | options)
    assert (pg.sql("select id from t order by 1"), report.notes) == ([(2,), (3,)], [])


def test_a_mark_inside_a_jsonb_column_of_the_users_table_deletes(pg):
    pg.sql("create table t (id int primary key, name text, meta jsonb); insert into t values (1)")
    pg.load([change(1, "D"), change(2, "I")], **DELETES)
    assert pg.column(0) == ["2"]


def test_a_mark_inside_a_csv_cell_deletes_unless_the_cell_is_damaged(pg):
    pg.load("id,meta\n1,\n2,\n3,\n", **DELETES)
    content = as_csv(["id", "meta"], [1, '{"op":"D"}'], [2, '{"op":"D",'], [3, "plain"])
    report = pg.load(content, "b.csv", max_rejects=1, **DELETES)
    assert (pg.rows("id"), report.rows_rejected) == ([("2", None), ("3", "plain")], 1)


def test_a_mark_inside_an_array_is_refused(pg):
    assert "inside an array" in pg.refusal([{"id": 1, "meta": [{"op": "D"}]}], **DELETES)
    pg.load([{"id": 1, "meta": []}, {"id": 2, "meta": {"op": "D"}}], **DELETES)
    assert pg.column(0) == ["1"]


def test_a_mark_that_no_record_has(pg):
    options = MERGE | {"deleted_when": {"op": "D"}}
    assert 'Did you mean "meta.Op"?' in pg.refusal([change(1, "D")], **options)
    report = pg.load([change(1, "D")], rename={"meta.Op": "kind"}, **options)
    assert report.notes == ['`deleted_when` names "op", which the source does not have.']


@pytest.mark.parametrize("whole", [{"exclude": ["meta"]}, {"nested_objects": "keep"}])
@pytest.mark.parametrize(
    "options",
    [
        MERGE | {"newest": "meta.at"},
        {"mode": "replace", "within": ["meta.at"]},
        {"mode": "merge", "key": ["meta.at"]},
    ],
)
def test_options_that_need_a_column_refuse_a_key_that_has_none(pg, whole, options):
    assert '"meta.at", which the source does not load' in pg.refusal(
        [change(1, "I")], **options | whole
    )


def test_a_rejected_deletion_is_not_kept_without_its_mark(pg):
    records = [change("x", "D"), change("y", "I")]
    pg.load(records, exclude=["meta"], types={"id": "int"}, max_rejects=2, **DELETES)
    assert rejected(pg) == ["", '{"id":"y","name":"Ann"}']


@pytest.mark.parametrize(
    "hiding",
    [
        {"exclude": ["lines.card", "lines.taxes.code"]},
        {"columns": ["id", "n", "lines.q", "lines.taxes.rate"]},
    ],
)
@pytest.mark.parametrize("wrap", [lambda lines: lines, lambda lines: {"data": lines}])
def test_a_rejected_record_keeps_its_arrays_without_the_hidden_keys(pg, hiding, wrap):
    lines = [{"q": 2, "card": "secret", "taxes": [{"rate": 7, "code": "secret"}]}, {"q": 3}]
    records = [{"id": n, "n": v, "lines": wrap(lines), "tags": ["a"]} for n, v in enumerate("1x")]
    children = {"lines": "lines", "lines.taxes": "taxes", "tags": "tags"}
    options = MERGE | hiding | {"children": children, "types": {"n": "int"}}
    pg.load(records, max_rejects=1, **options)
    (record,) = rejected(pg)
    shown = [{"q": 2, "taxes": [{"rate": 7}]}, {"q": 3, "taxes": []}]
    assert json.loads(record) == {"id": 1, "n": "x", "lines": shown, "tags": ["a"]}
    pg.load(record.replace('"x"', "2"), "fix.ndjson", **options)
    assert pg.sql("select q from lines where parent_id = 1 order by position") == [(2,), (3,)]


@pytest.mark.parametrize("hiding", [{"exclude": ["lines.card"]}, {"columns": ["id", "lines.q"]}])
def test_a_csv_row_that_postgres_refuses_keeps_its_array(pg, hiding):
    pg.sql("create table t (id int primary key check (id < 2))")
    content = as_csv(["lines", "id"], *(['[{"q":1,"card":"secret"}]', n] for n in (1, 2)), ["x", 0])
    pg.load(content, max_rejects=2, **FAMILY | hiding)
    assert rejected(pg) == ['"[{""q"":1}]",2', "x,0"]


def test_choosing_the_parents_columns_leaves_a_rejected_record_its_array(pg):
    records = [{"id": n, "ssn": "secret", "lines": [{"q": 1}]} for n in (1, None)]
    pg.load(records, max_rejects=1, columns=["id"], **FAMILY)
    assert rejected(pg) == ['{"lines":[{"q":1}]}']


@pytest.mark.parametrize("first", [{"q": 1, "card": "secret"}, {"q": 1}])
def test_an_excluded_key_leaves_an_element_that_is_no_object(pg, first):
    inner = {"q": 2, "card": "secret", "taxes": [{"code": "secret"}]}
    lines = [first, [inner], json.dumps(inner), "plain", {"value": {"card": "kept"}}]
    options = {"children": {"lines": "lines", "lines.taxes": "taxes"}, "key": "id"}
    report = pg.load(
        [{"id": 1, "lines": lines}], exclude=["lines.card", "lines.taxes.code"], **options
    )
    kept = {"q": 2, "taxes": [{}]}
    values = [None, [kept], json.dumps(kept, separators=(",", ":")), "plain", None]
    assert [v for (v,) in pg.sql("select value from lines order by position")] == values
    assert pg.sql("select value_card from lines where position = 5") == [("kept",)]
    assert not any("lines.card" in note for note in report.notes)


DAMAGED = [
    '[{"card":"secret","q":',
    '[{"card":secret}]',
    "[{'card': 'secret'}]",
    "{card: secret}",
    '"q":1,"card":"secret"}]',
    '[1, {"card":"secret"}] x',
    '["{\\"card\\":\\"secret"]',
]


@pytest.mark.parametrize("options", [FAMILY, {"types": {"lines": "jsonb"}}, {}])
def test_damaged_json_above_an_excluded_key_reaches_nothing(pg, options):
    content = as_csv(["id", "lines"], *enumerate(['[{"q":1,"card":"secret"}]', *DAMAGED]))
    message = pg.refusal(content, exclude=["lines.card"], **options)
    report = pg.load(content, exclude=["lines.card"], max_rejects=len(DAMAGED), **options)
    assert (pg.column(0), rejected(pg)) == (["0"], [""] * len(DAMAGED))
    assert 'line 3, column "lines"' in message
    assert "secret" not in str([message, report, ledger(pg), pg.rows()])


def test_damaged_json_above_an_unchosen_key_reaches_nothing(pg):
    content = as_csv(["id", "lines"], *enumerate(['[{"q":1,"card":"secret"}]', *DAMAGED[:-1]]))
    report = pg.load(content, columns=["id", "lines.q"], max_rejects=10, **FAMILY)
    assert pg.column(0) == ["0"]
    assert "secret" not in str([report, ledger(pg)])


def test_damaged_json_in_an_elements_string_rejects_the_parent(pg):
    records = [{"id": n, "lines": [{"meta": m}]} for n, m in enumerate(["x", '{"card":"secret'])]
    report = pg.load(records, exclude=["lines.meta.card"], max_rejects=1, **FAMILY)
    assert pg.column(0) == ["0"]
    assert "secret" not in str([report, ledger(pg), pg.sql("table lines")])


def test_plain_text_above_an_excluded_key_loads(pg):
    texts = ["[urgent] call", "{name} wrote", "[1] see card: 5", '"quoted" text', "12", "{", "[]"]
    pg.load(as_csv(["id", "lines"], *enumerate(texts)), exclude=["lines.card"], types="text")
    assert pg.column() == texts


def test_a_key_that_the_objects_of_a_first_csv_file_lack_is_refused(pg):
    content = as_csv(["id", "lines"], [1, '[{"card":"secret"}]'])
    assert "does not have" in pg.refusal(content, exclude=["lines.crad"])


@pytest.mark.parametrize("cart", [{}, {"total": 5}])
@pytest.mark.parametrize(
    ("later", "left"),
    [
        ([{"id": 1, "cart": None}], []),
        ([{"id": 1, "Cart": None}], []),
        (pd.DataFrame([{"id": 1, "cart": None}]), []),
        ([{"id": 1, "note": None}], [("a",)]),
        ([{"id": 1, "cart": {"total": None}}], [("a",)]),
    ],
)
def test_a_null_in_place_of_the_object_around_an_array_clears_its_children(pg, cart, later, left):
    options = MERGE | {"children": {"cart.lines": "lines"}}
    first = json.dumps({"id": 1, "cart": cart | {"lines": [{"sku": "a"}]}})
    pg.load(first, "a.ndjson", **options)
    pg.load(later, **options)
    assert pg.sql("select sku from lines") == left


@pytest.mark.parametrize(
    ("path", "excluded", "sign"),
    [
        ("lines.data", "lines.has_more", lambda more: {"has_more": more}),
        ("lines.data", "lines.pageInfo", lambda more: {"pageInfo": {"hasNextPage": more}}),
        ("lines", "lines.has_more", lambda more: {"has_more": more}),
        ("lines", "lines_has_more", lambda more: {"has_more": more}),
    ],
)
def test_an_excluded_sign_still_refuses_a_partial_array(pg, path, excluded, sign):
    options = {"key": "id", "children": {path: "lines"}, "exclude": [excluded]}
    partial, whole = ([{"id": 1, "lines": {"data": [{"a": 1}]} | sign(m)}] for m in (True, False))
    assert "has more elements" in pg.refusal(partial, **options)
    pg.load(whole, **options)
    assert (pg.rows(), pg.sql("select a from lines")) == ([("1",)], [(1,)])


@pytest.mark.parametrize(
    ("followed", "columns"),
    [
        ({"rename": {"c": "customer", "c.a": "customer_a"}}, ["id", "customer_a"]),
        ({"rename": {"c": "customer"}, "types": {"customer": "jsonb"}}, ["id", "customer"]),
    ],
)
def test_renaming_a_flattened_object_is_refused_with_advice_that_works(pg, followed, columns):
    records = [{"id": 1, "c": {"a": 1}}]
    message = pg.refusal(records, rename={"c": "customer"})
    assert '"c.a" to "customer_a"' in message
    assert 'give "customer" the type jsonb' in message
    assert (pg.load(records, **followed).notes, list(pg.types())) == ([], columns)


def test_a_table_that_has_an_objects_columns_goes_on_taking_them(pg):
    pg.load([{"c": {"a": 1}}])
    report = pg.load([{"c": {"a": 2}}], rename={"c": "customer"})
    assert pg.column() == ["1", "2"]
    assert "an object whose keys each get a column" in report.notes[0]


def order(id_, **line):
    return [{"id": id_, "lines": [line]}]


def test_advice_on_a_childs_column_works_as_typed(pg):
    pg.load(order(1, a="s"), **FAMILY)
    assert 'The column "lines.a" is text' in pg.refusal(order(2, a=[1]), **FAMILY)
    pg.load(order(2, a=[1]), types={"lines.a": "text"}, **FAMILY)
    assert pg.sql("select a from lines order by parent_id") == [("s",), ("[1]",)]


@pytest.mark.parametrize(
    ("line", "options", "named"),
    [
        ({"a": "1"}, {"types": {"lines.a": "int"}}, 'column "lines.a"'),
        ({"a": "s"}, {"types": {"lines.b": "int"}}, 'column "lines.b"'),
        ({"a": "s", "b": 1}, {"rename": {"lines.b": "a"}}, '"lines.a"'),
        ({"b": 1}, {"new_columns": "fail"}, 'column "lines.b"'),
        ({"t": [{"u": [1]}]}, {"children": {"lines": "lines", "lines.t.u": "u"}}, 'Give "lines.t"'),
    ],
)
def test_a_refusal_names_a_childs_column_by_its_path(pg, line, options, named):
    pg.load(order(1, a="s"), **FAMILY)
    assert named in pg.refusal(order(2, **line), **FAMILY | options)


def test_a_note_names_a_childs_column_by_its_path(pg):
    report = pg.load(order(1, share="12%"), **FAMILY)
    assert 'column "lines.share"' in str(report)


@pytest.mark.parametrize("name", ["lines.card", "lines.data.card"])
def test_a_key_is_excluded_with_or_without_the_key_of_its_arrays_wrapper(pg, name):
    def order(id_, quantity):
        return {"id": id_, "lines": {"data": [{"q": quantity, "card": "SECRET"}]}}

    options = {"exclude": [name], "types": {"lines.q": "int"}, "max_rejects": 1}
    report = pg.load([order(1, 2), order(2, "x")], **FAMILY, **options)
    assert pg.sql("table lines") == [(1, 1, 2)]
    assert report.rows_rejected == 1
    assert "SECRET" not in ledger(pg)
    assert not any("does not have" in note for note in report.notes)


def test_a_childs_column_that_is_named_without_its_path_is_refused_with_it(pg):
    with pytest.raises(headrace.Refused, match=r'as in "lines\.q"'):
        pg.load([{"id": 1, "lines": [{"q": 1}]}], **FAMILY, types={"q": "text"})
