"""What each route of the Loads page answers, and to whom."""

import csv
import io
import re

import pytest
import requests
from loads_site import ODD_TABLE, SCRIPT

pytestmark = pytest.mark.slow


def linked_loads(response):
    assert response.status_code == 200
    return {int(n) for n in re.findall(r"\./load\?[^\"]*\bid=(\d+)", response.text)}


def test_every_route_refuses_anonymous_callers(site):
    from headrace.airflow.page.app import app

    query = {"id": site.orders, "schema": "public", "name": "orders"}
    assert app.routes
    for route in app.routes:
        assert route.methods == {"GET"}
        url = f"{site.airflow.url}/headrace{route.path}"
        for cookies in ({}, {"_token": "not-a-token"}):
            response = requests.get(url, query, cookies=cookies)
            assert response.status_code in (401, 403), route.path
            assert "orders" not in response.text
            assert "postgres_default" not in response.text


@pytest.mark.parametrize("route", ["/load", "/reasons", "/rows"])
def test_a_load_opens_only_for_those_who_may_read_its_dag(site, admin, clerk, route):
    def statuses(get):
        loads = (site.many, site.payroll, site.by_hand, site.foreign)
        return [get(route, id=load).status_code for load in loads]

    assert statuses(admin) == [200, 200, 200, 404]
    assert statuses(clerk) == [200, 404, 404, 404]


def test_lists_and_charts_leave_out_what_the_reader_may_not_see(site, admin, clerk):
    orders = {"schema": "public", "name": "orders"}
    hidden = {site.payroll, site.by_hand, site.foreign, site.phones}
    for route in ("/", "/loads"):
        assert linked_loads(clerk(route)) & {site.orders, site.many, *hidden} == {
            site.orders,
            site.many,
        }
    assert linked_loads(clerk("/loads", dag="payroll")) == set()
    assert linked_loads(admin("/loads", dag="payroll")) == {site.payroll}
    assert linked_loads(clerk("/table", **orders)) == {site.orders}
    assert "secret_pay" in admin("/table", **orders).text
    assert "secret_pay" not in clerk("/table", **orders).text
    assert ": 1 loads, 0 failed" in clerk("/table", per="week", **orders).text
    assert clerk("/table", schema="public", name="by_hand").status_code == 404


def test_a_failed_load_comes_first_with_its_error(admin):
    page = admin("/").text
    assert page.index("never</a>") < page.index("by_hand</a>")
    (failed,) = linked_loads(admin("/table", schema="public", name="never", show="failed"))
    assert "bad1" in admin("/load", id=failed).text


def test_names_stay_text(admin):
    pages = [admin("/", q="100% &"), admin("/table", schema=ODD_TABLE[0], name=ODD_TABLE[1])]
    for page in pages:
        assert "&lt;img src=x&gt; 100% &amp;&#39;</" in page.text
        assert "<img" not in page.text


def test_rejected_rows_come_a_page_at_a_time(site, admin):
    pages = [admin("/load", id=site.many, page=n).text for n in (1, 2)]
    shown = [re.findall(r"<pre>(\d+),bad", page) for page in pages]
    assert shown == [[str(n) for n in range(1, 51)], [str(n) for n in range(51, 61)]]


def test_downloads_hold_no_formula(site, admin):
    text = admin("/reasons", id=site.orders).content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [(row["line"], row["row"]) for row in rows] == [("3", f"2,{SCRIPT}"), ("4", "3,=1+1")]
    assert not any(cell.startswith("=") for row in rows for cell in row.values())

    for load, ending in ((site.orders, '.txt"'), (site.by_hand, '.csv"')):
        assert admin("/rows", id=load).headers["Content-Disposition"].endswith(ending)
    assert admin("/rows", id=site.by_hand).text == "id,n\n2,x\n"


def test_only_listed_connections_are_read(site, admin, clerk):
    assert admin("/", conn="unlisted").status_code == 404
    assert "No loads yet" in admin("/", conn="empty").text
    assert "There is no Airflow connection" in admin("/", conn="undefined").text
    assert admin("/", conn="broken").status_code == 503
    assert "_missing" in admin("/", conn="broken").text
    assert "_missing" not in clerk("/", conn="broken").text


def test_a_ledger_of_format_1_is_shown(admin):
    assert (
        linked_loads(admin("/", conn="old")) == linked_loads(admin("/loads", conn="old")) == {1, 2}
    )
    assert linked_loads(admin("/table", conn="old", schema="public", name="t")) == {1}
    assert "2;bad" in admin("/load", conn="old", id=1).text


def test_counts_leave_out_what_the_reader_may_not_see(admin, clerk):
    def tiles(get):
        return re.findall(r"<span>([\w ]+)</span> <b>(\d+)</b>", get("/", conn="finance").text)[:2]

    assert tiles(admin) == [("Tables", "69"), ("Failed", "2")]
    assert tiles(clerk) == [("Tables", "8"), ("Failed", "1")]
