"""Rows that only their words, or one more sign than their sums, can tell from data."""

import pytest

from support.advice import advice

PEOPLE = "Name,City\nAnn,Oslo\nBo,Rome\nCy,Bern\n"
MAILS = "Who,Reach\nAnn,ann@example.com\nBo,bo@example.com\n"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (PEOPLE, "Animal,Sound\nCat,Meow\n"),
        (PEOPLE, "Book,Author\nEmma,Austen\n"),
        (PEOPLE, "Teacher,Student\nEd,Flo\n"),
        (PEOPLE, "Gadget Name,Built By\nLamp,Acme\n"),
        (PEOPLE, "gadgetId,builtBy\nLamp,Acme\n"),
        (PEOPLE, "Stadt,Fluss\nBonn,Rhein\n"),
        (PEOPLE, "Carrier,Iata\nFinnair,AY\n"),
        (PEOPLE, "Desk,Inbox\nSales,sales@example.com\n"),
        (PEOPLE, "Stadt,Land\nBonn,Hessen\n"),
        (PEOPLE, "Gadget,Heft\nLamp,25\n"),
        (PEOPLE, "\nGadget,Builder\nLamp,Acme\n"),
        (PEOPLE, "Gadget,Builder\nDesk lamp,Acme\nCeiling fan,Bosch\n"),
        ("Name,City\n" + "Ann,Oslo\nBo,Rome\n" * 3, "Gadget,Builder\nLamp,Acme\nFan,Bosch\n"),
        (MAILS, "Gadget,Builder\nLamp,Acme\n"),
        ("who,does,at\nAnn,cook,inn\nBo,vet,zoo\n", "gadget,hue,finish\nLamp,red,matt\n"),
    ],
)
def test_a_second_table_of_text_is_refused(pg, first, second):
    message = pg.refusal(f"{first}\n{second}")
    assert "another table" in message
    pg.load(f"{first}\n{second}", **advice(message))
    assert pg.rows() == [tuple(line.split(",")) for line in first.splitlines()[1:]]


@pytest.mark.parametrize(
    ("first", "more"),
    [
        (PEOPLE, "Di,Mexico City\nEd,Graz\n"),
        (PEOPLE, "Di,New York\nEd,San Jose\n"),
        (PEOPLE, "Di,Graz\n\nEd,Linz\nFlo,Wels\n"),
        (PEOPLE, "Di,Graz\n\nEd,Linz\n\nFlo,Wels\nGus,Sector 7\n"),
        (PEOPLE, "Di,Graz\nFlo,\n"),
        (PEOPLE, "\nDi,Graz\nEd,Oslo\nFlo,Graz\n"),
        (PEOPLE, "\nDi,Rome\nEd,Linz\n"),
        (MAILS, "\nCyd,cy@example.com\nDi,di@example.com\n"),
        ("Team,Who\nRed,Ann\nRed,Bo\nRed,Cy\n", "Blue,Di\nBlue,Ed\nBlue,Flo\n"),
        (MAILS, "Cyd,unknown\nDi,di@example.com\n"),
        (MAILS, "Cyd,cy@example.com\nDi,di@example.com\n"),
        ("Name,Role\nAnn,Cook\nBo,Vet\n", "Cyd,Manager\nDi,Clerk\n"),
        ("Word,Gloss\nHaus,Building\nHund,Dog\n", "Ton,Sound\nKatze,Cat\n"),
        ("Thing,Group\nOak,Plant\nFir,Plant\n", "Cat,Animal\nPear,Fruit\n"),
        ("name,city\nAnn,Oslo\nBo,Rome\n", "van dyk,Graz\nEd,Linz\n"),
        ("Team,Who\nRed,Ann\nRed,Bo\n", "Product,Cyd\nProduct,Di\n"),
    ],
)
def test_a_blank_line_among_rows_of_text_is_skipped(pg, first, more):
    assert pg.load(f"{first}\n{more}").rows_inserted == len((first + more).split(",")) - 2


@pytest.mark.parametrize(
    "second", ["Gadgets,\n,\nGadget,Builder\nLamp,Acme\n", "Pets\nAnimal,Sound\nCat,Meow\n"]
)
def test_a_title_right_under_a_table_of_text_is_a_sign_of_another(pg, second):
    assert "another table" in pg.refusal(PEOPLE + second)


def test_plain_names_are_seen_after_many_blank_lines(pg):
    groups = "\nDi,Graz\n\nEd,Linz\n\nFlo,Wels\n"
    assert "line 12: another table" in pg.refusal(f"{PEOPLE}{groups}\nAnimal,Sound\nCat,Meow\n")


SHOPS = "shop,town,n,cost\nAda,Oslo,1,10\nLin,Rome,2,20\n"


@pytest.mark.parametrize("options", [{}, {"total_rows": "skip"}])
@pytest.mark.parametrize(
    "row",
    [
        "Total Wine,,7,5",
        "Total Wine,,7,",
        "TOTAL TOOLS LTD,Bern,3,30",
        "Total Wine,Bern,3,",
        "Total (UK) Ltd,,7,5",
        "Total,Paris,7,50",
    ],
)
def test_a_last_row_that_may_be_a_company_is_never_skipped_unasked(pg, options, row):
    content = f"{SHOPS}{row}\n"
    assert pg.load(content, **options | advice(pg.refusal(content, **options))).rows_inserted == 2
    pg.reset()
    keep = {"lines": ":4"} if options else {"total_rows": "keep"}
    assert pg.load(content, **options, **keep).rows_inserted == 3


@pytest.mark.parametrize("options", [{}, {"total_rows": "skip"}])
@pytest.mark.parametrize(
    "rows", ["Total Wine,,7,5\nTotal,,10,35\n", "Total Wine,Bern,3,30\nTotal,,6,60\n"]
)
def test_a_company_that_the_total_counts_is_data(pg, options, rows):
    pg.load(SHOPS + rows, **options)
    assert pg.column(0) == ["Ada", "Lin", "Total Wine"]


@pytest.mark.parametrize(
    "content",
    [
        SHOPS + "Total Sales,,9,99\n",
        SHOPS + "Total litres,,9,99\n",
        SHOPS + "TOTAL 2026,,9,99\n",
        SHOPS + "Total (with tax),,9,99\n",
        SHOPS + "Total,All,9,99\n",
        SHOPS + "Total Nordics,,3,30\n",
        SHOPS + "Total Shop,Any,3,30\n",
        "day,n\n2026-01-01,1\n2026-01-02,2\nTotal Nordics,9\n",
        "shop,n\n" + "Ada,2\n" * 10 + "Total Nordics,20\n",
        "shop,n\na,1\nb,2\nTotal North,3\nc,4\nd,5\nTotal South,9\n",
    ],
)
def test_skip_leaves_out_a_total_that_no_company_could_be(pg, content):
    report = pg.load(content, total_rows="skip")
    assert report.rows_inserted == content.count("\n") - 1 - content.lower().count("total")
    assert "total" not in "".join(pg.column(0)).lower()
