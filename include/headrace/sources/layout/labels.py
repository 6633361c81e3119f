"""The labels that reports give their rows of totals."""

import re
from enum import Enum, auto

from headrace.sources.layout.rows import CellKind, Row

_TOTAL = (
    "(?:grand |sub-? ?|sous-)?total(?:s|e|es|en|t)?|totaal|totaux|sum|summe|summa|suma|somme"
    "|gesamt(?:summe|ergebnis|betrag)?|insgesamt|zwischensumme|zusammen|razem|celkem|spolu"
    "|yhteensä|i alt|összesen|ukupno|(?:genel )?toplam|jumlah|tổng cộng|итого|всего|разом|σύνολο"
    "|الإجمالي|المجموع|합계|총계|(?:[合总總総小][计計])\\S*"
)
_SUMMARY = (
    "all|overall|overall (?:average|result)|summary|average|avg|mean|median|count|m(?:in|ax)imum"
)
# Arrow's regular expressions have no word boundary for other scripts, so it is spelled out.
TOTAL_WORDS = rf"(?i)(?:^|[\s(*-])(?:{_TOTAL})(?:$|[\s:(*-])|^\s*(?:{_SUMMARY}):?\s*$"
_CONTAINS = re.compile(TOTAL_WORDS)
_ONLY = (
    rf"(?i)[\W_]*(?:{_TOTAL})(?: (?:général|general|geral))?"
    r"(?:\s*\(.*\))?(?:\s*(?::|- ).*|[\W_]*)"
)
_LINE_START = re.compile(rf"\n[^\w\n]*+(?=\D)(?i:{_TOTAL})\b")
_LONGEST_LABEL = 80
# The words that reports put beside "Total" to say what is summed.
_MEASURES = """
    all for of to by per the and in out this year month week day quarter period page report ytd
    amount value sum net gross due paid payable receivable owed outstanding balance sale revenue
    income earning profit loss cost expense expenditure spend spending spent price charge fee tax
    vat interest payment purchase deposit withdrawal credit debit refund discount transfer cash
    inflow outflow asset liability liabilities equity budget actual operating current fixed other
    pay payroll salary salaries wage hour time unit quantity qty item order invoice transaction
    count number row record entries user visit view click population weight volume result score
    général general geral ttc ht netto brutto eur usd gbp chf
"""
_COUNTED = ("record", "row", "line")
_COUNT_PHRASES = ("{} count", "{}count", "number of {}s", "no. of {}s", "total {}s")
_COUNT_WORDS = ("count", "records", "rows", "trailer")  # Each may also name a row of data.
_COUNT_LABELS = {*_COUNT_WORDS, *(p.format(word) for p in _COUNT_PHRASES for word in _COUNTED)}


class TotalLabel(Enum):
    CERTAIN = auto()  # "Total" or "Total: Account", in the row's first filled cell.
    POSSIBLE = auto()  # "North total", but also "Total Comfort Ltd".


def label_of(row: Row) -> str:
    """The first cell that is text. Labels stand left or, if nothing does, after the figures."""
    places = row.filled[:4] + (row.filled[-1:] if row.filled and row.filled[0] else [])
    cells = (row.cells[p] for p in places if row.kind(p) is CellKind.WORD)
    return next(cells, "").strip()


def has_total_word(cell: str) -> bool:
    return len(cell) <= _LONGEST_LABEL and _CONTAINS.search(cell) is not None


def is_count_label(cell: str) -> bool:
    return cell.strip(" :").lower().replace("_", " ") in _COUNT_LABELS


def stated_count(row: Row) -> int | None:
    """The figure of a row such as `Record count,3`, which may be the number of rows."""
    if len(row.filled) != 2 or not is_count_label(row.label):
        return None
    figure = row.cells[row.filled[1]].strip()
    is_whole = re.fullmatch(r"\d{1,18}|\d{1,3}(?:[,.' ]\d{3}){1,5}", figure)
    return int(re.sub(r"\D", "", figure)) if is_whole else None


def has_count_phrase(row: Row) -> bool:
    """Whether the label of a stated count says more than one word such as "Rows" does."""
    return row.label.lower() not in _COUNT_WORDS


def starts_a_line_with_total(text: str) -> bool:
    return _LINE_START.search("\n" + text.replace("\r", "\n")) is not None


def is_subtotal(row: Row) -> bool:
    return total_label(row) is TotalLabel.CERTAIN and label_of(row).casefold().startswith("sub")


def may_name_a_company(row: Row) -> bool:
    """Whether its label goes on after the word for a total, as "Total Wine" does."""
    last_word = label_of(row).rpartition(" ")[2]
    return total_label(row) is TotalLabel.POSSIBLE and not has_total_word(last_word)


def subject_of(row: Row) -> str:
    """What the label says beside its word for a total, as it is compared with other cells."""
    return " ".join(word for word in label_of(row).casefold().split() if not has_total_word(word))


def names_a_measure(row: Row) -> bool:
    """Whether its label is one such as "Total Sales" or "Total litres", which no company has."""
    label = label_of(row)
    if label[0].isupper() and label[1:].islower():
        return True
    words, measures = re.findall(r"[^\W\d_]+", subject_of(row)), _MEASURES.split()
    return all(word in measures or word.removesuffix("s") in measures for word in words)


def total_label(row: Row) -> TotalLabel | None:
    label = label_of(row)
    if not has_total_word(label):
        return None
    before = next(p for p in row.filled if row.kind(p) is not CellKind.MISSING)
    is_first = row.cells[before].strip() == label
    return TotalLabel.CERTAIN if is_first and re.fullmatch(_ONLY, label) else TotalLabel.POSSIBLE
