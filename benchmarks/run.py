"""Measure Headrace's speed and memory. docs/benchmarks.md has the method."""

import argparse
import os
import platform
import re
import shlex
import shutil
import signal
import sys
import tempfile
from contextlib import closing
from datetime import date
from pathlib import Path

import against
import chart
import psutil
from cache import CACHE, HERE
from harness import Harness
from lineup import CONTENDERS, compile_package
from results import findings, paragraphs
from suites import entry_points, merges, options, page, parents, peers, shapes

import headrace
from headrace.local.postgres import temporary_server

# These list their workloads, so another commit can run them too.
COMPARABLE = {"peers": peers, "merges": merges, "shapes": shapes}
SUITES = COMPARABLE | {
    "entry-points": entry_points,
    "options": options,
    "page": page,
    "parents": parents,
}
DOCS = HERE.parent / "docs"
# Durability is Postgres's default. Autovacuum would work on one run's table during the next run.
SETTINGS = {"autovacuum": "off", "timezone": "UTC"}


def parse_arguments() -> argparse.Namespace:
    def names(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("--suite", choices=SUITES, default="peers")
    option("--seed", type=int, default=1)
    option("--scale", type=float, default=1.0, help="multiplies the row counts")
    option("--repeats", type=int, default=3, help="timed rounds; 0 only fills the cache")
    option(
        "--once-over",
        type=float,
        default=5,
        metavar="SECONDS",
        help="a peer that takes longer than this, with start-up, runs only once",
    )
    option("--only", type=names, metavar="A,B", help="a part of the suite; a wrong name lists all")
    option("--contenders", type=names, metavar="A,B", help=f"of {','.join(CONTENDERS)}")
    option("--against", metavar="COMMIT", help="compare with a commit instead of the peers")
    option("--no-round-trips", action="store_true", help="with --against, only take the times")
    option("--write-docs", action="store_true", help="put the results and the chart in docs/")
    args = parser.parse_args()
    if args.repeats < 0 or args.scale <= 0 or args.seed < 0:
        parser.error("--scale must be above 0, and --repeats and --seed 0 or more")
    if (args.against or not args.repeats) and args.suite not in COMPARABLE:
        parser.error(f"--against and --repeats 0 need one of the suites {', '.join(COMPARABLE)}")
    if args.write_docs and (args.against or not args.repeats):
        parser.error("--write-docs goes with neither --against nor --repeats 0")
    for flag, known in [("only", SUITES[args.suite].NAMES), ("contenders", CONTENDERS)]:
        chosen = getattr(args, flag) or list(known)
        if set(chosen) - set(known):
            parser.error(f"--{flag} takes some of: {','.join(known)}")
        setattr(args, flag, chosen)
    return args


def describe(postgres: str) -> str:
    arguments = shlex.join(word for word in sys.argv[1:] if word != "--write-docs")
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return (
        f'Measured on {date.today()} with `make bench ARGS="{arguments}"`.\n'
        f"{os.cpu_count()} cores ({model[1] if model else platform.machine()}), "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}, Postgres {postgres}."
    )


def write_docs(suite: str, text: str) -> None:
    """Replace the suite's section of the page, or add one at the end."""
    page = DOCS / "benchmarks.md"
    start, end = f"<!-- {suite}: written by make bench -->", f"<!-- end of {suite} -->"
    before, found, rest = page.read_text().partition(start)
    after = rest.split(end)[1] if found else "\n"
    page.write_text(f"{before.rstrip()}\n\n{start}\n\n{text}\n\n{end}{after}")


def main() -> None:
    args = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers stop.
    CACHE.mkdir(parents=True, exist_ok=True)
    compile_package(Path(headrace.__file__).parent)
    # Not in /tmp, which may be held in memory.
    with tempfile.TemporaryDirectory(prefix="run-", dir=CACHE) as folder:
        scratch, suite = Path(folder), SUITES[args.suite]
        with temporary_server(scratch / "postgres", SETTINGS) as server:
            harness = Harness(server.dsn(), scratch, args.repeats, args.once_over)
            with closing(harness.db):
                version = harness.db.info.parameter_status("server_version").split()[0]
                if args.against:
                    tables, results = against.run(harness, args, suite.chosen(args))
                else:
                    tables, results = suite.run(harness, args)
        text = paragraphs(tables, describe(version))
        print(paragraphs(text, findings(results)))
        if any(result.finding.mark and not result.peer for result in results.values()):
            sys.exit("Headrace or a baseline failed, or loaded wrong values or types.")
        if args.write_docs:
            write_docs(args.suite, text)
            if (drawing := scratch / chart.FILE).exists():
                shutil.copy(drawing, DOCS / "images")


if __name__ == "__main__":
    main()
