"""Clean virtual environments, for checking what users install."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support.isolation import ROOT
from support.projects import write_files

UV = Path(sys.executable).parent / "uv"


def new_environment(folder, *requirements):
    """Install the requirements in a new environment, and return the folder of its programs."""
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    # The checks import little of Airflow and its libraries, so nothing is compiled ahead.
    install = [UV, "pip", "install", "--quiet", "--python", folder]
    subprocess.run([*install, *requirements], cwd=ROOT, check=True)
    return folder / "bin"


@contextmanager
def built_wheel():
    with tempfile.TemporaryDirectory() as dist:
        subprocess.run([UV, "build", "--quiet", "--out-dir", dist, ROOT], check=True)
        (wheel,) = Path(dist).glob("*.whl")
        yield wheel


@contextmanager
def installed(*requirements, files=None):
    """Yield a function that runs a program of a new environment, in a folder of its own."""
    with tempfile.TemporaryDirectory(prefix="headrace-install-") as scratch:
        programs = new_environment(Path(scratch, "venv"), *requirements)
        write_files(Path(scratch), files or {})
        environment = os.environ | {"HEADRACE_HOME": f"{scratch}/home", "PYTHONPATH": ""}

        def run(program, *arguments, status=0):
            command = [programs / program, *arguments]
            done = subprocess.run(
                command, cwd=scratch, env=environment, capture_output=True, text=True
            )
            assert done.returncode == status, done.stdout + done.stderr
            return done.stdout + done.stderr

        try:
            yield run
        finally:
            run("headrace", "stop")
