"""A run for an earlier date does not undo what the folder of a later date has written."""

import pytest

MERGE = {"mode": "merge", "key": "id"}
SYNC = MERGE | {"delete_missing": True, "within": ["day"]}
SLICES = {"mode": "replace", "within": ["day"]}
WHOLE_TABLE = {
    "replace": {"mode": "replace"},
    "merge": MERGE | {"delete_missing": True},
    "newest": MERGE | {"delete_missing": True, "newest": "at"},
    "history": {"mode": "history", "key": "id", "delete_missing": True},
}


@pytest.fixture
def run(pg):
    """Write the day's file, given as its lines with spaces between them, and load its pattern."""

    def run(day, lines=None, pattern="2026-03-0{}/*.csv", refused=False, **options):
        source = pg.folder / pattern.format(day, day)
        if lines:
            source.parent.mkdir(parents=True, exist_ok=True)
            pg.file(lines.replace(" ", "\n"), str(source).replace("*", "a"))
        return (pg.refusal if refused else pg.load)(source, **options)

    return run


def stored(pg):
    return " ".join(sorted(",".join(row) for row in pg.rows()))


@pytest.mark.parametrize("is_late", [False, True], ids=["corrected", "late"])
@pytest.mark.parametrize("options", [MERGE, SYNC], ids=["merge", "slices"])
@pytest.mark.parametrize(
    "pattern",
    [
        "2026-03-0{}/*.csv",
        "2026/03/0{}/o_2026030{}_*.csv",
        "year=2026/month=03/day=0{}/*.csv",
        "2026-03-01T0{}:00/*.csv",
        "2026-0{}/*.csv",
        "o_2026-03-0{}_*.csv",
    ],
)
def test_an_earlier_date_does_not_take_back_a_row(pg, run, pattern, options, is_late):
    if not is_late:
        run(1, "id,day,v 1,1,old", pattern, **options)
    run(2, "id,day,v 1,2,moved", pattern, **options)
    assert is_late or run(1, None, pattern, **options).status == "skipped"
    message = run(1, "id,day,v 1,1,old 2,1,b", pattern, refused=True, **options)
    assert ("`newest`" in message) == (options is MERGE)
    if options is MERGE:
        run(1, None, pattern, newest="day", **options)
    else:
        for day in (1, 2):
            run(day, None, pattern, again=True, **options)
    assert stored(pg) == "1,2,moved 2,1,b"


@pytest.mark.parametrize("options", [MERGE, SYNC], ids=["merge", "slices"])
def test_the_dates_may_be_run_again_in_order_when_add_gives_the_day(pg, run, options):
    run(1, "id,v 1,old", add={"day": 1}, **options)
    run(2, "id,v 1,moved", add={"day": 2}, **options)
    assert "2026-03-02" in run(1, "id,v 1,old 2,b", refused=True, add={"day": 1}, **options)
    for day in (1, 2):
        run(day, again=True, add={"day": day}, **options)
    assert stored(pg) == "1,moved,2 2,b,1"


@pytest.mark.parametrize("corrected", ["day,v 1,old 5,B", "day,v 5,B"], ids=["kept", "dropped"])
def test_an_earlier_date_does_not_take_back_a_slice(pg, run, corrected):
    run(1, "day,v 1,old 5,b", **SLICES)
    run(2, "day,v 1,new", **SLICES)
    message = run(1, corrected, refused=True, **SLICES)
    assert "`again`" in message
    assert "`newest`" not in message
    for day in (1, 2):
        run(day, again=True, **SLICES)
    assert stored(pg) == "1,new 5,B"


@pytest.mark.parametrize(
    "options",
    [
        {},
        SLICES,
        SYNC | {"key": ["id", "day"]},
        SYNC | {"key": ["id", "day"], "newest": "id"},
        MERGE | {"newest": "day"},
        MERGE | {"key": ["id", "day"]},
        MERGE | {"keep_existing": "rows"},
    ],
    ids=str,
)
@pytest.mark.parametrize("from_path", [False, True])
def test_dates_that_cannot_undo_each_other_run_in_any_order(pg, run, options, from_path):
    for day in (2, 1):
        added = {"from": "file", "match": r"03-0(\d)/"} if from_path else day
        run(day, f"id {day}", add={"day": added}, **options)
    assert stored(pg) == "1,1 2,2"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("store_2/*.csv", "store_1/*.csv"),
        ("2026-03-02/s1_*.csv", "2026-03-01/s2_*.csv"),
        ("a/2026-03-02/*.csv", "b/2026-03-01/*.csv"),
        ("2026-03-01/*.csv", "2026-03-02/*.csv"),
    ],
)
def test_other_patterns_and_later_dates_are_merged(pg, run, first, second):
    run(0, "id,v 1,a", first, **MERGE)
    for value in "bc":
        run(0, f"id,v 1,{value}", second, **MERGE)
    assert stored(pg) == "1,c"


def test_an_earlier_file_without_rows_undoes_nothing(pg, run):
    run(2, "id,v 1,a", **MERGE)
    run(1, "id,v", **MERGE)
    assert stored(pg) == "1,a"


def test_a_backfill_may_add_rows_unless_a_later_date_may_have_deleted_them(pg, run):
    run(3, "id,v,op 3,c,U", **MERGE)
    run(2, "id,v,op 2,b,U 3,c,U", **MERGE)
    assert stored(pg) == "2,b,U 3,c,U"
    assert "`newest`" in run(1, "id,v,op 1,a,U", refused=True, deleted_when={"op": "D"}, **MERGE)


def test_a_backfill_may_not_give_a_stored_row_other_children(pg, run):
    options = MERGE | {"children": {"tags": "tags"}}
    run(3, "id,tags 3,[] 4,[4]", **options)
    run(2, "id,tags 2,[2]", **options)
    assert "`newest`" in run(1, "id,tags 3,[1]", refused=True, **options)


@pytest.mark.parametrize("is_late", [False, True], ids=["unchanged", "late"])
@pytest.mark.parametrize("kind", WHOLE_TABLE)
def test_an_earlier_date_takes_the_whole_table_back_only_on_purpose(pg, run, kind, is_late):
    options = WHOLE_TABLE[kind]
    current = "select id from t" + " where valid_to is null" * (kind == "history") + " order by 1"
    if not is_late:
        run(2, "id,at 1,2 2,2", **options)
    run(3, "id,at 1,3 3,3", **options)
    message = run(2, "id,at 1,2 2,2" if is_late else None, refused=True, **options)
    assert "`again`" in message
    assert "`newest`" not in message
    assert pg.sql(current) == [(1,), (3,)]
    run(2, again=True, **options)
    run(2, **options)
    assert pg.sql(current) == [(1,), (2,)]
    for _ in range(2):
        run(3, **options)
        assert pg.sql(current) == [(1,), (3,)]


def test_an_earlier_date_without_rows_does_not_empty_the_table(run):
    run(2, "id 2", mode="replace")
    assert "`again`" in run(1, "id", refused=True, mode="replace", allow_empty=True)


@pytest.mark.parametrize("kind", ["replace", "merge"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("store_2/*.csv", "store_1/*.csv"),
        ("2026-03-02/s1_*.csv", "2026-03-01/s2_*.csv"),
        ("a/2026-03-02/*.csv", "b/2026-03-01/*.csv"),
        ("2026-03-01/*.csv", "2026-03-02/*.csv"),
        ("2026-03-02/*.csv", "2026-03-02/*.csv"),
        ("2026-03-02/a.csv", "2026-03-01/a.csv"),
    ],
)
def test_other_patterns_and_later_dates_take_the_whole_table(pg, run, first, second, kind):
    run(0, "id,v 1,a", first, **WHOLE_TABLE[kind])
    run(0, "id,v 2,b", second, **WHOLE_TABLE[kind])
    assert stored(pg) == "2,b"


def test_a_whole_table_is_as_new_as_its_latest_file(pg, run):
    for day in (1, 3, 2):
        run(day, f"id {day}", mode="replace", again=True)
    pg.load([pg.folder / f"2026-03-0{day}/*.csv" for day in (3, 1)], mode="replace")
    assert stored(pg) == "1 3"


@pytest.mark.parametrize(
    "earlier", ["1,1,1 7,1,1 9,1,1", "7,1,1 9,2,1"], ids=["revives", "deletes"]
)
def test_newest_does_not_let_an_earlier_date_undo_delete_missing(pg, run, earlier):
    options = SYNC | {"newest": "at"}
    for day, rows in enumerate(["1,1,1 7,1,1", "1,2,2 8,2,2", "8,2,3"], 1):
        run(day, f"id,day,at {rows}", **options)
    assert "`newest`" not in run(1, f"id,day,at {earlier}", refused=True, **options)
    for day in (1, 2, 3):
        run(day, again=True, **options)
    assert stored(pg) == "7,1,1 8,2,3" + " 9,1,1" * earlier.endswith("9,1,1")


def test_a_tie_goes_to_the_date_that_ran_last(pg, run):
    options = MERGE | {"newest": "at"}
    run(1, "id,at,v 1,1,a", **options)
    run(2, "id,at,v 1,1,b", **options)
    run(1, "id,at,v 1,1,a 2,1,z", **options)
    assert stored(pg) == "1,1,a 2,1,z"
    run(2, again=True, **options)
    assert stored(pg) == "1,1,b 2,1,z"
