"""Send one request: credentials, redirects, retries, and errors that name it."""

import io
import logging
import ssl
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from email.message import Message
from typing import IO
from urllib.parse import urljoin

import requests
import tenacity

from headrace.errors import HeadraceError, Refused, Unavailable, quoted
from headrace.rest import pace
from headrace.rest.auth import Signer, Tokens, signer, with_headers
from headrace.rest.request import Request, decode_exactly, join, origin
from headrace.rest.secrets import Secrets
from headrace.rest.server import Server
from headrace.rest.settings import Access
from headrace.sources import Stream

log = logging.getLogger(__name__)

LARGEST_RESPONSE = 512 * 2**20
_MOST_REDIRECTS = 10
_CHUNK = 2**18


@dataclass(frozen=True, repr=False)
class Response:
    url: str
    status: int
    headers: Mapping[str, str]
    next_link: str | None
    body: bytes

    @property
    def charset(self) -> str:
        message = Message()
        message["Content-Type"] = self.headers.get("Content-Type", "")
        return message.get_content_charset("utf-8")


class _Passing(Unavailable):
    """A failure that is worth another attempt within this run."""

    def __init__(self, problem: str, status: int | None = None, wait: float | None = None) -> None:
        super().__init__(problem, "Try again later.")
        self.status = status
        self.wait = wait


class Client:
    """One server's session, login and rate limit. Threads may share it."""

    def __init__(self, server: Server, access: Access) -> None:
        self.server = server
        self.access = access
        self.secrets = Secrets()
        self._pace = pace.Pace(access.rate_limit)
        self._sign = signer(access.auth, server, self.secrets, self._post_for_token)
        server.session.headers.update({name: str(v) for name, v in access.headers.items()})
        self.secrets.add_named(server.session.headers)
        # Other origins get a session with none of the server's headers, cookies or certificate.
        self._bare = requests.Session()
        self._bare.verify, self._bare.proxies = server.session.verify, server.session.proxies

    def close(self) -> None:
        self.server.session.close()
        self._bare.close()

    def request(self, url: str, method: str = "GET", body: bytes | None = None) -> Request:
        """The first request of a job. Secrets that a user wrote into it are noted for masking."""
        self.secrets.add_query(url)
        if body and isinstance(fields := decode_exactly(body), dict):
            self.secrets.add_named(fields)
        return Request(url, method, body)

    def describe(self, request: Request) -> str:
        return f"{request.method} {self.secrets.mask(request.url)[:500]}"

    def excerpt(self, body: bytes) -> str:
        text = self.secrets.mask(body[:_CHUNK].decode(errors="replace"))
        return quoted(" ".join(text.split()), 300)

    def fetch(self, request: Request, cancelled: threading.Event | None = None) -> Response:
        out = io.BytesIO()
        answer = self._download(request, out, LARGEST_RESPONSE, cancelled)
        link = answer.links.get("next", {}).get("url")
        return Response(answer.url, answer.status_code, answer.headers, link, out.getvalue())

    def file(self, path: str) -> Stream:
        """A file of any size, downloaded whole so that a broken transfer can start again."""
        request = self.request(join(self.server.base_url, path))

        @contextmanager
        def download() -> Iterator[IO[bytes]]:
            with tempfile.TemporaryFile() as out:
                self._download(request, out, float("inf"))
                out.seek(0)
                yield out

        return Stream(self.secrets.mask(request.url), download)

    def _download(
        self,
        request: Request,
        out: IO[bytes],
        limit: float,
        cancelled: threading.Event | None = None,
    ) -> requests.Response:
        cancelled = cancelled or threading.Event()
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Passing),
            stop=tenacity.stop_after_attempt(self.access.attempts),
            before_sleep=self._hold_back,
            reraise=True,
        )
        try:
            return retrying(self._attempt, request, out, limit, cancelled)
        except _Passing as error:
            raise Unavailable(error.problem, error.hint) from None

    def _hold_back(self, state: tenacity.RetryCallState) -> None:
        error = state.outcome.exception() if state.outcome else None
        assert isinstance(error, _Passing)
        wait = error.wait
        if wait is None:
            wait = pace.back_off(state.attempt_number, error.status)
        log.warning("%s Trying again in %.1f s.", error.problem, wait)
        self._pace.hold(wait)

    def _attempt(
        self, request: Request, out: IO[bytes], limit: float, cancelled: threading.Event
    ) -> requests.Response:
        with self._translating(request):
            answer = self._follow(request, cancelled)
            if answer.status_code == 401 and isinstance(self._sign, Tokens):
                answer.close()
                self._sign.discard(answer.request)
                answer = self._follow(request, cancelled)
            self._save(request, answer, out, limit)
        return answer

    def _post_for_token(self, request: Request, sign: Signer) -> bytes:
        out = io.BytesIO()
        with self._translating(request):
            self._save(request, self._send(self._bare, request, sign), out, LARGEST_RESPONSE)
        return out.getvalue()

    def _follow(self, request: Request, cancelled: threading.Event) -> requests.Response:
        """Redirects are followed here, as requests would carry all but one header elsewhere."""
        home = origin(self.server.base_url)
        hop = request
        for _ in range(_MOST_REDIRECTS):
            self._pace.wait(cancelled)
            if cancelled.is_set():
                raise Unavailable(f"{self.describe(request)} was cancelled.")
            if origin(hop.url) == home:
                answer = self._send(self.server.session, hop, self._sign)
            else:
                answer = self._send(self._bare, hop, with_headers({}))
            if not answer.is_redirect:
                return answer
            answer.close()
            url = urljoin(hop.url, answer.headers["Location"])
            hop = Request(url) if answer.status_code == 303 else replace(hop, url=url)
            if origin(url) != home and (hop.body or self.secrets.found_in(url)):
                raise Refused(
                    f"{self.describe(request)} redirects to {self.secrets.mask(url)}, "
                    "which would hand credentials or the request's body to another server.",
                    "If you trust that server, use its address instead.",
                )
        raise Refused(f"{self.describe(request)} redirects without end.", "Check the address.")

    def _send(self, session: requests.Session, request: Request, sign: Signer) -> requests.Response:
        is_json = request.body is not None and "Content-Type" not in session.headers
        return session.request(
            request.method,
            request.url,
            data=request.body,
            headers={"Content-Type": "application/json"} if is_json else {},
            auth=sign,
            timeout=self.access.timeout or self.server.timeout or 60,
            verify=session.verify,  # Or REQUESTS_CA_BUNDLE would overrule the connection.
            allow_redirects=False,
            stream=True,
        )

    def _save(
        self, request: Request, answer: requests.Response, out: IO[bytes], limit: float
    ) -> None:
        with answer:
            if not 200 <= answer.status_code < 300:
                raise self._failure(request, answer)
            out.seek(0)
            out.truncate()
            promised = answer.raw.length_remaining or 0
            chunks = answer.iter_content(_CHUNK)
            while max(promised, out.tell()) <= limit:
                if not out.write(next(chunks, b"")):
                    return
        raise Refused(
            f"{self.describe(request)} answered with more than {limit / 2**20:.0f} MiB.",
            "Ask for smaller pages.",
        )

    def _failure(self, request: Request, answer: requests.Response) -> HeadraceError:
        status = answer.status_code
        body = next(answer.iter_content(_CHUNK), b"")
        said = f": {self.excerpt(body)}" if body else ""
        problem = f"{self.describe(request)} failed with status {status}{said}."
        if status in (408, 425, 429) or status >= 500:
            wait = pace.retry_after(answer.headers.get("Retry-After"))
            if wait and wait > pace.LONGEST_WAIT:
                return Unavailable(problem, f"The server asks for a wait of {wait:,.0f} s.")
            return _Passing(problem, status, wait)
        if status in (401, 403):
            if origin(answer.url) != origin(request.url):
                target = self.secrets.mask(answer.url.partition("?")[0])
                return Refused(problem, f"It was redirected to {target}, which got no credentials.")
            return Refused(problem, "Check `auth` and its secret.")
        return Refused(problem, "Check the address and its parameters.")

    @contextmanager
    def _translating(self, request: Request) -> Iterator[None]:
        """The messages of requests hold addresses and headers, so none passes unmasked."""
        try:
            with self.secrets.masking_logs():
                yield
        except ValueError:
            raise Refused(
                f"{self.describe(request)} has an address or header that is not valid.",
                "Check the address, and look for line breaks in headers and secrets.",
            ) from None
        except requests.RequestException as error:
            cause: BaseException = error
            while deeper := cause.__cause__ or cause.__context__:
                cause = deeper
            problem = f"{self.describe(request)} failed: {self.secrets.mask(str(cause))}."
            if isinstance(cause, ssl.SSLCertVerificationError):
                hint = "Name the authority's certificate file in the connection's `verify` extra."
                raise Refused(problem, hint) from None
            raise _Passing(problem) from None
        except OSError as error:
            raise Unavailable(f"{self.describe(request)} failed: {error}.") from None
