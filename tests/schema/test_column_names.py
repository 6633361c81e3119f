import json
from itertools import permutations

import pytest

from headrace import UsageError
from headrace.batch import flat_headers
from headrace.options import Options
from headrace.schema import assignment
from headrace.schema.assignment import assign
from headrace.schema.names import header_key, snake
from headrace.table_names import split_table


@pytest.mark.parametrize(
    ("header", "name"),
    [
        (" Unit Cost (€) ", "unit_cost"),
        ("userID", "user_id"),
        ("HTTPServer", "http_server"),
        ("userIDs", "user_ids"),
        ("line1Total", "line1_total"),
        ("E_1U6", "e_1u6"),
        ("Gro\u0308ße", "größe"),
        ("नाम हिंदी", "नाम_हिंदी"),
        ("名前", "名前"),
    ],
)
def test_snake(header, name):
    assert snake(header) == name


def test_awkward_headers_all_get_columns(pg):
    long = "é" * 40
    pg.load(f"xmin,%,a,a,a_2,{long}1,{long}2\n1,2,3,4,5,6,7\n")
    names = list(pg.types())
    assert names[:5] == ["xmin_", "column_2", "a", "a_3", "a_2"]
    assert all(len(name.encode()) <= 63 for name in names)
    pg.load(f"{long}2,{long}1,a_2,a,a\n7,6,5,3,4\n", "again.csv")
    assert pg.rows()[1] == (None, None, "3", "4", "5", "6", "7")


def test_headers_that_clean_alike_keep_their_columns_when_reordered(pg):
    pg.load("Unit Cost,unit_cost\n1,2\n")
    pg.load("unit_cost,Unit Cost\n20,10\n", "b.csv")
    assert pg.rows() == [("1", "2"), ("10", "20")]


def test_existing_columns_match_exactly_and_then_cleaned(pg):
    pg.sql('create table t ("Name" text, name text, "OrderDate" date)')
    pg.load("name,Name,order date\nlower,upper,2024-01-02\n")
    assert pg.rows() == [("upper", "lower", "2024-01-02")]


def test_a_header_finds_the_column_that_sql_folded(pg):
    pg.sql("create table t (CustomerID int, OrderDate date)")
    pg.load("CustomerID,Order Date\n1,2024-01-02\n")
    assert pg.rows() == [("1", "2024-01-02")]


def test_blank_and_repeated_headers_find_the_columns_that_pandas_made(pg):
    pg.sql('create table t ("Unnamed: 0" int, a text, "a.1" text)')
    pg.load(",a,a\n0,x,y\n")
    assert pg.rows() == [("0", "x", "y")]


def test_a_header_in_another_case_finds_its_column(pg):
    pg.load("studyName,n\nx,1\n")
    pg.load("STUDYNAME,N\ny,2\n", "b.csv")
    assert pg.types() == {"study_name": "text", "n": "bigint"}


def test_names_and_values_full_of_syntax_stay_text(pg):
    nasty = "a\"; drop table x; -- %s {0} %(b)s '$$\\"
    cell = '"' + nasty.replace('"', '""') + '"'
    content = f"{cell},n\n{cell},1\n"
    table = (nasty, nasty)
    pg.load(content, table=table, names="original")
    pg.load(content, table=table, names="original", mode="replace")
    report = pg.load(content + "x,2,3\n", table=table, mode="merge", key=[nasty], max_rejects=1)
    assert (report.rows_unchanged, report.rows_rejected) == (1, 1)
    assert pg.sql(f"select {cell} from {cell}.{cell}") == [(nasty,)]


@pytest.mark.parametrize("name", ["in.csv", "in.json"])
@pytest.mark.parametrize(
    "columns",
    [
        {"+1": "plus_1", "-1": "minus_1", "1": "1"},
        {"A+": "a_plus", "A-": "a_minus", "A": "a"},
        {"Cost ($)": "cost_dollar", "Cost (€)": "cost_euro"},
        {"<5": "under_5", ">5": "over_5", "Rate %": "rate", "covid-19": "covid_19"},
    ],
)
def test_headers_that_differ_in_signs_are_told_apart_in_any_order(pg, columns, name):
    for headers in (list(columns), list(columns)[::-1]):
        pg.reset()
        values = [columns[header] + "!" for header in headers]
        as_csv = f"id,{','.join(headers)}\n1,{','.join(values)}\n"
        as_json = json.dumps([{"id": 1, **dict(zip(headers, values, strict=True))}])
        pg.load(as_csv if name == "in.csv" else as_json, name)
        assert pg.rows()[0][1:] == tuple(column + "!" for column in list(pg.types())[1:])


def test_the_order_of_keys_decides_no_name(pg):
    record = {"_id": 1, "ID": 2, "id": 3, "a": {"b": 4}, "a_b": 5}
    for each in (record, dict(reversed(record.items()))):
        pg.reset()
        pg.load(json.dumps([each]), "in.json")
        assert pg.sql("select id, id_2, id_3, a_b, a_b_2 from t") == [(3, 2, 1, 5, 4)]


def test_a_header_with_other_signs_does_not_fill_an_earlier_ones_column(pg):
    pg.load("id,+1,A+,Cost ($),Tax\n1,1,2,3,4\n")
    pg.load("id,-1,A,Cost (€),Tax (%)\n2,5,6,7,8\n", "b.csv")
    assert list(pg.types()) == ["id", "plus_1", "a", "cost", "tax", "minus_1", "a_2", "cost_euro"]
    assert pg.rows()[1] == ("2", None, None, None, "8", "5", "6", "7")


def test_a_table_keeps_the_names_that_its_headers_were_given_before():
    headers = flat_headers(["-1", "+1"])
    remembered = {header_key(headers[1]): "1", header_key(headers[0]): "1_2"}
    assert assign(headers, ["1", "1_2"], remembered, Options()) == ["1_2", "1"]


def test_a_name_that_postgres_reads_as_something_else_gets_a_note(pg):
    notes = pg.load("User,Current Time,order,users\na,b,c,d\n").notes
    assert [note.split('"')[1] for note in notes] == ["user", "current_time"]


def test_the_work_of_naming_grows_with_the_number_of_files(pg, monkeypatch):
    calls = []
    monkeypatch.setattr(assignment, "assign", lambda *given: calls.append(1) or assign(*given))
    for number in range(40):
        pg.file(f"id,c{number}\n{number},1\n", f"part{number}.csv")
    assert pg.load(pg.folder / "part*.csv").rows_read == 40
    assert len(calls) == 40


def test_table_names():
    assert split_table("shop.Orders") == ("shop", "Orders")
    assert split_table('"a.b"."c""d"') == ("a.b", 'c"d')
    for wrong in ("", "a.b.c", "x" * 64):
        with pytest.raises(UsageError):
            split_table(wrong)


def test_a_table_is_found_as_sql_would_find_it(pg):
    pg.sql("create table t (a text)")
    assert pg.load("a\nx\n", table="T").table == "public.t"


def as_files(pg, headers, suffix):
    """A file for each list of headers, in which every value spells its header."""
    for number, own in enumerate(headers):
        record = {"n": str(number), **{header: f"<{header}>" for header in own}}
        as_csv = f"{','.join(record)}\n{','.join(record.values())}\n"
        yield pg.file(as_csv if suffix == "csv" else json.dumps(record), f"{number}.{suffix}")


def values_by_column(pg):
    found = pg.sql("""select key, array_agg(distinct value collate "C")
                      from t, jsonb_each_text(to_jsonb(t))
                      where key <> 'n' and value is not null group by 1""")
    return dict(found)


@pytest.mark.parametrize(
    ("suffix", "files", "first", "second"),
    [
        ("csv", [["Name"], ["name"], ["Name", "name"]], "<Name>", "<name>"),
        ("csv", [["Name"], ["name"], ["name", "Name"]], "<name>", "<Name>"),
        ("csv", [["name", "Name"], ["Name", "name"]], "<Name>", "<name>"),
        ("ndjson", [["Name"], ["name"], ["Name", "name"]], "<name>", "<Name>"),
    ],
)
def test_the_order_of_a_loads_files_decides_no_name(pg, suffix, files, first, second):
    for headers in permutations(files):
        pg.reset()
        pg.load(list(as_files(pg, headers, suffix)))
        assert values_by_column(pg) == {"name": [first], "name_2": [second]}


@pytest.mark.parametrize("headers", list(permutations(["Name", "name", "NAME"])))
def test_headers_that_clean_alike_keep_their_columns_without_a_ledger(pg, headers):
    for file in as_files(pg, [headers] * 2, "csv"):
        pg.load(file, ledger=False)
    assert [row[1:] for row in pg.rows()] == [tuple(f"<{header}>" for header in headers)] * 2


def test_a_header_with_both_is_refused_once_they_share_a_column(pg):
    first, second, both = as_files(pg, [["Name"], ["name"], ["Name", "name"]], "csv")
    pg.load(first)
    pg.load(second)
    assert "`rename`" in pg.refusal(both)
    assert pg.load(both, mode="replace", dry_run=True).rows_read == 1
    pg.load(both, rename={"Name": "name", "name": "nickname"})
    assert pg.rows()[-1] == ("2", "<Name>", "<name>")


@pytest.mark.parametrize("suffix", ["csv", "ndjson"])
@pytest.mark.parametrize(
    ("both", "third", "groups"),
    [
        (["_id", "id"], "_ID", [["<_ID>", "<_id>"], ["<id>"]]),
        (["Name", "name"], "NAME", [["<NAME>"], ["<Name>"], ["<name>"]]),
    ],
)
def test_a_third_spelling_is_never_given_a_column_by_chance(pg, both, third, groups, suffix):
    for file in as_files(pg, [both, [third]], suffix):
        pg.load(file)
    assert sorted(values_by_column(pg).values()) == groups
    for headers in permutations([both, [third]]):
        pg.reset()
        pg.load(list(as_files(pg, headers, suffix)))
        assert sorted(values_by_column(pg).values()) == groups


def test_a_respelled_header_takes_the_column_that_its_neighbour_leaves(pg):
    for file in as_files(pg, [["Name", "name"], ["NAME", "name"]], "csv"):
        pg.load(file)
    assert values_by_column(pg) == {"name": ["<NAME>", "<Name>"], "name_2": ["<name>"]}
