"""Find a table by its name, and read the facts that decide how to write to it."""

import re
from dataclasses import dataclass, field

import msgspec
from psycopg import sql
from psycopg.sql import Composable

from headrace.errors import Refused
from headrace.postgres import columns
from headrace.postgres.connection import Connection, codec_of, compose
from headrace.postgres.transaction import LoadTransaction
from headrace.schema.table import TableDefinition

# The table `c` with its partitions and the tables that inherit from it.
FAMILY = """
    with recursive family (oid) as (
        select c.oid union select inhrelid from pg_inherits join family f on f.oid = inhparent)
    table family
"""

_FACTS = f"""
    select row_to_json(facts)::text from pg_class c, lateral (select array({FAMILY})) f (family),
    lateral (
        select array_agg(p) from pg_publication p
        where puballtables
              or p.oid in (select pnpubid from pg_publication_namespace
                           where pnnspid = relnamespace)
              or p.oid in (select prpubid from pg_publication_rel
                           where prrelid = c.oid
                                 or prrelid in (select pg_partition_ancestors(c.oid)))
    ) p (publications),
    lateral (select
        c.oid::bigint,
        relkind as kind,
        cardinality(family) > 1 as has_children,
        cardinality(family) > 1 or pg_relation_size(c.oid) > 0 as has_pages,
        pg_relation_size(c.oid) as bytes,
        row_security_active(c.oid) as row_security,
        has_table_privilege(c.oid, 'select') as may_select,
        has_table_privilege(c.oid, 'delete') as may_delete,
        has_table_privilege(c.oid, 'truncate') as may_truncate,
        pg_has_role(relowner, 'usage') as is_owner,
        relhasindex or relchecks > 0 or relhastriggers or relkind = 'p' as has_constraints,
        exists (select from pg_trigger where tginitdeferred and tgrelid = any(family))
            as may_defer_checks,
        relhasrules or exists (
            select from pg_trigger where tgrelid = any(family) and not tgisinternal
        ) as has_triggers,
        relhasrules or exists (
            select from pg_trigger where tgrelid = any(family) and not tgisinternal
                                         and tgtype & 8 > 0 and tgenabled <> 'D'
        ) as watches_deletes,
        exists (select from unnest(publications) where pubdelete and not pubtruncate)
            as publishes_no_truncate,
        exists (select from unnest(publications) where pubupdate or pubdelete)
            and relreplident <> 'f'
            and not exists (select from pg_index where indrelid = c.oid
                            and (indisreplident or (indisprimary and relreplident = 'd')))
            as needs_replica_identity,
        relreplident = 'd' as has_default_replica_identity,
        exists (select from pg_constraint where conrelid = c.oid and not convalidated)
            as has_unvalidated_constraints,
        exists (select from pg_index where indrelid = c.oid and indisunique) as has_unique_index,
        array(select to_json(array(select attname from pg_attribute
                                   where attrelid = c.oid
                                         and attnum = any((indkey::int2[])[0:indnkeyatts - 1])))
              from pg_index
              where indrelid = c.oid and indisunique and indisvalid and indimmediate
                    and indpred is null and indexprs is null
              order by not indisprimary, indexrelid
        ) as unique_keys,
        array(select pg_get_expr(indpred, indrelid) from pg_index
              where indrelid = c.oid and indisunique and indpred is not null
        ) as partial_unique_predicates,
        (select coalesce(json_object_agg(referrer::regclass, referrer::bigint), '{{{{}}}}')
         from (select distinct coalesce(pg_partition_root(conrelid)::oid, conrelid)
               from pg_constraint
               where contype = 'f' and confrelid = any(family) and conrelid <> all(family)
              ) referrers (referrer)
        ) as referenced_by,
        exists (select from pg_constraint where conrelid = c.oid and confrelid = c.oid)
            as refers_to_itself,
        array(select json_build_array(objid::regclass::text, attname, seqincrement)
              from pg_depend join pg_sequence on seqrelid = objid
              join pg_attribute on (attrelid, attnum) = (refobjid, refobjsubid)
              where refobjid = c.oid and classid = 'pg_class'::regclass
                    and pg_has_role(relowner, 'usage')
        ) as sequences,
        (select coalesce(json_object_agg(
                    attname, coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0))),
                    '{{{{}}}}')
         from pg_attribute join pg_type on pg_type.oid = atttypid
         left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
         where attrelid = c.oid and not attisdropped
               and (atthasdef or attidentity <> '' or typdefaultbin is not null)
        ) as defaults,
        exists (select from unnest(family) member where pg_stat_get_tuples_deleted(member) > 0)
            as has_had_deletes,
        (select coalesce(json_object_agg(attname, attcollation::regcollation::text), '{{{{}}}}')
         from pg_attribute join pg_collation on pg_collation.oid = attcollation
         where attrelid = c.oid and not collisdeterministic and not attisdropped
        ) as loose_collations
    ) facts
    where c.oid = to_regclass({{table}})
"""

_DATABASE_FACTS = """
    select exists (select from pg_namespace where nspname = {schema}),
           has_database_privilege(current_database(), 'temporary')
"""

_FIND = "select where to_regclass({table}) is not null"

# A literal and its casts, as Postgres prints them.
_CONSTANT = (
    r"""\(*(?:'(?:[^']|'')*'|[\d.]+|true|false|ARRAY\[\])(?:\)|::[\w ."\[\]]+(?:\([\d,]+\))?)*"""
)


class OwnedSequence(msgspec.Struct, array_like=True):
    name: str
    column: str
    step: int


class TableFacts(msgspec.Struct, kw_only=True):
    """What the catalog says about a table. The defaults describe a new one."""

    oid: int = 0
    kind: str = "r"  # As `pg_class.relkind` has it.
    has_children: bool = False
    has_pages: bool = False  # Without any, it has no rows.
    bytes: int = 0
    row_security: bool = False
    may_select: bool = True
    may_delete: bool = True
    may_truncate: bool = True
    is_owner: bool = True
    has_constraints: bool = False  # Postgres itself may refuse a row.
    may_defer_checks: bool = False
    has_triggers: bool = False
    watches_deletes: bool = False  # A trigger or rule would miss the rows that TRUNCATE removes.
    publishes_no_truncate: bool = False
    needs_replica_identity: bool = False  # Without one, a publication forbids UPDATE and DELETE.
    has_default_replica_identity: bool = True
    has_unvalidated_constraints: bool = False  # Stored rows may break them.
    has_unique_index: bool = False
    unique_keys: list[list[str]] = []  # The primary key comes first.
    partial_unique_predicates: list[str] = []  # As SQL.
    referenced_by: dict[str, int] = {}  # The name and oid of each table with a foreign key to it.
    refers_to_itself: bool = False
    sequences: list[OwnedSequence] = []
    defaults: dict[str, str | None] = {}  # As SQL, by column. That of an identity is None.
    has_had_deletes: bool = False  # According to the server's statistics.
    loose_collations: dict[str, str] = {}  # Those under which different texts can be equal.


@dataclass(frozen=True)
class TargetTable:
    definition: TableDefinition
    facts: TableFacts = field(default_factory=TableFacts)
    schema_exists: bool = True
    may_create_temporary_tables: bool = True

    def __str__(self) -> str:
        return str(self.definition)

    @property
    def sql(self) -> sql.Identifier:
        return sql.Identifier(self.definition.schema, self.definition.name)

    @property
    def quoted_name(self) -> str:
        return quoted_name(self.definition)

    def is_unique_in(self, key: list[str]) -> bool:
        """Whether an index proves that no two rows have the same values in these columns."""
        if self.facts.kind == "r" and self.facts.has_children:
            return False  # An index does not reach the tables that inherit from its own.
        return any(set(unique) <= set(key) for unique in self.facts.unique_keys)

    def has_constant_default(self, name: str) -> bool:
        return bool(re.fullmatch(_CONSTANT, self.facts.defaults.get(name) or ""))

    def default_of(self, name: str) -> Composable:
        """What a new row that lacks the column gets."""
        if name not in self.facts.defaults:
            return sql.SQL("null")
        if default := self.facts.defaults[name]:
            return sql.SQL(f"({default})::{self.definition.columns[name].type.sql}")
        template = "nextval(pg_get_serial_sequence({table}, {name}))"
        return compose(template, table=self.quoted_name, name=name)

    def is_unset(self, row: str, name: str) -> Composable:
        """The condition that a row has nobody's choice in the column, but NULL or its default."""
        if name in self.facts.defaults and not self.has_constant_default(name):
            return sql.SQL("true")  # It is computed, as a serial number or the time is.
        template = "coalesce({value}::text = {default}::text, {value}::text is null)"
        return compose(template, value=sql.Identifier(row, name), default=self.default_of(name))

    @property
    def rows_stay_in_place(self) -> bool:
        """Whether a `ctid` names one row, which writing some other row cannot move."""
        facts = self.facts
        side_effects = facts.has_triggers or facts.referenced_by or facts.refers_to_itself
        return facts.kind == "r" and not facts.has_children and not side_effects

    @property
    def shows_all_rows(self) -> bool:
        return self.facts.may_select and not self.facts.row_security


def quoted_name(table: TableDefinition) -> str:
    """The name as `to_regclass` reads it."""
    return sql.Identifier(table.schema, table.name).as_string()


def resolve(connection: Connection, schema: str | None, name: str) -> TableDefinition:
    """The table that a name means, whether or not it exists.

    The exact name comes first, then its lower case, as SQL would read it without quotes.
    """
    query = """
        with spaces (nspname, position) as (
            select * from unnest(case when {schema}::text is null
                                      then array_remove(current_schemas(false)::text[], 'headrace')
                                      else array[{schema}, lower({schema})] end) with ordinality)
        select nspname, coalesce(relname, {name}), relname is not null
        from spaces left join pg_namespace n using (nspname)
        left join pg_class on relnamespace = n.oid and relname in ({name}, lower({name}))
        order by relname is null, n.oid is null, position, relname <> {name} limit 1
    """
    row = connection.execute(compose(query, schema=schema, name=name)).fetchone()
    if row is None:
        raise Refused("The search path has no schema for the table.", "Write it as SCHEMA.NAME.")
    return TableDefinition(*row)


def describe(transaction: LoadTransaction, table: TableDefinition) -> TargetTable:
    """Read the definition of a table that `resolve` has named."""
    name = quoted_name(table)
    definition = TableDefinition(
        table.schema, table.name, encoding=codec_of(transaction.connection)
    )
    about_the_database = compose(_DATABASE_FACTS, schema=table.schema)
    if not table.exists:
        # A new session takes several milliseconds to plan the other queries, even to find nothing.
        database, found = transaction.run(about_the_database, compose(_FIND, table=name))
        if not found.rows:
            return TargetTable(definition, TableFacts(), *database.rows[0])
    database, found, described = transaction.run(
        about_the_database, compose(_FACTS, table=name), compose(columns.QUERY, table=name)
    )
    if not found.rows:
        return TargetTable(definition, TableFacts(), *database.rows[0])
    facts = msgspec.json.decode(found.rows[0][0], type=TableFacts)
    if facts.kind not in "rpvf":
        raise Refused(f"{table} exists and is not a table.", "Choose another name.")
    definition.exists = True
    definition.columns = columns.from_rows(described.rows)
    return TargetTable(definition, facts, *database.rows[0])
