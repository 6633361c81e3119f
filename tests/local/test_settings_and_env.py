import json
import os
import subprocess

import pytest
import yaml
from click.testing import CliRunner

from headrace.cli import main

AWKWARD = 'it\'s "$(echo ran)" `echo ran` $HOME \\n é \x1b[1m\nsecond line'


@pytest.fixture
def env(tmp_path, monkeypatch):
    """Run `headrace env` below a project with the given settings."""
    (tmp_path / "dags").mkdir()
    monkeypatch.chdir(tmp_path / "dags")

    def run(*flags, text=None, **settings):
        (tmp_path / "airflow_settings.yaml").write_text(text or yaml.dump({"airflow": settings}))
        return CliRunner().invoke(main, ["env", *flags], catch_exceptions=False)

    return run


def test_values_pass_through_a_shell_into_airflow_unchanged(env):
    connection_class = pytest.importorskip("airflow.sdk").Connection
    entry = {
        "conn_id": "api",
        "conn_type": "http",
        "conn_host": "https://api.test",
        "conn_port": "8443",
    }
    result = env(
        connections=[entry | {"conn_password": AWKWARD, "conn_extra": {"X-Key": "k"}}],
        variables=[{"variable_name": "note", "variable_value": AWKWARD}],
    )
    script = f'{result.stdout}printf "%s\\0%s" "$AIRFLOW_CONN_API" "$AIRFLOW_VAR_NOTE"'
    text, note = os.fsdecode(subprocess.check_output(["sh", "-c", script])).split("\0")
    connection = connection_class.from_json(text, "api")
    assert note == connection.password == AWKWARD
    assert (connection.host, connection.port) == ("https://api.test", 8443)
    assert json.loads(connection.extra) == {"X-Key": "k"}
    # The Astro CLI reads one line, and only strips the quotes around it.
    assert result.stdout.splitlines()[0] == f"AIRFLOW_CONN_API='{text}'"
    assert "misread AIRFLOW_VAR_NOTE" in result.stderr


def test_entries_that_the_astro_cli_skips_are_skipped(env):
    result = env(
        "--json",
        connections=[
            {"conn_id": None, "conn_type": None, "conn_extra": {"example": "value"}},
            {"conn_id": "no_type"},
            {"conn_id": "db", "conn_uri": "postgres://u:p@warehouse/d"},
        ],
        variables=[{"variable_name": "empty", "variable_value": ""}],
        pools=[{"pool_name": "none", "pool_slot": 0}, {"pool_name": "a b", "pool_slot": 2}],
    )
    assert json.loads(result.stdout) == {"AIRFLOW_CONN_DB": "postgres://u:p@warehouse/d"}
    warehouse, pool = result.stderr.splitlines()
    assert "AIRFLOW_CONN_DB names the local warehouse" in warehouse
    assert pool == 'Also create the pool "a b", with slots set to 2.'


def test_a_name_cannot_become_a_command(env):
    result = env(variables=[{"variable_name": "a; echo ran", "variable_value": "1"}])
    assert (result.exit_code, result.stdout) == (1, "")
    assert "cannot be the name of a shell variable" in result.stderr


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("conn_password: hunter2: x", "line 3"),
        ("conn_pasword: hunter2", "conn_pasword"),
        ("conn_password: 0123", "connections[0].conn_password"),
    ],
)
def test_a_mistake_is_located_without_showing_the_secret(env, entry, message):
    result = env(text=f"airflow:\n  connections:\n    - {entry}\n")
    assert result.exit_code == 1
    assert message in result.stderr
    assert "hunter2" not in result.output
