-- Where rows under `newest` differ in their columns: those that a key's rows had at one value of
-- `newest`. The bits are in the order of `column_record` in the table's metadata.
create table headrace.row_columns (
    table_id bigint not null references headrace.tables on delete cascade,
    key_digest uuid not null,
    newest text not null,
    columns bit varying not null,
    primary key (table_id, key_digest, newest)
);
