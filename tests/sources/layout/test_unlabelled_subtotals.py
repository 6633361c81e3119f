"""Subtotals that have no label, and the rows of data that only lack their name."""

import csv
import io
import random

import pytest

from headrace.sources.csv_reader import _CsvTable
from support.advice import advice

HEADER = "area,item,cost\n"
NORTH, SOUTH = "N,a,10.5\nN,b,20.25\n", "S,c,5.00\nS,d,6.50\n"
REPORTS = [
    f"{HEADER}{NORTH},,30.75\n{SOUTH},,11.50\n",
    f"{HEADER}{NORTH},,30.75\n{SOUTH}",
    f"{HEADER}{NORTH},,30.75\n\n{SOUTH},,11.50\n,,42.25\n",
    f"{HEADER}{NORTH},,30.75\n{SOUTH},,11.50\nTotal,,42.25\n",
    f'{HEADER}{NORTH}"","","30.75"\n{SOUTH}',
    f"{HEADER}{NORTH},,30.76\n{SOUTH}",
    f"{HEADER}{NORTH},,30.75\n{SOUTH}".replace(",", ";").replace(".", ","),
    f"{HEADER}N,a,1\nN,b,2\n,,3\nS,c,4\nS,d,5\n,,9\n",
    "item,units,price,cost\na,1,2,2\nb,2,3,6\n,3,,8\nc,1,2,2\nd,1,4,4\n",
    "id,item,cost\n1,a,10.5\n2,b,20.25\n,,30.75\n3,c,5.00\n4,d,6.50\n",
]


@pytest.mark.parametrize("content", REPORTS)
def test_they_are_refused_and_the_advice_gives_the_table(pg, content):
    message = pg.refusal(content)
    assert "line 4: this has no label, but looks like a subtotal" in message
    assert pg.load(content, **advice(message)).rows_inserted == 4


def test_they_can_be_kept(pg):
    assert pg.load(REPORTS[0], total_rows="keep").rows_inserted == 6


def test_in_a_workbook(pg):
    book = pytest.importorskip("openpyxl").Workbook()
    for number, row in enumerate(csv.reader(io.StringIO(REPORTS[0]))):
        book.active.append([row[0] or None, row[1] or None, float(row[2]) if number else row[2]])
    book.save(path := pg.folder / "report.xlsx")
    assert pg.load(path, **advice(pg.refusal(path))).rows_inserted == 4


def test_a_section_may_span_chunks(pg, small_chunks):
    content = f"{HEADER}{NORTH * 200},,6150\n{SOUTH * 200}"
    assert "line 402: this has no label" in pg.refusal(content)


def test_they_are_found_in_one_of_several_files(pg):
    pg.file(f"{HEADER}{NORTH},,7\n{SOUTH}", "a.csv")
    pg.file(REPORTS[1], "b.csv")
    assert "b.csv, line 4" in pg.refusal(pg.folder / "*.csv")


@pytest.mark.parametrize(
    "rows",
    [
        f"{NORTH},,7.25\n{SOUTH}",
        f"{NORTH},,30.75\n{SOUTH},,3\n{SOUTH}",
        f"{NORTH},c,30.75\n{SOUTH}",
        f"N,a,1\nN,b,2\n,,3\n{SOUTH}",
        f"N,a,110.5\n,,110.5\n{SOUTH}",
        f"N,a,0\nN,b,0\n,,0\nN,a,0\nN,b,0\n,,0\n{SOUTH}",
    ],
)
def test_a_row_that_only_lacks_its_name_is_data(pg, rows):
    assert pg.load(HEADER + rows).rows_inserted == rows.count("\n")


def test_many_nameless_rows_cost_no_search_of_the_file(pg, monkeypatch):
    rng = random.Random(1)
    rows = "".join(f"{rng.choice(['Ada', 'Lin', ''])},{rng.randrange(4)}\n" for _ in range(2000))
    monkeypatch.delattr(_CsvTable, "find_extra_rows")
    named = "Ada,1\nLin,2\n" * 10
    assert pg.load(f"name,visits\n{named}{rows}{named}").rows_inserted == 2040
