"""Where a login's latest refresh token is kept between runs."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

import msgspec

from headrace.errors import Refused, Unavailable
from headrace.local import system
from headrace.rest.token_server import AccessToken


class SavedLogin(msgspec.Struct, frozen=True):
    refresh_token: str
    # It is kept for the runs that use this login at the same time as the one that obtained it.
    access_token: AccessToken | None = None
    # The refresh token has been sent, and no answer has been saved.
    is_refreshing: bool = False


class TokenStore(Protocol):
    """A store that cannot be read or written raises a HeadraceError."""

    elsewhere: str  # For messages: who else may use a login without sharing this store.

    def turn(self, name: str) -> AbstractContextManager[object]:
        """Wait until no other process is refreshing this login, and keep the others waiting."""

    def read(self, name: str) -> SavedLogin | None: ...

    def write(self, name: str, login: SavedLogin) -> None: ...


def decode_login(text: str, where: str) -> SavedLogin:
    try:
        return msgspec.json.decode(text, type=SavedLogin)
    except msgspec.DecodeError:
        raise Refused(
            f"{where} does not hold a saved login.",
            "Delete it, and the configured refresh token will be used.",
        ) from None


class TokenFiles:
    """One private file for each login, under HEADRACE_HOME."""

    elsewhere = "by Airflow or under another HEADRACE_HOME"

    @contextmanager
    def turn(self, name: str) -> Iterator[None]:
        with self._file(f"{name}.lock") as path, system.locked(path):
            yield

    def read(self, name: str) -> SavedLogin | None:
        with self._file(f"{name}.json") as path:
            return decode_login(path.read_text(), str(path)) if path.exists() else None

    def write(self, name: str, login: SavedLogin) -> None:
        with self._file(f"{name}.json") as path:
            system.write_secret(path, msgspec.json.encode(login).decode())

    @contextmanager
    def _file(self, name: str) -> Iterator[Path]:
        path = system.private_folder(system.home() / "tokens") / name
        try:
            yield path
        except OSError as error:
            raise Unavailable(
                f"Could not use {path}: {error.strerror}.",
                "Refresh tokens are kept there, so make room or correct its permissions.",
            ) from None
