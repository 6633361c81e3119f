"""The Loads page as a reader sees it.

The tests leave screenshots in their temporary folders; `--basetemp` says where.
"""

import re
from urllib.parse import unquote

import psycopg
import pytest
from loads_site import LONG_NAME, ODD_TABLE, PHONE_ROW, RUN, SCRIPT

from support import examples
from support.waiting import wait_for

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
expect.set_options(timeout=60_000)

pytestmark = pytest.mark.slow
needs_examples = pytest.mark.skipif(not examples.ARE_PRESENT, reason="needs the example DAGs")
FINANCE = "/plugin/loads/headrace/?conn=finance"


def row_of(page, table):
    return page.get_by_role("row").filter(
        has=page.get_by_role("link", name=f"public.{table}", exact=True)
    )


def listed(page):
    return page.locator("tbody a.name")


def tile(page, label):
    return page.locator("a.tile", has_text=label)


def expect_failed(tab, page, table, reason, dag_id):
    """The table shows as failed, and its link leads to a run whose own tab gives the reason too."""
    tab.goto("/plugin/loads")
    row = row_of(page, table)
    expect(row.locator(".badge")).to_have_text("Failed")
    expect(row).to_contain_text(reason)
    row.get_by_role("link", name=dag_id, exact=True).click()
    tab.get_by_role("link", name="Rendered Templates").wait_for()
    tab.goto(tab.url.partition("/tasks/")[0] + "/plugin/run-loads")
    expect(row_of(page, table)).to_contain_text(reason)


def first_run(airflow, dag_id):
    """Unpause a DAG that then runs at once, and wait for the end of that run."""
    airflow.unpause(dag_id)
    runs = wait_for(lambda: airflow.api("GET", f"/dags/{dag_id}/dagRuns")["dag_runs"], "a run", 60)
    return airflow.wait(dag_id, runs[0]["dag_run_id"])


def test_a_reader_finds_a_rejected_row_in_the_browser(site, tab, page):
    tab.goto("/")
    requested = []
    tab.on("request", requested.append)
    tab.get_by_role("link", name="Loads").click()
    page.get_by_role("link", name="public.orders").click()
    page.get_by_role("table").get_by_role("link", name=f"#{site.orders}").click()

    row = page.get_by_role("row").filter(has_text=f"2,{SCRIPT}")
    cells = row.get_by_role("cell")
    assert [cells.nth(n).inner_text().strip() for n in (0, 1, 3)] == ["3", "n", f"2,{SCRIPT}"]
    assert tab.evaluate("window.ran") is None
    assert page.locator("time").get_attribute("title").endswith("(Asia/Tokyo)")
    by_page = [request.url for request in requested if request.frame != tab.main_frame]
    assert {url.rpartition("/")[0] for url in by_page} == {f"{site.airflow.url}/headrace"}

    with tab.expect_download() as download:
        page.get_by_role("link", name="Download with reasons").click()
    assert SCRIPT in download.value.path().read_text()

    page.get_by_role("link", name=f"shop / {RUN} / load").click()
    tab.get_by_role("link", name="Rendered Templates").wait_for()  # Airflow's view of a task.
    assert unquote(tab.url) == f"{site.airflow.url}/dags/shop/runs/{RUN}/tasks/load"


def test_a_replace_whose_file_is_missing(site, tab, page, look):
    assert site.airflow.run("prices").state == "success"
    (site.folder / "prices.csv").unlink()
    assert site.airflow.run("prices").state == "failed"
    expect_failed(tab, page, "prices", "prices.csv", "prices")
    look("run")


def test_a_pipeline_that_got_a_typo(site, tab, page, look):
    assert first_run(site.airflow, "stock").state == "failed"
    mistake = "line 3: There is no setting `shedule`"
    expect_failed(tab, page, "stock", f"stock.yaml, {mistake}", "stock")
    look("run")
    tab.goto("/dags")
    expect(tab.get_by_role("link", name=f"stock (broken: {mistake}")).to_be_visible()


@needs_examples
def test_a_dag_that_fails_before_its_load(site, tab, page):
    run = site.airflow.run("weather_etl_pipeline")
    assert run.tasks["extract"] == "failed"
    expect_failed(tab, page, "weather_data", "weather_places is not valid", "weather_etl_pipeline")


@needs_examples
def test_an_age_of_forty_fails_at_once(site, tab, page, look):
    (file := site.folder / "people.csv").write_text("id,name,age\n1,Ada,36\n2,Grace,forty\n")
    assert first_run(site.airflow, "csv_to_postgres_dag").state == "success"
    run = site.airflow.run("csv_to_postgres_dag", {"file": str(file)})
    assert (run.tasks["load_csv"], run.tries["load_csv"]) == ("failed", 1)
    with psycopg.connect(site.dsn) as connection:
        assert connection.execute("select count(*) from sample_table").fetchone() == (10,)
    tab.goto("/plugin/loads")
    expect(row_of(page, "sample_table")).to_contain_text('line 3, column "age"')
    look("failures")


def test_an_empty_watched_folder_shows_as_nothing_new(site, tab, page):
    assert site.airflow.run("watcher").tasks == {"load": "skipped"}
    tab.goto("/plugin/loads")
    expect(row_of(page, "dropped_files").locator(".badge")).to_have_text("Nothing new")
    page.get_by_role("link", name="public.dropped_files").click()
    expect(page.get_by_text("No run has found anything to load yet.")).to_be_visible()


def test_late_tables_are_on_the_first_page_and_counted(tab, page, look):
    tab.goto(FINANCE)
    expect(row_of(page, "visits")).to_contain_text("No load for 9 days")
    expect(row_of(page, "yields")).to_contain_text("By its schedule, a load was due 8 days ago")
    expect(tile(page, "Late")).to_have_text("Late 2")
    look("overview")
    tile(page, "Late").click()
    expect(listed(page)).to_have_text(["public.visits", "public.yields"])
    expect(page.locator(".badge")).to_have_text(["Late", "Late"])


def test_a_small_load_is_marked_and_its_bar_is_short(tab, page, look):
    tab.goto(FINANCE)
    expect(row_of(page, "customers")).to_contain_text("Few rows")
    expect(row_of(page, "customers")).to_contain_text("40 rows, where 1,000 are usual")
    page.get_by_role("link", name="public.customers").click()
    bars = page.get_by_role("group", name="Rows", exact=True).locator("rect:not(.slot)")
    expect(bars).to_have_count(21)
    assert [bars.nth(n).get_attribute("height") for n in (19, 20)] == ["100.0%", "4.0%"]
    look("table")
    page.get_by_role("table").get_by_role("link", name="#").first.click()
    expect(page.get_by_text("This load read 40 rows, where 1,000 are usual.")).to_be_visible()


def test_a_watched_folder_shows_its_real_loads(tab, page, look):
    tab.goto(FINANCE + "&q=invoices")
    expect(page.locator(".strip rect")).to_have_class(["loaded"] * 3)
    page.get_by_role("link", name="public.invoices").click()
    expect(page.locator(".chart rect.inserted")).to_have_count(3)
    expect(page.locator("tbody .badge")).to_have_text(["Loaded"] * 3)
    look("table")
    page.get_by_role("link", name="Nothing new").click()
    expect(page.locator("tbody .badge")).to_have_text(["Nothing new"] * 50)


def test_back_goes_to_the_previous_view(tab, page):
    def expect_search():
        expect(listed(page)).to_have_text(["public.customers"])
        expect(page.get_by_role("searchbox")).to_have_value("cust")

    tab.goto(FINANCE)
    page.get_by_role("searchbox").fill("cust")
    page.get_by_role("searchbox").press("Enter")
    expect_search()
    page.get_by_role("link", name="public.customers").click()
    title = page.get_by_role("heading", level=1)
    expect(title).to_have_text("Loads / public.customers")
    tab.reload()
    expect(title).to_have_text("Loads / public.customers")
    tab.go_back()
    expect_search()
    tab.go_forward()
    expect(title).to_have_text("Loads / public.customers")

    page.get_by_role("table").get_by_role("link", name="shop").first.click()
    tab.get_by_role("link", name="Rendered Templates").wait_for()
    tab.go_back()
    expect(title).to_have_text("Loads / public.customers")
    tab.go_back()
    expect_search()
    tab.go_back()
    expect(listed(page)).to_have_count(50)


def test_the_menu_item_leads_to_the_overview(tab, page):
    tab.goto("/plugin/loads")
    title = page.get_by_role("heading", level=1)
    page.get_by_role("link", name="public.orders").click()
    expect(title).to_have_text("Loads / public.orders")
    tab.get_by_role("link", name="Loads").click()
    expect(tile(page, "Tables")).to_be_visible()
    tab.go_back()
    expect(title).to_have_text("Loads / public.orders")


def test_a_dags_tab_keeps_its_view_through_a_reload(tab, page, look):
    tab.goto("/dags/shop/plugin/dag-loads")
    title = page.get_by_role("heading", level=1)
    page.get_by_role("link", name=".".join(ODD_TABLE)).click()
    expect(title).to_have_text("Loads / " + ".".join(ODD_TABLE))
    tab.reload()
    expect(title).to_have_text("Loads / " + ".".join(ODD_TABLE))
    look("tab")
    tab.go_back()
    expect(page.get_by_text("Loads by shop")).to_be_visible()


def test_a_row_that_looks_like_a_formula_downloads_as_text(site, tab, page):
    tab.goto(f"/plugin/loads/headrace/load?id={site.phones}")
    with tab.expect_download() as download:
        page.get_by_role("link", name="Download to correct").click()
    assert download.value.suggested_filename == f"load-{site.phones}-rows-1.txt"
    assert download.value.path().read_text() == f"n,phone\n{PHONE_ROW}\n"


def test_what_matters_stays_in_view_at_any_width(tab, page, look):
    tab.goto(FINANCE)
    row = row_of(page, LONG_NAME)
    assert len(LONG_NAME) == 63
    for width in (1280, 1000, 700):
        tab.set_viewport_size({"width": width, "height": 900})
        for part in (".name", ".badge", ".clamped", ".strip"):
            expect(row.locator(part)).to_be_in_viewport(ratio=0.99)
        assert row.locator(".clamped").bounding_box()["width"] > 120
        look(f"tables-{width}")
    page.get_by_role("link", name="All loads").click()
    page.get_by_role("navigation", name="Show").get_by_role("link", name="Rows rejected").click()
    expect(page.locator("tbody .badge")).to_have_text(["Rows rejected"] * 20)
    expect(page.locator(".clamped").first).to_be_in_viewport(ratio=0.99)
    look("loads-700")


def test_tiles_follow_the_search_and_columns_sort(tab, page):
    tab.goto(FINANCE + "&q=re")
    expect(tile(page, "Matching tables")).to_have_text("Matching tables 2")
    tile(page, "Failed").click()
    expect(listed(page)).to_have_text(["public.refunds"])
    tile(page, "Matching tables").click()
    expect(listed(page)).to_have_text(["public.refunds", f"public.{LONG_NAME}"])
    page.get_by_role("link", name="Latest result").click()
    expect(listed(page)).to_have_text([f"public.{LONG_NAME}", "public.refunds"])
    page.get_by_role("link", name="Latest result").click()
    expect(listed(page)).to_have_text(["public.refunds", f"public.{LONG_NAME}"])


def test_child_tables_and_failed_checks_show_and_temporary_tables_do_not(admin, tab, page, look):
    for route in ("/", "/loads"):
        assert "_tmp_" not in admin(route, conn="finance", sort="table").text
    tab.goto(FINANCE + "&q=lines")
    expect(listed(page)).to_have_text(["public.sales", "public.sales_lines"])
    look("family")
    row_of(page, "sales").locator(".badge").click()
    expect(page.locator(".facts")).to_contain_text(re.compile(r"sales_lines #\d+\s+3,000 inserted"))
    tab.goto(FINANCE)
    expect(row_of(page, "refunds")).to_contain_text("Check failed: amount >= 0")
    page.get_by_role("link", name="public.refunds").click()
    expect(page.get_by_role("alert")).to_contain_text("Check failed: amount >= 0")
    look("check")


def test_one_database_that_is_down_spares_the_other(site, tab, page, look):
    connections = page.get_by_role("navigation", name="Connection")
    site.finance.stop()
    try:
        tab.goto(FINANCE)
        expect(page.get_by_role("heading", name="The ledger could not be read")).to_be_visible()
        look("down")
        connections.get_by_role("link", name="postgres_default").click()
        expect(row_of(page, "orders")).to_be_visible()
    finally:
        site.finance.start()
    connections.get_by_role("link", name="finance").click()
    expect(row_of(page, "visits")).to_be_visible()
