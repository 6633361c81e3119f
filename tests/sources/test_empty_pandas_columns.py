"""The type that pandas gives a column without values says nothing about later ones."""

import io

import pandas as pd
import pyarrow as pa
import pytest


def read(text, **settings):
    return pd.read_csv(io.StringIO(text), **settings)


@pytest.mark.parametrize(
    "source", [lambda frame: frame, pa.Table.from_pandas, pd.DataFrame.to_parquet]
)
def test_an_empty_column_takes_the_type_of_its_first_values(pg, source):
    for day in (1, 2):
        pg.load(source(read(f"id,note,day,price\n{day},,,\n")), f"{day}.parquet")
    pg.load("id,note,day,price\n0,,,\n")
    assert pg.sql("select sum(price), count(*) from t") == [(None, 3)]
    frame = read("id,note,day,price\n3,call,2024-01-02,1.5\n", parse_dates=["day"])
    pg.load(source(frame), "3.parquet")
    pg.load(source(read("id,note,day,price\n4,,,\n")), "4.parquet")
    assert pg.types()["price"] == "double precision"
    assert pg.rows("id")[3:] == [
        ("3", "call", "2024-01-02 00:00:00", "1.5"),
        ("4", None, None, None),
    ]


def test_the_nullable_dtype_of_an_empty_column_counts_as_little(pg):
    pg.load(read("id,note\n1,\n", dtype_backend="numpy_nullable"))
    pg.load(read("id,note\n2,call\n", dtype_backend="numpy_nullable"))
    assert pg.column() == [None, "call"]


@pytest.mark.parametrize(
    "source",
    [
        pd.DataFrame({"v": [None, 1.5]}),
        pd.DataFrame({"v": [None, 1.5]}).to_parquet(row_group_size=1),
        pd.DataFrame({"v": pd.Series([], dtype=float)}),
        pa.table({"v": pa.nulls(1, pa.float64())}),
    ],
    ids=["frame", "parquet", "no rows", "declared"],
)
def test_floats_with_a_value_or_a_schema_keep_their_type(pg, source):
    pg.load(source, "in.parquet")
    assert pg.types() == {"v": "double precision"}


def test_an_empty_column_that_someone_has_filled_keeps_its_type(pg):
    pg.load(read("id,v\n1,\n"))
    pg.sql("update t set v = 1.5")
    assert "is not a number" in pg.refusal(read("id,v\n2,call\n"))


def test_an_empty_column_that_a_view_uses_keeps_its_type(pg):
    pg.load(read("id,v\n1,\n"))
    pg.sql("create view sums as select sum(v) from t")
    pg.load(read("id,v\n2,5\n"))
    assert pg.sql("table sums") == [(5.0,)]
