"""Why some cells of a column don't fit its type."""

from typing import NamedTuple

import pyarrow as pa

from headrace.arrays import Mask


class Fault(NamedTuple):
    rows: Mask
    reason: str  # Follows the value, as in: "1.5" is not a whole number.
    hint: str = ""


Checked = tuple[pa.Array, list[Fault]]
