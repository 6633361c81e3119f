"""Tables of one row or of none, which are easily taken for the text above a header."""

import pytest

from support.advice import advice

LATER = "region,city,amt\neu,Oslo,5\n"


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("id,name,amt\n1,Ann,5\n", "region,amt\neu,5\n"),
        ("id,name,amt\n1,,5\n", "region,amt\neu,5\n"),
        ("name,2024,2025\nAnn,1,5\n", "region,amt\neu,5\n"),
        ("name,city,country\nAnn,Oslo,NO\n", "region,amt\neu,5\n"),
        ("id,name,amt\n1,Ann,5\n", "Regions\nregion,amt\neu,5\n"),
        ("id,name,amt\n1,Ann,5\n", "a,b,c,d,e,f,g\neu,x,5,1,1,1,1\n"),
        ("ref,who\n1,Ann\n", LATER),
        ("name,qty\nAnn,5\n", LATER),
        ("zone,heft\neu,5\n", "id,name,heft\n1,Ann,5\n"),
    ],
)
@pytest.mark.parametrize("above", ["", "Account,Current\n\n"])
def test_a_header_with_one_row_is_a_table(pg, above, first, later):
    content = f"{above}{first}\n{later}"
    message = pg.refusal(content)
    assert "another table starts here" in message
    choices = [advice(line) for line in message.splitlines() if "To load the table" in line]
    for table, options in zip((first, later), sorted(choices, key=str)[-2:], strict=True):
        pg.reset()
        pg.load(content, **options)
        assert pg.rows() == [tuple(cell or None for cell in table.split()[-1].split(","))]


@pytest.mark.parametrize(
    "details",
    [
        "Account,Current\nBalance,500",
        "Account,Current\nOwner,Ann",
        "Name,Ann\nAge,5",
        "Group by,City\nYear,2024",
        "Setting,Value\nRate,5",
        "Period,2026-01-01,2026-01-31\nBalance,5,EUR",
        "Account:,Current,Currency:,EUR\nFrom:,2026-01-01,To:,2026-01-31",
        "latitude,longitude,elevation,timezone\n52.52,13.42,38.0,GMT",
    ],
)
def test_two_lines_of_details_are_no_table(pg, details):
    pg.load(f"{details}\n\nregion,city,amt,n,m\neu,Oslo,5,1,2\n")
    assert pg.rows() == [("eu", "Oslo", "5", "1", "2")]


@pytest.mark.parametrize(
    "content",
    [
        "Sales report\n\nn,x\n",
        "Sales report\n\nn;x\n",
        "Sales report\n\nn,x\n\nNo records found\n",
        "Sales\n\nname,amount\n",
        "Sales report\nname,amount\n",
        "Account:,Current\n\nn,x\n",
        "Account:,Current\n\nname,amount\n",
        "Account,Current\n\nname,amount\n",
        "# made by a tool\nn,x\n",
    ],
)
def test_a_header_with_no_rows_is_an_empty_table(pg, content):
    assert pg.load(content).rows_inserted == 0
    assert list(pg.types()) in (["n", "x"], ["name", "amount"])


@pytest.mark.parametrize(
    ("content", "otherwise"),
    [
        ("Sales\n\nn,x\n", {"delimiter": "|"}),
        ("Full name\n\nSmith,John\n", {"delimiter": "|"}),
        ("who,where\n\nAnn,Oslo\n", {"header": 1}),
    ],
)
def test_a_last_row_that_may_be_data_is_refused_with_both_readings(pg, content, otherwise):
    assert "a table with no rows, set `header` to 3." in pg.refusal(content)
    assert pg.load(content, header=3).rows_inserted == 0
    pg.reset()
    assert pg.load(content, **otherwise).rows_inserted == 1


@pytest.mark.parametrize(
    "content", ["Tags\nfood;drink\n", "Customer remarks\n\ngood;cheap\n", "name,city\n\nAnn,Oslo\n"]
)
def test_an_only_row_is_no_header(pg, content):
    assert pg.load(content).rows_inserted == 1
