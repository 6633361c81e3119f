"""DuckDB with its Postgres extension. The argument is how many rows decide types; -1 is all."""

import sys
from importlib.resources import files

import duckdb
from job import SCHEMA, STAGE, TABLE, UPSERT, Job

job = Job.current()
duck = duckdb.connect(
    config={"autoinstall_known_extensions": False, "preserve_insertion_order": False}
)
(extension,) = files("duckdb_extension_postgres_scanner").rglob("*.duckdb_extension")
duck.load_extension(str(extension))
if job.kind == "frame_out":
    import pandas  # noqa: F401 - DuckDB would import it on the clock.


def work(source):
    duck.execute(f"attach '{job.dsn}' as pg (type postgres)")
    if job.kind == "frame_out":
        return duck.execute(f"from pg.{TABLE}").df()
    if job.kind == "frame_in":
        duck.register("frame", source)
        rows = "from frame"
    elif job.kind == "ndjson":
        flat = "unnest(r, recursive := true, keep_parent_names := true)"
        rows = f"select {flat} from read_ndjson('{source}') r"
    else:
        rows = f"from read_csv('{source}', sample_size = {sys.argv[1]})"
    if job.kind == "merge":
        duck.execute(f"create table pg.{SCHEMA}.{STAGE} as {rows}")
        return duck.execute("call postgres_execute('pg', ?)", [UPSERT])
    return duck.execute(f"create table pg.{TABLE} as {rows}")


job.time(work)
