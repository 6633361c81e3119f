"""What the values read so far show about one column."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace.batch import Batch, Column, Place
from headrace.errors import quoted
from headrace.schema.key_spellings import KeySpellings
from headrace.schema.matching import MOST_ODD_CELLS
from headrace.schema.patterns import UNSTORABLE, Family, ValuePattern
from headrace.schema.profile import ColumnProfile


class Example(NamedTuple):
    place: Place
    value: str

    def at(self, column: str) -> str:
        return f"{self.place}, column {quoted(column)}: {quoted(self.value)}"


def source_kind(batch: Batch, column: Column) -> str:
    """What tells sources apart that may write their values differently, such as the separator."""
    return column.dialect + (batch.separator if column.dialect == "other" else "")


@dataclass
class Evidence:
    counts: Counter[ValuePattern] = field(default_factory=Counter)
    examples: dict[ValuePattern, Example] = field(default_factory=dict)  # The first of each.
    # The first of each again, for every kind of source apart.
    examples_by_kind: dict[str, dict[ValuePattern, Example]] = field(default_factory=dict)
    respelled: bool = False
    currency: str | None = None
    key_spellings: KeySpellings = field(default_factory=KeySpellings)
    provisional_type: str | None = None  # That of cells which are all NULL.

    @classmethod
    def of_all(cls, parts: Sequence["Evidence"]) -> "Evidence":
        """The evidence of a column that several headers fill."""
        if len(parts) == 1:
            return parts[0]
        whole = cls()
        for part in parts:
            whole.counts.update(part.counts)
            whole.examples = part.examples | whole.examples
            for kind, examples in part.examples_by_kind.items():
                whole.examples_by_kind[kind] = examples | whole.examples_by_kind.get(kind, {})
            whole.respelled |= part.respelled
            whole.currency = whole.currency or part.currency
            whole.provisional_type = whole.provisional_type or part.provisional_type
            whole.key_spellings.update(part.key_spellings)
        return whole

    def record(self, profile: ColumnProfile, batch: Batch, kind: str) -> bool:
        """Add a batch's profile, and say whether it shows a new pattern or the first currency."""
        is_new = bool(profile.currency and not self.currency)
        if profile.provisional_type and not (self.provisional_type or self.counts):
            self.provisional_type, is_new = profile.provisional_type, True
        of_kind = self.examples_by_kind.setdefault(kind, {})
        for count in sorted(profile.counts, key=lambda count: count.first_row):
            if count.pattern is UNSTORABLE:
                continue
            is_new |= count.pattern not in self.counts
            # A declared type belongs to no row, and its batch may have none.
            if count.pattern not in of_kind and not count.pattern.declared:
                place = batch.locate(count.first_row)._replace(record="")
                of_kind[count.pattern] = Example(place, count.example[:200])
                self.examples.setdefault(count.pattern, of_kind[count.pattern])
                is_new |= count.pattern.ambiguous
            self.counts[count.pattern] += count.cells
        self.respelled |= profile.respelled
        self.currency = self.currency or profile.currency
        self.key_spellings.update(profile.key_spellings)
        return is_new

    def patterns(self, family: Family) -> list[ValuePattern]:
        return [pattern for pattern in self.counts if pattern.family == family]

    def seen_in(self, kind: str, patterns: frozenset[ValuePattern]) -> frozenset[ValuePattern]:
        """Those of the column's patterns that this kind of source has had."""
        if self.examples_by_kind.keys() <= {kind}:
            return patterns
        return patterns.intersection(self.examples_by_kind.get(kind, ()))

    def majority(self) -> list[ValuePattern]:
        """The typed patterns of the family that most cells belong to."""
        typed = [pattern for pattern in self.counts if pattern.type != "text" and pattern.regex]
        if len({pattern.family for pattern in typed}) < 2:
            return typed
        totals: Counter[Family] = Counter()
        for pattern in typed:
            totals[pattern.family] += self.counts[pattern]
        ((family, _),) = totals.most_common(1)
        return [pattern for pattern in typed if pattern.family == family]

    def odd_cells(self) -> int:
        """How many cells are neither of the majority nor a marker for a missing value."""
        usual = set(self.majority())
        return sum(
            count for each, count in self.counts.items() if each not in usual and not each.marker
        )

    def is_plain_text(self) -> bool:
        """Whether further values could change neither the column's type nor the note on it."""
        if self.odd_cells() <= MOST_ODD_CELLS:
            return False
        return common_type(self.counts, timezone=True) in ("text", "jsonb")

    @property
    def has_amounts(self) -> bool:
        return any(pattern.is_amount for pattern in self.counts)


# Stands for an amount that is yet to come, or that an earlier load brought.
AN_AMOUNT = ValuePattern("number", "numeric", is_amount=True)


def common_type(
    patterns: Iterable[ValuePattern], timezone: bool, decimal: str | None = None
) -> str:
    """The type that holds values of all these patterns, by its name in `table.BUILT_IN`."""
    patterns = list(patterns)
    types = {pattern.type_under(decimal) for pattern in patterns}
    if "jsonb" in types:
        return "jsonb"
    if len({pattern.proves for pattern in patterns} - {None}) > 1:
        return "text"
    if any(each.needs_amount for each in patterns) and not any(each.is_amount for each in patterns):
        return "text"
    if timezone and types <= {"date", "timestamp", "timestamptz"} and types - {"date"}:
        return "timestamptz"
    if len(types) == 1:
        return types.pop()
    if types and types <= {"bigint", "numeric", "double precision"}:
        return "numeric"
    return "timestamp" if types == {"date", "timestamp"} else "text"
