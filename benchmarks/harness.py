"""Run contenders on workloads by rounds, each from the same state, and check what they loaded."""

import json
import os
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import api_server
import proxy
import psutil
import truth
from cache import Inputs
from check import CHANGED, FAILED, Expected, Verdict
from contenders.job import TABLE, BenchJob
from databases import Databases, connect
from lineup import Contender, ContenderFailed
from results import Measurement, Results, Timing
from workloads import Workload

Entry = tuple[Workload, Contender]


class Harness:
    def __init__(self, dsn: str, scratch: Path, repeats: int, once_over: float) -> None:
        """A peer runs only once if that takes longer than `once_over` seconds with start-up."""
        self.dsn, self.scratch, self.repeats, self._once_over = dsn, scratch, repeats, once_over
        self.db = connect(dsn)
        self.databases = Databases(self.db, dsn)
        self._postmaster = psutil.Process(self.db.info.backend_pid).parent()
        self._job_file = scratch / "job.json"
        os.environ["BENCH_JOB"] = str(self._job_file)

    def measure(
        self, inputs: Inputs, groups: Iterable[Sequence[Entry]], repeats: int | None = None
    ) -> Results:
        """The entries of a group alternate, so that a slow spell of the machine hits them all."""
        results: Results = defaultdict(Measurement)
        for group in groups:
            jobs = [
                (workload, who, *self._plan(workload, who, inputs))
                for workload, who in group
                if who.options is None or set(workload.options) <= set(who.options)
            ]
            for _ in range(self.repeats if repeats is None else repeats):
                for workload, who, job, expected in jobs:
                    result = results[workload.name, who.name]
                    result.peer = who.peer
                    if self._runs_again(result):
                        self.databases.reset(workload, _sized(inputs, workload))
                        self._record(workload, who, job, expected, result)
                jobs.reverse()  # So that no entry always follows the same other one.
        return results

    def idle_job(self) -> BenchJob:
        """For timing something that loads nothing."""
        folder = str(self.scratch / "run")
        return self.post(
            BenchJob("other", "none.csv", self.databases.run_dsn, {}, "", folder, False)
        )

    def post(self, job: BenchJob) -> BenchJob:
        shutil.rmtree(job.folder, ignore_errors=True)
        Path(job.folder).mkdir()
        self._job_file.write_text(json.dumps(asdict(job)))
        return job

    def _plan(
        self, workload: Workload, who: Contender, inputs: Inputs
    ) -> tuple[BenchJob, Expected]:
        """Everything that the cache keeps for an entry is made here, before any run."""
        inputs = _sized(inputs, workload)
        for file in truth.files_of(workload.setup).values():
            inputs.path(file)
        expected = self.databases.expected(workload, inputs)
        job = replace(
            self.idle_job(),
            kind=workload.kind,
            source=str(inputs.path(workload.file)),
            options=workload.options,
            columns=", ".join(map(" ".join, expected.types.items())),
        )
        if who.pre_encoded:
            job.options = {"encoded": str(self.databases.encoded(workload, inputs))}
        return job, expected

    def _runs_again(self, result: Measurement) -> bool:
        slow = result.peer and any(run.with_start_up > self._once_over for run in result.runs)
        return not slow and result.finding.mark != FAILED

    def _record(
        self,
        workload: Workload,
        who: Contender,
        job: BenchJob,
        expected: Expected,
        result: Measurement,
    ) -> None:
        job = replace(job, checked=not result.runs)
        indexes = _indexes(job)
        try:
            result.runs.append(self._run(workload, who, job))
        except ContenderFailed as failure:
            result.finding = Verdict(FAILED, _reason(str(failure)))
            if not who.peer:
                print(failure, file=sys.stderr)
        if result and job.checked:
            result.finding = _check_indexes(job, indexes) or _check_rows(job, who, expected)
        took = result.runs[-1] if result else ""
        print(f"{workload.name}, {who.name}: {took} {result.finding.mark}", file=sys.stderr)

    def _run(self, workload: Workload, who: Contender, job: BenchJob) -> Timing:
        who.prepare(job.dsn)
        if workload.earlier is not None:
            who.run(self.post(replace(job, options=workload.earlier)))
        if workload.kind != "api":
            _read_into_page_cache([Path(job.options["encoded"])] if who.pre_encoded else job.files)
        self.db.execute("checkpoint")
        with ExitStack() as stack:
            if workload.kind == "api":
                job = replace(job, source=stack.enter_context(api_server.serve(Path(job.source))))
            if link := workload.far and stack.enter_context(proxy.far_away(job.dsn)):
                job = replace(job, dsn=link.dsn)
            with self._server_work() as work:
                timing = who.run(self.post(job))
            return replace(timing, round_trips=link.round_trips if link else 0, **work)

    @contextmanager
    def _server_work(self) -> Iterator[dict[str, float]]:
        """Give a dictionary that afterwards holds what the block cost the server."""

        def totals() -> tuple[float, float]:
            (wal,) = self.db.execute("select pg_current_wal_insert_lsn() - '0/0'").fetchall()[0]
            times = self._postmaster.cpu_times()
            return float(wal) / 1e6, times.children_user + times.children_system

        work: dict[str, float] = {}
        running, (wal_before, cpu_before) = set(self._postmaster.children()), totals()
        yield work
        # A backend's CPU time is added to the postmaster's only once the backend has ended.
        psutil.wait_procs(set(self._postmaster.children()) - running, timeout=1)
        wal, cpu = totals()
        work.update(wal_megabytes=wal - wal_before, server_cpu=cpu - cpu_before)


def _sized(inputs: Inputs, workload: Workload) -> Inputs:
    return replace(inputs, scale=round(inputs.scale * workload.size, 9))


def _read_into_page_cache(files: list[Path]) -> None:
    for path in files:
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass


def _indexes(job: BenchJob) -> set[str]:
    query = "select pg_get_indexdef(indexrelid) from pg_index where indrelid = to_regclass(%s)"
    with connect(job.dsn) as db:
        return {definition for (definition,) in db.execute(query, [TABLE])}


def _check_indexes(job: BenchJob, before: set[str]) -> Verdict | None:
    after = _indexes(job)
    if lost := before - after:
        return Verdict(CHANGED, f"lost {', '.join(sorted(lost))}")
    if job.kind == "first_merge" and not any(each.startswith("CREATE UNIQUE") for each in after):
        return Verdict(CHANGED, "no unique index")
    return None


def _check_rows(job: BenchJob, who: Contender, expected: Expected) -> Verdict:
    with connect(job.dsn) as db:
        if job.kind == "frame_out":
            db.execute(f"truncate {TABLE}")
            truth.copy_parquet(db, TABLE, Path(job.folder, "frame.parquet"))
        return expected.compare(db, who.joined_tables if job.kind == "children" else TABLE)


def _reason(output: str) -> str:
    errors = re.findall(r"^[\w.]*(?:Error|Exception|errors\.\w+): (.+)", output, re.MULTILINE)
    return (errors or output.splitlines() or ["no output"])[-1][:160]
