"""A chunk of CSV holds a limited number of cells, and may end anywhere."""

import pytest

from headrace.sources import text
from headrace.sources.csv_parser import ParsedRecords


def test_short_cells_come_in_chunks_of_limited_cells(pg, monkeypatch):
    monkeypatch.setattr(text, "FIRST_CHUNK_BYTES", 2000)
    monkeypatch.setattr(text, "_CHUNK_CELLS", 5000)
    sizes, parse = [], ParsedRecords.__init__

    def noting_size(self, data, layout):
        parse(self, data, layout)
        sizes.append(self.count * layout.width)

    monkeypatch.setattr(ParsedRecords, "__init__", noting_size)
    header, row = ",".join(f"c{n}" for n in range(50)), ",".join("7" * 50)

    report = pg.load("\n".join([header, *[row] * 3000]))

    assert report.rows_inserted == 3000
    assert 4000 < max(sizes) < 6000


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_blocks_that_are_read_up_to_a_line_end_give_every_row(pg, line_end):
    notes = [f'{n} said "no",{line_end}é{"x" * (n % 90)}",{line_end}end' for n in range(20_000)]
    quoted = (note.replace('"', '""') for note in notes)
    lines = ["id,note", *(f'{n},"{note}"' for n, note in enumerate(quoted)), "x,y,z"]
    pg.load(line_end.join(lines), max_rejects=1)
    assert pg.column() == notes
    assert pg.sql("select line from headrace.rejects") == [(3 * len(notes) + 2,)]
