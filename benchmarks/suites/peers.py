"""Headrace, the limit and the peers, on the jobs that recur and on first loads."""

import statistics
from argparse import Namespace

import chart
import workloads as w
from cache import Inputs
from harness import Harness
from lineup import CONTENDERS, HEADRACE, Contender
from results import Measurement, Results, legend, paragraphs, ratio, table
from workloads import Workload

_RECURRING = [w.SYNC, w.REPLACE, w.COLLATED, w.UPSERT]
_FIRST_LOADS = [w.FIRST_MERGE, w.NARROW, w.MIXED, w.TEXT, w.TRAPS, w.FILES, w.NESTED, w.EVENTS]
_FIRST_LOADS += [w.ORDERS, w.CHILDREN, w.API, w.FRAME_IN, w.FRAME_OUT]
_ALL = [*_RECURRING, *_FIRST_LOADS]
_CHARTED = [w.SYNC, w.REPLACE, w.UPSERT, w.FIRST_MERGE, w.EVENTS, w.ORDERS]
_CHARTED += [w.MIXED, w.NESTED, w.FRAME_IN]
NAMES = [workload.name for workload in _ALL]

_PLAIN = [w.NARROW, w.MIXED, w.TEXT, w.NESTED, w.FILES, w.FRAME_IN]
_RUNS_ON = {
    "headrace": _ALL,
    "limit": [*_PLAIN, w.EVENTS, w.ORDERS],
    "psql": [w.NARROW, w.MIXED, w.TEXT],
    "duckdb": [each for each in _ALL if each not in (w.CHILDREN, w.API)],
    "duckdb-whole": [w.MIXED, w.TRAPS],
    "adbc": [*_PLAIN, w.FRAME_OUT, w.UPSERT, w.TRAPS],
    "dlt": [*_PLAIN, w.UPSERT, w.TRAPS, w.CHILDREN, w.API],
    "dlt-parquet": _PLAIN,
    "sdk": [*_PLAIN, w.FRAME_OUT, w.UPSERT, w.TRAPS],
}


def chosen(args: Namespace) -> list[Workload]:
    return [workload for workload in _ALL if workload.name in args.only]


def run(harness: Harness, args: Namespace) -> tuple[str, Results]:
    workloads = chosen(args)
    contenders = {
        key: ready()
        for key, ready in CONTENDERS.items()
        if key in args.contenders and set(_RUNS_ON[key]) & set(workloads)
    }
    groups = [
        [(each, who) for key, who in contenders.items() if each in _RUNS_ON[key]]
        for each in workloads
    ]
    results = harness.measure(Inputs(args.seed, args.scale), groups)
    everyone = list(contenders.values())
    peers = [who.name for who in everyone if who.peer]
    if panels := [each for each in _CHARTED if results[each.name, HEADRACE.name]]:
        drawing = chart.draw(results, panels, [HEADRACE.name, *peers])
        (harness.scratch / chart.FILE).write_text(drawing)
    recurring = [each for each in workloads if each in _RECURRING]
    first_loads = [each for each in workloads if each in _FIRST_LOADS]
    text = paragraphs(
        _table("Seconds for a recurring job", recurring, everyone, results, with_wal=True),
        _mean_against_duckdb(results),
        _table("Seconds for a first load", first_loads, everyone, results, with_wal=False),
        f"Speed is the fastest peer's time over Headrace's, so under 1x is a loss. "
        f"{legend(results)}".strip(),
    )
    return text, results


def _table(
    title: str,
    workloads: list[Workload],
    everyone: list[Contender],
    results: Results,
    with_wal: bool,
) -> str:
    def row(workload: Workload) -> list[str]:
        ours = results[workload.name, HEADRACE.name]
        theirs = [results[workload.name, who.name] for who in everyone if who.peer]
        fastest = min(filter(None, theirs), key=lambda each: each.seconds, default=Measurement())
        return [
            workload.title,
            *(results[workload.name, who.name].show() for who in everyone),
            ratio(fastest, ours),
            ours.show("megabytes"),
            *(each.show("wal_megabytes") if with_wal else "" for each in (ours, fastest)),
        ]

    header = [title, *(who.name for who in everyone), "Speed", "Our peak MB"]
    return table([*header, "Our WAL, MB", "That peer's WAL, MB"], map(row, workloads))


def _mean_against_duckdb(results: Results) -> str:
    pairs = [
        (results[each.name, "DuckDB"], results[each.name, HEADRACE.name])
        for each in (w.SYNC, w.REPLACE, w.UPSERT)
    ]
    if not all(theirs and ours for theirs, ours in pairs):
        return ""
    mean = statistics.geometric_mean(theirs.seconds / ours.seconds for theirs, ours in pairs)
    return f"Over sync, replace and upsert, the geometric mean is {mean:.2f}x DuckDB's speed."
