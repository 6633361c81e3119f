"""Keep the secrets among an item's values out of the table, and out of the item's identity."""

import re
from collections.abc import Callable, Collection

from headrace.errors import UsageError, quoted
from headrace.masking import is_secret_name
from headrace.options import Options
from headrace.schema.names import is_left_out, snake
from headrace.sources import Items

# Messages mask more names than these. A `project_key` or an `appid` is usually data, though.
_CREDENTIAL = re.compile(
    r"(secret|password|passwd|pwd|credentials?|cookie|authorization|(^|_)auth"
    r"|(api|access|secret|private|auth|subscription)_?key"
    r"|(api|access|auth|bearer|refresh|secret|private|session)_?token)$"
)

# Gives the names that fill a parameter or key whose own name passes the test.
NamesFilling = Callable[[Callable[[str], bool]], Collection[str]]


def credentials_among(names: Collection[str], names_filling: NamesFilling) -> list[str]:
    """The names that are plainly secret, by themselves or by the parameter that they fill."""
    filling = names_filling(lambda name: _is_credential(name) or _is_token(name))
    return [name for name in names if _is_credential(name) or name in filling]


def with_secrets_marked(items: Items, names_filling: NamesFilling, options: Options) -> Items:
    asked_for = {*options.rename, *options.key, *options.within, *options.columns}
    undecided = [
        name
        for name in items.names
        if not is_left_out(name, options) and snake(name) not in map(snake, asked_for)
    ]
    withheld = credentials_among(undecided, names_filling)
    for name in undecided:
        if _is_token(name) and name not in withheld:  # It may as well be a coin, or a job board.
            raise UsageError(f"{quoted(name)} of `for_each` may be a secret.", _decide(name))
    masked = {*filter(is_secret_name, items.names), *names_filling(is_secret_name)}
    secrets = [n for n in items.names if n in withheld or (n in masked and is_left_out(n, options))]
    items = items._replace(secret_names=tuple(secrets), withheld_names=tuple(withheld))
    others = tuple(name for name in items.names if name not in secrets)
    if not secrets or (others and items.are_told_apart_by(others)):
        return items._replace(identity_names=others)
    if withheld and len(items.rows) > 1:
        raise UsageError(
            f"Some items of `for_each` differ only in {quoted(withheld[0])}, which seems to be a "
            "secret. Without it, their rows could not be told apart.",
            f"Give each item another name of its own. {_decide(withheld[0])}",
        )
    return items._replace(identity_names=items.names)


def _is_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(snake(name)))


def _is_token(name: str) -> bool:
    return name.lower().endswith("token")


def _decide(name: str) -> str:
    return (
        "To keep it out of the table, list it in `exclude`. "
        f"To load it, give it a column in `rename`, as in {{{name}: {name}}}."
    )
