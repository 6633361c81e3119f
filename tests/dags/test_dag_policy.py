"""Rules for every DAG in dags/."""

import pytest
from airflow.dag_processing.dagbag import DagBag
from airflow.sdk import BaseHook, Variable

from headrace.local import standin
from headrace.local.project import Project
from headrace_examples.places import parse_places
from support.isolation import ROOT


@pytest.fixture(scope="module")
def settings():
    if not (ROOT / "airflow_settings.yaml").exists():
        pytest.skip("airflow_settings.yaml stays out of the image")
    return Project(ROOT).settings()


@pytest.fixture(scope="module")
def bag():
    def refuse(*args, **kwargs):
        raise AssertionError("Read connections and variables in tasks, not while parsing.")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Variable, "get", refuse)
        patch.setattr(BaseHook, "get_connection", refuse)
        return DagBag(ROOT / "dags")


@pytest.fixture
def dags(bag):
    assert bag.dags
    return bag.dags.values()


def test_every_file_imports_without_connections_or_variables(bag):
    assert bag.import_errors == {}


def test_every_python_file_defines_a_dag(dags):
    assert {dag.fileloc for dag in dags} >= {str(file) for file in (ROOT / "dags").glob("*.py")}


def test_every_dag_has_tags_and_a_runbook(dags):
    assert [dag.dag_id for dag in dags if not (dag.tags and dag.doc_md)] == []


def test_no_dag_catches_up_when_unpaused(dags):
    assert [dag.dag_id for dag in dags if dag.catchup] == []


def test_every_task_retries(dags):
    assert [task for dag in dags for task in dag.tasks if task.retries < 2] == []


def test_every_pool_is_seeded(dags, settings):
    """A task in an unknown pool is never scheduled."""
    assert {task.pool for dag in dags for task in dag.tasks} <= {"default_pool", *settings.pools}


def test_every_seeded_api_has_a_stand_in_and_no_committed_secret(settings):
    apis = {key: c for key, c in settings.connections.items() if c["conn_type"] == "http"}
    assert apis.keys() == standin.APIS.keys()
    assert [key for key, connection in apis.items() if "password" in connection] == []


def test_the_seeded_places_are_the_default_ones(settings):
    assert parse_places(settings.variables["weather_places"]) == parse_places(None)
