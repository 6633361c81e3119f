"""Turn Airflow connections into what a load needs. Call these in tasks, never while parsing."""

from dataclasses import replace
from urllib.parse import urlsplit

from airflow.sdk import BaseHook
from airflow.sdk.exceptions import AirflowNotFoundException

from headrace.connections import Connection, variable_name
from headrace.errors import Refused
from headrace.sources import Files, Stream


def get_connection(conn_id: str) -> Connection:
    try:
        found = BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        raise Refused(
            f'There is no Airflow connection "{conn_id}".',
            "Add it under Admin > Connections, or to airflow_settings.yaml for local runs, "
            f"or set the environment variable {variable_name(conn_id)}.",
        ) from None
    return Connection(
        conn_id,
        conn_type=found.conn_type or "",
        host=found.host or "",
        port=found.port,
        schema=found.schema or "",
        login=found.login or "",
        password=found.password or "",
        extra=found.extra_dejson,
    )


def postgres_dsn(conn_id: str) -> str:
    """The connection as a libpq string, with extras such as sslmode."""
    connection = get_connection(conn_id)
    if connection.extra.get("iam"):
        from airflow.providers.postgres.hooks.postgres import PostgresHook

        hook = PostgresHook(conn_id)
        login, password, port = hook.get_iam_token(hook.connection)
        connection = replace(connection, login=login, password=password, port=port)
    return connection.postgres_dsn()


def file_source(path: str, conn_id: str | None = None) -> Files | Stream:
    """A path, pattern or URL, read with the connection's credentials if one is named."""
    scheme = urlsplit(path).scheme
    if not conn_id or scheme in ("", "file"):
        return Files([path])
    if scheme in ("http", "https"):
        from headrace.airflow.hook import RestHook

        return RestHook(conn_id).file(path)
    from airflow.sdk.io import get_fs

    get_connection(conn_id)  # Amazon's hook would fall back to the machine's own credentials.
    try:
        return Files([path], get_fs(scheme, conn_id))
    except (ValueError, ImportError) as error:
        raise Refused(
            f"Airflow cannot open {scheme}:// addresses: {error}",
            "Add the provider for that storage to requirements.txt.",
        ) from None
