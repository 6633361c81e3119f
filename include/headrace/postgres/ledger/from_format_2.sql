-- row_columns.sql has been run just before.
update headrace.format set version = 3;

-- The new table gets the owner and the grants of one like it, so that every role can go on.
do $$
declare
    statement text;
begin
    for statement in
        select format('alter table headrace.row_columns owner to %s', relowner::regrole)
        from pg_class where oid = 'headrace.deleted_keys'::regclass
        union all
        select format('grant %s on headrace.row_columns to %s', privilege_type,
                      case when grantee = 0 then 'public' else grantee::regrole::text end)
        from pg_class, aclexplode(relacl) where oid = 'headrace.deleted_keys'::regclass
    loop
        execute statement;
    end loop;
end $$;
