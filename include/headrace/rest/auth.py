"""Add credentials to a request."""

import os
import threading
import time
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urlencode, urljoin

import msgspec
from requests import PreparedRequest

from headrace.errors import Refused
from headrace.rest.request import Request, with_query
from headrace.rest.secrets import Secrets
from headrace.rest.server import Server, check_address
from headrace.rest.settings import ApiKey, Auth, Basic, Bearer, OAuth2

Signer = Callable[[PreparedRequest], PreparedRequest]
Post = Callable[[Request, Signer], bytes]


def with_headers(headers: dict[str, str]) -> Signer:
    def sign(request: PreparedRequest) -> PreparedRequest:
        request.headers.update(headers)
        return request

    return sign


def signer(auth: Auth | None, server: Server, secrets: Secrets, post: Post) -> Signer:
    """What signs requests to `server`. OAuth2 fetches its tokens through `post`."""
    secrets.add(server.password or server.login)
    if auth is None:
        if not server.login:
            return with_headers({})
        return with_headers(_basic(server.login, server.password, secrets))
    secret = _secret(auth, server)
    secrets.add(secret)
    if isinstance(auth, Bearer):
        return with_headers({"Authorization": f"Bearer {secret}"})
    if isinstance(auth, ApiKey):
        return with_headers({auth.header: secret}) if auth.header else _in_query(auth, secret)
    login = auth.login or server.login
    if isinstance(auth, Basic):
        # Without a login, the secret is one: some APIs take their key that way.
        return with_headers(_basic(login or secret, secret if login else "", secrets))
    if not login:
        raise Refused("OAuth2 needs a client id.", "Set `login`, in `auth` or in the connection.")
    return Tokens(auth, urljoin(server.base_url, auth.token_url), login, secret, secrets, post)


def _secret(auth: Auth, server: Server) -> str:
    if auth.secret_env:
        if secret := os.environ.get(auth.secret_env, "").strip():
            return secret
        raise Refused(
            "The environment variable that `secret_env` names is not set.",
            "Set it to the API's secret.",
        )
    if not server.password:
        raise Refused(
            "`auth` has no secret to send.",
            "Put it in the connection's password, or name an environment variable in `secret_env`.",
        )
    return server.password


def _basic(login: str, password: str, secrets: Secrets) -> dict[str, str]:
    token = b64encode(f"{login}:{password}".encode()).decode()
    secrets.add(token)
    return {"Authorization": f"Basic {token}"}


def _in_query(auth: ApiKey, secret: str) -> Signer:
    def sign(request: PreparedRequest) -> PreparedRequest:
        request.url = with_query(str(request.url), {str(auth.param): secret})
        return request

    return sign


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float | None = None


class Tokens:
    """Signs with an OAuth2 token, which threads share and renew shortly before it expires."""

    def __init__(
        self, auth: OAuth2, url: str, client_id: str, secret: str, secrets: Secrets, post: Post
    ) -> None:
        check_address(url, "`token_url`")
        form: dict[str, Any] = {"grant_type": "client_credentials", **auth.params}
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        if auth.credentials_in == "body":
            form |= {"client_id": client_id, "client_secret": secret}
        else:
            headers |= _basic(client_id, secret, secrets)
        request = Request(url, "POST", urlencode(form).encode())
        self._ask = partial(post, request, with_headers(headers))
        self._secrets = secrets
        self._lock = threading.Lock()
        self._header = ""
        self._good_until = float("-inf")

    def __call__(self, request: PreparedRequest) -> PreparedRequest:
        with self._lock:
            if time.monotonic() >= self._good_until:
                self._renew()
            request.headers["Authorization"] = self._header
        return request

    def discard(self, rejected: PreparedRequest) -> None:
        with self._lock:
            if rejected.headers.get("Authorization") == self._header:
                self._good_until = float("-inf")

    def _renew(self) -> None:
        try:
            grant = msgspec.json.decode(self._ask(), type=_Grant, strict=False)
        except (msgspec.DecodeError, UnicodeDecodeError):
            # The answer is not quoted: it may hold a token under another name.
            raise Refused(
                "The OAuth2 server's answer has no access_token.", "Check `token_url`."
            ) from None
        self._secrets.add(grant.access_token)
        self._header = f"Bearer {grant.access_token}"
        self._good_until = time.monotonic() + 0.9 * (grant.expires_in or float("inf"))
