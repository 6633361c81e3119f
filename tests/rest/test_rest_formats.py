"""Responses that are CSV, NDJSON or packed."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
import zlib

import pytest

import headrace
from headrace import Refused, Unavailable
from rest.api_server import ROWS, Reply, open_feed, page_of, records, replies

CSV = {"Content-Type": "text/csv"}
NDJSON = {"Content-Type": "application/x-ndjson"}
JSON = {"Content-Type": "application/json"}


def as_csv(rows):
    return "".join(["id,name\n", *(f"{row['id']},{row['name']}\n" for row in rows)]).encode()


def as_ndjson(rows):
    return "".join(json.dumps(row) + "\r\n" for row in rows).encode()


def zipped(*members):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for number, data in enumerate(members):
            archive.writestr(f"part{number}.csv", data)
    return out.getvalue()


@pytest.fixture
def load(api, dsn):
    def load(answer, options=(), **settings):
        with open_feed(api(answer).url, attempts=1, **settings) as feed:
            return headrace.load(feed, "t", dsn, **dict(options))

    return load


@pytest.mark.parametrize(
    ("spell", "headers", "path", "options"),
    [
        (as_csv, CSV, "", {}),
        (as_csv, {}, "/rows.csv", {}),
        (as_csv, {"Content-Disposition": 'attachment; filename="a.csv"'}, "", {}),
        (as_csv, JSON, "", {"format": "csv"}),
        (lambda rows: gzip.compress(as_csv(rows)), {}, "/rows.csv.gz", {}),
        (lambda rows: zipped(as_csv(rows)), {}, "", {}),
        (as_ndjson, NDJSON, "", {}),
        (as_ndjson, JSON, "", {"format": "ndjson"}),
        (lambda rows: as_ndjson(rows) or b"[]", JSON, "", {}),
        (lambda rows: bz2.compress(json.dumps(rows).encode()), {}, "", {}),
        (lambda rows: lzma.compress(as_ndjson(rows)), NDJSON, "", {}),
        (
            lambda rows: gzip.compress(as_ndjson(rows)),
            NDJSON | {"Content-Encoding": "gzip"},
            "",
            {},
        ),
    ],
)
def test_each_format_is_paged_like_json(load, db, spell, headers, path, options):
    def answer(asked):
        return Reply(spell(page_of(asked)), headers=headers)

    load(answer, options, path=path, pagination={"type": "page"})
    assert db.execute("table t").fetchall() == [tuple(row.values()) for row in ROWS]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (
            'Id;Amount;Day;Zip;Note;Note;\n1;1.234,50;31.01.2024;0123;"a\n""b";"";x\n2;NA;;0456;;é;\n',
            {},
        ),
        ("Report\n\na|b\n1|true\nTotal|\n", {"lines": "3:4", "delimiter": "|"}),
        ('1,"{""a"": 1}"\n2,[]\n', {"header": "none", "types": {"column_2": "jsonb"}}),
    ],
)
def test_a_csv_response_gives_the_table_that_the_file_would(load, db, dsn, tmp_path, text, options):
    (tmp_path / "a.csv").write_text(text)
    of_file = headrace.load(tmp_path / "a.csv", "of_file", dsn, **options)
    headers = {"Content-Type": "text/csv; charset=cp1252"}
    report = load(lambda asked: Reply(text.encode("cp1252"), headers=headers), options)
    assert list(report.columns.items()) == list(of_file.columns.items())
    assert db.execute("table t").fetchall() == db.execute("table of_file").fetchall()


def test_csv_takes_items_and_cursors(load, db):
    def answer(asked):
        return Reply(as_csv(ROWS[int(asked.query.get("since", 0)) :][:2]), headers=CSV)

    for_each = {"values": [{"shop": "007", "n": 1}]}
    settings = {"path": "/{shop}", "incremental": {"field": "id", "param": "since"}}
    load(answer, {"mode": "merge", "key": "id"}, for_each=for_each, **settings)
    assert db.execute("table t").fetchall() == [("007", 1, 1, "row 1"), ("007", 1, 2, "row 2")]


@pytest.mark.parametrize("items", ["ab", "ba"])
def test_items_in_csv_and_in_json_are_refused_unless_one_kind_is_empty(load, db, items):
    answers = {"/a": Reply(b"id,code\n1,DE\n", headers=CSV), "/b": [{"id": 2, "code": "NA"}]}
    settings = {"path": "/{shop}", "for_each": {"values": [{"shop": shop} for shop in items]}}
    with pytest.raises(Refused, match="some are CSV and some are JSON"):
        load(lambda asked: answers[asked.path], {}, **settings)
    answers["/b"] = []
    load(lambda asked: answers[asked.path], {}, **settings)
    assert db.execute("table t").fetchall() == [("a", 1, "DE")]


def test_records_are_found_in_each_line(api):
    lines = as_ndjson([{"data": ROWS[:2]}, {"data": None}, {"data": ROWS[2]}])
    assert records(api(lambda asked: Reply(lines, headers=NDJSON)).url, records="data") == ROWS[:3]


def test_a_line_with_an_error_key_is_a_record(api):
    line = {"id": 1, "error": "disk full"}
    assert records(api(lambda asked: Reply(line, headers=NDJSON)).url) == [line]


@pytest.mark.parametrize(
    ("body", "headers", "options", "error", "message"),
    [
        (as_csv(ROWS), {}, {}, Refused, "set `format` to csv"),
        (b"a,b\n1,2\n3\n4,5\n", CSV, {}, Refused, "line 3"),
        (b'{"error": "quota"}', JSON, {"format": "csv"}, Refused, "answered with an error"),
        (b'{"error": "quota"}', JSON, {"format": "ndjson"}, Refused, "answered with an error"),
        (b'{"data": []}', JSON, {"delimiter": ";"}, Refused, "is JSON and not CSV"),
        (b"<html>Log in</html>", {}, {"format": "csv"}, Unavailable, "a web page"),
        (as_ndjson(ROWS)[:-9], NDJSON, {}, Unavailable, "cut off"),
        (as_ndjson(ROWS), {}, {"format": "json"}, Unavailable, "other than whole JSON"),
        (gzip.compress(as_csv(ROWS))[:-20], CSV, {}, Refused, "cannot be unpacked"),
        (zipped(b"a\n1\n", b"a\n2\n"), {}, {}, Refused, "more than one"),
        (b"", JSON, {}, Unavailable, "empty body"),
        (b'[{"a": "\xe9"}]', JSON, {}, Refused, "Name its `encoding`"),
        (b"[]", JSON, {"format": "parquet"}, Refused, "as a file"),
        (b"[]", JSON, {"sheet": "One"}, Refused, "no effect on an API"),
        (b'[{"page": 1}, [{"id": 1}]]', JSON, {}, Refused, '`records` to "1"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_body_that_cannot_be_read_says_why(load, body, headers, options, error, message):
    with pytest.raises(error, match=message):
        load(lambda asked: Reply(body, headers=headers), options)


def test_the_encoding_option_applies_to_json_too(load, db):
    load(lambda asked: b'[{"a": "\xe9"}]', {"encoding": "cp1252"})
    assert db.execute("table t").fetchall() == [("é",)]


def test_a_later_page_without_the_header_is_refused(load):
    def answer(asked):
        text = as_csv(page_of(asked))
        return Reply(text if asked.page == 1 else text.partition(b"\n")[2], headers=CSV)

    with pytest.raises(Refused, match="`header`"):
        load(answer, pagination={"type": "page", "start": 1})


@pytest.mark.parametrize(("encoding", "bits"), [("gzip", 31), ("deflate", 15), ("deflate", -15)])
def test_a_content_encoding_that_ends_between_two_rows_is_not_whole(api, encoding, bits):
    rows = [{"id": n, "name": "x" * 300} for n in range(2001)]
    packer = zlib.compressobj(wbits=bits)
    start = packer.compress(as_ndjson(rows[:7])) + packer.flush(zlib.Z_SYNC_FLUSH)
    rest = packer.compress(as_ndjson(rows[7:])) + packer.flush()

    def read(body):
        reply = Reply(body, headers=NDJSON | {"Content-Encoding": encoding})
        return records(api(lambda asked: reply).url, attempts=1)

    assert read(start + rest) == read(start + rest + b"\r\n") == rows
    with pytest.raises(Unavailable, match="cut off"):
        read(start)


def test_each_member_of_a_gzip_encoding_is_read_and_a_broken_transfer_is_tried_again(api, waits):
    body = gzip.compress(as_ndjson(ROWS[:3])) + gzip.compress(as_ndjson(ROWS[3:]))
    headers = NDJSON | {"Content-Encoding": "gzip"}
    cut = Reply(body[:-30], headers=headers)
    broken = Reply(body[:-30], headers=headers | {"Content-Length": str(len(body))})
    assert records(api(replies(cut, broken, Reply(body, headers=headers))).url) == ROWS
    assert len(waits) == 2


@pytest.mark.parametrize(
    "last",
    [
        Reply(b"Error: quota used up, try again tomorrow\n", headers=CSV),
        Reply(b"Exceeded the daily hits limit", headers=CSV),
        Reply(b"Unauthorized", headers=CSV),
        Reply({"message": "Not found"}),
    ],
)
def test_a_lone_sentence_about_a_failure_is_no_page(api, last):
    server = api(lambda asked: last)
    with pytest.raises(Refused, match="answered with an error"):
        records(server.url)
    assert len(records(server.url, error_fields=[])) == isinstance(last.body, dict)


@pytest.mark.parametrize("said", [{"message": "Rate limit exceeded"}, {"status": "error"}])
@pytest.mark.parametrize("nothing", [None, []])
def test_a_failure_beside_an_empty_list_is_no_last_page(api, said, nothing):
    server = api(lambda asked: Reply({"data": nothing, **said}))
    with pytest.raises(Refused, match="answered with an error"):
        records(server.url, records="data")


def test_nothing_found_beside_an_empty_list_is_an_empty_page(api):
    assert records(api(lambda asked: Reply({"data": [], "message": "Not found"})).url) == []


@pytest.mark.parametrize("text", [b"id,error,tries failed\n", b"error;id", b"No data", b""])
def test_a_header_without_rows_is_an_empty_page(api, text):
    assert records(api(lambda asked: Reply(text, headers=CSV)).url) == []
