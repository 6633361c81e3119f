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
    album game sport club league car vehicle device tool sound habitat river airport station
    nom prénom ville pays produit vorname nachname stadt ort land produkt kategorie farbe abteilung
    nombre apellido ciudad país producto nome cidade città paese naam stad plaats
""")
# These are as often values in a column of roles as they are names.
_ROLES = _words("""
    user customer client contact owner manager lead supplier vendor maker manufacturer publisher
    author artist director employee member person student teacher player coach driver agent
""")
_FIRST_WORDS = _USUAL_NAMES | _ROLES | _words("first last full home parent favourite favorite")
_STAND_IN = (
    r"(?i)(?:not?|un|n/)\s?\w.*|missing|pending|absent|tb[acd]|various|other|free|error|invalid|"
    r"refused|withheld|suppressed|closed|cancell?ed|empty|blank|dn[fs]|.{1,2}"
)


def share_of_names(row: Row, header: Row, above: list[Row], below: Row) -> float:
    """How much a row among rows of text looks like a header, up to 1. Each cell has a vote."""
    if row.filled != header.filled or len(set(row.names)) < len(row.names):
        return 0
    has_usual_word = any(map(is_usual_name, row.cells)) or not _ROLES.isdisjoint(row.names)
    if not has_usual_word and above and _styles(above[-1]) == _styles(row) == _styles(below):
        return 0  # No cell could win a vote, which settles most rows quickly.
    if any(_repeats_a_cell(row, other) for other in (*above, below)):
        return 0
    votes = [_vote(position, row, header, above, below) for position in row.filled]
    roles = sum(name in _ROLES for name in row.names)
    return (sum(votes) + roles) / len(votes) if sum(votes) > 0 or roles == len(votes) else 0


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


def may_name_values(word: str) -> bool:
    """Whether a word above numbers may be their name, unlike `unknown` or `<5`."""
    return not re.fullmatch(_STAND_IN, word := word.strip()) and not any(map(str.isdigit, word))


def _styles(row: Row) -> list[tuple[bool, ...]]:
    return [_style(cell.strip()) for cell in row.cells]


def _style(cell: str) -> tuple[bool, ...]:
    return cell.islower(), *_marks(cell)


@lru_cache(maxsize=1024)
def _marks(cell: str) -> tuple[bool, ...]:
    """What sets codes, addresses and links apart from ordinary words."""
    return cell.isupper(), "@" in cell, "/" in cell, any(map(str.isdigit, cell))
