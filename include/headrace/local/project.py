"""An Astro project on disk, and which of the caller's settings may reach it."""

import os
from dataclasses import dataclass
from pathlib import Path

import dotenv

from headrace.local import settings

# Settings that may name a real database, API or cloud account.
_INHERITED = ("AIRFLOW", "_AIRFLOW", "AWS_", "FSSPEC_", "HEADRACE_DSN", "OPENLINEAGE_", "PG")


@dataclass(frozen=True)
class Project:
    root: Path

    @classmethod
    def example(cls) -> "Project":
        """Headrace's own project: the copy in an installed wheel, or the checkout."""
        parent = Path(__file__).resolve().parents[2]
        packaged = parent / "headrace_project"
        return cls(packaged if packaged.is_dir() else parent.parent)

    @classmethod
    def current(cls) -> "Project":
        """The Astro project that the working folder is in, else Headrace's own."""
        for folder in (Path.cwd(), *Path.cwd().parents):
            if (folder / "airflow_settings.yaml").exists():
                return cls(folder)
        return cls.example()

    def settings(self) -> settings.Settings:
        return settings.read(self.root / "airflow_settings.yaml")

    def load_dotenv(self) -> None:
        """Add the project's .env to the environment. The shell's own settings win."""
        dotenv.load_dotenv(self.root / ".env", interpolate=False)


def forget_inherited_settings(keep: tuple[str, ...] = ()) -> None:
    """Drop them from this process, and so from its children, but for the prefixes to keep."""
    for name in list(os.environ):
        if name.startswith(_INHERITED) and not name.startswith(keep):
            del os.environ[name]
