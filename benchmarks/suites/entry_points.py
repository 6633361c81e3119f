"""The same inputs through each way into Headrace, and what each way costs before it starts."""

import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import scheduler
import workloads as w
from cache import Inputs
from contenders.job import SCHEMA, STAGE, BenchJob
from harness import Entry, Harness
from lineup import COMMAND, HEADRACE, Contender, command, create_ledger, script
from results import Measurement, Results, Timing, paragraphs, table

NAMES = ["cli", "python", "airflow", "parsing"]
_TEN_ROWS = 1e-6  # The generator writes no fewer.
_NOTHING = w.Workload(
    "none", "Nothing", "other", "mixed.csv", "select 1 as id", w.filled("select 1 as id")
)
_STAGED = w.UPSERT.variant(
    "staged",
    "Upsert from a table",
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


_PYTHON = replace(HEADRACE, name="Python API")
_IMPORTS = Contender(
    "`import pyarrow.csv, psycopg`",
    lambda job: command(job, sys.executable, "-c", "import pyarrow.csv, psycopg"),
)
_DIRECT = {
    "cli": [(_NOTHING, _IMPORTS), (w.MIXED, COMMAND)],
    "python": [(each, _PYTHON) for each in (w.MIXED, w.FRAME_IN, w.FRAME_OUT, w.UPSERT)],
}


def run(harness: Harness, args: Namespace) -> tuple[str, Results]:
    sizes = [Inputs(args.seed, _TEN_ROWS), Inputs(args.seed, args.scale)]
    direct = [entry for name in _DIRECT if name in args.only for entry in _DIRECT[name]]
    small, large = (harness.measure(inputs, [direct]) for inputs in sizes)
    parsing = _parsing(harness) if "parsing" in args.only else ""
    tasks: list[Entry] = []
    with scheduler.running(harness) if "airflow" in args.only else nullcontext() as run_dag:
        if run_dag:
            tasks = _tasks(run_dag)
            for results, inputs in zip((small, large), sizes, strict=True):
                results.update(harness.measure(inputs, [tasks]))
    rows = [
        [
            who.name,
            workload.title,
            *(each[workload.name, who.name].show("with_start_up") for each in (small, large)),
            large[workload.name, who.name].show("megabytes"),
        ]
        for workload, who in [*direct, *tasks]
    ]
    header = ["Seconds with start-up", "Job", "10 rows", "Full size", "Peak MB"]
    both = {(f"{name}, 10 rows", who): result for (name, who), result in small.items()} | large
    return paragraphs(table(header, rows), parsing), both


def _tasks(run_dag: Callable[[str, BenchJob], Timing]) -> list[Entry]:
    return [
        (workload, Contender(name, partial(run_dag, dag_id), prepare=create_ledger))
        for dag_id, (name, workload) in _TASKS.items()
    ]


def _parsing(harness: Harness) -> str:
    scheduler.write_pipeline(harness, harness.idle_job())
    environment = {"PYTHONPATH": scheduler.IMPORTS, "AIRFLOW_HOME": str(harness.scratch / "parse")}
    results = {file: Measurement() for file in _DAG_FILES}
    for _ in range(harness.repeats):
        for file, result in results.items():
            parse = script("parse_dag.py", scheduler.DAGS / file, **environment)
            result.runs.append(parse(harness.idle_job()))
    bare = results.pop("bare_dag.py")
    rows = [
        [
            _DAG_FILES[file],
            f"{result.seconds - bare.seconds:.2f}",
            f"{result.megabytes - bare.megabytes:.0f}",
        ]
        for file, result in results.items()
    ]
    return table(["Parsing a DAG file", "Seconds added", "MB added"], rows)
