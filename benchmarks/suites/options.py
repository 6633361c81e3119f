"""Each mode and each option that does work of its own, through each way into Headrace."""

from argparse import Namespace
from dataclasses import replace
from functools import partial

import scheduler
import workloads as w
from cache import Inputs
from contenders.job import TABLE
from harness import Harness
from lineup import COMMAND, HEADRACE, Contender, create_ledger
from results import Results, table
from workloads import Workload

SHARE = 0.3  # Of the usual sizes.

_APPEND = replace(w.first_load("day1", "Append"), name="append")
_MERGED = w.merged("table truth.day1", "truth.day2")
_MERGE = w.SYNC.variant("merge", "Merge", rows=_MERGED, options=w.MERGE)
_SYNC = replace(w.SYNC, title="Sync")
_VERSIONS = f"""create table {TABLE} as
    select *, '2025-01-01'::timestamptz as valid_from, null::timestamptz as valid_to
    from truth.day1"""


def _with(base: Workload, name: str, rows: str = "", **options: object) -> Workload:
    title = f"{base.title} with {' and '.join(f'`{option}`' for option in options)}"
    return base.variant(name, title, rows=rows or base.rows, options=base.options | options)


_WORKLOADS = [
    replace(each, size=SHARE)
    for each in (
        _APPEND,
        _with(_APPEND, "add", add=w.ADDED),
        _with(
            _APPEND,
            "rename",
            "select id, city as town, updated_at from truth.day1",
            rename={"city": "town"},
            exclude=["email"],
        ),
        replace(w.ORDERS, title="Append of JSON"),
        replace(w.CHILDREN, title="Append of JSON with `children`"),
        _MERGE,
        _with(_MERGE, "newest", newest="updated_at"),
        _with(
            _MERGE,
            "deleted-when",
            f"{_MERGED} except select * from truth.day2 where orders = 7",
            deleted_when={"orders": "7"},
        ),
        _SYNC,
        _with(_SYNC, "guards", checks=["min(balance) >= 0"], max_shrink="20%"),
        _MERGE.variant(
            "history",
            "History",
            setup=_VERSIONS,
            rows="table truth.day1 union table truth.day2",
            options={"mode": "history", "key": ["id"]},
        ),
        replace(w.REPLACE, title="Replace"),
        _with(replace(w.REPLACE, title="Replace"), "within", within=["city"]),
    )
]
NAMES = [workload.name for workload in _WORKLOADS]


def run(harness: Harness, args: Namespace) -> tuple[str, Results]:
    workloads = [workload for workload in _WORKLOADS if workload.name in args.only]
    with scheduler.running(harness) as run_dag:
        contenders = [
            replace(HEADRACE, name="Python"),
            replace(COMMAND, name="Command, with start-up"),
            Contender("YAML task", partial(run_dag, "pipeline"), prepare=create_ledger),
            Contender("`aql.load_file`", partial(run_dag, "load_file"), prepare=create_ledger),
        ]
        groups = [[(each, who) for who in contenders] for each in workloads]
        results = harness.measure(Inputs(args.seed, args.scale), groups)
    rows = [
        [each.title, *(results[each.name, who.name].show() for who in contenders)]
        for each in workloads
    ]
    return table(["Seconds", *(who.name for who in contenders)], rows), results
