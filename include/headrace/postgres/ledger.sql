-- IF NOT EXISTS would need the right to create schemas even when an administrator has made this one.
do $$ begin if to_regnamespace('headrace') is null then create schema headrace; end if; end $$;

create table headrace.format (version integer not null);
insert into headrace.format values (1);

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
    map_index integer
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
    record text not null
);
create index on headrace.rejects (load_id);

-- The rest is what later loads depend on, so pruning leaves it alone. A regclass follows its
-- table through a rename and through dump and restore, but not through a drop.
create table headrace.tables (
    target regclass primary key,
    memory jsonb not null
);

create table headrace.files (
    target regclass not null,
    location text not null,
    digest text not null,
    stamp text not null
);
create index on headrace.files (target, md5(location));

create table headrace.cursors (
    target regclass not null,
    feed text not null,
    value text not null
);
create unique index on headrace.cursors (target, md5(feed));
