"""What every repaired operator does: name its tables, emit Assets, and fail fast on bad data."""

from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import BaseOperator, Context, get_current_context
from astro import settings
from astro.table import BaseTable

from headrace.airflow.task import fail_fast
from headrace.astro_sdk import tables
from headrace.astro_sdk.xcom import pack
from headrace.errors import UsageError

if TYPE_CHECKING:
    from headrace.astro_sdk.postgres import PostgresDatabase

TEMPORARY_TABLES = "temporary_tables"


class Repaired(BaseOperator):
    """Goes before the SDK's operator among the bases, and runs `work` in place of its `execute`."""

    target_field: ClassVar[str] = "output_table"
    # The SDK's lineage code reads XComs that only its own `execute` pushed.
    get_openlineage_facets_on_complete: Any = None

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.temporary: list[BaseTable] = []
        self.inlets = [_as_asset(each) for each in self.inlets]
        self.outlets = [_as_asset(each) for each in self.outlets]
        target = getattr(self, self.target_field, None)
        if isinstance(target, BaseTable) and not _is_templated(target):
            self.add_outlet(tables.in_schema(target, self.default_schema))

    @property
    def default_schema(self) -> str | None:
        return getattr(self, "schema", None)

    def work(self, context: Context) -> Any:
        raise NotImplementedError

    def execute(self, context: Context) -> Any:
        with fail_fast():
            return self.for_xcom(self.work(context))

    def for_xcom(self, result: Any) -> Any:
        return pack(result) if self.do_xcom_push else result

    def add_outlet(self, table: BaseTable) -> None:
        if settings.AUTO_ADD_INLETS_OUTLETS and not table.temp:
            asset = tables.asset_of(table)
            self.outlets = [*(each for each in self.outlets if each != asset), asset]

    def named(self, table: Any, role: str, conn_id: str = "") -> BaseTable:
        """The argument `role`, with a connection and, if it had none, its name in this run."""
        if not isinstance(table, BaseTable):
            raise UsageError(f"`{role}` must be a Table, not {type(table).__name__}.")
        name = self._temporary_name(table, role) if table.name == tables.UNNAMED else table.name
        named = tables.changed(table, name=name, conn_id=table.conn_id or conn_id)
        if self.default_schema:
            return tables.in_schema(named, self.default_schema)
        return named

    def find(self, table: Any, role: str, conn_id: str = "", search: bool = False) -> BaseTable:
        """As `named`, with the schema and spelling that the table has in Postgres."""
        named = self.named(table, role, conn_id)
        return database_of(named).locate(named, search)

    def target(self, table: Any, role: str, conn_id: str = "") -> BaseTable:
        """As `find`, for a table that is about to be written."""
        target = self.find(table, role, conn_id)
        self.add_outlet(target)  # A mapped task or a templated name is known only now.
        if target.temp:
            self.temporary = [*self.temporary, target]
            get_current_context()["ti"].xcom_push(TEMPORARY_TABLES, self.temporary)
        return target

    def _temporary_name(self, table: BaseTable, role: str) -> str:
        instance = get_current_context()["ti"]
        task_id, map_index = self.task_id, instance.map_index
        writers = [task for task in self.dag.tasks if getattr(task, "output_table", 0) is table]
        if role != self.target_field and len(writers) == 1:  # Another task's output, by object.
            task_id, role = writers[0].task_id, "output_table"
            map_index = map_index if writers[0].get_closest_mapped_task_group() else None
        index = -1 if map_index is None else map_index
        return tables.temporary_name(self.dag_id, instance.run_id, task_id, index, role)


def open_database(conn_id: str) -> "PostgresDatabase":
    from headrace.astro_sdk.postgres import PostgresDatabase  # Parsing needs no Postgres driver.

    return PostgresDatabase(conn_id)


def database_of(table: BaseTable) -> "PostgresDatabase":
    database = open_database(table.conn_id)
    database.require_database(table.metadata.database)
    return database


def _as_asset(entry: Any) -> Any:
    return tables.asset_of(entry) if isinstance(entry, BaseTable) else entry


def _is_templated(table: BaseTable) -> bool:
    return "{{" in table.name or "{%" in table.name
