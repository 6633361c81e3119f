import gzip
import re

import pytest

HEADER = "day,shop,cost\n"
BODY = "2026-01-01,Ada,1.50\n2026-01-02,Lin,2.50\n2026-01-03,Bo,6.00\n"
TABLE = HEADER + BODY
ROWS = [tuple(line.split(",")) for line in BODY.splitlines()]


def advice(message):
    """The options of a refusal's first suggestion."""
    first = next(line for line in message.splitlines() if "set `" in line).split(". ")[0]
    options = dict(re.findall(r"`(\w+)` to (\" \"|\S+)", first))
    options = {name: value.rstrip(".").replace('" "', " ") for name, value in options.items()}
    return {k: int(v) if k == "header" and v.isdigit() else v for k, v in options.items()}


@pytest.mark.parametrize(
    "content",
    [
        "Report,2024\n" + TABLE,
        "Report,spring,\n" + TABLE,
        "Title\nFrom,2024\n" + TABLE,
        "Who,,Facts\n" + TABLE,
        "Account:,Main\n" + TABLE,
        "# exported by tool, v2\n" + TABLE,
        "# one\n" * 300 + TABLE,
        "Account,Current\nOpening balance,100.00\nClosing balance,90.00\n\n" + TABLE,
        "Only booked items are listed, pending ones are not, as ever.\n" + TABLE,
        "Made by a tool,on Monday,at noon,for you\n" + TABLE,
        "lat,lon,height,zone\n50.1,8.7,110,GMT\n\n" + TABLE,
        "# " + TABLE,
        "Setting,Value\nMode,fast\nLamp,off\n\n" + TABLE,
        HEADER + ",,EUR\n" + BODY,
        HEADER + "(date),(name),(EUR)\n" + BODY,
        HEADER + "---,----,----\n" + BODY + "\n(3 rows affected)\n",
        HEADER + "Total,,10.00\n" + BODY,
        TABLE.replace("2026-01-02", HEADER + "2026-01-02"),
        TABLE.replace("2026-01-02", "\ufeff" + HEADER + "2026-01-02"),
        "Costs\n" + TABLE.replace("2026-01-02", "\nCosts\n" + HEADER + "2026-01-02"),
        TABLE.replace("2026-01-02", "# checked up to here\n2026-01-02"),
        TABLE + "Total,,10.00\n",
        TABLE + "TRAILER,3\n",
        TABLE + "\x1a\n",
        HEADER + "-----+----+----\n" + BODY,
        TABLE.replace("2026-01-03", "Subtotal,,4.00\n2026-01-03") + "Total,,10\n",
        TABLE + ",Summe,10\n\nSource: the till\n",
        TABLE + "Yhteensä,,10.00\n",
        TABLE + "Overall Result,,10.00\n",
        TABLE + "All shops total,,$10.00\n",
        TABLE + "Source: the till,,\n* Provisional,,\n",
        TABLE + "\nPrices include tax, where it applies.\nMade on Monday\n",
        TABLE + "\nClosing balance,,90.00\n",
        "LOG,Roof,4711,v2,Hourly\n" + TABLE,
        "".join(f"Step {i},on\nGain {i},{i}\nDue {i},2026-01-09\n" for i in range(7))
        + "\n"
        + TABLE,
        HEADER + ",,10.00,Grand total\n" + BODY,
        HEADER + "********,********,********\n" + BODY,
        TABLE + "\nOperator,Ann\n\nPlate,North\n",
        "Column1,Column2,Column3\nMonthly costs,,\nMade by: the till,,\n" + TABLE,
        TABLE + "\n*****\n1.,Provisional figures\n2.,Less tax\n",
        TABLE + "\n(a),Provisional figures,\n",
    ],
)
def test_what_plainly_is_not_data_is_skipped_and_counted(pg, content):
    report = pg.load(content)
    assert (list(pg.types()), pg.rows()) == (["day", "shop", "cost"], ROWS)
    assert report.lines_skipped == content.count("\n") - 4


@pytest.mark.parametrize(
    ("content", "option"),
    [
        (TABLE + "Total,,12.00\n", "total_rows"),
        (TABLE + ",,10.00\n", "total_rows"),
        (HEADER + "Tag,Laden,Kosten\nwhen,where,what\n" + BODY, "lines"),
        (TABLE + "Total: Shops,,10.00\nTotal: Account,,19.00\n", "total_rows"),
        (TABLE + "\nCountry,Code,Users\nAA,a,7\n", "lines"),
        (TABLE + "\n# By country\nCountry,Users\nAA,7\n", "lines"),
        (TABLE + "Country,Code,Users\nAA,a,7\n", "lines"),
        ("Country,Users\nAA,7\nBB,4\nCC,5\n\n" + TABLE, "lines"),
        (HEADER + "Tag,Laden,Kosten\n" + BODY, "lines"),
        ("Field A,Field B,Field C\nMonthly costs,,\nMade by: the till,,\n" + TABLE, "lines"),
        ("Datum,Laden,Laden\n" + TABLE, "lines"),
        (TABLE + "Closing balance,,90.00\n", "lines"),
        (TABLE + ",,\n2026-02-01 10:00,,Page 1 of 1\n", "lines"),
        (TABLE.replace("2026-01-02", "Pending items,,\n2026-01-02"), "lines"),
        (TABLE + "Balance,2026-01-31,90.00\n", "lines"),
        (TABLE.replace(",", " "), "delimiter"),
        ("  " + TABLE.replace(",", "   "), "delimiter"),
        (TABLE.replace(",", "^"), "delimiter"),
        (re.sub("([A-Za-z]+)", r"'\1'", TABLE), "quote"),
    ],
)
def test_doubt_is_refused_and_the_first_advice_gives_the_table(pg, content, option):
    message = pg.refusal(content)
    assert "     1 | " in message
    assert "max_rejects" not in message
    assert list(advice(message)) == [option]
    pg.load(content, **advice(message))
    assert (list(pg.types()), pg.rows()) == (["day", "shop", "cost"], ROWS)


@pytest.mark.parametrize(
    "content",
    [
        "id,customer,amount\n1,Acme,50\n2,Birch,70\n3,Total Comfort Ltd,20\n",
        "customer,amount\nAcme,50\nTotal Comfort Ltd,20\n",
        "day,station,paid\n2026-01-01,Shell,50\n2026-01-02,Esso,5\n2026-01-03,Total,20\n",
        "year,sex,n\n2020,F,5\n2020,M,6\n2020,Total,11\n2021,F,1\n2021,M,2\n2021,Total,3\n",
        "sex,year,n\nTotal,2020,11\nF,2020,5\nM,2020,6\nTotal,2021,3\nF,2021,1\nM,2021,2\n",
        "area,n\nNorth,5\nSouth,6\nNation,11\n",
        "company,country\nShell,UK\nTotal,France\n",
        "rating,n\nGood,5\nPoor,9\nAverage,2\n",
        "name,age\nAnn,unknown\nBo,5\nCy,6\nMary Ann,\n",
        "title,year\nDune,1965\nThe Lord of the Rings,\n",
        "name,age\nAnn,secret\nBo,5\nCy,6\nDi,secret\nEd,7\n",
        "name,id,age,n\nMary Ann,,unknown,1\nBo,2,5,1\nCy,3,6,1\nDi,4,6,1\n",
        "day,paid,n\n2026-01-01,2026-01-02,1\n2026-01-02,2026-01-03,2\nPending,2026-01-04,4\n",
        "name,town,n\nAnn,Oslo,1\nBo,Rome,2\nMax,,3\n",
        "name,dose\nAnn,<5\nBo,5\nCy,6\n",
        "name,city\nAnn,Oslo\nBo,Rome\n\nCy,Bern\nDi,Graz\n",
        "name,city\nAnn,Oslo\nBo,Rome\n\ncy,bern\ndi,graz\n",
        "id,name,note\n1,Ann,a\n2,Bo,b\n3,Cy,c\n\n4,Di,\n",
        "shop,n,m\na,1,5\nb,2,6\nc,4,7\n,7,30\n",
        "shop,town,n\na,Oslo,1\nTotal Comfort,,5\nb,Rome,2\n" + "c,Bern,3\n" * 7,
        "a,b,c,d\n,,1,\n7.5,,,\n0,,1,\n",
        "shop,n,m\na,,0\nb,4,0\nc,,0\n,4,0\n",
        "size,n\nm,NA\nl,5\ns,6\n",
        "colour,n\n#ff0000,1\n#00ff00,2\n",
        "#,name\n1,Ann\n2,Bo\n",
        "a,b\nNA,NA\n1,2\n-,-\n3,4\n",
        "id,name\n1,Ann\n\n2,Bo\n3,\n",
        "word\nword\nanother word\n",
        "full name\nAnn Lee\nBo Kim\n",
        "seen at\n2026-01-01 10:00\n2026-01-02 11:00\n",
        "depth,0.5,1.5,2.5\n1,4.5,3.5,2.5\n2,4.1,3.1,2.1\n",
        "Column1,Column2\nAnn,\nBo,5\nCy,6\n",
        "rank,name\n1.,Ann Lee\n2.,Bo Kim\n\n3.,Cy Ng\n",
        "id,word\n1,'tis\n2,dogs'\n",
        "Name (last, first)\tscore\nLee, Ann\t5\nKim, Bo\t6\n",
    ],
)
def test_rows_that_only_resemble_those_are_data(pg, content):
    assert pg.load(content).rows_inserted == len(content.replace("\n\n", "\n").splitlines()) - 1


def test_a_separator_inside_a_quoted_cell_is_not_the_files(pg):
    pg.load('id,note\n1,"see\nk|n\na|1\nb|2\nc|3"\n')
    assert list(pg.types()) == ["id", "note"]


def test_subtotals_go_with_the_total(pg, small_chunks):
    north, south = ("".join(f"{area} {i},2\n" for i in range(40)) for area in ("north", "south"))
    content = f"shop,n\n{north}North total,80\n{south}South total,80\nGrand total,160\n"
    pg.load(content, **advice(pg.refusal(content)))
    assert pg.sql("select count(*), sum(n) from t") == [(80, 160)]


def test_headings_over_names_that_repeat_are_not_skipped_unasked(pg):
    assert "`lines` to 2:" in pg.refusal(",May,,June,\nshop,low,high,low,high\na,1,2,3,4\n")


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("name,weight\ntext,kg\nAnn,50\nBo,60\n", 2),
        ("code,people\nArea,Estimate\nUS01,50\nUS02,60\n", 2),
        ("name,score\nAnn,4\nBo,6\nTotal,10\nCount,7\n", 2),
        ("name,cost\nAnn,4\nBo,6\nTotal,12\nTax,1\n", 3),
        ("name,city\nAnn,Oslo\nBo,Rome\nCy,Bern\n\nProducts,\nitem,maker\nPen,Bic\n", 3),
        ("name,city\nAnn,Oslo\nBo,Rome\nCy,Bern\n\npen,maker\nRoller,Bic\n", 3),
        ("Name,City\nAnn,Oslo\nBo,Rome\nCy,Bern\n\nProduct,Maker\nPen,Bic\n", 3),
        ("day,n,m\n1,5,1\n2,7,2\n3,9,0\nMean,7,1\nMax,9,2\nMin,5,0\n", 3),
        ("pupil,id,n,sum\nPoints possible,,10,(fixed)\nAnn,1,8,80\nBo,2,9,90\nCy,3,7,70\n", 3),
        ("#year month day wind\n2024 1 1 5.0\n2024 1 2 5.5\n", 2),
        (",Kind,well,well\n,Site,A,B\nWhat,Unit,,\nZinc,mg,1,2\nIron,mg,3,4\nLead,mg,5,6\n", 3),
        ("pupil,score\nSchüler,Punkte\nAnn,50\nBo,60\n", 2),
        ("ad,reach,views,cost\n,25,60,6.00\na,10,20,1.00\nb,20,30,2.00\nc,5,10,3.00\n", 3),
        ("area,shop,n\nN,a,1\nN,b,2\nN total,,3\n" + "S,c,4\n" * 7, 9),
        ("shop,n\na,1\nb,2\nSubtotal,3\nfee,9\nHeading,\nc,5\nSubtotal,5\n" + "d,4\n" * 7, 12),
        ("id,lat,lon,height\nst,5.5,6.5,70\nyear,day,sun,\n" + "2020,1,5,\n" * 4, 4),
        ("day,paid,,sum\n" + "2026-01-05,Bo,,5\n" * 3 + "\n2026-01-31,,Balance,15\n", 3),
        ("a,b,,\n" + "k,v,,\n" * 40 + "\nwell,dye,ct,rq\n" + "A1,red,2.5,1\n" * 30, 30),
        ("a,b,,\n" + "k,v,,\n" * 40 + "well,dye,ct,rq\n" + "A1,red,2.5,1\n" * 30, 30),
        ("Station\n1 2.5 3\n4 5.5 6\n7 8.5 9\n".replace(" ", "  "), 3),
    ],
)
def test_doubt_in_a_table_with_few_numbers_is_refused_too(pg, content, rows):
    assert pg.load(content, **advice(pg.refusal(content))).rows_inserted == rows


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "Pending items are not listed.\nPosted items\n" + BODY,
        TABLE + "\n*****\n1,Provisional figures\n2,Less tax\n",
        "kind,day,shop,cost\n" + BODY.replace("2026", "B,2026") + "F,3\nEnd,3\n",
    ],
)
def test_short_rows_that_are_no_data_are_not_advised_to_be_padded(pg, content):
    pg.load(content, **advice(pg.refusal(content)))
    assert [row[-3:] for row in pg.rows()] == ROWS


def test_padding_does_not_make_data_of_a_heading(pg):
    assert "`lines` to 1,3:" in pg.refusal(HEADER + "Posted items\n" + BODY, short_rows="pad")


@pytest.mark.parametrize(
    "footer",
    ["2026-01-05 10:00,", "Made on Monday at 10:00,", "* Provisional,\nThe finance department,"],
)
def test_a_total_is_seen_above_the_time_or_the_author_of_the_report(pg, footer):
    pg.load(f"shop,n\na,1\nb,2\nTotal,3\n\n{footer}\n")
    assert pg.column() == ["1", "2"]


def test_a_refusal_shows_cells_that_hold_the_separator_in_quotes(pg):
    assert '2 | a,"1,500"' in pg.refusal('shop,n\na,"1,500"\nb,2\nTotal,9\n')


def test_a_table_above_the_header_is_never_skipped_as_details(pg):
    assert "another table" in pg.refusal(
        "Page,Views,Rate,Time\n/,1,5%,2\n/a,2,6%,3\n,3,,\n\n" + TABLE
    )


def test_a_total_is_told_from_a_company_of_that_name_by_its_sum(pg):
    pg.load("company,n\nShell,5\nTotal,7\nEsso,1\nTotal,13\n")
    assert pg.column() == ["5", "7", "1"]


@pytest.mark.parametrize("row", ["Celkem,a,12", "합계,a,12", "Overall average,,4"])
def test_a_total_under_another_name_is_skipped(pg, row):
    pg.load(f"shop,town,n\nA,a,1\nB,b,2\nC,c,9\n{row}\n")
    assert pg.column() == ["1", "2", "9"]


def test_totals_can_be_kept(pg):
    pg.load(TABLE + "Total,,10.00\nSource: the till\n", total_rows="keep")
    assert pg.column(0)[2:] == ["2026-01-03", "Total"]


def test_what_was_skipped_is_reported(pg):
    notes = pg.load(TABLE + "Total,,10.00\n").notes
    assert f"Skipped totals: {pg.folder}/in.csv, line 5." in notes


def test_each_file_of_a_pattern_has_its_own_total(pg):
    for name in "abc":
        pg.file(
            TABLE.replace("Ada", name) + ("Total,,10.00\n" if name != "a" else ""), f"{name}.csv"
        )
    report = pg.load(pg.folder / "*.csv")
    assert (report.rows_inserted, report.lines_skipped) == (9, 2)


def test_the_end_of_a_long_compressed_file_is_seen(pg):
    content = "shop;cost\n" + "".join(f"shop {i};{i},5\n" for i in range(30_000))
    pg.load(gzip.compress(f"{content}Total;450.000.000,0\n".encode()), "a.csv.gz")
    assert pg.sql("select count(*), sum(cost) from t") == [(30_000, 450_000_000)]
    assert "`lines` to 1:30001" in pg.refusal(content + "\ncity;people\nOslo;5\n")


@pytest.mark.parametrize(
    ("lines", "days"),
    [("2:", "123"), ("2:4", "12"), (":-1", "12"), ("2,4:", "23"), ("2:3,5", "13"), ("2:-2", "1")],
)
def test_lines_chooses_the_table(pg, lines, days):
    pg.load(f"Costs\n{TABLE}\n", lines=lines)
    assert "".join(day[-1] for day in pg.column(0)) == days


def test_an_end_in_lines_vouches_for_odd_rows(pg):
    pg.load(TABLE + "Closing balance,,90.00\n", lines="1:5")
    assert pg.column()[-1] == "90.00"


@pytest.mark.parametrize("title", ["", "Costs in spring\n", "Account,Main\n\n"])
def test_rows_with_no_header_load_as_the_refusal_says(pg, title):
    pg.load(title + BODY, **advice(pg.refusal(title + BODY)))
    assert pg.rows() == ROWS


def test_header_none_looks_past_a_title(pg):
    pg.load("Costs\n" + BODY, header="none")
    assert pg.rows() == ROWS


def test_a_header_that_lacks_a_name_is_never_shifted(pg):
    content = "shop,cost\n" + BODY
    pg.load(content, **advice(pg.refusal(content)))
    assert pg.rows() == ROWS
    pg.reset()
    assert "lacks a name" in pg.refusal("shop,cost\n" + "r,Ada,\n" * 300 + "r,Lin,2\n")


def test_a_refusal_of_the_layout_names_the_encoding_too(pg):
    content = BODY.replace("Ada", "Zoë")
    assert "`encoding`" not in pg.refusal(content)
    assert "`encoding`" in pg.refusal(content.encode("cp1252"))
    assert pg.load(content.encode("cp1252"), header="none", encoding="cp1252").rows_inserted == 3


def test_a_header_row_of_letters_is_not_offered_first(pg):
    content = ",area,area\n,A,B\n,North,South\nrent,1,2\npay,3,4\ntax,5,6\nfees,7,8\n"
    pg.load(content, **advice(pg.refusal(content)))
    assert list(pg.types())[1:] == ["north", "south"]


def test_fixed_widths_are_named(pg):
    assert "fixed widths" in pg.refusal("name      city\nAnn Lee   Oslo\nBo        New York\n")


def test_a_refusal_shows_no_cells_when_columns_are_left_out(pg):
    assert "Ada" not in pg.refusal(TABLE + "Total,,12.00\n", columns=["cost"])
