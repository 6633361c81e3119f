"""Headrace, the limit and the peers on the same workloads."""

import statistics
from argparse import Namespace
from collections.abc import Callable, Iterator

import cache
import chart
import workloads as w
from contenders.job import TABLE, Job
from harness import HEADRACE, LIMIT, Contender, Harness, command, script
from results import Results, Run, Verdict, at_least, at_most, findings, table, verdict_table

from headrace.local import programs

EIGHT = [w.NARROW, w.MIXED, w.TEXT, w.NESTED, w.FILES, w.FRAME_IN, w.FRAME_OUT, w.UPSERT]
WORKLOADS = [*EIGHT, w.TRAPS, w.API]
_INTO_NEW_TABLES = [w.NARROW, w.MIXED, w.TEXT, w.NESTED, w.FILES, w.FRAME_IN]
_DUCKDB, _WHOLE, _ADBC = "DuckDB", "DuckDB, whole file", "pyarrow + ADBC"
_DLT_CSV, _DLT_PARQUET, _SDK = "dlt, CSV", "dlt, Parquet", "Astro SDK"
_PEERS = [_DUCKDB, _WHOLE, _ADBC, _DLT_CSV, _DLT_PARQUET, _SDK]


def _psql(job: Job) -> Run:
    psql = [programs.find() / "psql", job.dsn, "-X", "--single-transaction", "-vON_ERROR_STOP=1"]
    create = f"create table {TABLE} ({job.columns})"
    return command(job, *psql, "-c", create, "-c", rf"\copy {TABLE} from '{job.source}' csv header")


def _peer(name: str, tool: str, *arguments: object, **environment: str) -> Contender:
    python = cache.peer_python(tool)
    return Contender(
        name, script(f"with_{tool}.py", *arguments, python=python, **environment), True
    )


def _dlt(name: str, file_format: str) -> Contender:
    return _peer(
        name,
        "dlt",
        file_format,
        RUNTIME__DLTHUB_TELEMETRY="false",
        DLT_DATA_DIR=".",
        DATA_WRITER__DISABLE_COMPRESSION="true",
    )


def _sdk() -> Contender:
    return _peer(
        _SDK,
        "sdk",
        AIRFLOW_HOME=str(cache.CACHE / "environments" / "sdk" / "home"),
        AIRFLOW__CORE__ENABLE_XCOM_PICKLING="true",
        AIRFLOW__OPENLINEAGE__DISABLED="true",
    )


# For --contenders: how to get each one ready, and the workloads that it has a way to do.
CONTENDERS: dict[str, tuple[Callable[[], Contender], list[w.Workload]]] = {
    "headrace": (lambda: HEADRACE, WORKLOADS),
    "limit": (lambda: LIMIT, _INTO_NEW_TABLES),
    "psql": (lambda: Contender("psql", _psql), [w.NARROW, w.MIXED, w.TEXT]),
    "duckdb": (lambda: _peer(_DUCKDB, "duckdb", 20_480), [*EIGHT, w.TRAPS]),
    "duckdb-whole": (lambda: _peer(_WHOLE, "duckdb", -1), [w.MIXED, w.TRAPS]),
    "adbc": (lambda: _peer(_ADBC, "adbc"), [*EIGHT, w.TRAPS]),
    "dlt": (lambda: _dlt(_DLT_CSV, "csv"), [*_INTO_NEW_TABLES, w.UPSERT, w.TRAPS, w.API]),
    "dlt-parquet": (lambda: _dlt(_DLT_PARQUET, "parquet"), _INTO_NEW_TABLES),
    "sdk": (_sdk, [*EIGHT, w.TRAPS]),
}
NAMES = [workload.name for workload in WORKLOADS]


def run(harness: Harness, args: Namespace) -> tuple[str, Results]:
    chosen = [
        (ready(), able) for key, (ready, able) in CONTENDERS.items() if key in args.contenders
    ]
    workloads = [workload for workload in WORKLOADS if workload.name in args.only]
    heats = [[(each, who) for who, able in chosen if each in able] for each in workloads]
    results = harness.measure(cache.inputs(args.seed, args.scale), heats)
    rows, columns = [who.name for who, _ in chosen], [each.name for each in workloads]

    def grid(figure: str) -> str:
        cells = ([who, *(results[name, who].show(figure) for name in columns)] for who in rows)
        return table(["", *columns], cells)

    once = [f"{who} on {name}" for (name, who), result in results.items() if len(result.runs) == 1]
    panels = [name for name in columns if name != w.TRAPS.name]
    cache.CHART.write_text(chart.draw(results, panels, [HEADRACE.name, *_PEERS]))
    parts = [
        f"Seconds, without start-up:\n\n{grid('seconds')}",
        "✗ values changed. † values kept, in other types. Empty: not run.",
        verdict_table(_verdicts(results)),
        f"Seconds, with start-up:\n\n{grid('with_start_up')}",
        f"Peak memory, MB:\n\n{grid('megabytes')}",
        f"Run once: {'; '.join(once)}." if once and args.repeats > 1 else "",
        findings(results),
    ]
    return "\n\n".join(filter(None, parts)), results


def _verdicts(results: Results) -> Iterator[Verdict]:
    def speedups(workloads: list[w.Workload], *others: str) -> dict[str, float]:
        """Against the fastest of the others, on each workload where there is one."""
        return {
            each.name: min(times) / ours.seconds
            for each in workloads
            if (ours := results[each.name, HEADRACE.name])
            and (times := [r.seconds for other in others if (r := results[each.name, other])])
        }

    def on_average(other: str, ratios: dict[str, float], bound: float) -> Iterator[Verdict]:
        if len(ratios) == len(EIGHT):
            mean = statistics.geometric_mean(ratios.values())
            yield at_least(f"Speed against {other}, geometric mean", mean, bound)

    for name, ratio in speedups([w.NARROW, w.MIXED, w.TEXT, w.FRAME_IN], LIMIT.name).items():
        yield at_most(f"Time against the limit, {name}", 1 / ratio, 1.1)
    for name, ratio in (fastest := speedups(EIGHT, *_PEERS)).items():
        yield at_least(f"Speed against the fastest peer, {name}", ratio, 1)
    yield from on_average("the fastest peer", fastest, 1.4)
    for name, ratio in speedups([w.MIXED], _WHOLE).items():
        yield at_least(f"Speed against DuckDB typing the whole file, {name}", ratio, 2)
    for name, ratio in speedups([*EIGHT, w.API], _DLT_CSV, _DLT_PARQUET).items():
        yield at_least(f"Speed against dlt, {name}", ratio, 2)
    yield from on_average("the Astro SDK", speedups(EIGHT, _SDK), 10)
    streamed = [each for each in WORKLOADS if not each.kind.startswith("frame")]
    if peaks := [r.megabytes for each in streamed if (r := results[each.name, HEADRACE.name])]:
        yield at_most("Peak memory, DataFrames aside", max(peaks), 250, " MB")
