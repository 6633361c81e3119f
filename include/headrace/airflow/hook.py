"""The REST source as an Airflow hook."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Self

from airflow.providers.http.hooks.http import HttpHook

from headrace.airflow.connections import get_connection
from headrace.rest.client import Client
from headrace.rest.feed import RestFeed
from headrace.rest.server import Server, base_url
from headrace.rest.settings import Access, Resource
from headrace.sources import Stream
from headrace.validation import convert

Params = Mapping[str, Any] | None


class RestHook(HttpHook):
    """An HttpHook with logins, retries, a rate limit and pagination.

    `access` takes the fields of `Access`, and each method's `resource` those of `Resource`.
    All calls on one hook share its session and its rate limit.
    """

    def __init__(self, http_conn_id: str = HttpHook.default_conn_name, **access: Any) -> None:
        super().__init__(method="GET", http_conn_id=http_conn_id)
        self.access = convert(access, Access)

    def _set_base_url(self, connection: Any) -> None:
        self.base_url = base_url(get_connection(self.http_conn_id))
        self._base_url_initialized = True

    def server(self) -> Server:
        return Server.of(get_connection(self.http_conn_id), self.get_conn())

    @cached_property
    def client(self) -> Client:
        return Client(self.server(), self.access)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if client := self.__dict__.pop("client", None):
            client.close()

    def feed(self, endpoint: str = "", params: Params = None, **resource: Any) -> RestFeed:
        """Every page, as a source for `run_load`."""
        settings = {"path": endpoint, "params": params or {}, **resource}
        return RestFeed(self.client, convert(settings, Resource))

    def get_records(
        self, endpoint: str = "", params: Params = None, **resource: Any
    ) -> Iterator[Any]:
        """The records of every page. Only the end of the iteration proves that none is missing."""
        return self.feed(endpoint, params, **resource).records()

    def get_json(self, endpoint: str = "", params: Params = None, **resource: Any) -> Any:
        """One response, which must be whole JSON and report no error."""
        return self.feed(endpoint, params, **resource).document()

    def get_bytes(self, endpoint: str = "", params: Params = None, **resource: Any) -> bytes:
        """The body of one successful response, unparsed."""
        return self.feed(endpoint, params, **resource).content()

    def file(self, endpoint: str) -> Stream:
        """A file on the server, as a source for `run_load`."""
        return self.client.file(endpoint)
