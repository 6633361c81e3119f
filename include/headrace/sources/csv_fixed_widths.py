"""Recognise text whose columns are set out by position, with no separator."""

import re
from collections import Counter
from itertools import pairwise

_SHARE_IN_TABLE = 0.6  # The other lines may be titles and footers.
_SHORTEST_PACKED = 20
_HASH_LENGTHS = (24, 32, 36, 40, 64)


def has_fixed_widths(lines: list[str]) -> bool:
    """Whether spaces line up down the lines, none of which is blank."""
    texts = [line.rstrip() for line in lines]
    if len(texts) < 2:
        return False
    gaps = [[gap.span() for gap in re.finditer(r"(?<=\S) +", text)] for text in texts]
    # A column is aligned left or right, so the gaps beside it end or start at one position.
    for side in (0, 1):
        padded = Counter(gap[side] for line in gaps for gap in line if gap[1] - gap[0] > 1)
        aligned = Counter(gap[side] for line in gaps for gap in line)
        fewest = max(2, len(texts) * _SHARE_IN_TABLE)
        if any(aligned[position] >= fewest and padded[position] > 1 for position in padded):
            return True
    # Codes that fill their columns leave no padding, but their names stand right above them.
    shared = set(gaps[0]).intersection(*gaps[1:])
    return len(shared) > 1 and len(texts) > 2 and not any(map(str.isdigit, texts[0]))


def is_packed(lines: list[str]) -> bool:
    """Whether they are records of one length, with codes and figures run together."""
    if len(lines) < 3 or len(set(map(len, lines))) > 1 or len(lines[0]) < _SHORTEST_PACKED:
        return False
    is_hash = len(lines[0]) in _HASH_LENGTHS and all(
        re.fullmatch(r"(?i)[\da-f-]+", line) for line in lines
    )
    return not is_hash and all(re.fullmatch(r"[\w +-]*\d{6}[\w +-]*", line) for line in lines)


def words_stray(lines: list[str]) -> bool:
    """Whether lines of one length have their words in different columns.

    Splitting `Ann Lee   Oslo    ` and `Bo        New York` at spaces would mix the columns up.
    """
    if len(set(map(len, lines))) > 1:
        return False
    spans = [[word.span() for word in re.finditer(r"\S+", line)] for line in lines]
    return any(
        one[1] < other[0] or other[1] < one[0]
        for upper, lower in pairwise(spans)
        for one, other in zip(upper, lower, strict=False)
    )
