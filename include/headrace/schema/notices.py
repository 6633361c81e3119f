"""A replace follows its source's columns, so it must not take an error message for the source."""

import re
from collections.abc import Mapping

from headrace.batch import Header
from headrace.errors import Refused, quoted
from headrace.schema import names
from headrace.schema.layouts import Layouts
from headrace.schema.table import TableDefinition

# What services and scripts write in place of data when they have none, or have failed.
_COMPLAINT = r"messages?|msg|notes?|notice|information|details?|reason|err|errors?|fault|warnings?"
_COMPANY = (
    r"info|description|status|code|success|ok|data|results?|count|total|title|type|timestamp|path"
    r"|instance|documentation|url|(?:request|trace|correlation)(?:_id)?"
)
_MOST_NAMES, _FEWEST_WORDS_IN_A_SENTENCE = 12, 3


def refuse_notices(layouts: Layouts, table: TableDefinition) -> None:
    if not table.exists or layouts.options.columns:
        return
    for key, columns in layouts.column_names.items():
        if len(columns) <= _MOST_NAMES + len(layouts.options.add):
            _refuse_a_notice(layouts.by_key[key].source, columns, table)


def _refuse_a_notice(source: str, columns: Mapping[Header, str], table: TableDefinition) -> None:
    own = {header: name for header, name in columns.items() if not header.added}
    is_new = table.columns.keys().isdisjoint(own.values())
    filled = table.columns if is_new else dict.fromkeys(table.metadata.headers.values())
    lost = [name for name in filled if name in table.columns and name not in columns.values()]
    if not own or all(map(_is_notice_name, lost)):
        return
    first, *others = keys = list(dict.fromkeys(header.path[0] for header in own))
    new_keys = {header.path[0] for header, name in own.items() if name not in table.columns}
    complains = any(_has_complaint(key) for key in new_keys)
    is_sentence = is_new and not others and len(first.split()) >= _FEWEST_WORDS_IN_A_SENTENCE
    is_status = keys == ["status"] and (is_new or not any(map(_is_notice_name, lost)))
    if is_sentence or is_status or (complains and sum(map(_is_notice_name, keys)) * 2 > len(keys)):
        raise Refused(
            f"{source} looks like a notice, not like rows of {table}: it has only "
            f"{quoted(', '.join(keys), 200)}, and lacks {quoted(', '.join(lost), 200)}.",
            "Check the source. If it is right, name the columns to load in `columns`.",
        )


def _has_complaint(name: str) -> bool:
    return any(re.fullmatch(_COMPLAINT, word) for word in names.snake(name).split("_"))


def _is_notice_name(name: str) -> bool:
    pattern = rf"(?:(?:{_COMPLAINT}|{_COMPANY})_?)+"
    return re.fullmatch(pattern, names.fit(names.snake(name))) is not None
