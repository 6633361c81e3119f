"""The DAG of the pipeline that the harness writes beside its job."""

import os
from pathlib import Path

from task_clock import TIMED

from headrace.airflow.pipelines import pipeline_dags

globals().update(pipeline_dags(Path(os.environ["BENCH_JOB"]).parent / "pipelines", **TIMED))
