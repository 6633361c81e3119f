"""Cells that spell dates and times become microseconds since 1970, unless something is lost."""

from collections.abc import Collection
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace import arrays
from headrace.arrays import Mask, Numbers
from headrace.options import Options
from headrace.schema.faults import Checked, Fault
from headrace.schema.plan import Rule
from headrace.schema.spellings import INFINITY, MONTHS, Shape
from headrace.schema.table import ColumnType

SECOND = 1_000_000
DAY = 86_400 * SECOND
FOREVER = 2**63 - 1  # Stands for infinity, and its negative for -infinity.
_EPOCH = datetime(1970, 1, 1)

# Splits what a shape has already vouched for, so it can afford to be lax.
_FIELDS = (
    r"\A(?P<a>\d+|[a-z]+)(?P<gap>[ ,./-]+)(?P<b>\d+|[a-z]+)[ ,./-]+(?P<c>\d+)"
    r"(?:[t ,]+(?P<hour>\d+):(?P<minute>\d+)(?::(?P<second>\d+)(?:[.,](?P<fraction>\d+))?)?"
    r" *(?:(?P<half>[ap])m *)?(?:(?P<sign>[zug+-])(?:tc|mt|(?P<hh>\d\d):?(?P<mm>\d*))?)?)?\z"
)


def objection(shape: Shape, rule: Rule, options: Options) -> tuple[str, str] | None:
    """Why no cell of this shape fits, and what to do about it."""
    if shape == INFINITY:
        return None
    if shape.family != "moment":
        return f"is not a {'date' if rule.type.base == 'date' else 'date and time'}", ""
    if shape.proves not in (None, rule.order):
        return f"is not a date in {rule.order} order", "Check `date_order`."
    zoned = "timestamptz" in (shape.type, shape.stored_as)
    if zoned and rule.type.base != "timestamptz":
        return f"has an offset, which {rule.type.sql} would lose", ""
    if not zoned and rule.type.base == "timestamptz" and not options.timezone:
        return "has no offset from UTC", "Name its zone in `timezone`."
    return None


def convert(cells: pa.Array, shapes: Collection[Shape], rule: Rule, options: Options) -> Checked:
    if INFINITY in shapes:
        endless = arrays.matches(cells, INFINITY.pattern)
        values, faults = convert(
            arrays.only(cells, ~endless), set(shapes) - {INFINITY}, rule, options
        )
        ends = np.where(arrays.to_mask(pc.starts_with(cells, "-")), -FOREVER, FOREVER)
        return pc.if_else(arrays.from_numpy(endless), arrays.from_numpy(ends), values), faults
    zoned = {"timestamptz" in (shape.type, shape.stored_as) for shape in shapes}
    if len(zoned) == 1 and all(shape.plain for shape in shapes):
        local = np.full(len(cells), zoned == {False})
        micros = arrays.to_numpy(
            cells.cast(pa.timestamp("us", "UTC" if True in zoned else None)), np.int64
        )
    else:
        micros, local = _parse(cells, rule.order, options.date_order or "dmy")
    present = arrays.present(cells)
    faults = []
    if rule.type.base == "timestamptz" and options.timezone and False in zoned:
        shift, unclear = _utc_offsets(micros, ZoneInfo(options.timezone))
        micros = micros - shift * local
        reason = f"is skipped or repeated by a clock change in {options.timezone}"
        faults.append(Fault(unclear & local & present, reason, "Write it with its offset."))
    values, cut = fit(arrays.only(arrays.from_numpy(micros), present), rule.type)
    return values, faults + cut


def fit(micros: pa.Array, type_: ColumnType) -> Checked:
    if type_.base == "date":
        step, reason = DAY, "has a time of day, which date would lose"
    elif 0 <= type_.modifier < 6:
        step, reason = 10 ** (6 - type_.modifier), f"is more precise than {type_.sql}"
    else:
        return micros, []
    numbers = arrays.to_numpy(micros, np.int64)
    return micros, [Fault(numbers // step * step != numbers, reason)]


def _parse(cells: pa.Array, order: str, dotted_order: str) -> tuple[Numbers, Mask]:
    """Microseconds for any known spelling, and which of them lack an offset."""
    encoded = pc.coalesce(cells, arrays.text("1970-01-01")).dictionary_encode()
    fields = pc.extract_regex(pc.ascii_lower(encoded.dictionary), _FIELDS).field

    def number(cells: pa.Array) -> Numbers:
        digits = arrays.only(cells, arrays.to_mask(pc.ascii_is_decimal(cells)))
        return arrays.to_numpy(digits.cast(pa.int64()), np.int64)

    def starts(name: str, prefix: str) -> Mask:
        return arrays.to_mask(pc.starts_with(fields(name), prefix))

    def month_named(name: str) -> Numbers:
        known = arrays.strings(["", *(month[:3] for month in MONTHS.lower().split())])
        return arrays.to_numpy(
            pc.index_in(pc.utf8_slice_codeunits(fields(name), 0, 3), known), np.int32
        )

    named_a, named_b = month_named("a"), month_named("b")
    a, b, c = number(fields("a")) + named_a, number(fields("b")) + named_b, number(fields("c"))
    year_first = (arrays.lengths(fields("a")) == 4) & (named_a == 0)
    month_first = np.where(starts("gap", "."), dotted_order == "mdy", order == "mdy")
    month_first = (named_a > 0) | (month_first & (named_b == 0) & ~year_first)
    year, month = np.where(year_first, a, c), np.where(month_first, a, b)
    day = np.select([year_first, month_first], [c, b], a)
    days = (
        ((year - 1970) * 12 + month - 1).astype("M8[M]").astype("M8[D]").astype(np.int64) + day - 1
    )

    hour = number(fields("hour"))
    hour = np.select([starts("half", "a"), starts("half", "p")], [hour % 12, hour % 12 + 12], hour)
    east = (number(fields("hh")) * 60 + number(fields("mm"))) * np.where(starts("sign", "-"), -1, 1)
    seconds = (hour * 60 + number(fields("minute")) - east) * 60 + number(fields("second"))
    fraction = number(pc.ascii_rpad(pc.utf8_slice_codeunits(fields("fraction"), 0, 6), 6, "0"))
    rows = arrays.to_numpy(encoded.indices, np.int32)
    local = arrays.lengths(fields("sign")) == 0
    return (days * DAY + seconds * SECOND + fraction)[rows], local[rows]


def _utc_offsets(micros: Numbers, zone: ZoneInfo) -> tuple[Numbers, Mask]:
    """Each local time's offset, and which have none or two. Most days need one look-up."""

    def offsets_at(moments: Numbers, fold: int) -> Numbers:
        times = (_EPOCH + timedelta(microseconds=moment) for moment in moments.tolist())
        shifts = (zone.utcoffset(time.replace(fold=fold)) or timedelta() for time in times)
        return np.array([shift // timedelta(microseconds=1) for shift in shifts], np.int64)

    # Clipped to the years 1 to 9999, which is all that Python's datetime holds.
    micros = micros.clip(-719_162 * DAY, 2_932_897 * DAY - 1)
    days, rows = np.unique(micros // DAY, return_inverse=True)
    at_dawn, at_dusk = offsets_at(days * DAY, 0), offsets_at((days + 1) * DAY - 1, 1)
    shift, changing = at_dawn[rows], (at_dawn != at_dusk)[rows]
    shift[changing] = offsets_at(micros[changing], 0)
    unclear = np.zeros(len(micros), bool)
    unclear[changing] = shift[changing] != offsets_at(micros[changing], 1)
    return shift, unclear
