"""Under `newest`, a late row does what it would have done in its turn, whatever its columns."""

import re
from itertools import permutations

import pytest

from headrace.sources import Query

MERGE = {"mode": "merge", "key": "id", "newest": "at"}
DELETES = {"deleted_when": {"op": "D"}, "exclude": ["op"]}
modes = pytest.mark.parametrize("mode", ["merge", "history"])


def current(pg, columns):
    where = "where valid_to is null" if "valid_to" in pg.types() else ""
    return pg.sql(f"select {columns} from t {where} order by id")


def load_each(pg, contents, **options):
    return [pg.load(text, f"f{n}.txt", **MERGE | options) for n, text in enumerate(contents)][-1]


def entries(pg):
    return pg.sql("select count(*) from headrace.row_columns")[0][0]


@modes
def test_each_column_has_the_value_of_the_newest_row_that_had_it(pg, mode):
    files = ["id,at,a,b\n1,1,a1,b1\n", "id,at,b\n1,2,\n", "id,at,c\n1,3,c3\n"]
    for order in permutations(files):
        pg.reset()
        load_each(pg, order, mode=mode)
        assert current(pg, "at, a, b, c") == [(3, "a1", None, "c3")], order


def test_a_corrected_version_is_carried_into_those_that_lacked_its_columns(pg):
    load_each(pg, ["id,at,a\n1,1,typo\n", "id,at\n1,2\n", "id,at,a\n1,1,right\n"], mode="history")
    assert pg.sql("select a from t") == [("right",), ("right",)]


def test_a_row_that_gives_a_column_counts_as_updated_and_only_once(pg):
    files = ["id,at,a\n1,5,a5\n2,5,a5\n", "id,at,a,b\n1,1,a1,b1\n2,1,a1,\n"]
    report = load_each(pg, files)
    assert (report.rows_updated, report.rows_superseded, report.rows_unchanged) == (1, 1, 0)
    assert pg.load(files[1], again=True, **MERGE).rows_superseded == 2


@modes
def test_a_late_deletion_clears_what_only_rows_before_it_gave(pg, mode):
    pg.sql("create table t (id int, at int, a text default 'none', b text, c text)")
    files = ["id,at,op,a,b\n1,1,I,a1,b1\n", "id,at,op,b\n1,5,I,b5\n", "id,at,op\n1,3,D\n"]
    load_each(pg, [*files, "id,at,op,c\n1,2,U,c2\n"], mode=mode, **DELETES)
    assert current(pg, "a, b, c") == [("none", "b5", None)]


@modes
def test_a_value_that_no_load_has_given_stays(pg, mode):
    pg.load("id,at\n1,5\n2,5\n", **MERGE | {"mode": mode})
    pg.sql("alter table t add note text; update t set note = 'ours' where id = 1")
    pg.load("id,at,note\n1,1,old\n2,1,old\n", **MERGE | {"mode": mode})
    assert current(pg, "note") == [("ours",), ("old",)]


def test_rows_that_were_there_before_the_first_load_have_had_every_column(pg):
    pg.sql("create table t (id int, at int, a text); insert into t values (1, 5, null)")
    pg.load("id,at,a\n1,1,old\n", **MERGE)
    assert pg.rows() == [("1", "5", None)]


def test_a_null_that_a_row_brings_again_with_its_column_is_not_filled(pg):
    load_each(pg, ["id,at\n1,5\n2,6\n", "id,at,a\n1,5,\n", "id,at,a\n1,1,old\n2,1,old\n"])
    assert current(pg, "a") == [(None,), ("old",)]


def test_a_late_row_leaves_the_columns_that_say_where_the_newest_came_from(pg):
    pg.load("id,at\n1,5\n", "new.csv", **MERGE)
    pg.load("id,at,a\n1,1,x\n", "old.csv", add={"file": {"from": "file"}}, **MERGE)
    assert current(pg, "a, file") == [("x", None)]


@pytest.mark.parametrize("between", [None, "id,at,z\n2,1,z\n"])
def test_a_record_of_a_pattern_has_said_that_the_keys_which_it_lacks_are_null(pg, between):
    if between:
        pg.load(between, **MERGE)
    for name, record in [("a", '"at": 5, "n": 1'), ("b", '"at": 1, "n": 2, "owner": "Ann"')]:
        pg.file(f'{{"id": 1, {record}}}', f"{name}.json")
        pg.load(pg.folder / "*.json", **MERGE)
    assert current(pg, "n, owner")[0] == (1, None)


@pytest.mark.parametrize("buyer", ["null", '"cus_7"', '{"name": "Bo"}'])
def test_an_object_is_whole_in_a_single_file_too(pg, buyer):
    newer = f'{{"id": 1, "at": 5, "buyer": {buyer}}}'
    load_each(pg, [newer, '{"id": 1, "at": 1, "buyer": {"city": "Oslo"}, "note": "hi"}'])
    assert current(pg, "buyer_city, note") == [(None, "hi")]


def test_an_array_in_a_column_is_newer_than_a_late_rows_children(pg):
    pg.load('{"id": 1, "at": 5, "tags": ["new"]}', "a.json", **MERGE)
    pg.load('{"id": 1, "at": 1, "tags": ["old"]}', "b.json", children={"tags": "tags"}, **MERGE)
    assert (current(pg, "tags"), pg.sql("table tags")) == ([(["new"],)], [])


def test_a_late_row_gives_its_children_and_grandchildren(pg):
    children = {"children": {"lines": "lines", "lines.taxes": "taxes"}}
    late = '{"id": 1, "at": %d, "lines": [{"sku": "%s", "taxes": [%d]}]}'
    files = ['{"id": 1, "at": 9}', late % (2, "b", 2), late % (1, "a", 1)]
    load_each(pg, files, **children)
    assert pg.sql("select sku, value from lines, taxes") == [("b", 2)]
    pg.load("id,at,op\n1,3,D\n", **MERGE | DELETES | children)
    assert (pg.sql("table lines"), pg.sql("table taxes"), pg.rows()) == ([], [], [("1", "9")])


def test_a_query_is_a_late_row_like_any_other(pg):
    pg.load("id,at\n1,5\n", **MERGE)
    pg.load(Query("select 1::int8 as id, 2::int8 as at, 'two' as a"), **MERGE)
    pg.load("id,at,a\n1,1,one\n", **MERGE)
    assert pg.rows() == [("1", "5", "two")]


def test_a_late_value_that_postgres_refuses_rejects_its_row_and_is_forgotten(pg):
    pg.sql("create table t (id int, at int, a int check (a > 0))")
    files = ["id,at\n1,5\n2,5\n", "id,at,a\n1,3,-1\n2,3,3\n", "id,at,a\n1,2,2\n2,2,2\n"]
    load_each(pg, files, max_rejects=1)
    assert current(pg, "a") == [(2,), (3,)]


def test_a_first_load_and_one_without_a_ledger_compare_their_own_files(pg):
    pg.file("id,at,a\n1,5,x\n2,5,x\n", "d1.csv")
    pg.file("id,at,b\n3,1,y\n", "d2.csv")
    pg.load(pg.folder / "d*.csv", **MERGE)
    pg.load("id,at,a,b\n1,1,old,old\n", **MERGE)
    assert current(pg, "a, b")[0] == ("x", "old")
    pg.file("id,at,b\n2,1,y\n", "d2.csv")
    pg.load(pg.folder / "d*.csv", table="u", ledger=False, **MERGE)
    assert pg.sql("select a, b from u where id = 2") == [("x", "y")]


@modes
def test_rows_with_all_the_columns_leave_no_entries(pg, mode):
    files = ["id,at,op,a\n1,5,I,x\n2,5,I,x\n", "id,at,op\n2,6,D\n", "id,at,op,a,b\n3,9,I,y,z\n"]
    load_each(pg, files, mode=mode, **DELETES)
    assert entries(pg) == 0


def test_a_key_keeps_no_entry_that_newer_ones_have_outdone(pg):
    pg.load("id,at,a,b\n1,1,x,y\n2,1,x,y\n", **MERGE)
    load_each(pg, [f"id,at,a\n1,{at},x\n" for at in range(2, 6)])
    assert entries(pg) == 2
    pg.load("id,at,a,b\n1,9,x,y\n", **MERGE)
    assert entries(pg) == 0


@pytest.mark.parametrize("how", ["truncate", "replace", "whole merge", "another key"])
def test_the_entries_go_when_they_no_longer_describe_the_table(pg, how):
    load_each(pg, ["id,at,a\n1,1,x\n", "id,at\n1,2\n"])
    assert entries(pg) == 2
    options = {"replace": {"mode": "replace"}, "another key": MERGE | {"key": ["id", "at"]}}
    if how == "truncate":
        pg.sql("truncate t")
    pg.load("id,at,a\n1,2,\n", **options.get(how, MERGE))
    pg.load("id,at,a\n1,1,x\n", "late.csv", **MERGE)
    assert (entries(pg), pg.rows()) == (0, [("1", "2", None)])


@modes
def test_columns_may_be_named_like_those_of_the_ledger(pg, mode):
    options = {"mode": mode, "key": ["key_digest", "position"], "newest": "newest", **DELETES}
    start = "key_digest,position,newest,op"
    files = [
        f"{start},columns\n1,1,5,U,c\n2,2,5,D,\n",
        f"{start},deleted_at\n1,1,1,U,d\n2,2,1,U,d\n",
    ]
    load_each(pg, files, **options)
    newest = "select columns, deleted_at from t where newest = 5"
    assert pg.sql(newest) == [("c", "d")]


@modes
def test_a_late_deletion_counts_beside_a_newer_row_of_its_file(pg, mode):
    files = ["id,at,op,a\n1,1,U,a1\n", "id,at,op,b\n1,5,U,b5\n", "id,at,op,b\n1,3,D,\n1,9,U,b9\n"]
    load_each(pg, files, mode=mode, **DELETES)
    assert current(pg, "a, b") == [(None, "b9")]


@modes
@pytest.mark.parametrize("fix", ["'fix'", "null"])
@pytest.mark.parametrize("late", ["id,at,op,a,b\n1,3,U,a3,b3\n", "id,at,op\n1,3,D\n"])
def test_a_value_that_someone_has_corrected_stays(pg, mode, fix, late):
    load_each(pg, ["id,at,op,a,b\n1,1,U,a1,b1\n", "id,at,op\n1,5,U\n"], mode=mode, **DELETES)
    pg.sql(f"update t set b = {fix} where at = 5")
    pg.load(late, **MERGE | DELETES | {"mode": mode})
    assert current(pg, "a, b") == [("a3" if "a3" in late else None, *pg.sql(f"select {fix}")[0])]


def test_what_a_default_or_a_trigger_put_in_place_of_a_lacking_column_gives_way(pg):
    pg.sql("""create table t (id int, at int, a text default 'new', b text);
              create function fill() returns trigger language plpgsql as
              'begin new.b = coalesce(new.b, $$none$$); return new; end';
              create trigger fill before insert on t for each row execute function fill()""")
    load_each(pg, ["id,at,a,b\n2,1,x,y\n", "id,at\n1,5\n"])
    pg.sql("alter table t alter a set default 'open'")
    pg.load("id,at,a,b\n1,3,paid,b3\n", **MERGE)
    assert current(pg, "a, b")[0] == ("paid", "b3")


@modes
@pytest.mark.parametrize("name", ["id", "at", "b"])
def test_the_entries_follow_a_renamed_column(pg, mode, name):
    load_each(pg, ["id,at,b\n1,1,b1\n", "id,at\n1,5\n"], mode=mode)
    pg.sql(f"alter table t rename {name} to other")
    key, newest, column = ("other" if each == name else each for each in ("id", "at", "b"))
    pg.load(f"{key},{newest},{column}\n1,3,b3\n", mode=mode, key=key, newest=newest)
    assert pg.sql(f"select {column} from t where {newest} = 5") == [("b3",)]


def test_a_column_that_is_dropped_and_comes_back_is_a_new_one(pg):
    load_each(pg, ["id,at,a,b\n1,5,x,y\n2,1,x,y\n", "id,at,a\n2,5,x\n"])
    pg.sql("alter table t drop b")
    pg.load("id,at,b\n1,3,new\n2,3,new\n", **MERGE)
    assert current(pg, "b") == [("new",), ("new",)]


def test_newest_may_become_another_kind_of_value(pg):
    load_each(pg, ["id,at,op,a\n1,1,U,x\n2,1,D,\n", "id,at,op\n1,5,U\n"], **DELETES)
    pg.sql("alter table t alter at type date using date '2026-01-01' + at::int")
    later = "id,at,a\n1,2026-02-01,y\n"
    pg.sql(re.search("DELETE FROM .*;", pg.refusal(later, **MERGE))[0])
    pg.load(later, **MERGE)
    assert pg.rows() == [("1", "2026-02-01", "y")]


def test_a_deletion_at_the_time_of_a_version_ends_the_carrying_of_values(pg):
    files = ["id,at,op\n1,4,D\n", "id,at,op,a\n1,4,U,a4\n", "id,at,op,a,b\n1,3,U,a3,b3\n"]
    load_each(pg, files, mode="history", **DELETES)
    assert current(pg, "a, b") == [("a4", None)]


def test_a_deletion_that_undoes_a_version_takes_its_values_from_later_ones(pg):
    files = ["id,at,op,a\n1,1,U,a1\n", "id,at,op\n1,2,U\n", "id,at,op\n1,1,D\n"]
    load_each(pg, files, mode="history", **DELETES)
    assert pg.sql("select at, a from t") == [(2, None)]


def test_a_row_from_before_the_history_takes_its_place_even_once_it_has_ended(pg):
    pg.load("id,at,a\n1,5,a5\n", **MERGE)
    pg.sql("drop index t_id_idx")
    load_each(pg, ["id,at,a\n1,7,a7\n", "id,at,a\n1,3,a3\n"], mode="history")
    versions = pg.sql("select a, valid_from, valid_to from t order by at")
    assert versions == [("a3", 3, 5), ("a5", 5, 7), ("a7", 7, None)]


@modes
def test_the_default_of_a_domain_is_that_of_its_column(pg, mode):
    pg.sql("create domain state as text not null default 'new'")
    pg.sql("create table t (id int, at int, s state)")
    options = DELETES | {"mode": mode}
    load_each(pg, ["id,at,op\n1,5,U\n", "id,at,op,s\n1,2,U,paid\n"], **options)
    assert current(pg, "s") == [("paid",)]
    pg.load("id,at,op\n1,3,D\n", **MERGE | options)
    assert current(pg, "s") == [("new",)]


def test_a_late_deletion_gives_an_identity_a_new_number(pg):
    pg.sql("create table t (id int, at int, n int generated by default as identity)")
    files = ["id,at,op,n\n1,3,U,77\n", "id,at,op\n1,5,U\n", "id,at,op\n1,4,D\n"]
    load_each(pg, files, **DELETES)
    assert current(pg, "n > 77") == [(True,)]


@modes
@pytest.mark.parametrize("max_rejects", [0, 1])
def test_the_files_of_one_load_meet_constraints_in_an_order_that_suits(pg, mode, max_rejects):
    pg.sql("create table t (id int, at int, name text not null, email text)")
    pg.file("id,at,email\n1,5,b@x\n", "a.csv")
    pg.file("id,at,name\n1,1,Bob\n" + "2,1,\n" * max_rejects, "b.csv")
    report = pg.load(pg.folder / "*.csv", max_rejects=max_rejects, **MERGE | {"mode": mode})
    assert (current(pg, "at, name, email"), report.rows_rejected) == (
        [(5, "Bob", "b@x")],
        max_rejects,
    )


def test_a_file_that_waits_for_a_later_one_keeps_its_children(pg):
    pg.sql("create table t (id int, at int, name text not null)")
    pg.file("id,at,tags\n1,5,[5]\n", "a.csv")
    pg.file("id,at,name,tags\n1,1,Bob,[1]\n", "b.csv")
    pg.load(pg.folder / "*.csv", children={"tags": "tags"}, **MERGE)
    assert pg.sql("select value from tags") == [(5,)]


def test_files_with_a_tie_between_them_keep_their_order(pg):
    pg.sql("create table t (id int, at int, name text not null, email text)")
    pg.file("id,at,email\n1,5,first\n", "a.csv")
    pg.file("id,at,name,email\n1,5,Bob,second\n", "b.csv")
    assert "a.csv" in pg.refusal(pg.folder / "*.csv", **MERGE)


@modes
def test_a_load_that_is_smaller_than_the_ledger_finds_its_own_keys_there(pg, mode):
    many = "".join(f"{n},5,{'UD'[n % 2]}\n" for n in range(1, 21))
    files = ["id,at,op,a\n2,1,U,x\n", "id,at,op\n" + many, "id,at,op,a\n1,3,U,y\n2,3,U,y\n"]
    load_each(pg, files, mode=mode, **DELETES)
    assert current(pg, "id, a")[:2] == [(2, "y"), (4, None)]


def test_a_late_row_that_a_trigger_turns_away_blocks_no_older_one(pg):
    pg.sql("""create table t (id int, at int, b text);
              create function skip() returns trigger language plpgsql as 'begin return null; end';
              create trigger skip before update on t for each row when (new.b = 'no')
              execute function skip()""")
    load_each(pg, ["id,at\n1,9\n", "id,at,b\n1,5,no\n", "id,at,b\n1,3,b3\n"])
    assert current(pg, "b") == [("b3",)]


def test_a_late_deletion_ends_the_carrying_from_a_row_from_before_the_history(pg):
    pg.load("id,at,b\n1,5,old\n")
    load_each(pg, ["id,at,op\n1,9,U\n", "id,at,op\n1,7,D\n"], mode="history", **DELETES)
    assert current(pg, "at, b") == [(9, None)]
