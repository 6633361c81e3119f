"""Run contenders on workloads in turns, each from the same state, and check what they loaded."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import api_server
import proxy
import psycopg
import truth
from cache import HERE
from check import FAILED, Expected, Finding
from contenders.job import SCHEMA, TABLE, Job
from results import Result, Results, Run
from workloads import Workload

SLOW_SECONDS = 5  # A peer that takes longer, start-up included, runs once.
_MAXRSS_PER_MB = 1e6 if sys.platform == "darwin" else 1e6 / 1024


class Failure(Exception):
    """A contender did not finish its job."""


@dataclass(frozen=True)
class Contender:
    name: str
    run: Callable[[Job], Run]
    peer: bool = False
    pre_encoded: bool = False


def command(job: Job, *words: object, **environment: str) -> Run:
    """Run a program. One that answers as `Job.answer` does has its start-up told apart."""
    watch, log = Path(job.folder, "stopwatch.json"), Path(job.folder, "output.log")
    with log.open("w") as out:
        status = subprocess.call(
            [sys.executable, "-S", HERE / "stopwatch.py", watch, *map(str, words)],
            env={**os.environ, "no_proxy": "127.0.0.1", **environment},
            cwd=job.folder,
            stdout=out,
            stderr=subprocess.STDOUT,
        )
    if status:
        raise Failure(log.read_text())
    return answered(job, **json.loads(watch.read_text()))


def answered(job: Job, started: float, **figures: float) -> Run:
    if (answer := Path(job.folder, "answer.json")).exists():
        figures = json.loads(answer.read_text())
    ended = figures["ended"]
    seconds = ended - figures.get("began", started)
    return Run(seconds, ended - started, figures["maxrss"] / _MAXRSS_PER_MB)


def script(name: str, *arguments: object, python: object = sys.executable, **environment: str):
    """The `run` of a contender in contenders/."""
    path = HERE / "contenders" / name
    return lambda job: command(job, python, path, *arguments, **environment)


HEADRACE = Contender("Headrace", script("with_headrace.py"))
LIMIT = Contender("Limit", script("limit.py"), pre_encoded=True)


class Harness:
    def __init__(self, dsn: str, scratch: Path, repeats: int) -> None:
        self.dsn, self.scratch, self.repeats = dsn, scratch, repeats
        self.db = psycopg.connect(dsn, autocommit=True, prepare_threshold=None)
        self._job_file = scratch / "job.json"
        os.environ["BENCH_JOB"] = str(self._job_file)

    def measure(self, inputs: Path, heats: Iterable[Sequence[tuple[Workload, Contender]]]):
        """The entries of a heat take turns, so that a slow moment of the machine hits them all."""
        self.db.execute("drop schema if exists truth cascade; create schema truth")
        results: Results = defaultdict(Result)
        for heat in heats:
            expected = self._expect({workload for workload, _ in heat}, inputs)
            for _ in range(self.repeats):
                for workload, contender in heat:
                    result = results[workload.name, contender.name]
                    result.peer = contender.peer
                    if _has_another_turn(result):
                        self._turn(workload, contender, inputs, expected[workload.rows], result)
        return results

    def idle_job(self) -> Job:
        """For timing something that loads nothing."""
        return self.post(
            Job("other", "none.csv", self.dsn, {}, "", str(self.scratch / "run"), False)
        )

    def post(self, job: Job) -> Job:
        shutil.rmtree(job.folder, ignore_errors=True)
        Path(job.folder).mkdir()
        self._job_file.write_text(json.dumps(asdict(job)))
        return job

    def _expect(self, workloads: set[Workload], inputs: Path) -> dict[str, Expected]:
        for workload in workloads:
            for name in re.findall(r"truth\.(\w+)", f"{workload.rows} {workload.setup}"):
                truth.load(self.db, name, inputs)
        return {rows: Expected(self.db, rows) for rows in {each.rows for each in workloads}}

    def _turn(
        self, workload: Workload, who: Contender, inputs: Path, expected: Expected, result: Result
    ) -> None:
        job = replace(
            self.idle_job(),
            kind=workload.kind,
            source=str(inputs / workload.file),
            options=self._encode(workload) if who.pre_encoded else workload.options,
            columns=", ".join(map(" ".join, expected.types.items())),
            checked=not result.runs,
        )
        try:
            result.runs.append(self._run(workload, who, job))
        except Failure as failure:
            result.finding = Finding(FAILED, _reason(str(failure)))
            if not who.peer:
                print(failure, file=sys.stderr)
        if result and job.checked:
            result.finding = self._check(job, expected)
        took = f"{result.runs[-1].seconds:.2f} s " if result else ""
        print(f"{workload.name}, {who.name}: {took}{result.finding.mark}", file=sys.stderr)

    def _run(self, workload: Workload, who: Contender, job: Job) -> Run:
        self.db.execute(f"drop schema if exists {SCHEMA}, {SCHEMA}_staging cascade")
        self.db.execute(f"create schema {SCHEMA}; {workload.setup}")
        if workload.loaded_before:
            who.run(self.post(job))
        if workload.setup:
            self.db.execute(f"vacuum analyze {TABLE}")
        self.db.execute("checkpoint")
        with ExitStack() as stack:
            if workload.kind == "api":
                job.source = stack.enter_context(api_server.serve(Path(job.source)))
            if not workload.far:
                return who.run(self.post(job))
            link = stack.enter_context(proxy.far_away(self.dsn))
            run = who.run(self.post(replace(job, dsn=link.dsn)))
            return replace(run, round_trips=link.round_trips)

    def _encode(self, workload: Workload) -> dict[str, str]:
        path = self.scratch / f"{workload.name}.pgcopy"
        if not path.exists():
            statement = f"copy ({workload.rows}) to stdout (format binary)"
            with path.open("wb") as file, self.db.cursor().copy(statement) as copy:
                file.writelines(copy)
        return {"encoded": str(path)}

    def _check(self, job: Job, expected: Expected) -> Finding:
        if job.kind == "frame_out":
            self.db.execute(f"truncate {TABLE}")
            truth.copy_parquet(self.db, TABLE, Path(job.folder, "frame.parquet"))
        return expected.compare(TABLE)


def _has_another_turn(result: Result) -> bool:
    slow = result.peer and any(run.with_start_up > SLOW_SECONDS for run in result.runs)
    return not slow and result.finding.mark != FAILED


def _reason(output: str) -> str:
    errors = re.findall(r"^[\w.]*(?:Error|Exception|errors\.\w+): (.+)", output, re.MULTILINE)
    return (errors or output.splitlines() or ["no output"])[-1][:160]
