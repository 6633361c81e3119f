"""What must hold for any table, dialect and chunk size."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

import headrace
from headrace.sources import text

hypothesis = pytest.importorskip("hypothesis")
st = hypothesis.strategies

seeded = hypothesis.settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)

awkward = st.text(st.sampled_from('ab1 ,;|\t"\r\n\\é🙂\ufeff'), max_size=6)
VALUES = {
    "bigint": st.integers(-(2**63), 2**63 - 1),
    "numeric": st.builds(lambda n, e: Decimal(f"{n}e{e}"), st.integers(), st.integers(-30, 9))
    | st.decimals(-(10**9), 10**9, places=4),
    "double precision": st.floats(allow_nan=False, allow_infinity=False),
    "boolean": st.booleans(),
    "date": st.dates(),
    "timestamp": st.datetimes(),
    "timestamptz": st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1), timezones=st.just(UTC)),
    "text": awkward | st.sampled_from(["NA", "007", "1.0", ""]),
}


@st.composite
def tables(draw):
    kinds = draw(st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=4))
    row = st.tuples(*(st.none() | VALUES[kind] for kind in kinds))
    rows = draw(st.lists(row.filter(lambda r: r != (None,) * len(r)), min_size=1, max_size=8))
    return {f"c{i}": kind for i, kind in enumerate(kinds)}, rows


dialects = st.tuples(st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n", "\r"]), st.booleans())


def as_csv(names, rows, dialect):
    separator, end, quote_all = dialect

    def cell(value):
        if value is None:
            return ""
        spelled = value.isoformat() if isinstance(value, date) else str(value)
        if quote_all or not spelled.strip() or any(c in spelled for c in ',;\t|"\r\n'):
            return '"' + spelled.replace('"', '""') + '"'
        return spelled

    return "".join(separator.join(map(cell, row)) + end for row in [names, *rows])


@seeded
@hypothesis.given(tables(), dialects)
def test_a_table_written_as_csv_comes_back_equal(pg, table, dialect):
    types, rows = table
    pg.reset()
    content, options = as_csv(types, rows, dialect), {"types": types, "decimal": "."}
    try:
        pg.load(content, **options)
    except headrace.Refused as refusal:
        # A random row may really be the sum of the others. That is the only refusal allowed.
        if "looks like a total" not in refusal.problem:
            raise
        pg.load(content, total_rows="keep", **options)
    assert pg.sql("select * from t order by ctid") == rows


cells = st.sampled_from(
    [
        "1",
        "2.5",
        "1,5",
        "1.234",
        "007",
        "NA",
        "",
        "x",
        '"a\r\nb"',
        '""',
        '"""',
        '5" n',
        '"a" b',
        "03/04/2025",
        "13/04/2025",
        "2024-01-02 10:00",
        "true",
        "é",
    ]
)
csv_files = st.builds(
    lambda rows, end: end.join(["a;b", *["1;"] * 3, *map(";".join, rows)]),
    st.lists(st.lists(cells, min_size=1, max_size=3) | st.tuples(cells, cells), max_size=8),
    st.sampled_from(["\n", "\r\n", "\r"]),
)


@hypothesis.settings(seeded, max_examples=60)
@hypothesis.given(csv_files, st.integers(1, 60))
def test_chunk_size_never_changes_the_result(pg, monkeypatch, content, size):
    def result():
        pg.reset()
        try:
            report = pg.load(content, header=1, max_rejects=99)
        except headrace.Refused as error:
            return str(error)
        query = "select line, record, reason from headrace.rejects where load_id = %s order by 1"
        rejects = pg.sql(query, report.load_id)
        return pg.types(), pg.rows(), report.counts, report.lines_skipped, rejects

    whole = result()
    with monkeypatch.context() as patch:
        patch.setattr(text, "CHUNK_BYTES", size)
        patch.setattr(text, "FIRST_CHUNK_BYTES", size)
        assert result() == whole
