"""Tell column names from data where both are words, so that no number or date can show it."""

import re
from functools import lru_cache

from headrace.sources.layout.rows import Row


def _words(text: str) -> set[str]:
    return set(text.split())


# These may follow any word, as in "Breed name".
_NAME_ENDINGS = _words("id key code name title label description type category status date number")
_USUAL_NAMES = _NAME_ENDINGS | _words("""
    kind class group value note comment remark email mail phone telephone address street city town
    village region state province county district country nation continent capital location place
    site zip postcode language currency unit time year month day weekday season amount price cost
    quantity count score age gender sex product item article company organisation organization firm
    employer department division team role job position occupation profession brand make model
    colour color size shape style material url website domain host path file sku tag topic subject
    genre format level grade rank priority severity stage phase action task event project course
    school skill hobby term word definition meaning translation question answer reason result source
    target destination origin method channel platform service feature option setting parameter field
    attribute property version symbol abbreviation surname nickname username login account branch
    store shop warehouse building room area zone sector industry segment family species breed
    animal pet plant fruit vegetable food dish drink ingredient flavour flavor book film movie song
    album game sport club league car vehicle device tool sound habitat river airport station amt qty
    nom prénom ville pays produit vorname nachname stadt ort land produkt kategorie farbe abteilung
    nombre apellido ciudad país producto nome cidade città paese naam stad plaats
""")
# These are as often values in a column of roles as they are names.
_ROLES = _words("""
    user customer client contact owner manager lead supplier vendor maker manufacturer publisher
    author artist director employee member person student teacher player coach driver agent
""")
_FIRST_WORDS = _USUAL_NAMES | _ROLES | _words("first last full home parent favourite favorite")
_FEWEST_ABOVE = 3  # Fewer rows show no sort of text.
_STAND_IN = (
    r"(?i)not? (?!of ).*|n/.*|none|unknown|un\w+(?:ed|able|clear|sure|paid|sold)|missing|pending|"
    r"absent|tb[acd]|various|other|free|error|invalid|refused|withheld|suppressed|closed|"
    r"cancell?ed|empty|blank|dn[fs]|sick|off|leave|holiday|vacation|exempt|waived"
)


def share_of_names(row: Row, header: Row, above: list[Row], later: list[Row]) -> float:
    """How much a row among rows of text looks like a header, up to 1. Each cell has a vote."""
    if row.filled != header.filled or len(set(row.names)) < len(row.names):
        return 0
    below, changes = later[0], _changed_columns(row, header, above, later)
    has_usual_word = any(map(is_usual_name, row.cells)) or not _ROLES.isdisjoint(row.names)
    is_in_style = bool(above) and _styles(above[-1]) == _styles(row) == _styles(below)
    if is_in_style and not has_usual_word and not changes:
        return 0  # No cell could win a vote, which settles most rows quickly.
    if any(_repeats_a_cell(row, other) for other in (*above, below)):
        return 0
    votes = [(p in changes) or _vote(p, row, header, above, below) for p in row.filled]
    roles = sum(name in _ROLES for name in row.names)
    return (sum(votes) + roles) / len(votes) if sum(votes) > 0 or roles == len(votes) else 0


def continues_table(row: Row, others: list[Row]) -> bool:
    """Whether it has a value that its column has elsewhere, or a mark that no name has."""
    is_marked = any("@" in cell or "://" in cell for cell in row.cells)
    return is_marked or any(_repeats_a_cell(row, other) for other in others)


def _changed_columns(row: Row, header: Row, above: list[Row], below: list[Row]) -> list[int]:
    """The columns that hold one sort of text above `row` and another under it."""
    if len(above) < _FEWEST_ABOVE or len(below) < 2 or continues_table(row, above + below):
        return []

    def has_changed(position: int) -> bool:
        earlier, later = (
            [each.cells[position].strip() for each in rows if position in each.filled]
            for rows in (above, below)
        )
        cell, name = row.cells[position].strip(), header.cells[position].strip()
        if len(later) < 2 or set(earlier) & set(later) or cell.islower() != name.islower():
            return False
        if len(set(earlier)) * 2 <= len(earlier):
            return True  # A few values filled the column, and none of them comes again.
        shapes, later_shapes = set(map(_shape, earlier)), set(map(_shape, later))
        is_uniform = len(shapes) == len(later_shapes) == 1
        return is_uniform and shapes != later_shapes and not any(map(str.isdigit, cell))

    return list(filter(has_changed, row.filled))


def _shape(cell: str) -> tuple[bool, ...]:
    return " " in cell, *_style(cell)


def _repeats_a_cell(row: Row, other: Row) -> bool:
    return any(other.cells[p] == row.cells[p] for p in row.filled if p in other.filled)


def _vote(position: int, row: Row, header: Row, above: list[Row], below: Row) -> int:
    """1 if the cell is more like a name than like its column's data, -1 if less, and else 0."""
    cell, name = row.cells[position].strip(), header.cells[position].strip()
    earlier = [other.cells[position].strip() for other in above if position in other.filled]
    later = [below.cells[position].strip()] if position in below.filled else []
    if is_usual_name(cell) and not any(map(is_usual_name, earlier)):
        return 1
    if _style(cell) != _style(name):
        return -1 if _style(cell) in map(_style, earlier) else 0
    if not may_name_values(cell):
        return 0
    if _style(cell) not in map(_style, earlier + later):
        return 1
    # Marks such as the @ of an address may end at this row, or start under it.
    ends = len(earlier) > 1 and not set(map(_marks, earlier)) & set(map(_marks, [cell, *later]))
    starts = any(map(any, map(_marks, later))) and not any(map(any, map(_marks, [cell, *earlier])))
    return int(ends or starts)


@lru_cache(maxsize=1024)
def is_usual_name(cell: str) -> bool:
    """Whether it is one such as `Product name` or `Home town`, unlike `Mexico City`."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).casefold())
    if not 0 < len(words) < 4:
        return False
    *first, last = words
    if first and last in _NAME_ENDINGS:
        return True
    is_name = not {last, last.removesuffix("s")}.isdisjoint(_USUAL_NAMES)
    return is_name and set(first) <= _FIRST_WORDS


def has_usual_names(row: Row) -> bool:
    """Whether most of its cells are usual names of columns."""
    return sum(map(is_usual_name, row.names)) * 2 > len(row.names)


def has_identifiers(row: Row, below: list[Row]) -> bool:
    """Whether it has an address, a link or a code, of the sort that fills the column under it."""
    for position in row.filled:
        if sort := _sort_of_identifier(row.cells[position]):
            cells = (each.cells[position] for each in below if position < len(each.cells))
            sorts = map(_sort_of_identifier, filter(str.strip, cells))
            if next(sorts, None) == sort and all(other == sort for other in sorts):
                return True
    return False


def _sort_of_identifier(cell: str) -> str | None:
    cell = cell.strip()
    if "@" in cell and re.fullmatch(r"[^\s@]+@[^\s@]+\.\w+", cell):
        return "address"
    if cell.startswith(("http://", "https://")):
        return "link"
    is_code = sum(map(str.isdigit, cell)) > 2 and " " not in cell
    return f"code of {len(cell)} characters" if is_code else None


def may_name_values(word: str) -> bool:
    """Whether a word above numbers may be their name, unlike `unknown` or `<5`."""
    return len(word.strip()) > 2 and not is_stand_in(word) and not any(map(str.isdigit, word))


def is_stand_in(word: str) -> bool:
    """Whether it is one that people type where they have no value, such as `unknown`."""
    return re.fullmatch(_STAND_IN, word.strip()) is not None


def _styles(row: Row) -> list[tuple[bool, ...]]:
    return [_style(cell.strip()) for cell in row.cells]


def _style(cell: str) -> tuple[bool, ...]:
    return cell.islower(), *_marks(cell)


@lru_cache(maxsize=1024)
def _marks(cell: str) -> tuple[bool, ...]:
    """What sets codes, addresses and links apart from ordinary words."""
    return cell.isupper(), "@" in cell, "/" in cell, any(map(str.isdigit, cell))
