"""How a JSON object that holds no records says that something went wrong."""

import re
from collections.abc import Mapping

from msgspec import Raw

TROUBLE = (
    r"(?i)\b((?<!no )error|failed|exceeded|denied|invalid|expired|forbidden|unauthori[sz]ed"
    r"|unavailable|too many|rate limit|try again|timed out|maintenance|busy)\b"
)
_MESSAGES = ("message", "msg", "detail", "status")
_NOTHING = rb'null|false|0|""|\[\s*\]|\{\s*\}'


def failure_in(members: Mapping[str, Raw]) -> str | None:
    """The key that reports a failure, if any."""
    for key, member in members.items():
        name, text = key.lower(), bytes(member)
        if name in ("error", "errors") and not re.fullmatch(_NOTHING, text):
            return key
        if name in ("ok", "success") and text == b"false":
            return key
        said = text.decode(errors="replace") if text.startswith(b'"') else ""
        if name in _MESSAGES and re.search(TROUBLE, said):
            return key
    return None
