"""Load a JSON API into a table, in one task."""

from collections.abc import Sequence
from typing import Any

from airflow.sdk import BaseOperator, Context

from headrace.airflow.assets import TableName, table_asset
from headrace.airflow.task import fail_fast, may_have_changed, run_load, skip_unless
from headrace.connections import DEFAULT_POSTGRES
from headrace.options import Options
from headrace.rest.settings import Access, Resource, split_access
from headrace.validation import convert

Settings = dict[str, Any] | None


class RestToPostgresOperator(BaseOperator):
    """Load every page of an endpoint in one transaction, and emit the table's Asset.

    The arguments are named as in a YAML pipeline, but for `endpoint` (its `path`) and `parameters`
    (its `params`, a name that Airflow has taken). `api_options` holds any other API setting and
    `load_options` any other load option. The task returns the load's row counts.
    """

    template_fields: Sequence[str] = ("endpoint", "parameters", "body")
    template_fields_renderers = {"parameters": "json", "body": "json"}  # noqa: RUF012

    def __init__(
        self,
        *,
        http_conn_id: str,
        table: TableName,
        endpoint: str = "",
        parameters: Settings = None,
        body: Settings = None,
        auth: Settings = None,
        records: str | None = None,
        pagination: Settings = None,
        incremental: Settings = None,
        api_options: Settings = None,
        postgres_conn_id: str = DEFAULT_POSTGRES,
        mode: str = "append",
        key: str | Sequence[str] = (),
        load_options: Settings = None,
        skip_if_unchanged: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.http_conn_id = http_conn_id
        self.table = table
        self.endpoint = endpoint
        self.parameters = parameters
        self.body = body
        self.postgres_conn_id = postgres_conn_id
        self.skip_if_unchanged = skip_if_unchanged
        self._access, self._resource = split_access(
            {
                "method": "GET" if body is None else "POST",
                "auth": auth,
                "records": records,
                "pagination": pagination,
                "incremental": incremental,
                **(api_options or {}),
            }
        )
        self._options = {"mode": mode, "key": key, **(load_options or {})}
        # A mistake shows when the DAG is parsed, not when it first runs.
        convert(self._access, Access)
        convert(self._resource, Resource, also=Access.__struct_fields__)
        Options.parse(self._options)
        if (asset := table_asset(table)) not in self.outlets:
            self.outlets = [*self.outlets, asset]

    def execute(self, context: Context) -> dict[str, int]:
        from headrace.airflow.hook import RestHook

        with fail_fast(), RestHook(self.http_conn_id, **self._access) as hook:
            resource = {"body": self.body, **self._resource}
            feed = hook.feed(self.endpoint, self.parameters, **resource)
            report = run_load(feed, self.table, self.postgres_conn_id, context, **self._options)
        if self.skip_if_unchanged:
            skip_unless(may_have_changed(report, context))
        return report.counts
