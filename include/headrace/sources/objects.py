"""Python values as JSON, which is how records and nested cells enter the loader."""

import math
from collections.abc import Mapping
from typing import Any

import msgspec

from headrace.errors import Refused


def _simpler(value: Any) -> Any:
    """NumPy's and pandas's values, told by their methods so that pandas need not be imported."""
    if type(value).__name__ in ("NaTType", "NAType"):
        return None
    if type(value).__name__ == "datetime64":
        return None if value != value else str(value)
    if isinstance(value, Mapping):
        return dict(value)
    for method in ("isoformat", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"a {type(value).__name__} cannot be stored")


_ENCODER = msgspec.json.Encoder(enc_hook=_simpler, decimal_format="number")


def _holds_infinity(value: Any) -> bool:
    if isinstance(value, float):
        return math.isinf(value)
    if isinstance(value, Mapping):
        return any(map(_holds_infinity, value.values()))
    if isinstance(value, list | tuple | set):
        return any(map(_holds_infinity, value))
    return hasattr(value, "tolist") and _holds_infinity(value.tolist())


def to_json(value: Any, where: str) -> bytes:
    """NaN becomes null, as it means a missing value in pandas."""
    if isinstance(value, dict) and bytes in map(type, value.values()):  # Else they'd be base64.
        value = {k: f"\\x{v.hex()}" if type(v) is bytes else v for k, v in value.items()}
    try:
        encoded = _ENCODER.encode(value)
        if b"null" in encoded and _holds_infinity(value):
            raise ValueError("JSON has no infinity")
    except (TypeError, ValueError, RecursionError) as error:
        raise Refused(f"{where}: {error}.", "Convert the value first.") from None
    return encoded
