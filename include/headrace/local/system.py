"""What the local servers need from the machine: a folder, locks, ports and an account."""

import fcntl
import os
import pwd
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import platformdirs

from headrace.errors import Unavailable

LOOPBACK = "127.0.0.1"


def home() -> Path:
    """Where the embedded database and the local Airflow keep their data."""
    chosen = os.environ.get("HEADRACE_HOME")
    return (
        Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path("headrace")
    )


def own_command() -> str:
    """How to type `headrace` here: `make` runs it from a virtualenv that is not on PATH."""
    if shutil.which("headrace"):
        return "headrace"
    return shlex.quote(str(Path(sys.executable).parent / "headrace"))


def private_folder(path: Path) -> Path:
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Unavailable(
            f"Could not create {path}: {error.strerror}.",
            "Set HEADRACE_HOME to a folder that you can write to.",
        ) from None
    return path


def write_secret(path: Path, text: str) -> None:
    """Replace a file whole, durably, and readable by its owner alone."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(path)


def tail(log: Path, lines: int = 15) -> str:
    return "\n".join(log.read_text(errors="replace").strip().splitlines()[-lines:])


@contextmanager
def locked(path: Path) -> Iterator[IO[str]]:
    """Hold a lock. A child that inherits the file goes on holding it for as long as it lives."""
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file


def is_locked(path: Path) -> bool:
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False


def free_port(preferred: int = 0) -> int:
    """`preferred` if nothing listens on it, else any free loopback port."""
    try:
        probe = socket.create_server((LOOPBACK, preferred))
    except OSError:
        probe = socket.create_server((LOOPBACK, 0))
    with probe:
        return int(probe.getsockname()[1])


def server_account() -> tuple[int, int]:
    """The user and group ids for a new server. Postgres refuses to run as root."""
    if os.geteuid() != 0:
        return os.geteuid(), os.getegid()
    try:
        entry = pwd.getpwnam("postgres")
    except KeyError:
        entry = pwd.getpwnam("nobody")
    return entry.pw_uid, entry.pw_gid


def run_as(
    account: tuple[int, int], command: Sequence[str | Path], **options: Any
) -> subprocess.CompletedProcess[str]:
    """Run a program under an account, with none of the caller's settings or secrets."""
    if os.geteuid() == 0:
        options |= {"user": account[0], "group": account[1], "extra_groups": []}
    environment = {"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC"}
    return subprocess.run(command, cwd="/", env=environment, text=True, check=False, **options)
