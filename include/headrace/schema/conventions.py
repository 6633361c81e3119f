"""Settle each column's convention: its decimal mark, or the order of its day and month.

A column follows its own values first, and then the rest of the source and the table's earlier
loads. Only where none of them shows anything does a value get its usual meaning. What other
sources show counts only if they are written alike, as `notations.py` decides.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace.errors import Refused
from headrace.schema import currency, notations, spellings
from headrace.schema.evidence import Evidence, Example
from headrace.schema.matching import MOST_ODD_CELLS
from headrace.schema.notations import Notations, Sighting
from headrace.schema.patterns import OTHER, Family

_MEANINGS = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
}
_ADVICE = {"number": 'Set `decimal` to "." or ",".', "temporal": "Set `date_order` to dmy or mdy."}
_ONE_BY_ONE = "Load the files one by one."


class Convention(NamedTuple):
    name: str
    assumed: bool = False  # Nothing proved it, so it settles no other value.


@dataclass
class Conventions:
    """Those of a table for one family of types. A column has one only if its values needed one."""

    of_table: str | None = None
    of_columns: dict[str, Convention] = field(default_factory=dict)
    notations: Notations = field(default_factory=dict)

    def of(self, column: str) -> str | None:
        found = self.of_columns.get(column)
        return found.name if found else self.of_table

    def names(self, with_assumed: bool) -> set[str]:
        found = {each.name for each in self.of_columns.values() if with_assumed or not each.assumed}
        return found | {self.of_table} if self.of_table else found


class _Proof(NamedTuple):
    column: str
    convention: str
    example: Example
    could_be_list: bool = False

    def __str__(self) -> str:
        return f"{self.example.at(self.column)} has {_MEANINGS[self.convention]}"


def shows_decimal_points(number_columns: Iterable[Evidence]) -> bool:
    """If so, "1,2" in a file that commas separate is taken for a list and not for a number."""
    return any(pattern.proves == "." for each in number_columns for pattern in each.counts)


def given(
    family: Family, option: str, columns: Mapping[str, Evidence], earlier: Conventions
) -> Conventions:
    """The conventions after a load in which `decimal` or `date_order` decides."""
    used = {each.notation for each in notations.sightings(family, columns)}
    used.update(earlier.notations.get(option, ()))
    return Conventions(option, notations={option: sorted(used)} if used else {})


def settle(
    family: Family,
    columns: Mapping[str, Evidence],
    text_columns: Mapping[str, Evidence],
    earlier: Conventions,
    replacing: bool,
) -> Conventions:
    """The conventions after this load. `columns` are those whose types belong to the family."""
    proofs = _proofs(family, columns)
    # These are too weak to settle anything, but enough to forbid the opposite reading.
    doubts = _doubts(text_columns) if family == "number" else []
    if shows_decimal_points(columns.values()):
        doubts += [proof for proof in proofs if proof.could_be_list]
        proofs = [proof for proof in proofs if not proof.could_be_list]
    sightings = notations.sightings(family, columns)
    if replacing:
        earlier = Conventions() if proofs else _for_replace(earlier, sightings)
    _check_agreement(family, proofs, earlier)

    shown = {proof.convention for proof in proofs}
    past = earlier.names(with_assumed=False)
    known = shown | past
    settled = Conventions(_only(known), dict(earlier.of_columns))
    own = {proof.column: Convention(proof.convention) for proof in proofs}
    settled.of_columns |= own
    for name, evidence in columns.items():
        ambiguous = [pattern for pattern in evidence.patterns(family) if pattern.ambiguous]
        if name in own or not ambiguous:
            continue
        usual = _only({pattern.usually for pattern in ambiguous})
        found = earlier.of_columns.get(name)
        if not found or found.assumed:
            found = _by_other_columns(family, known, usual, earlier)
        if not found or any(doubt.convention != found.name for doubt in doubts):
            raise Refused(
                f"{evidence.examples[ambiguous[0]].at(name)} can be read in two ways, "
                "and no other value settles which.",
                _ADVICE[family],
            )
        settled.of_columns[name] = found
    for name in sorted(known):
        if held := notations.extended(name, sightings, settled.of, earlier.notations, name in past):
            settled.notations[name] = held
    _check_notations(family, sightings, settled, proofs)
    return settled


def _for_replace(earlier: Conventions, sightings: list[Sighting]) -> Conventions:
    """No earlier row stays, so the past only helps a source that is written as those were."""
    proved = {name: each for name, each in earlier.of_columns.items() if not each.assumed}
    past = Conventions(earlier.of_table, proved, earlier.notations)
    helped = [
        any(each.follows(name, past.notations) for name in past.names(with_assumed=False))
        for each in sightings
        if each.pattern.ambiguous
    ]
    # Where the ledger lacks their notations, dropping the conventions could change a value.
    may_help = not past.names(with_assumed=False) <= past.notations.keys()
    return past if any(helped) or not helped or may_help else Conventions()


def _check_notations(
    family: Family, sightings: list[Sighting], settled: Conventions, proofs: list[_Proof]
) -> None:
    """Refuse a value whose reading rests only on values that are written in another way."""
    for each in sightings:
        name = settled.of(each.column)
        if not (name and each.pattern.ambiguous) or name == each.pattern.usually:
            continue
        if each.notation in settled.notations.get(name, ()):
            continue
        problem = f"{each.example.at(each.column)} can be read in two ways."
        proof = next((proof for proof in proofs if proof.convention == name), None)
        if proof is None:
            raise Refused(
                f"{problem} Earlier loads of this table were read with {_MEANINGS[name]}, "
                "but they may have been written in another way.",
                _ADVICE[family],
            )
        is_one_file = proof.example.place.source == each.example.place.source
        raise Refused(
            f"{problem} {proof}, but is written in another way.",
            _ADVICE[family] if is_one_file else f"{_ONE_BY_ONE} {_ADVICE[family]}",
        )


def _by_other_columns(
    family: Family, known: set[str], usual: str | None, earlier: Conventions
) -> Convention | None:
    if not known:
        return Convention(usual, assumed=True) if usual else None
    agreed = _only(known)
    # A file has one decimal mark, but 12/25/2024 is too little reason to read 03.04.2025 likewise.
    if family == "temporal" and usual not in (None, agreed) and agreed != earlier.of_table:
        return None
    return Convention(agreed) if agreed else None


def _only(choices: Iterable[str | None]) -> str | None:
    listed = list(choices)
    return listed[0] if len(listed) == 1 else None


def _proofs(family: Family, columns: Mapping[str, Evidence]) -> list[_Proof]:
    return [
        _Proof(name, pattern.proves, evidence.examples[pattern], pattern.could_be_list)
        for name, evidence in columns.items()
        for pattern in evidence.patterns(family)
        if pattern.proves
    ]


def _doubts(text_columns: Mapping[str, Evidence]) -> list[_Proof]:
    """The marks in columns that are text only for a currency or for a few odd cells."""
    doubts = []
    for name, evidence in text_columns.items():
        odd_cells = evidence.odd_cells()
        if odd_cells <= MOST_ODD_CELLS and odd_cells * 2 <= evidence.counts.total():
            doubts += _proofs("number", {name: evidence})
        example = evidence.examples.get(OTHER)
        if example and re.search(r"[.,]\d", example.value):
            amount = currency.amount_of(example.value.strip())
            if mark := amount and spellings.classify(amount).proves:
                doubts.append(_Proof(name, mark, example))
    return doubts


def _check_agreement(family: Family, proofs: list[_Proof], earlier: Conventions) -> None:
    """Columns of one file may differ, but no column from itself and no file from the others."""
    shown = {proof.convention for proof in proofs}
    remembered = earlier.names(with_assumed=True)
    first_in_column: dict[str, _Proof] = {}
    shown_by_file: dict[str, set[str]] = {}
    for proof in proofs:
        shown_by_file.setdefault(proof.example.place.source, set()).add(proof.convention)
        own = earlier.of_columns.get(proof.column)
        if (own and own.name != proof.convention) or (remembered and not remembered & shown):
            other = own.name if own else min(remembered)
            raise Refused(
                f"{proof}, but earlier loads of this table were read with {_MEANINGS[other]}.",
                f"{_ADVICE[family]} If the earlier loads were misread, load all the sources "
                "again with `mode` replace.",
            )
        first = first_in_column.setdefault(proof.column, proof)
        if first.convention != proof.convention:
            raise Refused(
                f"{proof}, but other values had {_MEANINGS[first.convention]}.", _ADVICE[family]
            )
    if len(shown) > 1 and shown not in shown_by_file.values():
        contrary = next(proof for proof in proofs if proof.convention != proofs[0].convention)
        raise Refused(f"{contrary}, but {proofs[0]}.", f"{_ONE_BY_ONE} {_ADVICE[family]}")
