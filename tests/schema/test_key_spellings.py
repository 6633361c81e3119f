"""Keys that are spelled differently stay different, and keys spelled in one way keep their type."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

MERGE = {"mode": "merge", "key": ["k"]}
ONE_VALUE = [
    ("1.1", "1.10"),
    ("1000", "1e+3"),
    ("1000", "1,000"),
    ("1.0e3", "0.1e4"),
    ("0.5", ".5"),
    ("0", "-0"),
    ("-1.5", "(1.5)"),
    ("-1", "\u22121"),
    ("1", " 1"),
    ("TRUE", "true"),
    ("2024-01-31", "31.01.2024"),
    ("1.2.2024", "01.02.2024"),
    ("31 Jan 2024", "31 JAN 2024"),
    ("2024-01-31", "2024-01-31 00:00"),
    ("2024-01-31 10:00", "2024-01-31T10:00"),
    ("2024-01-31 10:00:00.5", "2024-01-31 10:00:00.50"),
    ("2024-01-31 10:00Z", "2024-01-31 10:00+00:00"),
    ("2024-03-31 23:30+01:00", "2024-04-01 00:30+02:00"),
]


def csv_of(keys):
    return "k,v\n" + "".join(f'"{key}",x\n' for key in keys)


@pytest.mark.parametrize("keys", ONE_VALUE)
def test_two_spellings_in_one_load_make_the_key_text(pg, keys):
    (note,) = pg.load(csv_of(keys), **MERGE).notes
    assert sorted(pg.column(0)) == sorted(keys)
    assert "`types`" in note


@pytest.mark.parametrize("keys", ONE_VALUE)
def test_a_second_spelling_in_a_later_load_is_refused(pg, keys):
    pg.load(csv_of(keys[:1]), **MERGE)
    assert "`types`" in pg.refusal(csv_of(keys[1:]), "b.csv", **MERGE)


@pytest.mark.parametrize(
    "keys",
    [
        ("1.1", "1.10"),
        ("1.10", "1.1"),
        ("1000", "1,000"),
        ("TRUE", "true"),
        ("TRUE", "True"),
        ("False", "FALSE"),
        ("2024-01-31", "31.01.2024"),
        ("31.01.2024", "31 Jan 2024"),
        ("31/01/2024 10:00", "2024-01-31T10:00"),
    ],
)
def test_keys_that_were_appended_count_in_a_first_merge(pg, keys):
    pg.load(csv_of(keys[:1]))
    assert "`types`" in pg.refusal(csv_of(keys[1:]), "b.csv", **MERGE)
    assert pg.load(csv_of(keys[:1]), "b.csv", **MERGE).rows_unchanged == 1


@pytest.mark.parametrize(
    ("appended", "merged"),
    [("TRUE", "FALSE"), ("31.01.2024", "02.02.2024"), ("2024-1-5", "2024-1-15"), ("1,000", "7")],
)
def test_other_keys_in_the_style_of_an_append_are_merged(pg, appended, merged):
    pg.load(csv_of([appended]))
    assert pg.load(csv_of([merged]), "b.csv", **MERGE).rows_inserted == 1


@pytest.mark.parametrize(("appended", "merged"), [("1.2.2024", "01.02.2024"), ("1,000", "1000")])
def test_a_first_merge_finds_the_value_that_an_append_stored(pg, appended, merged):
    pg.load(csv_of([appended]))
    assert pg.load(csv_of([merged]), "b.csv", **MERGE).rows_unchanged == 1


def test_an_append_between_merges_adds_its_spellings(pg):
    pg.load(csv_of(["1.2.2024"]), **MERGE)
    pg.load(csv_of(["03.04.2024"]), "b.csv")
    for key in ("01.02.2024", "3.4.2024"):
        assert "`types`" in pg.refusal(csv_of([key]), "c.csv", **MERGE)


def test_the_advice_keeps_keys_apart_or_compares_them_by_value(pg):
    for type_name, rows in (("text", 2), ("numeric", 1)):
        pg.reset()
        pg.load(csv_of(["1.1"]), **MERGE)
        pg.load(csv_of(["1.10"]), "b.csv", types={"k": type_name}, **MERGE)
        assert len(pg.rows()) == rows


def test_whole_keys_that_come_again_as_floats_are_refused_with_advice_that_joins_them(pg):
    pg.file("k,v\n1,a\n2,b\n", "1.csv")
    pg.file("k,v\n1.0,c\n", "2.csv")
    advice = "If equal values are the same key, give the column the type bigint"
    assert advice in pg.refusal(pg.folder / "?.csv", **MERGE)
    pg.load(pg.folder / "1.csv", **MERGE)
    assert advice in pg.refusal(pg.folder / "2.csv", **MERGE)
    pg.load(pg.folder / "2.csv", types={"k": "bigint"}, **MERGE)
    assert pg.rows("k") == [("1", "c"), ("2", "b")]


@pytest.mark.parametrize(
    ("keys", "type_name"),
    [(["1.0", "2.0"], "numeric"), (["1", "1.0", "1.1"], "text"), (["1", "1.0", "x"], "text")],
)
def test_floats_alone_and_versions_are_good_keys(pg, keys, type_name):
    pg.load(csv_of(keys), **MERGE)
    assert (pg.types()["k"], sorted(pg.column(0))) == (type_name, keys)


def test_spellings_count_across_batches_conventions_and_formats(pg, small_chunks):
    pg.load(csv_of(["03/04/2025", *["2020-01-01"] * 100, "2025-03-04", "12/25/2025"]), **MERGE)
    assert len(pg.rows()) == 4
    pg.reset()
    pg.load('[{"k": 1.1}, {"k": 1.10}]', "in.json", **MERGE)
    assert sorted(pg.column(0)) == ["1.1", "1.10"]
    pg.reset()
    local = ["2024-01-31 10:00", "2024-01-31 10:00+01:00"]
    pg.load(csv_of(local), timezone="Europe/Oslo", **MERGE)
    assert len(pg.rows()) == 2


HOURS = [datetime(2023, 1, 1, tzinfo=UTC) + timedelta(hours=37 * n) for n in range(500)]
IN_LONDON = [hour.astimezone(ZoneInfo("Europe/London")).isoformat() for hour in HOURS]


@pytest.mark.parametrize(
    ("type_name", "keys"),
    [
        ("bigint", [str(n) for n in range(-120, 120)]),
        ("bigint", [f"{n * 97:,}" for n in range(200)]),
        ("numeric", [repr(n / 8) for n in range(-100, 100)]),
        ("numeric", [f"{n / 8:.3f}" for n in range(-100, 100)]),
        ("numeric", [f"{n / 8:g}" for n in range(-100, 100)]),
        ("numeric", ["1.5", "2.50"]),
        ("boolean", ["True", "False"]),
        ("date", [f"{hour.day}.{hour.month}.{hour.year}" for hour in HOURS]),
        ("date", [hour.strftime("%d %B %Y") for hour in HOURS]),
        ("timestamp", [f"{h:%m/%d/%Y} {h.hour % 12 or 12}:00 {h:%p}" for h in HOURS]),
        ("timestamp", [str(datetime(2024, 1, 1) + timedelta(seconds=n / 8)) for n in range(99)]),
        ("timestamptz", IN_LONDON),
        ("timestamptz", [each.replace("+00:00", "Z") for each in IN_LONDON]),
    ],
)
def test_keys_that_are_written_in_one_way_keep_their_type(pg, type_name, keys):
    pg.load(csv_of(keys[::2]), **MERGE)
    pg.load(csv_of(keys), "b.csv", **MERGE)
    assert (pg.types()["k"], len(pg.rows())) == (type_name, len(keys))


@pytest.mark.parametrize("last", ["-0", " -50", "7.7e1"])
def test_plain_integers_in_later_batches_count_too(pg, small_chunks, last):
    pg.load(csv_of([*range(500, 600), *range(-99, 99), last]), **MERGE)
    assert (pg.types()["k"], len(pg.rows())) == ("text", 299)


def test_a_key_is_one_in_csv_and_in_json(pg):
    pg.load("k,v\n1,a\n", **MERGE)
    pg.load(json.dumps([{"k": 1, "v": "b"}]), "b.json", **MERGE)
    assert pg.rows() == [("1", "b")]


def test_the_users_own_column_compares_keys_by_value(pg):
    pg.sql("create table t (k numeric, v text)")
    pg.load(csv_of(["1.1", "1.10"]), **MERGE)
    assert len(pg.rows()) == 1
