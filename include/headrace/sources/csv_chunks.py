"""Cut the chosen lines of a CSV file into chunks of whole, well-quoted records."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from headrace.batch import BadRow
from headrace.sources.csv_advice import badly_quoted
from headrace.sources.csv_grammar import Grammar
from headrace.sources.layout.selection import Selection
from headrace.sources.text import Text, count_lines, last_line_end


class CsvChunk(NamedTuple):
    line: int
    data: (
        bytes  # A badly quoted record leaves blank lines here, so that later ones keep their lines.
    )
    bad: list[BadRow]
    skipped: int  # How many lines before it were not chosen.

    @property
    def blanked_lines(self) -> set[int]:
        """The lines of the badly quoted records."""
        return {
            bad.place.line + offset
            for bad in self.bad
            for offset in range(count_lines(bad.place.record.encode()) + 1)
        }


def read_chunks(text: Text, grammar: Grammar, selection: Selection) -> Iterator[CsvChunk]:
    skipped = 0
    for first, last in selection.ranges:
        skipped += text.skip_to(first)
        while text.line <= last:
            line, whole_lines = text.line, last_line_end(text)
            end = min(whole_lines, text.offset_of(last + 1))
            final = text.ended or end < whole_lines
            masked = grammar.masked(text.buffer)
            if grammar.escape and end and masked[end - 1] not in b"\r\n":
                if final:
                    _keep_last_escape(text, grammar.escape, end)
                    continue
                end = max(masked.rfind(b"\n", 0, end), masked.rfind(b"\r", 0, end)) + 1
            sound = grammar.sound_length(masked, end)
            if sound is None or (sound < end and final):
                data, bad = _without_broken_records(text, masked, grammar, end, final)
            else:
                data, bad = text.take(sound), []
            del masked  # It may be the buffer itself, which `fill` is about to replace.
            if data:
                yield CsvChunk(line, data, bad, skipped)
                skipped = 0
            if final:
                break
            text.fill(hint="Look there for a quote that is never closed.")
    if skipped := skipped + text.skip_to(math.inf):
        yield CsvChunk(text.line, b"", [], skipped)


def _keep_last_escape(text: Text, escape: bytes, end: int) -> None:
    """No line follows for the cell to go on in, so the escape before `end` stands for itself."""
    position = text.buffer.rindex(escape, 0, end)
    text.buffer = text.buffer[:position] + escape + text.buffer[position:]


def _without_broken_records(
    text: Text, masked: bytes, grammar: Grammar, end: int, final: bool
) -> tuple[bytes, list[BadRow]]:
    data, place = text.buffer, text.place()
    parts, bad, position = [], [], 0
    while position < end:
        start = grammar.sound_run(masked, position, end)
        parts.append(data[position:start])
        position = start
        if start == end or not (fault := grammar.broken(masked, start, end, final)):
            break
        position, reason = fault
        record = data[start:position]
        place = place._replace(line=place.line + count_lines(parts[-1]))
        spelled = record.rstrip(b"\r\n").decode(errors="replace")
        bad.append(badly_quoted(place._replace(record=spelled), reason, grammar))
        place = place._replace(line=place.line + count_lines(record))
        parts.append(b"\r\n" * count_lines(record))
    text.take(position)
    return b"".join(parts), bad
