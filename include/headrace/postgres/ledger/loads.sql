-- IF NOT EXISTS would need the right to create schemas even when an administrator has made this one.
do $$ begin if to_regnamespace('headrace') is null then create schema headrace; end if; end $$;

-- Every table has a primary key, without which a publication would forbid UPDATE and DELETE.
create table headrace.format (version integer primary key);
insert into headrace.format values (3);

-- One row per attempt.
create table headrace.loads (
    id bigint generated always as identity primary key,
    started_at timestamptz not null,
    seconds double precision not null,
    status text not null check (status in ('loaded', 'skipped', 'failed')),
    source text not null,
    table_schema text not null,
    table_name text not null,
    mode text not null,
    rows_read bigint not null,
    rows_inserted bigint not null,
    rows_updated bigint not null,
    rows_unchanged bigint not null,
    rows_deleted bigint not null,
    rows_rejected bigint not null,
    rows_superseded bigint not null,
    schema_changes text[] not null,
    notes text[] not null,
    error text,
    dag_id text,
    task_id text,
    run_id text,
    map_index integer,
    -- For a child table, the load of the table that its rows belong to.
    parent_id bigint,
    failed_check text,
    due_at timestamptz
);
create index on headrace.loads (table_schema, table_name, id);

-- `record` is the row as the source spelled it. `header` is the line to put above it to load it
-- again as CSV, or NULL when the record is a JSON object.
create table headrace.rejects (
    load_id bigint not null references headrace.loads on delete cascade,
    source text not null,
    line bigint not null,
    column_name text,
    reason text not null,
    header text,
    record text not null,
    id bigint generated always as identity primary key
);
create index on headrace.rejects (load_id);
