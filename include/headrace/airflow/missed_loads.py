"""Record the loads that did not begin, because a task failed or was skipped before them.

Without an entry, their tables would look as well as they did after their last load.
"""

import logging
from collections import defaultdict
from typing import Any

from airflow.sdk.exceptions import AirflowFailException
from airflow.sdk.log import redact  # type: ignore[attr-defined]

from headrace.airflow.connections import ledger_connections, postgres_dsn
from headrace.airflow.planned_loads import PlannedLoad
from headrace.airflow.task import ledger_task
from headrace.errors import HeadraceError
from headrace.masking import Secrets
from headrace.postgres import catalog, history, ledger
from headrace.postgres.connection import Connection, connect
from headrace.postgres.history import LoadFilter
from headrace.postgres.ledger.missed import record_missed
from headrace.postgres.recent_loads import note_on_waiting
from headrace.report import Report
from headrace.table_names import split_table

log = logging.getLogger(__name__)

_LONGEST_REASON = 4000


def record(
    instance: Any, planned: dict[PlannedLoad, list[str]], error: BaseException | None
) -> None:
    """Add a failed entry for each table, or one for nothing new if there is no error."""
    by_connection = defaultdict(list)
    for load in planned:
        for conn_id in [load.conn_id] if load.conn_id else ledger_connections():
            by_connection[conn_id].append(load)
    for conn_id, its_loads in by_connection.items():
        try:
            with connect(postgres_dsn(conn_id)) as connection:
                for load in its_loads:
                    if report := _report(connection, instance, load, failed=error is not None):
                        report.notes = list(map(note_on_waiting, planned[load]))
                        _add_entry(connection, instance, report, error)
        except HeadraceError as cause:
            log.info("The ledger of %s was not told of this task: %s", conn_id, cause.problem)


def _report(
    connection: Connection, instance: Any, load: PlannedLoad, failed: bool
) -> Report | None:
    """The entry to add, unless the table is not in this database or has its entry already."""
    own = LoadFilter(dag_id=instance.dag_id, scratch=False, is_child=False)
    if load.table:
        table = catalog.resolve(connection, *split_table(load.table))
        own = own.narrowed(table_schema=table.schema, table_name=table.name)
    earlier = history.loads(connection, own, 1) if ledger.exists(connection) else []
    if earlier:
        own = own.narrowed(table_schema=earlier[0].table_schema, table_name=earlier[0].table_name)
        if _is_recorded(connection, own, instance, failed):
            return None
    elif not (load.table and load.conn_id):
        return None
    return Report(
        status="failed" if failed else "skipped",
        source=f"task {instance.task_id}",
        table_schema=own.table_schema or "",
        table_name=own.table_name or "",
        mode=load.mode or (earlier[0].mode if earlier else ""),  # type: ignore[arg-type]
    )


def _is_recorded(connection: Connection, own: LoadFilter, instance: Any, failed: bool) -> bool:
    task = ledger_task(instance.get_template_context())
    for entry in history.loads(connection, own.narrowed(run_id=task.run_id)):
        if (entry.task_id, entry.map_index) == (task.task_id, task.map_index):
            if entry.started_at >= instance.start_date:
                return True
        elif not failed:  # One branch that is skipped must not hide what another did.
            return True
    return False


def _add_entry(
    connection: Connection, instance: Any, report: Report, error: BaseException | None
) -> None:
    reason = None
    if error is None:
        report.notes = [f"The task {instance.task_id} was skipped, so no load began."]
    else:
        reason = (
            f"{_explained(error)}\n"
            f"The task {instance.task_id} failed before a load began; {report.table} is unchanged."
        )
    task = ledger_task(instance.get_template_context())
    record_missed(connection, report, instance.start_date, task, reason)


def _explained(error: BaseException) -> str:
    """The message may come from any library, so it is masked as Airflow's log and ours would be."""
    text = str(error).strip()
    if not (text and isinstance(error, HeadraceError | AirflowFailException)):
        text = f"{type(error).__name__}: {text}".removesuffix(": ")
    return Secrets().mask(str(redact(text)))[:_LONGEST_REASON]
