"""Turn a template into a response. Jinja escapes every value; the policy header backs it up."""

import secrets
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from headrace.airflow.page.access import connection_ids
from headrace.airflow.page.charts import chart
from headrace.postgres.history import Load

PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_POLICY = (
    "default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'self'"
)


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    nonce = secrets.token_urlsafe()
    reader = getattr(request.state, "reader", None)
    html = _templates.get_template(template).render(
        values,
        nonce=nonce,
        reader=reader,
        connections=connection_ids() if reader else [],
        link=partial(link, conn=reader and reader.conn_id),
    )
    return HTMLResponse(html, status, {**PRIVATE, "Content-Security-Policy": _POLICY.format(nonce)})


def link(page: str, /, **query: object) -> str:
    """All pages lie side by side, so a relative address holds behind any proxy."""
    return f"./{page}?" + urlencode({k: v for k, v in query.items() if v is not None})


def task_link(load: Load) -> str:
    dag, run, task = (quote(p or "", safe="") for p in (load.dag_id, load.run_id, load.task_id))
    mapped = "" if load.map_index in (None, -1) else f"/mapped/{load.map_index}"
    return f"../dags/{dag}/runs/{run}/tasks/{task}{mapped}"


def state(load: Load) -> str:
    return "rejected" if load.status == "loaded" and load.rows_rejected else load.status


def ago(moment: datetime) -> str:
    minutes = int((datetime.now(UTC) - moment).total_seconds() / 60)
    if minutes < 1:
        return "just now"
    if minutes < 60:
        return f"{minutes} min ago"
    return f"{minutes // 60} h ago" if minutes < 48 * 60 else f"{minutes // (24 * 60)} days ago"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.3g} min" if seconds < 7200 else f"{seconds / 3600:.3g} h"


def compact(number: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:.3g}{suffix}"
    return f"{number:.3g}"


_templates = Environment(
    loader=PackageLoader("headrace.airflow.page"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(ago=ago, duration=duration, compact=compact, number="{:,}".format)
_templates.globals.update(chart=chart, state=state, task_link=task_link)
