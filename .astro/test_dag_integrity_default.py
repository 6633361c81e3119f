"""What `astro dev parse` and `astro deploy` run: every DAG file must import.

Unlike the stock test it fakes no connections or variables, which DAGs must not read when parsed.
"""

from pathlib import Path

from airflow.dag_processing.dagbag import BundleDagBag

HERE = Path(__file__).resolve().parent
DAGS = HERE.parent / "dags"


def test_every_dag_file_imports():
    exempt = (HERE / "dag_integrity_exceptions.txt").read_text().splitlines()
    exempt_paths = {HERE.parent / line.strip() for line in exempt}
    bag = BundleDagBag(DAGS, bundle_path=DAGS)
    errors = [
        f"{file}:\n{error}"
        for file, error in bag.import_errors.items()
        if DAGS / file not in exempt_paths
    ]
    assert not errors, "\n".join(errors)
    assert bag.dags, f"No DAG was found in {DAGS}."
