"""Drive a running Airflow through its REST API, as a user would."""

from urllib.parse import quote

import requests

from headrace.local.airflow import USERNAME, DagRun
from support.waiting import wait_for


class AirflowApi:
    def __init__(self, url, password, home):
        self.url, self.username, self.password, self.home = url, USERNAME, password, home
        login = {"username": USERNAME, "password": password}
        self.token = requests.post(f"{url}/auth/token", json=login, timeout=60).json()[
            "access_token"
        ]

    def request(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.token}"}
        return requests.request(method, self.url + path, headers=headers, timeout=60, **options)

    def api(self, method, path, **options):
        response = self.request(method, f"/api/v2{path}", **options)
        assert response.ok, response.text
        return response.json()

    def unpause(self, dag_id):
        wait_for(lambda: self.request("GET", f"/api/v2/dags/{dag_id}").ok, f"{dag_id} to be parsed")
        self.api("PATCH", f"/dags/{dag_id}", json={"is_paused": False})

    def run(self, dag_id, conf=None):
        """Unpause a DAG, trigger it and wait for the end of that run."""
        self.unpause(dag_id)
        body = {"logical_date": None, "conf": conf or {}}
        run = self.api("POST", f"/dags/{dag_id}/dagRuns", json=body)
        return self.wait(dag_id, run["dag_run_id"])

    def wait(self, dag_id, run_id):
        path = f"/dags/{dag_id}/dagRuns/{quote(run_id)}"
        wait_for(lambda: self.api("GET", path)["end_date"], f"{dag_id} to end", seconds=300)
        tasks = {
            ti["task_id"] + (f"[{ti['map_index']}]" if ti["map_index"] >= 0 else ""): ti
            for ti in self.api("GET", f"{path}/taskInstances")["task_instances"]
        }
        logs = (self.home / "logs" / f"dag_id={dag_id}" / f"run_id={run_id}").rglob("*.log")
        log = "".join(file.read_text() for file in sorted(logs))
        states = {name: ti["state"] for name, ti in tasks.items()}
        tries = {name: ti["try_number"] for name, ti in tasks.items()}
        return DagRun(dag_id, self.api("GET", path)["state"], states, tries, log)
