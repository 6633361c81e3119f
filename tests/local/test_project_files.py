"""The files that the Astro CLI reads, and the pins."""

import shutil
import subprocess
import sys
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from headrace.local.project import Project
from headrace.local.settings import WAREHOUSE_HOST
from support.isolation import ROOT


def by_name(lines):
    parsed = [Requirement(line) for line in lines if line and not line.startswith("#")]
    return {canonicalize_name(r.name): r for r in parsed if not r.marker or r.marker.evaluate()}


PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
CORE = PYPROJECT["project"]["dependencies"]
EXTRAS = PYPROJECT["project"]["optional-dependencies"]
PINS = by_name((ROOT / "constraints.txt").read_text().splitlines())
IMAGE = by_name((ROOT / "requirements.txt").read_text().splitlines())


def test_every_dependency_has_a_pin_that_satisfies_it():
    for lines in (CORE, *EXTRAS.values(), PYPROJECT["dependency-groups"]["dev"]):
        for name, wanted in by_name(lines).items():
            assert name in PINS, "Run `make pins`."
            (pin,) = PINS[name].specifier
            assert pin.version in wanted.specifier, name


def test_the_image_gets_every_dependency_but_airflow_at_its_pinned_version():
    needed = by_name(CORE + EXTRAS["airflow"])
    del needed["apache-airflow"]
    assert IMAGE.keys() - {"pytest"} == needed.keys()
    for name, wanted in needed.items():
        assert IMAGE[name].extras == wanted.extras, name
        has_ceiling = any(clause.operator in ("<", "==") for clause in wanted.specifier)
        if IMAGE[name].specifier or has_ceiling:
            assert IMAGE[name].specifier == PINS[name].specifier, name


def test_pins_hold_no_download_addresses():
    assert not [r for r in (*PINS.values(), *IMAGE.values()) if r.url]


def test_postgres_default_logs_in_to_the_warehouse_service():
    compose = ROOT / "docker-compose.override.yml"
    if not compose.exists():
        pytest.skip("local settings are not in the image")
    service = yaml.safe_load(compose.read_text())["services"][WAREHOUSE_HOST]
    connection = Project(ROOT).settings().connections["postgres_default"]
    assert connection["host"] == WAREHOUSE_HOST
    assert service["environment"] == {
        "POSTGRES_DB": connection["schema"],
        "POSTGRES_USER": connection["login"],
        "POSTGRES_PASSWORD": connection["password"],
    }
    assert connection["login"] != "headrace"
    assert service["networks"] == ["airflow"]
    assert [port.split(":")[0] for port in service["ports"]] == ["127.0.0.1"]


@pytest.mark.slow
def test_the_parse_test_fails_on_a_broken_dag_unless_it_is_exempt(tmp_path):
    shutil.copytree(
        ROOT / ".astro", tmp_path / ".astro", ignore=shutil.ignore_patterns("standalone")
    )
    (tmp_path / "dags").mkdir()
    good = "from airflow.sdk import DAG\ndag = DAG('good', schedule=None)\n"
    (tmp_path / "dags/good.py").write_text(good)
    (tmp_path / "dags/broken.py").write_text(good + "import no_such_module\n")

    def parse():
        command = [sys.executable, "-m", "pytest", ".astro/test_dag_integrity_default.py"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    broken = parse()
    assert broken.returncode == 1
    assert "no_such_module" in broken.stdout
    (tmp_path / ".astro/dag_integrity_exceptions.txt").write_text("dags/broken.py\n")
    assert parse().returncode == 0
