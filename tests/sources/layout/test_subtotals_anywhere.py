"""Subtotals far from both ends of a table, and the rows of data that resemble them."""

import random

import pyarrow as pa
import pytest

from headrace.sources.csv_reader import _CsvTable
from headrace.sources.layout.label_search import _rows_with_total_words
from support.advice import advice

SHOPS = ("shop,town,cost\n", "Ada,Oslo,1.50\nLin,Rome,2.50\n" * 100)
DAYS = ("day,shop,cost\n", "2026-01-01,Ada,1.50\n2026-01-02,Lin,2.50\n" * 100)
PAIRS = ("shop,cost\n", "Ada,1.50\nLin,2.50\n" * 100)
ORDERS = ("id,shop,town,cost\n", "1,Ada,Oslo,1.50\n2,Lin,Rome,2.50\n" * 100)


def around(table, rows):
    header, body = table
    return f"{header}{body}{rows}\n{body}"


@pytest.mark.parametrize(
    ("table", "row"),
    [
        (SHOPS, "Subtotal,,1234.50"),
        (SHOPS, "Total North,,99"),
        (SHOPS, "North Total,,99"),
        (SHOPS, 'SUB-TOTAL,"",5'),
        (SHOPS, "Subtotal,-,5"),
        (SHOPS, "** Total **,,5"),
        (SHOPS, "Sum,,5"),
        (SHOPS, "Итого,,5"),
        (SHOPS, "小计,,5"),
        (SHOPS, "North,Subtotal,5"),
        (DAYS, ",Total North,9"),
        (PAIRS, "Subtotal,7"),
        (PAIRS, "Total North,400.00"),
        (ORDERS, ",,Subtotal,7"),
        (ORDERS, "1,Subtotal,-,7"),
        (("area,shop,town,cost\n", "N,Ada,Oslo,2\n" * 200), "N,Total,,400"),
    ],
)
def test_a_subtotal_in_the_middle_is_refused_and_the_advice_gives_the_table(pg, table, row):
    content = around(table, row)
    message = pg.refusal(content)
    assert "line 202: this" in message
    assert pg.load(content, **advice(message)).rows_inserted == 400


def test_a_subtotal_is_found_in_one_of_several_files(pg):
    pg.file(around(SHOPS, "Bo,Bern,5"), "a.csv")
    pg.file(around(SHOPS, "Subtotal,,5"), "b.csv")
    assert "b.csv, line 202" in pg.refusal(pg.folder / "*.csv")


def test_a_subtotal_is_found_in_a_later_chunk_and_can_be_kept(pg, small_chunks):
    content = around(SHOPS, "Subtotal,,5")
    assert "line 202: this looks like a total" in pg.refusal(content)
    assert pg.load(content, total_rows="keep").rows_inserted == 401


@pytest.mark.parametrize(
    ("table", "rows"),
    [
        (SHOPS, "Total Wine,,5\nBo,,4"),
        (PAIRS, "Total Wine,7"),
        (PAIRS, "Total,7"),
        (ORDERS, "7,Total Wine,,9"),
        (ORDERS, "7,Total,,9"),
        (SHOPS, "Total Care,,2"),
        (SHOPS, "Colgate Total,,2.50"),
        (SHOPS, "Total protein,,2\nAda,Oslo,1\nTotal protein,,1.70"),
        (("film,year,mark\n", "Up,2009,8\nJaws,1975,7\n" * 100), "Total Recall,1990,"),
    ],
)
def test_a_company_in_the_middle_is_data(pg, table, rows):
    assert pg.load(around(table, rows)).rows_inserted == 401 + rows.count("\n")


@pytest.mark.parametrize(
    ("table", "row"),
    [
        (SHOPS, "Total Wine,Oslo,5"),
        (SHOPS, "Totally Nuts,,5"),
        (SHOPS, "Subway,,5"),
        (DAYS, "2026-01-01,Total,9"),
    ],
)
def test_a_company_with_its_details_costs_no_second_reading(pg, monkeypatch, table, row):
    monkeypatch.delattr(_CsvTable, "find_extra_rows")
    assert pg.load(around(table, row)).rows_inserted == 401


def test_the_quick_search_finds_a_label_wherever_it_lies(monkeypatch):
    monkeypatch.setattr("headrace.sources.layout.label_search._ROWS_AT_ONCE", 100)
    rng, labels = random.Random(1), ["Sum", "Total", "North total:", "SUBTOTAL 3", "합계"]
    for _ in range(300):
        cells = rng.choices([*labels, None, "", "a", "Ada", "Summer"], k=rng.choice([2, 5, 900]))
        found = _rows_with_total_words(pa.array(cells, pa.string()).slice(1))
        assert set(found) == {row for row, cell in enumerate(cells[1:]) if cell in labels}


VENDORS = "vendor,town,amt\nAda,Oslo,10\nLin,Rome,20\n"


@pytest.mark.parametrize(
    "content",
    [
        VENDORS + "Total Wine,,30\n",
        VENDORS + "Total wine,,30\n",
        VENDORS + "Garage Total,,30\n",
        "vendor,town,amt\nTotal Wine,,30\nAda,Oslo,10\nLin,Rome,20\n",
        "vendor,town,amt\n" + "Ada,Oslo,2\n" * 15 + "Total Wine,,30\n",
    ],
)
def test_a_company_whose_figure_is_the_sum_is_not_skipped_unasked(pg, content):
    rows = content.count("\n") - 1
    assert pg.load(content, **advice(pg.refusal(content))).rows_inserted == rows - 1
    pg.reset()
    assert pg.load(content, total_rows="keep").rows_inserted == rows


def test_one_sum_does_not_let_skip_take_a_company(pg):
    assert "do not prove" in pg.refusal(VENDORS + "Total Wine,,30\n", total_rows="skip")


@pytest.mark.parametrize("label", ["Total", "Total Sales", "Grand Total", "Total Q1", "2026 total"])
def test_a_label_that_no_company_has_is_still_skipped(pg, label):
    assert pg.load(f"{VENDORS}{label},,30\n").rows_inserted == 2


@pytest.mark.parametrize("label", ["Copyright fees", "Generated Photos"])
def test_an_amount_is_not_skipped_for_a_label_that_starts_like_a_note(pg, label):
    assert pg.load(f"{VENDORS}{label},,5\nSource: the till\n").rows_inserted == 3
