"""Different sources are never taken for one, and one source is never taken for two."""

import gzip
import json
import lzma
import shutil
import subprocess
import sys
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace
from headrace.report import Task
from headrace.sources import Files
from rest.api_server import Reply

ROWS = "id,v\n1,a\n2,b\n"


@pytest.fixture
def site(api):
    """Each file's one row holds the parameter `q`, `keyword` or `key`, whichever it is given."""

    def answer(asked):
        value = next(filter(None, map(asked.query.get, ("q", "keyword", "key"))), "none")
        return Reply(f"id,v\n1,{value}\n".encode())

    return api(answer).url + "/x.csv"


def test_two_pipes_are_two_sources(pg):
    pipes = r"<(printf 'id,v\n1,a\n') <(printf 'id,v\n1,a\n')"
    line = f"{sys.executable} -m headrace load {pipes} --table t --to {pg.dsn}"
    subprocess.run(["bash", "-c", line], check=True)
    assert pg.column() == ["a", "a"]


@pytest.mark.parametrize("parameter", ["q", "keyword", "key"])
def test_addresses_in_one_load_are_never_merged(pg, site, parameter):
    urls = [f"{site}?{parameter}={value}" for value in ("cats", "dogs")]
    pg.load(urls)
    assert pg.load(urls).status == "skipped"
    assert pg.column() == ["cats", "dogs"]


def test_an_ordinary_parameter_makes_another_file_and_a_secret_one_may_not(pg, site):
    for query in ("keyword=cats", "keyword=dogs", "key=cats1"):
        pg.load([f"{site}?{query}"])
    assert "`changed_files`" in pg.refusal([f"{site}?key=dogs1"])
    assert pg.column() == ["cats", "dogs", "cats1"]


@pytest.mark.parametrize(
    "signed",
    [
        "X-Amz-Date={n}&X-Amz-Expires={n}&X-Amz-Signature={n}",
        "AWSAccessKeyId=k&Expires={n}&Signature={n}",
        "X-Goog-Date={n}&X-Goog-Signature={n}",
        "sv=2022&se={n}&st={n}&sp=r&sr=b&skoid={n}&sig={n}",
        "Expires={n}&Policy={n}&Signature={n}&Key-Pair-Id=k",
    ],
)
def test_a_file_that_is_signed_anew_is_the_same_file(pg, site, signed):
    first, second, third = (f"{site}?q=a&{signed.format(n=n)}" for n in range(3))
    assert pg.load([first, second]).rows_inserted == 1
    assert pg.load([third]).status == "skipped"


def test_signing_words_count_when_nothing_is_signed(pg, api):
    url = api(lambda asked: Reply(f"v\n{asked.query['st']}\n".encode())).url
    for state in ("CA", "NY"):
        pg.load([f"{url}/x.csv?st={state}&expires=1"])
    assert pg.column() == ["CA", "NY"]


def test_sheets_of_a_workbook_are_different_sources(pg):
    book = openpyxl.Workbook()
    for month in ("Jan", "Feb"):
        sheet = book.create_sheet(month)
        sheet.append(["id", "month"])
        sheet.append([1, month])
    book.save(path := pg.folder / "months.xlsx")
    statuses = [pg.load(path, sheet=sheet).status for sheet in ("Jan", "Feb", "Jan")]
    assert (statuses, pg.column()) == (["loaded", "loaded", "skipped"], ["Jan", "Feb"])


def test_lists_in_a_document_are_different_sources_unless_one_holds_the_other(pg):
    document = {"new": {"items": [{"v": "a"}]}, "old": [{"v": "b"}]}
    path = pg.file(json.dumps(document), "a.json")
    statuses = [pg.load(path, records=at).status for at in ("new.items", "old", "new", None)]
    assert (statuses, pg.column()) == (["loaded", "loaded", "skipped", "skipped"], ["a", "b"])


def test_a_moved_file_is_skipped_and_a_copy_is_refused(pg):
    for folder in ("in", "done", "copy"):
        (pg.folder / folder).mkdir()
    pg.load(ROWS, "in/x.csv")
    shutil.move(pg.folder / "in/x.csv", pg.folder / "done")
    pg.file("id,v\n3,c\n", "in/x.csv")
    assert pg.load(pg.folder / "done/x.csv").status == "skipped"
    assert "`repeated_files`" in pg.refusal(ROWS, "copy/x.csv")


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(("choice", "rows"), [("skip", 2), ("append", 4)])
def test_a_file_that_is_sent_again_under_another_name(pg, together, choice, rows):
    pattern = pg.folder / "orders*.csv"
    pg.file(ROWS, "orders.csv")
    if not together:
        pg.load(pattern)
    pg.file(ROWS, "orders (1).csv")
    assert "`repeated_files`" in pg.refusal(pattern)
    pg.load(pattern, repeated_files=choice)
    assert (pg.load(pattern).status, len(pg.rows())) == ("skipped", rows)


def test_a_file_may_move_while_its_copy_stays(pg):
    (pg.folder / "done").mkdir()
    pg.load([pg.file(ROWS, "a.csv"), pg.file(ROWS, "b.csv")], repeated_files="skip")
    assert pg.load((pg.folder / "a.csv").rename(pg.folder / "done/a.csv")).status == "skipped"


def zipped(path, **members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(f"{name}.csv", text)


@pytest.mark.parametrize("rows", [2, 5000])
@pytest.mark.parametrize(("suffix", "pack"), [("gz", gzip.compress), ("xz", lzma.compress)])
def test_a_file_that_is_packed_or_unpacked_in_place_is_the_same_file(pg, suffix, pack, rows):
    text = "id,v\n" + "".join(f"{n},a\n" for n in range(rows))
    forms = {"a.csv": text, f"a.csv.{suffix}": pack(text.encode())}
    for table, names in (("t", list(forms)), ("u", list(forms)[::-1])):
        statuses = []
        for name in names:
            statuses.append(pg.load(forms[name], name, table).status)
            (pg.folder / name).unlink()
        assert statuses == ["loaded", "skipped"]


def test_a_file_that_has_grown_and_was_then_packed_has_changed(pg):
    pg.load(ROWS, "a.csv")
    (pg.folder / "a.csv").unlink()
    assert "`changed_files`" in pg.refusal(gzip.compress(f"{ROWS}3,c\n".encode()), "a.csv.gz")


def test_a_packed_and_a_plain_file_of_one_name_may_be_two_files(pg):
    pg.file(ROWS, "a.csv")
    pg.file(gzip.compress(b"id,v\n3,c\n"), "a.csv.gz")
    assert [pg.load(pg.folder / "a*").rows_inserted for _ in "12"] == [3, 0]


def test_packing_a_file_again_does_not_make_it_another(pg):
    first, second = (gzip.compress(ROWS.encode(), mtime=n) for n in (1, 2))
    assert [pg.load(each, "a.csv.gz").status for each in (first, second)] == ["loaded", "skipped"]
    assert "`repeated_files`" in pg.refusal(second, "b.csv.gz")


def test_packed_files_that_only_start_alike_are_different(pg):
    start = "id,v\n" + "1,a\n" * 10_000
    for name in "ab":
        pg.load(gzip.compress(f"{start}2,{name}\n".encode()), f"{name}.csv.gz")
    assert len(pg.rows()) == 20_002


@pytest.mark.parametrize("together", [True, False])
def test_a_zip_that_repeats_a_known_file_gives_only_its_new_ones(pg, together):
    zipped(pg.folder / "1.zip", jan=ROWS)
    if not together:
        pg.load(pg.folder / "*.zip")
    zipped(pg.folder / "2.zip", jan=ROWS, feb="id,v\n3,c\n")
    assert "`repeated_files`" in pg.refusal(pg.folder / "*.zip")
    pg.load(pg.folder / "*.zip", repeated_files="skip")
    assert (pg.load(pg.folder / "*.zip").status, pg.column()) == ("skipped", ["a", "b", "c"])


def test_zips_may_share_a_file_that_has_no_rows(pg):
    for n in (1, 2):
        zipped(pg.folder / f"{n}.zip", sales=f"id,v\n{n},a\n", returns="id,v\n")
        pg.load(pg.folder / "*.zip")
    assert pg.column(0) == ["1", "2"]


def test_a_zip_that_gains_a_file_repeats_none_of_its_others(pg):
    zipped(path := pg.folder / "all.zip", jan=ROWS)
    pg.load(path)
    zipped(path, jan=ROWS, feb="id,v\n3,c\n")
    assert "`changed_files`" in pg.refusal(path)
    pg.load(path, changed_files="append")
    assert pg.column() == ["a", "b", "c"]


def test_a_file_may_grow_only_if_it_had_no_rows(pg):
    pg.load("id,v\n0,z\n", "first.csv")
    pg.load("id,v\n")
    assert pg.load(ROWS).rows_inserted == 2
    assert "has grown" in pg.refusal(ROWS + "3,c\n")


def test_the_order_of_a_urls_parameters_does_not_matter(pg, site):
    statuses = [pg.load([f"{site}?{query}"]).status for query in ("q=a&n=1", "n=1&q=a")]
    assert statuses == ["loaded", "skipped"]


def test_content_that_is_loaded_again_after_a_truncate_is_no_longer_in_doubt(pg):
    pg.load(ROWS, "a.csv")
    pg.sql("truncate t; insert into t values (0, 'z')")
    assert "only the files whose rows are gone" in pg.refusal(ROWS, "b.csv")
    pg.load(ROWS, "b.csv", again=True)
    assert pg.load(ROWS, "c.csv", repeated_files="skip").status == "skipped"


def test_equal_files_without_rows_are_all_new(pg):
    pg.load(ROWS)
    assert [pg.load("id,v\n", name).status for name in ("a.csv", "b.csv")] == ["loaded"] * 2


def test_equal_files_are_new_where_their_folders_give_them_values(pg):
    for year in (2024, 2025):
        (folder := pg.folder / f"year={year}").mkdir()
        pq.write_table(pa.table({"v": ["a"]}), folder / "part.parquet")
        pg.load(pg.folder / "*/part.parquet")
    assert pg.column() == ["2024", "2025"]


def test_a_file_that_moves_within_a_bucket_is_skipped(pg, s3):
    s3.filesystem.pipe(f"{s3.bucket}/in/x.csv", ROWS.encode())
    everything = Files([f"s3://{s3.bucket}/*/*.csv"], s3.filesystem)
    pg.load(everything)
    s3.filesystem.pipe(f"{s3.bucket}/done/x.csv", ROWS.encode())
    assert "`repeated_files`" in pg.refusal(everything)
    s3.filesystem.rm(f"{s3.bucket}/in/x.csv")
    assert pg.load(everything).status == "skipped"


def test_a_task_appends_several_frames_and_a_retry_repeats_none(pg):
    def append(attempt, *values):
        task = Task("dag", "task", "run", attempt=attempt)
        return [pg.load(pd.DataFrame({"v": [v]}), task=task).status for v in values]

    assert append("first", "a", "b") == ["loaded", "loaded"]
    assert append("second", "a", "b", "c") == ["skipped", "skipped", "loaded"]
    with pytest.raises(headrace.Refused, match="changed"):
        append("third", "a", "B")
    assert pg.column() == ["a", "b", "c"]


@pytest.mark.parametrize(("option", "rows"), [("trust_ledger", 1), ("again", 2)])
def test_a_retry_asks_before_it_appends_to_a_table_that_was_recreated(pg, option, rows):
    first, second = (Task("dag", "task", "run", attempt=attempt) for attempt in "12")
    pg.load([{"v": "a"}], task=first)
    pg.sql("create table copy as table t; drop table t; alter table copy rename to t")
    assert f"`{option}`" in pg.refusal([{"v": "a"}], task=second)
    pg.load([{"v": "a"}], task=second, **{option: True})
    assert len(pg.rows()) == rows


def test_a_skipped_load_undoes_its_hook(pg):
    path = pg.file(ROWS)
    pg.load(path)
    pg.load(path, before=lambda connection: connection.execute("insert into t values (9)"))
    assert len(pg.rows()) == 2


def test_a_broken_link_in_a_pattern_is_refused_and_a_link_to_a_folder_is_not(pg):
    pg.file("id,v\n1,a\n", "a.csv")
    (pg.folder / "b.csv").symlink_to(elsewhere := pg.file("id,v\n2,b\n", "b.txt"))
    (pg.folder / "c.csv").symlink_to(pg.folder)
    assert pg.load(pg.folder / "*.csv", mode="replace").rows_inserted == 2
    elsewhere.unlink()
    assert "b.csv" in pg.refusal(pg.folder / "*.csv", mode="replace")
