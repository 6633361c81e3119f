"""The labels that reports give their rows of totals."""

import re
from enum import Enum, auto

from headrace.sources.layout.rows import CellKind, Row

_WORDS = """
    total totals totale totales totalen totalt totaal totaux sum summe summa suma somme gesamt
    gesamtsumme gesamtergebnis gesamtbetrag insgesamt zwischensumme zusammen razem celkem spolu
    yhteensä i_alt összesen ukupno toplam genel_toplam jumlah tổng_cộng итого всего разом σύνολο
    الإجمالي المجموع 합계 총계
"""
_SPELLED = [word.replace("_", " ") for word in _WORDS.split()]
_CHINESE = [first + second for first in "合总總総小" for second in "计計"]
_TOTAL = "|".join(
    ["(?:grand |sub-? ?|sous-)total(?:s|e|es|en|t)?", *_SPELLED, *(rf"{w}\S*" for w in _CHINESE)]
)
_SUBTOTAL_STARTS = (
    "subtotal",
    "sub-total",
    "sub total",
    "sous-total",
    "zwischensumme",
    "小计",
    "小計",
)
# The labels of subtotals start or end with one of these.
TOTAL_SPELLINGS = (*_SPELLED, *_CHINESE, *_SUBTOTAL_STARTS, "average", "mean")
_SUMMARY = (
    "all|overall|overall result|summary|(?:(?:overall|class|team|group|grand) )?(?:average|avg)"
    "|mean|median|count|m(?:in|ax)imum"
)
# Arrow's regular expressions have no word boundary for other scripts, so it is spelled out.
TOTAL_WORDS = rf"(?i)(?:^|[\s(*-])(?:{_TOTAL})(?:$|[\s:(*-])|^\s*(?:{_SUMMARY}):?\s*$"
_CONTAINS = re.compile(TOTAL_WORDS)
_ONLY = (
    rf"(?i)[\W_]*(?:{_TOTAL})(?: (?:général|general|geral))?"
    r"(?:\s*\(.*\))?(?:\s*(?::|- ).*|[\W_]*)"
)
_LINE_START = re.compile(rf"\n[^\w\n]*+(?=\D)(?i:{_TOTAL})\b")
SUBTOTAL_WORDS = rf"(?i)^[\s(*-]*(?:{'|'.join(_SUBTOTAL_STARTS)})"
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
    grand général general geral ttc ht netto brutto eur usd gbp chf
"""
_COUNTED = ("record", "row", "line")
_COUNT_PHRASES = ("{} count", "{}count", "number of {}s", "no. of {}s", "total {}s")
# Each of these may also name a row of data.
_COUNT_WORDS = ("count", "records", "rows", "trailer", "trlr", "trl", "footer", "eof", "t")
_COUNT_LABELS = {*_COUNT_WORDS, *(p.format(word) for p in _COUNT_PHRASES for word in _COUNTED)}
_WHOLE_NUMBER = r"\d{1,18}|\d{1,3}(?:[,.' ]\d{3}){1,5}"


class TotalLabel(Enum):
    CERTAIN = auto()  # "Total" or "Total: Account", in the row's first filled cell.
    POSSIBLE = auto()  # "North total", but also "Total Comfort Ltd".


def label_of(row: Row) -> str:
    """The first cell that is text. Labels stand left or, if nothing does, after the figures.

    In `North,Subtotal,9` and `North,Total,,9`, it is the cell after the name of the group.
    """
    places = row.filled[:4] + (row.filled[-1:] if row.filled and row.filled[0] else [])
    words = (p for p in places if row.kind(p) is CellKind.WORD)
    if (first := next(words, None)) is None:
        return ""
    for position in words:
        cell = row.cells[position].strip()
        if cell.casefold().startswith(_SUBTOTAL_STARTS):
            return cell
        if (
            position + 1 not in row.filled
            and position + 1 < row.extent
            and cell.lower() in _SPELLED
        ):
            return cell
    return row.cells[first].strip()


def has_total_word(cell: str) -> bool:
    return len(cell) <= _LONGEST_LABEL and _CONTAINS.search(cell) is not None


def is_count_label(cell: str) -> bool:
    return cell.strip(" :").lower().replace("_", " ") in _COUNT_LABELS


def stated_counts(row: Row) -> dict[int, int]:
    """The whole numbers in `Record count,3` or `TRAILER,3,853.00`, by position.

    One of them may be the number of rows. Any other row has none.
    """
    if not is_count_label(row.label) or row.kinds.count(CellKind.WORD) > 1:
        return {}
    return {
        position: int(re.sub(r"\D", "", row.cells[position]))
        for position in row.filled
        if re.fullmatch(_WHOLE_NUMBER, row.cells[position].strip())
    }


def has_count_phrase(row: Row) -> bool:
    """Whether the label of a stated count says more than one word such as "Rows" does."""
    return row.label.lower() not in _COUNT_WORDS


def starts_a_line_with_total(text: str) -> bool:
    return _LINE_START.search("\n" + text.replace("\r", "\n")) is not None


def is_average(row: Row) -> bool:
    return label_of(row).casefold().rstrip(":").endswith(("average", "avg", "mean"))


def is_subtotal(row: Row) -> bool:
    return total_label(row) is TotalLabel.CERTAIN and bool(re.match(SUBTOTAL_WORDS, label_of(row)))


def is_total_of_nothing(row: Row) -> bool:
    """Whether it has a total's label, and beside that only zeros and empty cells."""
    if not (total_label(row) is TotalLabel.CERTAIN or (total_label(row) and names_a_measure(row))):
        return False
    others = (p for p in row.filled if row.cells[p].strip() != label_of(row))
    return all(
        row.kind(p) is CellKind.MISSING
        or (row.kind(p) is CellKind.NUMBER and not re.search("[1-9]", row.cells[p]))
        for p in others
    )


def may_name_a_company(row: Row) -> bool:
    """Whether its label goes on after the word for a total, as "Total Wine" does."""
    last_word = label_of(row).rpartition(" ")[2]
    return total_label(row) is TotalLabel.POSSIBLE and not has_total_word(last_word)


def subject_of(row: Row) -> str:
    """What the label says beside its word for a total, as it is compared with other cells."""
    return " ".join(word for word in label_of(row).casefold().split() if not has_total_word(word))


def names_a_measure(row: Row) -> bool:
    """Whether its label is one such as "Total Sales" or "2026 total", which no company has."""
    words, measures = re.findall(r"[^\W\d_]{2,}", subject_of(row)), _MEASURES.split()
    return all(word in measures or word.removesuffix("s") in measures for word in words)


def is_in_sentence_case(row: Row) -> bool:
    """Whether its label is written as "Total litres" is, which a company's name seldom is."""
    label = label_of(row)
    return label[0].isupper() and label[1:].islower()


def total_label(row: Row) -> TotalLabel | None:
    label = label_of(row)
    if not has_total_word(label):
        return None
    before = next(p for p in row.filled if row.kind(p) is not CellKind.MISSING)
    is_first = row.cells[before].strip() == label or label.casefold().startswith(_SUBTOTAL_STARTS)
    return TotalLabel.CERTAIN if is_first and re.fullmatch(_ONLY, label) else TotalLabel.POSSIBLE
