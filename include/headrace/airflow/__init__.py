"""Headrace inside Airflow: connections, Assets, the hook, the operator and DAGs from YAML."""
