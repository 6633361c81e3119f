"""Make an Airflow DAG of each YAML file in the pipelines folder."""

from pathlib import Path

from headrace.airflow.pipelines import pipeline_dags

globals().update(pipeline_dags(Path(__file__).parent / "pipelines"))
