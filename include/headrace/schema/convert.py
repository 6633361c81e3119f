"""Turn a batch's cells into values of their columns' types, and find the rows that do not fit."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from headrace import arrays
from headrace.arrays import Mask, Numbers
from headrace.batch import BadRow, Batch, Column
from headrace.errors import quoted
from headrace.options import Options
from headrace.schema import advice
from headrace.schema.convert_column import ConvertedColumn, convert_column
from headrace.schema.faults import Fault
from headrace.schema.plan import ColumnPlan, Plan
from headrace.schema.profile import ColumnProfile, PatternCount, ProfileRequest, profile_column
from headrace.schema.textual import HOLDS_A_NUL

# A column with fewer rows than this costs more in calls to Arrow than in work on its cells.
_SHORT_COLUMN = 5000


class _Job(NamedTuple):
    column: Column
    request: ProfileRequest | None
    plan: ColumnPlan | None  # None if the column is not written.


class ColumnFault(NamedTuple):
    plan: ColumnPlan
    column: Column | None  # None if the fault is about no cell's text, as with an empty key.
    fault: Fault


@dataclass
class Converted:
    values: dict[str, pa.Array]  # Those of the good rows, in the plan's order of columns.
    rows: Numbers  # Which rows of the batch those are.
    faults: list[ColumnFault]
    profiles: list[ColumnProfile]

    def bad_rows(self, batch: Batch) -> list[BadRow]:
        """One entry for each row left out, naming its first fault."""
        bad: dict[int, BadRow] = {}
        for plan, column, fault in self.faults:
            for row in np.flatnonzero(fault.rows).tolist():
                if row in bad:
                    continue
                reason, hint = fault.reason, fault.hint
                if column:
                    value = _shown(column, row)
                    if "\0" in value:  # No other type would take it either.
                        reason, hint = HOLDS_A_NUL
                    reason = f"{quoted(value)} {reason}"
                    if plan.type.family != "other":
                        hint = hint or advice.for_bad_value(value, plan.inferred)
                bad[row] = BadRow(batch.locate(row), reason, plan.name, hint)
        return [bad[row] for row in sorted(bad)]


def convert(
    batch: Batch, requests: Sequence[ProfileRequest | None], plan: Plan, options: Options
) -> Converted:
    """Convert the batch by the plan, and profile it on the way."""
    column_names = plan.layouts[batch.layout]
    plans = (plan.columns.get(column_names.get(header, "")) for header in batch.headers)
    jobs = [_Job(*each) for each in zip(batch.columns, requests, plans, strict=True)]
    done = dict(_convert_together(jobs, options)) if batch.size < _SHORT_COLUMN else {}

    result = Converted({}, np.arange(batch.size), [], [])
    for position, (column, request, column_plan) in enumerate(jobs):
        if column_plan is None:
            result.profiles.append(profile_column(column, request, options))
            continue
        converted = done.get(position) or convert_column(column, request, column_plan, options)
        result.values[column_plan.name] = converted.values
        result.profiles.append(converted.profile)
        result.faults += [
            ColumnFault(column_plan, column, fault)
            for fault in converted.faults
            if fault.rows.any()
        ]
    for name in plan.key:
        values = result.values.get(name, pa.nulls(batch.size, pa.string()))
        if values.null_count:
            empty = Fault(~arrays.present(values), "the key is empty")
            result.faults.append(ColumnFault(plan.columns[name], None, empty))

    result.values = {name: result.values[name] for name in plan.columns if name in result.values}
    if result.faults:
        good: Mask = ~np.logical_or.reduce([each.fault.rows for each in result.faults])
        keep = arrays.from_numpy(good)
        result.values = {name: values.filter(keep) for name, values in result.values.items()}
        result.rows = result.rows[good]
    return result


def _shown(column: Column, row: int) -> str:
    cell = column.values[row]
    return str((cell if pa.types.is_binary(cell.type) else cell.cast(pa.string())).as_py())


def _convert_together(jobs: list[_Job], options: Options) -> Iterator[tuple[int, ConvertedColumn]]:
    """Convert like columns as one. If any of them shows something new, leave them all undone."""
    alike = defaultdict(list)
    for position, (column, request, plan) in enumerate(jobs):
        if not (request and request.expected and plan and plan.type.family != "other"):
            continue
        is_plain = column.literal is None and column.declared is None
        if is_plain and not (request.format or request.track_key_spellings):
            alike[column.dialect, request, replace(plan, name="")].append(position)
    for (dialect, request, plan), positions in alike.items():
        cells = pa.concat_arrays([jobs[position].column.values for position in positions])
        values, faults, profile = convert_column(Column(cells, dialect), request, plan, options)
        unexpected = any(count.pattern not in request.expected for count in profile.counts)
        if unexpected or profile.respelled or profile.currency or any(f.rows.any() for f in faults):
            continue
        size = len(cells) // len(positions)
        for i, position in enumerate(positions):
            part = values.slice(i * size, size)
            counts = [PatternCount(c.pattern, size - part.null_count) for c in profile.counts[:1]]
            yield position, ConvertedColumn(part, [], ColumnProfile(counts))
