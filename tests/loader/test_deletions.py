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
