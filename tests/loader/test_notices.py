"""What arrives in place of data on a day that has none, or when the sender has failed."""

import pytest

ORDERS = '{"data": [{"id": 1, "status": "new"}, {"id": 2, "status": "paid"}], "count": 2}'


@pytest.mark.parametrize(
    ("name", "notice"),
    [
        ("b.json", '{"message": "No records found"}'),
        ("b.json", '{"Note": "Our standard call frequency is 5 calls per minute"}'),
        ("b.json", '{"status": "maintenance"}'),
        ("b.json", '{"error": {"code": 429, "message": "Slow down"}}'),
        ("b.json", '{"statusCode": 500, "errorMessage": "Oops"}'),
        ("b.json", '{"message": "Slow down", "documentation_url": "/docs"}'),
        ("b.json", '{"timestamp": 1, "status": 500, "error": "Oops", "path": "/orders"}'),
        ("b.json", '{"type": "a", "title": "b", "status": 403, "detail": "c", "instance": "d"}'),
        ("b.json", '{"error": {"message": "Bad key", "param": null, "fbtrace_id": "x"}}'),
        ("b.csv", "ORA-01017: invalid username/password\nlogon denied\n"),
        ("b.csv", "error\nThe export failed\n"),
    ],
)
def test_a_notice_does_not_replace_a_table(pg, name, notice):
    pg.load(ORDERS, "a.json", mode="replace")
    assert "looks like a notice" in pg.refusal(notice, name, mode="replace")
    pg.sql("drop table t")
    assert pg.load(notice, name, mode="replace").rows_inserted == 1


def test_an_error_in_place_of_a_header_does_not_empty_a_table(pg):
    pg.load(ORDERS, "a.json")
    error = "ERROR: permission denied for table t\n"
    assert "looks like a notice" in pg.refusal(error, mode="replace", allow_empty=True)


def test_columns_says_that_a_source_is_no_notice(pg):
    pg.load(ORDERS, "a.json")
    pg.load('{"message": "hello"}', "b.json", mode="replace", columns=["message"])
    assert pg.rows() == [("hello",)]


@pytest.mark.parametrize(
    ("failure", "options"),
    [
        ('{"data": null, "errors": [{"message": "Oops"}]}', {"records": "data"}),
        ('{"success": false, "data": null, "message": "Bad key"}', {}),
        ('{"data": [], "message": "Rate limit exceeded"}', {}),
    ],
)
def test_a_saved_failure_is_no_empty_list(pg, failure, options):
    pg.load(ORDERS, "a.json")
    message = pg.refusal(failure, "b.json", mode="replace", allow_empty=True, **options)
    assert "reports a failure" in message


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("id,name\n1,Ann\n", "sku\nA\n"),
        ("id,name\n1,Ann\n", "id,message\n1,hello\n"),
        ("status,message,since\ndown,Back soon,9:00\n", "status\nup\n"),
        ("code,description,owner\nA,Apples,Ann\n", "code,description\nB,Beans\n"),
        ("id,name\n1,Ann\n", "sender,message\nAnn,hello\n"),
        ("status,message\ndown,Back soon\n", "status\nup\n"),
        ("id,Name of the town\n1,Oslo\n", "Name of the town\nRome\n"),
    ],
)
def test_a_replace_may_still_change_the_columns(pg, first, second):
    pg.load(first, mode="replace")
    pg.load(second, mode="replace")
    assert pg.rows() == [tuple(second.splitlines()[1].split(","))]


def test_columns_that_no_load_fills_do_not_make_a_status_a_notice(pg):
    pg.sql("create table t (host text default 'a', status text)")
    for status in ("up", "down"):
        pg.load(f'{{"status": "{status}"}}', "a.json", mode="replace")
    assert pg.rows() == [("a", "down")]


@pytest.mark.parametrize(
    ("empty", "options"),
    [
        ('{"data": null, "count": 0}', {}),
        ('{"data": null}', {}),
        ('{"orders": null, "count": 0}', {}),
        ('{"data": [], "errors": [], "success": true, "message": "No errors"}', {}),
        ('{"status": "ok", "items": null, "next": null}', {}),
        ('{"data": null, "shop": "north"}', {"records": "data"}),
    ],
)
def test_null_in_place_of_the_list_is_an_empty_list(pg, empty, options):
    pg.load(ORDERS, "a.json")
    assert pg.load(empty, "b.json", **options).rows_read == 0
    assert "`allow_empty`" in pg.refusal(empty, "b.json", mode="replace", **options)
    pg.load(empty, "b.json", mode="replace", allow_empty=True, **options)
    assert (pg.rows(), list(pg.types())) == ([], ["id", "status"])


@pytest.mark.parametrize(
    "record", ['{"type": "ping", "data": null}', '{"id": 7, "items": null, "count": 0}']
)
def test_a_record_may_have_a_null_list(pg, record):
    assert pg.load(record, "a.json").rows_inserted == 1


def test_the_advice_for_a_file_without_a_header_fills_the_columns_in_order(pg):
    pg.load("id,city\n1,Oslo\n")
    assert "`renamed_columns` to by_position" in pg.refusal("2,Rome\n", "b.csv", header="none")
    pg.load("2,Rome\n", "b.csv", header="none", renamed_columns="by_position")
    assert pg.rows() == [("1", "Oslo"), ("2", "Rome")]
