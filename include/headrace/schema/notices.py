"""A replace follows its source's columns, so it must not take an error message for the source."""

import re
from collections.abc import Mapping

from headrace.batch import Header
from headrace.errors import Refused, quoted
from headrace.schema import names
from headrace.schema.layouts import Layouts
from headrace.schema.table import TableDefinition

# What services and scripts write in place of data when they have none, or have failed.
_NOTICE_NAME = (
    r"(?:(?:messages?|msg|notes?|notice|info|information|details?|description|reason|status|code"
    r"|err|errors?|fault|warnings?|success|ok|data|results?|count|total|title|type|timestamp)_?)+"
)
_MOST_NAMES, _FEWEST_WORDS_IN_A_SENTENCE = 5, 3


def refuse_notices(layouts: Layouts, table: TableDefinition) -> None:
    for key, columns in layouts.column_names.items() if table.exists else ():
        if len(columns) <= _MOST_NAMES + len(layouts.options.add):
            _refuse_a_notice(layouts.by_key[key].source, columns, table)


def _refuse_a_notice(source: str, columns: Mapping[Header, str], table: TableDefinition) -> None:
    own = {header.text: name for header, name in columns.items() if not header.added}
    is_new = table.columns.keys().isdisjoint(own.values())
    filled = table.columns if is_new else dict.fromkeys(table.metadata.headers.values())
    lost = [name for name in filled if name in table.columns and name not in columns.values()]
    if not own or all(map(_is_notice_name, lost)):
        return
    first, *others = own
    is_sentence = is_new and not others and len(first.split()) >= _FEWEST_WORDS_IN_A_SENTENCE
    if is_sentence or all(map(_is_notice_name, own)):
        raise Refused(
            f"{source} looks like a notice, not like rows of {table}: it has only "
            f"{quoted(', '.join(own), 200)}, and lacks {quoted(', '.join(lost), 200)}.",
            "Check the source. If it is right, drop the table or those columns first.",
        )


def _is_notice_name(name: str) -> bool:
    return re.fullmatch(_NOTICE_NAME, names.fit(names.snake(name))) is not None
