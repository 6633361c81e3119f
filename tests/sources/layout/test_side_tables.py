"""Tables that stand side by side, as a summary does beside its data in a sheet."""

from itertools import zip_longest

import openpyxl
import pytest

from support.advice import advice

SALES = "day,amount 2026-01-01,5 2026-01-02,6 2026-01-03,7 2026-01-04,8 2026-01-05,9"
REGIONS = "region,sold North,10 South,25"
PEOPLE = "id,name 1,Ann 2,Bob 3,Cy 4,Di"


def cells(table):
    return [line.split(",") for line in table.split()]


def beside(*tables, gap=1):
    widths = [len(cells(table)[0]) for table in tables]
    return "".join(
        ("," * (gap + 1)).join(
            ",".join(row or [""] * width) for row, width in zip(rows, widths, strict=True)
        )
        + "\n"
        for rows in zip_longest(*map(cells, tables))
    )


@pytest.fixture(params=["csv", "xlsx"])
def saved(request, pg):
    def save(text):
        if request.param == "csv":
            return pg.file(text)
        book = openpyxl.Workbook()
        for line in text.splitlines():
            book.active.append([int(c) if c.isdigit() else c or None for c in line.split(",")])
        book.save(path := pg.folder / "in.xlsx")
        return path

    return save


def options_of(line):
    return {k: v.split(",") if k != "lines" else v for k, v in advice(line).items()}


@pytest.mark.parametrize(
    "tables",
    [
        (SALES, REGIONS),
        (REGIONS, SALES),
        (SALES, REGIONS + " Total,35"),
        (SALES + " Total,35", REGIONS),
        (SALES, REGIONS, PEOPLE),
        (SALES, "item_id,price 7,10 8,25"),
        (PEOPLE, "id,name 7,Oslo 8,Rome 9,Bern 10,Graz"),
    ],
)
@pytest.mark.parametrize(("above", "gap"), [("", 1), ("Sales report\n\n", 2)])
def test_the_advice_gives_each_table(pg, saved, tables, above, gap):
    path = saved(above + beside(*tables, gap=gap))
    message = pg.refusal(path)
    assert "tables stand side by side" in message
    choices = [line for line in message.splitlines() if "To load the table" in line]
    for table, choice in zip(tables, choices, strict=True):
        pg.reset()
        pg.load(path, **options_of(choice))
        expected = [tuple(row) for row in cells(table)[1:] if row[0] != "Total"]
        assert sorted(pg.rows()) == sorted(expected)


@pytest.mark.parametrize("above", [", ", ", , , "])
def test_a_side_table_may_start_under_the_header(pg, saved, above):
    sales = SALES + " 2026-01-06,1 2026-01-07,2"
    path = saved(beside(sales, above + REGIONS))
    (first,) = (line for line in pg.refusal(path).splitlines() if "To load the table" in line)
    pg.load(path, **options_of(first))
    assert pg.rows() == [tuple(row) for row in cells(sales)[1:]]


def test_the_advice_loads_it_as_one_table(pg, saved):
    path = saved(beside(SALES, REGIONS))
    pg.load(path, **options_of(pg.refusal(path).splitlines()[-1]))
    assert pg.rows()[1:3] == [("2026-01-02", "6", "South", "25"), ("2026-01-03", "7", None, None)]


@pytest.mark.parametrize(
    "right",
    [
        "city,staff Oslo,1 Rome,2 Bern,3 Graz,4 Linz,5",
        "city,staff Oslo,1 Rome,2 Bern,3 Graz,4",
        "carrier,shipped DHL,2026-01-03 UPS,2026-01-04 GLS,2026-01-05",
        "actual,variance 4,-1 8,2",
        "amount,cost 4,1 8,2 9,3 7,4 5,1",
        "note,by late,Ann , short,Bob",
        "note,by late, short,Bob",
        "status,by paid,Ann paid,Bob",
        "note late short",
    ],
)
def test_an_empty_column_may_space_one_table_out(pg, saved, right):
    assert pg.load(saved(beside(SALES, right))).rows_inserted == 5
