"""What can go wrong, split by whether trying again can help."""


class HeadraceError(Exception):
    """The root of our errors: what went wrong, the state of the data, and the next step."""

    def __init__(self, problem: str, hint: str = "") -> None:
        super().__init__(problem, hint)
        self.problem = problem
        self.hint = hint
        self.outcome = ""

    def __str__(self) -> str:
        return "\n".join(line for line in (self.problem, self.outcome, self.hint) if line)


class Refused(HeadraceError):
    """The data, the table or a permission is wrong, so a retry would fail the same way."""


class UsageError(Refused):
    """An option or argument is wrong."""


class Unavailable(HeadraceError):
    """A server, lock or file was out of reach, so a retry may succeed."""


def quoted(value: str, limit: int = 80) -> str:
    """Show a user's text in a message: short, on one line, with no control characters."""
    shown = value if len(value) <= limit else value[:limit] + "..."
    return '"' + "".join(c if c.isprintable() else repr(c)[1:-1] for c in shown) + '"'
