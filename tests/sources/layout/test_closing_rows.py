"""Counts of the rows, footers under a total, and totals that data follows."""

import io

import openpyxl
import pytest

from support.advice import advice

COSTS = "item,amt\nRent,700\nFood,120\nBus,33\n"
AMOUNTS = ["700", "120", "33"]


@pytest.mark.parametrize(
    "end",
    [
        "Record count,3",
        "Rows,3",
        "Number of records,3",
        "Count,3",
        "TRAILER,3",
        "ROW_COUNT:,0003",
        "Total records,3",
        ",\nRows,3",
        "Rows,3\n\nSource: the bank",
        "Total,853\nRecord count,3",
        "Total,853\nCount,3",
        "Rows,3\nTotal,853",
    ],
)
def test_a_count_of_the_rows_is_skipped(pg, end):
    report = pg.load(f"{COSTS}{end}\n")
    assert pg.column() == AMOUNTS
    assert any("Skipped a count of the rows" in note for note in report.notes)


@pytest.mark.parametrize(
    "content",
    [
        "name,city\nAnn,Oslo\nBo,Rome\nRecord count,2\n",
        "day,shop,n\n2026-01-01,a,5\n2026-01-02,b,6\nRows,2\n",
        "day,shop,n\n2026-01-01,a,5\n2026-01-02,b,6\nRecord count,,2\n",
    ],
)
def test_a_count_is_skipped_whatever_the_columns(pg, content):
    assert pg.load(content).rows_inserted == 2


def test_rows_are_counted_across_chunks(pg, small_chunks):
    assert pg.load("item,amt\n" + "Rent,7\n" * 1200 + 'Rows,"1,200"\n').rows_inserted == 1200


def test_a_count_is_skipped_in_a_sheet(pg):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in (["item", "amt"], ["Rent", 700], ["Food", 120], ["Record count", 2]):
        book.active.append(row)
    book.save(content)
    assert pg.load(content.getvalue(), "in.xlsx").rows_inserted == 2


@pytest.mark.parametrize(
    ("end", "option"),
    [
        ("Record count,9", "total_rows"),
        ("TRAILER,9", "total_rows"),
        ("Rows,4", "lines"),
        ("Trailer,3", "lines"),
        ("Total:,853.00\nChecksum,9f3a", "lines"),
        ("Total,853\nPrinted,2026-01-05", "lines"),
        ("Total,853\nChecksum,9f3a\nRecord count,3", "lines"),
        ("Total,853\nRecord count,3\nChecksum,9f3a", "lines"),
        ("Total,853\n" + "\n".join(f"Key {c},x{c}" for c in "abcdefgh"), "lines"),
    ],
)
def test_a_doubtful_closing_row_is_refused_and_the_advice_gives_the_table(pg, end, option):
    options = advice(pg.refusal(f"{COSTS}{end}\n"))
    assert list(options) == [option]
    pg.load(f"{COSTS}{end}\n", **options)
    assert pg.column() == AMOUNTS


@pytest.mark.parametrize("choice", ["skip", "keep"])
@pytest.mark.parametrize("between", ["", "Tax,5\n"])
def test_a_footer_under_a_total_is_refused_whatever_becomes_of_totals(pg, choice, between):
    content = f"{COSTS}Total,853\n{between}Checksum,9f3a\n"
    assert "footer" in pg.refusal(content, total_rows=choice)


@pytest.mark.parametrize(
    ("end", "options"),
    [
        ("Rows,450", {}),
        ("Trailer,450", {}),
        ("Count,12", {}),
        ("Rows,3.5", {}),
        ("Seats,3", {}),
        ("Head count,3", {}),
        ("Rows,3\nCar,50", {}),
        ("Rows,1\nCar,50\nRows,5", {}),
        ("Checksum,9f3a", {}),
        ("Total Wine,7\nVan,5\nCar,unknown", {}),
        ("Total,7\n" + "Car,5\n" * 7 + "Van,unknown", {}),
        ("Record count,3", {"total_rows": "keep"}),
        ("Record count,3", {"lines": ":5"}),
        ("Total,853\nCar,unknown", {"lines": ":6", "total_rows": "keep"}),
    ],
)
def test_rows_that_only_resemble_those_load(pg, end, options):
    assert pg.load(f"{COSTS}{end}\n", **options).rows_inserted == 4 + end.count("\n")


def test_a_row_that_the_total_counts_is_no_count(pg):
    pg.load(f"{COSTS}Rows,3\nTotal,856\n")
    assert pg.column() == [*AMOUNTS, "3"]


@pytest.mark.parametrize("more", ["Car,50\n", "Rows,50\n", "Car,50\n" * 9])
def test_a_total_that_data_follows_is_not_skipped_unasked(pg, more):
    content, rows = f"item,amt\nRent,700\nFood,120\nTotal,820\n{more}", 2 + more.count("\n")
    assert "`total_rows`" in pg.refusal(content)
    assert pg.load(content, total_rows="skip").rows_inserted == rows
    pg.reset()
    assert pg.load(content, total_rows="keep").rows_inserted == rows + 1


def test_a_vast_figure_that_another_row_nearly_repeats_is_no_total(pg):
    figures = [1759199999962326, 0, 0, -17592, 1759199999964817]
    rows = [f",,{n},{'2043-12-31T23:00:00' if n == figures[0] else ''}" for n in figures]
    assert pg.load("\n".join(["a,b,c,d", *rows, ",0,1,"])).rows_inserted == 6


BOOKINGS = "day,payee,amt\n2026-01-01,Rent,700\n2026-01-02,Food,120\n2026-01-03,Bus,33\n"
GOODS = "item,qty,amt\nRent,1,700\nFood,4,120\nBus,2,33\n"


@pytest.mark.parametrize("table", [BOOKINGS, GOODS, COSTS])
@pytest.mark.parametrize(
    "end", ["TRAILER,3,853.00", "Trailer,853,3", "TRL,000003,85300", "T,3,853.00"]
)
def test_a_trailer_with_the_count_and_the_sum_is_skipped(pg, table, end):
    pg.load(f"{table}{end}\n")
    assert pg.column() == AMOUNTS


@pytest.mark.parametrize(
    ("end", "cause"),
    [("TRAILER,4,853.00", "the table has 3"), ("TRAILER,3,800.00", "not their sums")],
)
def test_a_trailer_that_the_rows_do_not_bear_out_is_refused(pg, end, cause):
    message = pg.refusal(f"{BOOKINGS}{end}\n")
    assert cause in message
    pg.load(f"{BOOKINGS}{end}\n", **advice(message))
    assert pg.column() == AMOUNTS


@pytest.mark.parametrize("end", ["Trailer,1,900", "T,3,900", "T,,3", "Van,3,853"])
def test_goods_that_resemble_a_trailer_load(pg, end):
    assert pg.load(f"{GOODS}{end}\n").rows_inserted == 4


@pytest.mark.parametrize(
    "content", ["base,n,errors\nA,5,0\nC,2,0\nG,4,0\nT,3,0\n", "flag,n,amt\nF,10,5\nT,1,5\n"]
)
def test_a_sum_that_any_row_would_match_makes_no_trailer(pg, content):
    assert pg.load(content).rows_inserted == content.count("\n") - 1


def test_goods_with_the_count_and_a_zero_are_not_skipped_unasked(pg):
    assert "`lines`" in pg.refusal("item,n,damaged\nCar,5,0\nVan,4,0\nTrailer,2,0\n")


@pytest.mark.parametrize(
    "end",
    [
        "Total Wine,7\nCar,unknown\nVan,5",
        "Total Wine,7\nCar,broken\nVan,5",
        "Garage Total,7\nCar,broken\nVan,5",
        "Bike,7\n\nCar,unknown\nVan,5",
    ],
)
def test_a_word_among_the_last_amounts_starts_no_table(pg, end):
    assert pg.load(f"{COSTS}{end}\n").rows_inserted == 6


def test_a_header_right_under_a_company_starts_a_table(pg):
    assert "another table" in pg.refusal(f"{COSTS}Total Wine,7\nProduct,Units\nVan,5\n")
