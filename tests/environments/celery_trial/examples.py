"""Every DAG of the project, against the stand-in APIs."""

import csv

from psycopg import sql

RANGE = {"start_date": "2024-03-01", "end_date": "2024-03-02"}
ROWS = {
    "cat_facts": 230,
    "cat_facts_staging": 233,
    "orders_drop": 5,
    "places": 3,
    "places_plain": 3,
    "raw_cat_facts": 233,
    "sample_summary": 5,
    "sample_table": 10,
    "weather_data": 4,
    "weather_history": 4 * 48,
    "weather_raw": 1,
    "weather_table": 1,
}
DAGS = {
    "api_to_postgres": {},
    "api_to_postgres_operators": {},
    "csv_to_postgres_dag": {},
    "etl_cats_data": {},
    "openweathermap_daily": {},
    "orders_drop": {},
    "raw_cat_facts": {},
    "weather_etl_pipeline": {},
    "weather_history": RANGE,
}


def check(cluster, db):
    runs = {dag_id: cluster.trigger(dag_id, conf) for dag_id, conf in DAGS.items()}
    for dag_id, run_id in runs.items():
        run = cluster.airflow.wait(dag_id, run_id)
        # A last task that always runs, such as a cleanup, can hide a failure from the run's state.
        assert run.state == "success", run
        assert set(run.tasks.values()) <= {"success", "skipped"}, run
        assert max(run.tries.values()) == 1, run

    parsed = {dag["dag_id"] for dag in cluster.airflow.api("GET", "/dags")["dags"]}
    assert parsed - {"events"} == set(DAGS), parsed
    counts = {table: _count(db, table) for table in ROWS}
    assert counts == ROWS, counts
    export = cluster.bucket.filesystem.cat_file(f"{cluster.bucket.bucket}/cats/cat_facts.csv")
    assert len(list(csv.DictReader(export.decode("utf-8-sig").splitlines()))) == ROWS["cat_facts"]
    tasks = {name: cluster.tasks_run_by(name) for name in cluster.workers}
    assert all(tasks.values()), tasks
    print(f"{len(DAGS)} example DAGs passed, with exact row counts in {len(ROWS)} tables.")
    for name, count in tasks.items():
        print(f"  {name} ran {count} tasks.")


def _count(db, table):
    return db.execute(sql.SQL("select count(*) from {}").format(sql.Identifier(table))).fetchone()[
        0
    ]
