"""Which files count for a slice: copies, other runs' files, late ones and superseded ones."""

import gzip
import io
import zipfile

import pytest

WITHIN = {"mode": "replace", "within": ["day"]}
DAY_IN_NAME = {"add": {"day": {"from": "file", "match": r"s_(\d+-\d+-\d+)"}}}
LATEST = WITHIN | DAY_IN_NAME | {"slice_files": "latest"}
SYNC = {"mode": "merge", "key": "id", "delete_missing": True, "within": ["day"]}
V1, V2, V3 = (f"s_2026-01-01{version}.csv" for version in ("", "_v2", "_v3"))


@pytest.fixture
def send(pg):
    """Write files, each given as its lines with spaces between them, and load the pattern."""

    def send(files, pattern="*.*", refused=False, **options):
        for name, lines in files.items():
            (pg.folder / name).parent.mkdir(exist_ok=True)
            text = "".join(f"{line}\n" for line in lines.split()).encode()
            pg.file(gzip.compress(text) if name.endswith(".gz") else text, name)
        return (pg.refusal if refused else pg.load)(pg.folder / pattern, **options)

    return send


def stored(pg):
    return " ".join(sorted(",".join(row) for row in pg.rows()))


def on(day, **options):
    return {"add": {"day": f"2026-01-0{day}"}, **options}


@pytest.mark.parametrize("options", [WITHIN, {"mode": "replace"}], ids=["slices", "table"])
@pytest.mark.parametrize(
    ("copy", "skipping", "appending"),
    [("day,v 1,a", "1,a", "1,a 1,a"), ("day,v 1,a 1,b", "1,a 1,b", "1,a 1,a 1,b")],
    ids=["equal", "grown"],
)
def test_a_replace_of_files_that_repeat_rows(pg, send, options, copy, skipping, appending):
    files = {"s.csv": "day,v 1,a", "s (1).csv": copy}
    assert "`repeated_files`" in send(files, refused=True, **options)
    for choice, rows in (("skip", skipping), ("append", appending)):
        pg.reset()
        send({}, repeated_files=choice, **options)
        send({}, repeated_files=choice, **options)
        assert stored(pg) == rows


@pytest.mark.parametrize(
    ("lines", "options", "count"),
    [
        ("v a", WITHIN | DAY_IN_NAME, 2),
        ("v a", {"mode": "replace"} | DAY_IN_NAME, 2),
        ("day,v", WITHIN | {"allow_empty": True}, 0),
        ("day,v 1,a", WITHIN | {"again": True}, 2),
        ("day,v 1,a", WITHIN | {"slice_files": "latest"}, 1),
        ("day,id 1,7", SYNC, 1),
    ],
)
def test_equal_files_that_double_nothing_unasked_are_loaded(pg, send, lines, options, count):
    send({V1: lines, "s_2026-01-02.csv": lines}, **options)
    assert len(pg.rows()) == count


def test_a_file_that_is_overwritten_with_a_copy_of_another(pg, send):
    options = WITHIN | {"slice_files": "all"}
    send({"a.csv": "day,v 1,a", "b.csv": "day,v 1,b"}, **options)
    assert "`repeated_files`" in send({"a.csv": "day,v 1,b"}, refused=True, **options)
    send({}, repeated_files="skip", **options)
    assert stored(pg) == "1,b"


def test_skipped_rows_stay_out_when_their_original_is_corrected(pg, send):
    options = WITHIN | {"repeated_files": "skip"}
    with zipfile.ZipFile(pg.folder / "c.zip", "w") as archive:
        archive.writestr("a.csv", "day,v\n1,a\n")
        archive.writestr("c.csv", "day,v\n1,c\n")
    send({"a.csv": "day,v 1,a", "b.csv": "day,v 1,a 1,b"}, **options)
    for value in "xy":
        send({"a.csv": f"day,v 1,{value}"}, **options)
        assert stored(pg) == f"1,b 1,c 1,{value}"


@pytest.mark.parametrize("is_archived", [True, False])
@pytest.mark.parametrize("options", [WITHIN, {}, {"mode": "merge", "key": ["day", "v"]}], ids=str)
def test_todays_file_may_equal_yesterdays(pg, send, options, is_archived):
    for day in (1, 2):
        send({f"2026010{day}/s.csv": "v a"}, f"2026010{day}/*", **on(day, **options))
        assert send({}, f"2026010{day}/*", **on(day, **options)).status == "skipped"
        if is_archived:
            (pg.folder / f"2026010{day}/s.csv").unlink()
    assert stored(pg) == "a,2026-01-01 a,2026-01-02"


def test_an_equal_file_in_a_folder_that_does_not_show_the_constant(pg, send):
    send({"mon/s.csv": "v a"}, "mon/*", **on(1))
    (pg.folder / "mon").rename(pg.folder / "tue")
    assert "`repeated_files`" in send({}, "tue/*", refused=True, **on(2))
    send({}, "tue/*", repeated_files="append", **on(2))
    (pg.folder / "tue").rename(pg.folder / "wed")
    send({}, "wed/*", **on(3, **WITHIN))
    assert stored(pg) == "a,2026-01-01 a,2026-01-02 a,2026-01-03"


@pytest.mark.parametrize(
    "options", [{}, {"mode": "merge", "key": "v"}, {"mode": "replace", "within": ["v"]}], ids=str
)
def test_a_constant_that_only_stamps_rows_makes_no_file_new(pg, send, options):
    send({"in/s.csv": "v a"}, "*/*", **on(1, **options))
    assert send({}, "*/*", **on(2, **options)).status == "skipped"
    (pg.folder / "in").rename(pg.folder / "done")
    assert send({}, "*/*", **on(3, **options)).status == "skipped"


def test_a_file_that_is_overwritten_for_another_day_leaves_the_earlier_day(pg, send):
    send({"s.csv": "v a"}, **on(1, **WITHIN))
    pg.sql("update headrace.files set part = '{}'")  # Older entries have no constants.
    send({"s.csv": "v b"}, **on(2, **WITHIN))
    send({"s.csv": "v c"}, **on(3, **WITHIN))
    send({"s.csv": "v d"}, **on(3, **WITHIN))
    assert stored(pg) == "a,2026-01-01 b,2026-01-02 d,2026-01-03"
    assert pg.sql("select count(*) from headrace.files") == [(1,)]


@pytest.mark.parametrize("options", [WITHIN, {"mode": "merge", "key": ["day", "v"]}], ids=str)
@pytest.mark.parametrize(("choice", "more"), [("skip", ""), ("append", " a,2026-01-02")])
def test_an_unchanged_file_in_the_run_for_another_day(pg, send, options, choice, more):
    send({"in/a.csv": "v a"}, "*/*", **on(1, **options))
    assert "`repeated_files`" in send({"in/b.csv": "v b"}, "*/*", True, **on(2, **options))
    (pg.folder / "in").rename(pg.folder / "done")
    assert "day = 2026-01-01" in send({}, "*/*", True, **on(2, **options))
    send({}, "*/*", repeated_files=choice, **on(2, **options))
    assert stored(pg) == f"a,2026-01-01{more} b,2026-01-02"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a1.csv", {}),
        ("a1_v2.csv", {"slice_files": "latest"}),
        ("a1_b.csv", {"slice_files": "all"}),
    ],
)
def test_an_older_file_does_not_take_back_a_key_that_has_moved(pg, send, name, options):
    send({"a1.csv": "id,day,v 1,1,old 2,1,b"}, **SYNC | options)
    send({"a2.csv": "id,day,v 1,2,moved"}, **SYNC | options)
    pg.sql("insert into t values (9, 2, 'own')")
    for value in ("fixed", "again"):
        send({name: f"id,day,v 1,1,old 2,1,{value}"}, **SYNC | options)
        assert stored(pg) == f"1,2,moved 2,1,{value} 9,2,own"


def test_a_late_file_stays_the_latest_of_its_slice(pg, send):
    options = SYNC | {"slice_files": "latest"}
    send({"a2.csv": "id,day,v 1,2,moved", "b.csv": "id,day,v 2,1,b"}, **options)
    send({"a1.csv": "id,day,v 1,1,old 2,1,late"}, **options)
    assert stored(pg) == "1,2,moved 2,1,late"
    send({"b.csv": "id,day,v 2,1,B"}, **options)
    assert "2,1,late" in stored(pg)


def test_a_superseded_file_is_neither_merged_again_nor_missed(pg, send):
    options = SYNC | {"slice_files": "latest"}
    for name, row in (("a", "1,1,a"), ("b", "2,2,b"), ("c", "3,2,c"), ("d", "4,2,d")):
        send({f"{name}.csv": f"id,day,v {row}"}, **options)
    (pg.folder / "c.csv").unlink()
    send({"a.csv": "id,day,v 1,1,A"}, **options)
    assert stored(pg) == "1,1,A 4,2,d"


@pytest.mark.parametrize("remedy", [{"again": True}, {"newest": "day"}, {"key": ["id", "day"]}])
def test_a_later_file_that_may_have_moved_a_key_is_gone(pg, send, remedy):
    send({"a1.csv": "id,day,v 1,1,a", "a2.csv": "id,day,v 2,2,b"}, **SYNC)
    (pg.folder / "a2.csv").unlink()
    send({"a3.csv": "id,day,v 3,3,c"}, **SYNC)
    assert "a2.csv" in send({"a1.csv": "id,day,v 1,1,A"}, refused=True, **SYNC)
    send({}, **SYNC | remedy)
    assert stored(pg) == "1,1,A 2,2,b 3,3,c"


@pytest.mark.parametrize("name", [V2, V1, f"{V2}.gz"])
def test_a_latest_file_without_rows_empties_its_day(pg, send, name):
    send({V1: "v a", "s_2026-01-02.csv": "v b"}, **LATEST)
    assert "`allow_empty`" in send({name: "v"}, refused=True, **LATEST)
    send({}, allow_empty=True, **LATEST)
    assert stored(pg) == "b,2026-01-02"
    send({V3: "v c"}, **LATEST)
    assert stored(pg) == "b,2026-01-02 c,2026-01-01"


def test_a_latest_file_that_loses_its_rows_does_not_bring_back_the_one_before(pg, send):
    assert "`allow_empty`" in send({V1: "v a", V2: "v"}, refused=True, **LATEST)
    send({V2: "v b"}, **LATEST)
    send({V2: "v"}, allow_empty=True, **LATEST)
    send({V1: "v A"}, **LATEST)
    assert stored(pg) == ""


@pytest.mark.parametrize(
    "options", [WITHIN | {"slice_files": "latest"}, {"mode": "merge", "key": "day"}]
)
def test_a_file_keeps_its_place_while_it_has_no_bytes(pg, send, options):
    def record(value):
        return f'{{"day":1,"v":"{value}"}}'

    for files in ({"a.json": record("old")}, {"b.json": record("new")}, {"a.json": ""}):
        send(files, **options)
    send({"c.json": ""}, **options)
    send({"a.json": record("older")}, **options)
    assert stored(pg) == "1,new"
    send({"c.json": record("newest")}, **options)
    assert stored(pg) == "1,newest"


def test_a_file_without_rows_that_empties_nothing(pg, send):
    send({V1: "v a"}, **LATEST)
    send({"s_2026-01-02.csv": "v", "s_2026-01-03.csv": "v c", V2: ""}, **LATEST)
    assert stored(pg) == "a,2026-01-01 c,2026-01-03"


def test_a_file_without_rows_may_add_nothing_or_empty_its_day(pg, send):
    options = WITHIN | DAY_IN_NAME
    send({V1: "v a", "s_2026-01-02.csv": "v"}, **options)
    send({"s_2026-01-02_v2.csv": "v b", "s_2026-01-03.csv": "v"}, **options)
    assert "`slice_files`" in send({V2: "v"}, refused=True, **options)
    send({}, slice_files="all", **options)
    assert stored(pg) == "a,2026-01-01 b,2026-01-02"


def test_a_single_file_without_rows_empties_the_slice_that_add_gives_it(pg):
    pg.load("v\na\n", **on(1, **WITHIN))
    pg.load("v\n", **on(2, **WITHIN))
    assert "`allow_empty`" in pg.refusal("v\n", **on(1, **WITHIN))
    assert pg.load("v,w\n", allow_empty=True, **on(1, **WITHIN)).rows_deleted == 1


def test_a_packed_copy_does_not_become_the_latest(pg, send):
    send({V1: "v a"}, **LATEST)
    send({V2: "v b"}, **LATEST)
    assert send({f"{V1}.gz": "v a"}, **LATEST).status == "skipped"
    (pg.folder / V1).unlink()
    send({V2: "v B"}, **LATEST)
    assert stored(pg) == "B,2026-01-01"


@pytest.mark.parametrize(
    ("name", "choice", "value"),
    [
        (V3, "fail", "a"),
        ("s_2026-01-01 copy.csv", "skip", "b"),
        ("s_2026-01-01x.csv", "append", "a"),
    ],
)
def test_a_copy_of_an_earlier_version(pg, send, name, choice, value):
    send({V1: "v a", V2: "v b"}, **LATEST)
    if choice != "fail":
        assert "`repeated_files`" in send({name: "v a"}, refused=True, **LATEST)
    send({name: "v a"}, repeated_files=choice, **LATEST)
    send({"s_2026-01-01 same.csv": f"v {value}"}, **LATEST)
    assert stored(pg) == f"{value},2026-01-01"


def test_a_superseded_file_is_not_read_if_its_path_gives_its_slice(pg, send):
    report = send({V1: "v,w x,y", V2: "v 7"}, **LATEST)
    assert (pg.types(), report.rows_read) == ({"v": "bigint", "day": "date"}, 1)
    assert send({V1: "v 1,2,3"}, **LATEST).status == "skipped"
    send({"s_2026-01-02.csv": "v x"}, refused=True, **LATEST)
    send({"s_2026-01-02_v2.csv": "v 8"}, **LATEST)
    assert send({}, **LATEST).files_skipped == 4
    assert stored(pg) == "7,2026-01-01 8,2026-01-02"


def test_zips_of_one_name_are_read_if_their_members_give_the_slices(pg, send):
    for number in "12":
        (pg.folder / number).mkdir()
        with zipfile.ZipFile(pg.folder / number / "s.zip", "w") as archive:
            archive.writestr(f"{number}.csv", f"v\n{number}\n")
    send({}, "*/*", **LATEST | {"add": {"day": {"from": "file"}}})
    assert stored(pg) == "1,1.csv 2,2.csv"


def damaged(kind):
    text = "v\n" + "".join(f"{n}\n" for n in range(50_000))
    if kind.endswith("gz"):
        return gzip.compress(text.encode())[: 15 if kind == "start.gz" else -15]
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("s.csv", text)
    whole = packed.getvalue()
    return whole[:-30] if kind == "cut.zip" else whole.replace(b"\n49999\n", b"\n00000\n")


DAMAGES = ["start.gz", "end.gz", "cut.zip", "member.zip"]


@pytest.mark.parametrize("kind", DAMAGES)
def test_a_superseded_file_need_not_be_fit_to_unpack(pg, send, kind):
    send({"s_2026-01-02.csv": "v x"}, **LATEST)
    pg.file(damaged(kind), name := f"s_2026-01-01_v1.{kind}")
    assert "cannot be unpacked" in send({}, refused=True, **LATEST)
    send({V2: "v b"}, **LATEST)
    assert send({}, **LATEST).status == "skipped"
    for content in (damaged(kind) + b"\0", gzip.compress(b"v\nmended\n")):
        pg.file(content, name)
        assert send({}, **LATEST).status == "skipped"
    assert stored(pg) == "b,2026-01-01 x,2026-01-02"


@pytest.mark.parametrize("kind", DAMAGES)
def test_a_damaged_file_that_may_count_is_refused(pg, send, kind):
    pg.file(damaged(kind), f"{V2}.{kind}")
    assert "cannot be unpacked" in send({V1: "v a"}, refused=True, **LATEST)
    for options in (LATEST | {"slice_files": "all"}, LATEST | {"within": ["v"]}):
        assert "cannot be unpacked" in send({V3: "v c"}, refused=True, **options)
