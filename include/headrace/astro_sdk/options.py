"""Turn the SDK's arguments into load options. Each is honoured, or refused by its name."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import pandas as pd
from astro.dataframes.load_options import PandasLoadOptions
from astro.options import LoadOptions

from headrace.errors import UsageError
from headrace.options import Options

_USE_PANDAS = "Use `HeadraceOptions`, or call pandas yourself in an @aql.dataframe task."
_MISSING = ["NA", "N/A", "NaN", "null", "NULL", "n/a", "nan"]


@attrs.define(init=False)
class HeadraceOptions(LoadOptions):
    """Any options of `headrace.load`, as the `load_options` of a task that writes a table."""

    options: dict[str, Any]

    def __init__(self, **options: Any) -> None:
        Options.parse(options)
        self.options = options


def require_choice(name: str, value: object, choices: Sequence[str | None]) -> None:
    if value not in choices:
        listed = ", ".join(repr(choice) for choice in choices)
        raise UsageError(f"`{name}` cannot be {value!r}.", f"Choose from {listed}.")


def require_capitalization(value: object) -> None:
    require_choice("columns_names_capitalization", value, ("original", "lower", "upper"))


def refuse_given(task: str, **given: object) -> None:
    for name, value in given.items():
        if value:
            raise UsageError(f"`{name}` has no meaning for {task}.", "Leave it out.")


def write_options(if_exists: str, own: Mapping[str, Any]) -> dict[str, Any]:
    """The mode that `if_exists` asks for, unless the load options name one."""
    if if_exists == "replace":
        return {"mode": "replace", **own}
    if own.get("mode") == "replace":
        raise UsageError(f"`if_exists` {if_exists!r} contradicts `mode` replace.")
    # The SDK appends on every run. The ledger still keeps a retry from appending twice.
    return dict(own) if "mode" in own else {"mode": "append", "again": True, **own}


def translate(
    load_options: LoadOptions | list[LoadOptions] | None, reads_file: bool = False
) -> dict[str, Any]:
    """The options of `headrace.load` that an SDK `load_options` argument stands for."""
    given = load_options if isinstance(load_options, list) else [load_options]
    options: dict[str, Any] = {}
    for each in filter(None, given):
        if isinstance(each, HeadraceOptions):
            add(options, each.options)
        elif isinstance(each, PandasLoadOptions) and reads_file:
            add(options, _from_pandas(each))
        else:
            raise UsageError(
                f"`load_options` cannot be a {type(each).__name__}.",
                "Give HeadraceOptions(...). `load_file` also takes PandasLoadOptions(...).",
            )
    return options


def add(options: dict[str, Any], more: Mapping[str, Any]) -> None:
    """Combine options without letting one silently overrule another."""
    for name, value in more.items():
        known = options.setdefault(name, value)
        if isinstance(known, dict) and isinstance(value, dict) and known.keys().isdisjoint(value):
            options[name] = known | value
        elif known != value:
            raise UsageError(f"`{name}` is given twice, as {known!r} and as {value!r}.")


def _from_pandas(given: PandasLoadOptions) -> dict[str, Any]:
    fields = attrs.asdict(given, recurse=False, filter=lambda _, value: value is not None)
    arguments = {**fields.pop("kwargs"), **fields}
    options = _null_values(arguments.pop("na_values", None), arguments.pop("keep_default_na", True))
    for name, value in arguments.items():
        if name not in _PANDAS:
            raise UsageError(f"The pandas option `{name}` is not supported.", _USE_PANDAS)
        if (translated := _PANDAS[name](value)) is None:
            raise UsageError(f"The pandas option `{name}` cannot be {value!r}.", _USE_PANDAS)
        add(options, translated)
    return options


def _null_values(spellings: Any, keep_default: bool) -> dict[str, Any]:
    if isinstance(spellings, Mapping):
        raise UsageError("The pandas option `na_values` cannot be per column.", _USE_PANDAS)
    if spellings is None:
        return {} if keep_default else {"null_values": []}
    listed = sorted(map(str, spellings)) if pd.api.types.is_list_like(spellings) else [spellings]
    return {"null_values": [*map(str, listed), *(_MISSING if keep_default else [])]}


def _types(dtype: Any) -> dict[str, Any] | None:
    if not isinstance(dtype, Mapping):
        return {"types": "text"} if _postgres_type(dtype) == "text" else None
    types = {name: _postgres_type(each) for name, each in dtype.items()}
    return {"types": types} if all(types.values()) else None


def _postgres_type(dtype: Any) -> str | None:
    try:
        kind = pd.api.types.pandas_dtype(dtype).kind
    except TypeError:
        return None
    numbers = {"i": "bigint", "u": "bigint", "f": "double precision", "b": "boolean"}
    return {**numbers, "M": "timestamp", "O": "text", "U": "text"}.get(kind)


def _header(row: Any) -> dict[str, Any] | None:
    if row is None:
        return {"header": "none"}
    return {} if row in (0, "infer") else _skip(row)


def _skip(lines: Any) -> dict[str, Any] | None:
    return {"header": lines + 1} if isinstance(lines, int) else None


def _columns(names: Any) -> dict[str, Any] | None:
    listed = pd.api.types.is_list_like(names) and all(isinstance(name, str) for name in names)
    return {"columns": list(names)} if listed else None


def _text(option: str) -> Callable[[Any], dict[str, Any] | None]:
    return lambda value: {option: value} if isinstance(value, str) else None


_PANDAS: dict[str, Callable[[Any], dict[str, Any] | None]] = {
    "columns": _columns,
    "dayfirst": lambda first: {"date_order": "dmy" if first else "mdy"},
    "decimal": _text("decimal"),
    "delimiter": _text("delimiter"),
    "dtype": _types,
    "encoding": _text("encoding"),
    "header": _header,
    "lines": lambda lines: {"format": "ndjson" if lines else "json"},
    "normalize_sep": _text("nesting"),
    "sep": _text("delimiter"),
    "sheet_name": _text("sheet"),
    "skiprows": _skip,
    "usecols": _columns,
}
