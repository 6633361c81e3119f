"""The cursor of an incremental load: the greatest value loaded, as the API spelled it."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import Raw

from headrace.errors import Refused, quoted
from headrace.rest.request import decode_exactly, encode_exactly
from headrace.rest.settings import Incremental

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_WHOLE_SECONDS = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(?::\d\d)?)?")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}

Rank = Decimal | datetime


class Watermark:
    """Tracks one run. The stored cursor is JSON, so a number stays one and text stays text."""

    def __init__(self, settings: Incremental, stored: str | None) -> None:
        self._settings = settings
        self._value: Any = None if stored is None else decode_exactly(stored)
        self._rank = None if stored is None else self._rank_of(self._value)
        self._started = datetime.now(UTC)
        self._decode = _field_decoder(settings.field).decode
        self._saw_records = self._saw_values = False

    def bound(self) -> Any:
        """What to send: the cursor less the look-back, in the cursor's own spelling."""
        if self._value is None:
            return self._settings.start
        if isinstance(self._rank, datetime):
            return self._time_bound(self._rank)
        back = self._settings.lookback
        number = Decimal(self._value)
        whole = int(number) - (1 if back is None else int(back))
        whole = max(whole, 0) if number >= 0 else whole - 1
        return str(whole).zfill(_padding(self._value)) if isinstance(self._value, str) else whole

    def _time_bound(self, moment: datetime) -> str:
        back = str(self._settings.lookback or ("10m" if self._settings.lookback is None else "0s"))
        try:
            moment -= timedelta(**{_UNITS[back[-1]]: int(back[:-1])})
        except OverflowError:
            moment = datetime.min.replace(tzinfo=moment.tzinfo)
        if self._settings.format:
            return moment.strftime(self._settings.format)
        found = _WHOLE_SECONDS.match(self._value)
        assert found
        return moment.isoformat(found[1] or "T")[: found.end()] + str(self._value[found.end() :])

    def see(self, records: list[Raw]) -> None:
        self._saw_records |= bool(records)
        for value in self._values(records):
            self._saw_values = True
            rank = self._rank_of(value)
            # A record changed during this run may hide an earlier change on a page already read,
            # and a date far in the future would hide everything. Neither moves the cursor.
            if isinstance(rank, datetime) and rank > self._started:
                continue
            if self._rank is not None and type(rank) is not type(self._rank):
                raise self._refusal("mixes numbers and times", "Reset the cursor with `again`.")
            if self._rank is None or rank > self._rank:  # type: ignore[operator]
                self._value, self._rank = value, rank

    def cursor(self) -> str | None:
        if self._saw_records and not self._saw_values:
            raise self._refusal("has a value in no record", "Spell it as the API does.")
        return None if self._value is None else encode_exactly(self._value).decode()

    def _values(self, records: list[Raw]) -> set[Any]:
        try:
            values = self._decode(b"[%b]" % b",".join(records))
        except msgspec.ValidationError as error:
            raise self._refusal(f"cannot be read ({error})", "Choose another field.") from None
        for _ in self._settings.field.split("."):
            values = [holder.value for holder in values if holder is not None]
        try:
            return set(values) - {None, ""}
        except TypeError:
            raise self._refusal("holds a list or an object", "Choose another field.") from None

    def _rank_of(self, value: Any) -> Rank:
        text, back = str(value), self._settings.lookback
        if _WHOLE_SECONDS.match(text):
            if isinstance(back, int) and back:
                raise self._refusal("holds times", "Give `lookback` a unit, as in 10m, 2h or 1d.")
            try:
                moment = datetime.fromisoformat(text)
            except ValueError:
                pass
            else:
                return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        if isinstance(value, Decimal) or _NUMBER.fullmatch(text):
            if isinstance(back, str):
                raise self._refusal("holds numbers", "Give `lookback` as a number of their units.")
            return Decimal(text)
        raise self._refusal(
            f"holds {quoted(text)}, which is no number, ISO date or ISO time",
            "Choose another field.",
        )

    def _refusal(self, problem: str, hint: str) -> Refused:
        return Refused(f"The `incremental` field {quoted(self._settings.field)} {problem}.", hint)


def _padding(digits: str) -> int:
    return len(digits) if digits.startswith("0") and digits.isdigit() else 0


def _field_decoder(path: str) -> msgspec.json.Decoder[list[Any]]:
    """Decodes one field of each record and skips the rest, several times faster than all."""
    inner: Any = Any
    for name in reversed(path.split(".")):
        inner = msgspec.defstruct("Holder", [("value", inner, None)], rename={"value": name}) | None
    return msgspec.json.Decoder(list[inner], float_hook=Decimal)
