"""Find connections without Airflow: in its environment variables, else airflow_settings.yaml."""

import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import msgspec

from headrace.connections import Connection, variable_name
from headrace.errors import Refused
from headrace.local.project import Project


def find_connection(conn_id: str, root: Path) -> Connection:
    variable = variable_name(conn_id)
    text = os.environ.get(variable)
    if not text and (root / "airflow_settings.yaml").exists():
        text = Project(root).settings().as_environment().get(variable)
    if not text:
        raise Refused(
            f'There is no connection "{conn_id}".',
            f"Set the environment variable {variable}, such as to https://api.example.com, "
            "or add the connection to airflow_settings.yaml.",
        )
    try:
        fields = json.loads(text) if text.lstrip().startswith("{") else _uri_fields(text)
        if isinstance(extra := fields.get("extra"), str):
            fields["extra"] = json.loads(extra or "{}")
        given = {name: value for name, value in fields.items() if value is not None}
        return msgspec.convert({**given, "conn_id": conn_id}, Connection, strict=False)
    except (ValueError, msgspec.ValidationError):
        raise Refused(
            f'Connection "{conn_id}" is neither a valid URI nor valid JSON.',
            "In a URI, percent-encode the password's special characters.",
        ) from None


def _uri_fields(uri: str) -> dict[str, Any]:
    """Airflow's URI form, in which a second scheme may follow the connection's type."""
    conn_type, _, rest = uri.partition("://")
    if not rest and not uri.endswith("://"):
        raise ValueError("no scheme")
    has_protocol = rest.startswith(("http://", "https://"))
    parts = urlsplit(rest if has_protocol else uri)
    host = unquote(parts.netloc.rpartition("@")[2].removesuffix(f":{parts.port}"))
    if has_protocol:
        host = f"{parts.scheme}://{host}"
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    return {
        "conn_type": conn_type,
        "host": host,
        "port": parts.port,
        "schema": unquote(parts.path[1:]),
        "login": unquote(parts.username or ""),
        "password": unquote(parts.password or ""),
        "extra": query.get("__extra__", query),
    }
