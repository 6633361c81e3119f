"""What a row that `deleted_when` marks needs, and what it leaves behind."""

import re

import pytest

MERGE = {"mode": "merge", "key": "id", "deleted_when": {"op": "D"}}
TIMED = MERGE | {"newest": "at"}


@pytest.mark.parametrize("mode", ["merge", "history"])
def test_remembered_deletions_hold_in_any_order_of_the_keys_columns(pg, mode):
    options = TIMED | {"mode": mode}
    pg.load("a,b,at,op\n1,2,5,D\n9,9,1,I\n", **options | {"key": ["a", "b"]})
    pg.load("a,b,at,op\n3,4,5,D\n", **options | {"key": ["b", "a"]})
    pg.load("a,b,at,op\n1,2,3,I\n2,1,3,I\n3,4,3,I\n", **options | {"key": ["b", "a"]})
    current = "where valid_to is null" if mode == "history" else ""
    assert pg.sql(f"select a, b from t {current} order by 1") == [(2, 1), (9, 9)]


@pytest.mark.parametrize("change", [{"newest": "v"}, {"key": "v"}, {"key": ["id", "v"]}])
def test_remembered_deletions_are_not_applied_by_other_columns(pg, change):
    pg.load("id,at,v,op\n1,500,1,D\n2,1,2,I\n", **TIMED)
    pg.load([{"id": 3, "at": 1}])  # A load without `newest` forgets nothing.
    later = "id,at,v,op\n1,400,1,I\n"
    pg.sql(re.search("DELETE FROM .*;", pg.refusal(later, **TIMED | change))[0])
    assert pg.load(later, **TIMED | change).rows_inserted == 1


def test_the_columns_may_change_while_no_deletion_is_remembered(pg):
    pg.load("id,at,v,op\n1,500,1,I\n", **TIMED)
    for row in ("1,1,5,D", "1,9,4,I"):
        pg.load(f"id,at,v,op\n{row}\n", **TIMED | {"newest": "v"})
    assert pg.rows() == []
    pg.sql("truncate t")
    assert pg.load("id,at,v,op\n1,1,1,I\n", **TIMED).rows_inserted == 1


def test_remembered_deletions_follow_renamed_columns(pg):
    pg.load("id,at,op\n1,5,D\n2,1,I\n", **TIMED)
    pg.sql("alter table t rename id to number; alter table t rename at to changed")
    for _ in range(2):
        pg.load("number,changed,op\n1,4,I\n", **TIMED | {"key": "number", "newest": "changed"})
    assert pg.column(0) == ["2"]


def test_deletions_from_before_their_columns_were_noted_still_hold(pg):
    options = TIMED | {"key": ["b", "a"]}
    pg.load("a,b,at,op\n9,9,1,I\n", **options)
    pg.sql("""update headrace.tables set metadata = metadata - 'deletion_terms';
              insert into headrace.deleted_keys select id, md5('(2,1)')::uuid, '5'
              from headrace.tables""")
    pg.load("a,b,at,op\n1,2,3,I\n", **options)
    assert pg.column(0) == ["9"]


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("in.csv", "ID,At,op,v,w\n1,2,D,-,-\n2,2,I,5,6\n"),
        (
            "in.ndjson",
            '{"ID":1,"At":2,"op":"D","v":"-","w":"-"}\n{"ID":2,"At":2,"op":"I","v":5,"w":6}\n',
        ),
    ],
)
def test_a_deleting_rows_placeholders_are_not_read(pg, name, rows):
    pg.load("id,at,op,v\n1,1,I,4\n", **TIMED)
    pg.load(rows, name, **TIMED)
    assert pg.sql("select id, v, w from t") == [(2, 5, 6)]
    assert '"-"' in pg.refusal("id,at,op,v\n2,-,D,5\n", **TIMED)
    assert '"-"' in pg.refusal("id,at,op,v\n2,3,U,-\n3,3,D,-\n", **TIMED)


def test_a_deleting_rows_array_is_not_read(pg):
    options = MERGE | {"children": {"lines": "l"}, "rename": {"No.": "id"}}
    pg.load("No.,op,lines\n1,I,[1]\n2,I,[2]\n3,I,[3]\n", **options)
    pg.load("No.,op,lines\n1,D,gone\n", **options)
    pg.load([{"id": 2, "op": "D", "lines": [{"value": "-"}]}], **options)
    assert pg.sql("select parent_id, value from l") == [(3, 3)]


def test_a_rejected_deleting_row_keeps_its_cells(pg):
    pg.load("id,op,v,secret\n,D,-,x\n1,I,2,x\n", exclude=["secret"], max_rejects=1, **MERGE)
    assert pg.sql("select record from headrace.rejects") == [(",D,-",)]


@pytest.mark.parametrize("upkeep", ["truncate t", "drop table t; create table t (id int, at int)"])
@pytest.mark.parametrize(("remedy", "ids"), [("again", [2, 3, 9]), ("trust_ledger", [9])])
def test_deletions_from_a_refilled_table_count_only_if_the_user_says_so(pg, upkeep, remedy, ids):
    options = TIMED | {"exclude": ["op"]}
    pg.load("id,at,op\n1,1,I\n2,5,D\n3,5,D\n", **options)
    pg.sql(f"{upkeep}; insert into t values (9, 9)")
    assert f"`{remedy}`" in pg.refusal("id,at,op\n2,1,I\n", "b.csv", **options)
    pg.load("id,at,op\n2,1,I\n", "b.csv", **options | {remedy: True})
    pg.load("id,at,op\n3,1,I\n", "c.csv", **options)
    assert [n for (n,) in pg.sql("select id from t order by id")] == ids
