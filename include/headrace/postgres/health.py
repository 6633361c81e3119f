"""The state of each table, by its loads. The Loads page and `history --check` both show it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum

from headrace import expectations
from headrace.postgres import history, recent_loads
from headrace.postgres.connection import Connection
from headrace.postgres.history import Load, LoadFilter
from headrace.postgres.jobs import Job
from headrace.postgres.recent_loads import RECENT_LOADS, Writer
from headrace.time_words import ago, rough_length


class State(StrEnum):
    """The state of a table or of one load, the worst first. Only a table can be late."""

    FAILED = "failed"
    LATE = "late"
    FEW_ROWS = "few-rows"
    REJECTED = "rejected"
    LOADED = "loaded"
    SKIPPED = "skipped"


@dataclass
class TableHealth:
    state: State
    load: Load  # The load that the state rests on.
    recent: list[Load]  # Newest first, without those that found nothing new.
    loaded_at: datetime | None
    last_run_at: datetime
    is_gone: bool  # It was loaded, and has been dropped or renamed since.
    parent: tuple[str, str] | None  # The schema and name of a child table's parent.
    lateness: str | None
    usual_rows: int | None  # It is set if the load read far fewer.

    @property
    def key(self) -> tuple[str, str]:
        return self.load.table_schema, self.load.table_name

    @property
    def is_listed(self) -> bool:
        return not self.is_gone or self.state is State.FAILED


def state_of(load: Load, usual_rows: int | None = None) -> State:
    if load.status != "loaded":
        return State(load.status)
    if usual_rows is not None:
        return State.FEW_ROWS
    return State.REJECTED if load.rows_rejected else State.LOADED


def tables(connection: Connection, selection: LoadFilter) -> list[TableHealth]:
    """Each table of the selected loads, by name. A temporary one must be selected by its name."""
    return [_judge(its_writers) for its_writers in recent_loads.by_table(connection, selection)]


def shortfalls(
    connection: Connection, selection: LoadFilter, loads: Sequence[Load]
) -> dict[int, int]:
    """The usual number of rows for each of `loads` that read far fewer, by the load's id."""
    by_table = defaultdict(list)
    for load in loads:
        if load.status == "loaded":
            by_table[load.table_schema, load.table_name].append(load)
    found: dict[int, int] = {}
    for (schema, name), judged in by_table.items():
        before = max(load.id for load in judged)
        past = selection.narrowed(
            table_schema=schema, table_name=name, skipped=False, before=before
        )
        earlier = history.loads(connection, past, len(judged) + RECENT_LOADS)
        found |= {load.id: usual for load in judged if (usual := _shortfall(load, earlier))}
    return found


def _judge(everyone: list[Writer]) -> TableHealth:
    """The worst state of any writer, so that one DAG's success cannot hide another's trouble."""
    latest = everyone[0]
    past = sorted((load for w in everyone for load in w.recent), key=lambda load: -load.id)
    loaded = max((w.loaded for w in everyone if w.loaded), key=lambda load: load.id, default=None)
    is_gone = loaded is not None and not latest.table_exists
    present = [w for w in everyone if not any(other.took_over_from(w) for other in everyone)]
    regular = [w for w in present if w.is_regular]
    # Beside a DAG, loads outside Airflow are corrections, whose rhythm promises nothing.
    regular = [w for w in regular if w.last.dag_id] or regular

    verdicts: list[tuple[State, Load, str | None]] = []
    for writer in present:
        is_in_use = writer is latest or writer in regular or bool(writer.last.dag_id)
        if failure := (writer.failure if is_in_use else None) or writer.failed_job:
            verdicts.append((State.FAILED, failure, None))
    # A child table is loaded when its parent is, so only the parent counts as late.
    if not is_gone and latest.parent is None:
        for writer in regular:
            if lateness := _lateness(writer):
                name = f"{writer.last.dag_id}: " if writer.last.dag_id and everyone[1:] else ""
                verdicts.append((State.LATE, writer.loaded or writer.last, name + lateness))
        # One job outside Airflow that carries on must not hide another that has stopped.
        if not any(writer.last.dag_id or writer.last.due_at for writer in regular):
            for job in (job for writer in present for job in writer.jobs):
                if lateness := _lateness_of_job(job):
                    verdicts.append((State.LATE, job.loaded, lateness))
    # Finding nothing new says nothing about the rows of the load before, but a correction does.
    corrected = max((w.loaded.id for w in everyone if w.loaded and not w.last.dag_id), default=0)
    for writer in present:
        if writer.loaded is loaded or writer in regular:
            for load in writer.last_loads:
                if load.id >= corrected:
                    verdicts.append((state_of(load, _shortfall(load, past)), load, None))

    state, load, lateness = min(
        verdicts,
        key=lambda verdict: (list(State).index(verdict[0]), -verdict[1].id),
        default=(state_of(loaded or latest.last), loaded or latest.last, None),
    )
    return TableHealth(
        state=state,
        load=load,
        recent=past[:RECENT_LOADS],
        loaded_at=loaded.started_at if loaded else None,
        last_run_at=next(w.last.started_at for w in everyone if w.last.dag_id == load.dag_id),
        is_gone=is_gone,
        parent=latest.parent,
        lateness=lateness,
        usual_rows=_shortfall(load, past),
    )


def _lateness(writer: Writer) -> str | None:
    """Why the writer's next load is late, if it is."""
    last, loaded, gaps, now = writer.last, writer.loaded, writer.gaps, datetime.now(UTC)
    if last.due_at:
        # The gaps between real loads say nothing of how often a DAG looks and finds nothing new.
        between_runs = gaps if last.status == "loaded" else None
        deadline = expectations.deadline_by_schedule(last.started_at, last.due_at, between_runs)
        if now > deadline + timedelta(seconds=last.seconds):  # A load shows only once it has ended.
            return f"By its schedule, a load was due {ago(last.due_at)}."
        if last.status == "loaded":
            return None
    if not (loaded and gaps):
        return None
    silence = now - loaded.started_at
    if gap := expectations.usual_gap(gaps):
        is_late = now > expectations.deadline_by_rhythm(loaded.started_at, gap)
    else:
        gap, is_late = gaps.longest, expectations.has_dried_up(gaps, silence)
    if not is_late:
        return None
    return f"No load {_overdue(silence, gap)}"


def _lateness_of_job(job: Job) -> str | None:
    gap, now = expectations.usual_gap(job.gaps), datetime.now(UTC)
    if not gap or now <= expectations.deadline_by_rhythm(job.carried_on_at, gap):
        return None
    return f"No load like that of {job.loaded.source} {_overdue(now - job.loaded.started_at, gap)}"


def _overdue(silence: timedelta, gap: timedelta) -> str:
    return f"for {rough_length(silence)}, where one usually comes within {rough_length(gap)}."


def _shortfall(load: Load, past: Sequence[Load]) -> int | None:
    if load.status != "loaded":
        return None
    earlier = [other for other in past if other.id < load.id and _is_comparable(load, other)]
    counts = [other.rows_read for other in earlier[: RECENT_LOADS - 1]]
    return expectations.shortfall(load.rows_read, counts, load.rows_deleted)


def _is_comparable(load: Load, other: Load) -> bool:
    """Every replace holds the whole table, but each writer adds rows in amounts of its own."""
    same_writer = (other.dag_id, other.task_id) == (load.dag_id, load.task_id)
    is_alike = other.status == "loaded" and other.mode == load.mode
    return is_alike and (same_writer or load.mode == "replace")
