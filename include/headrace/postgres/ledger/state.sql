-- These tables hold what later loads depend on, so pruning leaves them alone.

-- `target` follows its table through a rename, and through a dump and restore. It is NULL once we
-- have seen that the table was dropped. The names are those that the table had at its last load.
-- `contents` is the evidence by which a later load tells whether the rows are still there.
create table headrace.tables (
    id bigint generated always as identity primary key,
    target regclass,
    table_schema text not null,
    table_name text not null,
    metadata jsonb not null,
    contents jsonb
);
create index on headrace.tables (target);
create index on headrace.tables (table_schema, table_name);

-- `place` orders the files as they were loaded. `part` names the sheet, records or lines that were
-- loaded, and is NULL where format 1 did not record it. `attempt` is set where `location` names an
-- Airflow task. `slices` are the values of `within` that the file's rows had. `digest` is that of the
-- file as it was stored, `contents` has one for each file packed in it, and `heads` for their starts.
-- After those, `heads` may have what else the file is known by: for a short one, its unpacked size
-- and a digest of its first two lines or of a JSON array's first element, and for a workbook, a
-- marker and a digest of its rows.
-- `origin` is the first location of a merged file that has moved.
create table headrace.files (
    id bigint generated always as identity primary key,
    table_id bigint not null references headrace.tables on delete cascade,
    place bigint not null,
    location text not null,
    origin text,
    digest text not null,
    fingerprint text not null,
    size bigint,
    contents text[],
    heads text[],
    part jsonb,
    attempt text,
    slices text[],
    in_doubt boolean not null default false
);
create index on headrace.files (table_id, md5(location));
create index on headrace.files (table_id, place);
create index on headrace.files (table_id, size);

create table headrace.cursors (
    id bigint generated always as identity primary key,
    table_id bigint not null references headrace.tables on delete cascade,
    feed text not null,
    value text not null,
    in_doubt boolean not null default false
);
create unique index on headrace.cursors (table_id, md5(feed));

-- The columns that the records of an API or a pattern have filled.
create table headrace.source_columns (
    id bigint generated always as identity primary key,
    table_id bigint not null references headrace.tables on delete cascade,
    source text not null,
    columns text[] not null
);
create unique index on headrace.source_columns (table_id, md5(source));

-- Keys that `deleted_when` removed, with their value of `newest`, so that no older row revives them.
create table headrace.deleted_keys (
    table_id bigint not null references headrace.tables on delete cascade,
    key_digest uuid not null,
    newest text not null,
    primary key (table_id, key_digest, newest)
);
