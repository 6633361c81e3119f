"""Create the ledger, tell its format, and migrate an older one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files

import psycopg

from headrace.errors import Refused
from headrace.postgres.connection import Connection
from headrace.postgres.ledger import contents
from headrace.postgres.transaction import LoadTransaction

FORMAT = 3

_LOCK_TIMEOUT_SECONDS = 60
# A plain query would fail where there is no ledger, and asking first would cost a round trip.
_VERSION = """
    do $$ begin
        if exists (select from pg_class join pg_namespace n on n.oid = relnamespace
                   where (nspname, relname) = ('headrace', 'format')) then
            perform set_config('headrace.format', version::text, true) from headrace.format;
        end if;
    end $$;
    select nullif(current_setting('headrace.format', true), '')::int
"""
_LEDGER_NAMES = re.compile(
    r"\b(?:headrace|format|loads|rejects|tables|files|cursors"
    r"|source_columns|deleted_keys|row_columns)\b"
)


def exists(connection: Connection) -> bool:
    """Whether there is a ledger, whose loads and rejects can be read in any format we know."""
    return version_of(connection) is not None


def version_of(connection: Connection) -> int | None:
    with using_the_ledger(connection):
        version: int | None = connection.execute(_VERSION).set_result(-1).fetchall()[0][0]
    if version and version > FORMAT:
        raise Refused(
            f"The ledger has format {version}, and this Headrace knows up to {FORMAT}.",
            "Upgrade Headrace.",
        )
    return version


def create_or_migrate(connection: Connection) -> None:
    """This has a transaction of its own, so that even a first load's failure can be recorded."""
    with LoadTransaction(connection, _LOCK_TIMEOUT_SECONDS) as transaction:
        bring_up_to_date(transaction)
        transaction.commit()


def bring_up_to_date(transaction: LoadTransaction) -> None:
    # Of several loads that start at once, the first does the work and the others find it done.
    transaction.lock_names(["ledger"])
    connection = transaction.flushed_connection()
    version = version_of(connection)
    if version is None:
        with _asking_for(connection, "create", "GRANT CREATE ON DATABASE {database} TO {role};"):
            transaction.run(*map(_script, ("loads.sql", "state.sql", "row_columns.sql")))
    elif version < FORMAT:
        steps = [_script("row_columns.sql"), _script("from_format_2.sql")]
        if version == 1:
            first, rest = _script("from_format_1.sql").split("-- state.sql is run here.")
            steps = [first, _script("state.sql"), rest, contents.RECORD_FOR_ALL_TABLES, *steps]
        try:
            transaction.run(*steps)
        except psycopg.errors.InsufficientPrivilege:
            raise Refused(
                f"The ledger has format {version}, and this role may not migrate it.",
                "Ask the owner of the schema headrace to run: headrace migrate --to DSN",
            ) from None


def _script(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


@contextmanager
def using_the_ledger(connection: Connection) -> Iterator[None]:
    """Turn a lack of rights on the ledger's tables into the GRANT that cures it."""
    grant = (
        "GRANT USAGE ON SCHEMA headrace TO {role}; "
        "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA headrace TO {role};"
    )
    with _asking_for(connection, "use", grant):
        yield


@contextmanager
def _asking_for(connection: Connection, action: str, grant: str) -> Iterator[None]:
    try:
        yield
    except psycopg.errors.InsufficientPrivilege as error:
        # A statement about the user's own table may have travelled with ours.
        if action == "use" and not _LEDGER_NAMES.search(error.diag.message_primary or ""):
            raise
        with suppress(psycopg.ProgrammingError):  # A reader's own block rolls back when it ends.
            connection.rollback()
        role, database = connection.info.user, connection.info.dbname
        with suppress(psycopg.Error):  # The login may be acting as another role.
            (role,) = connection.execute("select current_user").fetchall()[0]
        role, database = (psycopg.sql.Identifier(name).as_string() for name in (role, database))
        raise Refused(
            f"The role {role} may not {action} the ledger.",
            f"Ask for: {grant.format(role=role, database=database)}\n"
            "Or turn `ledger` off, and a file can then be loaded twice.",
        ) from None
