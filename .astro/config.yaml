project:
  name: headrace
postgres:
  # Airflow's metadata database. Older Astro CLIs default to Postgres 12.
  tag: "15"
