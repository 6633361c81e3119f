"""The Loads page: a read-only view of the ledger inside Airflow's UI."""
