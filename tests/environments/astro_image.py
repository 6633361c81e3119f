"""Run the tests with only what `astro dev pytest` has, where Docker is not at hand.

That is Airflow, pytest, requirements.txt, the Dockerfile's ENV and the files that .dockerignore
lets through: Headrace is not installed, and ../shared is absent.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path, PurePosixPath

from support.environments import new_environment
from support.isolation import ROOT

# A .env may name real things. If these got through, loads would fail.
DOTENV = {
    "AIRFLOW_CONN_POSTGRES_DEFAULT": "unusable://",
    "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": "unusable://",
    "HEADRACE_DSN": "unusable://",
    "PGOPTIONS": "-c default_transaction_read_only=on",
}


def docker_ignored(folder, names):
    """Patterns start at the root, but for those that begin with **/."""
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    patterns = [line for line in lines if line and not line.startswith("#")]
    globs = [p.removeprefix("**/") if p.startswith("**/") else f"/{p}" for p in patterns]
    inside = PurePosixPath("/", Path(folder).relative_to(ROOT))
    return [name for name in names if any((inside / name).match(glob) for glob in globs)]


def main():
    with tempfile.TemporaryDirectory(prefix="headrace-image-") as scratch:
        project = Path(scratch, "airflow")
        shutil.copytree(ROOT, project, ignore=docker_ignored)
        pinned = ["--constraint", "constraints.txt", "--requirement", "requirements.txt"]
        programs = new_environment(Path(scratch, "venv"), "apache-airflow", "pytest", *pinned)
        dockerfile = (ROOT / "Dockerfile").read_text().replace("/usr/local/airflow", str(project))
        image = os.environ | dict(re.findall(r"^ENV (\w+)=(.*)$", dockerfile, re.MULTILINE))
        image["AIRFLOW_HOME"] = str(project)
        pytest = [programs / "pytest", "-q"]
        parse = [*pytest, ".astro/test_dag_integrity_default.py"]
        return subprocess.call(parse, cwd=project, env=image) or subprocess.call(
            [*pytest, "tests/", *sys.argv[1:]], cwd=project, env=image | DOTENV
        )


if __name__ == "__main__":
    sys.exit(main())
