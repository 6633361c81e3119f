"""Headrace on inputs and databases of other shapes, each against a baseline in the same run."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cache
import truth
import workloads as w
from contenders.job import TABLE
from harness import HEADRACE, LIMIT, Harness
from results import Result, Results, Verdict, at_most, findings, table, verdict_table
from workloads import MIXED, NESTED, Workload

SHARE = 0.3  # Of the usual sizes, so that ten times as much is still quick.


@dataclass(frozen=True)
class Shape:
    what: str
    workload: Workload
    baseline: Workload | None = None  # None: the limit, with the same rows and table.
    most_time: float | None = None
    most_memory: float | None = None


def _like(base: Workload, name: str, file: str = "", **changes) -> Workload:
    return replace(base, name=name, file=file or base.file, **changes)


def _csv(name: str) -> Workload:
    return Workload(name, "csv", f"{name}.csv", f"table truth.{name}")


def _untidy(what: str, name: str, **changes) -> Shape:
    return Shape(what, _like(MIXED, name, f"{name.replace('-', '_')}.csv", **changes), MIXED, 1.5)


def _bad_rows(what: str, name: str, file: str, constraint: str = "") -> Shape:
    setup = f"create table {TABLE} (like truth.mixed {constraint})"
    rows = "select * from truth.mixed where trip_id % 100 <> 0"
    workload = _like(MIXED, name, file, rows=rows, setup=setup, options={"max_rejects": "2%"})
    return Shape(what, workload, MIXED, 2)


def _tenfold(what: str, base: Workload) -> Shape:
    rows = f"select t.* from ({base.rows}) t, generate_series(1, 10)"
    workload = _like(base, f"{base.name}-10x", base.file.replace(".", "_10x."), rows=rows)
    return Shape(f"{what}, ten times the size", workload, base, 11, 1.25)


def _far(what: str, base: Workload) -> Shape:
    return Shape(f"20 ms away: {what}", _like(base, f"far-{base.name}", far=True), base)


def _merge(name: str, size: int) -> Workload:
    old = f"select id, 'Ada' as name, id % 90 as age from generate_series(1::int8, {size}) id"
    rows = w.merged(old, "truth.thousand")
    return Workload(name, "merge", "thousand.csv", rows, w.filled(old), w.MERGE)


def _shapes(scale: float) -> list[Shape]:
    ten, sheet, array = _csv("ten"), _csv("sheet"), _like(NESTED, "array", "array.json")
    small_merge, many = _merge("merge-small", 1_000), max(1_000, round(10_000_000 * scale))
    indexes = f"""create table {TABLE} (like truth.mixed, primary key (trip_id));
        create index on {TABLE} (pickup_at); create index on {TABLE} (zip)"""
    # A quoted empty cell in a text column is the empty string.
    cells = ("coalesce(zone, '') as zone" if c == "zone" else c for c in truth.COLUMNS["mixed"])
    unquoted = f"select {', '.join(cells)} from truth.mixed"
    return [
        Shape("10 rows", ten),
        Shape("300 columns", _csv("wide")),
        Shape("Parquet", _like(w.FRAME_IN, "parquet", kind="other")),
        Shape("A table with three indexes", _like(MIXED, "indexes", setup=indexes)),
        Shape("gzip", _like(MIXED, "gzip", "mixed.csv.gz"), MIXED),
        Shape("Excel", _like(sheet, "excel", "sheet.xlsx"), sheet),
        Shape("One JSON array", array, NESTED),
        Shape("Types change in the last row", w.TRAPS, _like(w.TRAPS, "early", "traps_first.csv")),
        Shape(f"1,000 rows merged into {many:,}", _merge("merge-large", many), small_merge),
        Shape("A rerun with nothing new", _like(MIXED, "rerun", loaded_before=True), MIXED),
        _untidy("CRLF, every cell quoted", "quoted", rows=unquoted),
        _untidy("Semicolons, decimal commas", "semicolons"),
        _untidy("`NA` cells", "na"),
        _untidy("Day-first dates and times", "day-first"),
        _bad_rows("1% bad cells", "bad-cells", "bad_cells.csv"),
        _bad_rows("1% refused by a CHECK", "bad-check", "", ", check (trip_id % 100 <> 0)"),
        _far("10 rows", ten),
        _far("mixed", MIXED),
        _far("many files", w.FILES),
        _far("a merge of 1,000 rows", small_merge),
        _tenfold("CSV", MIXED),
        _tenfold("NDJSON", NESTED),
        _tenfold("JSON array", array),
    ]


NAMES = [shape.workload.name for shape in _shapes(1)]


def run(harness: Harness, args: Namespace) -> tuple[str, Results]:
    shapes = [shape for shape in _shapes(args.scale) if shape.workload.name in args.only]
    pairs = [
        ((s.baseline, HEADRACE) if s.baseline else (s.workload, LIMIT), (s.workload, HEADRACE))
        for s in shapes
    ]
    heat = list(dict.fromkeys(entry for pair in pairs for entry in pair))
    inputs = cache.inputs(args.seed, args.scale * SHARE, shapes=True)
    results = harness.measure(inputs, [heat])
    rows, verdicts = [], []
    for shape, pair in zip(shapes, pairs, strict=True):
        base, ours = (results[workload.name, who.name] for workload, who in pair)
        rows.append(_row(shape, ours, base))
        if ours and base:
            verdicts += _verdicts(shape, ours, base)
    header = ["Shape", "Name", "Seconds", "MB", "Baseline", "Seconds", "Ratio", "Round trips"]
    parts = [table(header, rows), verdict_table(verdicts), findings(results)]
    return "\n\n".join(filter(None, parts)), results


def _row(shape: Shape, ours: Result, base: Result) -> list[str]:
    return [
        shape.what,
        shape.workload.name,
        ours.show("seconds"),
        ours.show("megabytes"),
        shape.baseline.name if shape.baseline else "the limit",
        base.show("seconds"),
        f"{ours.seconds / base.seconds:.2f}x" if ours and base else "",
        str(ours.runs[-1].round_trips) if ours and shape.workload.far else "",
    ]


def _verdicts(shape: Shape, ours: Result, base: Result) -> Iterator[Verdict]:
    if shape.most_time:
        yield at_most(f"{shape.what}: time", ours.seconds / base.seconds, shape.most_time)
    if shape.most_memory:
        yield at_most(f"{shape.what}: memory", ours.megabytes / base.megabytes, shape.most_memory)
