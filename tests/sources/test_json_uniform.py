"""The shortcut may give up, but whatever it returns must be what Python's decoder finds."""

import json
import random
from itertools import islice

import pytest

from headrace.batch import Place
from headrace.sources import json_uniform
from headrace.sources.json_group import RecordGroup
from headrace.sources.json_records import RecordChunk

PLAIN = [1, -2.5, None, True, "x", "é\n", 'a"b\\', "[", "}]", "", [], [1, "]"], {}]
STRAY = [*(bytes([byte]) for byte in b'"\\,:[]{} \r\n\t0e-n'), b'":', b'","', b"", b"\\ud83d"]


def split(lines):
    return json_uniform.split(RecordGroup([RecordChunk(Place("a", 1), lines)]))


def random_records(rng):
    values = rng.sample(PLAIN, 3)

    def array(element):
        return rng.choice([None, [], *([element() for _ in range(n)] for n in (1, 2, 3))])

    def tax():
        return {"rate": rng.choice(values)}

    def line():
        return {"id": rng.choice(values), "item": {"sku": rng.choice(values)}, "taxes": array(tax)}

    def record():
        user = rng.choice([None, {"id": rng.choice(values)}])
        members = {"id": 1, "user": user, "lines": array(line), "fees": array(tax), "note": "n"}
        return dict(rng.choice([members.items(), islice(members.items(), rng.randint(1, 4))]))

    return [record() for _ in range(rng.randint(1, 5))]


def decoded_strictly(text):
    """Objects become tuples of pairs, and anything that Headrace would reject raises."""

    def pairs(members):
        assert len(dict(members)) == len(members)
        return tuple(members)

    value = json.loads(text, object_pairs_hook=pairs, parse_float=str, parse_constant=pytest.fail)
    json.dumps(value, ensure_ascii=False).encode()  # This fails on half of a surrogate pair.
    return value


def leaves(value, path=()):
    if isinstance(value, tuple) and value:
        return {
            at: leaf for key, inner in value for at, leaf in leaves(inner, (*path, key)).items()
        }
    return {path: value}


def assert_same(by_path, objects):
    found = [{} for _ in objects]
    for path, (rows, cells) in by_path.items():
        values = list(map(decoded_strictly, cells.spelled().to_pylist()))
        assert list(rows) == sorted(set(rows))
        for row, value in zip(rows, values, strict=True):
            found[row][path] = value
        if cells.elements:
            lists = [value for value in values if value is not None]
            assert list(cells.elements.lengths) == list(map(len, lists))
            assert_same(cells.elements.values, [element for each in lists for element in each])
    assert found == list(map(leaves, objects))


@pytest.mark.parametrize("seed", range(3))
def test_damaged_records_are_never_misread(seed):
    rng, outcomes = random.Random(seed), []
    for _ in range(40):
        separators = rng.choice([(",", ":"), (", ", ": ")])
        lines = [json.dumps(each, separators=separators) + "\n" for each in random_records(rng)]
        whole = "".join(lines).encode()
        for damage in range(25):
            at = rng.randrange(len(whole))
            data = whole[:at] + rng.choice(STRAY) + whole[at + rng.randint(0, 2) :]
            data = data if damage else whole
            outcomes.append((bool(damage), bool(by_path := split(data))))
            if by_path:
                assert_same(by_path, list(map(decoded_strictly, data.splitlines())))
    assert outcomes.count((False, True)) > 30
    assert outcomes.count((True, True)) > 30
    assert outcomes.count((True, False)) > 300


def test_optional_keys_and_arrays_of_objects_need_no_decoding():
    by_path = split(
        b'{"id":1,"lines":[{"n":1},{"n":2}]}\n'
        b'{"id":2,"lines":null,"note":";-]"}\n'
        b'{"id":3,"lines":[],"gift":true}\n'
        b'{"id":4,"lines":[{"n":3}]}'
    )
    assert {path: list(values.rows) for path, values in by_path.items()} == {
        ("id",): [0, 1, 2, 3],
        ("lines",): [0, 1, 2, 3],
        ("note",): [1],
        ("gift",): [2],
    }
    elements = by_path["lines",].cells.elements
    assert list(elements.lengths) == [2, 0, 1]
    assert elements.values["n",].cells.spelled().to_pylist() == ["1", "2", "3"]


@pytest.mark.parametrize(
    "lines",
    [b'[{"n":1},5,{"n":2}]', b'[{"n":1},{"n":2},5]', b'[{"n":1},{}]', b'[{"n":1,"n":2}]'],
)
def test_an_array_with_anything_but_objects_of_one_form_is_left_to_the_decoder(lines):
    assert split(b'{"lines":%b}\n' % lines) is None
    assert split(b'{"lines":[{"n":1},{"n":2},{"n":3}]}\n{"lines":%b}\n' % lines) is None
