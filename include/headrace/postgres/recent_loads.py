"""What each writer of a table has done lately. A writer is one DAG, or all outside Airflow."""

from collections import defaultdict
from dataclasses import dataclass

from headrace.expectations import Gaps, usual_gap
from headrace.postgres import history, jobs
from headrace.postgres.connection import Connection
from headrace.postgres.history import IS_TEMPORARY, LOADS, TABLE_EXISTS, Load, LoadFilter
from headrace.postgres.jobs import FEWEST_LOADS_OF_A_JOB, Job, gaps_between

RECENT_LOADS = 20


@dataclass(eq=False)
class Writer:
    """Its lists of loads have the newest first."""

    first_id: int
    last: Load
    loaded: Load | None  # The last load that succeeded.
    recent: list[Load]  # Without those that found nothing new.
    runs: list[Load]  # Every entry of the DAG runs that made `last` and `loaded`.
    failed_job: Load | None  # Outside Airflow, the last entry of a source that keeps being loaded.
    jobs: list[Job]  # Outside Airflow, the sources that keep being loaded.
    gaps: Gaps | None
    table_exists: bool
    parent: tuple[str, str] | None

    @property
    def is_regular(self) -> bool:
        """Whether a schedule or a rhythm promises more loads."""
        return bool(self.last.due_at or (self.gaps and usual_gap(self.gaps)))

    @property
    def last_loads(self) -> list[Load]:
        """The last load that succeeded, and those of the other tasks in its run."""
        if self.loaded is None:
            return []
        run = [e for e in self.runs if e.run_id == self.loaded.run_id and e.status == "loaded"]
        # The shares of a mapped task differ in size, so only their rejected rows tell anything.
        others = [e for e in _last_of_each_task(run) if e.map_index == -1 or e.rows_rejected]
        return [self.loaded, *others]

    @property
    def failure(self) -> Load | None:
        """A failure in the last run. The task that ends last must not hide another that failed."""
        run = [entry for entry in self.runs if entry.run_id == self.last.run_id] or [self.last]
        failed = (entry for entry in _last_of_each_task(run) if entry.status == "failed")
        return next((entry for entry in failed if not _was_made_good(entry, run)), None)

    def took_over_from(self, other: "Writer") -> bool:
        """Whether this DAG began after `other` stopped and reads its source, as after a rename."""
        began_later = bool(self.last.dag_id) and self.first_id > other.last.id
        sources = {load.source for load in other.recent}
        return began_later and self.loaded is not None and self.loaded.source in sources


def by_table(connection: Connection, selection: LoadFilter) -> list[list[Writer]]:
    """The writers of each table, the latest first. The tables come in the order of their names."""
    rows = connection.execute(_summary(selection), selection.parameters).fetchall()
    ids = {id for row in rows for id in (*row[1:4], *row[4], *row[5]) if id is not None}
    loads = {load.id: load for load in history.loads(connection, selection.narrowed(ids=[*ids]))}
    jobs_of = jobs.by_table(connection, selection)
    found = defaultdict(list)
    for first, last, loaded, failed_job, recent, runs, exists, parent, *gaps in rows:
        table = loads[last].table_schema, loads[last].table_name
        writer = Writer(
            first_id=first,
            last=loads[last],
            loaded=loads.get(loaded),
            recent=[loads[id] for id in recent],
            runs=[loads[id] for id in runs],
            failed_job=loads.get(failed_job),
            jobs=[] if loads[last].dag_id else jobs_of.get(table, []),
            gaps=None if gaps[0] is None else Gaps(*gaps),
            table_exists=exists,
            parent=parent and tuple(parent),
        )
        found[table].append(writer)
    return list(found.values())


def _was_made_good(failure: Load, run: list[Load]) -> bool:
    """A task that failed before a load adds no entry once it works, but one that waited does."""
    return any(
        entry.id > failure.id
        and note_on_waiting(entry.task_id) in failure.notes
        # Each share of a mapped task or group goes on without the others.
        and (-1 in (entry.map_index, failure.map_index) or entry.map_index == failure.map_index)
        for entry in run
    )


def note_on_waiting(task_id: str | None) -> str:
    """Stored with a failure before a load, and compared as text, so its words must not change."""
    return f"The task {task_id} was to load the table."


def _last_of_each_task(entries: list[Load]) -> list[Load]:
    last: dict[tuple[str | None, int | None], Load] = {}
    for entry in entries:
        last.setdefault((entry.task_id, entry.map_index), entry)
    return list(last.values())


def _summary(selection: LoadFilter) -> str:
    """For each writer: the ids of the loads that matter, and the gaps between its loads."""
    wanted = "true" if selection.table_name else f"not {IS_TEMPORARY}"
    own = f"""table_schema = l.table_schema and table_name = l.table_name
        and dag_id is not distinct from l.dag_id and {selection.condition}"""
    loaded = f"select started_at from {LOADS} entry where {own} and status = 'loaded'"
    return f"""
        with latest as (
            select min(id) as first_id, max(id) as id,
                max(id) filter (where status = 'loaded') as loaded_id,
                max(started_at) filter (where status = 'loaded') as loaded_at
            from {LOADS} l where {selection.condition} and {wanted}
            group by table_schema, table_name, dag_id
        )
        select first_id, l.id, loaded_id,
            (select max(id) from (
                select max(id) as id from {LOADS} entry where l.dag_id is null and {own}
                group by source
                having max(id) = max(id) filter (where status = 'failed')
                    and count(*) filter (where status = 'loaded') >= {FEWEST_LOADS_OF_A_JOB}
            ) jobs),
            array(select id from {LOADS} entry where {own} and status <> 'skipped'
                  order by id desc limit {RECENT_LOADS}),
            array(select id from {LOADS} entry where l.run_id is not null and {own}
                  and run_id in (l.run_id, (select run_id from headrace.loads where id = loaded_id))
                  order by id desc),
            {TABLE_EXISTS},
            (select array[table_schema, table_name] from headrace.loads where id = l.parent_id),
            rhythm.*
        from latest join {LOADS} l using (id),
        lateral ({gaps_between(loaded, "loaded_at")}) rhythm
        order by l.table_schema, l.table_name, l.id desc"""
