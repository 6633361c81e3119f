"""Put an item's names and values into each record that was fetched for it."""

from decimal import Decimal, InvalidOperation
from itertools import compress
from typing import Any

import msgspec
from msgspec import Raw

from headrace import dotted_paths
from headrace.errors import Refused, quoted
from headrace.rest.request import as_text, encode_exactly
from headrace.sources import Item, ItemValue


class ItemColumns:
    def __init__(self, all_names: tuple[str, ...], withheld: tuple[str, ...]) -> None:
        self._is_column = [name not in withheld for name in all_names]
        self._names = names = tuple(compress(all_names, self._is_column))
        self._keys = [encode_exactly(name) for name in names]
        fields = {f"field_{position}": name for position, name in enumerate(names)}
        own_values = msgspec.defstruct(
            "OwnValues", [(field, Any, msgspec.UNSET) for field in fields], rename=fields, gc=False
        )
        self._has_none = own_values()
        self._decode = msgspec.json.Decoder(own_values, float_hook=Decimal).decode

    def added_to(self, records: list[Raw], item: Item) -> list[bytes]:
        item = tuple(compress(item, self._is_column))
        members = [
            b"%b:%b" % (key, encode_exactly(value))
            for key, value in zip(self._keys, item, strict=True)
        ]
        all_members = b",".join(members)
        extended = []
        for record in records:
            if dotted_paths.first_byte(record) != b"{":
                record = Raw(b'{"value":%b}' % bytes(record))
            own = self._decode(record)
            added = all_members if own == self._has_none else self._lacking(own, item, members)
            rest = bytes(record)[1:].lstrip()
            separator = b"," if added and not rest.startswith(b"}") else b""
            extended.append(b"{%b%b%b" % (added, separator, rest))
        return extended

    def _lacking(self, own: msgspec.Struct, item: Item, members: list[bytes]) -> bytes:
        """The members that the record lacks. Those that it has must agree with the item."""
        lacking = []
        found = msgspec.structs.astuple(own)
        for name, stated, value, member in zip(self._names, found, item, members, strict=True):
            if stated is msgspec.UNSET:
                lacking.append(member)
            elif not _are_same(stated, value):
                raise Refused(
                    f"A record has its own {quoted(name)}, with another value than the item's.",
                    f"Give it another name in `for_each` and in the placeholder, such as "
                    f"parent_{name}. For `days`, list the windows by `query` or `values` instead.",
                )
        return b",".join(lacking)


def _are_same(stated: Any, value: ItemValue) -> bool:
    """An API may send the id 7 as "7", or the number 1.50 as 1.5."""
    if stated is None or value is None:
        return stated is value
    if isinstance(stated, str) and isinstance(value, str):
        return stated == value
    try:
        return Decimal(as_text(stated)) == Decimal(as_text(value))
    except InvalidOperation:
        return as_text(stated) == as_text(value)
