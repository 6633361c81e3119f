"""`aql.cleanup`. The SDK's reads Airflow's database, which tasks can no longer reach."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowRescheduleException
from astro import sql as aql
from astro.table import BaseTable

from headrace.astro_sdk.operators.base import TEMPORARY_TABLES, Repaired, database_of

_FINISHED = {"success", "failed", "skipped", "upstream_failed", "removed"}
# Airflow counts it as a failure if the task is due again before its process has ended.
_SHORTEST_WAIT, _LONGEST_WAIT = timedelta(seconds=15), timedelta(minutes=1)


class CleanupOperator(Repaired, aql.CleanupOperator):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # Decided now, since a list from another task may turn out empty.
        self.whole_run = not self.tables_to_cleanup
        self.waits = self.whole_run and not self.run_immediately

    def work(self, context: Context) -> None:
        states = self._states(context) if self.waits or self.skip_on_failure else []
        if self.waits and not _FINISHED.issuperset(states):
            # Sleeping would hold a worker slot that the other tasks may need.
            now = datetime.now(UTC)
            wait = (now - (context["dag_run"].start_date or now)) / 10
            later = now + min(max(wait, _SHORTEST_WAIT), _LONGEST_WAIT)
            raise AirflowRescheduleException(later)  # type: ignore[no-untyped-call]
        if self.skip_on_failure and "failed" in states:
            self.log.info("A task has failed, so the temporary tables are kept.")
            return
        found = self._written(context) if self.whole_run else self.tables_to_cleanup
        for given in _tables_in(found):
            if given.temp:
                table = self.find(given, "tables_to_cleanup")
                self.log.info("Dropping %s", table.name)
                database_of(table).drop_table(table)

    def _states(self, context: Context) -> list[str | None]:
        """Of the run's tasks, except those that can finish only after a cleanup that waits."""
        later = {self.task_id, *self.get_flat_relative_ids(upstream=False)}
        for task in self.dag.tasks:
            if isinstance(task, CleanupOperator) and task.waits:
                later |= {task.task_id, *task.get_flat_relative_ids(upstream=False)}
        if not (others := sorted(set(self.dag.task_ids) - later)):
            return []
        run_id = context["ti"].run_id
        states = context["ti"].get_task_states(self.dag_id, task_ids=others, run_ids=[run_id])
        return list(states.get(run_id, {}).values())

    def _written(self, context: Context) -> Iterator[Any]:
        """Each task notes a temporary table before it writes it."""
        for task in self.dag.tasks:
            if issubclass(task.operator_class, Repaired):
                yield context["ti"].xcom_pull(task.task_id, key=TEMPORARY_TABLES)


def _tables_in(value: Any) -> Iterator[BaseTable]:
    if isinstance(value, BaseTable):
        yield value
    elif isinstance(value, Iterable) and not isinstance(value, str):
        for each in value:
            yield from _tables_in(each)
