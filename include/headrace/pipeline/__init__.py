"""Pipelines declared in YAML: their format, and how to run one without Airflow."""
