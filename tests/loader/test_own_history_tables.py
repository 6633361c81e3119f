"""A history in a table that has defaults, triggers or rows of its own."""

import pytest

HISTORY = {"mode": "history", "key": "id"}
DATED = HISTORY | {"newest": "at"}


def create(pg, columns=""):
    pg.sql(
        f"create table t (id int, v text, {columns} valid_from timestamptz, valid_to timestamptz)"
    )


def add_trigger(pg, event, body):
    pg.sql(f"""create function on_{event}() returns trigger language plpgsql
               as $$ begin {body}; return new; end $$;
               create trigger on_{event} before {event} on t
               for each row execute function on_{event}()""")


def current(pg, columns="id, v"):
    return pg.sql(f"select {columns} from t where valid_to is null order by id")


@pytest.mark.parametrize(
    ("column", "default", "value"),
    [
        ("text default 'basic'", "basic", "gold"),
        ("varchar(9) not null default 'it''s 5%'", "it's 5%", "gold"),
        ("numeric(4, 1) default -1", "-1.0", "2.5"),
        ("int default 0", "0", "7"),
        ("boolean default false", "false", "true"),
    ],
)
def test_a_column_with_a_default_keeps_its_value(pg, column, default, value):
    create(pg, f"tier {column},")
    pg.load("id,v\n1,a\n", **HISTORY)
    pg.sql(f"update t set tier = '{value}'")
    pg.load("id,v\n1,b\n2,c\n", **HISTORY)
    assert current(pg, "tier::text") == [(value,), (default,)]


def test_a_computed_default_is_for_each_version_unless_a_load_has_filled_the_column(pg):
    create(pg, "n serial, m int generated always as identity, born date default now(),")
    pg.load("id,v,born\n1,a,1999-12-31\n", **HISTORY)
    pg.load("id,v\n1,b\n", **HISTORY)
    assert current(pg, "n, m, born::text") == [(2, 2, "1999-12-31")]


def test_a_flag_that_a_trigger_clears_is_set_in_the_next_version(pg):
    create(pg, "is_current boolean default true,")
    add_trigger(pg, "update", "new.is_current = new.valid_to is null")
    for rows in ("1,a\n2,a", "1,b", "1,b\n2,c"):
        pg.load(f"id,v\n{rows}\n", delete_missing=True, **HISTORY)
    assert pg.sql("select id, v from t where is_current order by 1") == [(1, "b"), (2, "c")]


def test_a_row_that_a_trigger_turns_away_ends_no_version(pg):
    create(pg)
    add_trigger(pg, "insert", "if new.v = 'test' then return null; end if")
    pg.load("id,v\n1,a\n2,b\n", **HISTORY)
    report = pg.load("id,v\n1,test\n2,c\n3,test\n", **HISTORY)
    assert current(pg) == [(1, "a"), (2, "c")]
    assert (report.rows_unchanged, report.rows_updated, report.rows_inserted) == (2, 1, 0)


def test_a_row_that_a_trigger_makes_equal_starts_no_version(pg):
    create(pg)
    add_trigger(pg, "insert", "new.v = lower(new.v)")
    pg.load("id,v\n1,Ann\n2,Bo\n", **HISTORY)
    assert pg.load("id,v\n1,Ann\n2,Cy\n", **HISTORY).rows_unchanged == 1
    assert pg.sql("select v from t order by 1") == [("ann",), ("bo",), ("cy",)]


def test_a_row_whose_key_a_trigger_changes_is_not_lost(pg):
    create(pg)
    add_trigger(pg, "insert", "new.id = new.id + 10")
    pg.load("id,v\n1,a\n", **HISTORY)
    assert current(pg) == [(11, "a")]


@pytest.mark.parametrize(
    ("row", "versions"),
    [
        ("1,old,3", [("old", 3, 5), ("stored", 5, None)]),
        ("1,stored,5", [("stored", 5, None)]),
        ("1,new,7", [("stored", None, 7), ("new", 7, None)]),
    ],
)
def test_rows_from_before_the_history_count_by_their_own_time(pg, row, versions):
    pg.load("id,v,at\n1,stored,5\n")
    pg.load(f"id,v,at\n{row}\n", **DATED)
    assert pg.sql("select v, valid_from, valid_to from t order by at") == versions


@pytest.mark.parametrize("end", ["9999-12-31", "infinity"])
def test_current_versions_that_end_in_the_far_future_are_refused(pg, end):
    create(pg)
    pg.load("id,v\n2,b\n", **HISTORY)
    pg.sql(f"insert into t values (1, 'a', '2020-01-01', '{end}')")
    assert "Set such ends to NULL" in pg.refusal("id,v\n1,a\n", **HISTORY)
    pg.sql("update t set valid_to = null")
    assert pg.load("id,v\n1,a\n", **HISTORY).rows_unchanged == 1


def test_a_renamed_header_is_treated_as_in_other_modes(pg):
    pg.load("id,v\n1,a\n", **HISTORY)
    assert "in the place where" in pg.refusal("id,w\n1,b\n", renamed_columns="fail", **HISTORY)
    pg.load("id,w\n1,b\n", renamed_columns="by_position", **HISTORY)
    assert current(pg) == [(1, "b")]
