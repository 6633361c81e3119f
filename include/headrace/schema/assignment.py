"""Give each of a source's headers a column: one that the table has, or else a new one."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import count

from headrace.batch import Header
from headrace.errors import Refused, quoted
from headrace.options import Options
from headrace.schema import signs
from headrace.schema.names import fit, header_key, header_of, positions_of, snake

_STYLES: dict[str, Callable[[str], str]] = {
    "snake": snake,
    "original": str,
    "lower": str.lower,
    "upper": str.upper,
}


def assign(
    headers: Sequence[Header],
    columns: Iterable[str],
    remembered: Mapping[str, str],
    options: Options,
    ordered: bool = True,
) -> list[str]:
    """Name each header's column: one of `columns` where it matches, else a new name.

    Of headers that want one name, the first gets it. If they are not `ordered`, as the keys of a
    record are not, it goes to the one that is spelled most like it.
    """
    positions = list(range(len(headers)))
    if not ordered:
        positions.sort(key=lambda position: _likeness(headers[position]))
    by_position = {position: headers[position] for position in positions}
    given = _given_names(headers, options)
    by_position = {position: h for position, h in by_position.items() if position not in given}
    columns = [name for name in dict.fromkeys(columns) if name not in given.values()]
    told_apart = _differing_in_signs(headers)
    numbered = _numbered_before(headers, columns, remembered, options) if ordered else set()
    matchable = {position: h for position, h in by_position.items() if h not in numbered}
    names = _match_columns(matchable, columns, remembered, told_apart, options, ordered)
    names |= given

    existing, claimed = {*columns, *given.values()}, set(remembered.values())
    new_names = {}
    for position, header in by_position.items():
        if position not in names:
            name = _new_name(header, options, with_signs=False)
            if header in told_apart or fit(name) in existing or not (name or ordered):
                name = _new_name(header, options, with_signs=True)
            new_names[position] = name or f"column_{position + 1}"
    # A repeat's suffix must not take the name that another header asks for outright. It may take
    # a column that no header has filled yet, which someone has then made for it.
    unavailable = {*map(fit, new_names.values()), *(existing & claimed), *names.values()}
    for position, wanted in new_names.items():
        name = fit(wanted)
        if name in existing:
            suffixed = (fit(f"{wanted}_{number}") for number in count(2))
            name = next(other for other in suffixed if other not in unavailable)
        names[position] = name
        existing.add(name)
        unavailable.add(name)
    return [names[position] for position in range(len(headers))]


def without_old_renames(remembered: Mapping[str, str], columns: Iterable[str]) -> dict[str, str]:
    """A header that `rename` once sent elsewhere goes back to the column of its own name."""
    by_clean_name = {snake(name): name for name in columns}
    # Of headers that clean alike, only one has the plain name, and the others keep theirs.
    held = {name for key, name in remembered.items() if snake(header_of(key).text) == snake(name)}

    def is_old_rename(header: Header, name: str) -> bool:
        own = by_clean_name.get(snake(header.text))
        if own is None or own == name or own in held or header.repeat:
            return False
        return not snake(name).removeprefix(f"{snake(own)}_").isdigit()

    return {k: name for k, name in remembered.items() if not is_old_rename(header_of(k), name)}


def _given_names(headers: Sequence[Header], options: Options) -> dict[int, str]:
    """By position, the names that `rename` and `add` give. They are used exactly as written."""
    given = {position: fit(h.text) for position, h in enumerate(headers) if h.added}
    # Where `rename` has both userId and user_id, a header follows the one that spells it exactly.
    spelled = {".".join(header.path) for header in headers}
    for old, new in sorted(options.rename.items(), key=lambda pair: pair[0] in spelled):
        given |= {n: fit(new) for n in positions_of(old, headers) if not headers[n].added}
    if not given:
        return given
    holders: dict[str, Header] = {}
    for position, header in enumerate(headers):
        name = given.get(position) or fit(_new_name(header, options, with_signs=False))
        if name in holders and name in given.values():
            option = "add" if header.added else "rename"
            raise Refused(
                f"`{option}` gives the name {quoted(name)} to a second column, "
                f"beside the source's {quoted('.'.join(holders[name].path))}.",
                "Choose another name, or give the other column to `rename` or `exclude`.",
            )
        holders[name] = header
    return given


def _likeness(header: Header) -> tuple[bool, int, tuple[str, ...], int]:
    return header.text != snake(header.text), len(header.path), header.path, header.repeat


def _new_name(header: Header, options: Options, with_signs: bool) -> str:
    parts: Iterable[str] = header.path
    if options.names == "snake":
        parts = map(signs.spelled_out if with_signs else signs.with_leading_sign, parts)
    return options.nesting.join(filter(None, map(_STYLES[options.names], parts)))


def cleaning_alike(headers: Iterable[Header]) -> list[list[Header]]:
    """The groups of differently spelled headers that have one name once they are cleaned."""
    by_name = defaultdict(list)
    for header in headers:
        by_name[snake(header.text)].append(header)
    return [alike for alike in by_name.values() if alike[1:] and len({h.path for h in alike}) > 1]


def _numbered_before(
    headers: Sequence[Header], columns: list[str], remembered: Mapping[str, str], options: Options
) -> set[Header]:
    """The headers that had a suffix in a load of which the ledger knows nothing.

    `Name,name` made the columns `name` and `name_2`, so the second must not match by its name.
    """
    numbered = set()
    for alike in cleaning_alike(headers) if columns else ():
        name = _new_name(alike[0], options, with_signs=False)
        is_matched = any(
            header_key(each) in remembered or (each.text != name and each.text in columns)
            for each in alike
        )
        if not is_matched and fit(f"{name}_2") in set(columns) - set(remembered.values()):
            numbered |= {each for each in alike[1:] if each.text == name}
    return numbered


def _differing_in_signs(headers: Sequence[Header]) -> set[Header]:
    """The headers that have signs, and would share a name with another header without them."""
    return {
        header
        for alike in cleaning_alike(headers)
        if len({signs.of(each.path) for each in alike}) > 1
        for header in alike
        if signs.of(header.path)
    }


def _match_columns(
    headers: Mapping[int, Header],
    columns: list[str],
    remembered: Mapping[str, str],
    told_apart: set[Header],
    options: Options,
    ordered: bool,
) -> dict[int, str]:
    """The existing column of each header that has one, by the header's position."""
    free = set(columns)
    names: dict[int, str] = {}
    for position, header in headers.items():
        if (name := remembered.get(header_key(header))) in free:
            names[position] = name
            free.remove(name)
    if len(names) == len(headers) or not free:
        return names

    earlier_keys = defaultdict(list)
    in_any_case, by_spelling = defaultdict(set), defaultdict(set)
    for key, name in remembered.items():
        earlier_keys[name].append(key)
        in_any_case[key.lower()].add(name)
        by_spelling[_spelling(header_of(key))].add(name)
    # Where every row has all the headers, a column that another one fills is out of the question.
    open_columns = free if ordered else set(columns)
    by_clean_name = {fit(snake(name)): name for name in reversed(columns)}
    # SQL folds an unquoted CustomerID to customerid.
    folded = {snake(name).replace("_", ""): name for name in columns if name not in earlier_keys}
    folded = {key: name for key, name in folded.items() if key.isalpha() or key == name}

    def clean(header: Header, with_signs: bool) -> str:
        spelled = "_".join(map(signs.spelled_out, header.path)) if with_signs else header.text
        return snake(spelled)

    def signs_agree(header: Header, name: str) -> bool:
        own = signs.of(header.path)
        if name not in earlier_keys:
            return not (own and (other := signs.of((name,))) and own != other)
        paths = (tuple(json.loads(key)[:-1]) for key in earlier_keys[name])
        return all(signs.agree(own, signs.of(path)) for path in paths)

    def plain_name(header: Header) -> str:
        return fit(_new_name(header, options, with_signs=False))

    def nesting_agrees(header: Header, name: str) -> bool:
        """With `nesting: __`, `a.b` leaves alone the column that was named after `a_b`."""
        if options.nesting == "_" or name == fit(options.nesting.join(header.path)):
            return True
        paths = [tuple(json.loads(key)[:-1]) for key in earlier_keys.get(name, ())]
        others = (header._replace(path=path) for path in paths if len(path) != len(header.path))
        return name == plain_name(header) or name not in map(plain_name, others)

    def in_another_case(header: Header) -> str | None:
        found = in_any_case[header_key(header).lower()] & open_columns
        return found.pop() if len(found) == 1 else None

    def once_cleaned(header: Header, with_signs: bool) -> str | None:
        """`NAME` could be either of `Name` and `name`, if those have a column each."""
        if not (name := by_clean_name.get(fit(clean(header, with_signs)) or header.text)):
            return None
        rivals = {each for each in by_spelling[_spelling(header)] if nesting_agrees(header, each)}
        return None if name in rivals and len(rivals & open_columns) > 1 else name

    ways: list[Callable[[Header], str | None]] = [
        lambda header: fit(options.nesting.join(header.path)),
        in_another_case,
        lambda header: once_cleaned(header, with_signs=True),
        lambda header: once_cleaned(header, header in told_apart),
        lambda header: folded.get(clean(header, header in told_apart).replace("_", "")),
        _as_pandas_names,
    ]
    for way in ways:
        for position, header in headers.items():
            if (
                position not in names
                and (name := way(header)) in free
                and signs_agree(header, name)
                and nesting_agrees(header, name)
            ):
                names[position] = name
                free.remove(name)
    return names


@lru_cache(maxsize=8192)
def _spelling(header: Header) -> tuple[str, tuple[str, ...], int]:
    """All that cleaning leaves to tell a header from another."""
    return snake(header.text), signs.of(header.path), header.repeat


def _as_pandas_names(header: Header) -> str | None:
    """The column that pandas makes for a blank or a repeated header."""
    if header.unnamed:
        return f"Unnamed: {int(header.text.rpartition('_')[2]) - 1}"
    return f"{header.text}.{header.repeat}" if header.repeat else None
