"""Spread synthetic files over the workers, and kill one worker in the middle of a COPY."""

import signal

from support.waiting import wait_for

FILES, SHARES = 120, 6
PIPELINE = f"""
source:
  files: s3://drop/events/*.csv
  connection: bucket
  spread: {SHARES}
target: {{table: events}}
"""
# No two files are equally long, so that a lost file and a doubled one cannot cancel out.
LINES = {file: 2000 + file for file in range(FILES)}
ROWS = sum(LINES.values())

# The table has no key that would turn a repeated row away. While the trial holds lock 1, the
# trigger halts a load halfway through a file, if its worker has committed another share before.
TABLE = """
    create table events (
        file integer,
        line integer,
        note text,
        worker text default current_setting('application_name'),
        transaction xid8 default pg_current_xact_id()
    );
    create function halt() returns trigger language plpgsql set lock_timeout = 0 as $$
    begin
        if exists (select from events where worker = new.worker and transaction <> new.transaction)
        then perform pg_advisory_xact_lock_shared(1);
        end if;
        return new;
    end $$;
    create trigger halt before insert on events
    for each row when (new.file >= 60 and new.line = 1000) execute function halt();
"""
HALTED = """
    select application_name, backend_xid::text, tuples_processed
    from pg_stat_activity join pg_stat_progress_copy using (pid)
    where relid = 'events'::regclass and pg_backend_pid() = any(pg_blocking_pids(pid))
"""
CONTENTS = """
    select file, count(*), count(distinct line) filter (where note = file || '/' || line)
    from events group by file
"""


def check(cluster, db):
    filesystem = cluster.bucket.filesystem
    for file, lines in LINES.items():
        rows = "".join(f"{file},{line},{file}/{line}\n" for line in range(lines))
        filesystem.pipe_file(_path(file), f"file,line,note\n{rows}".encode())
    db.execute(TABLE)
    db.execute("select pg_advisory_lock(1)")
    run_id = cluster.trigger("events")
    _kill_mid_copy(cluster, db)

    run = cluster.airflow.wait("events", run_id)
    assert set(run.tasks.values()) == {"success"}, run
    tries = {task: tries for task, tries in run.tries.items() if task.startswith("load[")}
    assert sorted(tries.values()) == [1] * (SHARES - 1) + [2], run
    print(f"The other worker retried {max(tries, key=tries.get)}, and the run succeeded.")
    _check_workers(cluster, db)
    _check_each_file_once(cluster, db)

    rerun = cluster.airflow.run("events")
    assert {rerun.tasks[task] for task in tries} == {"skipped"}, rerun
    _check_each_file_once(cluster, db)
    print("A second run loaded nothing.")
    print(f"events has exactly {ROWS:,} rows: each of the {FILES} files once.")


def _path(file):
    return f"drop/events/part {file:03}.csv"


def _kill_mid_copy(cluster, db):
    worker, transaction, written = wait_for(
        lambda: db.execute(HALTED).fetchone(), "a load to halt", seconds=300
    )

    def status():
        return db.execute("select pg_xact_status(%s::xid8)", [transaction]).fetchone()[0]

    assert written > 0
    assert status() == "in progress"
    assert cluster.kill(worker) == -signal.SIGKILL
    print(f"Killed {worker} with SIGKILL, {written:,} rows into transaction {transaction}.")
    db.execute("select pg_advisory_unlock(1)")
    wait_for(lambda: status() != "in progress", "the transaction to end")
    assert status() == "aborted"
    print(f"Postgres rolled transaction {transaction} back.")


def _check_workers(cluster, db):
    query = "select worker, count(distinct file), count(*) from events group by 1 order by 1"
    loaded = db.execute(query).fetchall()
    assert [worker for worker, *_ in loaded] == list(cluster.workers), loaded
    for worker, files, rows in loaded:
        print(f"  {worker} loaded {files} files, {rows:,} rows.")


def _check_each_file_once(cluster, db):
    """The table, the ledger and the Asset's one event must all agree with the files."""
    found = {file: (rows, intact) for file, rows, intact in db.execute(CONTENTS)}
    assert found == {file: (lines, lines) for file, lines in LINES.items()}, found

    known = db.execute("select location from headrace.files where target = 'events'::regclass")
    assert sorted(location for (location,) in known) == [f"s3://{_path(file)}" for file in LINES]
    loads = db.execute(
        "select count(*), sum(rows_inserted) from headrace.loads"
        " where table_name = 'events' and status = 'loaded'"
    ).fetchone()
    assert loads == (SHARES, ROWS), loads

    events = cluster.airflow.api("GET", "/assets/events", params={"source_dag_id": "events"})
    assert [event["extra"]["rows_inserted"] for event in events["asset_events"]] == [ROWS], events
