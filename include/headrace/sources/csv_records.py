"""Cut CSV into chunks of whole, well-quoted records.

pyarrow forgives too much: it lets an unclosed quote swallow later rows, and reads `"Big" Al` as
`Big Al`. So quoting is checked here, before it sees the bytes.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice

import numpy as np

from headrace.batch import BadRow
from headrace.sources.text import Text, count_lines, last_line_end

_QUOTE = ord('"')
# Groups repeat as (?>(?:...)*), since (?:...)*+ is faulty before Python 3.11.5.
_OPEN = rb'"[^"]*+(?>(?:""[^"]*+)*)'
_END = rb"(?:\r\n|\n|\r)"
_QUOTING = 'A quoted cell ends with a quote, and a quote inside it is doubled: "5"" nail".'


class Grammar:
    """CSV with one separator. If `spaced`, a space after it is part of the separator."""

    def __init__(self, separator: str, spaced: bool) -> None:
        self.separator, self.spaced = separator.encode(), spaced
        self._edges = np.zeros(256, bool)
        self._edges[list(self.separator + b'\r\n"')] = True
        edge = re.escape(self.separator) + rb"\r\n"
        gap = re.escape(self.separator) + b" "
        inside = rb"(?<=[^%b])" % edge + (rb"(?<!%b)" % gap if spaced else b"")
        plain = rb'[^"\r\n]*+'
        # Everything up to the end of the record or the first fault, stepping from quote to quote.
        self._sound = rb'(?>(?:%b(?:%b"|%b"(?=[%b]|\Z)))*)%b' % (plain, inside, _OPEN, edge, plain)
        self.record = re.compile(self._sound + _END)
        self._edge, self._inside, self._gap = edge, inside, gap

    def describes(self, data: bytes) -> bool:
        """Whether the first record and most others have a space after every separator."""
        verdicts = []
        scanner = self.record.scanner(data + b"\n")  # type: ignore[attr-defined]
        for record in islice(iter(scanner.match, None), 20):
            bare = b"x".join(self._split(record[0])[::2]).rstrip(self.separator + b" \r\n")
            if self.separator in bare:
                verdicts.append(bare.count(self.separator) == bare.count(self.separator + b" "))
        return bool(verdicts) and verdicts[0] and sum(verdicts) * 2 > len(verdicts)

    def unspaced(self, data: bytes) -> bytes:
        if not self.spaced:
            return data
        parts = self._split(data) if b'"' in data else [data]
        parts[::2] = [part.replace(self.separator + b" ", self.separator) for part in parts[::2]]
        return b"".join(parts)

    def _split(self, data: bytes) -> list[bytes]:
        """Unquoted stretches and quoted cells, in turn."""
        opens = rb'"(?:(?<![^%b]")|(?<=%b"))' % (self._edge, self._gap)
        return re.split(rb'(%b%b")' % (opens, _OPEN[1:]), data)

    def sound_length(self, data: bytes, end: int) -> int | None:
        """How much is whole records, if every quote opens or closes a cell or is doubled."""
        if data.find(b'"', 0, end) < 0:
            return end
        raw = np.frombuffer(data, np.uint8, end)
        quotes = np.flatnonzero(raw == _QUOTE)
        # The data ends with a line end, which also stands in for the byte before the first.
        before, after = raw.take(quotes[::2] - 1), raw.take(quotes[1::2] + 1)
        if not (self._edges.take(before).all() and self._edges.take(after).all()):
            return None
        while (inside := int(np.searchsorted(quotes, end))) % 2:
            opened = int(quotes[inside - 1])
            end = data.rfind(b"\n", 0, opened) + 1
            end = max(end, data.rfind(b"\r", end, opened) + 1)
        return end

    def sound_run(self, data: bytes, start: int, end: int) -> int:
        """Where the sound records from `start` end."""
        run = re.compile(rb"(?:%b%b)*" % (self._sound, _END)).match(data, start, end)
        return run.end() if run else start

    def broken(self, data: bytes, start: int, end: int, final: bool) -> tuple[int, str] | None:
        """Where the faulty record at `start` ends and why, or None if more data may mend it."""
        fault = re.compile(self._sound + b"(%b)" % _OPEN).match(data, start, end)
        assert fault
        if fault.end() == end and not final:
            return None
        # A quote that opens a later cell, or that comes after whole rows, doesn't close ours.
        _, *later = (fault[1] + b'"').splitlines()
        opens_cell = later and fault[1][-1:] in self.separator + b"\r\n"
        holds_rows = later[1:] and all(self.separator in line for line in later[:-1] if line)
        if fault.end() == end or opens_cell or holds_rows:
            resume, reason = fault.start(1), "a quote is never closed"
        else:
            resume, reason = fault.end(), "text follows a closing quote"
        line_end = re.compile(_END).search(data, resume, end)
        return line_end.end() if line_end else end, reason


@cache
def grammar_of(separator: str, spaced: bool) -> Grammar:
    return Grammar(separator, spaced)


def chunks(text: Text, grammar: Grammar) -> Iterator[tuple[int, bytes, list[BadRow]]]:
    """Each chunk's first line, its bytes, and the faulty records, which leave blank lines."""
    while True:
        line, end = text.line, last_line_end(text)
        sound = grammar.sound_length(text.buffer, end)
        if sound is None or (sound < end and text.ended):
            data, bad = _mend(text, grammar, end)
        else:
            data, bad = text.take(sound), []
        if data:
            yield line, data, bad
        if text.ended:
            return
        text.fill(hint="Look there for a quote that is never closed.")


def _mend(text: Text, grammar: Grammar, end: int) -> tuple[bytes, list[BadRow]]:
    data, place = text.buffer, text.place()
    parts, bad, position = [], [], 0
    while position < end:
        start = grammar.sound_run(data, position, end)
        parts.append(data[position:start])
        position = start
        if start == end or not (fault := grammar.broken(data, start, end, text.ended)):
            break
        position, reason = fault
        record = data[start:position]
        place = place._replace(line=place.line + count_lines(parts[-1]))
        spelled = record.rstrip(b"\r\n").decode(errors="replace")
        bad.append(BadRow(place._replace(record=spelled), reason, hint=_QUOTING))
        place = place._replace(line=place.line + count_lines(record))
        parts.append(b"\r\n" * count_lines(record))
    text.take(position)
    return b"".join(parts), bad
