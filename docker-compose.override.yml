# `astro dev start` merges this in. Your tables live here, apart from Airflow's own database.
services:
  warehouse:
    # A volume opens only under the major version that made it.
    image: postgres:17
    restart: unless-stopped
    environment:
      # The same as postgres_default in airflow_settings.yaml.
      POSTGRES_DB: warehouse
      POSTGRES_USER: warehouse
      POSTGRES_PASSWORD: warehouse
    ports:
      - "127.0.0.1:${WAREHOUSE_PORT:-5433}:5432"
    volumes:
      - warehouse_data:/var/lib/postgresql/data
    networks:
      - airflow
    shm_size: 256mb
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=warehouse"]
      interval: 5s
      retries: 12

volumes:
  warehouse_data:
