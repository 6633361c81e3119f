"""A task that does nothing: Airflow's own share."""

from airflow.sdk import DAG, task
from task_clock import TIMED

with DAG("bare", schedule=None, default_args=TIMED):
    task(task_id="nothing")(lambda: None)()
