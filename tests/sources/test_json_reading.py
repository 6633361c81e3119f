import json

import pytest

from headrace.sources import text

RECORDS = [{"id": 1, "who": {"name": 'A"é'}, "tags": ["x"]}, {"id": 2, "who": None, "tags": []}]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.mark.parametrize(
    ("content", "name", "options"),
    [
        (LINES, "a.ndjson", {}),
        (LINES, "a.json", {}),
        (LINES, "no-suffix", {}),
        ("\n" + LINES.replace("\n", "\r\n \r\n").rstrip(), "a.jsonl", {}),
        (json.dumps(RECORDS), "a.json", {}),
        (json.dumps(RECORDS, indent=2, ensure_ascii=False).encode("utf-16"), "a.json", {}),
        ("\n".join(json.dumps(record, indent=1) for record in RECORDS), "a.json", {}),
        (
            json.dumps({"x": {"b": [0]}, "a": {"s": "]", "b": RECORDS, "z": {}}}),
            "a.json",
            {"records": "a.b"},
        ),
        (
            "\n".join(json.dumps({"data": [r], "n": [1]}) for r in RECORDS),
            "a.jsonl",
            {"records": "data"},
        ),
        (
            json.dumps({"x": {"b": [0]}, "a": {"s": "]", "b": RECORDS}}, indent=1),
            "a.json",
            {"records": "a.b"},
        ),
        (
            "\n".join(json.dumps({"data": r}, indent=1) for r in RECORDS),
            "a.json",
            {"records": "data"},
        ),
        ("\n".join(json.dumps({"data": r}) for r in RECORDS), "a.jsonl", {"records": "data"}),
    ],
)
def test_every_form_of_json_gives_the_same_table(pg, content, name, options):
    pg.load(content, name, **options)
    assert pg.types() == {"id": "bigint", "who_name": "text", "tags": "jsonb"}
    assert pg.rows() == [("1", 'A"é', '["x"]'), ("2", None, "[]")]


@pytest.mark.parametrize(
    ("values", "type_name", "stored"),
    [
        (
            ["1.10", "12345678901234567890.123", "1E2"],
            "numeric",
            ["1.10", "12345678901234567890.123", "100"],
        ),
        (['"12"', '"true"', '"31.01.2024"', '""'], "text", ["12", "true", "31.01.2024", ""]),
        (['"2024-01-02T10:00:00Z"', "null"], "timestamptz", ["2024-01-02 10:00:00+00", None]),
        (["1", '"N/A"'], "bigint", ["1", None]),
        (["1.0", '"x\\\\"', "true"], "text", ["1.0", "x\\", "true"]),
        (['[{"a": 1.10}]', '"x"', "null"], "jsonb", ['[{"a": 1.10}]', '"x"', None]),
        (["{}"], "jsonb", ["{}"]),
    ],
)
def test_json_values_keep_their_meaning(pg, values, type_name, stored):
    pg.load("".join(f'{{"v": {value}}}\n' for value in values), "a.ndjson")
    assert (pg.types(), pg.column()) == ({"v": type_name}, stored)


def test_the_last_record_can_add_a_key_or_change_a_shape(pg, small_chunks):
    records = [{"a": {"b": i}, "n": None, "s": "word"} for i in range(300)]
    pg.load(json.dumps([*records, {"a": 5, "n": {"x": 1}, "s": [1], "late": True}]), "a.json")
    assert " ".join(pg.types()) == "a a_b n_x s late"
    assert " ".join(pg.types().values()) == "bigint bigint bigint jsonb boolean"
    assert pg.rows()[-2:] == [(None, "299", None, '"word"', None), ("5", None, "1", "[1]", "true")]


def test_keys_that_flatten_alike_or_hold_quotes_all_survive(pg):
    pg.load('{"a_b": 1, "a": {"b": 2}, "q\\"": 3, "": 4}', "a.json")
    assert pg.types().keys() == {"a_b", "a_b_2", "q", "column_4"}
    assert pg.rows() == [("1", "2", "3", "4")]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"id": ', "not valid JSON"),
        ('{"id": NaN}', 'invalid character at "NaN'),
        ('{"id": 1},{"id": 2}', "not valid JSON"),
        ('{"id": 1, "s": "\\ud800"}', "not valid JSON"),
        ("[1]", "not a JSON object"),
        ("null", "not a JSON object"),
        ('{"id": 1, "id": 2}', "appears twice"),
        ('{"id": 1, "tags": [[{"k": "a", "\\u006b": "b"}]]}', "appears twice"),
        ('{"id": 1} {"id": 2}', "not valid JSON"),
        ('{"id": 1, "s": "\\u0000"}', "NUL"),
        ('{"id": 1, "j": ["\\u0000"]}', "Unicode"),
    ],
)
def test_a_bad_line_is_a_bad_row(pg, line, reason):
    content = f'{{"id": 1}}\n\n{line}\n{{"id": 3}}\n'
    message = pg.refusal(content, "a.ndjson")
    assert "line 3" in message
    assert reason in message
    assert pg.load(content, "a.ndjson", max_rejects=1).rows_rejected == 1
    assert pg.column(0) == ["1", "3"]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ('[{"a": 1},\n{"a": 2}', {}, "line 2: this is not valid JSON: it ends too soon"),
        ('[{"a": 1},\n\n{"a": 2},]', {}, "line 3"),
        ('[{"a": 1}\n{"a": 2}]', {}, "line 2"),
        ('[{"a": 1}] trailing', {}, "follows the end"),
        ('{"data": [{"a": 1}], "next": ', {"records": "data"}, "ends too soon"),
        ('{"rows": [{"a": 1}]}', {"records": "data"}, '"rows"'),
        ('{"data": [{"a": 1}]}\n{"error": "later"}', {"records": "data"}, "line 2"),
        ('{\n"data": [{"a": 1}]}\n{"error": "later"}', {"records": "data"}, "line 3"),
        ('[{"a": 1}]', {"records": "data"}, "`records`"),
    ],
)
def test_broken_documents_are_refused(pg, content, options, cause):
    assert cause in pg.refusal(content, "a.json", **options)


def test_a_record_of_an_array_is_named_by_its_line(pg, small_chunks):
    pg.sql("create table t (n int)")
    content = json.dumps([{"n": n} for n in [*[1] * 100, "x"]], indent=1)
    assert 'line 302, column "n": "x"' in pg.refusal(content, "a.json")


@pytest.mark.parametrize("size", range(1, 12))
def test_a_line_end_that_two_reads_share_is_counted_once(pg, monkeypatch, size):
    monkeypatch.setattr(text, "CHUNK_BYTES", size)
    monkeypatch.setattr(text, "FIRST_CHUNK_BYTES", size)
    content = '{\r\n"n": 1}\r\n\r\n\r\n' * 3 + '{\r\n"n": 1, "n": 2}'
    assert "line 13" in pg.refusal(content, "a.json")


def test_a_lone_record_with_an_array_of_records_gets_a_note(pg):
    report = pg.load('{"id": 7, "data": [{"a": 1}, {"a": 2}]}', "a.json")
    assert report.rows_inserted == 1
    assert any("`records`" in note for note in report.notes)


def test_the_table_can_keep_an_object_whole(pg):
    pg.sql("create table t (price numeric, payload jsonb)")
    pg.load(
        '{"price": "12.50", "payload": {"a": 1}, "more": {"b": 2}}',
        "a.json",
        types={"more": "jsonb"},
    )
    assert pg.rows() == [("12.50", '{"a": 1}', '{"b": 2}')]


def test_nested_keys_can_be_joined_another_way(pg):
    for _ in range(2):
        pg.load([{"a": {"bC": 1}}], nesting="__")
    assert pg.types() == {"a__b_c": "bigint"}


def test_an_object_that_becomes_null_clears_its_columns(pg):
    pg.load([{"id": 1, "owner": {"name": "Ada"}}], mode="merge", key="id")
    pg.load([{"id": 1, "owner": None}], mode="merge", key="id")
    assert pg.rows() == [("1", None)]


@pytest.mark.parametrize("content", ["[]", "", "\n"])
def test_no_records_create_no_table(pg, content):
    assert pg.load(content, "a.json").status == "skipped"
    assert not pg.types()


def test_a_nul_among_numbers_gets_advice_that_works(pg):
    content = '{"k": 1}\n{"k": "\\u0000"}\n'
    assert "`nul`" in pg.refusal(content, "a.ndjson")
    pg.load(content, "a.ndjson", nul="drop")
    assert pg.column() == ["1", None]
