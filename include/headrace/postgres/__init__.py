"""Everything that talks to Postgres: the catalog, COPY, the three modes and the ledger."""
