"""Text that Postgres would read as another value than was meant makes its row bad."""

import pytest

INTERVALS = {
    "1.02:03:04": "1 day 02:03:04",
    "-10.00:30:00.1230000": "-10 days -00:30:00.123",
    "1 day, 2:03:04": "1 day 02:03:04",
    "-1 day, 23:00:00": "-1 days +23:00:00",
    "-1 days +23:00:00": "-1 days +23:00:00",
    "-1 years -2 mons +3 days 04:00:00": "-1 years -2 mons +3 days 04:00:00",
    "@ 1 day 2 hours ago": "-1 days -02:00:00",
    "1 Hour, 30 Minutes": "01:30:00",
    "1h30m": "01:30:00",
    "5m": "00:05:00",
    "1.5 years": "1 year 6 mons",
    "-1.5 hours": "-01:30:00",
    "1.5 ms": "00:00:00.0015",
    "36:30": "36:30:00",
    "-0:30:00": "-00:30:00",
    "3 04:05:06": "3 days 04:05:06",
    "+01-02": "1 year 2 mons",
    "P1Y2M3DT4H5M6.5S": "1 year 2 mons 3 days 04:05:06.5",
    "0": "00:00:00",
}
NO_INTERVALS = [
    *("1,5 hours", "1 500 seconds", "1 hour 30", "90", "1-2 days", "1.02:03", "1.1 years"),
    *("-1h30m", "-1 02:03:04", "-1 hour 30 minutes", "3M", "1y 6m", "1.5us", "P1.1Y"),
    "1.02:03:04.1234567",
]


@pytest.mark.parametrize(
    ("type_name", "fits", "misfits"),
    [
        ("interval", INTERVALS, NO_INTERVALS),
        ("interval minute to second", {"00:12:30": "00:12:30"}, ["12:30"]),
        ("interval[]", {"{1h}": "{01:00:00}"}, ["{1.02:03:04}", '{"1,5 hours"}']),
        ("time", {"12:30 am": "00:30:00"}, ["1030", "10.30", "10:00:00,5"]),
        ("money", {"1.5e3": "$1,500.00"}, ["0.001"]),
        ("cidr", {"10.1/16": "10.1.0.0/16", "10.1.2.3": "10.1.2.3/32", "::1": "::1/128"}, ["10.1"]),
        ("macaddr", {"0800.2b01.0203": "08:00:2b:01:02:03"}, ["08002b01020"]),
        ("oid", {"10": "10"}, ["-1"]),
        ("xid", {"10": "10"}, ["abc", "010", "1.5"]),
    ],
)
def test_a_value_arrives_as_it_was_meant_or_its_row_is_bad(pg, type_name, fits, misfits):
    pg.sql(f"create table t (id int, v {type_name})")
    records = [{"id": number, "v": value} for number, value in enumerate([*fits, *misfits])]
    report = pg.load(records, max_rejects="100%")
    assert [row[1] for row in pg.rows("t.id")] == list(fits.values())
    assert report.rows_rejected == len(misfits)
