import pytest

from headrace.postgres import health, history
from headrace.postgres.history import LoadFilter
from headrace.postgres.recent_loads import note_on_waiting
from support.ledgers import Ledger

DAY = 24


@pytest.fixture
def ledger(pg):
    pg.sql("drop schema if exists headrace cascade")
    return Ledger(pg.connection)


@pytest.fixture
def judged(pg):
    def judged(name="t"):
        with history.reading(pg.dsn) as connection:
            (table,) = health.tables(connection, LoadFilter(table_name=name))
        return table

    return judged


WEEKDAYS = [DAY * day for day in range(26) if day % 7 < 5]
OFFICE_HOURS = [DAY * day + hour for day in range(5) for hour in range(8)]
BURSTS = [DAY * day + minute / 60 for day in range(7) for minute in range(5)]
AN_OUTAGE = [DAY * day for day in (*range(6), *range(20, 26))]


@pytest.mark.parametrize(
    ("past", "on_time", "late"),
    [
        ([DAY * day for day in range(5)], 30, 40),
        (list(range(20)), 1.2, 2),
        (WEEKDAYS, 3.5 * DAY, 5 * DAY),
        (OFFICE_HOURS, 18, 30),
        (BURSTS, 30, 40),
        (AN_OUTAGE, 30, 40),
        ([30 * DAY * month for month in range(6)], 35 * DAY, 50 * DAY),
    ],
)
def test_a_table_is_late_by_its_own_rhythm(ledger, judged, past, on_time, late):
    for name, silence in (("on_time", on_time), ("late", late)):
        for hours in reversed(past):
            ledger.add(name, silence + hours)
    assert (judged("on_time").state, judged("late").state) == ("loaded", "late")


@pytest.mark.parametrize(
    "past", [[0], [0, DAY], [0, 0.1, 0.2, 0.3, 0.4, 0.5], [0, 0.1, 0.2, 70, 70.1, 70.2]]
)
def test_loads_by_hand_promise_no_more(ledger, judged, past):
    for hours in reversed(past):
        ledger.add("t", 100 * DAY + hours)
    assert judged().state == "loaded"


def test_one_scheduled_load_is_enough_to_be_late(ledger, judged):
    ledger.add("on_time", 26, due_in_hours=DAY)
    ledger.add("t", 9 * DAY, due_in_hours=DAY)
    assert judged("on_time").state == "loaded"
    assert judged().lateness == "By its schedule, a load was due 8 days ago."


def test_a_schedule_excuses_its_own_pause(ledger, judged):
    ledger.daily("t", days=4, last_hours_ago=84, due_in_hours=DAY)
    ledger.add("t", 60, due_in_hours=3 * DAY)
    assert judged().state == "loaded"


def test_a_daily_dag_may_load_a_table_once_a_week(ledger, judged):
    for name, silence in (("on_time", 6), ("late", 12)):
        for week in (2, 1, 0):
            ledger.add(name, (silence + 7 * week) * DAY, due_in_hours=DAY)
    assert (judged("on_time").state, judged("late").state) == ("loaded", "late")


def test_a_watched_folder_is_late_when_files_or_runs_stop(ledger, judged):
    for name, last_file, last_run in (("well", 20, 0.1), ("dry", 216, 0.1), ("paused", 20, 2)):
        ledger.daily(name, last_hours_ago=last_file, due_in_hours=0.25)
        ledger.add(name, last_run, status="skipped", due_in_hours=0.25)
    assert [judged(name).state for name in ("well", "dry", "paused")] == ["loaded", "late", "late"]
    assert judged("dry").lateness == "No load for 9 days, where one usually comes within 24 h."
    assert {load.status for load in judged("well").recent} == {"loaded"}


@pytest.mark.parametrize(
    ("counts", "usual"),
    [
        ([1000, 990, 1010, 40], 1000),
        ([1000, 990, 1010, 0], 1000),
        ([1000] * 10 + [40, 40], 1000),
        ([1000] * 10 + [40] * 9, 1000),
        ([1000] * 10 + [40] * 11, None),
        ([1000, 990, 1010, 600], None),
        ([1000, 1000, 40], None),
        ([100_000, 50, 60, 55], None),
        ([3, 4, 5, 1], None),
        (([1000] * 5 + [100] * 2) * 3, None),
    ],
)
def test_far_fewer_rows_than_usual(ledger, judged, counts, usual):
    for rows in counts:
        ledger.add("t", rows=rows)
    assert (judged().usual_rows, judged().state) == (usual, "few-rows" if usual else "loaded")


def test_corrected_rows_are_not_measured_against_a_dags_loads(ledger, judged):
    ledger.daily("t", dag_id="d", task_id="load")
    ledger.add("t", rows=2)
    assert judged().state == "loaded"


def test_nothing_new_ends_a_failure_but_keeps_rejected_rows_in_view(ledger, judged):
    ledger.add("t", rows_rejected=1)
    ledger.add("t", status="failed")
    assert judged().state == "failed"
    ledger.add("t", status="skipped")
    assert judged().state == "rejected"


def test_a_failed_share_of_a_mapped_task_shows_until_it_is_loaded(ledger, judged):
    task = {"dag_id": "d", "task_id": "load", "run_id": "r"}
    failed = ledger.add("t", status="failed", map_index=0, **task)
    ledger.add("t", map_index=1, **task)
    assert (judged().state, judged().load.id) == ("failed", failed)
    ledger.add("t", map_index=0, **task)
    assert judged().state == "loaded"


def test_neither_a_dropped_table_nor_a_child_is_late(pg, ledger, judged):
    ledger.add("dropped", 9 * DAY, due_in_hours=DAY)
    pg.sql("drop table dropped")
    parent = ledger.add("t", 9 * DAY, due_in_hours=DAY)
    ledger.add("child", 9 * DAY, due_in_hours=DAY, parent_id=parent)
    states = [judged(name).state for name in ("dropped", "t", "child")]
    assert states == ["loaded", "late", "loaded"]
    assert judged("child").parent == ("public", "t")


def by(dag, run="r", task="load", **more):
    return {"dag_id": dag, "run_id": run, "task_id": task, "map_index": -1} | more


@pytest.mark.parametrize("other", [by("b", source="b.csv"), by("b", status="skipped"), {}])
def test_a_failure_lasts_until_its_own_dag_succeeds(ledger, judged, other):
    failed = ledger.add("t", status="failed", **by("a"))
    ledger.add("t", **other)
    assert (judged().state, judged().load.id) == ("failed", failed)
    ledger.add("t", **by("a", "next"))
    assert judged().state == "loaded"


def test_a_dag_ends_a_failure_by_hand(ledger, judged):
    ledger.add("t", status="failed", source="typo.csv")
    ledger.add("t", **by("a"))
    assert judged().state == "loaded"


@pytest.mark.parametrize("other", [by("b", source="b.csv", due_in_hours=DAY), {}])
def test_a_dag_that_stopped_is_late_whoever_else_loads(pg, ledger, judged, other):
    ledger.add("t", 9 * DAY, due_in_hours=DAY, **by("a"))
    ledger.add("t", 1, **other)
    assert judged().lateness == "a: By its schedule, a load was due 8 days ago."
    history.prune(pg.connection, LoadFilter(status="loaded"), days=30)
    assert judged().state == "late"
    history.prune(pg.connection, LoadFilter(table_name="t"), days=0)
    assert judged().state == "loaded"


def test_pruning_forgets_a_failed_dag_but_revives_no_failure(pg, ledger, judged):
    ledger.add("t", 5, status="failed", **by("a"))
    ledger.add("t", 4, status="skipped", **by("a", "next"))
    ledger.add("t", 3, **by("b", source="b.csv"))
    ledger.add("t", 2, status="skipped", **by("b", "next"))
    history.prune(pg.connection, LoadFilter(status="skipped"), days=0)
    assert judged().state == "loaded"
    ledger.add("t", 1, status="failed", **by("a", "last"))
    ledger.add("t", 1, status="skipped", **by("b", "last"))
    history.prune(pg.connection, LoadFilter(), days=0)
    assert judged().state == "loaded"


def test_a_renamed_dag_takes_over(ledger, judged):
    ledger.add("t", 9 * DAY, due_in_hours=DAY, **by("old"))
    ledger.add("t", 8 * DAY, status="failed", due_in_hours=DAY, **by("old", "next"))
    ledger.add("t", 1, due_in_hours=DAY, **by("new"))
    assert judged().state == "loaded"


def test_corrections_beside_a_dag_promise_no_rhythm(ledger, judged):
    ledger.add("t", 30 * DAY, due_in_hours=DAY, **by("a"))
    ledger.daily("t", last_hours_ago=9 * DAY, rows=2)
    ledger.add("t", 1, due_in_hours=DAY, **by("a", "next"))
    assert judged().state == "loaded"


@pytest.mark.parametrize(
    ("troubled", "other"),
    [
        (by("a", task="eu"), by("a", task="us")),
        (by("a", map_index=0), by("a", map_index=1)),
        (
            by("a", map_index=0, source="task load", notes=[note_on_waiting("load")]),
            by("a", map_index=1),
        ),
        (by("a", due_in_hours=DAY), by("b", source="b.csv")),
    ],
)
def test_another_task_hides_no_trouble(ledger, judged, troubled, other):
    ledger.add("failed", status="failed", **troubled)
    ledger.add("rejected", rows_rejected=1, **troubled)
    for name in ("failed", "rejected"):
        ledger.add(name, **other)
        assert judged(name).state == name
    ledger.add("rejected", rows=1, source="corrected.csv")
    assert judged("rejected").state == "loaded"


@pytest.mark.parametrize("earlier_tasks", [("eu", "us"), ("us",), ()])
def test_a_failed_extract_counts_until_the_load_that_waited_for_it_has_run(
    ledger, judged, earlier_tasks
):
    for task in earlier_tasks:
        ledger.add("t", **by("a", "before", task))
    missed = {"status": "failed", "source": "task extract_eu", "notes": [note_on_waiting("eu")]}
    ledger.add("t", **missed, **by("a", task="extract_eu"))
    ledger.add("t", **by("a", task="us"))
    assert judged().state == "failed"
    ledger.add("t", **by("a", task="eu"))
    assert judged().state == "loaded"


@pytest.mark.parametrize(("rows", "usual"), [(0, 1000), (40, 1000), (900, None)])
def test_a_second_replace_is_measured_against_the_rows_that_it_deleted(ledger, judged, rows, usual):
    ledger.add("t", mode="replace")
    ledger.add("t", mode="replace", rows=rows, rows_deleted=1000)
    assert judged().usual_rows == usual


def test_a_young_watched_folder_can_dry_up(ledger, judged):
    for name, silence in (("weekend", 3 * DAY), ("dry", 9 * DAY)):
        ledger.daily(name, days=3, last_hours_ago=silence, due_in_hours=1, **by("a"))
        ledger.add(name, 0.1, status="skipped", due_in_hours=1, **by("a", "next"))
    assert [judged(name).state for name in ("weekend", "dry")] == ["loaded", "late"]


@pytest.mark.parametrize("other", [{}, by("b", due_in_hours=DAY)])
def test_a_job_outside_airflow_stays_failed_until_its_source_loads(ledger, judged, other):
    for name, loads in (("job", 3), ("by_hand", 1)):
        ledger.daily(name, days=loads, source="eu/*.csv")
        ledger.add(name, status="failed", source="eu/*.csv")
        ledger.add(name, source="us/*.csv", **other)
    assert (judged("job").state, judged("by_hand").state) == ("failed", "loaded")
    ledger.add("job", status="skipped", source="eu/*.csv")
    assert judged("job").state == "loaded"


def run_jobs(ledger, *jobs):
    """Each job loads its source, with the day in place of {}, on each of its days before today."""
    for day in reversed(range(30)):
        for source, days in jobs:
            if day in days:
                ledger.add("t", 1 + DAY * day, source=source.format(day))


@pytest.mark.parametrize(
    ("stopped", "running"),
    [("eu/*.csv", "us/*.csv"), ("shop1.csv", "shop2.csv"), ("eu_{}.csv", "us_{}.csv")],
)
def test_a_job_outside_airflow_that_stops_is_late_though_another_runs(
    pg, ledger, judged, stopped, running
):
    run_jobs(ledger, (stopped, range(9, 20)), (running, range(20)), ("correction.csv", [3]))
    assert judged().lateness == (
        f"No load like that of {stopped.format(9)} for 9 days, where one usually comes within 24 h."
    )
    history.prune(pg.connection, LoadFilter(table_name="t"), days=0)
    assert judged().state == "loaded"


@pytest.mark.parametrize(
    "other",
    [
        ("us.csv", range(5)),
        ("weekly.csv", range(1, 30, 7)),
        ("by_hand.csv", (12, 14, 20)),
        ("before_the_move.csv", range(20, 30)),
    ],
)
def test_sources_that_are_due_later_or_never_are_not_late(ledger, judged, other):
    run_jobs(ledger, ("eu.csv", range(20)), other)
    assert judged().state == "loaded"
