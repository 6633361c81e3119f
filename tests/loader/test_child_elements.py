"""The elements of a child array are checked like records, and sent in turns with their parents."""

import json

import pytest

from headrace.loader import writing
from headrace.postgres import wire

FAMILY = {"key": "id", "children": {"lines": "lines", "lines.taxes": "taxes"}}
GOOD = '{"id": 1, "lines": [{"sku": "a", "taxes": [{"rate": 1}]}]}\n'


@pytest.mark.parametrize(
    "lines",
    [
        '[{"sku": "b"}, {"sku": "c", "sku": "d"}]',
        '[{"sku": "b", "taxes": [{"rate": 2, "rate": 3}]}]',
        '[{"sku": "b", "tags": [{"rate": 2, "r\\u0061te": 3}]}]',
        '[[{"sku": "b", "sku": "c"}]]',
        '{"data": [{"sku": "b"}], "data": []}',
    ],
)
def test_a_repeated_key_in_an_element_rejects_its_parent(pg, lines):
    content = f'{GOOD}{{"id": 2, "lines": {lines}}}\n{GOOD.replace("1", "3")}'
    message = pg.refusal(content, "a.ndjson", **FAMILY)
    assert "line 2" in message
    assert "appears twice" in message
    assert pg.load(content, "a.ndjson", max_rejects=1, **FAMILY).rows_rejected == 1
    assert pg.sql("select parent_id, position, sku from lines") == [(1, 1, "a"), (3, 1, "a")]
    assert pg.sql("select parent_id, rate from taxes") == [(1, 1), (3, 3)]


def test_a_repeated_key_in_a_csv_cell_rejects_its_row(pg):
    content = 'id,lines\n1,"[{""sku"": 1}]"\n2,"[{""sku"": 2, ""sku"": 3}]"\n'
    pg.load(content, key="id", children={"lines": "lines"}, max_rejects=1)
    assert pg.sql("select line from headrace.rejects") == [(3,)]
    assert pg.sql("table lines") == [(1, 1, 1)]


@pytest.mark.parametrize(
    ("record", "options"),
    [
        ('"lines": [], "Lines": [{"n": 1, "n": 2}]', {"children": {"lines": "lines"}}),
        ('"a.b": [{"n": 1, "n": 2}], "a": {"b": []}', {"children": {"a.b": "lines"}}),
        (
            '"a.b": [], "a": {"b": [{"n": 1, "n": 2}]}',
            {"children": {"a.b": "lines"}, "rename": {"a.b": "flat"}},
        ),
        (
            '"new": [], "lines": [{"n": 1, "n": 2}]',
            {"children": {"lines": "lines"}, "rename": {"new": "lines", "lines": "old"}},
        ),
    ],
)
def test_an_array_beside_a_child_array_is_still_checked(pg, record, options):
    content = f'{{"id": 1, {record}}}\n'
    assert "appears twice" in pg.refusal(content, "a.ndjson", key="id", **options)


def test_an_element_that_is_too_deep_names_its_parents_line(pg):
    content = f'{GOOD}{{"id": 2, "lines": [1, 2, 3, {"[" * 150}{"]" * 150}]}}\n'
    assert "line 2: the JSON is nested" in pg.refusal(content, "a.ndjson", **FAMILY)


def test_elements_may_span_lines(pg):
    orders = [{"id": n, "lines": [{"sku": "a\nb"}, {"sku": "c"}]} for n in (1, 2)]
    pg.load(json.dumps(orders, indent=2).replace("\n", "\r\n"), "a.json", **FAMILY)
    assert pg.sql("select sku from lines") == [("a\nb",), ("c",)] * 2


@pytest.fixture
def orders(monkeypatch, small_chunks):
    monkeypatch.setattr(writing, "_SHARE_FOR_ROUND_TRIPS", 1e9)  # Every batch ends a turn.
    records = [{"id": n, "next": n + 1, "lines": [{"sku": n}] * (n % 3)} for n in range(60)]
    records[-1]["next"] = None
    return "\n".join(map(json.dumps, records))


@pytest.mark.parametrize("mode", ["append", "replace", "merge"])
def test_tables_that_take_turns_get_every_row_once(pg, orders, mode):
    for _ in range(1 if mode == "append" else 2):
        pg.load(orders, "a.ndjson", mode=mode, key="id", children={"lines": "lines"})
    assert pg.sql("select id from t order by 1") == [(n,) for n in range(60)]
    expected = [(n, position + 1, n) for n in range(60) for position in range(n % 3)]
    assert pg.sql("table lines order by 1, 2") == expected


def test_a_foreign_key_may_point_to_a_later_row(pg, orders):
    pg.sql("create table t (id int primary key, next int references t)")
    assert pg.load(orders, "a.ndjson", key="id", children={"lines": "lines"}).rows_inserted == 60


@pytest.mark.parametrize("cell", ["[1\n2]", '[""a\nb""]', "[1 2]", "[01]"])
def test_broken_json_in_a_csv_cell_is_never_mended(pg, cell):
    content = f'id,lines\n1,"[3,\n4]"\n2,"{cell}"\n'
    pg.load(content, key="id", children={"lines": "lines"}, max_rejects=1)
    assert pg.sql("table lines") == [(1, 1, 3), (1, 2, 4)]
    assert "line 2" in pg.refusal(
        f'id,lines\n2,"{cell}"\n', "b.csv", key="id", children={"lines": "lines"}
    )


def test_elements_with_few_of_many_keys_come_in_batches_of_limited_cells(pg, monkeypatch):
    monkeypatch.setattr("headrace.sources.json_flattener._MAX_CHILD_CELLS", 5000)
    cells, send = [], wire.encode

    def noting_cells(columns):
        cells.append(len(columns) * len(columns[0][0]))
        return send(columns)

    monkeypatch.setattr(wire, "encode", noting_cells)
    records = [{"id": n, "lines": [{f"k{n % 50}": n}] * 4} for n in range(500)]
    report = pg.load(records, key="id", children={"lines": "lines"})
    assert report.children[0].rows_inserted == 2000
    assert max(cells) < 6000
