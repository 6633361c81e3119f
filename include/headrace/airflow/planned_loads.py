"""Which tables a task is going to load, so that they can be marked if it never gets that far."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from airflow.sdk import Asset

from headrace.airflow.assets import TableName
from headrace.errors import Refused
from headrace.table_names import split_table

# A task with any other trigger rule may still run after one before it has failed.
_NEEDS_UPSTREAM = ("all_success", "none_failed", "none_failed_min_one_success")


class PlannedLoad(NamedTuple):
    """Our operators list these as `planned_loads`. What is None is looked up in the ledgers."""

    table: TableName | None = None
    conn_id: str | None = None
    mode: str | None = None


def plan(table: TableName, conn_id: str | None, options: Mapping[str, Any]) -> list[PlannedLoad]:
    """Nothing is planned for a load that leaves no entry, since no success would end a failure."""
    if not options.get("ledger", True) or options.get("dry_run"):
        return []
    return [PlannedLoad(table, conn_id, options.get("mode"))]


def depending_on(task: Any) -> dict[PlannedLoad, list[str]]:
    """The loads of the task and of every task that cannot run without it, with their tasks' ids."""
    reached, waiting = {task.task_id: task}, [task]
    while waiting:
        for later in waiting.pop().downstream_list:
            if later.task_id not in reached and later.trigger_rule in _NEEDS_UPSTREAM:
                reached[later.task_id] = later
                waiting.append(later)
    loads: dict[PlannedLoad, list[str]] = {}
    for task_id, each in reached.items():
        for load in _planned_by(each):
            loads.setdefault(load, []).append(task_id)
    return loads


def _planned_by(task: Any) -> Iterator[PlannedLoad]:
    if (planned := getattr(task, "planned_loads", None)) is not None:
        yield from planned
        return
    for outlet in task.outlets:  # A task that calls `run_load` names its table as an outlet.
        if isinstance(outlet, Asset) and "." in outlet.name and "://" not in outlet.uri:
            with suppress(Refused):
                yield PlannedLoad(split_table(outlet.name))
