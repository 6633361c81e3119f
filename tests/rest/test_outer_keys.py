import json

import pytest

from headrace.rest.body import decode_one_level
from headrace.rest.outer_keys import OuterKeys

KEYS = OuterKeys(("@odata.count", "data", "meta"), "data")


@pytest.mark.parametrize(
    "body",
    [
        b'{"@odata.count": 2.50, "data": [ {"a": 1.0} , {"a": 2} ], "meta": {"b": 1, "b": 2}}',
        b'{"meta": null, "data": []}',
    ],
)
def test_one_pass_finds_what_two_would(body):
    members, records = KEYS.decode(body)
    expected = decode_one_level(body)
    assert (
        records == decode_one_level(expected.pop("data")) == decode_one_level(members.pop("data"))
    )
    assert members == expected


@pytest.mark.parametrize(
    "body", [b'{"data": [], "error": 1}', b'{"data": null}', b"{}", b"[]", b'{"data": [1,]}']
)
def test_any_other_body_is_left_to_the_usual_reading(body):
    assert KEYS.decode(body) is None


def test_so_is_a_key_that_cannot_name_a_field():
    body = json.dumps({'a"': 1, "data": []}).encode()
    assert OuterKeys(('a"', "data"), "data").decode(body) is None
