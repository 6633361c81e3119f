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

    def keys(self, name: str, locations: tuple[str, ...] = ()) -> list[str]:
        """What to look up in the ledger, if a repeat matters."""
        if locations and self._by_location:
            return list(locations)
        if task := self._task:
            instance = f"{task.dag_id} {task.task_id} {task.run_id} {task.map_index}"
            return [f"{known_as} by {instance}" for known_as in locations or [name]]
        return []

    def is_surely_known(self, file: File, past: Past) -> bool:
        """Tells without reading the file."""
        seen = past.seen(self.keys(file.name, file.locations))
        return bool(file.stamp) and any(entry.stamp == file.stamp for entry in seen)

    def is_new(
        self, name: str, locations: tuple[str, ...], digest: Callable[[], str], past: Past
    ) -> bool:
        seen = past.seen(self.keys(name, locations))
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
        return self.is_new(file.name, file.locations, lambda: file.digest, past)

    def entries(self, files: list[File]) -> list[Seen]:
        """An empty file is left out, as it is probably about to be written."""
        return [
            Seen(key, file.digest, file.stamp)
            for file in files
            for key in {*file.locations, *self.keys(file.name, file.locations)}
            if file.size
        ]
