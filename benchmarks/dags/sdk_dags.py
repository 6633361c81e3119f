"""One DAG for each Astro SDK entry point, on the harness's current job."""

from airflow.sdk import DAG
from job import NAME, SCHEMA, STAGE, BenchJob
from pandas import DataFrame
from task_clock import TIMED, clock

from headrace.astro_sdk import File, HeadraceOptions, Metadata, Table, aql

job = BenchJob.current()


def table(name: str) -> Table:
    return Table(name, conn_id="postgres_default", metadata=Metadata(schema=SCHEMA))


@aql.dataframe
def give_frame() -> DataFrame:
    frame = job.read_frame()
    clock.start()
    return frame


@aql.dataframe
def take_frame(frame: DataFrame) -> None:
    clock.frame = frame


with DAG("load_file", schedule=None, default_args=TIMED):
    options = HeadraceOptions(**job.options)
    aql.load_file(File(job.source), table(NAME), load_options=options, task_id="load")

with DAG("frame_in", schedule=None, default_args=TIMED):
    give_frame(output_table=table(NAME))

with DAG("frame_out", schedule=None, default_args=TIMED):
    take_frame(table(NAME))

with DAG("merge", schedule=None, default_args=TIMED):
    aql.merge(
        source_table=table(STAGE),
        target_table=table(NAME),
        columns=["id", "name", "age", "balance", "updated_at"],
        target_conflict_columns=["id"],
        if_conflicts="update",
    )
