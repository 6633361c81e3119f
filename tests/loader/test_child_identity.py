"""An element keeps its row as it moves, and no row hands on what belongs to another element."""

import json

import pytest

MERGE = {"mode": "merge", "key": "id", "children": {"lines": "l"}}


def create(pg, columns):
    pg.sql(f"""create table t (id int primary key);
               create table l (parent_id int references t, position int check (position > 0),
                               {columns}, unique (parent_id, position))""")


def orders(*parents, **values):
    return [
        {"id": number, "lines": [{"id": each, **values} for each in ids]}
        for number, ids in enumerate(parents, 1)
    ]


def lines(pg, columns="id"):
    return pg.sql(f"select {columns} from l order by parent_id, position")


@pytest.mark.parametrize("action", ["", "on delete cascade", "on update cascade"])
@pytest.mark.parametrize("ids", [[2], [0, 1, 2], [2, 1]])
def test_an_element_keeps_the_rows_that_refer_to_it(pg, action, ids):
    create(pg, "id int primary key")
    pg.sql(f"create table refunds (line int references l {action})")
    pg.load(orders([1, 2]), **MERGE)
    pg.sql("insert into refunds values (2)")
    pg.load(orders(ids), **MERGE)
    assert lines(pg, "position, id") == list(enumerate(ids, 1))
    assert pg.sql("table refunds") == [(2,)]


def test_an_element_keeps_its_row_as_it_changes_and_goes_to_another_parent(pg):
    create(pg, "id int unique, n int, note text")
    pg.load(orders([1, 2, 3], [4], n=1), **MERGE)
    pg.sql("update l set note = id")
    later = orders([3, 5], [4, 2], n=1)
    later[1]["lines"][1]["n"] = 2
    (child,) = pg.load(later, **MERGE).children
    assert lines(pg, "id, n, note") == [(3, 1, "3"), (5, 1, None), (4, 1, "4"), (2, 2, "2")]
    counts = (child.rows_inserted, child.rows_updated, child.rows_deleted, child.rows_unchanged)
    assert counts == (1, 2, 1, 1)


@pytest.mark.parametrize("ids", [[2], [2, 1], [3, 2, 1, 1], [1, 2, 3]])
def test_an_element_with_no_unique_key_is_known_by_its_values(pg, ids):
    create(pg, "id int, shipped bool default false")
    pg.load(orders([1, 2]), **MERGE)
    pg.sql("update l set shipped = id = 1")
    pg.load(orders(ids, added="x"), **MERGE)
    assert lines(pg, "id, shipped") == [(n, n == 1 and n not in ids[:i]) for i, n in enumerate(ids)]


@pytest.mark.parametrize(
    "claim",
    [
        "update l set shipped = true where id = 1",
        "update l set note = 'x' where id = 1",
        "create table refunds (line int references l on delete cascade);"
        "insert into refunds select number from l where id = 1",
    ],
)
def test_a_row_that_may_or_may_not_be_a_changed_elements_needs_a_unique_key(pg, claim):
    create(pg, "number serial primary key, id int, n int, shipped bool default false, note text")
    pg.load(orders([1, 2], n=1), **MERGE)
    pg.sql(claim)
    # Nothing depends on which element the second row is.
    pg.load([{"id": 1, "lines": [{"id": 1, "n": 1}, {"id": 2, "n": 5}]}], **MERGE)
    assert 'unique index on "parent_id"' in pg.refusal(orders([2, 1], n=2), **MERGE)
    pg.sql("create unique index on l (parent_id, id)")
    pg.load(orders([2, 1], n=2), **MERGE)
    assert lines(pg, "number, id, n") == [(2, 2, 2), (1, 1, 2)]


def test_elements_may_exchange_the_values_of_a_second_unique_key(pg):
    create(pg, "id int primary key, sku text unique")
    for skus in ("xy", "yx"):
        elements = [{"id": n, "sku": sku} for n, sku in enumerate(skus)]
        pg.load([{"id": 1, "lines": elements}], **MERGE)
    assert lines(pg, "id, sku") == [(0, "y"), (1, "x")]


def test_the_key_that_is_referred_to_identifies_an_element(pg):
    create(pg, "no int, id int unique, primary key (parent_id, no)")
    pg.sql("create table refunds (line int references l (id) on delete cascade)")
    pg.load([{"id": 1, "lines": [{"no": 1, "id": 7}, {"no": 2, "id": 8}]}], **MERGE)
    pg.sql("insert into refunds values (8)")
    pg.load([{"id": 1, "lines": [{"no": 1, "id": 8}]}], **MERGE)
    assert (lines(pg, "no, id"), pg.sql("table refunds")) == ([(1, 8)], [(8,)])


@pytest.mark.parametrize("action", ["", "on update cascade", "on update restrict"])
def test_the_rows_beneath_an_element_move_with_it(pg, action):
    create(pg, "id int")
    pg.sql(f"""create table tags (
        parent_id int, parent_position int, position int, value text, note text,
        primary key (parent_id, parent_position, position),
        foreign key (parent_id, parent_position) references l (parent_id, position) {action})""")
    options = MERGE | {"children": {"lines": "l", "lines.tags": "tags"}}
    pg.load(orders([1, 2], tags=["x"]), **options)
    pg.sql("update tags set note = parent_position")
    pg.load(orders([2, 1], tags=["y", "x"]), **options)
    found = pg.sql("select note from tags order by parent_position, position")
    assert found == [(None,), ("2",), (None,), ("1",)]
    assert "unique index" in pg.refusal(orders([2, 3], tags=["x"]), **options)


def test_a_value_that_only_postgres_can_refuse_rejects_its_parent(pg):
    create(pg, "id inet, note text")
    pg.load(orders(["10.0.0.1"], ["10.0.0.2"]), **MERGE)
    pg.load(orders(["none"], ["10.0.0.3", "10.0.0.2"]), max_rejects=1, **MERGE)
    assert lines(pg, "host(id)") == [("10.0.0.1",), ("10.0.0.3",), ("10.0.0.2",)]


@pytest.mark.parametrize("own_key", ["", "unique"])
def test_an_inner_element_keeps_its_row_when_the_one_around_it_is_gone(pg, own_key):
    create(pg, f"id int {own_key}")
    pg.sql("""create table items (
        parent_id int, parent_position int, position int, value int primary key, note text,
        foreign key (parent_id, parent_position) references l (parent_id, position))""")
    options = MERGE | {"children": {"lines": "l", "lines.items": "items"}}
    pg.load([{"id": 1, "lines": [{"id": n, "items": [n, n + 10]} for n in (1, 2, 3)]}], **options)
    pg.sql("update items set note = value")
    report = pg.load([{"id": 1, "lines": [{"id": 4, "items": [3, 1]}, {"id": 2}]}], **options)
    assert lines(pg) == [(4,), (2,)]
    assert pg.sql("select parent_position, position, note from items order by 1, 2") == [
        (1, 1, "3"),
        (1, 2, "1"),
    ]
    assert [child.rows_deleted for child in report.children] == [2 if own_key else 1, 4]


def test_a_trigger_that_rewrites_the_key_costs_no_row_that_refers_to_it(pg):
    create(pg, "id text primary key")
    pg.sql("""create table refunds (line text references l on delete cascade);
              create function shout() returns trigger language plpgsql as
                  'begin new.id = upper(new.id); return new; end';
              create trigger shout before insert or update on l for each row
                  execute function shout()""")
    pg.load(orders(["a"]), **MERGE)
    pg.sql("insert into refunds values ('A')")
    assert "no trigger rewrites" in pg.refusal(orders(["a"]), **MERGE)
    pg.load(orders(["B", "A"]), **MERGE)
    assert (lines(pg), pg.sql("table refunds")) == ([("B",), ("A",)], [("A",)])


SERIALS = MERGE | {"children": {"lines": "l", "lines.serials": "serials"}}


def phones(*serials):
    return [{"id": 1, "lines": [{"id": 7, "serials": list(each)} for each in serials]}]


@pytest.mark.parametrize(
    ("later", "notes"),
    [
        (["b"], ["2"]),
        (["b", "a"], ["2", "1"]),
        (["c", "a", "b"], [None, "1", "2"]),
        (["bc", "a"], ["2", "1"]),
        (["x", "y"], ["1", "2"]),
    ],
)
def test_like_elements_are_told_apart_by_their_inner_arrays(pg, later, notes):
    create(pg, "id int, note text")
    pg.load(phones("a", "b"), **SERIALS)
    pg.sql("update l set note = position")
    pg.load(phones(*later), **SERIALS)
    assert lines(pg, "note") == [(note,) for note in notes]
    stored = "select string_agg(value, '' order by position) from serials group by parent_position"
    assert pg.sql(f"{stored} order by parent_position") == [(each,) for each in later]


def test_an_inner_value_that_only_postgres_can_refuse_rejects_its_parent(pg):
    create(pg, "id int, note text")
    pg.sql("create table serials (parent_id int, parent_position int, position int, value inet)")
    pg.load(phones(["10.0.0.1"]), **SERIALS)
    report = pg.load([*phones(["none"]), {"id": 2, "lines": []}], max_rejects=1, **SERIALS)
    assert (report.rows_rejected, pg.sql("select host(value) from serials")) == (1, [("10.0.0.1",)])


@pytest.mark.parametrize("ids", [[2, 1], [3, 4]])
def test_a_deferred_reference_to_a_position_does_not_pass_to_another_element(pg, ids):
    create(pg, "id int unique")
    pg.sql("""create table refunds (parent_id int, position int, foreign key (parent_id, position)
                  references l (parent_id, position) deferrable initially deferred)""")
    pg.load(orders([1, 2]), **MERGE)
    pg.sql("insert into refunds values (1, 1)")
    assert "refunds" in pg.refusal(orders(ids), **MERGE)
    pg.load(orders([1, 5]), **MERGE)
    assert pg.sql("select id from refunds natural join l") == [(1,)]


@pytest.mark.parametrize("options", [{}, {"max_rejects": 1}])
def test_an_element_keeps_its_row_when_it_leaves_a_parent_that_goes_missing(pg, options):
    create(pg, "id int primary key, note text")
    pg.sql("create table refunds (line int references l on delete cascade)")
    pg.load(orders([1], [2, 3], [4]), **MERGE)
    pg.sql("update l set note = id; insert into refunds values (2), (3)")
    report = pg.load(orders([2, 1]), delete_missing=True, **MERGE, **options)
    assert lines(pg, "parent_id, id, note") == [(1, 2, "2"), (1, 1, "1")]
    assert (pg.sql("table t"), pg.sql("table refunds")) == ([(1,)], [(2,)])
    assert (report.rows_deleted, report.children[0].rows_deleted) == (2, 2)


FEED = MERGE | {"deleted_when": {"op": "D"}, "exclude": ["op"]}


def change(order, time, *ids):
    """Without any lines, it deletes the order."""
    return {"id": order, "at": time, "op": "U" if ids else "D", "lines": [{"id": n} for n in ids]}


@pytest.mark.parametrize("options", [{}, {"max_rejects": 1}, {"newest": "at"}])
@pytest.mark.parametrize("files", [False, True])
@pytest.mark.parametrize(
    "changes",
    [
        [change(2, 1), change(1, 2, 2, 1)],
        [change(1, 1, 2, 1), change(2, 2)],
        [change(2, 1, 3), change(1, 2, 2, 1), change(2, 3), change(2, 4)],
    ],
)
def test_an_element_keeps_its_row_when_it_leaves_a_deleted_parent(pg, changes, files, options):
    create(pg, "id int primary key, note text")
    pg.sql(
        "alter table t add at int; create table refunds (line int references l on delete cascade)"
    )
    pg.load([change(1, 0, 1), change(2, 0, 2, 3)], **FEED, **options)
    pg.sql("update l set note = id; insert into refunds values (2), (3)")
    for number, record in enumerate(changes):
        pg.file(json.dumps(record | {f"only_{number}": 1}).encode(), f"{number}.ndjson")
    report = pg.load(pg.folder / "*.ndjson" if files else changes, **FEED, **options)
    assert lines(pg, "parent_id, id, note") == [(1, 2, "2"), (1, 1, "1")]
    assert (pg.sql("select id from t"), pg.sql("table refunds")) == ([(1,)], [(2,)])
    assert (report.rows_deleted, report.children[0].rows_deleted) == (1, 1)


@pytest.mark.parametrize("header", ["id,at,op,lines", "id,at,op,lines,more"])
def test_a_parent_that_is_deleted_and_written_again_stays_although_its_child_moves(pg, header):
    create(pg, "id int primary key, note text")
    pg.sql("alter table t add at int, add own text")
    pg.load([change(1, 0, 1), change(2, 0, 2)], **FEED)
    pg.sql("update l set note = id; update t set own = 'x'")
    pg.file(b'id,at,op,lines\n2,1,D,\n1,1,U,"[{""id"": 2}]"\n', "1.csv")
    last = '2,2,U,"[{""id"": 5}]"' + ",1" * header.endswith("more")
    pg.file(f"{header}\n{last}\n".encode(), "2.csv")
    pg.load(pg.folder / "*.csv", **FEED)
    assert pg.sql("select id, own from t order by id") == [(1, "x"), (2, None)]
    assert lines(pg, "parent_id, id") == [(1, 2), (2, 5)]


def test_a_child_that_has_left_is_not_lost_with_a_parent_that_starts_afresh(pg):
    create(pg, "id int primary key, note text")
    pg.sql("alter table t add at int")
    pg.load([change(1, 0, 1), change(2, 0, 2)], **FEED)
    pg.sql("update l set note = id")
    changes = [change(1, 1, 1, 2), change(2, 2), change(2, 3, 5)]
    assert "(id) = (2)" in pg.refusal(changes, **FEED)
    pg.load(changes[:-1], **FEED)
    pg.load(changes[-1:], **FEED)
    assert lines(pg, "parent_id, id, note") == [(1, 1, "1"), (1, 2, "2"), (2, 5, None)]


def test_an_outdated_deletion_leaves_a_parent_whose_child_moves(pg):
    create(pg, "id int primary key, note text")
    pg.sql("alter table t add at int")
    pg.load([change(1, 5, 1), change(2, 5, 2, 3)], newest="at", **FEED)
    pg.sql("update l set note = id")
    pg.load([change(2, 4), change(2, 6, 3), change(1, 6, 1, 2)], newest="at", **FEED)
    assert lines(pg, "parent_id, id, note") == [(1, 1, "1"), (1, 2, "2"), (2, 3, "3")]


def test_an_inner_element_keeps_its_row_when_it_leaves_a_parent_that_goes_missing(pg):
    create(pg, "id int")
    pg.sql("""create table serials (
        parent_id int, parent_position int, position int, value text primary key, note text,
        foreign key (parent_id, parent_position) references l (parent_id, position))""")
    pg.load(phones("ab"), **SERIALS)
    pg.sql("update serials set note = value")
    report = pg.load([phones("b")[0] | {"id": 2}], delete_missing=True, **SERIALS)
    assert pg.sql("select parent_id, note from serials") == [(2, "b")]
    assert [each.rows_deleted for each in (report, *report.children)] == [1, 1, 1]


@pytest.mark.parametrize("referrer", ["", "create table r (id int references l (id))"])
def test_elements_may_pass_on_their_place_in_a_partial_unique_index(pg, referrer):
    create(pg, "id int unique, main bool")
    pg.sql(f"create unique index on l (parent_id) where main; {referrer}")
    for main in (1, 2, 1):
        elements = [{"id": n, "main": n == main} for n in (1, 2)]
        (child,) = pg.load([{"id": 1, "lines": elements}], **MERGE).children
        assert pg.sql("select id from l where main") == [(main,)]
    assert child.rows_updated == 2


def test_a_check_that_leaves_no_spare_position_is_named(pg):
    create(pg, "id int unique, constraint at_most_two check (position <= 2)")
    pg.load(orders([1, 2]), **MERGE)
    refusal = pg.refusal(orders([2, 1]), **MERGE)
    assert "at_most_two" in refusal
    assert "spare position" in refusal


@pytest.mark.parametrize(
    "options", [{"exclude": ["cost", "lines.cost"]}, {"columns": ["id", "lines.id"]}]
)
def test_a_column_that_is_left_out_keeps_its_stored_values(pg, options):
    for cost, more in ((5, {}), (6, options)):
        record = {"id": 1, "cost": cost, "lines": [{"id": 1, "cost": cost}]}
        pg.file(json.dumps(record).encode(), f"{cost}.ndjson")
        pg.load(pg.folder / "*.ndjson", **MERGE, **more)
    assert pg.sql("select t.cost, l.cost from t, l") == [(5, 5)]
