"""A named server and its login, in the shape that Airflow gives connections."""

from dataclasses import dataclass, field
from typing import Any

from headrace.errors import Refused

DEFAULT_POSTGRES = "postgres_default"

# Extras that steer Airflow's PostgresHook and mean nothing to libpq.
_HOOK_EXTRAS = {
    "aws_conn_id",
    "azure_conn_id",
    "cursor",
    "iam",
    "sqlalchemy_query",
    "sqlalchemy_scheme",
}


@dataclass(frozen=True)
class Connection:
    conn_id: str
    conn_type: str = ""
    host: str = ""
    port: int | None = None
    schema: str = ""
    login: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    extra: dict[str, Any] = field(default_factory=dict, repr=False)

    def postgres_dsn(self) -> str:
        from psycopg import ProgrammingError
        from psycopg.conninfo import make_conninfo

        if self.conn_type not in ("postgres", "postgresql", ""):
            raise Refused(
                f'Connection "{self.conn_id}" is of type {self.conn_type}, '
                "and Headrace works with Postgres only.",
                "Name a connection of type postgres.",
            )
        fields = {
            "host": self.host,
            "port": self.port,
            "dbname": self.schema,
            "user": self.login,
            "password": self.password,
        }
        settings = {name: value for name, value in fields.items() if value}
        settings |= {name: value for name, value in self.extra.items() if name not in _HOOK_EXTRAS}
        try:
            return make_conninfo("", **settings)
        except ProgrammingError as error:
            raise Refused(
                f'Connection "{self.conn_id}" has an {str(error).strip()}.',
                "Its extras must be libpq settings, such as sslmode.",
            ) from None


def variable_name(conn_id: str) -> str:
    """The environment variable that defines a connection, with or without Airflow."""
    return f"AIRFLOW_CONN_{conn_id.upper()}"
