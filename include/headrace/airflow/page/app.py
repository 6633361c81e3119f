"""The page's routes. Each one needs a login, and reads only the loads that its reader may see."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from tempfile import TemporaryFile
from typing import Annotated, Literal

from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from starlette.background import BackgroundTask

from headrace.airflow.connections import postgres_dsn
from headrace.airflow.page import summaries
from headrace.airflow.page.access import CurrentReader, Reader, identify
from headrace.airflow.page.render import PRIVATE, render
from headrace.errors import HeadraceError
from headrace.postgres import history, ledger
from headrace.postgres.connection import Connection
from headrace.postgres.history import Load, Selection
from headrace.spreadsheet import csv_line, holds_formula

PAGE_SIZE = 50
ROW_WIDTH = 2000
Show = Literal["failed", "rejected"] | None
Page = Annotated[int, Query(ge=1, le=10**9)]

log = logging.getLogger(__name__)
# FastAPI's own documentation routes would skip the login, so they are turned off.
app = FastAPI(dependencies=[Depends(identify)], openapi_url=None)


class NoLedger(Exception):
    """Nothing has been loaded into this database yet."""


@app.get("/")
def tables(request: Request, reader: CurrentReader, q: str = "", page: Page = 1) -> Response:
    with _ledger(reader) as connection:
        if not history.loads(connection, reader.visible, 1):
            raise NoLedger
        offset = (page - 1) * PAGE_SIZE
        overview = summaries.overview(connection, reader.visible, q.strip(), PAGE_SIZE, offset)
        day = summaries.last_day(connection, reader.visible)
    more = overview.count > page * PAGE_SIZE
    return render(request, "tables.html", overview=overview, day=day, q=q, page=page, more=more)


@app.get("/loads")
def loads(
    request: Request,
    reader: CurrentReader,
    dag: str | None = None,
    run: str | None = None,
    show: Show = None,
    before: int | None = None,
) -> Response:
    with _ledger(reader) as connection:
        listing = _listing(
            connection, reader.visible.narrowed(dag_id=dag, run_id=run), show, before
        )
    return render(request, "loads.html", dag=dag, run=run, listing=listing)


@app.get("/table")
def table(
    request: Request,
    reader: CurrentReader,
    schema: str,
    name: str,
    per: summaries.Per = "load",
    show: Show = None,
    before: int | None = None,
) -> Response:
    selection = reader.visible.narrowed(table_schema=schema, table_name=name)
    with _ledger(reader) as connection:
        if not (found := summaries.overview(connection, selection).tables):
            raise HTTPException(404, "There are no loads into that table that you may see.")
        changed = selection.narrowed(status="loaded", with_schema_changes=True)
        return render(
            request,
            "table.html",
            table=found[0],
            per=per,
            periods=summaries.periods(connection, selection, per),
            changes=history.loads(connection, changed, PAGE_SIZE),
            listing=_listing(connection, selection, show, before),
        )


@app.get("/load")
def load(request: Request, reader: CurrentReader, id: int, page: Page = 1) -> Response:
    with _ledger(reader) as connection:
        found = _find(connection, reader, id)
        offset = (page - 1) * PAGE_SIZE
        return render(
            request,
            "load.html",
            load=found,
            rejects=history.rejects(connection, found, PAGE_SIZE, offset, ROW_WIDTH + 1),
            width=ROW_WIDTH,
            columns=summaries.rejects_by_column(connection, found),
            headers=history.reject_headers(connection, found),
            page=page,
            more=found.rows_rejected > page * PAGE_SIZE,
        )


@app.get("/reasons")
def reasons(reader: CurrentReader, id: int) -> Response:
    """Every rejected row with its line and reason, for a spreadsheet."""
    with _ledger(reader) as connection:
        rejects = history.rejects(connection, _find(connection, reader, id))
        rows = ((r.source, r.line, r.column_name, r.reason, r.record) for r in rejects)
        lines = map(csv_line, chain([("source", "line", "column", "reason", "row")], rows))
        return _download(f"load-{id}-reasons.csv", chain(["\ufeff"], lines))  # Excel needs a BOM.


@app.get("/rows")
def rows(reader: CurrentReader, id: int, part: Page = 1) -> Response:
    """The rejected rows under one header, exactly as the source had them."""
    with _ledger(reader) as connection:
        found = _find(connection, reader, id)
        headers = history.reject_headers(connection, found)
        if part > len(headers):
            raise HTTPException(404, "This load has no such rejected rows.")
        header = headers[part - 1]
        lines = history.original_lines(connection, found, header)
        if header is None:
            return _download(f"load-{id}-rows-{part}.ndjson", lines)
        return _download(f"load-{id}-rows-{part}.csv", (_harmless(line, id) for line in lines))


@app.exception_handler(NoLedger)
def no_loads(request: Request, error: NoLedger) -> Response:
    return render(request, "empty.html")


@app.exception_handler(HTTPException)
def refusal(request: Request, error: HTTPException) -> Response:
    return render(request, "problem.html", error.status_code, error=error)


@app.exception_handler(RequestValidationError)
def bad_address(request: Request, error: RequestValidationError) -> Response:
    return refusal(request, HTTPException(404, "Part of this address is missing or mistyped."))


@contextmanager
def _ledger(reader: Reader) -> Iterator[Connection]:
    try:
        with history.reading(postgres_dsn(reader.conn_id)) as connection:
            connection.execute("set local statement_timeout = '30s'; set local jit = off")
            if not ledger.exists(connection):
                raise NoLedger
            yield connection
    except HeadraceError as error:
        log.warning("The Loads page could not read %s: %s", reader.conn_id, error)
        # The cause can name the database's host and login.
        cause = str(error) if reader.may_read_connection else "The API server's log says why."
        raise HTTPException(503, cause) from None


def _find(connection: Connection, reader: Reader, load_id: int) -> Load:
    if found := history.loads(connection, reader.visible.narrowed(id=load_id)):
        return found[0]
    raise HTTPException(404, "There is no such load that you may see. It may have been pruned.")


def _listing(
    connection: Connection, selection: Selection, show: Show, before: int | None
) -> dict[str, object]:
    if show == "failed":
        selection = selection.narrowed(status="failed")
    elif show == "rejected":
        selection = selection.narrowed(status="loaded", with_rejects=True)
    found = history.loads(connection, selection.narrowed(before=before), PAGE_SIZE + 1)
    more = len(found) > PAGE_SIZE
    return {"loads": found[:PAGE_SIZE], "more": more, "show": show, "before": before}


def _harmless(line: str, load_id: int) -> str:
    if holds_formula(line):
        raise HTTPException(
            409,
            "A rejected row has a cell that a spreadsheet would run as a formula, and escaping it "
            "would change its value.\nDownload the reasons instead, or write the exact rows to a "
            f"text file with: headrace history {load_id} --write-rejects rows.txt",
        )
    return line


def _download(name: str, lines: Iterable[str]) -> Response:
    """Spooled to disk, so that neither memory nor a transaction waits for a slow browser."""
    spool = TemporaryFile()  # noqa: SIM115
    try:
        spool.writelines(line.encode() for line in lines)
    except BaseException:
        spool.close()
        raise
    spool.seek(0)
    return StreamingResponse(
        iter(lambda: spool.read(1 << 16), b""),
        media_type="text/csv" if name.endswith(".csv") else "application/x-ndjson",
        headers={**PRIVATE, "Content-Disposition": f'attachment; filename="{name}"'},
        background=BackgroundTask(spool.close),
    )
