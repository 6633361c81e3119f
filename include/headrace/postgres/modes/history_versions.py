"""Build a history's new versions, which keep the values of the columns that the source lacks."""

from collections.abc import Collection, Mapping

from psycopg import sql

from headrace.postgres.catalog import TargetTable
from headrace.postgres.connection import compose, listed
from headrace.schema.plan import Plan

_NEW_VERSIONS = """
    select s.*, s."headrace#time" as valid_from, "headrace#next" as valid_to {carried}
    from {changes} s join {times} t on {equal} and t."headrace#time" = s."headrace#time"
    {earlier_version}
    where not ("headrace#corrects" or "headrace#ends")
"""

# This is a join, since a subquery for each change would read an unindexed table each time. A change
# adjoins the earlier version unless a deletion, stored or among the changes, lies between them.
_EARLIER_VERSION = """
    left join (
        with change as (
            select s.*, "headrace#start",
                   max(s."headrace#time") filter (where "headrace#ends") over (
                       partition by {staged_key} order by s."headrace#time") as "headrace#deleted"
            from (select {position}, {key}, "headrace#time", "headrace#ends" from {changes}) s
            join {times} t on {equal} and t."headrace#time" = s."headrace#time")
        select distinct on ("headrace#change") * from (
            select {found} from change s join {table} t on {equal} and valid_from = "headrace#start"
            union all
            select {found} from change s join {table} t on {equal} and valid_from is null
            where "headrace#start" is null) found
    ) earlier on "headrace#change" = s.{position}
"""
_FOUND = """
    s.{position} as "headrace#change",
    coalesce(valid_to > "headrace#time", true)
    and coalesce("headrace#deleted" < valid_from, "headrace#deleted" is null) as "headrace#adjoins",
    t.*
"""


def carried_values(
    target: TargetTable, plan: Plan, written: Collection[str]
) -> dict[str, sql.Composable]:
    """For each other column, its value in a new version, given the version `earlier`."""
    table, defaults = target.definition, target.facts.defaults
    unique = {name for key in target.facts.unique_keys for name in key}
    loaded = {*table.metadata.headers.values(), *plan.columns} - unique
    values: dict[str, sql.Composable] = {}
    for name in {**table.columns, **plan.columns}:
        if name in written or (name in table.columns and table.columns[name].generated):
            continue
        earlier = sql.Identifier("earlier", name)
        if name not in defaults:
            values[name] = compose('case when "headrace#adjoins" then {it} end', it=earlier)
        # Any other default, such as a serial number or the time, is there for each version anew.
        elif defaults[name] and (name in loaded or target.has_constant_default(name)):
            template = 'case when "headrace#adjoins" then {earlier} else {default} end'
            values[name] = compose(template, earlier=earlier, default=target.default_of(name))
    return values


def new_versions(
    carried: Mapping[str, sql.Composable], key: Collection[str], parts: Mapping[str, sql.Composable]
) -> sql.Composed:
    """A query of the changes that start a version, each with its bounds and carried values."""
    columns = (
        compose(", {value} as {name}", value=value, name=sql.Identifier(name))
        for name, value in carried.items()
    )
    earlier_version = compose(
        _EARLIER_VERSION if carried else "",
        staged_key=listed(sql.Identifier("s", name) for name in key),
        found=compose(_FOUND, **parts),
        **parts,
    )
    return compose(
        _NEW_VERSIONS, carried=listed(columns, ""), earlier_version=earlier_version, **parts
    )
