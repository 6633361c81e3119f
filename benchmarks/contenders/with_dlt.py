"""dlt, fed Arrow tables. The argument is the format of its load files: csv or parquet."""

import sys

import arrow_input
import dlt
import pandas  # noqa: F401 - dlt would import it on the clock.
from dlt.sources.rest_api import rest_api_source
from job import NAME, SCHEMA, Job

job = Job.current()
pipeline = dlt.pipeline(
    "bench",
    pipelines_dir=job.folder,
    destination=dlt.destinations.postgres(job.dsn),
    dataset_name=SCHEMA,
)


def from_api(url):
    paginator = {"type": "page_number", "base_page": 1, "total_path": "total_pages"}
    endpoint = {"path": "", "data_selector": "data", "paginator": paginator}
    resources = [{"name": NAME, "endpoint": endpoint}]
    source = rest_api_source({"client": {"base_url": url}, "resources": resources})
    pipeline.run(source, loader_file_format=sys.argv[1])


def from_arrow(source):
    merge = {"write_disposition": "merge", "primary_key": "id"} if job.kind == "merge" else {}
    rows = arrow_input.read(job, source)
    pipeline.run(rows, table_name=NAME, loader_file_format=sys.argv[1], **merge)


job.time(from_api if job.kind == "api" else from_arrow)
