"""The tasks of a YAML pipeline. What only a running task needs is imported when it runs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

from airflow.sdk import Context, get_current_context, task
from airflow.sdk.configuration import conf
from airflow.sdk.exceptions import AirflowSkipException

from headrace.airflow.assets import table_asset
from headrace.airflow.connections import file_source
from headrace.airflow.task import announce, fail_fast, may_have_changed, run_load, skip_unless
from headrace.pipeline.model import FileSource, Pipeline
from headrace.report import Report
from headrace.sources import Feed, Files, Stream


def add_load(pipeline: Pipeline) -> None:
    @task(outlets=[table_asset(pipeline.target.table)], multiple_outputs=False)
    def load() -> dict[str, int]:
        context = get_current_context()
        with _source(pipeline, context) as source:
            if isinstance(source, Files):
                _list_or_skip(pipeline, source)
            report = _load(pipeline, source, context)
        skip_unless(may_have_changed(report, context))
        return report.counts

    load()


def add_spread_load(pipeline: Pipeline) -> None:
    """List the files once, load each share in a task of its own, then emit the Asset once."""
    assert isinstance(pipeline.source, FileSource)
    spread = pipeline.source.spread

    @task
    def list_files() -> list[list[str]]:
        with _source(pipeline, get_current_context()) as source:
            if not isinstance(source, Files):
                return [[]]
            locations = _list_or_skip(pipeline, source)
        if source.root:  # Another worker may have the project at another path.
            locations = [location.removeprefix(f"{source.root}/") for location in locations]
        shares = min(spread, len(locations), conf.getint("core", "max_map_length"))
        return [locations[first::shares] for first in range(shares)]

    @task(multiple_outputs=False)
    def load(share: list[str]) -> dict[str, int]:
        context = get_current_context()
        with _source(pipeline, context) as source:
            if isinstance(source, Files):
                paths = [str(source.root / path) for path in share] if source.root else share
                source = replace(source, patterns=paths)
            report = _load(pipeline, source, context)
        skip_unless(may_have_changed(report, context))
        return report.counts

    @task(outlets=[table_asset(pipeline.target.table)], trigger_rule="none_failed_min_one_success")
    def finish(shares: Sequence[dict[str, int]]) -> None:
        totals: Counter[str] = Counter()
        for counts in shares:
            totals.update(counts)
        announce(pipeline.target.table, dict(totals), get_current_context())

    finish(load.expand(share=list_files()))  # type: ignore[arg-type]


def _list_or_skip(pipeline: Pipeline, files: Files) -> list[str]:
    from headrace.pipeline.watch import arrived, no_files_yet

    if locations := arrived(pipeline, files):
        return locations
    raise AirflowSkipException(no_files_yet(files))


def _load(pipeline: Pipeline, source: Files | Stream | Feed, context: Context) -> Report:
    options: dict[str, Any] = dict(pipeline.options)
    if context["params"]["again"]:
        options["again"] = True
    return run_load(source, pipeline.target.table, pipeline.target.connection, context, **options)


@contextmanager
def _source(pipeline: Pipeline, context: Context) -> Iterator[Files | Stream | Feed]:
    from headrace.airflow.hook import RestHook
    from headrace.rest.client import Client
    from headrace.rest.feed import RestFeed
    from headrace.rest.server import Server

    pipeline = pipeline.prepared(lambda value: context["task"].render_template(value, context))
    source = pipeline.source
    with fail_fast():
        if isinstance(source, FileSource):
            yield pipeline.files_under_root(source) or file_source(source.files, source.connection)
            return
        conn_id, url = source.address.connection, str(source.address.url)
        server = RestHook(conn_id).server() if conn_id else Server.at(url)
        with closing(Client(server, source.access)) as client:
            yield RestFeed(client, source.resource)
