"""Decide what has been loaded before, so that nothing is loaded twice."""

from collections.abc import Callable

from headrace.errors import Refused
from headrace.options import Options
from headrace.postgres.ledger import Past, Seen
from headrace.report import Task
from headrace.sources.files import File


class Repeats:
    """A file is known by its location. Without one, or with `again`, the task is what counts."""

    def __init__(self, options: Options, task: Task | None, pattern: bool) -> None:
        self._options = options
        self._task = task if options.mode == "append" else None
        merging_new = options.mode == "merge" and pattern and not options.delete_missing
        self._by_location = (options.mode == "append" or merging_new) and not options.again

    def key(self, name: str, location: str | None) -> str | None:
        """What to look up in the ledger, if a repeat matters."""
        if location and self._by_location:
            return location
        if task := self._task:
            instance = f"{task.dag_id} {task.task_id} {task.run_id} {task.map_index}"
            return f"{location or name} by {instance}"
        return None

    def keys(self, files: list[File]) -> list[str]:
        return [key for file in files if (key := self.key(file.name, file.location))]

    def is_surely_known(self, file: File, past: Past) -> bool:
        """Tells without reading the file."""
        seen = past.files.get(self.key(file.name, file.location) or "", [])
        return bool(file.stamp) and any(entry.stamp == file.stamp for entry in seen)

    def is_new(
        self, name: str, location: str | None, digest: Callable[[], str], past: Past
    ) -> bool:
        seen = past.files.get(self.key(name, location) or "")
        if not seen:
            return True
        if any(entry.digest == digest() for entry in seen):
            return False
        if self._options.mode == "append" and self._options.changed_files == "fail":
            raise Refused(
                f"{name} was appended before and has changed since, so rows might be repeated.",
                "Set `mode` to merge, with a `key`; or `changed_files` to append, to add them all.",
            )
        return True

    def is_new_file(self, file: File, past: Past) -> bool:
        if self.is_surely_known(file, past):
            return False
        return self.is_new(file.name, file.location, lambda: file.digest, past)

    def entries(self, files: list[File]) -> list[Seen]:
        """An empty file is left out, as it is probably about to be written."""
        return [
            Seen(key, file.digest, file.stamp)
            for file in files
            for key in {file.location, self.key(file.name, file.location)}
            if key and file.size
        ]
