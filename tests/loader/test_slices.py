"""`within`: a load touches only the slices of the table that its source holds."""

import shutil

import pytest

WITHIN = {"mode": "replace", "within": ["day"]}


@pytest.fixture
def send(pg):
    """Write files, each given as the text "day:value day:value", and load the folder."""

    def send(files, expect_refusal=False, **options):
        for name, rows in files.items():
            pg.file("day,v\n" + "".join(f"{row.replace(':', ',')}\n" for row in rows.split()), name)
        run = pg.refusal if expect_refusal else pg.load
        return run(pg.folder / "*.csv", **WITHIN | options)

    return send


def stored(pg):
    return " ".join(f"{day}:{v}" for day, v in pg.sql("select day, v from t order by 1, 2"))


def test_a_source_replaces_its_own_slices(pg):
    pg.load("day,v,note\n1,a,x\n2,b,y\n", **WITHIN)
    report = pg.load("day,v\n2,c\n2,d\n3,e\n", **WITHIN)
    assert (stored(pg), report.rows_deleted) == ("1:a 2:c 2:d 3:e", 1)
    assert pg.sql("select note from t where day = 1") == [("x",)]


def test_a_row_needs_a_slice(pg):
    assert "`within` needs a value" in pg.refusal("day,v\n1,a\n,b\n", **WITHIN)


def test_delete_missing_stays_within_the_slices(pg):
    sync = {"mode": "merge", "key": "v", "delete_missing": True, "within": ["day"]}
    pg.load("day,v\n1,a\n2,b\n2,c\n", **sync)
    pg.load("day,v\n2,c\n", **sync)
    assert stored(pg) == "1:a 2:c"


def test_a_corrected_day_that_is_named_only_by_its_file(pg):
    options = WITHIN | {"add": {"day": {"from": "file", "match": r"s_([\d-]+)"}}}
    for day in ("01", "02"):
        pg.file("v\na\nb\n", f"s_2026-03-{day}.csv")
    pg.load(pg.folder / "*.csv", **options)
    pg.file("v\nc\n", "s_2026-03-01.csv")
    report = pg.load(pg.folder / "*.csv", **options)
    assert stored(pg) == "2026-03-01:c 2026-03-02:a 2026-03-02:b"
    assert (report.rows_read, report.files_skipped) == (1, 1)
    assert pg.load(pg.folder / "*.csv", **options).status == "skipped"


def test_a_slice_is_loaded_from_every_file_that_feeds_it_or_fed_it(pg, send):
    send({"a.csv": "1:a 2:a 4:a", "b.csv": "2:b 3:b", "c.csv": "5:c"})
    pg.sql("update t set v = 'by hand' where day = 3")
    assert send({"a.csv": "1:A"}).files_skipped == 1
    assert stored(pg) == "1:A 2:b 3:by hand 5:c"


def test_a_file_that_a_slice_needs_is_gone(pg, send):
    send({"a.csv": "1:a", "b.csv": "1:b", "c.csv": "2:c"})
    for name in ("b.csv", "c.csv"):
        (pg.folder / name).unlink()
    send({"d.csv": "3:d"})
    assert "b.csv, which is gone" in send({"a.csv": "1:A"}, expect_refusal=True)
    send({}, again=True)
    send({"a.csv": "1:AA"})
    assert stored(pg) == "1:AA 2:c 3:d"


@pytest.mark.parametrize(("choice", "rows"), [("all", "1:a 1:b 2:a"), ("latest", "1:b 2:a")])
def test_a_new_file_for_a_slice_that_is_loaded(pg, send, choice, rows):
    send({"s.csv": "1:a 2:a"})
    assert "`slice_files`" in send({"s (1).csv": "1:b"}, expect_refusal=True)
    send({}, slice_files=choice)
    assert stored(pg) == rows
    pg.reset()
    send({}, slice_files=choice)
    assert stored(pg) == rows


def test_the_latest_file_stays_the_latest(pg, send):
    send({"z.csv": "1:a"}, slice_files="latest")
    send({"b.csv": "1:b"}, slice_files="latest")
    send({"z.csv": "1:A 2:A"}, slice_files="latest")
    (pg.folder / "z.csv").unlink()
    assert stored(pg) == "1:b 2:A"
    send({"c.csv": "1:c"}, slice_files="latest")
    assert stored(pg) == "1:c 2:A"


def test_a_file_that_has_moved_keeps_its_slices(pg):
    for folder in ("in", "done"):
        (pg.folder / folder).mkdir()
    pattern = pg.folder / "*/*.csv"
    pg.file("day,v\n1,a\n", "in/a.csv")
    pg.load(pattern, **WITHIN)
    shutil.move(pg.folder / "in/a.csv", pg.folder / "done")
    assert pg.load(pattern, **WITHIN).status == "skipped"
    pg.file("day,v\n2,a\n", "done/a.csv")
    pg.load(pattern, **WITHIN)
    assert stored(pg) == "2:a"


def test_a_pattern_that_was_appended_can_go_on_with_slices(pg, send):
    send({"a.csv": "1:a", "b.csv": "1:b 2:b"}, mode="append", within=[])
    assert send({}).status == "skipped"
    send({"a.csv": "1:A"})
    assert stored(pg) == "1:A 1:b 2:b"


def test_rows_from_before_the_slices_are_never_repeated(pg, send):
    send({"a.csv": "1:a"}, mode="append", within=[])
    by_file = {"within": ["file"], "add": {"file": {"from": "file"}}}
    send({"b.csv": "2:b"}, **by_file)
    assert "without `within`" in send({"a.csv": "1:A"}, expect_refusal=True, **by_file)
    assert stored(pg) == "1:a 2:b"


@pytest.mark.parametrize("options", [{}, {"mode": "merge", "key": "v", "delete_missing": True}])
def test_a_source_with_no_rows_has_no_slices(pg, options):
    pg.load("day,v\n1,a\n")
    for name, content in (("b.csv", "day,v\n"), ("b.json", "[]")):
        pg.load(content, name, allow_empty=True, **WITHIN | options)
    assert stored(pg) == "1:a"


def test_a_slice_may_be_from_an_appended_file_that_is_gone(pg):
    pattern, options = pg.folder / "*.csv", {"mode": "replace", "within": ["day"]}
    archived = pg.file("day,v\n1,a\n", "a.csv")
    pg.load(pattern)
    archived.unlink()
    pg.file("day,v\n2,b\n", "b.csv")
    pg.load(pattern, **options)
    pg.file("day,v\n2,B\n", "b.csv")
    pg.load(pattern, **options)
    pg.file("day,v\n1,c\n", "c.csv")
    assert "a file that is gone" in pg.refusal(pattern, **options)
    pg.load(pattern, slice_files="latest", **options)
    assert pg.rows("day") == [("1", "c"), ("2", "B")]


@pytest.mark.parametrize("emptied", ["", "day,n\n", "day,n\n1,bad\n"])
def test_a_file_that_has_lost_its_rows_is_noticed_beside_others(pg, emptied):
    pattern = pg.folder / "*.csv"
    options = {"mode": "replace", "within": ["day"], "max_rejects": 1}
    pg.file("day,n\n1,1\n", "a.csv")
    pg.load(pattern, **options)
    pg.file(emptied, "a.csv")
    pg.file("day,n\n2,2\n", "b.csv")
    assert "leave day = 1 empty" in pg.refusal(pattern, **options)
    pg.load(pattern, allow_empty=True, **options)
    assert pg.rows() == [("2", "2")]


def test_a_file_that_arrives_beside_a_changed_one_is_later_than_all_before_it(pg, send):
    steps = [{"b.csv": "2:b"}, {"e.csv": "3:e"}, {"b.csv": "2:B", "d.csv": "3:d"}]
    for files in [*steps, {"a.csv": "1:a", "e.csv": "2:E"}, {"d.csv": "1:D"}]:
        send(files, slice_files="latest")
    assert stored(pg) == "1:a 2:E"
    assert pg.sql("select count(distinct place) from headrace.files") == [(4,)]


def test_an_appended_file_that_has_left_its_slice_is_refused(pg, send):
    send({"a.csv": "1:a", "b.csv": "2:b"}, mode="append", within=[])
    assert "rows for day = 2, which no file has" in send({"b.csv": "3:b"}, expect_refusal=True)
    pg.sql("delete from t where day = 2")
    send({})
    assert stored(pg) == "1:a 3:b"
