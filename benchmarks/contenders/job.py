"""What the harness asks of a contender, and how the contender answers. Standard library only."""

import json
import os
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SCHEMA, NAME = "bench", "target"
TABLE = f"{SCHEMA}.{NAME}"

# For peers that have no merge of their own.
STAGE = "stage"
UPSERT = f"""
    insert into {TABLE} as t select * from {SCHEMA}.{STAGE} order by id
    on conflict (id) do update set name = excluded.name, age = excluded.age,
        balance = excluded.balance, updated_at = excluded.updated_at
    where t is distinct from excluded;
    drop table {SCHEMA}.{STAGE}
"""


@dataclass
class Job:
    kind: str
    source: str
    dsn: str
    options: dict[str, Any]
    columns: str  # The true types. Only the limit and psql may look.
    folder: str  # Empty at the start of each run.
    checked: bool

    @classmethod
    def current(cls) -> "Job":
        return cls(**json.loads(Path(os.environ["BENCH_JOB"]).read_text()))

    @property
    def files(self) -> list[Path]:
        pattern = Path(self.source)
        return sorted(pattern.parent.glob(pattern.name))

    def read_frame(self) -> Any:
        import pandas

        return pandas.read_parquet(self.source)

    def time(self, work: Callable[[Any], Any]) -> None:
        """Time `work`, which is given the source: a DataFrame, or else a path or URL."""
        source = self.read_frame() if self.kind == "frame_in" else self.source
        began = time.time()
        self.answer(began, work(source))

    def answer(self, began: float, frame: Any = None) -> None:
        ended, maxrss = time.time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        if self.kind == "frame_out" and self.checked:
            frame.to_parquet(Path(self.folder, "frame.parquet"), index=False)
        figures = {"began": began, "ended": ended, "maxrss": maxrss}
        Path(self.folder, "answer.json").write_text(json.dumps(figures))
