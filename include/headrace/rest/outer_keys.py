"""Read a page's outer keys and split its records in one pass, if an earlier page had those keys."""

from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET, Raw


class OuterKeys(NamedTuple):
    """The keys of a response's outermost object."""

    names: tuple[str, ...]
    records: str  # The one that holds the list of records.

    def decode(self, data: bytes) -> tuple[dict[str, Raw], list[Raw]] | None:
        """The object's members and its records. None if it has another key, or any fault."""
        try:
            values = msgspec.structs.astuple(_decoder_for(self).decode(data))
        except (msgspec.DecodeError, ValueError):  # msgspec takes no key with a quote for a field.
            return None
        members = dict(zip(self.names, values, strict=True))
        records = members[self.records]
        members[self.records] = Raw(msgspec.json.encode(records))
        return {name: value for name, value in members.items() if value is not UNSET}, records


@lru_cache(maxsize=64)
def _decoder_for(keys: OuterKeys) -> msgspec.json.Decoder[Any]:
    names = {f"f{number}": name for number, name in enumerate(keys.names)}
    fields = [
        (field, list[Raw]) if name == keys.records else (field, Raw, UNSET)
        for field, name in names.items()
    ]
    page = msgspec.defstruct("Page", fields, rename=names, kw_only=True, forbid_unknown_fields=True)
    return msgspec.json.Decoder(page)
