"""Subtotals that prove one another, and the rows of data that must outlast `skip`.

In these tables a space ends a line, `_` stands for a space, and `*` marks a row that is no data.
"""

import openpyxl
import pytest

from headrace.sources.csv_reader import _CsvTable
from support.advice import advice

H = "Region,Product,Sales "
PIVOT = "Row_Labels,Sum_of_Sales North,640 Figs,600 Kiwis,40 South,1302 Plums,579 Pears,723"


def lines(table):
    return table.replace("*", "").replace(" ", "\n").replace("_", " ") + "\n"


def data(table):
    rows = [row.replace("_", " ") for row in table.split()[1:] if not row.startswith("*")]
    return [tuple(cell or None for cell in row.split(",")) for row in rows]


def workbook(pg, table):
    book = openpyxl.Workbook()
    for line in lines(table).splitlines():
        book.active.append([int(c) if c.isdigit() else c or None for c in line.split(",")])
    book.save(path := pg.folder / "report.xlsx")
    return path


REPORTS = [
    # Groups of one row, and groups that sum to zero.
    H + "North,Figs,640 *,Total,640 South,Plums,579 ,Pears,723 *,Total,1302",
    H + "North,Figs,640 *,Total,640 South,Plums,579 ,Pears,723 *,Total,1302 *Grand_Total,,1942",
    H + "North,Figs,640 *North_Total,,640 South,Plums,579 South,,723 *South_Total,,1302",
    H + "West,Limes,150 ,Pears,200 *,Total,350 North,Limes,210 *,Total,210",
    H + "N,a,1 *,Total,1 S,b,2 *,Total,2 E,c,3 *,Total,3 W,d,4 *,Total,4 X,e,5 ,f,6 *,Total,11",
    H + "North,Figs,0 *Total_North,,0 South,Plums,5 South,Pears,7 *Total_South,,12 *Total,,12",
    H + "East,Limes,150 East,,200 *Total_East,,350 West,Pears,50 *Total_West,,50 *Total,,400",
    H + "East,Pears,168.73 *,,168.73 West,Apples,214.72 *,,214.72 *,,383.45",
    H + "East,Pears,168.73 *,,168.73 West,Apples,214.72 *,,214.72 *Total,,383.45",
    "area,item,n,rate N,a,640,3 *,Total,640,3 S,b,579,4 ,c,723,9 *,Total,1302,7",
    # Totals above their groups.
    H + "*,Total,640 North,Figs,600 ,Kiwis,40 *,Total,1302 South,Plums,579 ,Pears,723",
    H + "*North_Total,,640 North,Figs,600 North,Kiwis,40 *South_Total,,9 South,Plums,9 *Total,,649",
    H + "*Total,,649 *North_Total,,640 North,Figs,600 North,Kiwis,40 *South_Total,,9 South,Plums,9",
    H + "*North,,640 ,Figs,600 ,Kiwis,40 *South,,1302 ,Plums,579 ,Pears,723 *Grand_Total,,1942",
    # The group's name is the only label.
    H + "West,Pears,232 West,Limes,176 *West,,408 East,Apples,673 East,Pears,457 *East,,1130",
    H + "West,Pears,232 West,Limes,176 *West,,408",
    H + "West,Pears,232 West,Limes,176 *West,,408 *Total,,408",
    "area,year,n West,2024,232 West,2025,176 *West,,408 East,2024,673 *East,,673",
    "area,town,item,n N,Oslo,a,1 N,Oslo,b,2 *N,Oslo,,3 N,Bodo,a,4 *N,Bodo,,4 *N,,,7 "
    "S,Rome,a,5 S,Rome,b,6 *S,Rome,,11 *S,,,11 *,,,18",
    # A subtotal counts a row that has no name.
    "name,amount Ann,10.50 Bo,20.25 *Subtotal,30.75 Cy,3.00 ,7.10 *Subtotal,10.10",
    "name,amount Ann,1 Bo,2 *Subtotal,3 Cy,3 Di,4 ,7 *Subtotal,14",
    "name,amount Cy,3 Di,4 ,7 *Total_Sales,14 Ed,1",
    H + "N,a,600 N,b,40 *N_Total,,640 S,c,579 ,,723 *S_Total,,1302 *Grand_Total,,1942",
]


@pytest.mark.parametrize("table", REPORTS)
def test_subtotals_are_refused_and_the_advice_gives_the_data(pg, table):
    assert advice(pg.refusal(lines(table))) == {"total_rows": "skip"}
    pg.load(lines(table), total_rows="skip")
    assert pg.rows() == data(table)


@pytest.mark.parametrize("table", [table for table in REPORTS if "." not in table][::3])
def test_in_a_workbook(pg, table):
    path = workbook(pg, table)
    pg.load(path, **advice(pg.refusal(path)))
    assert pg.rows() == data(table)


@pytest.mark.parametrize("is_above", [False, True])
@pytest.mark.parametrize("label", ["G{},", ",Total", ","])
def test_groups_may_span_chunks(pg, small_chunks, label, is_above):
    table = H.strip()
    for size in (1, 90, 2, 45):
        rows, total = f" G{size},Figs,7" * size, f" *{label.format(size)},{7 * size}"
        table += total + rows if is_above else rows + total
    pg.load(lines(table), **advice(pg.refusal(lines(table))))
    assert pg.rows() == data(table)


def test_a_report_is_found_among_files_that_only_lack_cells(pg):
    pg.file(lines(H + "N,a,1 N,,2 N,,3 N,,4 N,b,5"), "a.csv")
    pg.file(lines(H + "W,a,232 W,b,176 W,,408 E,a,673 E,b,457 E,,1130"), "b.csv")
    assert "b.csv, line 4" in pg.refusal(pg.folder / "*.csv")


@pytest.mark.parametrize("options", [{}, {"total_rows": "skip"}])
@pytest.mark.parametrize(
    "table",
    [
        H + "West,Pears,232 West,Limes,176 West,,408 East,Apples,673 East,Pears,457 East,,30",
        H + "West,Pears,50 East,Limes,50 South,,100 North,Figs,7",
        H + "West,Pears,50 West,Limes,50 West,,100 East,Figs,7",
        H + "West,Pears,1 West,Limes,2 West,,3",
        "name,fee Ann,9.99 ,9.99 Bo,9.99 ,9.99",
        "sex,year,n M,2020,5 F,2020,6 Total,2020,11 M,2021,7 F,2021,8 Total,2021,15",
        "year,sex,n 2020,Total,11 2020,M,5 2020,F,6 2021,Total,15 2021,M,7 2021,F,8",
        "id,shop,n 1,Ann,5 2,Total_Wine,5 3,Bo,7 4,Total_Care,7 5,Cy,1",
        "shop,n Ann,1 Total_Wine,1 Bo,1 Total_Care,1 Cy,1",
    ],
)
def test_rows_that_only_resemble_subtotals_load(pg, table, options):
    pg.load(lines(table), **options)
    assert pg.rows() == data(table)


@pytest.mark.parametrize("empty", [2, 7, 400])
def test_empty_cells_cost_a_clean_file_no_second_reading(pg, monkeypatch, empty):
    rows = (f"G{n // 50},{'Figs' if (n - 20) % empty else ''},{n}" for n in range(2000))
    monkeypatch.delattr(_CsvTable, "_blocks")
    assert pg.load(lines(H + " ".join(rows))).rows_inserted == 2000


@pytest.mark.parametrize("options", [{}, {"total_rows": "skip"}])
def test_a_sum_by_chance_that_the_total_counts_is_data(pg, options):
    table = H + "N,a,150 S,b,100 ,,250 W,c,5 W,d,6 *Total,,511"
    pg.load(lines(table), **options)
    assert pg.rows() == data(table)


def test_skip_never_takes_a_row_that_has_no_label_and_sums_nothing(pg):
    content = lines("name,amount Ann,10.50 Bo,20.25 Subtotal,30.75 ,7.10")
    message = pg.refusal(content, total_rows="skip")
    assert pg.load(content, total_rows="skip", **advice(message)).rows_inserted == 2
    pg.reset()
    assert pg.load(content, total_rows="skip", lines=":5").rows_inserted == 3


@pytest.mark.parametrize("options", [{}, {"total_rows": "skip"}])
@pytest.mark.parametrize("outer", ["", "World,1942 "])
def test_a_compact_pivot_table_is_refused(pg, options, outer):
    table = PIVOT.replace(" ", f" {outer}", 1) + " Grand_Total,1942"
    for source in (lines(table), workbook(pg, table)):
        assert "tabular form" in pg.refusal(source, **options)


def test_the_advice_for_a_compact_pivot_table_works(pg):
    content = lines(f"{PIVOT} Grand_Total,1942")
    assert pg.load(content, lines="1,3:4,6:7").rows_inserted == 4
    pg.reset()
    assert pg.load(content, **advice(pg.refusal(content))).rows_inserted == 6


@pytest.mark.parametrize(
    "table",
    [
        "a,b,n x,y,10 z,w,20 *Average,,15",
        "a,b,n *Total,,30 x,y,10 z,w,20 *Total,,30",
        "a,b,n x,y,10 z,w,20 *Subtotal,,30 *Total_due,,15",
    ],
)
def test_a_half_that_has_another_cause_is_no_sign_of_a_pivot_table(pg, table):
    pg.load(lines(table), total_rows="skip")
    assert pg.rows() == data(table)


@pytest.mark.parametrize(
    "rows",
    [
        "customer,coupon,order_id,amount\nA,SAVE,1000,2.31\nA,,1000,4.40\nB,SAVE,1001,5\nB,,1001,6\n",
        "product,variant,price,stock\nA,,7.30,21\nA,red,7.30,32\nB,,5.74,77\nB,red,5.74,74\n",
        "invoice,year,amount\nA,2000,197.22\n,2000,151.43\nB,2001,153.27\n,2001,613.80\n",
    ],
)
def test_rows_that_repeat_one_figure_of_their_neighbour_are_data(pg, rows):
    assert pg.load(rows).rows_inserted == 4
