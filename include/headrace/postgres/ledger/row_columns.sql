-- Where rows under `newest` differ in their columns: those that a key's rows had at one value of
-- `newest`. The bits are in the order of `column_record` in the table's metadata. In that order too,
-- `hashes` has what a stored row was left with in the other columns, to tell if someone changes it.
create table headrace.row_columns (
    table_id bigint not null references headrace.tables on delete cascade,
    key_digest uuid not null,
    newest text not null,
    columns bit varying not null,
    hashes integer[],
    primary key (table_id, key_digest, newest)
);
