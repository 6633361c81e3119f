"""What a pipeline file may say. Load options and API settings are declared elsewhere, once."""

import glob
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from headrace.connections import DEFAULT_POSTGRES
from headrace.rest.settings import Access, Name, Resource
from headrace.sources import Files
from headrace.validation import Strict


class AfterTables(Strict, frozen=True):
    """Run once each of these tables has been loaded since the last run."""

    tables: Annotated[list[Name], Meta(min_length=1)]


class Dag(Strict, frozen=True):
    schedule: Annotated[
        Name | AfterTables | None,
        Meta(description='A cron line, a preset such as "@hourly", or tables to wait for.'),
    ] = None
    description: Annotated[str, Meta(max_length=2000, description="Shown in Airflow.")] = ""
    tags: list[Annotated[str, Meta(min_length=1, max_length=100)]] = msgspec.field(
        default_factory=list
    )
    retries: Annotated[int, Meta(ge=0, description="More tries after an outage.")] = 2
    pool: Annotated[Name | None, Meta(description="The Airflow pool of its tasks.")] = None


class Target(Strict, frozen=True):
    table: Annotated[Name, Meta(description="`name` or `schema.name`.")]
    connection: Annotated[Name, Meta(description="A Postgres connection.")] = DEFAULT_POSTGRES


class FileSource(Strict, frozen=True):
    files: Annotated[Name, Meta(description="A path, a URL or a glob pattern.")]
    connection: Annotated[Name | None, Meta(description="The login for that storage.")] = None
    spread: Annotated[int, Meta(ge=1, description="The most tasks to share the files among.")] = 1


class Address(Strict, frozen=True):
    connection: Annotated[Name | None, Meta(description="An HTTP connection.")] = None
    url: Annotated[Name | None, Meta(description="The address, if there is no connection.")] = None

    def __post_init__(self) -> None:
        if self.connection and self.url:
            raise ValueError("`url` cannot stand beside `connection`, which has the address")
        if not self.connection and not self.url:
            raise ValueError("One of `connection`, `url` and `files` is needed")


class ApiSource(Strict, frozen=True):
    address: Address
    access: Access
    resource: Resource


class Pipeline(Strict, frozen=True):
    path: Path
    dag: Dag
    source: FileSource | ApiSource
    target: Target
    options: dict[str, Any]

    @property
    def root(self) -> Path:
        """Where relative paths start: the folder that holds `dags`, else the file's own."""
        path = self.path.absolute()
        return next((up.parent for up in path.parents if up.name == "dags"), path.parent)

    def files_under_root(self, source: FileSource) -> Files | None:
        """The files of a relative path, which stay the same files wherever the project lies."""
        if "://" in source.files or source.files.startswith(("/", "~")):
            return None
        return Files([f"{glob.escape(str(self.root))}/{source.files}"], root=self.root)

    def prepared(self, render: Callable[[Any], Any]) -> Self:
        """With templates filled in by `render`."""
        source = self.source
        if isinstance(source, FileSource):
            return replace(self, source=replace(source, files=render(source.files)))
        asked = {
            name: render(getattr(source.resource, name)) for name in ("path", "params", "body")
        }
        source = ApiSource(
            address=replace(source.address, url=render(source.address.url)),
            access=replace(source.access, headers=render(source.access.headers)),
            resource=replace(source.resource, **asked),
        )
        return replace(self, source=source)
