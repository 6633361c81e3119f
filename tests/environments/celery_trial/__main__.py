"""Run the project on CeleryExecutor with two workers, and kill one of them during a load."""

import shutil
import signal
import tempfile
from pathlib import Path

import psycopg

from environments.celery_trial import examples, killed_worker
from environments.celery_trial.cluster import Programs, running
from headrace.local import programs as postgres_programs
from support.isolation import isolate


def trial(scratch):
    # Any download happens now, before the network is cut off.
    postgres_programs.find()
    programs = Programs.install()
    isolate(scratch)
    print(f"Starting Postgres, Redis, an S3 server, Airflow and two workers in {scratch} ...")
    with (
        running(scratch, programs, {"events.yaml": killed_worker.PIPELINE}) as cluster,
        psycopg.connect(cluster.postgres.dsn(), autocommit=True) as db,
    ):
        print(f"All {cluster.check_loopback_only()} listening ports are on loopback.")
        examples.check(cluster, db)
        killed_worker.check(cluster, db)


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    scratch = Path(tempfile.mkdtemp(prefix="headrace-celery-"))
    trial(scratch)
    shutil.rmtree(scratch)  # After a failure it stays, for its logs.


if __name__ == "__main__":
    main()
