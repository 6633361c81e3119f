-- A database as format 2 wrote it, from pg_dump. Every later release must open it whole.
CREATE SCHEMA headrace;
COMMENT ON SCHEMA public IS '';
CREATE TABLE headrace.cursors (
    id bigint NOT NULL,
    table_id bigint NOT NULL,
    feed text NOT NULL,
    value text NOT NULL,
    in_doubt boolean DEFAULT false NOT NULL
);
ALTER TABLE headrace.cursors ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME headrace.cursors_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE headrace.deleted_keys (
    table_id bigint NOT NULL,
    key_digest uuid NOT NULL,
    newest text NOT NULL
);
CREATE TABLE headrace.files (
    id bigint NOT NULL,
    table_id bigint NOT NULL,
    place bigint NOT NULL,
    location text NOT NULL,
    origin text,
    digest text NOT NULL,
    fingerprint text NOT NULL,
    size bigint,
    contents text[],
    heads text[],
    part jsonb,
    attempt text,
    slices text[],
    in_doubt boolean DEFAULT false NOT NULL
);
ALTER TABLE headrace.files ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME headrace.files_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE headrace.format (
    version integer NOT NULL
);
CREATE TABLE headrace.loads (
    id bigint NOT NULL,
    started_at timestamp with time zone NOT NULL,
    seconds double precision NOT NULL,
    status text NOT NULL,
    source text NOT NULL,
    table_schema text NOT NULL,
    table_name text NOT NULL,
    mode text NOT NULL,
    rows_read bigint NOT NULL,
    rows_inserted bigint NOT NULL,
    rows_updated bigint NOT NULL,
    rows_unchanged bigint NOT NULL,
    rows_deleted bigint NOT NULL,
    rows_rejected bigint NOT NULL,
    rows_superseded bigint NOT NULL,
    schema_changes text[] NOT NULL,
    notes text[] NOT NULL,
    error text,
    dag_id text,
    task_id text,
    run_id text,
    map_index integer,
    parent_id bigint,
    failed_check text,
    due_at timestamp with time zone,
    CONSTRAINT loads_status_check CHECK ((status = ANY (ARRAY['loaded'::text, 'skipped'::text, 'failed'::text])))
);
ALTER TABLE headrace.loads ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME headrace.loads_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE headrace.rejects (
    load_id bigint NOT NULL,
    source text NOT NULL,
    line bigint NOT NULL,
    column_name text,
    reason text NOT NULL,
    header text,
    record text NOT NULL,
    id bigint NOT NULL
);
ALTER TABLE headrace.rejects ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME headrace.rejects_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE headrace.source_columns (
    id bigint NOT NULL,
    table_id bigint NOT NULL,
    source text NOT NULL,
    columns text[] NOT NULL
);
ALTER TABLE headrace.source_columns ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME headrace.source_columns_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE headrace.tables (
    id bigint NOT NULL,
    target regclass,
    table_schema text NOT NULL,
    table_name text NOT NULL,
    metadata jsonb NOT NULL,
    contents jsonb
);
ALTER TABLE headrace.tables ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME headrace.tables_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.fed (
    id bigint,
    at date
);
CREATE TABLE public.people (
    id bigint,
    at bigint,
    op text,
    name text
);
CREATE TABLE public.t (
    order_no bigint,
    day date,
    total numeric,
    later text
);
INSERT INTO headrace.cursors OVERRIDING SYSTEM VALUE VALUES (1, 2, 'updated', '2024-12-25', false);
INSERT INTO headrace.deleted_keys VALUES (3, 'e4b00b4a-65a4-15cf-9eba-a9f83719c071', '5');
INSERT INTO headrace.files OVERRIDING SYSTEM VALUE VALUES (1, 1, 1, 'january.csv', NULL, '5bc33cd2f203c28698ecd89b60357b36', '', 49, '{5bc33cd2f203c28698ecd89b60357b36}', '{c55ddef57a7b1dbf,"49 bytes 32d2448bfeed87ec"}', '{}', NULL, NULL, false);
INSERT INTO headrace.files OVERRIDING SYSTEM VALUE VALUES (2, 3, 1, 'changes.csv', NULL, '6408889e14bef3a3e4bfb35b733b0993', '', 31, '{6408889e14bef3a3e4bfb35b733b0993}', '{92f3a2bc44f6527e,"31 bytes 69b4d32c5675a3d3"}', '{}', NULL, NULL, false);
INSERT INTO headrace.format VALUES (2);
INSERT INTO headrace.loads OVERRIDING SYSTEM VALUE VALUES (1, '2027-01-05 17:35:49.950235+00', 0.13555803400049626, 'loaded', 'january.csv', 'public', 't', 'append', 2, 1, 0, 0, 0, 1, 0, '{"create table \"public\".\"t\" (\"order_no\" bigint, \"day\" date, \"total\" numeric, \"later\" text)"}', '{}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO headrace.loads OVERRIDING SYSTEM VALUE VALUES (2, '2027-01-05 17:35:50.095344+00', 0.06114628100021946, 'loaded', 'updated', 'public', 'fed', 'merge', 1, 1, 0, 0, 0, 0, 0, '{"create table \"public\".\"fed\" (\"id\" bigint, \"at\" date)","create unique index on \"public\".\"fed\" (\"id\")"}', '{}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO headrace.loads OVERRIDING SYSTEM VALUE VALUES (3, '2027-01-05 17:35:50.168639+00', 0.04148054699999193, 'loaded', 'changes.csv', 'public', 'people', 'merge', 2, 1, 0, 0, 0, 0, 1, '{"create table \"public\".\"people\" (\"id\" bigint, \"at\" bigint, \"op\" text, \"name\" text)","create unique index on \"public\".\"people\" (\"id\")"}', '{}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO headrace.rejects OVERRIDING SYSTEM VALUE VALUES (1, 'january.csv', 3, NULL, 'the row has 2 cells, but the header has 4', 'Order No;day;total;later', '2;bad', 1);
INSERT INTO headrace.source_columns OVERRIDING SYSTEM VALUE VALUES (1, 2, 'updated', '{at,id}');
INSERT INTO headrace.tables OVERRIDING SYSTEM VALUE VALUES (1, 'public.t', 'public', 't', '{"parent": null, "vacant": ["later"], "columns": {"day": "date", "later": "text", "total": "numeric", "order_no": "bigint"}, "created": true, "decimal": ",", "headers": {"[\"day\", 0]": "day", "[\"later\", 0]": "later", "[\"total\", 0]": "total", "[\"Order No\", 0]": "order_no"}, "dated_by": null, "histories": {"day": {"styles": ["31/01/2024"], "typed_by": "values", "respelled": true, "convention": "dmy"}, "later": {"typed_by": "values"}, "total": {"typed_by": "values", "respelled": true, "convention": ",", "has_amounts": true}, "order_no": {"typed_by": "values"}}, "notations": {",": ["semicolon"], "dmy": ["semicolon 31/01/2024"]}, "date_order": "dmy", "flattening": [], "matched_names": {}, "deletion_terms": null}', '{"oid": 16484, "bytes": 8192, "types": {"day": "date", "later": "text", "total": "numeric", "order_no": "bigint"}, "sample": [{"day": 264291483, "later": null, "total": -1672343301, "order_no": -631133447}], "changes": 0, "counted": false, "inserts": 1, "storage": [16484], "is_empty": false, "persistence": "p", "transaction": "731"}');
INSERT INTO headrace.tables OVERRIDING SYSTEM VALUE VALUES (2, 'public.fed', 'public', 'fed', '{"parent": null, "vacant": [], "columns": {"at": "date", "id": "bigint"}, "created": true, "decimal": null, "headers": {"[\"at\", 0]": "at", "[\"id\", 0]": "id"}, "dated_by": null, "histories": {"at": {"styles": ["2024-01-31"], "typed_by": "values"}, "id": {"typed_by": "values", "key_spellings": [["places 0", "''0'' 0", 1.0, 1.0, "1"]]}}, "notations": {}, "date_order": null, "flattening": ["at", "id"], "matched_names": {}, "deletion_terms": null}', '{"oid": 16489, "bytes": 8192, "types": {"at": "date", "id": "bigint"}, "sample": [{"at": 264291483, "id": -631133447}], "changes": 0, "counted": true, "inserts": 1, "storage": [16489], "is_empty": false, "persistence": "p", "transaction": "735"}');
INSERT INTO headrace.tables OVERRIDING SYSTEM VALUE VALUES (3, 'public.people', 'public', 'people', '{"parent": null, "vacant": [], "columns": {"at": "bigint", "id": "bigint", "op": "text", "name": "text"}, "created": true, "decimal": null, "headers": {"[\"at\", 0]": "at", "[\"id\", 0]": "id", "[\"op\", 0]": "op", "[\"name\", 0]": "name"}, "dated_by": null, "histories": {"at": {"typed_by": "values"}, "id": {"typed_by": "values", "key_spellings": [["places 0", "''0'' 0", 1.0, 2.0, "1"]]}, "op": {"typed_by": "values"}, "name": {"typed_by": "values"}}, "notations": {}, "date_order": null, "flattening": [], "matched_names": {"op": [[]]}, "deletion_terms": {"key": ["id"], "newest": "at"}}', '{"oid": 16500, "bytes": 8192, "types": {"at": "bigint", "id": "bigint", "op": "text", "name": "text"}, "sample": [{"at": 1343054358, "id": -631133447, "op": -517996589, "name": -562622298}], "changes": 0, "counted": true, "inserts": 1, "storage": [16500], "is_empty": false, "persistence": "p", "transaction": "739"}');
INSERT INTO public.fed VALUES (1, '2024-12-25');
INSERT INTO public.people VALUES (1, 5, 'U', 'Ann');
INSERT INTO public.t VALUES (1, '2024-12-25', 0.5, NULL);
SELECT pg_catalog.setval('headrace.cursors_id_seq', 1, true);
SELECT pg_catalog.setval('headrace.files_id_seq', 2, true);
SELECT pg_catalog.setval('headrace.loads_id_seq', 3, true);
SELECT pg_catalog.setval('headrace.rejects_id_seq', 1, true);
SELECT pg_catalog.setval('headrace.source_columns_id_seq', 1, true);
SELECT pg_catalog.setval('headrace.tables_id_seq', 3, true);
ALTER TABLE ONLY headrace.cursors
    ADD CONSTRAINT cursors_pkey PRIMARY KEY (id);
ALTER TABLE ONLY headrace.deleted_keys
    ADD CONSTRAINT deleted_keys_pkey PRIMARY KEY (table_id, key_digest, newest);
ALTER TABLE ONLY headrace.files
    ADD CONSTRAINT files_pkey PRIMARY KEY (id);
ALTER TABLE ONLY headrace.format
    ADD CONSTRAINT format_pkey PRIMARY KEY (version);
ALTER TABLE ONLY headrace.loads
    ADD CONSTRAINT loads_pkey PRIMARY KEY (id);
ALTER TABLE ONLY headrace.rejects
    ADD CONSTRAINT rejects_pkey PRIMARY KEY (id);
ALTER TABLE ONLY headrace.source_columns
    ADD CONSTRAINT source_columns_pkey PRIMARY KEY (id);
ALTER TABLE ONLY headrace.tables
    ADD CONSTRAINT tables_pkey PRIMARY KEY (id);
CREATE UNIQUE INDEX cursors_table_id_md5_idx ON headrace.cursors USING btree (table_id, md5(feed));
CREATE INDEX files_table_id_md5_idx ON headrace.files USING btree (table_id, md5(location));
CREATE INDEX files_table_id_place_idx ON headrace.files USING btree (table_id, place);
CREATE INDEX files_table_id_size_idx ON headrace.files USING btree (table_id, size);
CREATE INDEX loads_table_schema_table_name_id_idx ON headrace.loads USING btree (table_schema, table_name, id);
CREATE INDEX rejects_load_id_idx ON headrace.rejects USING btree (load_id);
CREATE UNIQUE INDEX source_columns_table_id_md5_idx ON headrace.source_columns USING btree (table_id, md5(source));
CREATE INDEX tables_table_schema_table_name_idx ON headrace.tables USING btree (table_schema, table_name);
CREATE INDEX tables_target_idx ON headrace.tables USING btree (target);
CREATE UNIQUE INDEX fed_id_idx ON public.fed USING btree (id);
CREATE UNIQUE INDEX people_id_idx ON public.people USING btree (id);
ALTER TABLE ONLY headrace.cursors
    ADD CONSTRAINT cursors_table_id_fkey FOREIGN KEY (table_id) REFERENCES headrace.tables(id) ON DELETE CASCADE;
ALTER TABLE ONLY headrace.deleted_keys
    ADD CONSTRAINT deleted_keys_table_id_fkey FOREIGN KEY (table_id) REFERENCES headrace.tables(id) ON DELETE CASCADE;
ALTER TABLE ONLY headrace.files
    ADD CONSTRAINT files_table_id_fkey FOREIGN KEY (table_id) REFERENCES headrace.tables(id) ON DELETE CASCADE;
ALTER TABLE ONLY headrace.rejects
    ADD CONSTRAINT rejects_load_id_fkey FOREIGN KEY (load_id) REFERENCES headrace.loads(id) ON DELETE CASCADE;
ALTER TABLE ONLY headrace.source_columns
    ADD CONSTRAINT source_columns_table_id_fkey FOREIGN KEY (table_id) REFERENCES headrace.tables(id) ON DELETE CASCADE;
