"""Merges and replaces of other shapes, against DuckDB."""

from argparse import Namespace
from dataclasses import replace

import workloads as w
from cache import Inputs
from contenders.job import TABLE
from harness import Harness
from lineup import CONTENDERS
from results import Results, legend, paragraphs, ratio, table
from workloads import Workload

SHARE = 0.3  # Of the usual sizes, so that ten times as much is still quick.


def _variants(job: Workload) -> list[Workload]:
    def variant(name: str, title: str, source: str = "day2", **changes) -> Workload:
        changes = {
            "file": f"{source}.csv",
            "rows": f"table truth.{source}",
            "size": SHARE,
        } | changes
        return job.variant(f"{job.name}{name}", f"{job.name.title()}, {title}", **changes)

    def keyed_by(name: str, title: str, *key: str) -> Workload:
        options = (job.options | {"key": list(key)}) if "key" in job.options else job.options
        setup = w.customers("numbered1", ", ".join(key))
        return variant(name, title, "numbered2", setup=setup, options=options)

    return [
        variant("", "2% of rows differ"),
        variant("-unchanged", "no row differs", "day1"),
        variant("-changed", "every row differs", "changed"),
        variant("-shuffled", "rows shuffled", "shuffled"),
        keyed_by("-integer", "integer key", "id"),
        keyed_by("-composite", "composite key", "city", "id"),
        variant("-far", "20 ms away", far=True),
        variant("-10x", "ten times the size", size=10 * SHARE),
    ]


def _small_merge(name: str, size: int) -> Workload:
    old = f"select id, 'Ada' as name, id % 90 as age from generate_series(1::int8, {size}) id"
    rows, title = w.merged(old, "truth.thousand"), f"1,000 rows merged into {size:,}"
    return Workload(name, title, "merge", "thousand.csv", rows, w.filled(old), w.MERGE, SHARE)


def _wide_merge() -> Workload:
    old = "select * from truth.wide_numbered"
    setup = f"{w.filled(old)} update {TABLE} set c0 = c0 + 1 where id % 50 = 0"
    title = "300 columns, 2% of rows differ"
    return Workload("merge-wide", title, "merge", "wide_numbered.csv", old, setup, w.MERGE, SHARE)


def _workloads(scale: float) -> list[Workload]:
    small = _small_merge("merge-small", 1_000)
    return [
        *_variants(w.SYNC),
        *_variants(w.REPLACE),
        _wide_merge(),
        small,
        replace(small, name="merge-far", title=f"{small.title}, 20 ms away", far=True),
        _small_merge("merge-large", max(1_000, round(10_000_000 * scale))),
    ]


NAMES = [workload.name for workload in _workloads(1)]


def chosen(args: Namespace) -> list[Workload]:
    return [workload for workload in _workloads(args.scale) if workload.name in args.only]


def run(harness: Harness, args: Namespace) -> tuple[str, Results]:
    workloads = chosen(args)
    contenders = [CONTENDERS[key]() for key in ("headrace", "duckdb") if key in args.contenders]
    groups = [[(each, who) for who in contenders] for each in workloads]
    results = harness.measure(Inputs(args.seed, args.scale), groups)

    def row(workload: Workload) -> list[str]:
        ours, theirs = (results[workload.name, name] for name in ("Headrace", "DuckDB"))
        figures = map(ours.show, ("megabytes", "wal_megabytes", "round_trips"))
        return [workload.title, ours.show(), theirs.show(), ratio(theirs, ours), *figures]

    rows = max(10, round(1_000_000 * SHARE * args.scale))
    header = [f"Seconds, for {rows:,} rows", "Headrace", "DuckDB", "Speed"]
    header += ["Our peak MB", "Our WAL, MB", "Our round trips"]
    return paragraphs(table(header, map(row, workloads)), legend(results)), results
