"""Exports that would give a wrong table if they were taken at face value."""

import io

import openpyxl
import pytest

from support.advice import advice


@pytest.mark.parametrize(
    "content",
    [
        '[{"a":1}]',
        '\ufeff[{"a":1}]\n',
        '[\n  {\n    "a": 1\n  }\n]\n',
        '\n{\n  "a": 1\n}\n',
        '{ "a": 1 }\n{ "a": 1 }\n',
    ],
)
def test_json_under_a_csv_name_is_refused(pg, content):
    pg.load(content, **advice(pg.refusal(content)))
    assert (list(pg.types()), set(pg.column())) == (["a"], {"1"})


@pytest.mark.parametrize("content", ["[]", "{}\n", "[1,2]", '["a","b"]', '[["a"],[1]]', "[[1,2]]"])
def test_json_without_records_is_no_csv_either(pg, content):
    assert "holds JSON" in pg.refusal(content)


@pytest.mark.parametrize("header", ["[id],[name]", "{id},{name}", "[0;5),[5;9)", "[[a]],b", "[],b"])
def test_a_header_with_brackets_is_csv(pg, header):
    assert pg.load(f"{header}\n1,2\n").rows_inserted == 1


PAIRS = "Operator,Ann\nVolume,2.5\nCount,17\nMode,fast\nGain,3\nLamp,off\n"


@pytest.mark.parametrize("title", ["", "Cell count of Monday,\n"])
@pytest.mark.parametrize("first", ["Run,20260105-07-b", "Model,ZX-300"])
def test_a_list_of_names_and_values_does_not_lose_its_first_pair(pg, title, first):
    content = f"{title}{first}\n{PAIRS}"
    assert pg.load(content, **advice(pg.refusal(content))).rows_inserted == 7
    assert pg.rows()[0][:2] == tuple(first.split(","))


def test_the_advice_suits_pairs_of_which_only_some_end_in_a_separator(pg):
    content = "Run;20260105-07-b;\nVolume;2;\nCount;17;\nGain;3;\n;\nMode;fast\nLamp;off\nZone;2\n"
    assert pg.load(content, **advice(pg.refusal(content))).rows_inserted == 7


@pytest.mark.parametrize(
    "content",
    [
        "Name,Value\n" + PAIRS,
        "Kennzahl,Q1 2026\n" + PAIRS,
        "Parameter,ZX-300\n" + PAIRS,
        "gene,GSM123456\na,1.5\nb,low\nc,2.5\nd,<0.1\ne,low\nf,3\n",
    ],
)
def test_a_header_above_mixed_values_is_kept(pg, content):
    assert pg.load(content).rows_inserted == 6


CASH_FLOW = (
    "item,may,june\nOpening,100,7\nIncome,,\nSales,10,20\nInterest,1,2\nTotal Income,11,22\n"
    "Available,111,29\nCosts,,\nRent,3,4\nPay,5,6\nSubtotal,8,10\nOther,,\nTax,1,1\nFees,2,3\n"
    "Subtotal,3,4\nTotal Costs,11,14\nClosing,100,15\n"
)


def test_skip_leaves_out_the_totals_of_sections(pg, small_chunks):
    pg.load(CASH_FLOW, total_rows="skip")
    kept = [line for line in CASH_FLOW.splitlines()[1:] if "total" not in line.lower()]
    assert pg.column(0) == [line.split(",")[0] for line in kept]


@pytest.mark.parametrize("label", ["Total", "NETWORK TOTAL"])
def test_a_total_that_closes_every_section_is_no_category(pg, label):
    sections = (f"a{i},{i}\nb{i},5\n{label},{i + 5}\n" for i in range(1, 7))
    content = "line,riders\n" + "".join(sections)
    pg.load(content, **advice(pg.refusal(content)))
    assert pg.sql("select count(*), sum(riders) from t") == [(12, 51)]


def test_skip_finds_a_subtotal_far_from_both_ends(pg):
    pg.load("shop,n\n" + "a,1\n" * 200 + "North total,200\n" + "b,1\n" * 20, total_rows="skip")
    assert pg.sql("select sum(n) from t") == [(220,)]


@pytest.mark.parametrize(
    ("content", "label"),
    [
        (CASH_FLOW.replace("Income,11,22", "Income,15,25"), "Total Income"),
        ("Sales by shop\nshop,n\na,10\nb,20\nTotal Wine,30\n" + "c,4\n" * 7, "Total Wine"),
    ],
)
def test_skip_refuses_a_row_that_may_be_a_total_or_data(pg, content, label):
    options = advice(pg.refusal(content, total_rows="skip"))
    without = pg.load(content, total_rows="skip", **options).rows_inserted
    assert label not in pg.column(0)
    pg.reset()
    last = content.count("\n")
    assert pg.load(content, total_rows="skip", lines=f":{last}").rows_inserted == without + 1
    assert label in pg.column(0)


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("firm,city\nShell,London\nTotal Energies,Paris\nAral,Bochum\n", 3),
        ("n\n1\n2\n", 2),
        ("firm,n\n", 0),
        ("firm,n\nShell,5\nEsso,6\nTotal Energies,70\nAral,1\nTotal,82\n", 4),
        ("firm,n\na,5\nTotal Wine,7\nSubtotal,12\nb,1\nc,2\nSubtotal,3\nTotal,15\n", 4),
        ("firm,n\na,1\nb,2\nTotal Wine,3\nc,9\nTotal Wine,4\n" + "d,1\n" * 7, 12),
        ("sex,year,n\nF,2020,5\nM,2020,6\nTotal,2020,11\nF,2021,1\nM,2021,2\nTotal,2021,3\n", 6),
    ],
)
def test_skip_keeps_companies_and_categories(pg, content, rows):
    assert pg.load(content, total_rows="skip").rows_inserted == rows


def test_the_first_total_of_a_short_table_of_categories_is_data(pg):
    content = "sex,year,n\nF,2020,5\nM,2020,6\nTotal,2020,11\nF,2021,1\nM,2021,2\nTotal,2021,3\n"
    assert pg.load(content).rows_inserted == 6


def test_skip_reads_a_sheet_that_has_no_totals(pg):
    book = openpyxl.Workbook()
    for row in (["id", "paid", "n"], [1, True, 2.5], [2, False, 3.5], [3, None, 1]):
        book.active.append(row)
    book.save(content := io.BytesIO())
    assert pg.load(content.getvalue(), "in.xlsx", total_rows="skip").rows_inserted == 3
