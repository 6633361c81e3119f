import pytest
from click.testing import CliRunner

from headrace.cli import main


@pytest.fixture
def sql(dsn):
    return lambda *args, **kw: CliRunner().invoke(main, ["sql", *args, "--to", dsn], **kw)


def test_rows_line_up(sql):
    result = sql("select * from (values (1, '東京', true), (250, 'Oslo!', null)) t(n, city, ok)")
    assert result.stdout.splitlines() == [
        "  n  city   ok",
        "---  -----  ----",
        "  1  東京   t",
        "250  Oslo!  NULL",
        "(2 rows)",
    ]


@pytest.mark.parametrize(
    ("expression", "printed"),
    [
        ("null", "NULL"),
        ("'NULL'", "'NULL'"),
        ("''", "''"),
        ("' a'", "' a'"),
        ("'[bold]x[/] :smile: 100%s'", "[bold]x[/] :smile: 100%s"),
        (r"E'\x1b[2Ja\nb'", r"'\x1b[2Ja\nb'"),
        ("12345678901234567890.1234567890120", "12345678901234567890.1234567890120"),
        ("0.00000001", "0.00000001"),
        ("'infinity'::date", "infinity"),
        ("""'{"a": 1.10}'::jsonb""", '{"a": 1.10}'),
        ("repeat('x', 500)", "x" * 500),
    ],
)
def test_values_are_exact_and_inert(sql, expression, printed):
    assert sql(f"select {expression} as v").stdout.splitlines()[2] == printed


def test_rows_are_printed_before_the_result_ends(sql):
    result = sql("select 1000 / (1000 - n) from generate_series(1, 1000) n")
    assert len(result.stdout.splitlines()) == 2 + 999
    assert (result.exit_code, result.stderr) == (1, "Postgres refused: division by zero.\n")


def test_statements_commit_together_or_not_at_all(sql, db):
    assert sql("-", input="create table t (a int); insert into t values (1)").exit_code == 0
    assert sql("insert into t values (2); select missing").exit_code == 1
    assert db.execute("select a from t").fetchall() == [(1,)]


def test_each_result_is_printed_even_without_rows(sql):
    lines = sql("select 1 as a where false; select 2 as b").stdout.splitlines()
    assert lines == ["a", "-", "(0 rows)", "b", "-", "2", "(1 row)"]


def test_csv_says_when_it_defused_a_formula(sql):
    result = sql("select '=1+1' as a, -2 as b, null as c", "--csv")
    assert result.stdout == "a,b,c\n'=1+1,-2,\n"
    assert result.stderr.endswith("formulas: 1\n")


@pytest.mark.parametrize("query", [" ", "copy (select 1) to stdout"])
def test_wrong_usage(sql, query):
    assert sql(query).exit_code == 2


def test_output_is_utf_8_in_any_locale(dsn):
    result = CliRunner(charset="ascii").invoke(main, ["sql", "select chr(233)", "--to", dsn])
    assert "é".encode() in result.stdout_bytes
