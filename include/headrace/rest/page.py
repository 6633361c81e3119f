"""One response as JSON. Records stay raw bytes, so every digit reaches the loader untouched."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import msgspec
import xxhash
from msgspec import Raw

from headrace import dotted_paths
from headrace.errors import Refused, quoted
from headrace.failure_signs import TROUBLE, failure_in
from headrace.rest.body import BodyFormat, decode_one_level, read_body
from headrace.rest.client import ApiResponse, Client
from headrace.rest.content import PageContent, RecordFinder
from headrace.rest.envelope import Fact, facts_among_columns, facts_around, header_facts
from headrace.rest.outer_keys import OuterKeys
from headrace.rest.request import ApiRequest, as_text, decode_exactly, encode_exactly
from headrace.rest.settings import Resource
from headrace.rest.signs import LINK_HEADER, PagingSigns, is_round, without_doubtful_signs
from headrace.rest.vocabulary import Meaning, as_count, is_set, words_of

# The usual ways to report a failure in spite of status 200.
_ERRORS = ("error", "errors")
_STATUSES = ("cod", "code", "status", "statusCode", "status_code")
_FAILED = re.compile(r"[45]\d\d|error|fail(ed|ure)?", re.IGNORECASE)
_ERROR_NAME = re.compile(
    r"(meta\.)?err(ors?)?[_ -]?(message|msg|type|code|no|description)?", re.IGNORECASE
)
_ALL_IS_WELL = re.compile(r"ok|success\w*|none|no[_ ]?errors?|200|0+", re.IGNORECASE)
# Beside an empty list, "not found" is an ordinary end. As the whole response, it is not.
_TROUBLE = re.compile(rf"{TROUBLE}|\bnot found\b")
# A header has several names, and its first is seldom a sentence.
_ONE_SENTENCE = re.compile(r"[^,;|\t\n]*|(\w+: |([^,;|\s]+ ){2})[^\n]*")
_OPEN_RANGE = re.compile(r"(?!bytes)\D*(\d+)-(\d+)/\*")
_ID_KEYS = ("id", "Id", "ID", "_id", "uuid")
_encode_sorted = msgspec.json.Encoder(decimal_format="number", order="sorted").encode


class Page:
    """A response that is whole and reports no error. `name` says which, in messages."""

    def __init__(
        self,
        name: str,
        request: ApiRequest,
        response: ApiResponse,
        resource: Resource,
        finder: RecordFinder,
        client: Client,
        expected: OuterKeys | None = None,
    ) -> None:
        """`expected` are the `outer_keys` of an earlier page, which make reading quicker."""
        self.name = name
        self.request = request
        self.response = response
        self.resource = resource
        self._finder = finder
        self._client = client
        body = read_body(name, response, finder.options, client.excerpt, expected)
        self.body, self._root, self._format, self.dialects, self._items = body
        self._check_success()

    def _check_success(self) -> None:
        if self._format is BodyFormat.NDJSON_OR_ERROR:
            lines, self._root = self._root, decode_one_level(self.body[1:-1] or b"null")
            self._refuse_errors(self._error_fields())
            self._root = lines
        else:
            self._refuse_errors(self._error_fields())
        if self._format is BodyFormat.JSON_FOR_CSV and self._root != []:
            raise self.refusal("is JSON and not CSV", "Check the request, and `format`.")
        for path, expected in self.resource.expect.items():
            if as_text(self.value(path)) != as_text(expected):
                problem = f"does not have {quoted(path)} set to {as_text(expected)}"
                raise self.refusal(problem, "Check the request, and `expect`.")

    def check_has_no_excuse(self) -> None:
        """Beside records, a key such as `error_message` may be data. Without any, it says why."""
        if self.resource.error_fields != "auto":
            return
        if _TROUBLE.search(message := self._lone_message()):
            raise Refused(
                f"{self.name} answered with an error: {self.excerpt(message.encode())}.",
                "Check the request. If that is ordinary data, set `error_fields: []`.",
            )
        if not isinstance(self._root, dict):
            return
        if self.records and not (self.content.is_one_record and len(self._root) == 1):
            return
        if not self.records and (key := failure_in(self._root)):
            self._refuse_errors(iter([key]))
        meta = [f"meta.{name}" for name in dotted_paths.members(self._root.get("meta"))]
        paths = (path for path in (*self._root, *meta) if _ERROR_NAME.fullmatch(path))
        self._refuse_errors(
            path
            for path in paths
            if is_set(said := self.value(path)) and not _ALL_IS_WELL.fullmatch(str(said))
        )

    def check_is_no_wrapper(self, own_id: str | None) -> None:
        """An object that has the id which was asked for is that very thing, whatever it holds."""
        values = (v for v in self.first_record.values() if dotted_paths.first_byte(v) not in b"[{")
        if own_id is None or own_id not in (as_text(decode_exactly(value)) for value in values):
            self._finder.check_is_no_wrapper(self.content, self.name)

    def _lone_message(self) -> str:
        """A sentence that is the whole response. In CSV, it would pass for a header alone."""
        if self._format is BodyFormat.CSV and not self._root:
            text = self.response.body.decode(errors="replace").strip()
            return text if _ONE_SENTENCE.fullmatch(text) else ""
        if isinstance(self._root, dict) and list(self._root) in (["message"], ["detail"]):
            said = self.value(*self._root)
            return said if isinstance(said, str) else ""
        return ""

    def _refuse_errors(self, paths: Iterator[str]) -> None:
        for path in paths:
            said = self.body if len(self.body) <= 300 else encode_exactly({path: self.value(path)})
            raise Refused(
                f"{self.name} answered with an error: {self.excerpt(said)}.",
                f"Check the request. If {quoted(path)} is ordinary data, set `error_fields`.",
            )

    def _error_fields(self) -> Iterator[str]:
        paths = self.resource.error_fields
        if paths != "auto":
            yield from (path for path in paths if is_set(self.value(path)))
        elif isinstance(self._root, dict):
            yield from (name for name in _ERRORS if is_set(self.value(name)))
            yield from (name for name in ("ok", "success") if self.value(name) is False)
            codes = _STATUSES if "message" in self._root else ()
            yield from (name for name in codes if _FAILED.fullmatch(str(self.value(name))))

    def excerpt(self, text: bytes) -> str:
        return self._client.excerpt(text)

    def refusal(self, problem: str, hint: str) -> Refused:
        return Refused(f"The answer to {self.name} {problem}: {self.excerpt(self.body)}.", hint)

    def has(self, place: str) -> bool:
        if place.startswith("header:"):
            return place.removeprefix("header:").strip() in self.response.headers
        return dotted_paths.locate(self._root, place) is not None

    def value(self, place: str) -> Any:
        """What stands at a dotted path or in a `header:`, or None."""
        if place.startswith("header:"):
            return self.response.headers.get(place.removeprefix("header:").strip())
        raw = dotted_paths.find(self._root, place)
        return None if raw is None else decode_exactly(raw)

    @cached_property
    def content(self) -> PageContent:
        if self._format is not BodyFormat.JSON:
            return self._content_of_lines()
        keys, text = self._locate_records()
        value = (self._items or decode_one_level(text)) if keys else self._root
        if value is None or value == {} or self.response.status == 204:
            return PageContent([], keys)
        if isinstance(value, list):
            if not keys and list(map(dotted_paths.first_byte, value[:3])) == [b"{", b"["]:
                raise self.refusal("is an object and then a list", 'Set `records` to "1".')
            return self._finder.in_list(value, text, keys, self.name)
        if isinstance(value, dict):
            return self._finder.in_object(text, keys, self.name)
        raise self.refusal("has no list of records", "Give the list's path in `records`.")

    @property
    def outer_keys(self) -> OuterKeys | None:
        """None unless `records` names a list in the body's outermost object."""
        path, content = self.resource.records, self.content
        is_plain = self._format is BodyFormat.JSON and isinstance(self._root, dict)
        if not (is_plain and path in self._root and content.keys == [path] and content.is_list):
            return None
        return OuterKeys(tuple(self._root), content.keys[0])

    def _content_of_lines(self) -> PageContent:
        path, is_csv = self.resource.records, self._format is BodyFormat.CSV
        if is_csv and (path or self._finder.options.shape):
            raise Refused(
                f"{self.name} answered with CSV, whose rows are the records.",
                f"Remove `{'records' if path else 'shape'}`.",
            )
        if is_csv:
            return PageContent(self._root, [], has_header_row=True, as_array=Raw(self.body))
        values = [dotted_paths.find(line, path) for line in self._root] if path else self._root
        if path and None in values and not self.resource.records_optional:
            raise self.refusal(f"has a line without {quoted(path)}", "Check `records`.")
        return self._finder.in_lines(values, bool(path), self.name)

    def _locate_records(self) -> tuple[list[str], Raw]:
        path = self.resource.records
        if path is None or self.response.status == 204:
            return [], Raw(self.body)
        if found := dotted_paths.locate(self._root, path):
            return found
        if self._has_other_records():
            raise self.refusal(f"has no {quoted(path)}, but records elsewhere", "Check `records`.")
        if self.resource.records_optional:
            return [path], Raw(b"null")
        raise self.refusal(
            f"has no {quoted(path)}",
            "Check `records`. If the API leaves it out when there are none, "
            "set `records_optional`.",
        )

    def _has_other_records(self) -> bool:
        """Whether the body is plainly a list of records, or a wrapper around one."""
        from headrace.sources import json_shapes  # It brings in Arrow, which DAG files do not need.

        if isinstance(self._root, list):
            return bool(self._root)
        key = json_shapes.wrapper_key(bytes(self.body))
        return key is not None and bool(dotted_paths.members(self._root[key]))

    @property
    def records(self) -> list[Raw]:
        return self.content.records

    @cached_property
    def ids(self) -> list[Any] | None:
        """Each record's id, if each has one and no two are the same."""
        if not (key := next((key for key in _ID_KEYS if key in self.first_record), None)):
            return None
        ids = dotted_paths.find_in_each(self.records, key, self.content.as_array)
        try:
            distinct = set(ids)
        except TypeError:  # The ids are objects, as in {"$oid": ...}, with keys in any order.
            distinct = set(ids := list(map(_encode_sorted, ids)))
        return ids if None not in distinct and len(distinct) == len(ids) else None

    @cached_property
    def digest(self) -> int:
        """Equal for pages with the very same records, whatever the spacing between them."""
        return xxhash.xxh3_128_intdigest(encode_exactly(self.records))

    @cached_property
    def first_record(self) -> Mapping[str, Raw]:
        return dotted_paths.members(self.records[0]) if self.records else {}

    @cached_property
    def signs(self) -> PagingSigns:
        link = self.response.next_link
        facts = [Fact(LINK_HEADER, words_of("next link"), link)] if link else []
        facts += [*self._body_facts(), *header_facts(self.response.headers)]
        records_name = self.content.keys[-1] if self.content.keys else ""
        return PagingSigns(facts, self.request, records_name, self.first_record)

    def _body_facts(self) -> Iterator[Fact]:
        content, root = self.content, self._root
        if self._format is not BodyFormat.JSON:
            return
        if self.hidden_list:
            facts = list(facts_around(root, self.hidden_list.keys))
            yield from without_doubtful_signs(facts, len(self.hidden_list.records))
        elif not content.is_one_record:  # A lone record's `total` or `next` is data.
            yield from facts_around(root, content.keys)
            if not content.is_list and self._finder.options.shape != "keyed":
                yield from facts_among_columns(root, content.keys)

    @cached_property
    def hidden_list(self) -> PageContent | None:
        return self._finder.hidden_list(self.content)

    @cached_property
    def total(self) -> int | None:
        """The number of records on all pages, if the response states it."""
        place = self.resource.total
        if place == "auto":
            return self.signs.number(Meaning.TOTAL)
        return as_count(self.value(place)) if place else None

    @property
    def open_range(self) -> range | None:
        """The positions of its records, if a header gives them but no total."""
        found = _OPEN_RANGE.fullmatch(self.response.headers.get("Content-Range", ""))
        return range(int(found[1]), int(found[2]) + 1) if found else None

    @property
    def looks_full(self) -> bool:
        """Whether it has as many records as a page size would allow."""
        count = len(self.records)
        return count in self.signs.page_sizes or is_round(count)
