"""Load files, DataFrames and API records into Postgres: exact values, in one transaction."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from headrace.errors import HeadraceError, Refused, Unavailable, UsageError

if TYPE_CHECKING:
    from headrace.frames import read
    from headrace.loader import load
    from headrace.options import Options
    from headrace.report import Report

__all__ = [
    "HeadraceError",
    "Options",
    "Refused",
    "Report",
    "Unavailable",
    "UsageError",
    "load",
    "read",
]

# Imported on first use: Airflow parses DAG files constantly, and parsing needs none of them.
_MODULES = {"load": "loader", "read": "frames", "Options": "options", "Report": "report"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'headrace' has no attribute {name!r}")
    return getattr(import_module(f"headrace.{_MODULES[name]}"), name)
