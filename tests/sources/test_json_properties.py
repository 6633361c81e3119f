"""What must hold for any JSON records, however they are spelled, chunked or split among loads."""

import json
import random

import pytest

import headrace
from headrace.sources import json_flattener, json_uniform, text
from headrace.sources.json_syntax import JsonStructure

PLAIN = {"a": ['q"]}\\', "é:"], "b": [1, 22], "c": ["x", 3, [], [{"k": 1}], True]}
ODD_VALUES = [
    *["1", "-0.50", "null", '"x"', '":"', '"a\\":"', '"\\ud83d\\ude42\\n"', '"\\ud83d"', '"é"'],
    *['"', '"a"b"', '"\t"', "", "-", " 1", "[]", '[1, "]"]', '[{"k": 1}]', "{}", "01", "1."],
    *["tru", '1, "a": 2', '1}\n{"a": 3', '[{"k": 1, "k": 2}]', "\n1", '1} {"a": 3'],
]
TEMPLATES = ['{"a":%s,"b":{"c":%s}}\n', '{"b": {"é\\":": %s}, "a": %s}\r\n']
ORDERS = [
    '{"id":%d,"lines":[{"a":%s,"b":{"c":1}},{"a":2,"b":{"c":%s}}]}\n',
    '{"id": %d, "lines": [ {"a": %s, "taxes": [{"c": 1}, {"c": %s}]} ], "note": null}\n',
]


def random_value(rng, key, depth=0, empty_objects=False):
    if depth < 2 and rng.random() < 0.5:
        keys = rng.sample("abc", rng.randint(0 if empty_objects else 1, 3))
        return {key: random_value(rng, key, depth + 1, empty_objects) for key in keys}
    return rng.choice([None, *PLAIN[key]])


def shuffled(rng, value):
    if not isinstance(value, dict):
        return value
    return {key: shuffled(rng, value[key]) for key in rng.sample(list(value), len(value))}


def flattened(value, name=""):
    """The model: each value that is not an object or null, by the name of its column."""
    if not isinstance(value, dict):
        return {} if value is None else {name: value}
    return {
        column: cell
        for key, inner in value.items()
        for column, cell in flattened(inner, f"{name}_{key}".lstrip("_")).items()
    }


def stored(pg):
    rows = pg.sql("select jsonb_strip_nulls(to_jsonb(t)) from t order by id")
    return [row for (row,) in rows]


def use_chunks_of(patch, size):
    patch.setattr(text, "CHUNK_BYTES", size)
    patch.setattr(text, "FIRST_CHUNK_BYTES", size)
    patch.setattr(json_flattener, "MAX_BATCH_CELLS", size)


def outcome(pg, content, name, **options):
    """All that a load leaves behind, or the whole text of its refusal."""
    pg.reset()
    try:
        report = pg.load(content, name, max_rejects=99, **options)
    except headrace.Refused as error:
        return str(error)
    query = "select line, record, reason from headrace.rejects where load_id = %s order by 1"
    tables = ["t", *options.get("children", {}).values()]
    rows = [pg.sql(f"select to_jsonb(t)::text from {name} t order by ctid") for name in tables]
    return pg.types(), rows, report.counts, report.lines_skipped, pg.sql(query, report.load_id)


def test_the_split_among_loads_never_changes_the_table(pg, monkeypatch):
    rng, compared, mixed_values = random.Random(1), 0, PLAIN["c"]
    for _ in range(30):
        monkeypatch.setitem(PLAIN, "c", rng.sample(mixed_values, rng.randint(1, 2)))
        records = [
            {"id": rng.randint(1, 4), **{key: random_value(rng, key) for key in "abc"}}
            for _ in range(rng.randint(2, 5))
        ]
        latest = {record["id"]: flattened(record) for record in records}
        pg.reset()
        pg.load(records, mode="merge", key="id")
        whole, types = stored(pg), pg.types()
        assert whole == [
            {
                name: json.dumps(cell) if types[name] == "text" and cell in (3, True) else cell
                for name, cell in latest[key].items()
            }
            for key in sorted(latest)
        ]

        pg.reset()
        cuts = sorted(rng.sample(range(1, len(records)), rng.randint(1, len(records) - 1)))
        try:
            with monkeypatch.context() as patch:
                use_chunks_of(patch, rng.randint(1, 200))
                for start, end in zip([0, *cuts], [*cuts, None], strict=True):
                    part = [shuffled(rng, record) for record in records[start:end]]
                    pg.load(json.dumps(part), f"{start}.json", mode="merge", key="id")
        except headrace.Refused:
            continue  # A column's type was settled by the first load, as 3 does before "x".
        compared += 1
        assert stored(pg) == whole
        assert types.items() <= pg.types().items()
    assert compared > 20


def test_chunk_size_never_changes_the_result(pg, monkeypatch):
    rng = random.Random(2)
    for _ in range(40):
        records = [
            {key: random_value(rng, key, empty_objects=True) for key in rng.sample("abc", 2)}
            for _ in range(rng.randint(1, 6))
        ]
        document = rng.choice([records, {"data": records}, dict(enumerate(records, 5))])
        content = json.dumps(document, indent=rng.choice([None, 1]))
        whole = outcome(pg, content, "a.json")
        with monkeypatch.context() as patch:
            use_chunks_of(patch, rng.randint(1, 60))
            assert outcome(pg, content, "a.json") == whole, content


def test_the_shortcut_for_uniform_records_changes_nothing(pg, monkeypatch):
    rng, split, taken = random.Random(3), json_uniform.split, []

    def watched_split(group):
        found = split(group)
        taken.append(found is not None)
        return found

    for odd in ODD_VALUES:
        template = rng.choice(TEMPLATES[:1] * 3 + TEMPLATES[1:])
        rows = [("1", "2"), (odd, "2"), ("1", odd), (rng.choice(ODD_VALUES[:4]), "3")]
        content = "".join(template % row for row in rows)
        monkeypatch.setattr(json_uniform, "split", lambda group: None)
        without_shortcut = outcome(pg, content, "a.ndjson")
        with monkeypatch.context() as patch:
            patch.setattr(json_uniform, "split", watched_split)
            assert outcome(pg, content, "a.ndjson") == without_shortcut, content
            use_chunks_of(patch, rng.randint(1, 40))
            assert outcome(pg, content, "a.ndjson") == without_shortcut, content
    assert taken.count(True) > 20
    assert taken.count(False) > 20


@pytest.mark.parametrize(
    ("order", "options"),
    [
        (ORDERS[0], {}),
        (ORDERS[0], {"children": {"lines": "lines"}, "exclude": ["lines.b.c"]}),
        (ORDERS[0], {"children": {"lines": "lines"}, "types": {"lines.b": "jsonb"}}),
        (ORDERS[1], {"children": {"lines": "lines", "lines.taxes": "taxes"}}),
    ],
)
def test_the_shortcut_changes_nothing_in_arrays_of_objects(pg, monkeypatch, order, options):
    others = '{"id":8,"lines":[]}\n{"id":9,"lines":null,"x":1}\n{"id":10}\n'
    for odd in random.Random(4).sample(ODD_VALUES, 6) + ODD_VALUES[:3]:
        content = order % (1, "1", "2") + others + order % (2, "3", odd)
        with_shortcut = outcome(pg, content, "a.ndjson", key="id", **options)
        with monkeypatch.context() as patch:
            patch.setattr(json_uniform, "split", lambda group: None)
            assert outcome(pg, content, "a.ndjson", key="id", **options) == with_shortcut, content


@pytest.mark.parametrize("seed", range(3))
def test_repeated_keys_are_found_as_pythons_decoder_finds_them(seed):
    rng = random.Random(seed)
    keys = ['"a"', '"\\u0061"', '"b"', '"{:\\""', '"\\\\"', '""']

    def value(depth):
        members = range(rng.randint(0, 3) if depth < 4 else 0)
        return rng.choice(
            [
                lambda: rng.choice([*keys, "1"]),
                lambda: f"[{','.join(value(depth + 1) for _ in members)}]",
                lambda: (
                    "{" + ",".join(f"{rng.choice(keys)} :{value(depth + 1)}" for _ in members) + "}"
                ),
            ]
        )()

    for _ in range(300):
        content, repeats = value(0), []
        json.loads(
            content,
            object_pairs_hook=lambda pairs, repeats=repeats: repeats.append(
                len(pairs) - len(dict(pairs))
            ),
        )
        assert len(JsonStructure(content.encode()).repeated_keys()) == sum(repeats), content
