"""The first rows of a file or sheet, and refusals that show them."""

from collections.abc import Iterable

from msgspec import Struct

from headrace.errors import Refused, quoted
from headrace.options import Options
from headrace.sources.layout.rows import Row
from headrace.sources.layout.selection import Selection

IF_IT_IS_DATA = "If it is data, give `lines` the number of the table's last line as its end."
_ALSO_ENCODING = "Some characters cannot be read, so name the `encoding` too, such as cp1252."
_FIRST_ROWS_SHOWN = 6
_ROWS_SAMPLED = 100  # Not counting titles and comments, of which there may be many more.


class Sample(Struct):
    name: str
    unit: str  # What messages call a row's number: "line" or "row".
    options: Options
    selection: Selection
    rows: list[Row]
    separator: str = ","

    def refusal(self, row: Row, problem: str, hint: str, also: Iterable[Row] = ()) -> Refused:
        """Blame `row`, and show it with the first rows so that the user can check the advice."""
        lines = [f"{self.name}, {self.unit} {row.line}: {problem}."]
        # The columns that the user leaves out must not reach a message.
        if not self.options.hides_columns:
            shown = {each.line: each for each in (*self.rows[:_FIRST_ROWS_SHOWN], *also, row)}
            for line in sorted(shown):
                text = quoted(self.separator.join(map(self._spell, shown[line].cells)), 90)[1:-1]
                lines.append(f"{line:>6} | {text}")
        if self.unit == "line" and any("\ufffd" in "".join(each.cells) for each in self.rows):
            hint += f"\n{_ALSO_ENCODING}"
        return Refused("\n".join(lines), hint)

    def _spell(self, cell: str) -> str:
        return f'"{cell}"' if self.separator in cell else cell


def first_rows(rows: Iterable[Row]) -> list[Row]:
    """Enough rows to reach past any likely preamble."""
    sample, counted = [], 0
    for row in rows:
        sample.append(row)
        counted += len(row.cells) > 1 and not row.cells[0].startswith("#")
        if counted == _ROWS_SAMPLED or len(sample) == 25 * _ROWS_SAMPLED:
            break
    return sample
