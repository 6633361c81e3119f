"""`newest`, `deleted_when` and `mode` history."""

from itertools import permutations

import pytest

from support.feeds import ListFeed

FEED = {"key": "id", "newest": "at", "deleted_when": {"op": "D"}, "exclude": ["op"]}
HISTORY = {"mode": "history", "key": "id"}


def changes(*rows):
    return "id,at,op,v\n" + "".join(f"{row}\n" for row in rows)


def versions(pg):
    return pg.sql("select id, v, valid_from, valid_to from t order by 1, 3 nulls first")


def test_the_newest_row_wins_and_of_equals_the_later(pg):
    merge = {"mode": "merge", "key": "id", "newest": "at"}
    pg.load("id,at,v\n1,10,a\n1,9,old\n2,5,b\n2,5,c\n", **merge)
    report = pg.load("id,at,v\n1,3,old\n2,5,d\n", **merge)
    assert (pg.rows("id"), report.rows_superseded) == ([("1", "10", "a"), ("2", "5", "d")], 1)
    assert "`newest` needs a value" in pg.refusal("id,at,v\n1,,x\n", **merge)


def test_values_whose_order_is_unknown_are_refused(pg):
    merge = {"mode": "merge", "key": "id", "newest": "at"}
    assert "`formats`" in pg.refusal("id,at\n1,12/31/25\n1,01/02/26\n", **merge)
    pg.load("id,at\n1,01/02/26\n1,12/31/25\n", formats={"at": "%m/%d/%y"}, **merge)
    assert pg.column() == ["2026-01-02"]


@pytest.mark.parametrize("rows", list(permutations(["1,1,I,a", "1,2,U,b", "1,3,d,"])))
def test_an_older_row_does_not_bring_a_deleted_key_back(pg, rows):
    for row in rows:
        pg.load(changes(row), mode="merge", **FEED)
    assert pg.rows() == []
    pg.load(changes("1,4,I,c"), mode="merge", **FEED)
    assert pg.rows() == [("1", "4", "c")]


def test_a_deleting_row_needs_only_its_key(pg):
    pg.sql("create table t (id int primary key, v text not null)")
    options = {"mode": "merge", "key": "id", "deleted_when": {"gone": True}, "max_rejects": 1}
    pg.load("id,v,gone\n1,a,no\n2,b,\n", new_columns="ignore", **options)
    report = pg.load("id,v,gone\n1,,TRUE\n9,,yes\n", new_columns="ignore", **options)
    assert (pg.rows(), report.rows_deleted, report.rows_rejected) == ([("2", "b")], 1, 0)


def test_a_history_by_the_time_of_each_load(pg):
    sync = HISTORY | {"delete_missing": True, "add": {"load": {"from": "load"}}}
    pg.load("id,v\n1,a\n2,b\n3,c\n", **sync)
    report = pg.load("id,v\n1,a\n2,B\n4,d\n", **sync)
    assert {name: n for name, n in report.counts.items() if n} == {
        "rows_read": 3,
        **dict.fromkeys(["rows_unchanged", "rows_updated", "rows_inserted", "rows_deleted"], 1),
    }
    first, second = (row[0] for row in pg.sql("select distinct valid_from from t order by 1"))
    assert versions(pg) == [
        (1, "a", first, None),
        (2, "b", first, second),
        (2, "B", second, None),
        (3, "c", first, second),
        (4, "d", second, None),
    ]
    assert not pg.load("id,v\n1,a\n2,B\n4,d\n", **sync).changed


def test_a_deleting_row_ends_a_version_and_a_later_row_starts_another(pg):
    for row in ("1,I,a", "1,D,", "1,D,", "1,I,a"):
        pg.load(f"id,op,v\n{row}\n", deleted_when={"op": "D"}, **HISTORY)
    (_, _, _, ended), (_, _, started, still_open) = versions(pg)
    assert (ended < started, still_open) == (True, None)


@pytest.mark.parametrize(
    "rows", list(permutations(["1,1,I,a", "1,2,U,b", "1,3,D,", "1,5,I,a"]))[::2]
)
def test_a_history_by_newest_is_the_same_in_any_order(pg, rows):
    for part in (rows[:1], rows[1:3], rows[3:]):
        pg.load(changes(*part), mode="history", **FEED)
    assert not pg.load(changes(*rows), mode="history", **FEED).changed
    assert versions(pg) == [(1, "a", 1, 2), (1, "b", 2, 3), (1, "a", 5, None)]


def test_a_version_keeps_the_columns_that_its_source_lacks(pg):
    pg.load("id,v,other\n1,a,kept\n", **HISTORY)
    pg.load("id,v\n1,b\n", **HISTORY)
    assert pg.sql("select v, other from t order by valid_from") == [("a", "kept"), ("b", "kept")]


def test_a_users_table_with_one_current_row_for_each_key(pg):
    pg.sql("""create table t (row_id serial primary key, id int, at date, v text,
                              valid_from date not null, valid_to date);
              create unique index on t (id) where valid_to is null""")
    feed = ListFeed([], cursor_field="at")
    for day in ("2026-01-01", "2026-01-05"):
        feed.records.append({"id": 1, "at": day, "v": day})
        pg.load(feed, newest="at", **HISTORY)
    assert pg.sql("select valid_to::text from t order by valid_from") == [("2026-01-05",), (None,)]


def test_a_table_that_had_no_history_gets_one(pg):
    pg.load("id,v\n1,a\n", mode="merge", key="id")
    assert "unique index" in pg.refusal("id,v\n1,b\n", **HISTORY)
    pg.sql("drop index t_id_idx")
    pg.load("id,v\n1,b\n", **HISTORY)
    (_, _, never, ended), (_, _, started, _) = versions(pg)
    assert (never, ended) == (None, started)


def test_a_number_marks_a_deletion_with_or_without_a_zero_fraction(pg):
    pg.load("id,gone\n1,1.0\n2,1\n3,10\n4,1.05\n", mode="merge", key="id", deleted_when={"gone": 1})
    assert pg.column(0) == ["3", "4"]


@pytest.mark.parametrize("options", [{}, {"mode": "merge", "key": "id"}])
def test_another_mode_does_not_spoil_a_history(pg, options):
    for name in ("a", "b"):
        pg.load([{"id": 1, "name": name}], mode="history", key="id")
    assert "keeps a history" in pg.refusal([{"id": 2, "name": "c"}], **options)
    pg.sql("delete from t where valid_to is not null; alter table t drop valid_to")
    pg.load([{"id": 2, "name": "c"}], **options)
    assert pg.column(1) == ["b", "c"]


def test_a_sources_own_validity_columns_make_no_history(pg):
    pg.load("id,valid_from,valid_to\n1,2026-01-01,2026-02-01\n", mode="merge", key="id")
    assert pg.load("id,name\n1,a\n", mode="merge", key="id").rows_updated == 1


def test_a_deletion_is_marked_under_the_old_name_or_the_new(pg):
    options = {"rename": {"Op Code": "op"}, "deleted_when": {"op": "D"}}
    pg.load("id,Op Code\n1,D\n2,U\n3,U\n", mode="merge", key="id", **options)
    pg.load("id,op\n2,D\n", mode="merge", key="id", **options)
    assert pg.column(0) == ["3"]


def test_a_files_name_may_mark_its_rows_as_deletions(pg):
    pg.file("id,v\n1,a\n2,b\n", "1_upserts.csv")
    pg.file("id,v\n1,\n", "2_deletes.csv")
    added = {"op": {"from": "file", "match": r"_([a-z]+)\.csv"}}
    pg.load(pg.folder / "*.csv", mode="merge", key="id", add=added, deleted_when={"op": "deletes"})
    assert pg.rows() == [("2", "b", "upserts")]


@pytest.mark.parametrize(("first", "then"), [(None, "Day"), ("Day", None)])
def test_a_history_keeps_to_one_way_of_dating_its_versions(pg, first, then):
    pg.load("id,Day\n1,2026-01-01\n", mode="history", key="id", newest=first)
    later = "id,Day\n1,2026-02-01\n"
    assert "not dated by" in pg.refusal(later, mode="history", key="id", newest=then)
    assert pg.load(later, mode="history", key="id", newest=first).rows_updated == 1


def timed(day):
    return f"id,at,seen\n1,2026-01-0{day}T00:00:00Z,2026-02-0{day}T00:00:00Z\n"


@pytest.mark.parametrize(("first", "then"), [(None, "at"), ("at", None), ("at", "seen")])
def test_a_history_tells_clocks_of_one_type_apart_unless_it_is_truncated(pg, first, then):
    pg.load(timed(1), newest=first, **HISTORY)
    pg.load([], newest=first, **HISTORY)
    assert "not dated by" in pg.refusal(timed(2), newest=then, **HISTORY)
    pg.sql("truncate t")
    pg.load(timed(2), newest=then, **HISTORY)
    assert pg.load(timed(3), newest=then, **HISTORY).rows_updated == 1


def test_the_column_that_dates_a_history_may_be_renamed(pg):
    pg.load(timed(1), newest="at", **HISTORY)
    pg.sql("alter table t rename at to changed")
    later = timed(2).replace("at", "changed")
    assert pg.load(later, newest="changed", **HISTORY).rows_updated == 1


def test_an_unindexed_history_is_not_read_once_for_each_change(pg):
    pg.sql(
        "create table t (id int, n int, note text, valid_from timestamptz, valid_to timestamptz)"
    )
    pg.sql("insert into t select g, 0, 'kept', '2020-01-01' from generate_series(1, 500) g")
    pg.sql("analyze t")
    scans = []

    def count_scans(connection):
        query = "select pg_stat_get_xact_numscans('t'::regclass)"
        scans.extend(connection.execute(query).fetchone())

    records = [{"id": n, "n": 1} for n in range(1, 601)]
    report = pg.load(records, mode="history", key="id", after=count_scans)
    assert (report.rows_updated, report.rows_inserted) == (500, 100)
    assert pg.sql("select count(note) from t where valid_to is null") == [(500,)]
    assert scans[0] < 30
