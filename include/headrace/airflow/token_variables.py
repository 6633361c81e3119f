"""Keep refresh tokens in Airflow Variables, which every worker can reach. Use this in tasks."""

import random
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec
from airflow.sdk import Variable
from airflow.sdk.exceptions import AirflowRuntimeError
from airflow.sdk.log import mask_secret

from headrace.errors import Unavailable
from headrace.rest.token_store import SavedLogin, decode_login

# A claim of this age belongs to a task that was killed during its turn.
_SECONDS_A_CLAIM_LASTS = 120


class TokenVariables:
    elsewhere = "by `headrace run`, `headrace probe` or another Airflow"

    def read(self, name: str) -> SavedLogin | None:
        key = _key(name)
        with _reaching_airflow():
            # `get` reports an outage as a missing Variable, and a spent token would then be used.
            if key not in Variable.keys(key):
                return None
            login = decode_login(Variable.get(key), f"The Airflow Variable {key}")
            _mask(login)
        return login

    def write(self, name: str, login: SavedLogin) -> None:
        with _reaching_airflow():
            _mask(login)
            text = msgspec.json.encode(login).decode()
            Variable.set(_key(name), text, "The latest OAuth2 tokens of a Headrace login.")

    @contextmanager
    def turn(self, name: str) -> Iterator[None]:
        """Variables cannot be locked. So a task writes a claim, and goes on if it sees no other.

        Of two tasks that claim at once, at least one sees the other's claim, and steps back.
        """
        prefix = f"headrace_turn_{name}_"
        with _reaching_airflow():
            while not (claim := _claim(prefix)):
                time.sleep(random.uniform(0.1, 1))
        try:
            yield
        finally:
            with suppress(AirflowRuntimeError):  # The claim then expires.
                Variable.delete(claim)


def _key(name: str) -> str:
    """Airflow hides what stands under a name with the word "token", here and inside the JSON."""
    return f"headrace_refresh_token_{name}"


def _mask(login: SavedLogin) -> None:
    mask_secret(login.refresh_token)
    if login.access_token:
        mask_secret(login.access_token.text)


def _claim(prefix: str) -> str | None:
    if _live_claims(prefix):
        return None
    own = f"{prefix}{int(time.time())}_{uuid.uuid4().hex}"
    Variable.set(own, "claimed", "A task is refreshing an OAuth2 token.")
    if _live_claims(prefix) == [own]:
        return own
    Variable.delete(own)
    return None


def _live_claims(prefix: str) -> list[str]:
    live = []
    for key in Variable.keys(prefix):
        claimed_at = int(key.removeprefix(prefix).partition("_")[0])
        if time.time() - claimed_at < _SECONDS_A_CLAIM_LASTS:
            live.append(key)
        else:
            with suppress(AirflowRuntimeError):  # Another task has deleted it first.
                Variable.delete(key)
    return live


@contextmanager
def _reaching_airflow() -> Iterator[None]:
    try:
        yield
    except AirflowRuntimeError as error:
        raise Unavailable(
            f"The Variable with the refresh token is out of reach: {error.error.error.value}.",
            "Try again later.",
        ) from None
    except ImportError:  # Airflow defines its channel to the API server only inside a task.
        raise Unavailable(
            "A refresh token is kept in an Airflow Variable, which only a running task can reach.",
            "Call the hook from a task.",
        ) from None
