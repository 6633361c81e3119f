"""Tell a watched folder that is still empty from a file that is missing."""

from headrace.options import Options
from headrace.pipeline.model import Pipeline
from headrace.sources import Files
from headrace.sources.files import NoFiles, expand, is_pattern, shown


def no_files_yet(files: Files) -> str:
    return f"No file matches {shown(files.patterns[0])} yet."


def arrived(pipeline: Pipeline, files: Files) -> list[str]:
    """The files' locations. There may be none, unless the table is to mirror them."""
    options = Options.parse(pipeline.options)
    try:
        return expand(files)
    except NoFiles:
        if options.mode == "replace" or options.delete_missing or not is_pattern(files):
            raise
        return []
