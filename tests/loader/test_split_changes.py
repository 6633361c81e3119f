"""Changes to one key give the same table in one load as in several."""

import pytest

MERGE = {"mode": "merge", "key": "id", "deleted_when": {"op": "D"}}
HISTORY = MERGE | {"mode": "history"}

together_or_not = pytest.mark.parametrize("together", [False, True])


def load_files(pg, together, first, *later, **options):
    for number, content in enumerate([first, *later]):
        pg.file(content, f"d{number}.csv")
        if not together or number in (0, len(later)):
            report = pg.load(pg.folder / "d*.csv", **options)
    return report


ANN = "id,at,op,n,email\n1,1,I,Ann,ann@x\n2,1,I,Cy,cy@x\n"


@together_or_not
@pytest.mark.parametrize("newest", [None, "at"])
@pytest.mark.parametrize("mode", ["merge", "history"])
@pytest.mark.parametrize("at", [2, 3])
def test_a_key_that_is_deleted_and_inserted_starts_afresh(pg, together, newest, mode, at):
    deleted, inserted = "id,at,op,n\n1,2,D,\n2,2,U,Di\n", f"id,at,op,n\n1,{at},I,Bob\n2,3,U,Ed\n"
    load_files(pg, together, ANN, deleted, inserted, **MERGE | {"mode": mode, "newest": newest})
    current = "where valid_to is null" if mode == "history" else ""
    found = pg.sql(f"select n, email from t {current} order by id")
    assert found == [("Bob", None), ("Ed", "cy@x")]


def test_a_deletion_that_is_outdated_when_it_arrives_clears_only_older_values(pg):
    later = "id,at,op,n\n1,0,D,\n1,2,U,Bob\n2,3,U,Di\n2,2,D,\n2,4,U,Ed\n"
    report = load_files(pg, True, ANN, later, newest="at", **MERGE)
    assert pg.sql("select n, email from t order by id") == [("Bob", "ann@x"), ("Ed", None)]
    counts = {name[5:]: count for name, count in report.counts.items() if count}
    assert counts == {"read": 5, "updated": 1, "inserted": 1, "deleted": 1, "superseded": 3}


@pytest.mark.parametrize("rows", ["1,3,D\n1,5,U\n", "1,5,U\n1,3,D\n"])
def test_a_key_starts_afresh_by_newest_and_not_by_the_order_of_lines(pg, rows):
    pg.load("id,at,op\n1,1,I\n", newest="at", **MERGE)
    pg.sql("alter table t add note text; update t set note = 'ours'")
    pg.load("id,at,op\n" + rows, newest="at", **MERGE)
    assert pg.rows() == [("1", "5", "U", None)]


def test_a_deletion_and_an_insertion_of_one_key_are_both_counted(pg):
    report = load_files(pg, True, ANN, "id,op,n\n1,U,Al\n1,D,\n1,I,Bob\n", **MERGE)
    counts = {name[5:]: count for name, count in report.counts.items() if count}
    assert counts == {"read": 3, "inserted": 1, "deleted": 1, "superseded": 2}


@pytest.mark.parametrize("undone", ["id,op,v\n1,U,a\n", "id,op,v\n1,D,\n", "id,op,v,e\n1,D,,\n"])
def test_files_that_change_a_key_and_change_it_back_make_no_version(pg, undone):
    load_files(pg, False, undone, "id,op,v,e\n1,U,b,x\n", **HISTORY)
    before = pg.rows()
    pg.file(undone + undone.splitlines()[1].replace("1,U", "3,U").replace("1,D", "3,U"), "d0.csv")
    report = pg.load(pg.folder / "d*.csv", **HISTORY)
    assert pg.rows()[:-1] == before
    assert (report.rows_inserted, report.rows_updated, report.rows_deleted) == (1, 0, 0)


def test_a_bad_row_between_a_change_and_its_reverse_makes_no_version(pg):
    pg.load("id,op,v\n1,U,5\n", **HISTORY)
    pg.sql("create unique index on t (v) where valid_to is null")
    report = pg.load("id,op,v\n1,U,6\n2,I,7\n3,I,7\n1,U,5\n", max_rejects=1, **HISTORY)
    assert (pg.sql("select id, v from t order by 1"), report.rows_rejected) == ([(1, 5), (2, 7)], 1)


def test_each_version_of_one_load_keeps_a_value_that_has_a_default(pg):
    pg.sql("create table t (id int, at int, op text, tier text default 'new')")
    pg.load("id,at,op,tier\n1,1,I,gold\n", newest="at", **HISTORY)
    pg.load("id,at,op\n1,2,U\n1,3,U\n1,4,D\n1,5,I\n", newest="at", **HISTORY)
    assert [tier for (tier,) in pg.sql("select tier from t order by at")] == ["gold"] * 3 + ["new"]


FAMILY = MERGE | {"children": {"lines": "l", "lines.tags": "tags"}}


def lines(pg):
    found = pg.sql("select parent_id, n from l order by 1, position")
    assert pg.sql("select parent_id, value::int from tags order by 1, parent_position") == [
        (parent, int(n)) for parent, n in found
    ]
    return found


def with_lines(*rows):
    cell = '"[{{""n"": {0}, ""tags"": [{0}]}}]"'.format
    return "id,op,lines\n" + "".join(f"{key},U,{cell(n) if n else ''}\n" for key, n in rows)


@together_or_not
@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ([with_lines((2, 7)), "id,op\n1,U\n"], [(1, 5), (2, 7)]),
        ([with_lines((1, 7)), "id,op\n1,U\n"], [(1, 7), (2, 6)]),
        (["id,op\n1,U\n2,U\n", with_lines((1, None))], [(2, 6)]),
        ([with_lines((1, 7)), "id,op\n1,D\n"], [(2, 6)]),
        ([with_lines((1, 7)), "id,op\n1,D\n1,I\n"], [(2, 6)]),
        (["id,op\n1,D\n", "id,op\n1,I\n"], [(2, 6)]),
    ],
)
def test_a_file_sets_only_the_arrays_in_its_header(pg, together, later, expected):
    load_files(pg, together, with_lines((1, 5), (2, 6)), *later, **FAMILY)
    assert lines(pg) == expected


@pytest.mark.parametrize("as_json", [0, 1])
def test_an_array_in_one_format_says_nothing_about_the_other(pg, as_json):
    pg.load(with_lines((1, 5), (2, 6)), **FAMILY)
    pg.file(["id,op\n1,U\n", with_lines((1, None))][as_json], "d1.csv")
    pg.file(['{"id": 2, "op": "U", "lines": []}', '{"id": 2, "op": "U"}'][as_json], "d2.ndjson")
    pg.load(pg.folder / "d*", **FAMILY)
    assert lines(pg) == [[(1, 5)], [(2, 6)]][as_json]


@pytest.mark.parametrize("mode", ["merge", "history"])
def test_more_files_with_changing_columns_take_no_more_locks(pg, mode):
    locks = []

    def count_locks(db):
        locks.extend(db.execute("select count(*) from pg_locks where pid = pg_backend_pid()"))

    for files in (6, 16):
        pg.reset()
        for n in range(files):
            pg.file(f"id,at,op,{'ab'[n % 2]}\n1,{-2 * n},D,\n1,{1 - 2 * n},U,x\n", f"d{n}.csv")
        pg.load(pg.folder / "d*.csv", **MERGE | {"mode": mode}, newest="at", after=count_locks)
    assert locks[0] == locks[1]
