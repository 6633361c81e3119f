"""Find the records in a response, by the same rules of shape as in a file."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from headrace import dotted_paths
from headrace.errors import UsageError
from headrace.options import Options
from headrace.rest.body import check_options
from headrace.table_hints import NO_TABLE, TableHints

_DEEPEST_HIDDEN_LIST = 4


class PageContent(NamedTuple):
    """`keys` lead from the top of the body to the value that gave the records."""

    records: list[Raw]
    keys: list[str]
    # The records are the items of a list, and not made from an object.
    is_list: bool = True
    is_one_record: bool = False
    # The list's items are arrays, of which one names the columns.
    has_header_row: bool = False
    # The records as one JSON array, where the response has them so.
    as_array: Raw | None = None


@dataclass(frozen=True)
class RecordFinder:
    options: Options
    hints: TableHints = NO_TABLE

    def __post_init__(self) -> None:
        check_options(self.options)
        if self.options.records:
            raise UsageError("`records` is a setting of the API's source here, not a load option.")

    def in_list(self, items: list[Raw], text: Raw, keys: list[str], name: str) -> PageContent:
        are_rows = bool(items) and dotted_paths.first_byte(items[0]) == b"["
        if not items or (self.options.shape in (None, "records") and not are_rows):
            return PageContent(items, keys, as_array=text)
        has_header_row = self.options.header != "none" and self.options.shape != "records"
        return PageContent(self._records(text, name), keys, has_header_row=has_header_row)

    def in_object(self, text: Raw, keys: list[str], name: str) -> PageContent:
        from headrace.sources import json_shapes

        records = self._records(text, name)
        if records == [Raw(b"".join(bytes(text).splitlines()))]:
            return PageContent(records, keys, is_list=False, is_one_record=True)
        may_be_wrapper = self.options.shape in (None, "records", "rows")
        if may_be_wrapper and (key := json_shapes.wrapper_key(bytes(text))):
            # It is read as later pages will be, so that a page which repeats it looks the same.
            member = dotted_paths.members(text)[key]
            items = list(dotted_paths.members(member).values())
            return self.in_list(items, member, [*keys, key], name)
        return PageContent(records, keys, is_list=False)

    def in_lines(self, values: list[Raw | None], are_picked: bool, name: str) -> PageContent:
        """For NDJSON. As in a file, no shape is guessed, lest the lines come out mixed."""
        lines = [value for value in values if value is not None and value != Raw(b"null")]
        if not are_picked and self.options.shape in (None, "record", "records", "rows"):
            text = Raw(b"[%b]" % b",".join(lines))
            is_whole = self.options.shape == "record"
            return PageContent(lines, []) if is_whole else self.in_list(lines, text, [], name)
        records = []
        for line in lines:
            is_record = self.options.shape is None and dotted_paths.first_byte(line) == b"{"
            records += [line] if is_record else self._records(line, name)
        return PageContent(records, [])

    def hidden_list(self, content: PageContent) -> PageContent | None:
        """The list inside a lone record, if that record may be a page in an unusual envelope."""
        if not content.is_one_record or self.options.shape == "record":
            return None
        lists = _lists_of_objects(content.records[0], content.keys, _DEEPEST_HIDDEN_LIST)
        return max(lists, key=lambda found: len(found.records), default=None)

    def check_is_no_wrapper(self, content: PageContent, name: str) -> None:
        """Refuse a lone record that may be an unusual wrapper, as in a file."""
        from headrace.sources import json_shapes

        if content.is_one_record:
            options = replace(self.options, records=".".join(content.keys) or None)
            text = bytes(content.records[0])
            json_shapes.records_of(text, options, name, self.hints, checks_envelope=True)

    def _records(self, text: Raw, name: str) -> list[Raw]:
        # DAG files import the hook each time they are parsed, and this module brings in Arrow.
        from headrace.sources import json_shapes

        return list(map(Raw, json_shapes.records_of(bytes(text), self.options, name, self.hints)))


def _lists_of_objects(text: Raw, keys: list[str], depth_left: int) -> Iterator[PageContent]:
    members = dotted_paths.members(text)
    if "id" in members or not depth_left:  # The lists of a thing with an id are its own.
        return
    for key, member in members.items():
        if dotted_paths.first_byte(member) == b"{":
            yield from _lists_of_objects(member, [*keys, key], depth_left - 1)
            continue
        items = list(dotted_paths.members(member).values())
        if items and dotted_paths.first_byte(items[0]) == b"{":
            yield PageContent(items, [*keys, key])
