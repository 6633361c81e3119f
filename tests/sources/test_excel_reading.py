import io
import random
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from headrace.sources.excel_cells import spell, to_column


def workbook(rows, merged=(), epoch=None, **cells):
    book = openpyxl.Workbook()
    book.epoch = epoch or book.epoch
    for row in rows:
        book.active.append(row)
    for address, (value, number_format) in cells.items():
        book.active[address] = value
        book.active[address].number_format = number_format
    for cell_range in merged:
        book.active.merge_cells(cell_range)
    book.save(out := io.BytesIO())
    return out.getvalue()


def test_the_table_is_found_as_in_csv(pg):
    table = [["shop", "cost"], [None, "EUR"], ["a", 1.5], ["b", 2], ["Total", 3.5]]
    rows = [
        ["Costs"],
        ["Period:", "March"],
        [],
        *([None, *row] for row in table),
        [],
        ["Source: us"],
    ]
    report = pg.load(workbook(rows[:-2]), "a.xlsx")
    assert (pg.rows(), report.lines_skipped) == ([("a", "1.5"), ("b", "2")], 5)
    pg.load(workbook(rows), "b.xlsx", lines="4,7", mode="replace")
    assert pg.rows() == [("b", "2")]
    pg.load(workbook(rows), "c.xlsx", mode="replace")
    assert pg.rows() == [("a", "1.5"), ("b", "2")]


def test_merged_labels_fill_their_rows(pg):
    rows = [["area", "day", "shop"], ["North", date(2025, 1, 2), "a"], [None, None, "b"]]
    pg.load(workbook(rows, ["A2:A3", "B2:B3"]), "a.xlsx")
    assert pg.rows() == [("North", "2025-01-02", "a"), ("North", "2025-01-02", "b")]


def test_merged_labels_in_an_opendocument_sheet(pg):
    def cell(text, attributes=""):
        opening = f'<table:table-cell office:value-type="string" {attributes}>'
        return f"{opening}<text:p>{text}</text:p></table:table-cell>"

    rows = [
        cell("area") + cell("shop"),
        cell("North", 'table:number-rows-spanned="2"') + cell("a"),
        "<table:covered-table-cell/>" + cell("b"),
    ]
    prefixes = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:body {prefixes}><table:table table:name="S">{table}'
            "</table:table></office:body>",
        )
    pg.load(out.getvalue(), "a.ods")
    assert pg.rows() == [("North", "a"), ("North", "b")]


def test_a_row_merged_throughout_is_one_row(pg):
    pg.load(workbook([["a", "n"], ["x", 1], [], ["y", 2]], ["A2:A3", "B2:B3"]), "a.xlsx")
    assert pg.rows() == [("x", "1"), ("y", "2")]


@pytest.mark.parametrize(("type_name", "values"), [("text", ["7", "7"]), ("numeric", ["7", None])])
def test_types_says_what_a_merged_number_is(pg, type_name, values):
    content = workbook([["shop", "Order No"], ["a", 7], ["b"]], ["B2:B3"])
    assert f"`types` to order_no={type_name}" in pg.refusal(content, "a.xlsx")
    pg.load(content, "a.xlsx", types={"order_no": type_name})
    assert pg.column() == values


def test_a_formula_with_no_result_is_a_bad_cell(pg):
    content = workbook([["id", "twice"], [1, 2], [2, "=A3*2"]])
    assert 'row 3, column "twice": the formula has no saved' in pg.refusal(content, "a.xlsx")
    assert pg.load(content, "a.xlsx", columns=["id"]).rows_inserted == 2
    assert pg.load(content, "a.xlsx", exclude=["twice"], mode="replace").rows_inserted == 2
    assert pg.load(content, "a.xlsx", max_rejects=1, mode="replace").rows_rejected == 1
    assert "no saved result" in pg.refusal(workbook([["id"], [1], ["=A2+1"]]), "b.xlsx")


@pytest.mark.parametrize("epoch", [None, CALENDAR_MAC_1904])
def test_early_dates_arrive_whole(pg, epoch):
    moments = [datetime(1850, 3, 4, 6, 30), datetime(1899, 12, 1), datetime(1903, 2, 28, 12)]
    pg.load(
        workbook([["at", "clock"], *([each, time(9)] for each in moments)], epoch=epoch), "a.xlsx"
    )
    assert pg.sql("select at, clock::text from t") == [(each, "09:00:00") for each in moments]


@pytest.mark.parametrize("serial", [0, 60, -0.25])
def test_a_date_that_never_was_is_a_bad_cell(pg, serial):
    content = workbook([["id", "day"], [1, date(1900, 2, 28)], [2]], B3=(serial, "yyyy-mm-dd"))
    assert 'row 3, column "day"' in pg.refusal(content, "a.xlsx")


@pytest.mark.parametrize("address", ["ZZ50000", "XFD1048576", "A1048576", "XFD900"])
def test_a_far_cell_is_named_before_the_sheet_is_read(pg, address):
    rows = [["id", "v"], [1, "a"]]
    assert f"cell {address} " in pg.refusal(workbook(rows, **{address: ("x", "@")}), "a.xlsx")
    assert pg.load(workbook(rows, **{address: (None, "0.00")}), "b.xlsx").rows_inserted == 1


def test_a_web_page_named_xls_is_sent_to_a_spreadsheet_program(pg):
    assert "save it from there as .xlsx" in pg.refusal("<table><tr><td>1</td></tr>", "bank.xls")


def test_the_choice_of_a_sheet_comes_with_what_each_needs(pg):
    book = openpyxl.Workbook()
    for row in (["shop", "n"], ["a", 1], ["b", 2], ["Total", 9]):
        book.active.append(row)
    book.create_sheet("Plain").append(["shop", "n"])
    book.save(out := io.BytesIO())
    needs = [line for line in pg.refusal(out.getvalue(), "a.xlsx").splitlines() if "In the" in line]
    assert len(needs) == 1
    assert needs[0].startswith('In the sheet "Sheet", row 4')
    assert "`total_rows` to skip" in needs[0]
    assert pg.load(out.getvalue(), "a.xlsx", sheet="Sheet", total_rows="skip").rows_inserted == 2


CELLS = [
    lambda rng: float(rng.randrange(-(10**15), 10**15) // 10 ** rng.randrange(16)),
    lambda rng: round(rng.uniform(-100, 100), 2),
    lambda rng: rng.uniform(-1, 1) * 10.0 ** rng.randrange(-8, 20),
    lambda rng: rng.choice([0.0, -0.0, 1e16, 100.0, 10.05, 7]),
    lambda rng: rng.random() < 0.5,
    lambda rng: date(rng.randrange(1, 9999), 2, 3),
    lambda rng: datetime(2026, 1, 2, 3, 4, 5, rng.choice([0, 1000, 250_000])),
    lambda rng: time(3, 4, 0, rng.choice([0, 1000])),
    lambda rng: timedelta(hours=rng.randrange(-50, 50)),
    lambda rng: "",
    lambda rng: rng.choice(["Té", "1.0,", '"', " ", "a\0b"]),
]


def test_a_column_is_spelled_as_its_cells_are_one_by_one():
    for seed in range(500):
        rng = random.Random(seed)
        makers = rng.sample(CELLS, rng.randrange(1, 4))
        cells = [rng.choice(makers)(rng) for _ in range(rng.randrange(8))]
        column = to_column(cells)
        assert column.values.to_pylist() == [spell(cell) or None for cell in cells]
        literal = [False] * len(cells) if column.literal is None else column.literal.tolist()
        assert literal == [not isinstance(cell, str) for cell in cells]
