"""Tell how far a decimal mark or a date order reaches beyond the values that show it.

A notation is a kind of source, such as a file with semicolons, together with the layout of its
dates. A series of exports keeps to one, so what one file shows holds for the next. It says nothing
about a file with other separators, or about 03.04.2024 if it was shown by 04/25/2024.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from headrace.schema.evidence import Evidence, Example
from headrace.schema.patterns import Family, ValuePattern

Notations = dict[str, list[str]]  # Those in which each convention holds.


class Sighting(NamedTuple):
    """The first value of a pattern that a column has had in one notation."""

    column: str
    notation: str
    pattern: ValuePattern
    example: Example

    def follows(self, convention: str, earlier: Notations) -> bool:
        """Whether a convention of earlier loads holds for this value."""
        if convention in earlier:
            return self.notation in earlier[convention]
        # The ledger may know a convention without its notations. It then overrules no usual one.
        return self.pattern.usually is None


def sightings(family: Family, columns: Mapping[str, Evidence]) -> list[Sighting]:
    """Those of the values that show a convention or depend on one."""
    return [
        Sighting(name, f"{kind} {pattern.style}".rstrip(" "), pattern, example)
        for name, evidence in columns.items()
        for kind, examples in evidence.examples_by_kind.items()
        for pattern, example in examples.items()
        if pattern.family == family and (pattern.proves or pattern.ambiguous)
    ]


def extended(
    convention: str,
    seen: list[Sighting],
    convention_of: Callable[[str], str | None],
    earlier: Notations,
    is_remembered: bool,
) -> list[str]:
    """The notations in which a convention holds after this load."""
    proofs = [each for each in seen if each.pattern.proves == convention]
    files = {each.example.place.source for each in proofs}
    found = {*earlier.get(convention, ()), *(each.notation for each in proofs)}
    for each in seen:
        if each.pattern.ambiguous and convention_of(each.column) == convention:
            by_own_file = each.pattern.usually is None and each.example.place.source in files
            if by_own_file or (is_remembered and each.follows(convention, earlier)):
                found.add(each.notation)
    return sorted(found)
