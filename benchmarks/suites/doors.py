"""The same inputs through each way into Headrace, and what each way costs before it starts."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import cache
import scheduler
import workloads as w
from contenders.job import SCHEMA, STAGE, TABLE, Job
from harness import HEADRACE, Contender, Harness, command, script
from results import Result, Results, Run, Verdict, at_most, findings, table, verdict_table

NAMES = ["cli", "python", "airflow", "parsing"]
_TEN_ROWS = 1e-6  # The generator writes no fewer.
_NOTHING = w.Workload("none", "other", "mixed.csv", "select 1 as id", w.filled("select 1 as id"))
_STAGED = replace(
    w.UPSERT,
    name="upsert from a table",
    setup=f"{w.UPSERT.setup} create table {SCHEMA}.{STAGE} as table truth.upsert_delta",
)
_TASKS = {
    "bare": ("A bare task", _NOTHING),
    "load_file": ("`aql.load_file`", w.MIXED),
    "pipeline": ("YAML pipeline", w.MIXED),
    "frame_in": ("`@aql.dataframe`, returned", w.FRAME_IN),
    "frame_out": ("`@aql.dataframe`, argument", w.FRAME_OUT),
    "merge": ("`aql.merge`", _STAGED),
}
_DAG_FILES = {"bare_dag.py": "A bare task", "yaml_dag.py": "YAML", "sdk_dags.py": "Astro SDK"}


def _cli(job: Job) -> Run:
    program = Path(sys.executable).with_name("headrace")
    return command(job, program, "load", job.source, "--table", TABLE, HEADRACE_DSN=job.dsn)


_CLI = Contender("`headrace load`", _cli)
_PYTHON = replace(HEADRACE, name="Python API")
_IMPORTS = Contender(
    "`import pyarrow.csv, psycopg`",
    lambda job: command(job, sys.executable, "-c", "import pyarrow.csv, psycopg"),
)
_DIRECT = {
    "cli": [(_NOTHING, _IMPORTS), (w.MIXED, _CLI)],
    "python": [(each, _PYTHON) for each in (w.MIXED, w.FRAME_IN, w.FRAME_OUT, w.UPSERT)],
}


def run(harness: Harness, args: Namespace) -> tuple[str, Results]:
    sizes = [
        cache.inputs(args.seed, _TEN_ROWS),
        cache.inputs(args.seed, args.scale),
    ]
    direct = [entry for name in _DIRECT if name in args.only for entry in _DIRECT[name]]
    small, large = (harness.measure(inputs, [direct]) for inputs in sizes)
    parts = [_parsing(harness)] if "parsing" in args.only else []
    with scheduler.running(harness) if "airflow" in args.only else nullcontext() as run_dag:
        for results, inputs in zip((small, large), sizes, strict=True):
            results.update(harness.measure(inputs, [_tasks(run_dag)] if run_dag else []))
    figures = ["seconds", "with_start_up", "megabytes"]
    rows = [
        [
            door,
            workload,
            *(each[workload, door].show(f) for each in (small, large) for f in figures),
        ]
        for workload, door in small
    ]
    header = ["Door", "Workload", "10 rows: s", "with start-up", "MB"]
    header += ["Full size: s", "with start-up", "MB"]
    both = {(f"{name}, 10 rows", door): result for (name, door), result in small.items()} | large
    parts = [table(header, rows), verdict_table(_verdicts(small, large)), *parts, findings(both)]
    return "\n\n".join(filter(None, parts)), both


def _tasks(run_dag: Callable[[str, Job], Run]) -> list[tuple[w.Workload, Contender]]:
    return [
        (workload, Contender(door, partial(run_dag, dag_id)))
        for dag_id, (door, workload) in _TASKS.items()
    ]


def _parsing(harness: Harness) -> str:
    scheduler.write_pipeline(harness, harness.idle_job())
    environment = {"PYTHONPATH": scheduler.IMPORTS, "AIRFLOW_HOME": str(harness.scratch / "parse")}
    results = {file: Result() for file in _DAG_FILES}
    for _ in range(harness.repeats):
        for file, result in results.items():
            parse = script("parse_dag.py", scheduler.DAGS / file, **environment)
            result.runs.append(parse(harness.idle_job()))
    bare = results["bare_dag.py"]
    rows = [
        [
            _DAG_FILES[file],
            result.show("seconds"),
            f"{result.seconds - bare.seconds:.2f}",
            f"{result.megabytes - bare.megabytes:.0f}",
        ]
        for file, result in results.items()
    ]
    return table(["Parsing a DAG file", "Seconds", "Seconds added", "MB added"], rows)


def _verdicts(small: Results, large: Results) -> Iterator[Verdict]:
    cli, imports = small[w.MIXED.name, _CLI.name], small[_NOTHING.name, _IMPORTS.name]
    if cli and imports:
        ratio = cli.with_start_up / imports.with_start_up
        yield at_most(f"{_CLI.name} of ten rows, against {_IMPORTS.name}", ratio, 2)
    if cli := large[w.MIXED.name, _CLI.name]:
        yield at_most(f"Peak memory of {_CLI.name}", cli.megabytes, 250, " MB")
    bare = large[_NOTHING.name, _TASKS["bare"][0]]
    for door, workload in (_TASKS["load_file"], _TASKS["pipeline"], _TASKS["merge"]):
        if bare and (task := large[workload.name, door]):
            above = task.megabytes - bare.megabytes
            yield at_most(f"Peak memory above a bare task, {door}", above, 250, " MB")
