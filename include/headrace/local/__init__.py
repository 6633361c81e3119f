"""Running on one machine without Docker: an embedded Postgres, and Airflow on top of it."""
