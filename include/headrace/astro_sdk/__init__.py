"""The Astro SDK's own objects, working on Airflow 3 with Postgres. See docs/astro-sdk.md."""

from headrace.astro_sdk.compat import (
    BaseTable,
    File,
    FileType,
    Metadata,
    PandasLoadOptions,
    QueryModifier,
    Table,
    TempTable,
    aql,
    get_file_list,
)
from headrace.astro_sdk.install import install
from headrace.astro_sdk.operators.files import ListFileOperator
from headrace.astro_sdk.options import HeadraceOptions
from headrace.astro_sdk.tables import asset_of

__all__ = [
    "BaseTable",
    "File",
    "FileType",
    "HeadraceOptions",
    "ListFileOperator",
    "Metadata",
    "PandasLoadOptions",
    "QueryModifier",
    "Table",
    "TempTable",
    "aql",
    "asset_of",
    "get_file_list",
]

install()
