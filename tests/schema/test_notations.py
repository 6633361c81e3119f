"""A decimal mark or date order carries over only to sources that are written alike."""

import pandas as pd
import pytest

GERMAN = "station;price\nA;1,759\nB;1,8\n"
PLAIN = "station,price\nC,1.759\n"
UNLIKE = [
    (GERMAN, PLAIN, "decimal", ".", "1.759"),
    (GERMAN, 'station,price\nC,"1,759"\n', "decimal", ".", "1759"),
    (GERMAN, "station,other\nC,1.759\n", "decimal", ".", "1.759"),
    (GERMAN.replace(";", "\t"), "station|price\nC|1.759\n", "decimal", ".", "1.759"),
    ("station,price\nA,1.5\n", "station;price\nC;1.759\n", "decimal", ",", "1759"),
    ("id,d\n1,04/25/2024\n", "id,d\n2,03.04.2024\n", "date_order", "dmy", "2024-04-03"),
    ("id,d\n1,25.04.2024\n", "id,d\n2,03/04/2024\n", "date_order", "mdy", "2024-03-04"),
    ("id,d\n1,04/25/2024\n", "id;d\n2;03/04/2024\n", "date_order", "dmy", "2024-04-03"),
]


@pytest.mark.parametrize(("first", "second", "option", "setting", "stored"), UNLIKE)
def test_a_file_that_is_written_in_another_way_needs_the_option(
    pg, first, second, option, setting, stored
):
    for names in ("12", "21"):
        pg.file(first, f"{names[0]}.csv")
        pg.file(second, f"{names[1]}.csv")
        message = pg.refusal(pg.folder / "?.csv")
        assert "one by one" in message
        assert f"`{option}`" in message
    pg.load(first, "first.csv")
    assert f"`{option}`" in pg.refusal(second, "second.csv")
    pg.load(second, "second.csv", **{option: setting})
    assert pg.column()[-1] == stored


@pytest.mark.parametrize(
    ("first", "second", "stored"),
    [
        (GERMAN, "station;price\nC;1.759\n", "1759"),
        (GERMAN, "station;other\nC;1.759\n", "1759"),
        (GERMAN.replace(";", "\t"), "station\tprice\nC\t1.759\n", "1759"),
        ('price\n"1,8"\n"2,5"\n', "price\n1.759\n", "1759"),
        (GERMAN, "station,price\nC,17\n", "17"),
        ("station;price\nA;1.5\n", PLAIN, "1.759"),
        ("id,d\n1,04/25/2024\n", "id,d\n2,03/04/2024\n", "2024-03-04"),
        ("id,d\n1,25/04/2024\n", "id;d\n2;03.04.2024\n", "2024-04-03"),
        ("id,d,e\n1,25.04.2024,01/02/2024\n", "id,d,e\n2,,03/04/2024\n", "2024-04-03"),
    ],
)
def test_a_file_that_is_written_alike_or_needs_no_help_loads(pg, first, second, stored):
    pg.load(first, "1.csv", header=1)
    pg.load(second, "2.csv", header=1)
    assert pg.column()[-1] == stored
    pg.reset()
    pg.load(pg.folder / "?.csv", header=1)
    assert pg.column()[-1] == stored


def test_a_merge_of_another_kind_of_file_is_refused(pg):
    pg.load(GERMAN, mode="merge", key="station")
    assert "`decimal`" in pg.refusal(PLAIN, mode="merge", key="station")


def test_a_replace_follows_only_loads_that_were_written_alike(pg):
    pg.load(GERMAN, mode="replace")
    pg.load("station;price\nC;17\n", mode="replace")
    pg.load("station;price\nC;1.759\n", mode="replace")
    assert pg.column() == ["1759"]
    pg.load(PLAIN, mode="replace")
    assert pg.column() == ["1.759"]


@pytest.mark.parametrize("source", [list, pd.DataFrame])
def test_strings_do_not_follow_a_file(pg, source):
    pg.sql("create table t (station text, price numeric)")
    pg.load(GERMAN)
    assert "`decimal`" in pg.refusal(source([{"station": "C", "price": "1.759"}]))


def test_an_option_for_one_kind_of_file_does_not_hold_for_another(pg):
    pg.load(GERMAN)
    pg.load(PLAIN, "b.csv", decimal=".")
    assert "`decimal`" in pg.refusal("station;price\nD;1.759\n", "c.csv")


def test_a_mark_that_the_ledger_knows_without_notations_overrules_no_usual_reading(pg):
    pg.load(GERMAN)
    pg.sql("update headrace.tables set metadata = (metadata::jsonb - 'notations')")
    assert "`decimal`" in pg.refusal(PLAIN, "b.csv")
    assert "`decimal`" in pg.refusal("station\tprice\nC\t1.759\n", "b.csv", mode="replace")
    pg.load("station;price\nC;1.759\n", "b.csv")
    assert pg.column()[-1] == "1759"
