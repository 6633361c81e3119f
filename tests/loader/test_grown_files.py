"""An append knows the rows of a file that has grown or a workbook that was saved again."""

import gzip
import json

import openpyxl
import pytest
import xxhash


def as_csv(numbers, end="\n"):
    return f"n,note{end}" + "".join(f'{n},"row{end}{n}"{end}' for n in numbers)


def as_ndjson(numbers):
    return "".join(json.dumps({"n": n, "tags": [n]}) + "\n" for n in numbers)


SPELLINGS = {
    "a.csv": as_csv,
    "crlf.csv": lambda numbers: as_csv(numbers, "\r\n"),
    "cr.csv": lambda numbers: as_csv(numbers, "\r"),
    "unended.csv": lambda numbers: as_csv(numbers).rstrip(),
    "a.ndjson": as_ndjson,
    "a.csv.gz": lambda numbers: gzip.compress(as_csv(numbers).encode()),
}


def numbers(pg):
    return [n for (n,) in pg.sql("select n from t order by 1")]


@pytest.mark.parametrize("size", [1, 3000])
@pytest.mark.parametrize("name", SPELLINGS)
def test_a_grown_file_is_refused_until_only_its_new_rows_are_asked_for(pg, name, size):
    old, new, newest = (
        pg.file(SPELLINGS[name](range(size + more)), f"{more}{name}") for more in (0, 2, 4)
    )
    for files in ([old, new], [newest, old]):
        assert f"begins with all of {old}" in pg.refusal(files)
    pg.load([old, new, newest], repeated_files="skip")
    assert numbers(pg) == list(range(size + 4))

    pg.reset()
    pg.load(old)
    assert "`repeated_files`" in pg.refusal(new)
    assert pg.load(new, repeated_files="skip").rows_inserted == 2
    assert pg.load([old, new]).status == "skipped"
    assert pg.load(newest, repeated_files="append", dry_run=True).rows_inserted == size + 4
    pg.load(newest, repeated_files="skip")
    assert numbers(pg) == list(range(size + 4))


def test_the_new_rows_keep_their_lines_and_the_old_are_not_rejected_again(pg):
    options = {"max_rejects": 1, "add": {"line": {"from": "line"}}, "repeated_files": "skip"}
    pg.load("n,v\n1,a\n2,b,c\n", "a.csv", **options)
    pg.file("n,v\n1,a\n2,b,c\n3,d\n", "b.csv")
    pg.file("n,v\n4,e\n", "c.csv")
    assert pg.load(pg.folder / "*.csv", **options).rows_rejected == 0
    assert pg.sql("select n, line from t order by 1") == [(1, 2), (3, 4), (4, 2)]


def test_an_entry_with_only_a_size_and_a_digest_is_enough(pg):
    pg.load(as_csv(range(2)), "a.csv")
    pg.sql("update headrace.files set heads = heads[:1]")
    assert "begins with all of" in pg.refusal(as_csv(range(3)), "b.csv")


def test_only_the_new_rows_get_children(pg):
    options = {"key": "n", "children": {"tags": "tags"}, "repeated_files": "skip"}
    for size in (300, 302):
        pg.load(as_ndjson(range(size)), f"{size}.ndjson", **options)
    assert pg.sql("select parent_n, value from tags order by 1") == [(n, n) for n in range(302)]


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ("n,v\n", "n,v\n1,a\n", {}),
        ("n,v\n1,a", "n,v\n1,ab\n2,c\n", {}),
        ("n,v\n1,a\n2,b\n", "n,v\n1,a\n3,c\n4,d\n", {}),
        (as_csv(range(3000)), as_csv([*range(2999), 5000, 5001]), {}),
        (
            "n,v\n1,a\n",
            "n,v\n1,a\n2,b\n",
            {"add": {"day": {"from": "file", "match": r"(\d)\.csv"}}},
        ),
    ],
    ids=["header", "longer cell", "first row", "long start", "another day"],
)
def test_files_that_only_start_alike_are_new(pg, first, second, options):
    files = [pg.file(first, "1.csv"), pg.file(second, "2.csv")]
    apart = [pg.load(file, table="apart", **options) for file in files]
    together = pg.load(files, **options)
    assert together.rows_inserted == sum(report.rows_inserted for report in apart) > 0
    assert not together.lines_skipped


def workbook(pg, name, rows, author):
    book = openpyxl.Workbook()
    book.properties.creator = author
    book.active.column_dimensions["A"].width = len(author)
    for row in [["n", "note"], *rows]:
        book.active.append(row)
    book.save(pg.folder / name)
    return pg.folder / name


ROWS = [[1, "a"], [2, None]]


def test_a_resaved_workbook_is_refused_until_repeated_files_decides(pg):
    first, copy = workbook(pg, "a.xlsx", ROWS, "Ann"), workbook(pg, "b.xlsx", ROWS, "Bo")
    assert "`repeated_files`" in pg.refusal([first, copy])
    pg.load(first)
    assert "`repeated_files`" in pg.refusal(copy)
    assert pg.load(copy, repeated_files="append", dry_run=True).rows_inserted == 2
    pg.load([copy, workbook(pg, "c.xlsx", [[3, "c"]], "Bo")], repeated_files="skip")
    assert pg.load(pg.folder / "*.xlsx").status == "skipped"
    pg.load(workbook(pg, "a.xlsx", ROWS, "Carla"), changed_files="append")
    assert numbers(pg) == [1, 2, 3]


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        (ROWS, [[1, None], [2, "a"]], {}),
        ([], [], {}),
        ([], ROWS, {}),
        (ROWS, [ROWS[0], [3, "c"], [4, "d"]], {}),
        (ROWS, ROWS, {"add": {"day": {"from": "file", "match": r"(\d)\.xlsx"}}}),
        (ROWS, ROWS, {"again": True}),
    ],
)
def test_workbooks_that_repeat_no_rows_are_new(pg, first, second, options):
    pg.load(workbook(pg, "1.xlsx", first, "Ann"), **options)
    pg.load(workbook(pg, "2.xlsx", second, "Bo"), **options)
    assert len(pg.rows()) == len(first + second)


@pytest.mark.parametrize("repeated_files", ["fail", "skip"])
def test_a_workbook_in_its_place_is_refused_only_if_its_rows_changed(pg, repeated_files):
    pg.load(workbook(pg, "a.xlsx", [], "Ann"))
    pg.load(workbook(pg, "a.xlsx", ROWS, "Ann"))
    pg.load(workbook(pg, "a.xlsx", ROWS, "Carla"), repeated_files=repeated_files)
    assert pg.load(pg.folder / "a.xlsx").status == "skipped"
    grown = workbook(pg, "a.xlsx", [*ROWS, [3, "c"]], "Bo")
    assert "`changed_files`" in pg.refusal(grown, repeated_files=repeated_files)
    assert numbers(pg) == [1, 2]


@pytest.mark.parametrize("second_name", ["a.xlsx", "b.xlsx"])
def test_the_same_rows_under_another_title_are_new(pg, second_name):
    for name, title in (("a.xlsx", "Stock on Monday"), (second_name, "Stock on Tuesday")):
        book = openpyxl.Workbook()
        for row in [[title], [], ["n", "note"], *ROWS]:
            book.active.append(row)
        book.save(pg.folder / name)
        pg.load(pg.folder / name, changed_files="append")
    assert len(pg.rows()) == 4


@pytest.mark.parametrize("is_one_load", [False, True])
def test_a_workbook_that_has_grown_under_a_new_name_repeats_no_row(pg, is_one_load):
    first = workbook(pg, "a.xlsx", ROWS, "Ann")
    if not is_one_load:
        pg.load(first)
    workbook(pg, "b.xlsx", [*ROWS, [3, "c"]], "Bo")
    workbook(pg, "c.xlsx", [*ROWS, [3, "c"], [4, 0.5]], "Bo")
    assert "b.xlsx begins with all of" in pg.refusal(pg.folder / "*.xlsx")
    pg.load(pg.folder / "*.xlsx", repeated_files="skip")
    assert pg.load(pg.folder / "*.xlsx").status == "skipped"
    assert numbers(pg) == [1, 2, 3, 4]


def as_json(numbers, wrap=lambda rows: rows, **style):
    return json.dumps(wrap([{"n": n, "tags": [{"a": n}], "note": "}]"} for n in numbers]), **style)


def in_utf_16(numbers, end="\r\n", codec="utf-16-le"):
    """The bytes of these letters include those of line ends."""
    return f"\ufeff{as_csv(numbers, end)}".replace("row", "\u0a0d\u0d0a").encode(codec)


def crlf(numbers):
    return as_csv(numbers, "\r\n")


def wrapped(rows):
    return {"meta": {"v": 1}, "data": rows}


# For each name, how the earlier file is written, and how the later one is if that differs.
GROWTHS = {
    "to_crlf.csv": (as_csv, crlf),
    "to_lf.csv": (crlf, as_csv),
    "to_cr.csv": (as_csv, lambda numbers: as_csv(numbers, "\r")),
    "to_excel.csv": (
        as_csv,
        lambda numbers: (
            "\ufeff" + as_csv(numbers).replace('"\n', '"\r\n').replace("note\n", "note\r\n")
        ),
    ),
    "from_bom.csv": (lambda numbers: f"\ufeff{crlf(numbers)}".rstrip(), as_csv),
    "to_crlf.csv.gz": [lambda n, f=f: gzip.compress(f(n).encode()) for f in (as_csv, crlf)],
    "to_crlf.ndjson": (as_ndjson, lambda numbers: as_ndjson(numbers).replace("\n", "\r\n")),
    "le.csv": [in_utf_16],
    "be.csv": [lambda numbers: in_utf_16(numbers, codec="utf-16-be")],
    "32.csv": [lambda numbers: in_utf_16(numbers, codec="utf-32-le")],
    "le_to_lf.csv": (in_utf_16, lambda numbers: in_utf_16(numbers, "\n")),
    "compact.json": [as_json],
    "indented.json": [lambda numbers: as_json(numbers, indent=2) + "\n"],
    "unended.json": (lambda numbers: as_json(numbers) + "\r\n", as_json),
    "ended.json": (as_json, lambda numbers: as_json(numbers) + "\n"),
    "to_crlf.json": [lambda n, e=e: as_json(n, indent=1).replace("\n", e) for e in ("\n", "\r\n")],
    "wrapped.json": [lambda numbers: as_json(numbers, wrapped, indent=2)],
    "rows.json": [lambda numbers: json.dumps([["n", "v"], *([n, "a"] for n in numbers)])],
    "16.json": [lambda numbers: as_json(numbers, indent=1).encode("utf-16")],
    "a.json.gz": [lambda numbers: gzip.compress(as_json(numbers).encode())],
    "blank.csv": [lambda numbers: as_csv(numbers) + "\n"],
    "blanks.csv": [lambda numbers: crlf(numbers) + "\r\n" * 3],
    "was_blank.csv": (lambda numbers: as_csv(numbers) + "\n", as_csv),
    "blank_to_crlf.csv": (lambda n: as_csv(n) + "\n\n", lambda n: crlf(n) + "\r\n\r\n"),
    "blank_16.csv": [lambda numbers: in_utf_16(numbers) + "\r\n".encode("utf-16-le")],
    "blank.csv.gz": [lambda numbers: gzip.compress(f"{as_csv(numbers)}\n".encode())],
    "blank.ndjson": [lambda numbers: as_ndjson(numbers) + "\n"],
    "blank.json": [lambda numbers: as_json(numbers, indent=2) + "\n\n"],
}


@pytest.mark.parametrize("size", [1, 3000])
@pytest.mark.parametrize("name", GROWTHS)
def test_growth_is_seen_however_the_file_is_written(pg, name, size):
    old = pg.file(GROWTHS[name][0](range(size)), f"0{name}")
    new = pg.file(GROWTHS[name][-1](range(size + 2)), f"1{name}")
    assert f"begins with all of {old}" in pg.refusal([new, old])
    pg.load(old)
    assert f"begins with all of {old}" in pg.refusal(new)
    pg.load(new, repeated_files="skip")
    assert numbers(pg) == list(range(size + 2))
    pg.load([old, new], mode="replace", repeated_files="skip")
    assert numbers(pg) == list(range(size + 2))


@pytest.mark.parametrize("size", [2, 3000])
def test_utf_16_that_was_saved_with_other_line_ends_is_known(pg, size):
    pg.load(in_utf_16(range(size)), "a.csv")
    assert pg.load(in_utf_16(range(size), "\n"), "a.csv").status == "skipped"
    assert "same content" in pg.refusal(in_utf_16(range(size), "\n"), "b.csv")


@pytest.mark.parametrize("name", ["from_bom.csv", "le.csv", "indented.json"])
def test_an_entry_with_the_digest_of_its_first_lines_as_stored_is_enough(pg, name):
    old = pg.file(GROWTHS[name][0](range(3)), f"0{name}")
    pg.load(old)
    lines = b"".join(map(bytes.rstrip, (stored := old.read_bytes()).split(b"\n")[:2]))
    head = f"{len(stored)} bytes {xxhash.xxh3_64_hexdigest(lines)}"
    pg.sql("update headrace.files set heads[2] = %s", head)
    assert "begins with all of" in pg.refusal(GROWTHS[name][-1](range(4)), f"1{name}")


def test_skipped_elements_stay_out_of_a_slice_that_is_loaded_anew(pg):
    options = {"mode": "replace", "within": ["note"], "repeated_files": "skip"}
    pg.file(as_json(range(4)), "b.json")
    for first in ([0, 1], [7]):
        pg.file(as_json(first), "a.json")
        pg.load(pg.folder / "*.json", **options)
        assert numbers(pg) == sorted([*first, 2, 3])


@pytest.mark.parametrize(
    ("suffix", "first", "second"),
    [
        ("json", "[]", '[{"n":1}]'),
        ("json", '[["n","v"]]', '[["n","v"],[1,"a"]]'),
        ("json", '[{"n":1},{"n":2}]', '[{"n":1},{"n":3},{"n":4}]'),
        ("json", '[{"n":1,"o":{"a":1}}]', '[{"n":1,"o":{"a":1},"v":2},{"n":2}]'),
        (
            "json",
            '{"n":1,"who":"A","items":[{"a":1}]}',
            '{"n":1,"who":"A","items":[{"a":1},{"a":2}]}',
        ),
        ("ndjson", '{"n":1,"i":[{"a":1}]}', '{"n":1,"i":[{"a":1},{"a":2}]}\n{"n":2,"i":[{"a":3}]}'),
        ("csv", "n,v\n1,a\n2,b", "n,v\r\n1,a\r\n2,bc\r\n3,d\r\n"),
        ("csv", "n,v\n\n", "n,v\n1,a\n\n"),
        ("csv", "n,v\n1,a\n2,b\n\n", "n,v\n1,a\n2,bc\n3,d\n\n"),
        ("csv", "n,v\n1,a\n2,b\n\n", "n,v\n1,a\n3,c\n4,d\n\n"),
        ("ndjson", '{"n":1}\n{"n":2}\n\n', '{"n":1}\n{"n":3}\n{"n":4}\n\n'),
        ("csv", in_utf_16([]), in_utf_16([1])),
        ("csv", in_utf_16([1, 2]), in_utf_16([1, 3, 4])),
    ],
)
def test_other_arrays_and_texts_that_only_start_alike_are_new(pg, suffix, first, second):
    files = [pg.file(first, f"1.{suffix}"), pg.file(second, f"2.{suffix}")]
    apart = [pg.load(file, table="apart") for file in files]
    together = pg.load(files)
    assert together.rows_inserted == sum(report.rows_inserted for report in apart) > 0
    assert together.lines_skipped == sum(report.lines_skipped for report in apart)


def test_a_new_bad_element_is_not_left_out_with_the_line_that_it_shares(pg):
    pg.load('[{"n":1},{"n":2}]', "a.json")
    grown = '[{"n":1},{"n":2},{"n":3,"n":3},{"n":4}]'
    assert pg.load(grown, "b.json", repeated_files="skip", max_rejects=1).rows_rejected == 1
    assert numbers(pg) == [1, 2, 4]


@pytest.mark.parametrize("second", ["n,v\n1,a\n", "n,v\n1,a\n\n\n", "n,v\r\n1,a\r\n\r\n"])
def test_files_that_differ_only_in_blank_lines_do_not_leave_out_each_others_rows(pg, second):
    pg.load([pg.file("n,v\n1,a\n\n", "a.csv"), pg.file(second, "b.csv")], repeated_files="skip")
    assert numbers(pg) == [1]
