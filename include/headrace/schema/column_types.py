"""Choose a column's type, so that several loads give the table that one load would give."""

import re
from dataclasses import dataclass

from headrace.errors import Refused, quoted
from headrace.options import Options
from headrace.schema import currency, formats, key_spellings
from headrace.schema.advice import KEEP_AS_TEXT, for_key_spellings
from headrace.schema.evidence import AN_AMOUNT, Evidence, common_type
from headrace.schema.number_patterns import BRACKETED_WHOLE
from headrace.schema.patterns import ValuePattern
from headrace.schema.profile import ProfileRequest, Typing
from headrace.schema.table import (
    BUILT_IN,
    TEXT,
    TEXTS,
    ColumnHistory,
    ColumnType,
    SpellingRange,
    TableDefinition,
    sql_name,
)

_RELOAD = "load all of the table's sources again with `mode` replace"
_FLOAT_OF_WHOLE = re.compile(r"-?\d+[.,]00?")


@dataclass
class SourceColumn:
    """A column of the source, with all that bears on its type."""

    name: str
    evidence: Evidence
    table: TableDefinition
    options: Options
    replacing: bool  # The load leaves none of the table's earlier rows.
    requested: ColumnType | None  # By the `types` option.
    format: str | None
    is_key: bool

    @property
    def present_type(self) -> ColumnType | None:
        column = self.table.columns.get(self.name)
        return column.type if column else None

    @property
    def history(self) -> ColumnHistory:
        return self.table.metadata.histories.get(self.name) or ColumnHistory()

    @property
    def is_ours(self) -> bool:
        return self.name in self.table.columns and self.table.is_ours(self.name)

    @property
    def is_open(self) -> bool:
        """Whether the table leaves the column's type to this load."""
        if self.name not in self.table.columns:
            return True
        if self.replacing and self.table.may_retype_or_drop(self.name):
            return True
        column = self.table.columns[self.name]
        is_relied_on = bool(column.obstacles) and column.type != TEXT
        return self.is_ours and self.name in self.table.metadata.all_null and not is_relied_on

    @property
    def typing(self) -> Typing:
        if self.requested or self.format or (self.is_open and self.options.types == "text"):
            return Typing.GIVEN
        if self.is_open:
            return Typing.INFERRING
        inferred = self.is_ours and self.history.typed_by == "values"
        return Typing.INFERRED if inferred else Typing.GIVEN

    @property
    def tracks_key_spellings(self) -> bool:
        """Keys compare as values only in a column whose type the user chose."""
        if not (self.is_key or self._earlier.key_spellings) or self.requested or self.format:
            return False
        unrecorded = self.is_ours and self.history.typed_by is None
        return self.typing is not Typing.GIVEN or unrecorded

    def profile_request(self) -> ProfileRequest | None:
        """What to look for in the column's next cells, or None if they cannot change the plan."""
        typing, evidence = self.typing, self.evidence
        request = ProfileRequest(
            typing,
            format=self.format,
            track_respelling=typing is not Typing.GIVEN
            and not evidence.respelled
            and (self.is_key or not self._earlier.respelled),
            track_key_spellings=self.tracks_key_spellings,
        )
        undecided = typing is Typing.INFERRED and self._earlier.awaits_amounts
        if typing is Typing.INFERRING or undecided:
            if evidence.is_plain_text():
                return None
            expected = frozenset(evidence.majority())
            return request._replace(typing=Typing.INFERRING, expected=expected)
        family = self._given_type().family
        if family == "other" or (family == "boolean" and typing is Typing.GIVEN):
            tracks_keys = family != "other" and request.track_key_spellings
            return request if self.format or tracks_keys else None
        expected = frozenset(evidence.patterns(family))
        return request._replace(expected=expected, is_number=family == "number")

    def first_type(self, declarable: dict[str, ColumnType]) -> ColumnType:
        """The type before the conventions are known, which shows the column's family."""
        if self.typing is Typing.INFERRING:
            if not self.evidence.counts and (provisional := self._provisional_type):
                return provisional
            return declarable[common_type(self.evidence.counts, bool(self.options.timezone))]
        return self._given_type()

    @property
    def _provisional_type(self) -> ColumnType | None:
        """Queries may count on the type of an empty column of numbers, until values come."""
        if declared := self.evidence.provisional_type:
            return BUILT_IN[declared]
        return self.present_type if self.name in self.table.metadata.all_null else None

    def final_type(self, type_: ColumnType, convention: str) -> ColumnType:
        """The type once the convention is known. Refuses a change that cannot be made."""
        if self.typing is Typing.INFERRING:
            if (keys := self.overlapping_keys(convention)) and type_.family != "other":
                # As text, the keys that pandas writes as 1 and as 1.0 would each get two rows.
                if self._has_whole_keys(convention) and any(map(_FLOAT_OF_WHOLE.fullmatch, keys)):
                    raise self._two_spellings(keys, type_, convention)
                type_ = TEXT
            elif type_.family == "number" and self.evidence.counts:
                # Whether 1,234 is a whole number depends on the decimal mark.
                narrowest = common_type(self.evidence.counts, False, convention)
                type_ = BUILT_IN["bigint"] if narrowest == "bigint" else type_
        elif not self.requested and (self.is_open or self.is_ours):
            type_ = self._widened(type_, convention)
            self._check_against_earlier_loads(type_, convention)
        self._check_format(type_)
        if self.present_type not in (None, type_):
            self._check_change(type_)
        return type_

    def key_spellings(self, convention: str) -> list[SpellingRange]:
        if not self.tracks_key_spellings:
            return []
        return self.evidence.key_spellings.under(convention, self._earlier.key_spellings)

    def overlapping_keys(self, convention: str) -> tuple[str, str] | None:
        return key_spellings.overlap(self.key_spellings(convention)) if self.is_key else None

    @property
    def possible_conventions(self) -> set[str]:
        """Those under which the keys seen so far can be read."""
        return {key[0] for key in self.evidence.key_spellings.ranges if key[0]} or {"."}

    def next_history(self, type_: ColumnType, convention: str) -> ColumnHistory:
        """What later loads need to know of the values that the column holds after this one."""
        earlier, evidence, typing = self._earlier, self.evidence, self.typing
        history = ColumnHistory(currency=self.currency)
        if typing is Typing.GIVEN:
            chosen = self.requested or self.format or self.is_open
            history.typed_by = "user" if chosen else self.history.typed_by
        elif typing is Typing.INFERRING and any(
            each.declared and each.type != "jsonb" for each in evidence.counts
        ):
            history.typed_by = "user"
        else:
            history.typed_by = "values"
        if type_.family == "other":
            undecided = typing is Typing.INFERRING or earlier.awaits_amounts
            history.awaits_amounts = (
                undecided and typing is not Typing.GIVEN and self._awaits_amounts()
            )
            return history
        if history.typed_by == "values":
            dates_stay = self.present_type == BUILT_IN["date"] and not self.replacing
            history.respelled = earlier.respelled or self._is_respelled(type_)
            history.respelled |= dates_stay and type_.base != "date"
            history.styles = sorted(self._styles(type_).union(earlier.styles))
        history.has_amounts = earlier.has_amounts or evidence.has_amounts
        history.key_spellings = self.key_spellings(convention)
        return history

    @property
    def currency(self) -> str | None:
        """The one currency that the column's amounts may have."""
        seen = self.evidence.currency
        return self._earlier.currency or (currency.in_ascii(seen) if seen else None)

    @property
    def _earlier(self) -> ColumnHistory:
        """The history of those rows that stay in the table."""
        return ColumnHistory() if self.replacing or self.is_open else self.history

    def _given_type(self) -> ColumnType:
        present, requested = self.present_type, self.requested
        if present is None or self.is_open:
            by_format = self.format and formats.type_of(self.format)
            if by_format == "timestamp" and self.options.timezone:
                by_format = "timestamptz"
            return requested or BUILT_IN[by_format or "text"]
        if requested and (self.is_ours or requested.family != present.family):
            return requested
        return present

    def _widened(self, type_: ColumnType, convention: str) -> ColumnType:
        readable = (each for each in self.evidence.counts if each.proves in (None, convention))
        needed = {pattern.type_under(convention) for pattern in readable}
        if type_ == BUILT_IN["bigint"] and needed & {"numeric", "double precision"}:
            return BUILT_IN["numeric"]
        if type_ == BUILT_IN["date"]:
            if self.options.timezone and needed & {"timestamp", "timestamptz"}:
                return BUILT_IN["timestamptz"]
            if "timestamp" in needed:
                return BUILT_IN["timestamp"]
        return type_

    def _awaits_amounts(self) -> bool:
        """Whether the column is text only because no value has shown that it holds amounts."""
        patterns = self._patterns_so_far()
        return (
            any(pattern.needs_amount for pattern in patterns)
            and not self.evidence.has_amounts
            and common_type([*patterns, AN_AMOUNT], False) != "text"
        )

    def _patterns_so_far(self) -> list[ValuePattern]:
        earlier = [BRACKETED_WHOLE] if self._earlier.awaits_amounts else []
        return [*self.evidence.counts, *earlier]

    def _check_against_earlier_loads(self, type_: ColumnType, convention: str) -> None:
        """Refuse values that would have given the column another type, had they come first."""
        evidence, name = self.evidence, quoted(self.name)
        read_as = f"To read them as {type_.sql}, give it that type there."
        if type_.family != "other" and (keys := self.overlapping_keys(convention)):
            raise self._two_spellings(keys, type_, convention)
        if self.typing is not Typing.INFERRED or not evidence.counts:
            return
        if self._keys_differ_from_appended(type_):
            raise Refused(
                f"The key {name} is spelled in another way than in the loads before this first "
                f"merge, so two different keys could become one {type_.sql} value.",
                for_key_spellings(type_.sql),
            )
        if type_.family == "number" and not (self._earlier.has_amounts or evidence.has_amounts):
            for pattern in evidence.counts:
                if pattern.needs_amount:
                    raise Refused(
                        f"{evidence.examples[pattern].at(self.name)} need not be a number.",
                        f"{KEEP_AS_TEXT} {read_as}",
                    )
        nested = any(pattern.type == "jsonb" for pattern in evidence.counts)
        if type_ == TEXT and (nested or self._earlier.awaits_amounts):
            better = common_type(self._patterns_so_far(), False)
            if better != "text":
                raise Refused(
                    f"The column {name} is text, but with this source's values it would have been "
                    f"{better}.",
                    f"{KEEP_AS_TEXT} To make it {better}, {_RELOAD}.",
                )

    def _two_spellings(self, keys: tuple[str, str], type_: ColumnType, convention: str) -> Refused:
        # A numeric column would keep the .0 of a whole number.
        if self._has_whole_keys(convention) and self.present_type in (None, BUILT_IN["bigint"]):
            type_ = BUILT_IN["bigint"]
        return Refused(
            f"The key {quoted(self.name)} is spelled in two ways, as in {quoted(keys[0])} and "
            f"{quoted(keys[1])}, so two different keys could become one {type_.sql} value.",
            for_key_spellings(type_.sql),
        )

    def _has_whole_keys(self, convention: str) -> bool:
        return key_spellings.are_bigints(self.key_spellings(convention))

    def _keys_differ_from_appended(self, type_: ColumnType) -> bool:
        """Of rows loaded without a key, we know the styles, and whether any was respelled."""
        earlier, evidence = self._earlier, self.evidence
        if self.replacing or earlier.key_spellings or not evidence.key_spellings.ranges:
            return False
        # A source that writes 1,000 can also send a file of small numbers.
        if type_.family == "number":
            return evidence.respelled and not earlier.respelled
        if earlier.styles and self._styles(type_) != set(earlier.styles):
            return True
        return self._is_respelled(type_) != earlier.respelled

    def _styles(self, type_: ColumnType) -> set[str]:
        return {pattern.style for pattern in self.evidence.patterns(type_.family) if pattern.style}

    def _is_respelled(self, type_: ColumnType) -> bool:
        """Whether the type prints some value of this load in another way than it is written."""
        has_dates = any(pattern.type == "date" for pattern in self.evidence.counts)
        return self.evidence.respelled or (has_dates and type_.base != "date")

    def _check_format(self, type_: ColumnType) -> None:
        if not self.format:
            return
        gives = BUILT_IN[formats.type_of(self.format)]
        if gives.family != type_.family or (gives.family == "other" and gives.base != type_.base):
            raise Refused(
                f"`formats` makes {gives.sql} values of the column {quoted(self.name)}, "
                f"which is {type_.sql}.",
                f"Take it out of `formats`, or change its type: in `types`, or {_RELOAD}.",
            )

    def _check_change(self, type_: ColumnType) -> None:
        column, name = self.table.columns[self.name], quoted(self.name)
        present = column.type
        if not self.is_ours or not (self.is_open or self.replacing or self._can_convert(type_)):
            raise Refused(
                f"`types` asks for {type_.sql} in column {name}, "
                f"which is {present.sql} in {self.table}.",
                "Change the column's type in Postgres, or take it out of `types`.",
            )
        if column.obstacles:
            raise Refused(
                f"The column {name} of {self.table} has to change from {present.sql} to "
                f"{type_.sql}, which is prevented by {', '.join(column.obstacles)}.",
                f"Remove that for this load, or change the type in Postgres. To keep the column "
                f"as it is, give it the type {present.sql} in `types`.",
            )
        if type_.base in TEXTS and self._earlier.respelled:
            raise Refused(
                f"The column {name} cannot become {type_.sql} as it was written, because earlier "
                f"loads stored it as {present.sql} and so dropped spellings such as NA or 1,000.",
                f"Keep `types` and {_RELOAD}. To keep the values as they are now, first run: "
                f"ALTER TABLE {self.table.quoted_name} ALTER {sql_name(self.name)} "
                f"TYPE {type_.sql};",
            )

    def _can_convert(self, type_: ColumnType) -> bool:
        """Whether stored values can keep their meaning. The loader checks that each one does."""
        present = self.table.columns[self.name].type
        if present.base in TEXTS or type_.base in TEXTS:
            return True
        if self.requested and (present.base == "timestamptz") != (type_.base == "timestamptz"):
            return False
        return present.family == type_.family
