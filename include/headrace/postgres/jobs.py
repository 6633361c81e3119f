"""The jobs outside Airflow that keep loading a table. Only their sources tell them apart."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from headrace.expectations import Gaps
from headrace.postgres import history
from headrace.postgres.connection import Connection
from headrace.postgres.history import LOADS, Load, LoadFilter

FEWEST_LOADS_OF_A_JOB = 3  # A source that was loaded less often may have been loaded by hand.


class Job(NamedTuple):
    loaded: Load  # Its last load that succeeded.
    gaps: Gaps
    # The time of that load, or of a later one from a source that may have taken this one's place.
    carried_on_at: datetime


def gaps_between(loads: str, last_loaded_at: str) -> str:
    """SQL for the four fields of `Gaps`, given a query for the `started_at` of some loads."""
    return f"""
        select gaps[cardinality(gaps) / 2 + 1] as median, gaps[1] as longest,
            coalesce(gaps[2], gaps[1]) as second_longest, total
        from (
            select array_agg(gap order by gap desc) as gaps, sum(gap) as total from (
                select started_at, started_at - lead(started_at) over newest_first as gap,
                    row_number() over newest_first as age
                from ({loads}) loads window newest_first as (order by started_at desc)) loaded
            where gap is not null
                and (started_at > {last_loaded_at} - interval '5 weeks' or age <= 12)
        ) recent"""


def by_table(connection: Connection, selection: LoadFilter) -> dict[tuple[str, str], list[Job]]:
    """Sources that seldom recur are one job if they differ only in numbers, as daily files do."""
    gaps_query = gaps_between("select unnest(times) as started_at", "loaded_at")
    query = f"""
        with entries as (
            select id, started_at, table_schema, table_name,
                case when count(*) over same_source >= {FEWEST_LOADS_OF_A_JOB} then source
                    else regexp_replace(source collate "C", '[0-9]+', '0', 'g') end as job
            from {LOADS} l where {selection.condition} and dag_id is null and status = 'loaded'
            window same_source as (partition by table_schema, table_name, source)
        ), jobs as (
            select table_schema, table_name, min(id) as first_id, max(id) as last_id,
                max(started_at) as loaded_at, array_agg(started_at) as times
            from entries group by table_schema, table_name, job
        ), recurring as (
            select * from jobs where cardinality(times) >= {FEWEST_LOADS_OF_A_JOB}
        ), successors as (
            select job.last_id, max(later.loaded_at) as carried_on_at
            from recurring job join jobs later using (table_schema, table_name)
            where later.first_id > job.last_id group by job.last_id
        )
        select last_id, greatest(loaded_at, carried_on_at), rhythm.*
        from recurring left join successors using (last_id), lateral ({gaps_query}) rhythm"""
    rows = connection.execute(query, selection.parameters).fetchall()
    last_ids = [row[0] for row in rows]
    loads = {load.id: load for load in history.loads(connection, selection.narrowed(ids=last_ids))}
    found = defaultdict(list)
    for last_id, carried_on_at, *gaps in rows:
        load = loads[last_id]
        found[load.table_schema, load.table_name].append(Job(load, Gaps(*gaps), carried_on_at))
    return found
