"""A real Airflow, with its scheduler, that runs the DAGs in dags/ as contenders."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

import yaml
from cache import HERE
from contenders.job import TABLE, BenchJob
from harness import Harness
from lineup import ContenderFailed, answered
from results import Timing

from headrace.local import services
from headrace.local.airflow import Airflow
from headrace.local.settings import Settings
from headrace.local.system import free_port

sys.path.append(str(HERE.parent / "tests"))
from support.airflow_api import AirflowApi
from support.waiting import wait_for

DAGS = HERE / "dags"
IMPORTS = os.pathsep.join([str(DAGS), str(HERE / "contenders")])


def write_pipeline(harness: Harness, job: BenchJob) -> None:
    pipeline = {"source": {"files": job.source}, "target": {"table": TABLE, **job.options}}
    (folder := harness.scratch / "pipelines").mkdir(exist_ok=True)
    (folder / "pipeline.yaml").write_text(yaml.safe_dump(pipeline))


@contextmanager
def airflow_api(harness: Harness, *service_names: str, dsn: str = "") -> Iterator[AirflowApi]:
    print("Starting Airflow", file=sys.stderr)
    harness.db.execute("create database airflow")
    metadata = f"{harness.dsn.rpartition('/')[0]}/airflow"
    settings = Settings({"postgres_default": dsn or harness.dsn})
    overrides = {
        "PYTHONPATH": IMPORTS,
        # Each file is parsed once, so that parsing takes no CPU from the tasks.
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
    }
    home = harness.scratch / "airflow"
    airflow = Airflow(home, metadata, HERE.parent, DAGS, free_port(), overrides)
    airflow.prepare(settings)
    with services.running(airflow, {name: services.COMMANDS[name] for name in service_names}):
        yield AirflowApi(airflow.url, airflow.password, home)


@contextmanager
def running(harness: Harness) -> Iterator[Callable[[str, BenchJob], Timing]]:
    """Give a function that runs a DAG on a job."""
    write_pipeline(harness, harness.idle_job())
    names = ["api-server", "scheduler", "dag-processor"]
    with airflow_api(harness, *names, dsn=harness.databases.run_dsn) as api:
        for dag_id in ("bare", "pipeline", "load_file", "frame_in", "frame_out", "merge"):
            api.unpause(dag_id)
        _run(harness, api, "bare", harness.idle_job())  # The first task also starts the workers.
        yield partial(_run, harness, api)


def _run(harness: Harness, api: AirflowApi, dag_id: str, job: BenchJob) -> Timing:
    write_pipeline(harness, job)
    runs = f"/dags/{dag_id}/dagRuns"
    run_id = api.api("POST", runs, json={"logical_date": None})["dag_run_id"]
    # Polling the API while the task runs would slow it down.
    wait_for(lambda: any(Path(job.folder).iterdir()), f"{dag_id} to answer", seconds=600)
    if (run := api.wait(dag_id, run_id)).state != "success":
        raise ContenderFailed(run.log)
    (task,) = api.api("GET", f"{runs}/{run_id}/taskInstances")["task_instances"]
    wait_for(Path(job.folder, "answer.json").exists, f"{dag_id} to answer")
    return answered(job, datetime.fromisoformat(task["start_date"]).timestamp())
