"""Load every fact from catfact.ninja into `cat_facts`, and export them as `cat_facts.csv`.

The variable `cat_facts_export` names the file's folder: a path, or a URL such as
`s3://aws_default@bucket/cats`. A relative path lies in Airflow's home, on the worker that ran the
task, so use a URL when there are several workers.

**Rerun** at any time. The tables and the file are each replaced whole.

**If it fails** in `extract`, a page was bad or missing, and nothing has changed. If it fails in
`export`, the table is up to date: correct the variable and clear that task.
"""

from datetime import timedelta

import pandas as pd
from airflow.sdk import Variable, dag

from headrace.airflow.operator import RestToPostgresOperator
from headrace.airflow.task import fail_fast
from headrace.astro_sdk import Metadata, Table, aql
from headrace_examples import cat_facts


@aql.dataframe
def clean(raw: pd.DataFrame) -> pd.DataFrame:
    return cat_facts.clean(raw)


@aql.dataframe
def export(facts: pd.DataFrame) -> str:
    with fail_fast():
        return cat_facts.export(facts, Variable.get("cat_facts_export", "exports"))


@dag(
    schedule="@daily",
    catchup=False,
    max_active_runs=1,  # Runs share the staging table.
    default_args={"retries": 2, "retry_delay": timedelta(minutes=2)},
    tags=["example", "astro-sdk", "pagination"],
    doc_md=__doc__,
)
def etl_cats_data() -> None:
    extract = RestToPostgresOperator(
        task_id="extract",
        http_conn_id="catfact_api",
        endpoint="/facts",
        parameters={"limit": 1000},
        records="data",
        pagination={"type": "page", "param": "page"},  # Its `next_page_url` drops `limit`.
        api_options={"total": "total", "rate_limit": "80/minute"},
        postgres_conn_id="postgres_default",
        table="public.cat_facts_staging",
        mode="replace",
    )
    public = Metadata(schema="public")
    facts = clean(
        Table("cat_facts_staging", "postgres_default", public),
        output_table=Table("cat_facts", "postgres_default", public),
    )
    extract >> facts
    export(facts)


etl_cats_data()
