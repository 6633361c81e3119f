"""The refresh token grant, for servers that may replace the token each time it is used."""

import hashlib
import time

from msgspec.structs import replace

from headrace.errors import HeadraceError, Refused
from headrace.masking import Secrets
from headrace.rest.request import origin
from headrace.rest.token_server import AccessToken, RefreshTokenRefused, TokenServer
from headrace.rest.token_store import SavedLogin, TokenStore

_SECONDS_BETWEEN_SAVES = (0.5, 2, 8)


class RefreshingLogin:
    """A configured refresh token and the tokens that have followed from it.

    `setting` says, for messages, where the user has put the configured token.
    """

    def __init__(
        self, server: TokenServer, token: str, setting: str, store: TokenStore, secrets: Secrets
    ) -> None:
        self._server = server
        self._configured = token
        self._store = store
        self._secrets = secrets
        self._log_in_again = (
            f"This needs a new login: log in to the service again, and put the new refresh token "
            f"in {setting}."
        )
        # The configured token is part of the name. So a new one starts afresh, and pipelines that
        # are given the same one share its successors, wherever each of them reads it from.
        identity = repr((origin(server.url), server.client_id, token))
        self._name = hashlib.sha256(identity.encode()).hexdigest()[:24]
        self._latest: SavedLogin | None = None
        secrets.add(token)

    def access_token(self) -> AccessToken:
        """A token that is newer than any that this has returned before."""
        known = self._latest or self._read()
        with self._store.turn(self._name):
            saved = self._read()
            # Some servers end the older access tokens at each refresh. Runs that overlap would
            # keep logging each other out unless they took the token that another has just got.
            token = saved.access_token
            if token and token != known.access_token and token.is_fresh:
                self._latest = saved
                return token
            return self._refresh(saved)

    def _read(self) -> SavedLogin:
        saved = self._store.read(self._name) or SavedLogin(self._configured)
        self._secrets.add(saved.refresh_token)
        self._secrets.add(saved.access_token.text if saved.access_token else "")
        return saved

    def _refresh(self, saved: SavedLogin) -> AccessToken:
        # This also proves, before the token is spent, that its successor can be saved.
        self._store.write(self._name, replace(saved, is_refreshing=True))
        try:
            token, successor = self._server.ask(saved.refresh_token)
        except Refused as error:
            self._store.write(self._name, saved)
            if isinstance(error, RefreshTokenRefused):
                raise self._refusal(saved, error) from None
            raise
        self._latest = SavedLogin(successor or saved.refresh_token, token)
        self._save(self._latest, is_rotated=self._latest.refresh_token != saved.refresh_token)
        return token

    def _save(self, login: SavedLogin, is_rotated: bool) -> None:
        waits = list(_SECONDS_BETWEEN_SAVES)
        while True:
            try:
                return self._store.write(self._name, login)
            except HeadraceError as error:
                if not is_rotated:
                    raise
                if not waits:
                    raise Refused(
                        "The server replaced the refresh token, and the new one could not be "
                        f"saved. {error.problem}",
                        self._log_in_again,
                    ) from None
            time.sleep(waits.pop(0))

    def _refusal(self, saved: SavedLogin, error: RefreshTokenRefused) -> Refused:
        if saved.is_refreshing:
            return Refused(
                "The refresh token is lost: a refresh was cut off after the server had replaced "
                f"the token and before the new one was saved. {error.problem}",
                self._log_in_again,
            )
        # A server that sees a spent token may end its successors too, so this holds for those.
        return Refused(
            "The refresh token has expired, was revoked, or was used up elsewhere, such as "
            f"{self._store.elsewhere}, where its successor is then kept. {error.problem}",
            f"{self._log_in_again} Airflow and the `headrace` command each need a login of their "
            "own. For the command, set its token or connection in the shell's environment, which "
            "wins over the project's files.",
        )
