"""Headrace on inputs and databases of other shapes, each against a baseline in the same run."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import truth
import workloads as w
from cache import Inputs
from contenders.job import TABLE
from harness import Entry, Harness
from lineup import HEADRACE, LIMIT
from results import Results, ratio, table
from workloads import Workload

SHARE = 0.3  # Of the usual sizes, so that ten times as much is still quick.

# A workload and the plain form of its job. Without one, the baseline is the limit.
Comparison = tuple[Workload, Workload | None]


def _comparisons(scale: float) -> list[Comparison]:
    mixed, nested, files, traps, frame, ten, wide, sheet = (
        replace(each, size=SHARE)
        for each in (
            *(w.MIXED, w.NESTED, w.FILES, w.TRAPS, w.FRAME_IN),
            w.first_load("ten", "10 rows"),
            w.first_load("wide", "300 columns"),
            w.first_load("sheet", "The same rows as CSV"),
        )
    )
    array = nested.variant("array", "One JSON array", file="array.json")
    indexes = f"""create table {TABLE} (like truth.mixed, primary key (trip_id));
        create index on {TABLE} (pickup_at); create index on {TABLE} (zip)"""
    # A quoted empty cell in a text column is the empty string.
    cells = ("coalesce(zone, '') as zone" if c == "zone" else c for c in truth.COLUMNS["mixed"])
    unquoted = f"select {', '.join(cells)} from truth.mixed"

    def untidy(name: str, title: str, **changes) -> Comparison:
        return mixed.variant(name, title, file=f"{name.replace('-', '_')}.csv", **changes), mixed

    return [
        (ten, None),
        (wide, None),
        (frame.variant("parquet", "Parquet", kind="other"), None),
        (mixed.variant("indexes", "A table with three indexes", setup=indexes), None),
        (mixed.variant("gzip", "gzip", file="mixed.csv.gz"), mixed),
        (sheet.variant("excel", "Excel", file="sheet.xlsx"), sheet),
        (array, nested),
        (traps, traps.variant("early", "The last row first", file="traps_first.csv")),
        (mixed.variant("rerun", "A rerun with nothing new", earlier={}), mixed),
        untidy("quoted", "CRLF, every cell quoted", rows=unquoted),
        untidy("semicolons", "Semicolons, decimal commas"),
        untidy("na", "`NA` cells"),
        untidy("day-first", "Day-first dates and times"),
        _bad_rows(mixed.variant("bad-cells", "1% bad cells", file="bad_cells.csv"), mixed),
        _bad_rows(mixed.variant("bad-check", "1% refused by a CHECK"), mixed, with_check=True),
        *_added_columns(),
        *_changes_that_lack_columns(mixed),
        (_day_among("day", max(10, round(10_000 * scale))), _day_among("day-of-few", 2)),
        *map(_far, (ten, mixed, files)),
        *map(_tenfold, (mixed, nested, array)),
    ]


def _bad_rows(workload: Workload, base: Workload, with_check: bool = False) -> Comparison:
    good = "trip_id % 100 <> 0"
    check = f", check ({good})" if with_check else ""
    setup = f"create table {TABLE} (like truth.mixed {check})"
    rows = f"select * from truth.mixed where {good}"
    return replace(workload, rows=rows, setup=setup, options={"max_rejects": "2%"}), base


def _added_columns() -> list[Comparison]:
    """Wider rows cost Postgres more, however they come about, so the limit is timed for both."""
    none = w.MIXED.variant("add-none", "No added column")
    one = none.variant("add-one", "One added column", options={"add": {"file": w.ADDED["file"]}})
    # The first load was the one that created the ledger.
    values = "'mixed.csv' as file, trip_id + 1 as line, 2::int8 as load, 'emea' as region"
    rows = f"select *, {values} from truth.mixed"
    four = none.variant("add-four", "Four added columns", rows=rows, options={"add": w.ADDED})
    return [(none, None), (one, none), (four, None)]


def _changes_that_lack_columns(mixed: Workload) -> list[Comparison]:
    """The same file is merged twice, with a constant as `newest`."""

    def merge(at: int, **options: Any) -> dict[str, Any]:
        ordered = {"mode": "merge", "key": ["trip_id"], "newest": "at", "add": {"at": at}}
        return ordered | {"again": True} | options

    def twice(name: str, title: str, first: dict[str, Any], second: dict[str, Any]) -> Workload:
        rows = "select *, 2::int8 as at from truth.mixed"
        return mixed.variant(name, title, kind="other", rows=rows, earlier=first, options=second)

    lacking = merge(2, exclude=["zone"])
    same = twice("same", "Unchanged rows with all columns", merge(2), merge(2))
    newer = twice("newer", "Newer rows with all columns", merge(1), merge(2))
    return [
        (twice("same-lacking", "Unchanged rows that lack a column", merge(2), lacking), same),
        (twice("newer-lacking", "Newer rows that lack a column", merge(1), lacking), newer),
        (twice("late-giving", "Late rows that give a column", lacking, merge(1)), newer),
    ]


def _day_among(name: str, days: int) -> Workload:
    old = f"""select id, 'Ada' as name, id % 90 as age, id / 1000 as day
        from generate_series(0::int8, {days * 1000 - 1}) id"""
    setup = f"create table {TABLE} as {old}; create index on {TABLE} (day);"
    rows = f"select * from ({old}) o where day <> 1 union all select *, 1 from truth.thousand"
    options = {"mode": "replace", "within": ["day"], "add": {"day": 1}}
    title = f"One day replaced among {days * 1000:,} rows"
    return Workload(name, title, "other", "thousand.csv", rows, setup, options, SHARE)


def _far(base: Workload) -> Comparison:
    return base.variant(f"far-{base.name}", f"{base.title}, 20 ms away", far=True), base


def _tenfold(base: Workload) -> Comparison:
    rows = f"select t.* from ({base.rows}) t, generate_series(1, 10)"
    title, file = f"{base.title}, ten times the size", base.file.replace(".", "_10x.")
    return base.variant(f"{base.name}-10x", title, file=file, rows=rows), base


NAMES = [workload.name for workload, _ in _comparisons(1)]


def chosen(args: Namespace) -> list[Workload]:
    return [workload for workload, _ in _comparisons(args.scale) if workload.name in args.only]


def run(harness: Harness, args: Namespace) -> tuple[str, Results]:
    baselines: dict[Workload, Entry] = {
        workload: (base, HEADRACE) if base else (workload, LIMIT)
        for workload, base in _comparisons(args.scale)
        if workload.name in args.only
    }
    entries = [entry for each, base in baselines.items() for entry in (base, (each, HEADRACE))]
    results = harness.measure(Inputs(args.seed, args.scale), [list(dict.fromkeys(entries))])
    rows = []
    for workload, (base, who) in baselines.items():
        ours = results[workload.name, HEADRACE.name]
        against = ratio(ours, results[base.name, who.name])
        baseline = "The limit" if who is LIMIT else base.title
        figures = [ours.show("megabytes"), ours.show("round_trips")]
        rows.append([workload.title, ours.show(), baseline, against, *figures])
    header = ["Shape", "Seconds", "Baseline", "Time against it", "Peak MB", "Round trips"]
    return table(header, rows), results
