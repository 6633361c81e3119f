"""Files as people and their programs save them: printed reports, lists and timesheets."""

import io

import openpyxl
import pytest

from support.advice import advice

STOCK = "Item,Bin,Qty\nBolt,A,5\nNut,B,7\n"


def sheet(*rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        (f"{STOCK}Page 1 of 2,,\n{STOCK}Page 2 of 2,,\n", 4),
        (f"Stock list,,Page 1\n{STOCK}\nStock list,,Page 2\n{STOCK}", 4),
        (f"Stock list,,\n{STOCK}Stock list,,\n{STOCK}" + "Pin,C,1\n" * 9, 13),
        (f'{STOCK},,\n"Applied filters:\nYear is 2026",,\n', 2),
        (f"{STOCK},,\nPrepared by:,Ann,\nSignature,______,\n", 2),
        ("Item,Bin,Qty\nNo records found,,\n", 0),
        ("| id | name |\n|:---|-----:|\n| 1 | Ann |\n| 2 | Bo |\n", 2),
        (f"{STOCK}Page 1,,\n{STOCK}Page 2,,\n", 4),
        ("Name,City\nAnn,Oslo\nBo,Rome\n\nPage 1,\n", 2),
        ("Name,City\nAnn,Oslo\nBo,Rome\nPage 1 of 1,\n", 2),
        ("Account,Current\n\nName,City\nAnn,Oslo\nBo,Rome\n", 2),
        ("Name,Ann Lee\n\nItem,Colour\nHat,Red\nCap,Blue\n", 2),
        ("Name,Ann Lee\n\nWas,Farbe\nHut,Rot\nHose,Blau\n", 2),
        ("People\nName,City\nAnn,Oslo\nBo,Rome\n", 2),
    ],
)
def test_the_text_around_a_report_is_skipped(pg, content, rows):
    assert pg.load(content).rows_inserted == rows


@pytest.mark.parametrize(
    "content",
    [
        "Name,Mon,Tue\nAnn,sick,sick\nBo,5,6\nCy,7,8\n",
        "Name,Mon,Tue\nAl,1,2\nDi,2,2\nAnn,sick,leave\nBo,5,6\n",
        "Name,Age\nAnn,3\nBo,4\nMax,7\n",
        "Rating,Count\nBest,3\nGood,5\nAverage,4\nBelow average,4\nPoor,1\n",
        "Land,Sex,Code,N\nA,F,f,1\nA,M,m,2\nA,Total,,3\nB,F,f,4\nB,M,m,5\nB,Total,,9\nC,F,f,1\n",
        "Part,Views\nPage 1,5\nPage 2,7\n",
        "Customer,City\nAnn,Oslo\nBo,Rome\nPage 2,\n",
        "Title,Note\nPage 1,ok\nPage 2,\nPage 3,fine\nPage 4,\n",
        "Message,Code\nTimeout,5\nDisk full,6\nNo records found,\n",
        "Field,Width\nName,50\nDate,10\nSignature,\n",
        f"{STOCK}Signature,C,4\n",
        "SKU,Q1-2026\nAB-1,up\nAB-2,down\n",
        "Name,ISO3166\nNorway,NO-0301\nItaly,IT-0058\n",
        "link\nhttps://example.com/a\nhttps://example.com/b\n",
        "id,style\n1,bold;;\n2,plain;;\n",
    ],
)
def test_rows_that_resemble_such_text_load(pg, content):
    assert pg.load(content).rows_inserted == content.count("\n") - 1


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("ann@example.com,Ann Lee\nbo@example.com,Bo Kim\n", 2),
        ("AB-1001,Red bolt\nAB-1002,Nut\nAB-1003,Washer\n", 3),
        ("https://example.com/a\nhttps://example.com/b\n", 2),
        (",price,price\n,min,max\ncity,,\nOslo,1,5\nRome,2,6\n", 2),
        ("Student,Mark\nAnn,80\nBo,70\nCy,60\nClass average,70\n", 3),
        ("Sample,Mass\nA,1.0\nB,2.0\nC,6.0\n\nMin,1.0\nMax,6.0\n", 3),
        ("Sample,Mass\nA,1.0\nB,2.0\nC,6.0\n\nMinimum,1.0\nMaximum,6.0\n", 3),
    ],
)
def test_an_odd_header_or_closing_statistics_are_refused_with_good_advice(pg, content, rows):
    assert pg.load(content, **advice(pg.refusal(content))).rows_inserted == rows


def test_a_closing_row_that_may_be_a_page_number_or_a_name_is_refused(pg):
    content = "Name,City,Team\nAnn,Oslo,Red\nBo,Rome,Blue\nPage 2,,\n"
    assert pg.load(content, **advice(pg.refusal(content))).rows_inserted == 2
    pg.reset()
    assert pg.load(content, lines=":4").rows_inserted == 3


@pytest.mark.parametrize(
    "content",
    [
        "name,city\n\nAnn,Oslo\nBo,Rome\nCy,Bern\n",
        "People\n\nname,city\n\nAnn,Oslo\nBo,Rome\nCy,Bern\n",
        "wer,wo\n\nAnn,Oslo\n\nBo,Rome\n\nCy,Bern\n\n",
        "wer,wo\r\r\nAnn,Oslo\r\r\nBo,Rome\r\r\nCy,Bern\r\r\n",
    ],
)
def test_a_blank_line_under_a_header_of_two_names_loses_no_row(pg, content):
    pg.load(content)
    assert pg.rows() == [("Ann", "Oslo"), ("Bo", "Rome"), ("Cy", "Bern")]


def test_a_file_that_a_spreadsheet_did_not_split_is_refused(pg):
    assert "ends in semicolons" in pg.refusal("id,name;;;\n1,Ann;;;\n2,Bo;;;\n")
    unsplit = sheet(["id,name"], ["1,Ann"], ["2,Bo"])
    assert "each row is one cell" in pg.refusal(unsplit, "in.xlsx")
    assert pg.load(unsplit, "in.xlsx", header=1).rows_inserted == 2


def test_a_sheet_of_one_column_may_hold_commas(pg):
    assert pg.load(sheet(["Surname, name"], ["Lee, Ann"]), "in.xlsx").rows_inserted == 1


@pytest.mark.parametrize(
    "content",
    [
        "name      city\nAnn Lee   Oslo\n",
        "NAME      CITY       AMOUNT\nLee, Ann  Oslo     1,200.00\nKim, Bo   New York    70.00\n",
        "NAME      CITY      AMOUNT\nAnn Lee   Oslo      200,00\nBo Kim    New York   70,00\n",
        "0001Ann Lee   Oslo      000120\n0002Bo        New York  000070\n",
        "000120260101AB000120\n000220260102CD000070\n000320260103EF000020\n",
        "id name     city\n-- -------- --------\n 1 Ann Lee  Oslo\n 2 Bo       New York\n",
        "STOCK\n\nITEM      PLACE     QTY\nRed bolt  Oslo        5\nNut       New York   17\n",
        "ID CODE DESCRIPTION\n01 ABCD Red bolt\n02 EFGH Large steel nut\n",
    ],
)
def test_fixed_widths_are_refused_by_that_name(pg, content):
    message = pg.refusal(content)
    assert "fixed widths" in message
    assert "Export the file again with a separator" in message


@pytest.mark.parametrize(
    "content",
    [
        "note\nHello.  World\nFine.  Thanks a lot\nOk\n",
        "name      ,city      \nAnn Lee   ,Oslo      \nBo        ,New York  \n",
        "name      \nAnn Lee   \nBo        \nCy        \n",
        "phone\n+47 123 456\n+39 654 321\n",
        "iban\nGB29NWBK60161331926819\nGB29NWBK60161331926820\n",
    ],
)
def test_text_with_spaces_or_of_one_length_is_not_taken_for_fixed_widths(pg, content):
    assert pg.load(content).rows_inserted == content.count("\n") - 1
