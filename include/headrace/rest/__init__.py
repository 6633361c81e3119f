"""Read JSON APIs: requests, logins, pages and cursors. Nothing here knows of Airflow."""
