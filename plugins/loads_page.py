"""Adds the Loads page to Airflow's UI."""

from headrace.airflow.page.plugin import LoadsPlugin

__all__ = ["LoadsPlugin"]
