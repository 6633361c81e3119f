"""Child tables that users made themselves, with foreign keys and unique columns."""

import pytest

FAMILY = {"key": "id", "children": {"a": "a", "a.b": "b"}}
MERGE = {"mode": "merge", **FAMILY}


def create(pg, on_delete=""):
    pg.sql(f"""create table t (id int primary key);
        create table a (parent_id int references t, position int, sku text unique, quantity int,
                        serial serial unique, primary key (parent_id, position));
        create table b (parent_id int, parent_position int, position int,
                        value int check (value > 0),
                        foreign key (parent_id, parent_position) references a {on_delete})""")


def order(number, skus, quantity=1):
    return {"id": number, "a": [{"sku": s, "quantity": quantity, "b": [ord(s)]} for s in skus]}


def family(pg):
    return pg.sql("""select a.parent_id, a.position, sku, chr(value) from a
                     full join b on (b.parent_id, parent_position) = (a.parent_id, a.position)
                     order by 1, 2""")


@pytest.mark.parametrize("on_delete", ["", "on delete cascade"])
def test_grandchildren_go_with_their_element_and_are_counted(pg, on_delete):
    create(pg, on_delete)
    pg.load([order(1, "xy"), order(2, "z")], **FAMILY)
    report = pg.load([order(1, "x")], **MERGE)
    assert family(pg) == [(1, 1, "x", "x"), (2, 1, "z", "z")]
    assert [(c.rows_deleted, c.rows_unchanged) for c in report.children] == [(1, 1), (1, 1)]


def test_a_replace_empties_tables_that_refer_to_each_other(pg):
    create(pg)
    pg.load([order(1, "xy")], **FAMILY)
    pg.load([order(2, "x")], mode="replace", **FAMILY)
    assert family(pg) == [(2, 1, "x", "x")]


@pytest.mark.parametrize("skus", [("yz", ""), ("zyx", ""), ("xz", "y"), ("wxyz", "")])
def test_elements_with_unique_values_may_change_places(pg, skus):
    create(pg)
    pg.load([order(1, "xyz"), order(2, "")], **MERGE)
    pg.load([order(number, each) for number, each in enumerate(skus, 1)], **MERGE)
    assert family(pg) == [
        (number, position, sku, sku)
        for number, each in enumerate(skus, 1)
        for position, sku in enumerate(each, 1)
    ]


def test_an_element_that_keeps_its_place_keeps_its_row(pg):
    create(pg)
    pg.load([order(1, "xy")], **MERGE)
    report = pg.load([order(1, "xy", quantity=2)], **MERGE)
    assert pg.sql("select serial, quantity from a order by 1") == [(1, 2), (2, 2)]
    assert report.children[0].rows_updated == 2


def test_rows_that_another_table_refers_to_are_not_deleted_to_be_moved(pg):
    create(pg)
    pg.load([order(1, "xy")], **MERGE)
    pg.sql("create table shipped (sku text references a (sku) on delete cascade)")
    pg.sql("insert into shipped values ('x')")
    pg.load([order(1, "yx")], **MERGE)
    assert family(pg) == [(1, 1, "y", "y"), (1, 2, "x", "x")]
    assert pg.sql("table shipped") == [("x",)]


@pytest.mark.parametrize("mode", ["append", "merge"])
def test_a_child_is_no_duplicate_of_one_whose_parent_is_rejected(pg, mode):
    create(pg)
    records = [{"id": 1, "a": [{"sku": "x", "b": [-1]}]}, order(2, "x"), order(3, "x")]
    pg.load(records, mode=mode, max_rejects=2, **FAMILY)
    assert family(pg) == [(2, 1, "x", "x")]
    assert pg.sql("select line from headrace.rejects order by 1") == [(1,), (3,)]


def rejected_lines(pg):
    return [line for (line,) in pg.sql("select line from headrace.rejects order by 1")]


@pytest.mark.parametrize(("mode", "spare"), [("append", 0), ("replace", 9), ("merge", 9)])
@pytest.mark.parametrize(
    ("skus", "rejected"),
    [
        (["x", "xy", "y"], [2]),
        (["ab", "bc", "cd", "de", "ef", "fg"], [2, 4, 6]),
        (["xxy", "y", "x"], [1]),
        (["x", "xy", "y", "y", "z", "x"], [2, 4, 6]),
    ],
)
def test_a_child_is_no_duplicate_of_one_whose_parent_is_a_duplicate(
    pg, mode, spare, skus, rejected
):
    create(pg)
    records = [order(number, each) for number, each in enumerate(skus, 1)]
    assert "max_rejects" in pg.refusal(records, mode=mode, max_rejects=len(rejected) - 1, **FAMILY)
    pg.load(records, mode=mode, max_rejects=len(rejected) + spare, **FAMILY)
    assert rejected_lines(pg) == rejected
    assert family(pg) == [
        (number, position, sku, sku)
        for number, each in enumerate(skus, 1)
        for position, sku in enumerate(each, 1)
        if number not in rejected
    ]


@pytest.mark.parametrize(
    "rule",
    [
        "alter table b add unique (value)",
        "create unique index on b ((value + 1)) where value > 0",
        "alter table b add exclude (value with =)",
    ],
)
def test_a_duplicate_in_one_table_frees_the_familys_values_in_another(pg, rule):
    create(pg)
    pg.sql(rule)
    elements = [("x", 1), ("y", 1), ("y", 2), ("x", 3), ("z", 3)]
    records = [{"id": n, "a": [{"sku": s, "b": [b]}]} for n, (s, b) in enumerate(elements, 1)]
    pg.load(records, max_rejects=9, **FAMILY)
    assert pg.sql("select id from t order by 1") == [(1,), (3,), (5,)]


def test_a_duplicate_is_judged_again_when_an_earlier_parent_falls_later(pg):
    create(pg)
    pg.sql("alter table t add email text unique")
    pg.load([order(0, "s")], **FAMILY)
    # The second gets in only without the first, and then it turns the third away.
    records = [order(1, "s"), order(2, "x"), order(3, "xy"), order(4, "y")]
    records[0]["email"] = records[1]["email"] = "ann@example.com"
    pg.load(records, max_rejects=3, **FAMILY)
    assert pg.sql("select id from t order by 1") == [(0,), (2,), (4,)]


@pytest.mark.parametrize("again", [False, True])
def test_an_appended_parent_does_not_get_the_children_of_a_deleted_one(pg, again):
    options = {"key": "id", "children": {"a": "a"}}
    pg.load([{"id": 1, "a": ["x", "y"]}, {"id": 2, "a": ["z"]}], **options)
    pg.sql("delete from t where id = 1; select pg_stat_force_next_flush()")
    if again:
        pg.sql("select pg_stat_reset()")
    pg.load([{"id": 1, "a": ["new"]}], again=again, **options)
    assert pg.sql("select parent_id, value from a order by 1") == [(1, "new"), (2, "z")]


def test_children_are_not_stranded_by_a_renamed_key(pg):
    options = {"mode": "merge", "children": {"a": "a"}}
    pg.load([{"id": 1, "a": ["x", "y"]}], key="id", **options)
    pg.sql("alter table t rename id to number")
    options |= {"key": "number", "rename": {"id": "number"}}
    assert 'no column "parent_number"' in pg.refusal([{"id": 1, "a": ["z"]}], **options)
    pg.sql("alter table a rename parent_id to parent_number")
    pg.load([{"id": 1, "a": ["z"]}], **options)
    assert pg.sql("select * from a") == [(1, 1, "z")]


def test_a_merge_needs_the_position_of_a_child_in_a_column_of_any_type(pg):
    pg.sql("create table t (id int primary key); create table a (parent_id int, value text)")
    options = {"mode": "merge", "key": "id", "children": {"a": "a"}, "new_columns": "ignore"}
    assert 'no column "position"' in pg.refusal([{"id": 1, "a": ["x"]}], **options)
    pg.sql("alter table a add position text")
    pg.load([{"id": 1, "a": ["x"]}], **options)
    assert pg.sql("select * from a") == [(1, "x", "1")]
