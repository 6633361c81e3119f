"""Keep an Airflow task from appending the same rows again when it is retried or cleared."""

from dataclasses import dataclass

from headrace.errors import Refused
from headrace.options import Options
from headrace.postgres.ledger.state import LedgerUpdate, LoadedFile, LoadedPart
from headrace.report import Task


def changed(name: str) -> Refused:
    return Refused(
        f"{name} was appended before and has changed since, so rows might be repeated.",
        "Set `mode` to merge, with a `key`; or `changed_files` to append, to add them all.",
    )


@dataclass(frozen=True)
class TaskAppends:
    """One task may append several sources that have the same name, such as two DataFrames.

    Each try marks the entries that it has come past. New content is another source if this try
    has come past them all, and otherwise it stands in for one that has changed.
    """

    task: Task
    options: Options

    def location(self, known_as: str) -> str:
        task = self.task
        return f"{known_as} by {task.dag_id} {task.task_id} {task.run_id} {task.map_index}"

    def is_new(self, name: str, entries: list[LoadedFile], digest: str) -> bool:
        """`entries` are those at the source's location in this task."""
        certain = [entry for entry in entries if not entry.in_doubt]
        if any(entry.digest == digest for entry in certain):
            return False
        if len(certain) < len(entries) and not self.options.again:
            raise Refused(
                f"The table was truncated or re-created after this task appended {name}, "
                "so it may or may not still hold those rows.",
                "If they are gone, set `again`. If they are there, set `trust_ledger`.",
            )
        from_earlier_try = any(entry.attempt != self.task.attempt for entry in certain)
        if from_earlier_try and self.options.changed_files == "fail":
            raise changed(name)
        return True

    def update(self, known_as: str, entries: list[LoadedFile], digest: str) -> LedgerUpdate:
        entry = LoadedFile(
            location=self.location(known_as),
            digest=digest,
            fingerprint="",
            part=LoadedPart.of(self.options),
            attempt=self.task.attempt,
        )
        return LedgerUpdate([entry], [each for each in entries if each.digest == digest])
