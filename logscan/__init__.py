"""SQL and SPL over raw compressed logs where they lie: S3, MinIO or a folder.

for row in logscan.query("s3://bucket/prefix", "select Host, count(*) as n where Status >= 500 group by 1"):
    print(row)
"""

import importlib
from typing import TYPE_CHECKING

from logscan.errors import IncompleteResult, LogscanError, QueryError, SourceError, StatementError, UsageError

if TYPE_CHECKING:
    from logscan.api import (
        add_store,
        build_index,
        cache_status,
        clear_cache,
        connect,
        drop_index,
        explain,
        fields,
        histogram,
        index_status,
        ingest,
        list_stores,
        query,
        remove_store,
    )
    from logscan.report import Problem, Report
    from logscan.result import Result
    from logscan.session import Session

__all__ = [
    "IncompleteResult",
    "LogscanError",
    "Problem",
    "QueryError",
    "Report",
    "Result",
    "Session",
    "SourceError",
    "StatementError",
    "UsageError",
    "add_store",
    "build_index",
    "cache_status",
    "clear_cache",
    "connect",
    "drop_index",
    "explain",
    "fields",
    "histogram",
    "index_status",
    "ingest",
    "list_stores",
    "query",
    "remove_store",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports are most of the start-up time, so `logscan --help` does without them."""
        if name == "__version__":
            return importlib.import_module("importlib.metadata").version("logscan-engine")
        if name not in __all__:
            raise AttributeError(f"module 'logscan' has no attribute {name!r}")
        module = {"Problem": "report", "Report": "report", "Result": "result", "Session": "session"}.get(name, "api")
        return getattr(importlib.import_module(f"logscan.{module}"), name)

    def __dir__() -> list[str]:
        return __all__
