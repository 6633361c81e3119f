"""Tell where CSV records end, and whether their quoting is sound.

pyarrow forgives too much: it lets an unclosed quote swallow later rows, and reads `"Big" Al` as
`Big Al`. So quoting is checked here, before it sees the bytes.
"""

import csv
import io
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from headrace.sources import bitsets

_LINE_END = rb"(?:\r\n|\n|\r)"
_LONGEST_SHOWN = 100_000  # The csv module refuses a cell much longer than this.


def _any_number_of(pattern: bytes) -> bytes:
    """`(?:pattern)*+`, which is faulty before Python 3.11.5.

    The inner group bounds what `re` remembers for backtracking, some 50 bytes for each repeat.
    """
    return rb"(?>(?:(?>(?:%b){1,1000}))*)" % pattern


class Grammar:
    """One dialect of CSV.

    If `spaced`, a space after the separator belongs to the separator, and so does a whole run of
    spaces where the separator is a space. The methods that take `data` want it `masked`.
    """

    def __init__(self, separator: str, spaced: bool, quote: str, escape: str | None) -> None:
        self.separator, self.spaced, self.quote = separator.encode(), spaced, quote.encode()
        self.escape = escape.encode() if escape and escape != quote else None
        # The escape comes first, so that a doubled one escapes nothing, and CRLF before its halves.
        escaping = self.escape or b""
        escapable = (escaping, self.quote, self.separator, b"\r\n", b"\r")
        # MySQL escapes only the LF of a CRLF.
        self._line_breaks = (escaping + b"\r\n", b"\r" + escaping + b"\n")
        self._escaped = (
            *(escaping + text for text in escapable),
            self._line_breaks[1],
            escaping + b"\n",
        )

        mark, edge = re.escape(self.quote), re.escape(self.separator) + rb"\r\n"
        gap = re.escape(self.separator) + b" "
        inner = rb"[^%b]*+" % mark
        contents = inner + _any_number_of(mark * 2 + inner)
        plain = rb"[^%b\r\n]*+" % mark
        # A quote in the middle of an unquoted cell, as in 5" nail, is an ordinary character.
        mid_cell = rb"(?<=[^%b])" % edge + (rb"(?<!%b)" % gap if spaced else b"") + mark
        # Some banks pad a quoted cell with a tab or spaces, which the cell then keeps.
        padding = b"[%b]*+" % b" \t".replace(self.separator, b"")
        quoted_cell = rb"%b%b%b(?=%b(?:[%b]|\Z))" % (mark, contents, mark, padding, edge)
        # Everything up to the end of the record or the first fault, stepping from quote to quote.
        sound = _any_number_of(rb"%b(?:%b|%b)" % (plain, mid_cell, quoted_cell)) + plain
        opening = rb"%b(?:(?<![^%b]%b)|(?<=%b%b))" % (mark, edge, mark, gap, mark)
        self._sound, self._open_cell = sound, mark + contents
        self._quoted_cell = rb"(%b%b%b)" % (opening, contents, mark)
        self.record = re.compile(sound + _LINE_END)

    def masked(self, data: bytes) -> bytes:
        """`data` with each escaped character hidden, at the same length."""
        if not self.escape:
            return data
        if self.escape in data:
            for text in self._escaped:
                data = data.replace(text, b"\1" * len(text))
        return data

    def for_parser(self, data: bytes) -> bytes:
        """The records as pyarrow and the csv module should be given them."""
        if self.spaced:
            parts, start = [], 0
            for number, part in enumerate(self._split_at_quotes(self.masked(data))):
                original, start = data[start : start + len(part)], start + len(part)
                parts.append(original if number % 2 else self._unspaced(original))
            data = b"".join(parts)
            if self.separator == b" ":
                data = data.removeprefix(b" ")
        return self.fully_escaped(data)

    def fully_escaped(self, data: bytes) -> bytes:
        """Both parsers would drop the backslash of C:\\new, and escape only half of a CRLF."""
        if not (escape := self.escape):
            return data
        spellings = {text: text for text in self._escaped} | {escape: escape * 2}
        spellings |= dict.fromkeys(self._line_breaks, escape + b"\r" + escape + b"\n")
        return re.sub(b"|".join(map(re.escape, spellings)), lambda each: spellings[each[0]], data)

    def _unspaced(self, unquoted: bytes) -> bytes:
        if self.separator == b" ":
            return re.sub(rb" ?([\r\n]) ?", rb"\1", re.sub(rb"  +", b" ", unquoted))
        return unquoted.replace(self.separator + b" ", self.separator)

    def _split_at_quotes(self, data: bytes) -> list[bytes]:
        """Unquoted stretches and quoted cells, in turn."""
        return re.split(self._quoted_cell, data) if self.quote in data else [data]

    def cells(self, record: bytes) -> list[str]:
        """One record's cells. A very long record is cut short."""
        if not (self.spaced or self.escape or self.quote in record):
            return record[:_LONGEST_SHOWN].decode(errors="replace").split(self.separator.decode())
        text = self.for_parser(record[:_LONGEST_SHOWN] + b"\n").decode(errors="replace")
        return next(self.lenient_reader(io.StringIO(text, newline="")), [])

    def lenient_reader(self, lines: Iterator[str], skip_spaces: bool = False) -> Any:
        return csv.reader(
            lines,
            delimiter=self.separator.decode(),
            quotechar=self.quote.decode(),
            escapechar=self.escape.decode() if self.escape else None,
            skipinitialspace=skip_spaces,
        )

    def is_spaced_throughout(self, data: bytes) -> bool:
        """Whether the first record and most others have a space after every separator."""
        verdicts = []
        scanner = self.record.scanner(data + b"\n")  # type: ignore[attr-defined]
        for record in islice(iter(scanner.match, None), 20):
            unquoted = b"x".join(self._split_at_quotes(record[0])[::2])
            bare = unquoted.rstrip(self.separator + b" \r\n")
            if self.separator in bare:
                verdicts.append(bare.count(self.separator) == bare.count(self.separator + b" "))
        return bool(verdicts) and verdicts[0] and sum(verdicts) * 2 > len(verdicts)

    def sound_length(self, data: bytes, end: int) -> int | None:
        """How much is whole records, if every quote opens or closes a cell or is doubled.

        A line must end at `end`.
        """
        if data.find(self.quote, 0, end) < 0:
            return end
        raw = np.frombuffer(data, np.uint8, end)
        quotes = bitsets.of_bytes(raw, self.quote)
        quoted = bitsets.inside(quotes)
        line_ends = b"\r\n" if b"\r" in data else b"\n"
        unquoted_text = ~(quotes | quoted | bitsets.of_bytes(raw, self.separator + line_ends))
        if bitsets.touch(quotes, unquoted_text):
            return None
        if not bitsets.has(quoted, end - 1):
            return end
        return bitsets.end(bitsets.of_bytes(raw, line_ends) & ~quoted)

    def sound_run(self, data: bytes, start: int, end: int) -> int:
        """Where the sound records from `start` end."""
        run = re.compile(_any_number_of(self._sound + _LINE_END)).match(data, start, end)
        return run.end() if run else start

    def broken(self, data: bytes, start: int, end: int, final: bool) -> tuple[int, str] | None:
        """Where the faulty record at `start` ends and why, or None if more data may mend it."""
        fault = re.compile(self._sound + b"(%b)" % self._open_cell).match(data, start, end)
        assert fault
        if fault.end() == end and not final:
            return None
        # A quote that opens a later cell, or that comes after whole rows, doesn't close ours.
        _, *later = (fault[1] + self.quote).splitlines()
        opens_cell = later and fault[1][-1:] in self.separator + b"\r\n"
        holds_rows = later[1:] and all(self.separator in line for line in later[:-1] if line)
        if fault.end() == end or opens_cell or holds_rows:
            resume, reason = fault.start(1), "a quote is never closed"
        else:
            resume, reason = fault.end(), "text follows a closing quote"
        line_end = re.compile(_LINE_END).search(data, resume, end)
        return line_end.end() if line_end else end, reason


@cache
def grammar_of(separator: str, spaced: bool, quote: str, escape: str | None) -> Grammar:
    return Grammar(separator, spaced, quote, escape)
