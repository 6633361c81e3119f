"""Recorded responses of real APIs, against what the standard library reads in them."""

import json
from decimal import Decimal

import pytest

from headrace import HeadraceError
from rest.api_server import Reply, fetch, records

ERRORS = [
    ("openmeteo_bare_nan.txt", 200, "other than whole JSON"),
    ("openmeteo_error_400_variable.json", 400, "status 400.*invalid String value"),
    ("owm_error_401.json", 401, "status 401.*Invalid API key"),
    ("owm_error_404_in_http_200.json", 200, 'answered with an error.*"404"'),
]


@pytest.fixture
def recordings(shared):
    return {path.name: path.read_bytes() for path in (shared / "recorded-responses").iterdir()}


def test_weather_arrives_with_every_digit(api, recordings):
    server = api(lambda asked: recordings[asked.path[1:]])
    failing = {name for name, _, _ in ERRORS}
    names = [name for name in recordings.keys() - failing if name.startswith(("owm", "openmeteo"))]
    assert len(names) >= 15
    for name in names:
        expected = json.loads(recordings[name], parse_float=Decimal)
        lines = fetch(server.url, path=name)[0].splitlines()
        found = [json.loads(line, parse_float=Decimal) for line in lines]
        assert found == (expected if isinstance(expected, list) else [expected]), name


@pytest.mark.parametrize(("name", "status", "message"), ERRORS)
def test_an_error_is_never_a_record(api, recordings, name, status, message):
    with pytest.raises(HeadraceError, match=message):
        records(api(lambda asked: Reply(recordings[name], status)).url)


def test_the_limit_that_a_cat_fact_link_drops_is_put_back(api, recordings):
    first = json.loads(recordings["catfact_facts_page1_limit5_2020.json"])
    first["next_page_url"] = first["next_page_url"].removeprefix("https://catfact.ninja")
    server = api(lambda a: first if a.page == 1 else {"data": []})
    pagination = {"type": "next_url", "path": "next_page_url"}
    with pytest.raises(HeadraceError, match="declared 332 records, but only 5"):
        records(server.url, params={"limit": 5}, records="data", pagination=pagination)
    assert server.asked[1].target == "/facts?page=2&limit=5"
