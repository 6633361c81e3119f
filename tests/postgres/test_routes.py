"""The quick routes into a table give what the plain route gives."""

import random

import psycopg
import pytest

import headrace
from headrace.loader import transfer
from headrace.postgres import indexes
from headrace.postgres.modes import replace, replace_differences
from headrace.postgres.modes.replace_differences import ReplaceDifferences
from headrace.postgres.writer import Route

TABLES = [
    "id int primary key, k text, v numeric",
    "id int, k text, v numeric",
    "id int, k text unique, v numeric check (v < 9)",
    "id int, k text, v numeric, primary key (id, k)",
    "id int unique, k text, v numeric, note text default 'new'",
    "id int primary key, k text, v numeric, twice numeric generated always as (v * 2) stored",
]
MODES = [
    {"mode": "replace"},
    {"mode": "merge", "key": ["id"]},
    {"mode": "merge", "key": ["id", "k"], "delete_missing": True},
    {"mode": "merge", "key": ["k"], "delete_missing": True},
    {"mode": "merge", "key": ["id"], "keep_existing": "values"},
]
INDEXES = """
    select pg_get_indexdef(indexrelid), indisreplident, indisclustered,
           obj_description(indexrelid), conname, contype
    from pg_index left join pg_constraint on conindid = indexrelid
    where indrelid = 't'::regclass order by 1
"""


def random_file(rng):
    ids = rng.sample(range(12), rng.randint(1, 8))
    ids += rng.choices(ids, k=rng.random() < 0.2)
    keys = (rng.choices([f"key {n}", f"a key that is longer, {n}"], [9, 1])[0] for n in ids)
    values = (rng.choices(["1", "1.0", "2", "", "9"], [20, 3, 3, 3, 1])[0] for _ in ids)
    return "id,k,v\n" + "".join(map('{},"{}",{}\n'.format, ids, keys, values))


def outcomes(pg, seed, modes=MODES):
    rng = random.Random(seed)
    pg.sql(f"drop table if exists t; create table t ({rng.choice(TABLES)}); create index on t (v)")
    found = []
    for _ in range(4):
        try:
            found.append(pg.load(random_file(rng), **rng.choice(modes)).counts)
        except headrace.Refused as error:
            found.append(error.problem)
        found += [sorted(pg.rows(), key=str), pg.sql(INDEXES)]
    return found


def test_every_route_gives_the_same_rows_counts_and_indexes(pg, monkeypatch):
    seeds, used = range(30), set()
    with monkeypatch.context() as patch:
        patch.setattr(transfer._Tries, "_first_route", lambda _: Route.ISOLATE_BAD_ROWS)
        patch.setattr("headrace.postgres.key_hashes.KeyHashes.are_distinct", lambda _: False)
        plain = [outcomes(pg, seed) for seed in seeds]

    def note_use(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: (original(*given), used.add(name))[0])

    note_use(ReplaceDifferences, "_write_differences")
    note_use(indexes, "rebuild")
    monkeypatch.setattr(replace, "_BYTES_WORTH_REINDEXING", 0)
    monkeypatch.setattr(replace_differences, "_MOST_ROWS", 7)
    assert [outcomes(pg, seed) for seed in seeds] == plain
    assert used == {"_write_differences", "rebuild"}


def test_slices_end_up_the_same_whether_or_not_only_differences_are_written(pg, monkeypatch):
    modes = [{"mode": "replace", "within": [name]} for name in ("id", "k", "v", "v")]
    plain = [outcomes(pg, seed, modes) for seed in range(30)]
    original, uses = ReplaceDifferences._write_differences, []
    monkeypatch.setattr(
        ReplaceDifferences, "_write_differences", lambda *given: uses.append(1) or original(*given)
    )
    monkeypatch.setattr(replace_differences, "_FEWEST_ROWS_IN_SLICES", 0)
    monkeypatch.setattr(replace_differences, "_MOST_ROWS", 5)
    assert [outcomes(pg, seed, modes) for seed in range(30)] == plain
    assert len(uses) > 3


def test_a_corrected_day_rewrites_only_the_rows_that_differ(pg):
    def day(number, ids, changed=None):
        rows = (f"{n},{number},{'new' if n == changed else 'old'}\n" for n in ids)
        return "id,day,v\n" + "".join(rows)

    pg.sql("create table t (id int primary key, day int, v text)")
    options, versions = {"mode": "replace", "within": ["day"]}, "select id, xmin::text from t"
    pg.load(day(1, range(3000)), "1.csv", **options)
    pg.load(day(2, range(3000, 6000)), "2.csv", **options)
    before = set(pg.sql(versions))
    report = pg.load(day(1, range(-1, 2998), changed=7), "1.csv", **options)
    after = set(pg.sql(versions))
    assert sorted(key for key, _ in after - before) == [-1, 7]
    assert sorted(key for key, _ in before - after) == [7, 2998, 2999]
    assert (report.rows_deleted, report.rows_inserted) == (3000, 2999)
    assert "line 3002" in pg.refusal(day(1, range(3001)), "1.csv", **options)


def test_an_index_comes_back_as_it_was_or_is_left_alone(pg, monkeypatch):
    monkeypatch.setattr(replace, "_BYTES_WORTH_REINDEXING", 0)
    pg.sql("""
        create table t (id int, a int not null, b text, c int, d int, e int, other int,
                        constraint "Its key" primary key (id) include (b) with (fillfactor = 50),
                        unique (e) deferrable);
        create unique index identity on t (a); alter table t replica identity using index identity;
        create index partial on t (lower(b) desc) where c > 0;
        create index noted on t (c); comment on index noted is 'why';
        create index clustered on t (d); alter table t cluster on clustered;
        insert into t (id, a) values (1, 1)""")
    ids = (
        "select indexrelid::regclass::text, indexrelid from pg_index where indrelid = 't'::regclass"
    )
    before, ids_before = pg.sql(INDEXES), set(pg.sql(ids))
    assert "line 3" in pg.refusal("id,a\n2,2\n2,3\n", mode="replace")
    pg.load("id,a\n2,2\n", mode="replace")
    assert pg.sql(INDEXES) == before
    assert {name for name, _ in set(pg.sql(ids)) - ids_before} == {'"Its key"', "partial"}


@pytest.mark.parametrize(
    "options", [{"mode": "replace"}, {"mode": "merge", "key": "id", "delete_missing": True}]
)
def test_only_the_differences_are_written_and_no_reader_waits(pg, options):
    def rows(changed):
        return "id,v\n" + "".join(f"{n},{'new' if n == changed else 'old'}\n" for n in range(5000))

    def read(connection):
        with psycopg.connect(pg.dsn, options="-c lock_timeout=5s") as reader:
            seen.append(reader.execute("select count(*) from t where v = 'old'").fetchone())

    pg.sql("create table t (id int primary key, v text)")
    pg.load(rows(None))
    seen, versions = [], "select id, xmin::text from t"
    before = set(pg.sql(versions))
    pg.load(rows(7), after=read, **options)
    assert ([key for key, _ in set(pg.sql(versions)) - before], seen) == ([7], [(5000,)])


KEYED = "create table t (id int primary key); insert into t values (1), (2);"


def test_a_replace_of_a_published_table_that_forbids_deletes(dsn, db):
    db.execute(f"{KEYED} alter table t replica identity nothing; create publication p for table t")
    headrace.load([{"id": 1}, {"id": 3}], "t", dsn, mode="replace")
    assert db.execute("table t").fetchall() == [(1,), (3,)]


def test_a_stored_row_that_breaks_a_new_constraint_is_not_let_through(pg):
    pg.sql(f"{KEYED} alter table t add check (id > 1) not valid")
    assert "line 2" in pg.refusal("id\n1\n3\n", mode="replace")


def test_a_replace_never_leaves_the_rows_that_a_rule_keeps(pg):
    pg.sql(f"{KEYED} create rule keep as on delete to t do instead nothing")
    assert "keeps its old rows" in pg.refusal("id\n3\n", mode="replace")
