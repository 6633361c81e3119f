"""Who takes part in a benchmark, and how each one is started."""

import compileall
import json
import os
import subprocess
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import cache
from cache import HERE
from contenders.job import CHILD_TABLE, TABLE, BenchJob
from results import Timing

import headrace
from headrace.local import programs
from headrace.options import Options

_MAXRSS_PER_MB = 1e6 if sys.platform == "darwin" else 1e6 / 1024


class ContenderFailed(Exception):
    """A contender did not finish its job."""


@dataclass(frozen=True, eq=False)
class Contender:
    name: str
    run: Callable[[BenchJob], Timing]
    peer: bool = False
    pre_encoded: bool = False
    # Called with the URL of each new database, off the clock.
    prepare: Callable[[str], object] = lambda dsn: None
    # The load options that this version of Headrace has. Others have no such limit.
    options: Collection[str] | None = None
    # Its parent and child tables as one, with each child's `position` counted from 1.
    joined_tables: str = f"(select * from {TABLE} full join {CHILD_TABLE} on parent_id = id) j"


def command(job: BenchJob, *words: object, **environment: str) -> Timing:
    """Run a program. One that answers as `BenchJob.answer` does has its start-up told apart."""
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
        raise ContenderFailed(log.read_text())
    return answered(job, **json.loads(watch.read_text()))


def answered(job: BenchJob, started: float, cpu: float = 0, **figures: float) -> Timing:
    if (answer := Path(job.folder, "answer.json")).exists():
        figures = json.loads(answer.read_text())
    ended = figures["ended"]
    seconds = ended - figures.get("began", started)
    return Timing(seconds, ended - started, figures["maxrss"] / _MAXRSS_PER_MB, client_cpu=cpu)


def script(name: str, *arguments: object, python: object = sys.executable, **environment: str):
    """The `run` of a contender in contenders/."""
    return lambda job: command(job, python, HERE / "contenders" / name, *arguments, **environment)


def create_ledger(dsn: str) -> None:
    """Only the first load into a database creates the ledger, so that is not timed."""
    headrace.load([{"n": 1}], "first_load", dsn)


def _command_line(job: BenchJob) -> Timing:
    words = ["load", job.source, "--table", TABLE]
    for name, value in job.options.items():
        flag = f"--{name.replace('_', '-')}"
        for each in value if isinstance(value, list) else [value]:
            spelled = json.dumps(each) if isinstance(each, dict) else each
            words += [flag] if each is True else [flag, spelled]
    return command(job, Path(sys.executable).with_name("headrace"), *words, HEADRACE_DSN=job.dsn)


HEADRACE = Contender(
    "Headrace", script("with_headrace.py"), prepare=create_ledger, options=Options.__struct_fields__
)
COMMAND = Contender("`headrace load`", _command_line, prepare=create_ledger)
LIMIT = Contender("Limit", script("limit.py"), pre_encoded=True)


def compile_package(folder: Path) -> None:
    """Like the peers, Headrace must not compile its modules on the clock."""
    compileall.compile_dir(folder, quiet=1)


def other_commit(revision: str) -> Contender:
    folder = cache.checkout(revision)
    compile_package(folder)
    environment = {"PYTHONPATH": str(folder)}

    def python(code: str, *arguments: str) -> str:
        words = [sys.executable, "-c", code, *arguments]
        return subprocess.check_output(words, env=os.environ | environment, text=True)

    first_load = "import sys, headrace; headrace.load([{'n': 1}], 'first_load', sys.argv[1])"
    options = "from headrace.options import Options; print(*Options.__struct_fields__)"
    return Contender(
        revision,
        script("with_headrace.py", **environment),
        prepare=lambda dsn: python(first_load, dsn),
        options=python(options).split(),
    )


def _psql(job: BenchJob) -> Timing:
    psql = [programs.find() / "psql", job.dsn, "-X", "--single-transaction", "-vON_ERROR_STOP=1"]
    create = f"create table {TABLE} ({job.columns})"
    return command(job, *psql, "-c", create, "-c", rf"\copy {TABLE} from '{job.source}' csv header")


def _peer_script(tool: str, *arguments: object, **environment: str) -> Callable[[BenchJob], Timing]:
    return script(f"with_{tool}.py", *arguments, python=cache.peer_python(tool), **environment)


def _dlt(name: str, file_format: str) -> Contender:
    run = _peer_script(
        "dlt",
        file_format,
        RUNTIME__DLTHUB_TELEMETRY="false",
        DLT_DATA_DIR=".",
        DATA_WRITER__DISABLE_COMPRESSION="true",
    )
    joined = f"""(select t.*, sku, quantity, price, _dlt_list_idx + 1 as position
        from {TABLE} t full join {CHILD_TABLE} on _dlt_parent_id = t._dlt_id) j"""
    return Contender(name, run, peer=True, joined_tables=joined)


def _sdk() -> Contender:
    run = _peer_script(
        "sdk",
        AIRFLOW_HOME=str(cache.CACHE / "environments" / "sdk-home"),
        AIRFLOW__CORE__ENABLE_XCOM_PICKLING="true",
        AIRFLOW__OPENLINEAGE__DISABLED="true",
    )
    return Contender("Astro SDK", run, peer=True)


# By their names for --contenders. A peer's environment is installed when it is first asked for.
CONTENDERS: dict[str, Callable[[], Contender]] = {
    "headrace": lambda: HEADRACE,
    "limit": lambda: LIMIT,
    "psql": lambda: Contender("psql", _psql),
    "duckdb": lambda: Contender("DuckDB", _peer_script("duckdb", 20_480), peer=True),
    "duckdb-whole": lambda: Contender("DuckDB, whole file", _peer_script("duckdb", -1), peer=True),
    "adbc": lambda: Contender("pyarrow + ADBC", _peer_script("adbc"), peer=True),
    "dlt": lambda: _dlt("dlt, CSV", "csv"),
    "dlt-parquet": lambda: _dlt("dlt, Parquet", "parquet"),
    "sdk": _sdk,
}
